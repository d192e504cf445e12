//! A value for each of millions of tasks, of which most share theirs with others.

use std::hash::Hash;

use rustc_hash::FxHashMap;

/// Each distinct value is stored once, and a task takes 8 bytes.
pub struct PerTask<T> {
    by_tid: FxHashMap<i32, u32>,
    values: Vec<T>,
    indexes: FxHashMap<T, u32>,
}

impl<T: Copy + Eq + Hash> PerTask<T> {
    #[inline(always)]
    pub fn get(&self, tid: i32) -> Option<&T> {
        self.values.get(*self.by_tid.get(&tid)? as usize)
    }

    #[inline(never)]
    pub fn set(&mut self, tid: i32, value: T) {
        let index = self.indexes.entry(value).or_insert_with(|| {
            self.values.push(value);
            u32::try_from(self.values.len() - 1).unwrap_or(u32::MAX)
        });
        self.by_tid.insert(tid, *index);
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
            values: Vec::new(),
            indexes: FxHashMap::default(),
        };
        tasks.into_iter().for_each(|(tid, value)| all.set(tid, value));
        all
    }
}
