//! The records that `--show-*-events` add, from `PERF_RECORD_` to the end of the line.

use tracemill_model::{Text, until_nul};
use tracemill_perf::Bytes;
use tracemill_perf::record::{self, Mmap, Record, misc};

const NAMESPACES: [&str; 7] = ["net", "uts", "ipc", "pid", "user", "mnt", "cgroup"];

/// A record that is too short gets as far as its fields do.
pub(super) fn write(record: &Record<'_>, out: &mut Text) -> Option<()> {
    let mut body = record.body();
    out.extend(b"PERF_RECORD_");
    match record.kind {
        record::COMM => {
            let (pid, tid) = (body.i32()?, body.i32()?);
            let is_exec = record.misc & misc::COMM_EXEC != 0;
            out.extend(if is_exec { b"COMM exec: " } else { b"COMM: " });
            out.extend(until_nul(body.rest));
            write!(out, ":{pid}/{tid}");
        }
        record::FORK | record::EXIT => {
            out.extend(if record.kind == record::FORK { b"FORK" } else { b"EXIT" });
            let (pid, parent_pid) = (body.i32()?, body.i32()?);
            write!(out, "({pid}:{}):({parent_pid}:{})", body.i32()?, body.i32()?);
        }
        record::MMAP | record::MMAP2 => write_mapping(record, out)?,
        record::SWITCH | record::SWITCH_CPU_WIDE => write_switch(record, out)?,
        record::NAMESPACES => write_namespaces(body, out)?,
        record::LOST => write!(out, "LOST lost {}", body.u64s().nth(1)?),
        record::CGROUP => {
            write!(out, "CGROUP cgroup: {} ", body.u64()?);
            out.extend(until_nul(body.rest));
        }
        record::KSYMBOL => {
            write!(out, "KSYMBOL addr {:x} len {} ", body.u64()?, body.u32()?);
            write!(out, "type {} flags {:#x} name ", body.u16()?, body.u16()?);
            out.extend(until_nul(body.rest));
        }
        record::BPF_EVENT => {
            write!(
                out,
                "BPF_EVENT type {}, flags {}, id {}",
                body.u16()?,
                body.u16()?,
                body.u32()?
            );
        }
        _ => {}
    }
    Some(())
}

/// As C's `%#x`.
fn hex(value: u64, out: &mut Text) {
    if value == 0 { out.push(b'0') } else { out.prefixed_hex(value) }
}

fn write_mapping(record: &Record<'_>, out: &mut Text) -> Option<()> {
    out.extend(if record.kind == record::MMAP { b"MMAP" } else { b"MMAP2" });
    let (mmap, mut body) = (Mmap::parse(record)?, record.body());
    write!(out, " {}/{}: ", mmap.pid, mmap.tid);
    for (before, value) in [("[", mmap.start), ("(", mmap.len), (") @ ", mmap.file_offset)] {
        out.extend(before.as_bytes());
        hex(value, out);
    }
    if record.kind == record::MMAP {
        out.extend(if mmap.is_executable { b"]: x " } else { b"]: r " });
    } else {
        body.words(4)?;
        let mut file = body.words(3)?;
        if let Some(id) = mmap.build_id {
            out.extend(b" <");
            out.hex_bytes(id, b"");
            out.push(b'>');
        } else {
            write!(out, " {:02x}:{:02x} {} {}", file.u32()?, file.u32()?, file.u64()?, file.u64()?);
        }
        let (protection, is_shared) = (body.u32()?, body.u32()? & 1 != 0);
        out.extend(b"]: ");
        for (bit, letter) in b"rwx".iter().enumerate() {
            out.push(if protection >> bit & 1 != 0 { *letter } else { b'-' });
        }
        out.extend(if is_shared { b"s " } else { b"p " });
    }
    out.extend(mmap.path);
    Some(())
}

fn write_switch(record: &Record<'_>, out: &mut Text) -> Option<()> {
    let (is_out, is_wide) = (record.misc & misc::SWITCH_OUT != 0, record.kind != record::SWITCH);
    out.extend(if is_wide { b"SWITCH_CPU_WIDE " } else { b"SWITCH " });
    out.extend(match (is_out, record.misc & misc::SWITCH_OUT_PREEMPT != 0) {
        (false, _) => b"IN         ",
        (true, false) => b"OUT        ",
        (true, true) => b"OUT preempt",
    });
    if is_wide {
        let mut body = record.body();
        out.extend(if is_out { b"  next pid/tid: " } else { b"  prev pid/tid: " });
        let start = out.len();
        out.signed(body.i32()?.into());
        out.align_right(start, 5);
        out.push(b'/');
        let start = out.len();
        out.signed(body.i32()?.into());
        out.align_left(start, 5);
    }
    Some(())
}

fn write_namespaces(mut body: Bytes<'_>, out: &mut Text) -> Option<()> {
    let (pid, tid, count) = (body.i32()?, body.i32()?, body.u64()?);
    write!(out, "NAMESPACES {pid}/{tid} - nr_namespaces: {count}\n\t\t[");
    for index in 0..usize::try_from(count).ok()? {
        let (device, inode) = (body.u64()?, body.u64()?);
        if index > 0 {
            out.extend(if index % 4 == 0 { b", \n\t\t " } else { b", " });
        }
        write!(out, "{index}/{}: {device}/", NAMESPACES.get(index).unwrap_or(&"UNKNOWN"));
        hex(inode, out);
    }
    out.push(b']');
    Some(())
}

#[cfg(test)]
mod tests {
    use tracemill_model::ByteOrder;

    use super::*;

    fn written(kind: u32, misc: u16, words: &[u64], text: &str) -> String {
        let words = [0].iter().chain(words).flat_map(|word| word.to_le_bytes());
        let bytes: Vec<u8> = words.chain(text.bytes()).collect();
        let mut out = Text::default();
        write(&Record { kind, misc, bytes: &bytes, order: ByteOrder::Little }, &mut out);
        String::from_utf8(out.as_bytes().to_vec()).unwrap()
    }

    #[test]
    fn a_mapping_has_its_file_and_protection() {
        let words = [7 | 8 << 32, 0x1000, 0x2000, 0, 254 | 1 << 32, 12, 0, 5 | 2 << 32];
        assert_eq!(
            written(record::MMAP2, 0, &words, "/bin/ls\0"),
            "PERF_RECORD_MMAP2 7/8: [0x1000(0x2000) @ 0 fe:01 12 0]: r-xp /bin/ls"
        );
    }

    #[test]
    fn tasks_are_named_with_their_process() {
        assert_eq!(
            written(record::FORK, 0, &[5 | 1 << 32, 6 | 2 << 32], ""),
            "PERF_RECORD_FORK(5:6):(1:2)"
        );
        assert_eq!(
            written(record::SWITCH_CPU_WIDE, 3 << 13, &[5 | 6 << 32], ""),
            "PERF_RECORD_SWITCH_CPU_WIDE OUT preempt  next pid/tid:     5/6    "
        );
    }

    #[test]
    fn a_count_beyond_the_record_ends_with_it() {
        assert_eq!(
            written(record::NAMESPACES, 0, &[1 | 1 << 32, 1 << 40, 3, 0xf0], ""),
            "PERF_RECORD_NAMESPACES 1/1 - nr_namespaces: 1099511627776\n\t\t[0/net: 3/0xf0"
        );
    }
}
