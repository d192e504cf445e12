//! The recorded machine as its records go by: its tasks, and what they and the kernel have mapped.

use std::collections::VecDeque;
use std::sync::{Arc, OnceLock};

use rustc_hash::FxHashMap;
use tracemill_symbols::{Binaries, BinaryId, BuildId, Kind, Origin};

use crate::record::{self, Mmap, Record, misc};
use crate::space::{Mapping, Space};
use crate::{Location, RecordedBuildId};

pub(crate) const KERNEL_NAME: &[u8] = b"[kernel.kallsyms]";
/// A task is still sampled for a moment after its exit is recorded, so this many are remembered.
const RECENT_EXITS: usize = 4096;
const RECENT_MAPPINGS: usize = 256;

#[derive(Clone, Copy, Debug, Default)]
#[repr(C, align(16))]
pub(crate) struct Task {
    /// Ends with a NUL. It comes first, so that a copy of the task moves it in one piece.
    pub name: [u8; 16],
    pub pid: i32,
    /// The index of the whole name, if that is longer.
    pub long_name: Option<u16>,
    pub is_named: bool,
    pub has_exited: bool,
}

#[derive(Default)]
struct Process {
    /// A child shares its parent's until either maps something.
    space: Arc<Space>,
    tasks: usize,
}

pub(crate) struct Machine<'a> {
    binaries: &'a Binaries,
    build_ids: &'a [RecordedBuildId],
    build_id_of: FxHashMap<&'a [u8], BuildId>,
    /// Is told which binary the kernel is.
    kernel_binary: &'a OnceLock<BinaryId>,
    tasks: FxHashMap<i32, Task>,
    processes: FxHashMap<i32, Process>,
    exits: VecDeque<i32>,
    /// simpleperf writes names that are longer than the kernel's can be.
    long_names: Vec<Box<[u8]>>,
    kernel: Option<Mapping>,
    /// Modules and BPF programs. Old recorders made the kernel's mapping cover them.
    modules: Space,
    /// The lowest address of any of those, which no address of the kernel's own text need be sought above.
    modules_start: u64,
    /// The mappings that were last found, by a hash of the process and the address. Each has its
    /// process, and the count of changes at the time.
    recent: [Option<(Option<i32>, u64, Mapping)>; RECENT_MAPPINGS],
    /// The same for tasks, by the last byte of their tid.
    recent_tasks: [(i32, u64, Task); 256],
    changes: u64,
}

impl<'a> Machine<'a> {
    pub fn new(
        binaries: &'a Binaries,
        build_ids: &'a [RecordedBuildId],
        kernel_binary: &'a OnceLock<BinaryId>,
    ) -> Self {
        let of_host =
            build_ids.iter().filter(|entry| matches!(entry.mode, misc::KERNEL | misc::USER));
        let mut machine = Self {
            binaries,
            build_ids,
            build_id_of: of_host.map(|entry| (&*entry.path, entry.id)).collect(),
            kernel_binary,
            tasks: FxHashMap::default(),
            processes: FxHashMap::default(),
            exits: VecDeque::new(),
            long_names: Vec::new(),
            kernel: None,
            modules: Space::default(),
            modules_start: u64::MAX,
            recent: [None; RECENT_MAPPINGS],
            recent_tasks: [(0, 0, Task::default()); 256],
            changes: 1,
        };
        machine.name(0, 0, b"swapper");
        machine
    }

    pub fn task(&self, tid: i32) -> Task {
        self.tasks.get(&tid).copied().unwrap_or_default()
    }

    /// The same, for the few tasks that are running.
    #[inline(always)]
    pub fn running_task(&mut self, tid: i32) -> &Task {
        let index = usize::from(tid.to_le_bytes()[0]);
        if (self.recent_tasks[index].0, self.recent_tasks[index].1) != (tid, self.changes) {
            std::hint::cold_path();
            self.recent_tasks[index] = (tid, self.changes, self.task(tid));
        }
        &self.recent_tasks[index].2
    }

    /// `None` if the record is too short.
    pub fn follow(&mut self, record: &Record<'_>) -> Option<()> {
        let mut body = record.body();
        self.changes += 1;
        match record.kind {
            record::COMM => self.name(body.i32()?, body.i32()?, body.terminated()?),
            record::FORK => {
                let (pid, parent_pid, tid, parent_tid) =
                    (body.i32()?, body.i32()?, body.i32()?, body.i32()?);
                let parent =
                    self.tasks.get(&parent_tid).filter(|parent| parent.pid == parent_pid).copied();
                self.add(tid, Task { pid, has_exited: false, ..parent.unwrap_or_default() });
                if pid != parent_pid && pid == tid {
                    let parent = self
                        .processes
                        .get(&parent_pid)
                        .filter(|_| record.misc & misc::FORK_EXEC == 0);
                    let space = parent.map(|parent| parent.space.clone()).unwrap_or_default();
                    self.processes.entry(pid).or_default().space = space;
                }
            }
            record::EXIT => self.exit(body.words(1).and_then(|_| body.i32())?),
            record::MMAP | record::MMAP2 => match record.misc & misc::MODE {
                misc::KERNEL => self.map_in_kernel(&Mmap::parse(record)?),
                misc::GUEST_KERNEL | misc::GUEST_USER => {}
                _ => self.map_in_process(&Mmap::parse(record)?),
            },
            record::KSYMBOL => {
                let (start, len, _kind, flags) =
                    (body.u64()?, body.u32()?, body.u16()?, body.u16()?);
                if flags & 1 == 0 {
                    let origin = Origin {
                        path: body.terminated()?.into(),
                        build_id: None,
                        kind: Kind::Function { start },
                    };
                    self.add_module(start, len.into(), origin);
                } else {
                    self.modules.remove(start);
                }
            }
            _ => {}
        }
        Some(())
    }

    /// Where a record of a mapping says that it starts. Forgets all tasks and mappings.
    pub fn start_of(&mut self, record: &Record<'_>) -> Option<Location> {
        let mmap = Mmap::parse(record)?;
        self.tasks.clear();
        self.processes.clear();
        (self.kernel, self.modules) = (None, Space::default());
        self.follow(record)?;
        let mode = if record.misc & misc::MODE == misc::KERNEL { misc::KERNEL } else { misc::USER };
        Some(self.locate(mmap.pid, mode, mmap.start)).filter(|start| start.is_mapped)
    }

    fn add(&mut self, tid: i32, task: Task) {
        self.processes.entry(task.pid).or_default().tasks += 1;
        if let Some(old) = self.tasks.insert(tid, task) {
            self.leave(old.pid);
        }
    }

    fn leave(&mut self, pid: i32) {
        if let Some(process) = self.processes.get_mut(&pid) {
            process.tasks -= 1;
            if process.tasks == 0 {
                self.processes.remove(&pid);
            }
        }
    }

    /// Mappings stay at an exec: the samples within it still return to the old program.
    fn name(&mut self, pid: i32, tid: i32, text: &[u8]) {
        let (mut name, len) = ([0; 16], text.len().min(15));
        name[..len].copy_from_slice(&text[..len]);
        let long_name = u16::try_from(self.long_names.len()).ok().filter(|_| text.len() > len);
        if long_name.is_some() {
            self.long_names.push(text[..text.len().min(u8::MAX.into())].into());
        }
        self.add(tid, Task { pid, name, long_name, is_named: true, has_exited: false });
    }

    /// A payload ends with its task's long name, and then that name's length.
    #[inline(always)]
    pub fn end_payload(&self, task: &Task, out: &mut Vec<u8>) {
        if let Some(name) = task.long_name.and_then(|index| self.long_names.get(usize::from(index)))
        {
            out.extend_from_slice(name);
            out.push(name.len().to_le_bytes()[0]);
        }
    }

    fn exit(&mut self, tid: i32) {
        let Some(task) = self.tasks.get_mut(&tid) else { return };
        task.has_exited = true;
        self.exits.push_back(tid);
        if self.exits.len() > RECENT_EXITS
            && let Some(tid) = self.exits.pop_front()
            && let Task { pid, has_exited: true, .. } = self.task(tid)
        {
            self.tasks.remove(&tid);
            self.leave(pid);
        }
    }

    fn build_id(&self, mmap: &Mmap<'_>) -> Option<BuildId> {
        mmap.build_id.and_then(BuildId::new).or_else(|| self.build_id_of.get(mmap.path).copied())
    }

    fn map_in_process(&mut self, mmap: &Mmap<'_>) {
        let prefixes: [&[u8]; 6] =
            [b"//anon", b"/dev/zero", b"/anon_hugepage", b"[stack", b"[heap]", b"/SYSV"];
        let is_memory = mmap.is_huge || prefixes.iter().any(|prefix| mmap.path.starts_with(prefix));
        let (path, kind, start_place) = match mmap.path {
            _ if is_memory && mmap.is_executable => {
                (format!("/tmp/perf-{}.map", mmap.pid).into_bytes(), Kind::Jit, mmap.start)
            }
            path if is_memory => (path.to_vec(), Kind::Anonymous, mmap.start),
            path @ b"[vdso]" => (path.to_vec(), Kind::Vdso, 0),
            path => (path.to_vec(), Kind::File, mmap.file_offset),
        };
        let binary =
            self.binaries.intern(Origin { path: path.into(), build_id: self.build_id(mmap), kind });
        if !self.tasks.contains_key(&mmap.tid) {
            self.add(mmap.tid, Task { pid: mmap.pid, ..Task::default() });
        }
        Space::unshared(&mut self.processes.entry(mmap.pid).or_default().space).insert(Mapping {
            start: mmap.start,
            end: mmap.start.saturating_add(mmap.len),
            shift: start_place.wrapping_sub(mmap.start),
            binary,
            is_executable: mmap.is_executable,
        });
    }

    fn map_in_kernel(&mut self, mmap: &Mmap<'_>) {
        let of_kernel = || self.build_ids.iter().filter(|entry| entry.mode == misc::KERNEL);
        // Some releases wrote the name without its closing bracket.
        if mmap.path.starts_with(&KERNEL_NAME[..KERNEL_NAME.len() - 1]) {
            let entry = of_kernel().find(|entry| module_name(&entry.path).is_none());
            let symbol =
                String::from_utf8_lossy(mmap.path.get(KERNEL_NAME.len()..).unwrap_or_default());
            let binary = self.binaries.intern(Origin {
                path: entry.map_or(KERNEL_NAME, |entry| &entry.path).into(),
                build_id: self.build_id(mmap).or(entry.map(|entry| entry.id)),
                kind: Kind::Kernel {
                    reference: (mmap.file_offset != 0)
                        .then(|| (symbol.into_owned(), mmap.file_offset)),
                },
            });
            let end = if (mmap.start, mmap.len) == (0, 0) {
                u64::MAX
            } else {
                mmap.start.saturating_add(mmap.len)
            };
            self.kernel =
                Some(Mapping { start: mmap.start, end, shift: 0, binary, is_executable: true });
            self.kernel_binary.get_or_init(|| binary);
        } else if matches!(mmap.path, [b'/' | b'[', ..]) && mmap.start != 0 {
            // A module starts at 0 if the kernel has hidden its address.
            let name = module_name(mmap.path);
            let entry =
                of_kernel().find(|entry| name.is_some() && module_name(&entry.path) == name);
            let origin = Origin {
                path: entry.map_or(mmap.path, |entry| &entry.path).into(),
                build_id: self.build_id(mmap).or(entry.map(|entry| entry.id)),
                kind: Kind::Module { start: mmap.start },
            };
            self.add_module(mmap.start, mmap.len, origin);
        }
    }

    fn add_module(&mut self, start: u64, len: u64, origin: Origin) {
        let binary = self.binaries.intern(origin);
        self.modules.insert(Mapping {
            start,
            end: start.saturating_add(len),
            shift: 0,
            binary,
            is_executable: true,
        });
        self.modules_start = self.modules_start.min(start);
    }

    /// `mode` is as in [`misc::MODE`].
    #[inline(always)]
    pub fn locate(&mut self, pid: i32, mode: u16, address: u64) -> Location {
        let within = |mapping: Option<&Mapping>| Location {
            address,
            place: address.wrapping_add(mapping.map_or(0, |mapping| mapping.shift)),
            binary: mapping.map(|mapping| mapping.binary),
            mode,
            is_mapped: mapping.is_some_and(|mapping| mapping.contains(address)),
        };
        match mode {
            misc::KERNEL
                if address >= self.modules_start
                    && let Some(module) = self.find(None, address) =>
            {
                within(Some(module))
            }
            misc::KERNEL => within(self.kernel.as_ref()),
            misc::USER => within(self.find(Some(pid), address)),
            _ => within(None),
        }
    }

    /// For an address that comes with no mode of its own.
    pub fn locate_anywhere(&mut self, pid: i32, address: u64) -> Location {
        Some(self.locate(pid, misc::USER, address))
            .filter(|location| location.is_mapped)
            .unwrap_or_else(|| self.locate(pid, misc::KERNEL, address))
    }

    /// With no process, among the modules.
    #[inline(always)]
    fn find(&mut self, pid: Option<i32>, address: u64) -> Option<&Mapping> {
        let recent = &mut self.recent[recent_index(pid.unwrap_or(0), address)];
        let is_known = recent.as_ref().is_some_and(|(known_pid, changes, mapping)| {
            (*known_pid, *changes) == (pid, self.changes) && mapping.contains(address)
        });
        if !is_known {
            std::hint::cold_path();
            let space = match pid {
                Some(pid) => &self.processes.get(&pid)?.space,
                None => &self.modules,
            };
            *recent = Some((pid, self.changes, space.find(address)?));
        }
        recent.as_ref().map(|(.., mapping)| mapping)
    }

    pub fn code_of(&mut self, pid: i32) -> impl Iterator<Item = &Mapping> {
        let mappings = self
            .processes
            .get_mut(&pid)
            .into_iter()
            .flat_map(|process| Space::flatten(&mut process.space));
        mappings.filter(|mapping| mapping.is_executable)
    }
}

#[inline(always)]
fn recent_index(pid: i32, address: u64) -> usize {
    let hash =
        (address >> 18 ^ u64::from(pid.cast_unsigned()) << 32).wrapping_mul(0x9e37_79b9_7f4a_7c15);
    hash.to_be_bytes()[0].into()
}

/// From `[name]`, or the path of a `.ko` file. The kernel has `_` for each `-` of the file's name.
fn module_name(path: &[u8]) -> Option<String> {
    let name = str::from_utf8(path).ok()?.rsplit('/').next()?;
    let name = match name.strip_prefix('[') {
        Some(name) => name
            .strip_suffix(']')
            .filter(|name| !name.contains("kernel.kallsyms") && !name.starts_with("vdso")),
        None => name.strip_suffix(".ko").or_else(|| Some(name.rsplit_once(".ko.")?.0)),
    };
    Some(name?.replace('-', "_"))
}
