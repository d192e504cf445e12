//! The layouts of a recording.

use std::io::{self, Cursor, Seek, SeekFrom, Write};

use super::records::Out;
use super::{Body, Event, Record};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Layout {
    File,
    Pipe,
    /// A file whose recorder did not finish.
    Killed,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Compression {
    None,
    /// `PERF_RECORD_COMPRESSED`.
    First,
    Second,
}

#[derive(Clone, Copy, Debug)]
pub struct Shape {
    pub layout: Layout,
    pub compression: Compression,
    pub is_big_endian: bool,
    /// Of the recorder's `long`.
    pub word_size: usize,
    pub attr_size: u32,
    /// The most compressed bytes in one record. A small number makes records straddle them.
    pub packed_size: usize,
}

impl Shape {
    pub const FILE: Self = Self {
        layout: Layout::File,
        compression: Compression::None,
        is_big_endian: false,
        word_size: 8,
        attr_size: 128,
        packed_size: 60_000,
    };
    pub const PIPE: Self = Self { layout: Layout::Pipe, ..Self::FILE };

    pub fn all() -> impl Iterator<Item = Self> {
        let kinds = [(false, 8, 128), (true, 8, 96), (true, 4, 112), (false, 4, 160)];
        [Layout::File, Layout::Pipe].into_iter().flat_map(move |layout| {
            [Compression::None, Compression::First, Compression::Second].into_iter().flat_map(
                move |compression| {
                    kinds.map(|(is_big_endian, word_size, attr_size)| Self {
                        layout,
                        compression,
                        is_big_endian,
                        word_size,
                        attr_size,
                        packed_size: 23,
                    })
                },
            )
        })
    }
}

pub fn to_bytes(
    events: &[Event],
    records: impl IntoIterator<Item = Record>,
    shape: Shape,
) -> Vec<u8> {
    let mut out = Cursor::new(Vec::new());
    write(events, records, shape, &mut out).unwrap();
    out.into_inner()
}

pub fn write(
    events: &[Event],
    records: impl IntoIterator<Item = Record>,
    shape: Shape,
    file: &mut (impl Write + Seek),
) -> io::Result<()> {
    let (mut out, features, count) =
        (Out::new(shape), features(events, shape), events.len() as u64);
    out.words(&[u64::from_le_bytes(*b"PERFILE2")]);
    if shape.layout == Layout::Pipe {
        out.words(&[16]);
        for (id, event) in (100..).zip(events) {
            out.put(&Out::new(shape).put(&event.attr(shape)).words(&[id]).record(64, 0));
        }
        for (number, bytes) in &features {
            match number {
                1 => out
                    .put(&Out::new(shape).u32(bytes.len().try_into().unwrap()).u32(0).record(66, 0))
                    .put(bytes),
                _ => out.put(&Out::new(shape).words(&[*number]).put(bytes).record(80, 0)),
            };
        }
        file.write_all(&out.bytes)?;
        return write_records(events, records, shape, file);
    }
    let (entry, attrs) = (u64::from(shape.attr_size) + 16, 104 + 8 * count);
    out.words(&[104, entry, attrs, entry * count, attrs + entry * count, 0, 0, 0]);
    let bits: u64 = features.iter().map(|(number, _)| 1 << number).sum();
    out.number(bits, shape.word_size)
        .put(&[0; 32][shape.word_size..])
        .words(&(100..100 + count).collect::<Vec<_>>());
    for (index, event) in (0..).zip(events) {
        out.put(&event.attr(shape)).words(&[104 + 8 * index, 8]);
    }
    file.write_all(&out.bytes)?;
    write_records(events, records, shape, file)?;
    if shape.layout == Layout::Killed {
        return Ok(());
    }
    let end = file.stream_position()?;
    let mut offset = end + 16 * features.len() as u64;
    for (_, bytes) in &features {
        file.write_all(&Out::new(shape).words(&[offset, bytes.len() as u64]).bytes)?;
        offset += bytes.len() as u64;
    }
    features.iter().try_for_each(|(_, bytes)| file.write_all(bytes))?;
    file.seek(SeekFrom::Start(48))?;
    file.write_all(&Out::new(shape).words(&[end - out.bytes.len() as u64]).bytes)
}

/// One zstd stream runs through all compressed records. It is flushed at the end of each round.
fn write_records(
    events: &[Event],
    records: impl IntoIterator<Item = Record>,
    shape: Shape,
    file: &mut impl Write,
) -> io::Result<()> {
    let mut encoder = zstd::Encoder::new(Vec::new(), 1)?;
    let flush = |encoder: &mut zstd::Encoder<'_, Vec<u8>>, file: &mut dyn Write| {
        encoder.flush()?;
        std::mem::take(encoder.get_mut()).chunks(shape.packed_size).try_for_each(|packed| {
            file.write_all(&match shape.compression {
                Compression::First => Out::new(shape).put(packed).record(81, 0),
                _ => Out::new(shape).words(&[packed.len() as u64]).put(packed).pad().record(83, 0),
            })
        })
    };
    let mut is_pending = false;
    for record in records {
        let is_packed = shape.compression != Compression::None
            && !matches!(record.body, Body::Round | Body::Words(64.., _));
        if is_pending && (!is_packed || encoder.get_ref().len() > 1 << 20) {
            flush(&mut encoder, file)?;
        }
        if is_packed { &mut encoder as &mut dyn Write } else { &mut *file }
            .write_all(&record.bytes(events, shape))?;
        is_pending = is_packed;
    }
    if is_pending { flush(&mut encoder, file) } else { Ok(()) }
}

/// By rising number.
fn features(events: &[Event], shape: Shape) -> Vec<(u64, Vec<u8>)> {
    let string = |text: &str| {
        let mut padded = Out::new(shape);
        Out::new(shape)
            .u32(padded.text(text).bytes.len().try_into().unwrap())
            .put(&padded.bytes)
            .bytes
            .clone()
    };
    let mut names = Out::new(shape);
    names.u32(events.len().try_into().unwrap()).u32(shape.attr_size);
    for (id, event) in (100..).zip(events) {
        names.put(&event.attr(shape)).u32(1).put(&string(&event.name)).words(&[id]);
    }
    let mut features = Vec::from_iter(tracing_data(events, shape).map(|bytes| (1, bytes)));
    features.extend([
        (3, string("testhost")),
        (4, string("6.12.0")),
        (6, string("x86_64")),
        (12, names.bytes),
    ]);
    if shape.compression != Compression::None {
        features.push((27, Out::new(shape).u32(0).u32(1).u32(1).u32(1).u32(1 << 24).bytes.clone()));
    }
    features
}

fn tracing_data(events: &[Event], shape: Shape) -> Option<Vec<u8>> {
    let formats: Vec<_> = events.iter().filter_map(|event| event.format.as_ref()).collect();
    let (mut out, word) = (Out::new(shape), shape.word_size);
    let page = format!(
        "\tfield: u64 timestamp;\toffset:0;\tsize:8;\tsigned:0;\n\tfield: local_t commit;\toffset:8;\tsize:{word};\tsigned:1;\n"
    );
    out.put(b"\x17\x08\x44tracing0.6\0")
        .put(&[shape.is_big_endian.into(), word.try_into().unwrap()])
        .u32(4096);
    out.put(b"header_page\0")
        .words(&[page.len() as u64])
        .put(page.as_bytes())
        .put(b"header_event\0")
        .words(&[0]);
    out.u32(0).u32(1).put(b"test\0").u32(formats.len().try_into().unwrap());
    for format in &formats {
        out.words(&[format.len() as u64]).put(format.as_bytes());
    }
    out.u32(0).u32(0).words(&[0]).pad();
    (!formats.is_empty()).then_some(out.bytes)
}
