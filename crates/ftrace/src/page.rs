//! One page (sub-buffer) of the kernel's ring buffer.
//!
//! A page has a timestamp, a commit word with the length of its data and two flags, and then
//! records. A record's first word has 5 bits of type or length and 27 bits of time since the last.

use tracemill_model::{ByteOrder, Stub, TypeId};

const TIMESTAMP_SIZE: usize = 8;
pub(crate) const MISSED_EVENTS: u64 = 1 << 31;
pub(crate) const MISSED_STORED: u64 = 1 << 30;
const LENGTH_MASK: u64 = MISSED_STORED - 1;

pub(crate) const LONG_RECORD: u32 = 0;
pub(crate) const PADDING: u32 = 29;
pub(crate) const TIME_EXTEND: u32 = 30;
const TIME_STAMP: u32 = 31;
pub(crate) const DELTA_BITS: u32 = 27;
pub(crate) const STAMP_BITS: u32 = 59;

#[derive(Clone, Copy, Debug)]
pub(crate) struct PageFormat {
    pub order: ByteOrder,
    /// The size of the kernel's `long`.
    pub word: usize,
    pub size: usize,
}

/// Maps the ids in events to the model's.
pub(crate) struct TypeTable {
    pub by_id: Vec<TypeId>,
    pub undescribed: TypeId,
}

pub(crate) struct PageHeader {
    pub time: u64,
    /// Where the records end.
    pub end: usize,
    /// Events were lost before this page: this many, if there was room to say.
    pub missed: Option<Option<u64>>,
}

/// Where a page's records stop making sense.
#[derive(Debug, PartialEq, Eq)]
pub(crate) struct BadRecord(pub usize);

impl PageFormat {
    pub fn header_size(self) -> usize {
        TIMESTAMP_SIZE + self.word
    }

    pub fn time(self, page: &[u8]) -> Option<u64> {
        Some(self.order.read(page.get(..TIMESTAMP_SIZE)?))
    }

    /// `page` may be cut short after its header.
    pub fn header(self, page: &[u8]) -> Result<PageHeader, String> {
        let commit = page.get(TIMESTAMP_SIZE..self.header_size()).map(|word| self.order.read(word));
        let (time, commit) = self.time(page).zip(commit).ok_or("a page has no header")?;
        let (len, room) = (commit & LENGTH_MASK, self.size - self.header_size());
        let Some(len) = usize::try_from(len).ok().filter(|len| *len <= room) else {
            return Err(format!("a page claims {len} bytes of events and has room for {room}"));
        };
        if time == 0 && commit == 0 {
            return Err("a page is blank".to_owned());
        }
        let end = self.header_size() + len;
        let stored = page.get(end..end + self.word).filter(|_| commit & MISSED_STORED != 0);
        let count = stored.map(|count| self.order.read(count));
        Ok(PageHeader { time, end, missed: (commit & MISSED_EVENTS != 0).then_some(count) })
    }

    /// Appends a stub for each event of `page`, which ends where its records do and starts at
    /// `base` in its block.
    pub fn scan(
        self,
        page: &[u8],
        base: u32,
        types: &TypeTable,
        stubs: &mut Vec<Stub>,
    ) -> Result<(), BadRecord> {
        match self.order {
            ByteOrder::Little => self.scan_as::<false>(page, base, types, stubs),
            ByteOrder::Big => self.scan_as::<true>(page, base, types, stubs),
        }
    }

    #[expect(clippy::cast_possible_truncation, reason = "a page is far smaller than 4 GiB")]
    fn scan_as<const BIG: bool>(
        self,
        page: &[u8],
        base: u32,
        types: &TypeTable,
        stubs: &mut Vec<Stub>,
    ) -> Result<(), BadRecord> {
        let order = if BIG { ByteOrder::Big } else { ByteOrder::Little };
        let word = |at: usize| Some(order.u32(*page.get(at..at + 4)?.first_chunk()?));
        let mut time = self.time(page).unwrap_or_default();
        let mut at = self.header_size();
        while at < page.len() {
            let bad = || BadRecord(at);
            let head = word(at).ok_or_else(bad)?;
            // C fills bit-fields from the other end on a big-endian machine.
            let (kind, delta) = if BIG {
                (head >> DELTA_BITS, head & ((1 << DELTA_BITS) - 1))
            } else {
                (head & 31, head >> 5)
            };
            let (start, len) = match kind {
                1..PADDING => (at + 4, kind as usize * 4),
                PADDING if delta == 0 => break,
                _ => {
                    let second = word(at + 4).ok_or_else(bad)?;
                    let wide = u64::from(second) << DELTA_BITS | u64::from(delta);
                    if kind == LONG_RECORD {
                        let len = second.checked_sub(4).filter(|len| *len as usize <= page.len());
                        (at + 8, (len.ok_or_else(bad)? as usize).next_multiple_of(4))
                    } else {
                        (time, at) = match kind {
                            TIME_EXTEND => (time.wrapping_add(wide), at + 8),
                            TIME_STAMP => (with_top_bits(wide, time), at + 8),
                            // A discarded event, whose time still counts.
                            _ if second < 4 || second as usize > self.size => return Err(bad()),
                            _ => (time.wrapping_add(delta.into()), at + 4 + second as usize),
                        };
                        continue;
                    }
                }
            };
            let common = page.get(start..start + len).and_then(<[u8]>::first_chunk);
            let &[id0, id1, _, _, tid @ ..]: &[u8; 8] = common.ok_or_else(bad)?;
            let id =
                if BIG { u16::from_be_bytes([id0, id1]) } else { u16::from_le_bytes([id0, id1]) };
            time = time.wrapping_add(delta.into());
            stubs.push(Stub {
                time,
                offset: base + start as u32,
                len: len as u32,
                type_id: types.by_id.get(usize::from(id)).copied().unwrap_or(types.undescribed),
                tid: order.u32(tid).cast_signed(),
            });
            at = start + len;
        }
        Ok(())
    }
}

/// An absolute timestamp lacks its top five bits. They are those of the time before, or one more.
fn with_top_bits(stamp: u64, before: u64) -> u64 {
    let top = before >> STAMP_BITS << STAMP_BITS;
    match top | stamp {
        time if top != 0 && time < before && before - time > 1 << (STAMP_BITS - 1) => {
            time.wrapping_add(1 << STAMP_BITS)
        }
        time => time,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const FORMAT: PageFormat = PageFormat { order: ByteOrder::Little, word: 8, size: 4096 };

    fn times(start: u64, words: &[u32]) -> (Vec<u64>, Result<(), BadRecord>) {
        let mut page = [start.to_le_bytes(), [0; 8]].concat();
        page.extend(words.iter().flat_map(|word| word.to_le_bytes()));
        let (types, mut stubs) = (TypeTable { by_id: vec![], undescribed: TypeId(0) }, vec![]);
        let result = FORMAT.scan(&page, 0, &types, &mut stubs);
        (stubs.iter().map(|stub| stub.time).collect(), result)
    }

    #[test]
    fn every_kind_of_record_moves_the_time() {
        let event = |delta: u32| [2 | delta << 5, 1, 1];
        let words = [
            &event(5)[..],
            &[TIME_EXTEND | 1 << 5, 2],
            &event(0),
            &[PADDING | 7 << 5, 8, 0],
            &[LONG_RECORD | 1 << 5, 12, 1, 1],
            &[TIME_STAMP | 3 << 5, 4],
            &event(0),
            &[PADDING, 0xdead],
        ];
        let top = 3 << 59;
        let expected = [105, 106 + (2 << 27), 114 + (2 << 27), 3 + (4 << 27)].map(|low| top + low);
        assert_eq!(times(top + 100, &words.concat()), (expected.to_vec(), Ok(())));
    }

    #[test]
    fn an_absolute_time_carries_into_the_top_bits() {
        assert_eq!(with_top_bits(9, (2 << 59) - 1), (2 << 59) + 9);
        assert_eq!(with_top_bits(9, (2 << 59) + 10), (2 << 59) + 9);
    }

    #[test]
    fn events_before_a_bad_record_are_kept() {
        for bad in [&[5, 0][..], &[LONG_RECORD, 0], &[LONG_RECORD, u32::MAX], &[1, 0]] {
            assert_eq!(times(1, &[&[2, 1, 1], bad].concat()), (vec![1], Err(BadRecord(28))));
        }
    }
}
