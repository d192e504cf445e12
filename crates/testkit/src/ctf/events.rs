//! The events of the made-up system.

use super::Shape;

#[derive(Clone, Debug)]
pub enum Event {
    Tick {
        serial: u64,
        label: String,
    },
    /// From one task to another.
    Switch([i32; 2]),
    /// The state dump's word that a task exists.
    ProcessState(i32),
    ReadEntry {
        fd: u32,
        count: u64,
    },
    ReadExit(i64),
    /// An id that the metadata lacks.
    Unknown,
}

/// Each class's id, name and fields. One id is too large for a compact header.
pub(super) const CLASSES: [(u64, &str, &str); 5] = [
    (0, "test:tick", "u64 _serial; string _label;"),
    (1, "sched_switch", "text _prev_comm[16]; i32 _prev_tid; text _next_comm[16]; i32 _next_tid;"),
    (2, "lttng_statedump_process_state", "i32 _tid; text _name[16];"),
    (3, "syscall_exit_read", "i64 _ret;"),
    (40, "syscall_entry_read", "u32 _fd; address _buf; u64 _count;"),
];

pub fn task_name(tid: i32) -> String {
    format!("task{tid}")
}

pub(super) fn put_tid(tid: i32, shape: Shape, out: &mut Vec<u8>) {
    shape.put(tid.cast_unsigned().into(), 4, out);
}

pub(super) fn put_name(tid: i32, out: &mut Vec<u8>) {
    out.extend(task_name(tid).bytes().chain([0; 16]).take(16));
}

impl Event {
    pub fn tick(serial: u64) -> Self {
        Self::Tick { serial, label: "tick".to_owned() }
    }

    pub(super) fn id(&self) -> u64 {
        match self {
            Self::Tick { .. } => 0,
            Self::Switch(_) => 1,
            Self::ProcessState(_) => 2,
            Self::ReadExit(_) => 3,
            Self::ReadEntry { .. } => 40,
            Self::Unknown => 29,
        }
    }

    pub(super) fn put_fields(&self, shape: Shape, out: &mut Vec<u8>) {
        match self {
            Self::Tick { serial, label } => {
                shape.put(*serial, 8, out);
                out.extend(label.bytes().chain([0]));
            }
            Self::Switch(tids) => {
                for tid in tids {
                    put_name(*tid, out);
                    put_tid(*tid, shape, out);
                }
            }
            Self::ProcessState(tid) => {
                put_tid(*tid, shape, out);
                put_name(*tid, out);
            }
            Self::ReadEntry { fd, count } => {
                shape.put((*fd).into(), 4, out);
                shape.put(0x7ffc_0000_1000, 8, out);
                shape.put(*count, 8, out);
            }
            Self::ReadExit(result) => shape.put(result.cast_unsigned(), 8, out),
            Self::Unknown => out.extend(b"unknown"),
        }
    }
}
