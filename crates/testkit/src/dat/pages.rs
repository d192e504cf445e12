//! Lays records out as the kernel's ring buffer does.

use std::iter::Peekable;

use super::{Record, Shape};

const DELTA_BITS: u32 = 27;
const LONGEST_SHORT_RECORD: usize = 28 * 4;
const TIME_EXTEND: u64 = 30;
const TIME_STAMP: u64 = 31;

/// Gives each page up to the end of what it holds.
pub(super) struct Pages {
    pub records: Peekable<Box<dyn Iterator<Item = Record>>>,
    pub shape: Shape,
}

impl Pages {
    fn put_head(&self, out: &mut Vec<u8>, kind: u64, delta: u64) {
        let delta = delta % (1 << DELTA_BITS);
        let head =
            if self.shape.is_big_endian { kind << DELTA_BITS | delta } else { delta << 5 | kind };
        self.shape.put(out, 4, head);
    }

    fn put_record(&self, out: &mut Vec<u8>, before: u64, time: u64, payload: &[u8]) {
        let (wide, delta) = match time.checked_sub(before) {
            None => (Some((TIME_STAMP, time)), 0),
            Some(delta) if delta >> DELTA_BITS != 0 => (Some((TIME_EXTEND, delta)), 0),
            Some(delta) => (None, delta),
        };
        if let Some((kind, value)) = wide {
            self.put_head(out, kind, value);
            self.shape.put(out, 4, value >> DELTA_BITS);
        }
        if payload.len() <= LONGEST_SHORT_RECORD {
            self.put_head(out, payload.len() as u64 / 4, delta);
        } else {
            self.put_head(out, 0, delta);
            self.shape.put(out, 4, payload.len() as u64 + 4);
        }
        out.extend(payload);
    }
}

impl Iterator for Pages {
    type Item = Vec<u8>;

    fn next(&mut self) -> Option<Vec<u8>> {
        let shape = self.shape;
        let lost = match self.records.next_if(|record| !matches!(record, Record::Event { .. })) {
            Some(Record::Lost(count)) => Some(count),
            _ => None,
        };
        let (mut data, mut payload, mut times) = (Vec::new(), Vec::new(), None);
        while let Some(Record::Event { time, tid, event }) = self.records.peek() {
            payload.clear();
            event.encode(*tid, shape, &mut payload);
            payload.resize(payload.len().next_multiple_of(4), 0);
            let (time, len) = (*time, data.len());
            let (first, before) = times.unwrap_or((time, time));
            self.put_record(&mut data, before, time, &payload);
            // The count of lost events must fit too.
            if 8 + 2 * shape.word + data.len() > shape.page_size {
                assert!(len > 0, "an event is larger than a page");
                data.truncate(len);
                break;
            }
            times = Some((first, time));
            self.records.next();
        }
        let flags = u64::from(lost.is_some()) << 31 | u64::from(lost.flatten().is_some()) << 30;
        let mut page = shape.numbers(&[(8, times?.0), (shape.word, data.len() as u64 | flags)]);
        page.extend(data);
        lost.flatten().into_iter().for_each(|count| shape.put(&mut page, shape.word, count));
        Some(page)
    }
}
