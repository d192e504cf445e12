use std::io::Cursor;

use tracemill_input::{Input, as_index};
use tracemill_model::{Block, Source};
use tracemill_testkit::dat::{Instance, Recording, Shape, Workload};

use super::*;
use crate::{Compression, Settings, TraceDat};

const ENCODINGS: [Encoding; 4] = [
    Encoding { version: 6, compression: None },
    Encoding { version: 7, compression: None },
    Encoding { version: 7, compression: Some(Compression::Zlib) },
    Encoding { version: 7, compression: Some(Compression::Zstd) },
];

fn open(file: &[u8]) -> TraceDat {
    TraceDat::from_input(Input::from_bytes("t", file.to_vec()), &Settings::default()).unwrap()
}

/// Each stream's name and clock with each of its events.
fn events(trace: &TraceDat) -> Vec<(String, u64, Vec<u8>)> {
    let mut events = Vec::new();
    for (index, stream) in trace.streams().iter().enumerate() {
        let (mut cursor, mut has_more) = (trace.cursor(index, 0), true);
        while has_more {
            let mut block = Block::default();
            has_more = cursor.read(&mut block, 1 << 16);
            assert_eq!((&block.faults, &block.gaps), (&vec![], &vec![]));
            let name = format!("{} {:?}", stream.name, stream.clock.name);
            let stubs = block.stubs.iter();
            events.extend(stubs.map(|it| (name.clone(), it.time, it.payload(&block.bytes).into())));
        }
    }
    assert_eq!(trace.faults(), []);
    events
}

/// Odd streams go in as ready chunks, and even ones in pieces that split pages.
fn copy(file: &[u8], metadata: &Metadata, encoding: Encoding) -> Vec<u8> {
    let trace = open(file);
    let mut writer = Writer::new(Cursor::new(Vec::new()), metadata, encoding).unwrap();
    for (index, buffer) in metadata.buffers.iter().enumerate() {
        writer.buffer(index).unwrap();
        let streams = trace.streams().iter().enumerate();
        for (at, stream) in
            streams.filter(|(_, it)| it.instance.as_deref().unwrap_or("") == buffer.name)
        {
            stream.cpu.into_iter().for_each(|cpu| writer.cpu(cpu).unwrap());
            let pages = &file[as_index(trace.placement(at).offset)..][..as_index(stream.size)];
            let Some(compression) = encoding.compression.filter(|_| at % 2 == 1) else {
                pages.chunks(3000).for_each(|piece| writer.pages(piece).unwrap());
                continue;
            };
            let (mut packer, mut packed) = (Packer::new(compression).unwrap(), Vec::new());
            for chunk in pages.chunks(writer.chunk_size()) {
                packer.pack(chunk, &mut packed).unwrap();
                writer.chunk(&packed, chunk.len() as u64).unwrap();
            }
        }
    }
    writer.finish().unwrap().into_inner()
}

fn recording() -> Recording {
    let mut recording = Workload { cpus: 3, events_per_cpu: 1500 }.recording();
    let mut other = Workload { cpus: 2, events_per_cpu: 9 }.recording().instances.remove(0);
    (other.name, other.clock) = ("other".to_owned(), "counter".to_owned());
    recording.instances.extend([Instance::new("empty", []), other]);
    recording.with_text_option(999, "not known")
}

#[test]
fn a_copy_in_any_encoding_has_the_same_metadata_and_events() {
    for shape in Shape::all().into_iter().filter(|shape| shape.version == 6).step_by(2) {
        let file = recording().to_bytes(shape);
        let metadata = Metadata { btf: b"types".to_vec(), ..open(&file).metadata() };
        assert_eq!(metadata.option(999), Some(&b"not known\0"[..]));
        for encoding in ENCODINGS {
            let copy = open(&copy(&file, &metadata, encoding));
            assert!(events(&copy) == events(&open(&file)), "{shape:?} {encoding:?}");
            assert!(copy.metadata() == metadata, "{shape:?} {encoding:?}");
        }
    }
}

#[test]
fn a_head_holds_all_but_the_buffers() {
    let metadata = open(&recording().to_bytes(Shape::ZSTD)).metadata();
    for encoding in ENCODINGS {
        let head = Input::from_bytes("head", metadata.head(encoding).unwrap());
        let (read, faults) = Metadata::read(&head).unwrap();
        assert_eq!(faults, []);
        assert!(read == Metadata { buffers: Vec::new(), ..metadata.clone() }, "{encoding:?}");
    }
}

#[test]
fn a_latency_tracers_text_is_copied() {
    let mut recording = Recording::new([]);
    recording.instances[0].text = Some("# tracer: irqsoff\n".repeat(5000));
    let file = recording.to_bytes(Shape::V7);
    for encoding in &ENCODINGS[1..] {
        let copy = copy(&file, &open(&file).metadata(), *encoding);
        assert!(events(&open(&copy)) == events(&open(&file)));
    }
}

#[test]
fn an_option_is_amended_only_where_it_fits() {
    let metadata = open(&recording().to_bytes(Shape::V6)).metadata();
    for encoding in ENCODINGS {
        let mut writer = Writer::new(Cursor::new(Vec::new()), &metadata, encoding).unwrap();
        assert!(writer.amend(&FileOption::text(999, "short")).unwrap());
        assert!(!writer.amend(&FileOption::text(999, "far too long")).unwrap());
        let written = open(writer.finish().unwrap().get_ref()).metadata();
        assert_eq!(written.option(999), Some(&b"short\0\0\0\0\0"[..]));
    }
}

#[test]
fn calls_out_of_order_are_refused() {
    let metadata = open(&recording().to_bytes(Shape::V6)).metadata();
    let mut writer = Writer::new(Cursor::new(Vec::new()), &metadata, ENCODINGS[0]).unwrap();
    assert!(writer.cpu(0).is_err() && writer.pages(&[1]).is_err());
    writer.buffer(1).unwrap();
    writer.cpu(1).unwrap();
    assert!(writer.buffer(0).is_err() && writer.buffer(3).is_err());
    assert!(writer.cpu(1).is_err() && writer.cpu(3).is_err() && writer.chunk(&[1], 4096).is_err());
}
