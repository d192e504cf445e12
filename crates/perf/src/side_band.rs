//! The kernel's records other than samples, as event types of the system `perf`.

use tracemill_model::{ByteOrder, Extent, Field, FieldKind, IntField, IntType};

use crate::fields::{field, int};
use crate::payload;
use crate::record::{self, HEADER_SIZE};

/// Each with its fields, in order: a name, and `i` for a signed number, `u` for one without a sign,
/// `-` for bytes that are not shown or `s` for a string, and then the size.
pub(crate) const RECORDS: [(u32, &str, &str); 18] = [
    (record::MMAP, "mmap", "pid:i4 tid:i4 addr:u8 len:u8 pgoff:u8 filename:s0"),
    (
        record::MMAP2,
        "mmap2",
        "pid:i4 tid:i4 addr:u8 len:u8 pgoff:u8 :-24 prot:u4 flags:u4 filename:s0",
    ),
    (record::COMM, "comm", "pid:i4 tid:i4 comm:s0"),
    (record::FORK, "fork", "pid:i4 ppid:i4 tid:i4 ptid:i4"),
    (record::EXIT, "exit", "pid:i4 ppid:i4 tid:i4 ptid:i4"),
    (record::LOST, "lost", "id:u8 lost:u8"),
    (record::LOST_SAMPLES, "lost_samples", "lost:u8"),
    (record::THROTTLE, "throttle", ":-8 id:u8 stream_id:u8"),
    (record::UNTHROTTLE, "unthrottle", ":-8 id:u8 stream_id:u8"),
    (record::READ, "read", "pid:i4 tid:i4"),
    (record::AUX, "aux", "aux_offset:u8 aux_size:u8 flags:u8"),
    (record::ITRACE_START, "itrace_start", "pid:i4 tid:i4"),
    (record::SWITCH, "switch", ""),
    (record::SWITCH_CPU_WIDE, "switch_cpu_wide", "next_prev_pid:i4 next_prev_tid:i4"),
    (record::NAMESPACES, "namespaces", "pid:i4 tid:i4 nr_namespaces:u8"),
    (record::KSYMBOL, "ksymbol", "addr:u8 len:u4 ksym_type:u2 flags:u2 name:s0"),
    (record::BPF_EVENT, "bpf_event", "type:u2 flags:u2 id:u4"),
    (record::CGROUP, "cgroup", "id:u8 path:s0"),
];

/// With offsets in the record. The last is the header's `misc`.
pub(crate) fn fields(description: &str, order: ByteOrder) -> Vec<Field> {
    let mut next = u32::try_from(HEADER_SIZE).unwrap_or_default();
    let fields = description.split_whitespace().filter_map(|part| {
        let (name, kind) = part.split_once(':')?;
        let (letter, size) = kind.split_at_checked(1)?;
        let (offset, size) = (next, size.parse::<u32>().ok()?);
        next += size;
        Some(field(
            name,
            match letter {
                "s" => FieldKind::Text(Extent::Rest { offset }),
                "-" => return None,
                _ => FieldKind::Int(IntField::new(
                    offset,
                    IntType::new(size.into(), letter == "i")?,
                    order,
                )),
            },
        ))
    });
    fields.chain([field("misc", FieldKind::Int(IntField::new(4, IntType::U16, order)))]).collect()
}

/// What a switch says in its header.
pub(crate) fn flags(kind: u32) -> impl Iterator<Item = Field> {
    let flags = [("out", 13), ("preempt", 14)]
        .map(|(name, bit)| field(name, FieldKind::Bool(int(payload::MISC, IntType::U16).bit(bit))));
    flags.into_iter().filter(move |_| matches!(kind, record::SWITCH | record::SWITCH_CPU_WIDE))
}

/// The task that a record is about, if that need not be the one that was running.
pub(crate) fn task_of(record: &record::Record<'_>) -> Option<(i32, i32)> {
    let mut body = record.body();
    match record.kind {
        record::MMAP | record::MMAP2 | record::COMM | record::NAMESPACES => {
            Some((body.i32()?, body.i32()?))
        }
        record::FORK | record::EXIT => Some((body.words(1)?.i32()?, body.i32()?)),
        _ => None,
    }
}
