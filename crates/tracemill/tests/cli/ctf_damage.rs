//! Cut and damaged CTF streams: every readable event arrives, and each loss is told.

use std::fs;

use proptest::prelude::*;
use serde_json::json;
use tracemill_testkit::ctf::{Event, Header, Packet, Record, Recording, Shape, zephyr};

use crate::ctf_run::{gaps, serials, ticks};
use crate::run::Folder;

const STREAM: &str = "trace/chan_0";
/// Of a tick with a compact header.
const TICK_SIZE: usize = 17;

/// Five packets of 256 bytes.
fn five_packets() -> Folder {
    Folder::of_ctf(&Recording::new([ticks(100..150)]))
}

fn put(bytes: &mut [u8], at: usize, value: u64) {
    bytes[at..at + 8].copy_from_slice(&value.to_le_bytes());
}

#[test]
fn a_stream_may_be_cut_at_any_byte() {
    let folder = five_packets();
    let whole = fs::read(folder.join(STREAM)).unwrap();
    for len in 1..3 * 256 {
        fs::write(folder.join(STREAM), &whole[..len]).unwrap();
        let reading = folder.read_ctf();
        let count = len / 256 * 10 + (len % 256).saturating_sub(Packet::HEADER_SIZE) / TICK_SIZE;
        assert!(reading.serials.iter().copied().eq((100..).take(count)), "{len}: {reading:?}");
        let is_cut = len % 256 != 0;
        assert_eq!(
            reading.gaps,
            ["cut_off"][..usize::from(is_cut && len >= Packet::HEADER_SIZE)],
            "{len}"
        );
        assert_eq!(reading.faults.len(), usize::from(is_cut), "{len}: {reading:?}");
        let place = format!("chan_0: at offset {len}: the file ends");
        assert!(reading.faults.iter().all(|fault| fault.contains(&place)), "{reading:?}");
    }
}

#[test]
fn a_stream_with_no_packets_may_be_cut_at_any_byte() {
    let (folder, whole) =
        (Folder::of_metadata(&zephyr::metadata(), b""), zephyr::stream(&ticks(100..103)));
    let size = whole.len() / 3;
    for len in 0..=whole.len() {
        fs::write(folder.join("trace/stream"), &whole[..len]).unwrap();
        let reading = folder.read_ctf();
        assert!(reading.serials.iter().copied().eq((100..).take(len / size)), "{len}: {reading:?}");
        assert_eq!([reading.gaps.len(), reading.faults.len()], [usize::from(len % size != 0); 2]);
    }
}

#[test]
fn a_stream_may_end_in_zeros() {
    for (offset, last) in [(2 * 256, 119), (2 * 256 + 84 + 3 * TICK_SIZE, 122)] {
        let folder = five_packets();
        folder.edit(STREAM, |bytes| bytes[offset..].fill(0));
        let lines = folder
            .damaged_json(&format!("at offset {offset}: from here on the file holds only zeros"));
        assert!(serials(&lines).into_iter().eq(100..=last));
        assert_eq!(
            gaps(&lines),
            [json!({ "cause": "cut_off", "count": null, "begin": last, "end": null })]
        );
    }
    let stream = [zephyr::stream(&ticks([7, 8])), vec![0; 999]].concat();
    let lines = Folder::of_metadata(&zephyr::metadata(), &stream).damaged_json("only zeros");
    assert_eq!((serials(&lines), gaps(&lines).len()), (vec![7, 8], 1));
}

#[test]
fn reading_goes_on_after_zeros() {
    let folder = five_packets();
    folder.edit(STREAM, |bytes| bytes[256 + 84 + 2 * TICK_SIZE..3 * 256].fill(0));
    let lines = folder.damaged_json("at offset 374: a packet's events stop here, and zeros follow");
    assert!(serials(&lines).into_iter().eq((100..112).chain(130..150)));
    let gaps = gaps(&lines);
    assert_eq!((&gaps[0]["begin"], &gaps.last().unwrap()["end"]), (&json!(111), &json!(130)));
}

#[test]
fn a_damaged_header_costs_only_its_packet() {
    for packet in [0, 2, 4] {
        for (field, message) in [
            (0..20, "magic number must be 0xc1fc1fc1"),
            (20..21, "stream class 255, which the metadata lacks"),
            (48..50, "hold its content"),
            (56..57, "must be whole bytes"),
        ] {
            let folder = five_packets();
            folder.edit(STREAM, |bytes| bytes[256 * packet..][field].fill(0xff));
            let lines = folder.damaged_json(message);
            let kept = (100..150).filter(|serial| (serial - 100) / 10 != packet as u64);
            assert!(serials(&lines).into_iter().eq(kept), "{packet}: {message}");
            assert_eq!(
                gaps(&lines).iter().map(|gap| &gap["cause"]).collect::<Vec<_>>(),
                ["damaged"]
            );
        }
    }
}

#[test]
fn a_size_that_is_too_large_hides_no_packet() {
    for size in [257, 512, 700, 1024, 1 << 40] {
        let folder = five_packets();
        folder.edit(STREAM, |bytes| put(bytes, 256 + Packet::PACKET_SIZE_AT, 8 * size));
        let lines =
            folder.damaged_json("at offset 512: a packet starts here, before the stated end");
        assert!(serials(&lines).into_iter().eq(100..150), "{size}");
    }
}

#[test]
fn a_packet_may_start_within_the_header_of_a_cut_one() {
    let folder = five_packets();
    folder.edit(STREAM, |bytes| drop(bytes.drain(256 + 70..512)));
    let read = serials(&folder.damaged_json("at offset 326: a packet starts here"));
    assert!(read.ends_with(&(120..150).collect::<Vec<_>>()), "{read:?}");
}

#[test]
fn an_unknown_id_costs_the_rest_of_its_packet() {
    let records =
        [ticks([1]), vec![Event::Unknown.at(2, 1)], ticks([3]), vec![Record::Flush], ticks([4])];
    let lines = Folder::of_ctf(&Recording::new([records.concat()]))
        .damaged_json("chan_0: at offset 101: an event has the id 29, which the metadata lacks");
    assert_eq!(serials(&lines), [1, 4]);
    assert_eq!(gaps(&lines), [json!({ "cause": "damaged", "count": null, "begin": 1, "end": 3 })]);
}

#[test]
fn a_clock_that_steps_back_loses_no_event() {
    let folder = Folder::of_ctf(&Recording::new([ticks([10, 50, 20, 60]), ticks([30, 55])]));
    let lines = folder.damaged_json("chan_0: at offset 118: the clock steps back by 30 ns");
    assert_eq!((serials(&lines), gaps(&lines)), (vec![10, 30, 50, 20, 55, 60], vec![]));
}

#[test]
fn a_packet_that_a_crash_left_open_is_read() {
    let folder = five_packets();
    folder.edit(STREAM, |bytes| put(bytes, 4 * 256 + Packet::END_AT, 0));
    assert!(serials(&folder.ctf_json("--intersect")).into_iter().eq(100..150));
}

/// A stream, and for each of its ticks where its packet starts and where it ends itself.
fn sample(shape: Shape) -> (Folder, Vec<(u64, usize, usize)>) {
    let time = |serial: u64| 1_000_003 * (serial + 1);
    let tick = |serial| {
        let label = "x".repeat(usize::try_from(serial * 7 % 23).unwrap());
        Event::Tick { serial, label }.at(time(serial), 1)
    };
    let recording = Recording::new([(1..200).map(tick).collect()]).shaped(shape);
    let places = recording.packets(0, 0).enumerate().flat_map(|(index, packet)| {
        let start = index * shape.packet_size;
        packet.events.into_iter().map(move |event| (start, start + event.end))
    });
    let places = (1..).zip(places).map(|(serial, (start, end))| (serial, start, end)).collect();
    (Folder::of_ctf(&recording), places)
}

fn shapes() -> impl Strategy<Value = Shape> {
    (any::<[bool; 3]>(), prop::sample::select(&[256, 768, 1024])).prop_map(
        |([is_big_endian, is_large, has_contexts], packet_size)| {
            let header = if is_large { Header::Large } else { Header::Compact };
            Shape { is_big_endian, header, has_contexts, packet_size, ..Shape::SMALL }
        },
    )
}

proptest! {
    #![proptest_config(tracemill_testkit::seeded(200))]

    #[test]
    fn any_bytes_in_one_packet_cost_no_event_of_another(
        shape in shapes(), packet in 0..4usize, is_in_header: bool,
        changes in prop::collection::vec((0..1024usize, any::<u8>()), 1..4),
    ) {
        let ((folder, places), start) = (sample(shape), packet * shape.packet_size);
        let reach = if is_in_header { Packet::HEADER_SIZE } else { shape.packet_size };
        folder.edit(STREAM, |bytes| changes.iter().for_each(|(at, byte)| bytes[start + at % reach] = *byte));
        let reading = folder.read_ctf();
        let mut read = reading.serials.iter();
        for (serial, ..) in places.iter().filter(|place| place.1 != start) {
            prop_assert!(read.any(|read| read == serial), "{serial} is not in {reading:?}");
        }
    }

    #[test]
    fn unwritten_sectors_make_up_no_event_and_are_told(
        shape in shapes(), sector in 0..9usize, count in 1..3usize,
    ) {
        let ((folder, places), zeros) = (sample(shape), 512 * sector..512 * (sector + count));
        folder.edit(STREAM, |bytes| bytes[zeros.clone()].fill(0));
        let reading = folder.read_ctf();
        let kept = places.iter().filter(|(_, start, end)| *end <= zeros.start || *start >= zeros.end);
        prop_assert_eq!(&reading.serials, &kept.map(|place| place.0).collect::<Vec<_>>());
        prop_assert!(!reading.gaps.is_empty() && !reading.faults.is_empty());
        prop_assert!(reading.faults.iter().all(|fault| !fault.contains("steps back")), "{reading:?}");
    }

    #[test]
    fn bytes_that_are_taken_out_or_put_in_are_told(
        shape in shapes(), at in 0..3000usize, len in 1..200usize, is_added: bool,
    ) {
        let ((folder, places), end) = (sample(shape), if is_added { at } else { at + len });
        folder.edit(STREAM, |bytes| drop(bytes.splice(at..end, vec![0xaa; if is_added { len } else { 0 }])));
        let reading = folder.read_ctf();
        let mut read = reading.serials.iter();
        for (serial, ..) in places.iter().filter(|(_, start, last)| *last <= at || *start >= end) {
            prop_assert!(read.any(|read| read == serial), "{serial} is not in {reading:?}");
        }
        prop_assert!(!reading.gaps.is_empty() && !reading.faults.is_empty());
    }
}
