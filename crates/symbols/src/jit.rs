//! `perf-PID.map`, in which a run-time compiler lists its code: `START SIZE NAME` on each line.

use std::sync::Arc;

use crate::table::{Entry, Name, Table};

pub(crate) fn parse(text: Vec<u8>) -> Table {
    let mut entries = Vec::new();
    let mut start = 0;
    for end in memchr::memchr_iter(b'\n', &text).chain([text.len()]) {
        entries.extend(parse_line(&text[start..end], start));
        start = end + 1;
    }
    Table::new(Arc::new(text), entries, false)
}

fn parse_line(line: &[u8], line_start: usize) -> Option<Entry> {
    let line = line.strip_suffix(b"\r").unwrap_or(line);
    let (start, rest) = hex_and_rest(line)?;
    let (size, name) = hex_and_rest(rest).filter(|(_, name)| !name.is_empty())?;
    Some(Entry::new(start, size, Name::at(line_start + line.len() - name.len(), name.len())?))
}

fn hex_and_rest(text: &[u8]) -> Option<(u64, &[u8])> {
    let text = text.trim_ascii_start();
    let (number, rest) = text.split_at(text.iter().position(u8::is_ascii_whitespace)?);
    let digits = str::from_utf8(number.strip_prefix(b"0x").unwrap_or(number)).ok()?;
    Some((u64::from_str_radix(digits, 16).ok()?, &rest[1..]))
}
