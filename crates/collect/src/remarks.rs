//! What a saved trace lacks, and what to do about it.

use tracemill_probe_buffer::Buffer;
use tracemill_probe_buffer::ctf::Summary;

/// `ring_setting` and `memory_setting` are the names by which the user sets those sizes.
pub fn remarks(
    buffer: &Buffer,
    summary: &Summary,
    ring_setting: &str,
    memory_setting: &str,
) -> Vec<String> {
    let (rings, kib) = (buffer.rings(), buffer.ring_size() >> 10);
    let counted = [
        (summary.dropped, format!("were dropped, as their thread's buffer of {kib} KiB was full. Raise {ring_setting}")),
        (
            summary.strays.ringless,
            format!(
                "were dropped, as their threads found no buffer. The limit is {rings} threads at a time, and {} had \
                memory. Raise {memory_setting}, lower {ring_setting}, or make room in {}",
                buffer.rings_used(),
                buffer.path().with_file_name("").display(),
            ),
        ),
        (
            summary.strays.undescribed,
            "were dropped, as they have over 64 fields, or the table of event types was full. Select fewer events".to_owned(),
        ),
        (summary.cut, "had fields too long for a sub-buffer, and say in `cut_bytes` what they lack".to_owned()),
    ];
    let counted = counted.into_iter().filter(|(count, _)| *count > 0);
    let mut remarks: Vec<_> =
        counted.map(|(count, what)| format!("{count} of the events {what}")).collect();
    remarks.extend(summary.damage.first().map(|offset| {
        format!(
            "{}: at offset {offset}: a ring is cut off or written over, as are {} more. All that is sound was saved; \
            if this is no copy, look for a stray write in the program",
            buffer.path().display(),
            summary.damage.len() - 1,
        )
    }));
    remarks
}
