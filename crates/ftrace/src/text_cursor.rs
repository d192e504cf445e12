//! A latency tracer's recording, which is the kernel's text and not pages. Each line is an event.

use tracemill_input::room;
use tracemill_model::{Block, Cursor, Stub, TypeId};

use crate::feed::Feed;

/// Stands where other events have their type, flags and pid.
pub(crate) const BLANK_HEADER: [u8; 8] = [0; 8];
/// A longer line is split.
const LONGEST_LINE: usize = 1 << 16;

pub(crate) struct TextCursor<'a> {
    feed: Feed<'a>,
    type_id: TypeId,
    unread: Vec<u8>,
    line_number: u64,
}

impl<'a> TextCursor<'a> {
    pub fn new(feed: Feed<'a>, type_id: TypeId) -> Self {
        Self { feed, type_id, unread: Vec::new(), line_number: 0 }
    }
}

impl Cursor for TextCursor<'_> {
    fn read(&mut self, block: &mut Block, size: usize) -> bool {
        let carried = self.unread.len();
        let portion = self.feed.fill(&mut self.unread, carried, size);
        self.unread.truncate(carried + portion.len);
        block.stored_size = self.feed.position().saturating_sub(portion.offset);
        block.faults.extend(portion.fault);
        let (mut used, mut filled) = (0, 0);
        for line in self.unread.split_inclusive(|byte| *byte == b'\n') {
            if !line.ends_with(b"\n") && line.len() < LONGEST_LINE && !self.feed.is_done() {
                break;
            }
            let payload = [&BLANK_HEADER, line.strip_suffix(b"\n").unwrap_or(line)].concat();
            let (Ok(offset), Ok(len)) = (filled.try_into(), payload.len().try_into()) else {
                break;
            };
            room(&mut block.bytes, filled, payload.len()).copy_from_slice(&payload);
            self.line_number += 1;
            block.stubs.push(Stub {
                time: self.line_number,
                offset,
                len,
                type_id: self.type_id,
                tid: Stub::NO_TID,
            });
            (used, filled) = (used + line.len(), filled + payload.len());
        }
        self.unread.drain(..used);
        !self.feed.is_done()
    }
}
