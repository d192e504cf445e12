//! Takes the text out of a metadata file: a plain one, or the packets of CTF 1.8 or CTF2-PMETA-1.0.

use std::borrow::Cow;

use crate::Error;

const MAGIC: u32 = 0x75d1_1d57;
const BYTE_ORDER_MARK: &[u8] = b"\xef\xbb\xbf";

// Offsets in a packet header.
const UUID: usize = 4;
const CONTENT_BITS: usize = 24;
const TOTAL_BITS: usize = 28;
const SCHEMES: usize = 32;
const VERSION: usize = 35;
const CTF_1_HEADER_END: usize = 37;
const HEADER_BITS: usize = 40;
const CTF_2_HEADER_END: usize = 44;

pub struct Unpacked<'a> {
    /// With no byte order mark, and no zeros at the end.
    pub text: Cow<'a, [u8]>,
    /// Why there is no more of it.
    pub error: Option<Error>,
    pieces: Vec<Piece>,
}

/// Where a packet's text starts.
struct Piece {
    in_text: usize,
    in_file: usize,
}

/// In bytes, each from the start of the packet.
struct Sizes {
    header: usize,
    content: usize,
    total: usize,
}

pub fn unpack(file: &[u8]) -> Unpacked<'_> {
    if is_big_endian(file).is_some() || (!file.is_empty() && is_cut_magic(file)) {
        return join_packets(file);
    }
    let text = file.strip_prefix(BYTE_ORDER_MARK).unwrap_or(file);
    let pieces = vec![Piece { in_text: 0, in_file: file.len() - text.len() }];
    Unpacked { text: Cow::Borrowed(without_zero_tail(text)), error: None, pieces }
}

fn join_packets(file: &[u8]) -> Unpacked<'_> {
    let (mut text, mut pieces) = (Vec::with_capacity(file.len()), Vec::new());
    let end_of_data = without_zero_tail(file).len();
    let mut start = 0;
    let error = loop {
        let packet = &file[start..];
        let is_stray = end_of_data.saturating_sub(start) < size_of_val(&MAGIC);
        if start >= end_of_data || (is_stray && !is_cut_magic(packet)) {
            break None;
        }
        let sizes = match read_header(packet, file, start) {
            Ok(sizes) => sizes,
            Err(error) => break Some(error),
        };
        let mut from = sizes.header.min(packet.len());
        if start == 0 && packet[from..sizes.content.min(packet.len())].starts_with(BYTE_ORDER_MARK)
        {
            from += BYTE_ORDER_MARK.len();
        }
        pieces.push(Piece { in_text: text.len(), in_file: start + from });
        text.extend_from_slice(&packet[from..sizes.content.min(packet.len())]);
        if sizes.content > packet.len() {
            break Some(Error {
                line_and_column: Some(end_of(&text)),
                ..cut_off(file, "the file ends in the text of a metadata packet")
            });
        }
        start += sizes.total.min(packet.len());
    };
    text.truncate(without_zero_tail(&text).len());
    Unpacked { text: Cow::Owned(text), error, pieces }
}

fn read_header(packet: &[u8], file: &[u8], start: usize) -> Result<Sizes, Error> {
    let cut = || cut_off(file, "the file ends in the header of a metadata packet");
    let wrong = |field: usize, cause: String| Error {
        offset: (start + field) as u64,
        line_and_column: None,
        cause,
        is_cut_off: false,
    };
    let Some(is_big_endian) = is_big_endian(packet) else {
        let cause = format!("a metadata packet must start with the magic number {MAGIC:#x}");
        return Err(if is_cut_magic(packet) { cut() } else { wrong(0, cause) });
    };
    let header = packet.first_chunk::<CTF_1_HEADER_END>().ok_or_else(cut)?;
    let size = |field: usize| {
        let bytes = *packet.get(field..).and_then(<[u8]>::first_chunk).ok_or_else(cut)?;
        let bits =
            if is_big_endian { u32::from_be_bytes(bytes) } else { u32::from_le_bytes(bytes) };
        if !bits.is_multiple_of(8) {
            let cause = format!("a metadata packet's sizes must be whole bytes, not {bits} bits");
            return Err(wrong(field, cause));
        }
        Ok((bits / 8) as usize)
    };

    let (least_header, header_size) = match (header[VERSION], header[VERSION + 1]) {
        (1, 8) => (CTF_1_HEADER_END, CTF_1_HEADER_END),
        (2, 0) => (CTF_2_HEADER_END, size(HEADER_BITS)?),
        (major, minor) => {
            let cause =
                format!("a metadata packet's version must be 1.8 or 2.0, not {major}.{minor}");
            return Err(wrong(VERSION, cause));
        }
    };
    for (field, scheme) in (SCHEMES..).zip(["compression", "encryption", "checksum"]) {
        if header[field] != 0 {
            return Err(wrong(
                field,
                format!("a metadata packet's {scheme} scheme is not supported"),
            ));
        }
    }
    let uuid = UUID..UUID + size_of::<crate::Uuid>();
    if file.get(uuid.clone()) != header.get(uuid) {
        return Err(wrong(UUID, "all metadata packets must have the same UUID".into()));
    }
    let (header, content, total) = (header_size, size(CONTENT_BITS)?, size(TOTAL_BITS)?);
    if ![least_header, header, content, total].is_sorted() {
        let cause = format!(
            "a metadata packet ({total} bytes) must hold its content ({content}), and that its \
             whole header ({header})"
        );
        return Err(wrong(CONTENT_BITS, cause));
    }
    Ok(Sizes { header, content, total })
}

/// `None` if there is no magic number.
fn is_big_endian(packet: &[u8]) -> Option<bool> {
    let is_big_endian = packet.starts_with(&MAGIC.to_be_bytes());
    (is_big_endian || packet.starts_with(&MAGIC.to_le_bytes())).then_some(is_big_endian)
}

fn is_cut_magic(packet: &[u8]) -> bool {
    MAGIC.to_be_bytes().starts_with(packet) || MAGIC.to_le_bytes().starts_with(packet)
}

fn cut_off(file: &[u8], cause: &str) -> Error {
    Error {
        offset: file.len() as u64,
        line_and_column: None,
        cause: cause.into(),
        is_cut_off: true,
    }
}

fn without_zero_tail(bytes: &[u8]) -> &[u8] {
    &bytes[..bytes.iter().rposition(|&byte| byte != 0).map_or(0, |last| last + 1)]
}

impl Unpacked<'_> {
    pub fn file_offset(&self, at: usize) -> u64 {
        let piece = self.pieces.iter().rfind(|piece| piece.in_text <= at);
        piece.map_or(0, |piece| piece.in_file + (at - piece.in_text)) as u64
    }

    pub fn line_and_column(&self, at: usize) -> (u64, u64) {
        end_of(self.text.get(..at).unwrap_or(&self.text))
    }
}

/// The line and the column after `text`. Columns count characters.
fn end_of(text: &[u8]) -> (u64, u64) {
    text.iter().fold((1, 1), |(line, column), byte| match byte {
        b'\n' => (line + 1, 1),
        0x80..0xc0 => (line, column),
        _ => (line, column + 1),
    })
}
