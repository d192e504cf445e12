//! The records of one file, in its order, with compressed ones unpacked.

use std::ops::Range;

use tracemill_input::{Input, as_index, room};
use tracemill_model::{ByteOrder, Fault, FaultKind};
use zstd::stream::raw::{Decoder, InBuffer, Operation, OutBuffer};

use crate::record::{self, HEADER_SIZE, Record};
use crate::simpleperf;

/// A record's size has 16 bits.
const LARGEST_RECORD: usize = 1 << 16;
const WINDOW_SIZE: usize = 2 * LARGEST_RECORD;
const ZSTD_MAGIC: &[u8] = b"\x28\xb5\x2f\xfd";
/// After damage, this many records in a row show where reading can go on.
const PROOF: usize = 3;

/// Whole records that follow each other. A round's end is the last of its run, unless the feed
/// joins rounds.
#[derive(Clone, Debug)]
pub struct Run<'a> {
    pub bytes: &'a [u8],
    pub order: ByteOrder,
    /// In the file: of the first record, or of the compressed record that it was unpacked from.
    pub offset: u64,
    pub is_unpacked: bool,
    /// It starts the feed's window and is most of it, so to trade that is quicker than to copy it.
    pub(crate) fills_window: bool,
    /// The data in the file that follows the last record, and belongs to it.
    pub trailer: Range<u64>,
}

impl<'a> Run<'a> {
    #[inline(always)]
    pub fn records(&self) -> impl Iterator<Item = (usize, Record<'a>)> + use<'a> {
        Record::all(self.bytes, self.order)
    }
}

pub struct Feed<'a> {
    input: &'a Input,
    order: ByteOrder,
    /// What is left of the data.
    range: Range<u64>,
    window: Vec<u8>,
    window_offset: u64,
    /// How much of the window is from the file. The rest is kept, so that it need not be zeroed again.
    held: usize,
    unpacker: Unpacker,
    unpacks: bool,
    /// A header that stands for a record of simpleperf's, whose body is the trailer.
    stand_in: Vec<u8>,
    /// Lets a run have several whole rounds. A busy recorder ends one every few records.
    pub(crate) joins_rounds: bool,
    /// How many compressed records there were, of the first kind and of the second.
    pub compressed: [u64; 2],
}

/// One zstd stream runs through all compressed records, and a record may start in one and end in the next.
#[derive(Default)]
struct Unpacker {
    decoder: Option<Decoder<'static>>,
    /// What is left of the compressed record, in the window.
    packed: Range<usize>,
    offset: u64,
    /// The decoder may hold more than it has given.
    is_pending: bool,
    is_broken: bool,
    bytes: Vec<u8>,
    /// How many of `bytes` were given.
    given: usize,
}

/// What ends a run.
enum End {
    /// More bytes are needed.
    Short,
    Round,
    /// A record that is not only its own bytes.
    Special,
    Damage,
}

/// Returns the size of the ordinary records that `bytes` start with.
fn measure(bytes: &[u8], order: ByteOrder, joins_rounds: bool) -> (usize, End) {
    let (mut len, end) = measure_round(bytes, order);
    while joins_rounds
        && matches!(end, End::Round)
        && let (more, End::Round) = measure_round(&bytes[len..], order)
    {
        len += more;
    }
    (len, end)
}

#[inline(always)]
fn measure_round(bytes: &[u8], order: ByteOrder) -> (usize, End) {
    let mut len = 0;
    while let Some((kind, _, size)) = record::header(&bytes[len..], order) {
        record::prefetch_followers(bytes, len);
        if kind != record::SAMPLE || size < HEADER_SIZE || size % 8 != 0 {
            if is_special(kind) {
                return (len, End::Special);
            } else if !is_plausible(kind, size) {
                return (len, End::Damage);
            } else if kind == record::FINISHED_ROUND && size <= bytes.len() - len {
                return (len + size, End::Round);
            }
        }
        if size > bytes.len() - len {
            break;
        }
        len += size;
    }
    (len, End::Short)
}

fn is_special(kind: u32) -> bool {
    matches!(
        kind,
        record::COMPRESSED | record::COMPRESSED2 | record::AUXTRACE | record::HEADER_TRACING_DATA
    ) || simpleperf::RECORDS.contains(&kind)
}

/// The kernel's records are whole words. Types to come will have the next numbers.
fn is_plausible(kind: u32, size: usize) -> bool {
    size >= HEADER_SIZE
        && (kind >= record::HEADER_ATTR || size.is_multiple_of(8))
        && (1..1 << 16).contains(&kind)
}

impl<'a> Feed<'a> {
    pub fn new(input: &'a Input, order: ByteOrder, range: Range<u64>) -> Self {
        let (window, stand_in) = Default::default();
        Self {
            input,
            order,
            window_offset: range.start,
            range,
            window,
            held: 0,
            unpacker: Unpacker::default(),
            unpacks: true,
            stand_in,
            joins_rounds: false,
            compressed: [0; 2],
        }
    }

    /// Skips compressed records, which hold only the kernel's.
    pub(crate) fn without_unpacking(self) -> Self {
        Self { unpacks: false, ..self }
    }

    /// How far the file has been read.
    pub fn position(&self) -> u64 {
        self.range.start.min(self.input.size())
    }

    /// An error stands for bytes that were skipped. Reading can go on after it.
    pub fn next_run(&mut self) -> Option<Result<Run<'_>, Fault>> {
        loop {
            match self.unpacker.next(&self.window, self.order, self.joins_rounds) {
                Ok(Some(range)) => {
                    let Unpacker { bytes, offset, .. } = &self.unpacker;
                    return Some(Ok(Run {
                        bytes: &bytes[range],
                        order: self.order,
                        offset: *offset,
                        is_unpacked: true,
                        fills_window: false,
                        trailer: 0..0,
                    }));
                }
                Ok(None) => {}
                Err(cause) => return Some(Err(self.input.damaged(self.unpacker.offset, cause))),
            }
            if self.range.is_empty() {
                let is_within_record = std::mem::take(&mut self.unpacker).is_within_record();
                return is_within_record.then(|| Err(self.input.cut_off("a compressed record")));
            }
            let offset = self.range.start;
            match self.advance() {
                Ok(None) => {}
                Ok(Some((range, trailer))) => {
                    let fills_window =
                        range.start == 0 && range.end > self.held / 2 && trailer.is_empty();
                    let bytes = if range.is_empty() { &self.stand_in } else { &self.window[range] };
                    return Some(Ok(Run {
                        bytes,
                        order: self.order,
                        offset,
                        is_unpacked: false,
                        fills_window,
                        trailer,
                    }));
                }
                Err(fault) => return Some(Err(fault)),
            }
        }
    }

    /// Gives away the window, which the last run has filled, and goes on with `other`.
    pub(crate) fn trade_window(&mut self, other: &mut Vec<u8>) {
        let rest = &self.window[as_index(self.range.start - self.window_offset)..self.held];
        room(other, 0, rest.len()).copy_from_slice(rest);
        (self.window_offset, self.held) = (self.range.start, rest.len());
        std::mem::swap(&mut self.window, other);
    }

    /// Makes the window hold a largest record from the position on, and returns where that is in it.
    fn load(&mut self) -> Result<usize, Fault> {
        let at = as_index(self.range.start - self.window_offset);
        let left = as_index(self.range.end.min(self.input.size()).saturating_sub(self.range.start));
        if self.held.checked_sub(at).is_some_and(|held| held >= left.min(LARGEST_RECORD)) {
            return Ok(at);
        }
        let kept = self.held.saturating_sub(at);
        self.window.copy_within(self.held - kept..self.held, 0);
        (self.window_offset, self.held) = (self.range.start, kept);
        let more = room(&mut self.window, kept, WINDOW_SIZE.min(left - kept));
        let read = self.input.read_at(self.range.start + kept as u64, more);
        self.held += read.inspect_err(|_| self.range = 0..0)?;
        Ok(0)
    }

    /// Returns the next run's place in the window, and its trailer; `None` for a compressed record.
    #[expect(clippy::type_complexity, reason = "two ranges, and both are named above")]
    fn advance(&mut self) -> Result<Option<(Range<usize>, Range<u64>)>, Fault> {
        let (at, offset) = (self.load()?, self.range.start);
        let held = &self.window[at..self.held];
        let (len, end) = measure(held, self.order, self.joins_rounds);
        if len > 0 {
            self.range.start += len as u64;
            return Ok(Some((at..at + len, 0..0)));
        }
        let (kind, misc, size) = match (record::header(held, self.order), end) {
            (Some((kind, misc, size)), End::Special) if simpleperf::RECORDS.contains(&kind) => {
                (kind, 0, usize::from(misc) << 16 | size)
            }
            (Some((kind, misc, size)), End::Special) if size <= held.len() => (kind, misc, size),
            (Some((kind, _, size)), End::Damage) => {
                return Err(self
                    .skip_damage(format!("a record of type {kind} with {size} bytes cannot be")));
            }
            _ => return Err(self.cut_short(at)),
        };
        if size < HEADER_SIZE {
            return Err(
                self.skip_damage(format!("a record of type {kind} with {size} bytes cannot be"))
            );
        }
        let is_stand_in = simpleperf::RECORDS.contains(&kind);
        let len = if is_stand_in { HEADER_SIZE } else { size };
        let mut body = Record { kind, misc, bytes: &held[..len], order: self.order }.body();
        let trailer_size = match kind {
            record::COMPRESSED | record::COMPRESSED2 => {
                if self.unpacks {
                    self.unpacker.begin(kind, body, at + HEADER_SIZE, offset);
                }
                self.compressed[usize::from(kind == record::COMPRESSED2)] += 1;
                self.range.start += size as u64;
                return Ok(None);
            }
            record::AUXTRACE => body.u64().unwrap_or(0),
            // simpleperf has the data inside the record.
            record::HEADER_TRACING_DATA => body.u32().filter(|_| size <= 16).map_or(0, u64::from),
            _ => (size - len) as u64,
        };
        let start = offset + len as u64;
        let trailer = start..start.saturating_add(trailer_size);
        if trailer.end > self.range.end {
            return Err(self.cut_short(at));
        }
        self.range.start = trailer.end;
        if is_stand_in {
            let size = if self.order == ByteOrder::Big { [0, 0, 0, 8] } else { [0, 0, 8, 0] };
            self.stand_in = [&held[..4], &size].concat();
        }
        Ok(Some((at..at + if is_stand_in { 0 } else { len }, trailer)))
    }

    /// A record reaches past the end: either the file is cut, or its size is wrong.
    fn cut_short(&mut self, at: usize) -> Fault {
        let (offset, is_at_end) = (self.range.start, at == self.held);
        let may_be_cut = self.range.end >= self.input.size();
        let damage = self.skip_damage("a record reaches past the end of the data".to_owned());
        if !may_be_cut || !self.range.is_empty() {
            return damage;
        }
        self.unpacker = Unpacker::default();
        Fault {
            offset: offset.min(self.input.size()),
            ..self.input.cut_off(if is_at_end { "the data" } else { "a record" })
        }
    }

    /// Goes on at the next place where records follow each other.
    fn skip_damage(&mut self, mut cause: String) -> Fault {
        // What is skipped may be a part of the stream, and the rest would then unpack to nonsense.
        if self.unpacker.decoder.is_some() {
            self.unpacker = Unpacker { is_broken: true, ..Unpacker::default() };
            cause += ", so the compressed records after it cannot be read";
        }
        let (offset, end) = (self.range.start, self.range.end.min(self.input.size()));
        let (mut is_zeros, mut is_text) = (true, true);
        while self.range.start < end
            && let Ok(at) = self.load()
            && at < self.held
        {
            let (held, is_last) =
                (&self.window[at..self.held], self.window_offset + self.held as u64 == end);
            if self.range.start > offset && starts_records(held, self.order, is_last) {
                return self.input.damaged(
                    offset,
                    format!("{cause}; records go on at offset {}", self.range.start),
                );
            }
            is_zeros &= held[0] == 0;
            is_text &= held[0].is_ascii_graphic() || held[0].is_ascii_whitespace();
            self.range.start += 1;
        }
        self.range.start = self.range.end;
        match end == self.input.size() {
            true if is_zeros => self.input.fault(
                FaultKind::CutOff,
                offset,
                "from here on the file holds only zeros",
            ),
            true if is_text => {
                self.input.fault(FaultKind::StrayText, offset, "text follows the last record")
            }
            _ => self.input.damaged(offset, cause),
        }
    }
}

/// With `is_last`, the data ends where `bytes` do.
fn starts_records(mut bytes: &[u8], order: ByteOrder, is_last: bool) -> bool {
    for count in 0..PROOF {
        let Some((kind, misc, size)) = record::header(bytes, order) else {
            return count > 0 && (bytes.is_empty() || !is_last);
        };
        // Few numbers in a sample look like a type, and then go on with a mode and a size.
        let has_mode = kind != record::SAMPLE || misc & record::misc::MODE != 0;
        if !record::is_known(kind) || !is_plausible(kind, size) || !has_mode {
            return false;
        }
        match bytes.get(size..) {
            Some(rest) => bytes = rest,
            None => return count > 0 && !is_last,
        }
    }
    true
}

impl Unpacker {
    /// `start` is where the record's `body` is in the window.
    fn begin(&mut self, kind: u32, mut body: crate::Bytes<'_>, start: usize, offset: u64) {
        let end = start + body.rest.len();
        let size = if kind == record::COMPRESSED2 { body.u64().unwrap_or(0) } else { u64::MAX };
        let start = end - body.rest.len();
        self.is_broken &= !body.rest.starts_with(ZSTD_MAGIC);
        if !self.is_broken {
            (self.packed, self.offset) =
                (start..start + as_index(size).min(body.rest.len()), offset);
        }
    }

    fn is_within_record(&self) -> bool {
        self.given < self.bytes.len()
    }

    /// The place in `bytes` of the next run. After an error, it waits for a new stream.
    fn next(
        &mut self,
        window: &[u8],
        order: ByteOrder,
        joins_rounds: bool,
    ) -> Result<Option<Range<usize>>, String> {
        let outcome = self.unpack(window, order, joins_rounds);
        if outcome.is_err() {
            *self = Self { is_broken: true, offset: self.offset, ..Self::default() };
        }
        outcome
            .map_err(|cause| format!("the compressed records from here on cannot be read: {cause}"))
    }

    fn unpack(
        &mut self,
        window: &[u8],
        order: ByteOrder,
        joins_rounds: bool,
    ) -> Result<Option<Range<usize>>, String> {
        loop {
            match measure(&self.bytes[self.given..], order, joins_rounds) {
                (0, End::Short) if self.packed.is_empty() && !self.is_pending => return Ok(None),
                (0, End::Short) => {}
                (0, _) => return Err("they hold a record that cannot be".to_owned()),
                (len, _) => {
                    self.given += len;
                    return Ok(Some(self.given - len..self.given));
                }
            }
            self.bytes.drain(..std::mem::take(&mut self.given));
            self.bytes.reserve_exact(WINDOW_SIZE.saturating_sub(self.bytes.len()));
            let decoder = match &mut self.decoder {
                Some(decoder) => decoder,
                none => none.insert(Decoder::new().map_err(|error| error.to_string())?),
            };
            let (mut packed, len) =
                (InBuffer::around(&window[self.packed.clone()]), self.bytes.len());
            decoder
                .run(&mut packed, &mut OutBuffer::around_pos(&mut self.bytes, len))
                .map_err(|error| error.to_string())?;
            self.packed.start += packed.pos();
            self.is_pending = self.bytes.len() == self.bytes.capacity();
        }
    }
}
