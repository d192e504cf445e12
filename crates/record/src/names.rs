//! The names of the tasks that have events, learnt while they can still be had.
//!
//! `/proc` knows the tasks that are alive. The kernel's own table knows some that are not, until
//! newer ones push them out.

use std::collections::VecDeque;
use std::fs;
use std::time::{Duration, Instant};

use rustc_hash::FxHashMap;

use crate::host;
use crate::tracefs::Tracefs;

/// A new task mostly gets its own name within this time, by `exec` or by asking.
const SECOND_LOOK: Duration = Duration::from_secs(1);
/// The kernel drops a name that comes while its table is being read, so that is done seldom,
/// unless this many names wait for it.
const TABLE_PERIOD: Duration = Duration::from_secs(1);
const MANY_GONE: usize = 1024;
const LONGEST: usize = 15;

pub(crate) struct Names {
    top: Tracefs,
    has_proc: bool,
    /// Empty for a task with no name yet.
    known: FxHashMap<i32, Vec<u8>>,
    young: VecDeque<(Instant, i32)>,
    /// They wait for the next reading of the table.
    gone: Vec<i32>,
    last_reading: Instant,
    news: Vec<(i32, Vec<u8>)>,
}

impl Names {
    pub fn new(top: &Tracefs) -> Self {
        Self {
            top: top.clone(),
            has_proc: host::sees_kernel_pids(),
            known: FxHashMap::default(),
            young: VecDeque::new(),
            gone: Vec::new(),
            last_reading: Instant::now(),
            news: Vec::new(),
        }
    }

    /// For events from before now, whose pids may be those of other tasks by this time.
    pub fn of_the_past(top: &Tracefs) -> Self {
        Self { has_proc: false, ..Self::new(top) }
    }

    /// Takes in tasks that were seen, and gives the names that are new or changed.
    pub fn learn(&mut self, tids: Vec<i32>, is_last: bool) -> Vec<(i32, Vec<u8>)> {
        let now = Instant::now();
        for tid in tids.into_iter().filter(|tid| *tid > 0) {
            self.known.entry(tid).or_default();
            self.young.push_back((now + SECOND_LOOK, tid));
            self.look_up(tid);
        }
        while let Some((_, tid)) = self.young.pop_front_if(|(due, _)| *due <= now || is_last) {
            self.look_up(tid);
        }
        let is_due = !self.gone.is_empty() && self.last_reading.elapsed() > TABLE_PERIOD;
        if is_last || is_due || self.gone.len() > MANY_GONE {
            self.read_table(is_last);
        }
        std::mem::take(&mut self.news)
    }

    pub fn look_up(&mut self, tid: i32) {
        match self.of_live(tid) {
            Some(name) => self.note(tid, name),
            None => self.gone.push(tid),
        }
    }

    fn of_live(&self, tid: i32) -> Option<Vec<u8>> {
        let text = self.has_proc.then(|| fs::read(format!("/proc/{tid}/comm")).ok())??;
        Some(as_traced(text.strip_suffix(b"\n")?))
    }

    /// At the end it also has the last names of tasks that changed theirs late.
    fn read_table(&mut self, is_last: bool) {
        self.last_reading = Instant::now();
        let mut gone = std::mem::take(&mut self.gone);
        gone.sort_unstable();
        let text = self.top.read("saved_cmdlines").unwrap_or_default();
        for line in text.split(|byte| *byte == b'\n') {
            let Some(at) = memchr::memchr(b' ', line) else { continue };
            let Ok(tid) = String::from_utf8_lossy(&line[..at]).parse() else { continue };
            let name = &line[at + 1..];
            if gone.binary_search(&tid).is_ok() {
                self.note(tid, name.to_vec());
            } else if is_last && self.known.get(&tid).is_some_and(|known| known != name) {
                self.note(tid, self.of_live(tid).unwrap_or(name.to_vec()));
            }
        }
    }

    fn note(&mut self, tid: i32, name: Vec<u8>) {
        if self.known.insert(tid, name.clone()).is_none_or(|old| old != name) {
            self.news.push((tid, name));
        }
    }
}

/// `/proc` gives kernel threads longer names than events do, and adds a worker's queue.
fn as_traced(name: &[u8]) -> Vec<u8> {
    let is_worker = name.starts_with(b"kworker/") && !name.starts_with(b"kworker/R");
    let name = name.iter().take(LONGEST).take_while(|byte| !(is_worker && b"+-".contains(byte)));
    // The table of names is a line for each.
    name.map(|&byte| if byte == b'\n' { b' ' } else { byte }).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn names_are_cut_as_the_kernel_cuts_them() {
        assert_eq!(as_traced(b"kworker/3:1H-kblockd"), b"kworker/3:1H");
        assert_eq!(as_traced(b"rcu_tasks_trace_kthread"), b"rcu_tasks_trace");
        assert_eq!(as_traced(b"stress-ng\n1 x"), b"stress-ng 1 x");
    }

    #[test]
    fn a_name_outlasts_its_place_in_the_table() {
        let root = tempfile::tempdir().unwrap();
        let mut names = Names::of_the_past(&Tracefs::at(root.path()));
        let table = |text| fs::write(root.path().join("saved_cmdlines"), text).unwrap();
        table("7 sh\n8 a b\n9 unseen\n");
        assert_eq!(names.learn(vec![0, 7, 8], true), [(7, b"sh".into()), (8, b"a b".into())]);
        table("7 make\n");
        assert_eq!(names.learn(vec![], true), [(7, b"make".into())]);
    }
}
