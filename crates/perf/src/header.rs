//! The first bytes of a recording.

use std::ops::Range;

use tracemill_input::{Input, Reader};
use tracemill_model::{ByteOrder, Fault};

use crate::OpenError;
use crate::write::live;

pub(crate) const MAGIC: u64 = u64::from_le_bytes(*b"PERFILE2");
const FIRST_MAGIC: &[u8] = b"PERFFILE";
pub(crate) const PIPE_HEADER_SIZE: u64 = 16;
/// An offset and a size.
pub(crate) const PLACE_SIZE: u64 = 16;
const SIZE_WITHOUT_FEATURES: u64 = 72;

#[derive(Clone, Debug)]
pub struct Header {
    pub order: ByteOrder,
    /// Then all that describes the recording is among its records.
    pub is_pipe: bool,
    /// Of an attribute structure together with the place of its ids.
    pub attr_size: u64,
    pub attrs: Range<u64>,
    /// As stated, which may be past the end of the file.
    pub data: Range<u64>,
    /// The recorder is running, or was killed. If it is perf, there are no `features` then.
    pub is_unfinished: bool,
    pub(crate) event_types: Range<u64>,
    /// The numbers of the feature sections that follow the data.
    pub features: Vec<u64>,
    /// Where their places are listed.
    pub(crate) feature_table: u64,
}

/// Whether the input starts as a perf.data does.
pub fn has_magic(input: &Input) -> bool {
    magic(input).is_some()
}

fn magic(input: &Input) -> Option<ByteOrder> {
    let mut start = [0; 16];
    input.read_at(0, &mut start).ok()?;
    let (magic, size) = start.split_at(8);
    // The first version's magic is text, so only the header's size shows the order.
    let fits = |order: &ByteOrder| {
        order.read(magic) == MAGIC || magic == FIRST_MAGIC && order.read(size) < 1 << 16
    };
    [ByteOrder::Little, ByteOrder::Big].into_iter().find(fits)
}

impl Header {
    pub(crate) fn read(input: &Input) -> Result<Self, OpenError> {
        let Some(order) = magic(input) else {
            let cause = if input.size() == 0 {
                "the file is empty"
            } else {
                "it does not start as a perf.data does"
            };
            let advice = "Pass a file that perf recorded; if it is in an archive, unpack it first";
            return Err(OpenError::Refused { fault: input.damaged(0, cause), advice });
        };
        let reader = &mut Reader::new(input, order, 8, "its header");
        let size = reader.number(8)?;
        let mut header = Self {
            order,
            is_pipe: size == PIPE_HEADER_SIZE,
            attr_size: 0,
            attrs: 0..0,
            data: size..input.size(),
            is_unfinished: false,
            event_types: 0..0,
            features: Vec::new(),
            feature_table: 0,
        };
        if header.is_pipe {
            return Ok(header);
        }
        header.attr_size = reader.number(8)?;
        (header.attrs, header.data, header.event_types) =
            (section(reader)?, section(reader)?, section(reader)?);
        header.is_unfinished = header.data.is_empty();
        if header.is_unfinished {
            header.data.end = input.size().max(header.data.start);
        } else if size > SIZE_WITHOUT_FEATURES {
            header.features = feature_numbers(reader.bytes(32, 32)?, order);
            header.feature_table = header.data.end;
            live::amend(&mut header, input);
        }
        Ok(header)
    }
}

pub(crate) fn section(reader: &mut Reader<'_>) -> Result<Range<u64>, Fault> {
    let offset = reader.number(8)?;
    Ok(offset..offset.saturating_add(reader.number(8)?))
}

/// The bits are in `long`s, whose size the file does not state. But every recording names its
/// host.
fn feature_numbers(bits: &[u8], order: ByteOrder) -> Vec<u64> {
    let has_hostname =
        |word_size: usize| order.read(&bits[..word_size]) >> crate::feature::HOSTNAME & 1 == 1;
    let word_size = if has_hostname(4) && !has_hostname(8) { 4 } else { 8 };
    let bits = bits
        .chunks(word_size)
        .flat_map(|word| (0..8 * word_size).map(move |bit| order.read(word) >> bit & 1));
    (0..).zip(bits).filter(|(_, bit)| *bit == 1).map(|(number, _)| number).collect()
}
