//! One thread's finished text for the places that it has met, as a profile has few.

use std::ops::Range;

use rustc_hash::FxHashMap;
use tracemill_model::{Room, Text};
use tracemill_perf::Location;

use super::fields::{self as field, Fields};
use super::places::Places;

/// Beyond either, the cache starts anew.
const MOST_BYTES: usize = 8 << 20;
const MOST_PLACES: usize = 100_000;
/// A text up to this long is copied with a fixed size.
const STRIDE: usize = 96;
/// A tab or a space, and the address.
const LEAD: u32 = 17;
const OF_PLACES: Fields =
    Fields::of([field::SYM, field::SYMOFF, field::DSO, field::DSOFF, field::SRCLINE]);

/// The place, and then the binary and how it is shown.
type Key = (u64, u64);

struct Entry {
    /// The one in the text. Other processes have the same place at other addresses.
    address: u64,
    text: Range<u32>,
    /// Among the starts of lines.
    lines: Range<u32>,
    stops: bool,
}

#[derive(Default)]
pub(super) struct FrameCache {
    entries: FxHashMap<Key, Entry>,
    text: Text,
    line_starts: Vec<u32>,
}

/// In 16 places.
#[inline(always)]
pub(super) fn write_address(address: u64, room: &mut Room<'_>) {
    room.spaces((address | 1).leading_zeros() as usize / 4);
    room.hex(address, 1);
}

#[inline(always)]
fn write_lead(address: u64, is_in_chain: bool, out: &mut Text) {
    let mut room = out.room();
    room.push(if is_in_chain { b'\t' } else { b' ' });
    write_address(address, &mut room);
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
        const { assert!(OF_PLACES.bits() & 3 == 0) };
        let (place, binary) = location.binary.map_or((0, u32::MAX), |id| (location.place, id.0));
        let form = fields.bits() & OF_PLACES.bits()
            | u32::from(is_in_chain) << 1
            | u32::from(location.is_mapped);
        let key = (place, u64::from(binary) << 32 | u64::from(form));
        let entry = loop {
            match self.entries.get(&key) {
                Some(entry) => break entry,
                None => self.add(key, places, location, fields, is_in_chain),
            }
        };
        if entry.address == location.address {
            self.copy(entry.text.clone(), out);
        } else {
            self.write_moved(entry, location.address, is_in_chain, out);
        }
        entry.stops
    }

    #[inline(always)]
    fn copy(&self, part: Range<u32>, out: &mut Text) {
        let (rest, len) = (self.text.since(part.start as usize), part.len());
        match rest.first_chunk::<STRIDE>() {
            Some(stride) if len <= STRIDE => out.put_prefix(stride, len),
            _ => out.extend(&rest[..len]),
        }
    }

    #[inline(never)]
    fn write_moved(&self, entry: &Entry, address: u64, is_in_chain: bool, out: &mut Text) {
        let starts = &self.line_starts[entry.lines.start as usize..entry.lines.end as usize];
        for (index, start) in starts.iter().enumerate() {
            write_lead(address, is_in_chain, out);
            self.copy(start + LEAD..starts.get(index + 1).copied().unwrap_or(entry.text.end), out);
        }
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
            self.line_starts.clear();
        }
        let narrow = |len: usize| u32::try_from(len).unwrap_or(u32::MAX - LEAD);
        let (start, first_line) = (narrow(self.text.len()), narrow(self.line_starts.len()));
        let mut start_line = |text: &mut Text| {
            self.line_starts.push(narrow(text.len()));
            write_lead(location.address, is_in_chain, text);
        };
        let stops = if is_in_chain {
            places.write_frame(location, fields, &mut self.text, start_line)
        } else {
            start_line(&mut self.text);
            places.write_names(location, fields, &mut self.text);
            places.write_source(location, fields, &mut self.text);
            false
        };
        let (text, lines) =
            (start..narrow(self.text.len()), first_line..narrow(self.line_starts.len()));
        self.entries.insert(key, Entry { address: location.address, text, lines, stops });
    }
}
