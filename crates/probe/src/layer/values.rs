//! The values of an event or a span of `tracing`, whose kinds are known only as they come.

use std::fmt::{self, Debug, Write};
use std::ops::Range;

use tracemill_probe_buffer::{Description, Kind, Payload, Value};
use tracing_core::field::{Field, Visit};

/// In bytes. No ring takes more.
const LONGEST_VALUE: usize = 128 << 10;

#[derive(Default)]
pub struct Values {
    entries: Vec<Entry>,
    bytes: Vec<u8>,
}

struct Entry {
    name: &'static str,
    index: usize,
    kind: Kind,
    /// A number, or how many bytes were cut.
    word: u64,
    bytes: Range<usize>,
}

impl Values {
    pub fn clear(&mut self) {
        self.entries.clear();
        self.bytes.clear();
    }

    /// Tells apart the sets of fields and kinds that one call site can have.
    pub fn shape(&self) -> u64 {
        let parts = self.entries.iter().map(|it| (it.index as u64) << 8 | u64::from(it.kind.0));
        parts.fold(1, |all, part| (all.rotate_left(29) ^ part).wrapping_mul(0x9e37_79b9_7f4a_7c15))
    }

    pub fn fields(&self) -> impl Iterator<Item = (&[u8], Kind)> + Clone {
        self.entries.iter().map(|it| (it.name.trim_start_matches("r#").as_bytes(), it.kind))
    }

    pub fn payload(&self) -> Payload<impl Iterator<Item = Value<'_>> + Clone> {
        let values = self.entries.iter().map(|entry| match entry.kind.is_array() {
            true => Value::Bytes(&self.bytes[entry.bytes.clone()]),
            false => Value::Word(entry.word),
        });
        let cut = self.entries.iter().filter(|entry| entry.kind.is_array());
        Payload::new(values).lacking(cut.map(|entry| entry.word).sum())
    }

    /// Takes the values of `later`, and keeps those that it lacks.
    pub fn update(&mut self, later: Self) {
        let earlier = std::mem::replace(self, later);
        for entry in earlier.entries {
            if self.entries.iter().all(|later| later.index != entry.index) {
                let start = self.bytes.len();
                self.bytes.extend_from_slice(&earlier.bytes[entry.bytes]);
                self.entries.push(Entry { bytes: start..self.bytes.len(), ..entry });
            }
        }
        self.entries.sort_by_key(|entry| entry.index);
        self.entries.truncate(Description::MOST_FIELDS);
    }

    /// Its bytes are those from `start` on.
    fn push(&mut self, field: &Field, kind: Kind, word: u64, start: usize) {
        let (name, index, bytes) = (field.name(), field.index(), start..self.bytes.len());
        self.entries.push(Entry { name, index, kind, word, bytes });
    }

    fn number(&mut self, field: &Field, kind: Kind, word: u64) {
        self.push(field, kind, word, self.bytes.len());
    }

    fn array(&mut self, field: &Field, kind: Kind, write: impl FnOnce(&mut Limited<'_>)) {
        let start = self.bytes.len();
        let mut out = Limited { bytes: &mut self.bytes, end: start + LONGEST_VALUE, cut: 0 };
        write(&mut out);
        let cut = out.cut;
        self.push(field, kind, cut, start);
    }
}

struct Limited<'a> {
    bytes: &'a mut Vec<u8>,
    end: usize,
    cut: u64,
}

impl Limited<'_> {
    fn push(&mut self, bytes: &[u8]) {
        let (kept, cut) = bytes.split_at(bytes.len().min(self.end - self.bytes.len()));
        self.bytes.extend_from_slice(kept);
        self.cut += cut.len() as u64;
    }
}

impl Write for Limited<'_> {
    fn write_str(&mut self, text: &str) -> fmt::Result {
        self.push(text.as_bytes());
        Ok(())
    }
}

impl Visit for Values {
    fn record_u64(&mut self, field: &Field, value: u64) {
        self.number(field, Kind::U64, value);
    }

    fn record_i64(&mut self, field: &Field, value: i64) {
        self.number(field, Kind::I64, value.cast_unsigned());
    }

    fn record_f64(&mut self, field: &Field, value: f64) {
        self.number(field, Kind::F64, value.to_bits());
    }

    fn record_bool(&mut self, field: &Field, value: bool) {
        self.number(field, Kind::BOOL, value.into());
    }

    fn record_str(&mut self, field: &Field, value: &str) {
        self.array(field, Kind::STRING, |out| out.push(value.as_bytes()));
    }

    fn record_bytes(&mut self, field: &Field, value: &[u8]) {
        self.array(field, Kind::BYTES, |out| out.push(value));
    }

    fn record_debug(&mut self, field: &Field, value: &dyn Debug) {
        self.array(field, Kind::STRING, |out| _ = write!(out, "{value:?}"));
    }
}
