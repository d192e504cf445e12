//! The tracks so far. Each is described just before its first use.

use std::borrow::Cow;
use std::collections::BTreeSet;

use rustc_hash::FxHashMap;
use tracemill_engine::TaskName;

use super::proto::{CounterDescriptor, ProcessDescriptor, ThreadDescriptor, TrackDescriptor};
use super::{Note, Out, Uuid, at, task_text};

/// Then all are forgotten, and described again. Perfetto joins the tracks of one name and parent.
const MOST_KNOWN: usize = 1 << 17;
pub(super) const TOP: Uuid = 0;

/// What tells a track from others of its parent and name.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(super) enum Use {
    /// Their slices need not nest with those of another buffer.
    Slices {
        buffer: usize,
    },
    Counter,
    Group,
}

#[derive(Clone, Copy)]
pub(super) struct Thread {
    pub pid: i32,
    comm: TaskName,
}

/// The tracks that overlapping slices of one name share, by when each is free.
type Row = BTreeSet<(u64, Uuid)>;

#[derive(Default)]
pub(super) struct Tracks<'a> {
    threads: FxHashMap<i32, Thread>,
    cpus: FxHashMap<u32, Uuid>,
    others: FxHashMap<(Uuid, Use, Cow<'a, str>), Uuid>,
    rows: FxHashMap<(Uuid, Cow<'a, str>), Row>,
    count: u64,
}

/// A second id for a task would tell Perfetto that it is another, so these follow from its number.
fn task_uuid(id: i32, is_process: bool) -> Uuid {
    u64::from(id.cast_unsigned()) << 2 | u64::from(is_process) << 1 | 1
}

fn describe(track: TrackDescriptor, out: &mut Out<'_>) {
    out(at(0), Note::Track(Box::new(track)));
}

fn describe_process(pid: i32, process_name: String, out: &mut Out<'_>) {
    let (uuid, process) = (task_uuid(pid, true), Some(ProcessDescriptor { pid, process_name }));
    describe(TrackDescriptor { uuid, process, ..Default::default() }, out);
}

fn add(count: &mut u64, parent_uuid: Uuid, name: &str, usage: Use, out: &mut Out<'_>) -> Uuid {
    *count += 1;
    let (uuid, counter) = (*count << 1, (usage == Use::Counter).then_some(CounterDescriptor {}));
    let name = name.to_owned();
    describe(TrackDescriptor { uuid, name, parent_uuid, counter, ..Default::default() }, out);
    uuid
}

impl<'a> Tracks<'a> {
    /// Keeps a thread's name up to date. One whose process is not recorded stands for itself.
    #[inline(always)]
    pub fn meet(
        &mut self,
        tid: i32,
        pid: Option<i32>,
        comm: TaskName,
        out: &mut Out<'_>,
    ) -> Thread {
        match self.threads.get(&tid) {
            Some(thread) if thread.comm == comm || comm.get().is_none() => *thread,
            known => {
                let pid = known.map(|thread| thread.pid).or(pid).unwrap_or(tid);
                self.describe_thread(tid, Thread { pid, comm }, out)
            }
        }
    }

    #[inline(never)]
    fn describe_thread(&mut self, tid: i32, thread: Thread, out: &mut Out<'_>) -> Thread {
        let (pid, name) = (thread.pid, task_text(&thread.comm));
        if pid == tid && !self.threads.contains_key(&tid) {
            describe_process(pid, String::new(), out);
        }
        let described = Some(ThreadDescriptor { pid, tid, thread_name: name });
        let uuid = task_uuid(tid, false);
        describe(TrackDescriptor { uuid, thread: described, ..Default::default() }, out);
        if self.threads.len() == MOST_KNOWN {
            self.forget_threads(out);
        }
        self.threads.insert(tid, thread);
        thread
    }

    /// Names the processes only now, as Perfetto keeps the first name, which may be from before `exec`.
    pub fn forget_threads(&mut self, out: &mut Out<'_>) {
        for (pid, thread) in self.threads.drain().filter(|(tid, thread)| *tid == thread.pid) {
            describe_process(pid, task_text(&thread.comm), out);
        }
    }

    /// The parent for what happens in a task. The idle tasks, and unknown ones, go by their CPU.
    pub fn home(&mut self, tid: i32, comm: TaskName, cpu: Option<u32>, out: &mut Out<'_>) -> Uuid {
        if tid <= 0 {
            return self.cpu(cpu, out);
        }
        if !self.threads.contains_key(&tid) {
            self.meet(tid, None, comm, out);
        }
        task_uuid(tid, false)
    }

    pub fn process(&mut self, pid: i32, out: &mut Out<'_>) -> Uuid {
        if pid <= 0 {
            return TOP;
        }
        // Its first thread has its number, and describes it.
        match self.meet(pid, Some(pid), TaskName::default(), out).pid == pid {
            true => task_uuid(pid, true),
            false => task_uuid(pid, false),
        }
    }

    pub fn cpu(&mut self, cpu: Option<u32>, out: &mut Out<'_>) -> Uuid {
        let Some(cpu) = cpu else { return TOP };
        if self.cpus.len() == MOST_KNOWN {
            self.cpus.clear();
        }
        let count = &mut self.count;
        let describe = || add(count, TOP, &format!("CPU {cpu}"), Use::Group, out);
        *self.cpus.entry(cpu).or_insert_with(describe)
    }

    pub fn child(
        &mut self,
        parent: Uuid,
        name: impl Into<Cow<'a, str>>,
        usage: Use,
        out: &mut Out<'_>,
    ) -> Uuid {
        if self.others.len() == MOST_KNOWN {
            self.others.clear();
        }
        let (entry, count) = (self.others.entry((parent, usage, name.into())), &mut self.count);
        *entry.or_insert_with_key(|(_, _, name)| add(count, parent, name, usage, out))
    }

    /// One of several tracks of this name, which is free for these times. It is taken until the last.
    pub fn free(
        &mut self,
        parent: Uuid,
        name: impl Into<Cow<'a, str>>,
        (begin, end): (u64, u64),
        out: &mut Out<'_>,
    ) -> Uuid {
        let name = name.into();
        let row = self.rows.entry((parent, name.clone())).or_default();
        let free = row.range(..=(begin, Uuid::MAX)).next_back().copied();
        let uuid = match free.and_then(|free| row.take(&free)) {
            Some((_, uuid)) => uuid,
            None => add(&mut self.count, parent, &name, Use::Group, out),
        };
        if row.len() == MOST_KNOWN {
            row.pop_first();
        }
        row.insert((end, uuid));
        uuid
    }
}
