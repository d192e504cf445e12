//! Recorded pages in a loop, in which time goes on.

use tracemill_ftrace::TraceDat;
use tracemill_ftrace::live::Pages;
use tracemill_ftrace::write::{BufferInfo, Metadata};
use tracemill_model::{ByteOrder, Source};

/// Far more than a chunk, so that the loop does not help compression.
const TAPE_SIZE: usize = 4 << 20;
const MOST_TAPES: usize = 4;

/// The start of one CPU's recording.
pub struct Tape {
    order: ByteOrder,
    /// Each with its count of events.
    pages: Vec<(Vec<u8>, usize)>,
    duration: u64,
}

impl Tape {
    /// Those of the buffer with the busiest CPU, from that one down.
    pub fn all(source: &TraceDat, metadata: &Metadata) -> Option<(BufferInfo, Vec<Self>)> {
        let mut streams: Vec<_> = source.streams().iter().enumerate().collect();
        streams.sort_by_key(|(_, stream)| std::cmp::Reverse(stream.size));
        let instance = &streams.first()?.1.instance;
        let name = instance.as_deref().unwrap_or_default();
        let buffer = metadata.buffers.iter().position(|it| it.name == name && !it.is_text)?;
        let format = Pages::of(metadata)[buffer];
        let streams = streams.iter().filter(|(_, stream)| stream.instance == *instance);
        let load = |(index, _): &(usize, _)| {
            let bytes: Vec<u8> = source.pages(*index).flatten().take(TAPE_SIZE).collect();
            Self::new(&bytes, format, metadata.order)
        };
        let tapes: Vec<_> = streams.filter_map(load).take(MOST_TAPES).collect();
        (!tapes.is_empty()).then(|| (metadata.buffers[buffer].clone(), tapes))
    }

    fn new(bytes: &[u8], format: Pages, order: ByteOrder) -> Option<Self> {
        // A few pages hold absolute times, which would not go on with the loop.
        let can_be_delayed = |page: &&[u8]| {
            let mut delayed = Vec::new();
            push_delayed(order, page, 1, &mut delayed);
            format.last_time(&delayed) == format.last_time(page) + 1
        };
        let pages = bytes.chunks_exact(format.size()).filter(can_be_delayed);
        let pages: Vec<_> = pages.map(|page| (page.to_vec(), format.event_count(page))).collect();
        let begin = order.read(&pages.first()?.0[..8]);
        let duration = format.last_time(&pages.last()?.0).checked_sub(begin)? + 1;
        Some(Self { order, pages, duration })
    }
}

pub struct Player<'a> {
    tape: &'a Tape,
    page_size: usize,
    next_page: usize,
    /// What is added to the tape's times in this lap.
    delay: u64,
    bytes: u64,
    pub events: u64,
}

impl<'a> Player<'a> {
    /// `page_size` is at least that of the tape's pages.
    pub fn new(tape: &'a Tape, page_size: usize) -> Self {
        Self { tape, page_size, next_page: 0, delay: 0, bytes: 0, events: 0 }
    }

    /// Replaces `out` by the next pages, until it has played `bytes` in all. Gives the last one's time.
    pub fn play_until(&mut self, bytes: u64, out: &mut Vec<u8>) -> Option<u64> {
        let (Tape { order, pages, duration }, mut last) = (self.tape, None);
        out.clear();
        while self.bytes < bytes {
            let (page, events) = &pages[self.next_page];
            last = Some(push_delayed(*order, page, self.delay, out));
            let end = out.len();
            out.resize(end + self.page_size - page.len(), 0);
            fastrand::fill(&mut out[end..]);
            self.bytes += self.page_size as u64;
            self.events += *events as u64;
            self.next_page = (self.next_page + 1) % pages.len();
            self.delay += if self.next_page == 0 { *duration } else { 0 };
        }
        last
    }
}

/// Gives the page's new time.
fn push_delayed(order: ByteOrder, page: &[u8], delay: u64, out: &mut Vec<u8>) -> u64 {
    let time = order.read(&page[..8]) + delay;
    out.extend(if order == ByteOrder::Big { time.to_be_bytes() } else { time.to_le_bytes() });
    out.extend_from_slice(&page[8..]);
    time
}
