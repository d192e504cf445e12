//! `recover` and `convert` on CTF.

use std::fs;

use proptest::prelude::*;
use serde_json::json;
use tracemill_testkit::ctf::{Channel, Event, Header, Packet, Record, Recording, Shape, zephyr};

use crate::ctf_run::{serials, ticks};
use crate::perf_data::column;
use crate::run::{Folder, recorded};

/// A few of these wrap a compact timestamp, and a few dozen a large one.
const STEP: u64 = 100_000_000;

/// Each step is a kind of record, and how many [`STEP`]s pass before it.
fn records(cpu: i32, steps: &[(u8, u64)]) -> Vec<Record> {
    let (mut time, mut tid) = (1, 10 * cpu + 1);
    let record = |&(kind, wait): &(u8, u64)| {
        time += wait * STEP;
        match kind {
            0 => Record::Discarded(wait + 1),
            1 => Record::Missing(wait + 1),
            2..6 => {
                let next = 10 * cpu + 1 + tid % 3;
                let last = std::mem::replace(&mut tid, next);
                Event::Switch([last, next]).at(time, last)
            }
            6..9 => Event::ReadEntry { fd: 3, count: time }.at(time, tid),
            _ => Event::tick(time).at(time, tid),
        }
    };
    steps.iter().map(record).collect()
}

prop_compose! {
    fn recordings()(
        cpus in prop::collection::vec(prop::collection::vec((0..24u8, 0..3u64), 40..90), 1..4),
        (is_big_endian, is_large, has_contexts, is_split, has_two_channels) in any::<(bool, bool, bool, bool, bool)>(),
    ) -> Stored {
        let header = if is_large { Header::Large } else { Header::Compact };
        let packets_per_file = is_split.then_some(3);
        let shape = Shape { is_big_endian, header, has_contexts, packets_per_file, packet_size: 512, ..Shape::SMALL };
        Stored { cpus: (0..).zip(&cpus).map(|(cpu, steps)| records(cpu, steps)).collect(), shape, has_two_channels }
    }
}

#[derive(Debug)]
struct Stored {
    cpus: Vec<Vec<Record>>,
    shape: Shape,
    /// The second has ticks, whose tasks only the first one's switches tell.
    has_two_channels: bool,
}

impl Stored {
    fn folder(&self) -> Folder {
        let other = Channel::new("other", [ticks((1..20).map(|step| 4 * step * STEP + 7))]);
        let channels = [Channel::new("chan", self.cpus.clone())];
        let channels = channels.into_iter().chain(self.has_two_channels.then_some(other));
        Folder::of_ctf(&Recording::of_channels(channels.collect()).shaped(self.shape))
    }

    fn first_file(&self) -> &'static str {
        if self.shape.packets_per_file.is_some() { "trace/chan_0_0" } else { "trace/chan_0" }
    }
}

proptest! {
    #![proptest_config(tracemill_testkit::seeded(60))]

    #[test]
    fn an_excerpt_shows_what_the_selection_does(
        stored in recordings(),
        flags in prop::sample::subsequence(
            &["--from 2.05", "--to 5.000000001", "--cpu 0,2", "--tid 1,2,12", "--comm task*1", "-e syscall_*"][..], 0..4),
    ) {
        let (folder, flags) = (stored.folder(), flags.join(" "));
        let expected = folder.shown(&format!("trace {flags}")).0;
        let shown = folder.rewritten(&format!("convert trace {flags}"));
        prop_assert_eq!((&shown.events, &shown.losses), (&expected.events, &expected.losses));
        prop_assert_eq!(shown.left_out.contains(&json!([null, 2_050_000_000, 0])), flags.contains("--from"));
        prop_assert_eq!(shown.left_out.contains(&json!([null, null, 1])), flags.contains("--cpu") && stored.cpus.len() > 1);
        let later = shown.events.into_iter().filter(|event| event["time"].as_u64() >= Some(35 * STEP));
        prop_assert_eq!(folder.shown("out --from 3.5").0.events, later.collect::<Vec<_>>());
    }

    #[test]
    fn a_recovered_trace_shows_what_the_cut_one_does(
        stored in recordings(), place: prop::sample::Index, cuts_metadata in prop::bool::weighted(0.2),
    ) {
        let folder = stored.folder();
        match cuts_metadata {
            true => folder.edit("trace/metadata", |bytes| bytes.truncate(bytes.len() - place.index(600))),
            false => folder.edit(stored.first_file(), |bytes| bytes.truncate(place.index(bytes.len()))),
        }
        let (expected, status) = folder.shown("trace");
        prop_assume!(status != Some(2));
        let shown = folder.rewritten("recover trace");
        prop_assert_eq!(shown.losses, expected.losses);
        prop_assert_eq!(shown.events, expected.events);
    }

    #[test]
    fn a_recovered_trace_has_the_events_of_the_damaged_one(
        stored in recordings(), place: prop::sample::Index, junk: [u8; 6],
    ) {
        let folder = stored.folder();
        folder.edit(stored.first_file(), |bytes| {
            let at = place.index(bytes.len() - junk.len());
            bytes[at..at + junk.len()].copy_from_slice(&junk);
        });
        let (mut expected, mut shown) = (folder.shown("trace").0, folder.rewritten("recover trace"));
        // Where the clock steps back, they come in another order.
        [&mut expected, &mut shown].into_iter().for_each(|it| it.events.sort_by_key(|event| event.to_string()));
        prop_assert_eq!(shown.events, expected.events);
        let is_damage = |loss: &&serde_json::Value| loss[0]["cause"] == "damaged";
        prop_assert!(expected.losses.iter().filter(is_damage).all(|loss| shown.losses.contains(loss)));
    }
}

#[test]
fn fields_get_the_padding_of_their_new_place() {
    let metadata = "/* CTF 1.8 */ trace { major = 1; minor = 8; byte_order = le; };
        typealias integer { size = 3; align = 1; } := bits;
        stream {
            packet.context := struct { integer { size = 16; } content_size; };
            event.header := struct { bits id; };
        };
        event { name = short; id = 0; fields := struct { bits a; }; };
        event { name = long; id = 1; fields := struct {
            bits len; bits list[len]; struct { integer { size = 32; align = 32; } serial; string text; } inner;
        }; };
        event { name = last; id = 2; fields := struct { integer { size = 70; align = 1; } wide; }; };";
    // Four short ones, a long one whose fields begin at bits 64 and 96, a short one, and the last.
    let mut stream =
        vec![223, 0, 0x08, 0x84, 0x81, 0b001, 0, 0, 0b0110_1010, 1, 0, 0, 9, 0, 0, 0, b'a', 0];
    stream.extend([0b1011_1000, 0xfe, 1, 2, 3, 4, 5, 6, 7, 0x7f]);
    let folder = Folder::of_metadata(metadata, &stream);
    assert_eq!(folder.ctf_json("").len(), 7);
    for (events, size) in [("long,last", 24), ("last", 12), ("short,last", 15)] {
        let shown = folder.rewritten(&format!("convert trace -e {events}"));
        assert_eq!(shown.events, folder.shown(&format!("trace -e {events}")).0.events);
        assert_eq!(folder.join("out/stream").metadata().unwrap().len(), size);
    }
}

#[test]
fn with_only_short_timestamps_an_event_stays_for_each_wrap() {
    let folder = Folder::empty();
    zephyr::write(&folder.join("trace"), &ticks((1..=10).map(|step| step << 30))).unwrap();
    folder
        .run("tracemill convert trace --from -0s -o out")
        .fails(0, "3 of the events were not selected");
    let events = folder.shown("out").0.events;
    assert_eq!(serials(&events), [3, 6, 9, 10].map(|step| step << 30));
    assert_eq!(column(&events, "/time"), json!(serials(&events)));
}

#[test]
fn packets_larger_than_any_buffer_get_their_sizes() {
    let recording =
        Recording::new([ticks(1..20_000)]).shaped(Shape { packet_size: 200_000, ..Shape::SMALL });
    let folder = Folder::of_ctf(&recording);
    folder.run("tracemill convert trace --from 5ns -o out").ok();
    assert_eq!(folder.run("tracemill print out | grep -c tick").whole(), "19995\n");
}

#[test]
fn a_clock_that_steps_back_begins_another_stream() {
    let folder = Folder::of_ctf(&Recording::new([ticks([10, 30, 20, 40])]));
    let shown = folder.rewritten("recover trace");
    assert_eq!(serials(&shown.events), [10, 20, 30, 40]);
    assert_eq!(
        (column(&shown.losses, "/0/begin"), column(&shown.losses, "/0/end")),
        (json!([30, null]), json!([null, 20]))
    );
    assert_eq!(folder.run("ls out").ok(), "chan_0\nchan_0.1\nmetadata\ntracemill.d\n");
}

#[test]
fn a_packet_that_a_crash_left_open_is_closed_and_the_index_goes() {
    let folder = Folder::of_ctf(&Recording::new([ticks(1..6)]));
    folder.edit("trace/chan_0", |bytes| bytes[Packet::END_AT..][..8].fill(0));
    folder.rewritten("recover trace");
    assert_eq!(fs::read(folder.join("out/chan_0")).unwrap()[Packet::END_AT], 5);
    assert_eq!(folder.run("ls out").ok(), "chan_0\nmetadata\n");
}

#[test]
fn a_trace_that_cannot_be_read_beside_one_that_can_is_a_gap() {
    let folder = Folder::empty();
    Recording::new([ticks(1..6)]).write(&folder.join("trace/a")).unwrap();
    Recording { uuid: 2, ..Recording::new([ticks(6..9)]) }.write(&folder.join("trace/b")).unwrap();
    assert_eq!(
        serials(&folder.rewritten("recover trace/b trace/a").events),
        [1, 2, 3, 4, 5, 6, 7, 8]
    );
    assert_eq!(folder.run("ls out").ok(), "a\nb\n");
    folder.edit("trace/b/metadata", Vec::clear);
    assert_eq!(column(&folder.rewritten("recover trace").losses, "/0/cause"), json!(["damaged"]));
}

#[test]
fn an_excerpt_beside_its_source_is_a_trace_of_its_own() {
    let folder = Folder::of_ctf(&Recording::new([ticks(1..30)]));
    folder.rewritten("convert trace --from 28ns");
    assert_eq!(serials(&folder.shown(". --from 27ns").0.events), [27, 28, 28, 29, 29]);
}

#[test]
fn real_recordings_come_through() {
    for (name, flags) in [("lttng-snapshot", "--intersect"), ("lttng-discarded", "-e *end")] {
        let (folder, input) = (Folder::empty(), format!("{} {flags}", recorded(name).display()));
        let (shown, expected) =
            (folder.rewritten(&format!("convert {input}")), folder.shown(&input).0);
        assert!(!shown.events.is_empty() && shown.events == expected.events, "{name}");
        assert!(expected.losses.iter().all(|loss| shown.losses.contains(loss)), "{name}");
    }
}
