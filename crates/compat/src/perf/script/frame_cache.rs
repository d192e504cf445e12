//! One thread's finished text for the places that it has met, as a profile has few.

use std::ops::Range;

use rustc_hash::FxHashMap;
use tracemill_model::{Room, Text};
use tracemill_perf::Location;

use super::fields::Fields;
use super::places::Places;

/// Beyond either, the cache starts anew.
const MOST_BYTES: usize = 8 << 20;
const MOST_PLACES: usize = 100_000;
/// A text up to this long is copied with a fixed size.
const STRIDE: usize = 96;

#[derive(Clone, Copy, Hash, PartialEq, Eq)]
struct Key {
    place: u64,
    /// The binary, the columns, and how it is shown.
    binary_and_fields: u64,
    form: u8,
}

struct Entry {
    /// In the text.
    first: Range<u32>,
    /// Among the ends of lines, those of the lines after the first.
    others: Range<u32>,
    stops: bool,
}

#[derive(Default)]
pub(super) struct FrameCache {
    entries: FxHashMap<Key, Entry>,
    text: Text,
    line_ends: Vec<u32>,
}

/// In 16 places.
#[inline(always)]
pub(super) fn write_address(address: u64, room: &mut Room<'_>) {
    room.spaces((address | 1).leading_zeros() as usize / 4);
    room.hex(address, 1);
}

impl FrameCache {
    /// Writes an address and what it is, as the lines of a call chain or as a part of the sample's
    /// own. Returns whether the chain stops here.
    #[inline(always)]
    pub fn write(
        &mut self,
        places: &Places<'_>,
        location: Location,
        fields: Fields,
        is_in_chain: bool,
        out: &mut Text,
    ) -> bool {
        let (place, binary) = location.binary.map_or((0, u32::MAX), |id| (location.place, id.0));
        let key = Key {
            place,
            binary_and_fields: u64::from(binary) << 32 | u64::from(fields.bits()),
            form: u8::from(is_in_chain) << 1 | u8::from(location.is_mapped),
        };
        let entry = loop {
            match self.entries.get(&key) {
                Some(entry) => break entry,
                None => self.add(key, places, location, fields, is_in_chain),
            }
        };
        let mut write_line = |start: u32, end: u32| {
            let mut room = out.room();
            room.push(if is_in_chain { b'\t' } else { b' ' });
            write_address(location.address, &mut room);
            drop(room);
            let (rest, len) = (self.text.since(start as usize), (end - start) as usize);
            match rest.first_chunk::<STRIDE>() {
                Some(stride) if len <= STRIDE => out.put_prefix(stride, len),
                _ => out.extend(&rest[..len]),
            }
        };
        let mut end = entry.first.end;
        write_line(entry.first.start, end);
        for index in entry.others.clone() {
            let start = std::mem::replace(&mut end, self.line_ends[index as usize]);
            write_line(start, end);
        }
        entry.stops
    }

    #[cold]
    fn add(
        &mut self,
        key: Key,
        places: &Places<'_>,
        location: Location,
        fields: Fields,
        is_in_chain: bool,
    ) {
        if self.text.len() > MOST_BYTES || self.entries.len() > MOST_PLACES {
            self.entries.clear();
            self.text.clear();
            self.line_ends.clear();
        }
        let narrow = |len: usize| u32::try_from(len).unwrap_or(u32::MAX);
        let (start, first_line) = (narrow(self.text.len()), self.line_ends.len());
        let mut end_line = |text: &mut Text| self.line_ends.push(narrow(text.len()));
        let stops = if is_in_chain {
            places.write_frame(location, fields, &mut self.text, end_line)
        } else {
            places.write_names(location, fields, &mut self.text);
            places.write_source(location, fields, &mut self.text);
            end_line(&mut self.text);
            false
        };
        let others = narrow(first_line + 1)..narrow(self.line_ends.len());
        self.entries.insert(key, Entry { first: start..self.line_ends[first_line], others, stops });
    }
}
