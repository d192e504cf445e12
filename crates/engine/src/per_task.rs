//! A value for each of millions of tasks, of which most share theirs with others.

use std::cell::Cell;
use std::hash::Hash;

use rustc_hash::FxHashMap;

/// The index of no value.
const NONE: u32 = u32::MAX;

/// Each distinct value is stored once, and a task takes 8 bytes.
pub struct PerTask<T> {
    by_tid: FxHashMap<i32, u32>,
    /// The last answers of that, by the last byte of the tid.
    recent: Box<[Cell<(i32, u32)>; 256]>,
    values: Vec<T>,
    indexes: FxHashMap<T, u32>,
}

impl<T: Copy + Eq + Hash> PerTask<T> {
    #[inline(always)]
    pub fn get(&self, tid: i32) -> Option<&T> {
        let recent = self.recent_of(tid);
        if recent.get().0 != tid {
            std::hint::cold_path();
            recent.set((tid, self.by_tid.get(&tid).copied().unwrap_or(NONE)));
        }
        self.values.get(recent.get().1 as usize)
    }

    #[inline(always)]
    fn recent_of(&self, tid: i32) -> &Cell<(i32, u32)> {
        &self.recent[usize::from(tid.to_le_bytes()[0])]
    }

    #[inline(never)]
    pub fn set(&mut self, tid: i32, value: T) {
        let index = *self.indexes.entry(value).or_insert_with(|| {
            self.values.push(value);
            u32::try_from(self.values.len() - 1).unwrap_or(NONE)
        });
        self.by_tid.insert(tid, index);
        self.recent_of(tid).set((tid, index));
    }

    pub fn task_count(&self) -> usize {
        self.by_tid.len()
    }
}

/// The last value for a tid stays.
impl<T: Copy + Eq + Hash> FromIterator<(i32, T)> for PerTask<T> {
    fn from_iter<I: IntoIterator<Item = (i32, T)>>(tasks: I) -> Self {
        let mut all = Self {
            by_tid: FxHashMap::default(),
            recent: Box::new([const { Cell::new((0, NONE)) }; 256]),
            values: Vec::new(),
            indexes: FxHashMap::default(),
        };
        tasks.into_iter().for_each(|(tid, value)| all.set(tid, value));
        all
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn tasks_whose_ids_end_alike_stay_apart() {
        let mut tasks = PerTask::from_iter([(256, 'a')]);
        assert_eq!(
            [0, 256, 512, 256].map(|tid| tasks.get(tid).copied()),
            [None, Some('a'), None, Some('a')]
        );
        assert_eq!(tasks.get(0), None);
        tasks.set(0, 'b');
        assert_eq!([0, 256].map(|tid| tasks.get(tid).copied()), [Some('b'), Some('a')]);
    }
}
