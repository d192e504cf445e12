//! `perf inject` and `perf buildid-list`.

use std::fs;

use tracemill_testkit::perf::{
    Body, Compression, Event, Layout, Record, Sample, Shape, bit, to_bytes,
};

use crate::perf_data::sample;
use crate::run::{Folder, recorded};

const FLAGS: [&str; 5] = ["", "-b", "-B", "--buildid-all", "--mmap2-buildid-all"];
const SAMPLE: u64 = 9;
const ROUND: u64 = 68;
const HARDWARE_TRACE: u32 = 71;

/// An ELF file that has nothing but a build-id, which is `byte` 20 times.
fn program(byte: u8) -> Vec<u8> {
    let words =
        |words: &[u64]| words.iter().flat_map(|word| word.to_le_bytes()).collect::<Vec<_>>();
    let header = words(&[3 | 62 << 16 | 1 << 32, 0, 64, 0, 64 << 32 | 56 << 48, 1]);
    let segment = words(&[4, 120, 0, 0, 36, 36, 4]);
    let note = b"\x04\0\0\0\x14\0\0\0\x03\0\0\0GNU\0";
    [&b"\x7fELF\x02\x01\x01\0\0\0\0\0\0\0\0\0"[..], &header, &segment, note, &[byte; 20]].concat()
}

/// A folder in which `hot` is sampled, `caller` is in a call chain, and `idle` is only mapped.
struct Setting {
    folder: Folder,
    events: [Event; 2],
    records: Vec<Record>,
}

impl Setting {
    fn new() -> Self {
        let folder = Folder::empty();
        let mut records = vec![Body::Comm("app".to_owned()).at(1, 5)];
        for (number, name) in (1..).zip(["caller", "hot", "idle"]) {
            fs::write(folder.join(name), program(number)).unwrap();
            let (start, path) = (u64::from(number) << 12, folder.join(name).display().to_string());
            records.push(Body::Mmap { start, len: 1 << 12, offset: 0, path }.at(2, 5));
        }
        let callchain = vec![512u64.wrapping_neg(), 0x2010, 0x1010];
        records.extend([
            Body::Fork(5, 5).at(3, 6),
            Body::Sample(Sample::tick(1, 7, "late")).at(30, 5).on(1),
            Body::Sample(Sample { callchain, ..Sample::at(0x2010) }).at(10, 6),
            Record::ROUND,
            Body::Words(200, vec![1, 2, 3]).at(0, 0),
            sample(40, 5, 0x9000),
        ]);
        Self { folder, events: [Event::clock(bit::CALLCHAIN), Event::tick()], records }
    }

    fn write(&self, shape: Shape) -> Vec<u8> {
        let bytes = to_bytes(&self.events, self.records.clone(), shape);
        fs::write(self.folder.join("in"), &bytes).unwrap();
        bytes
    }

    fn read(&self, name: &str) -> Vec<u8> {
        fs::read(self.folder.join(name)).unwrap()
    }

    /// For each binary with an id that `buildid-list` shows, its first byte and the file's name.
    fn ids(&self, flags: &str) -> Vec<String> {
        let list = self.folder.run(&format!("tracemill perf buildid-list {flags}")).ok();
        let lines = list.lines().filter(|line| !line.starts_with(' '));
        lines.map(|line| format!("{} {}", &line[..2], line.rsplit('/').next().unwrap())).collect()
    }
}

fn number(recording: &[u8], at: usize, size: usize) -> usize {
    let mut bytes = recording[at..at + size].to_vec();
    if recording.starts_with(b"PERFILE2") {
        bytes.reverse();
    }
    bytes.into_iter().fold(0, |number, byte| number << 8 | usize::from(byte))
}

/// The records of some types, with what trails them, found with no help from the reader.
fn records<'a>(recording: &'a [u8], kinds: &[u64]) -> Vec<&'a [u8]> {
    let number = |at, size| number(recording, at, size);
    let (mut at, end) = match number(8, 8) {
        16 => (16, recording.len()),
        _ => (number(40, 8), number(40, 8) + number(48, 8)),
    };
    let mut found = Vec::new();
    while at < end {
        let kind = number(at, 4);
        let trailer = match kind {
            66 => number(at + 8, 4),
            71 => number(at + 8, 8),
            _ => 0,
        };
        let record = &recording[at..][..number(at + 6, 2) + trailer];
        found.extend(kinds.contains(&(kind as u64)).then_some(record));
        at += record.len();
    }
    assert_eq!(at, end);
    found
}

#[test]
fn samples_and_unknown_records_stay_byte_for_byte_in_every_layout() {
    let setting = Setting::new();
    for (shape, flag) in Shape::all().zip(FLAGS.into_iter().cycle()) {
        let plain = setting.write(Shape { compression: Compression::None, ..shape });
        let expected = records(&plain, &[SAMPLE, ROUND, 200]);
        assert_eq!(expected.len(), 5);
        setting.write(shape);
        let line = format!("tracemill perf inject {flag}");
        setting.folder.run(&format!("{line} -i in -o file && cat in | {line} >pipe")).ok();
        let print = |name| setting.folder.run(&format!("tracemill print {name}")).ok();
        for name in ["file", "pipe"] {
            let context = format!("{shape:?} {flag} to {name}");
            assert_eq!(records(&setting.read(name), &[SAMPLE, ROUND, 200]), expected, "{context}");
            assert_eq!(print(name), print("in"), "{context}");
            let hit = if flag.is_empty() { &[][..] } else { &["01 caller", "02 hot"] };
            assert_eq!(setting.ids(&format!("-H -i {name}")), hit, "{context}");
        }
    }
}

#[test]
fn each_flag_puts_ids_in_its_own_place() {
    let setting = Setting::new();
    setting.write(Shape::FILE);
    let (hit, all) = (&["01 caller", "02 hot"][..], &["01 caller", "02 hot", "03 idle"][..]);
    // The ids that are listed, and how many mappings there are without an id and with one.
    let expected = [(&[][..], [3, 0]), (hit, [3, 0]), (hit, [0, 2]), (all, [3, 0]), (hit, [0, 3])];
    for (flag, (ids, mappings)) in FLAGS.into_iter().zip(expected) {
        setting.folder.run(&format!("tracemill perf inject {flag} -i in -o out")).ok();
        assert_eq!(setting.ids("-i out"), ids, "{flag}");
        assert_eq!([1, 10].map(|kind| records(&setting.read("out"), &[kind]).len()), mappings);
    }
    assert_eq!(
        setting.folder.run("tracemill perf buildid-list -i hot").ok(),
        "02".repeat(20) + "\n"
    );
}

#[test]
fn a_recorded_id_outlasts_a_change_of_its_file() {
    for first in ["-b -o old", "-b >old", "-B -o old", "--mmap2-buildid-all >old"] {
        let setting = Setting::new();
        setting.write(Shape::FILE);
        setting.folder.run(&format!("tracemill perf inject -i in {first}")).ok();
        fs::write(setting.folder.join("hot"), program(9)).unwrap();
        for flag in FLAGS {
            setting.folder.run(&format!("tracemill perf inject {flag} -i old -o new")).ok();
            assert_eq!(setting.ids("-H -i new"), ["01 caller", "02 hot"], "{first}, then {flag}");
            assert!(!setting.read("new").windows(20).any(|bytes| bytes == [9; 20]));
        }
    }
}

#[test]
fn hardware_trace_is_carried_over_with_a_new_index_and_every_mapping() {
    let setting = Setting::new();
    let announcement = [u64::from(HARDWARE_TRACE) | 48 << 48, 100_000, 0, 0, 0, 0];
    let trace = [announcement.map(u64::to_le_bytes).concat(), vec![0xab; 100_000]].concat();
    fs::write(setting.folder.join("in"), [setting.write(Shape::PIPE), trace.clone()].concat())
        .unwrap();
    setting
        .folder
        .run("tracemill perf inject -B -i in -o file && tracemill perf inject -i file >pipe")
        .ok();
    let (file, pipe) = (setting.read("file"), setting.read("pipe"));
    for output in [&file, &pipe] {
        assert_eq!(records(output, &[HARDWARE_TRACE.into()]), [&trace]);
        assert_eq!(records(output, &[10]).len(), 3);
    }
    // The index is the last feature section.
    let [count, offset, size] = [24, 16, 8].map(|back| number(&file, file.len() - back, 8));
    assert_eq!((count, &file[offset..][..size]), (1, &trace[..48]));
}

#[test]
fn a_folder_becomes_one_file_without_its_threads_rounds() {
    let setting = Setting::new();
    let main = setting.write(Shape { layout: Layout::Killed, ..Shape::FILE });
    let more = to_bytes(&setting.events, [sample(5, 5, 0x3000), Record::ROUND], Shape::FILE);
    fs::create_dir(setting.folder.join("threads")).unwrap();
    fs::write(setting.folder.join("threads/data"), main).unwrap();
    fs::write(setting.folder.join("threads/data.0"), records(&more, &[SAMPLE, ROUND]).concat())
        .unwrap();
    setting.folder.run("tracemill perf inject -b -i threads -o out").fails(1, "did not finish");
    assert_eq!([SAMPLE, ROUND].map(|kind| records(&setting.read("out"), &[kind]).len()), [4, 0]);
    assert_eq!(setting.ids("-i out"), ["01 caller", "02 hot", "03 idle"]);
    setting.folder.run("tracemill perf inject -i threads -o threads/data.1").fails(2, "folder");
}

#[test]
fn a_cut_input_gives_a_sound_output_with_every_whole_record() {
    let setting = Setting::new();
    for shape in [Shape::FILE, Shape::PIPE, Shape { layout: Layout::Killed, ..Shape::FILE }] {
        let whole = to_bytes(&setting.events, setting.records.clone(), Shape::FILE);
        let (samples, bytes) = (records(&whole, &[SAMPLE]), setting.write(shape));
        let last = bytes.windows(samples[2].len()).position(|bytes| bytes == samples[2]).unwrap();
        fs::write(setting.folder.join("in"), &bytes[..last + 20]).unwrap();
        for output in ["-o out", ">out"] {
            let outcome = setting.folder.run(&format!("tracemill perf inject -b -i in {output}"));
            outcome.fails(1, "the output has every record that could be read");
            assert_eq!(records(&setting.read("out"), &[SAMPLE]), samples[..2], "{shape:?}");
            assert_eq!(setting.ids("-i out"), ["01 caller", "02 hot"], "{shape:?}");
        }
    }
}

#[test]
fn a_recording_with_no_records_does_not_look_killed() {
    let folder = Folder::of_bytes(&to_bytes(&[Event::clock(0)], [], Shape::PIPE));
    let line = "tracemill perf inject -i trace.dat -o out && tracemill perf evlist -i out";
    assert_eq!(folder.run(line).ok(), "cpu-clock\n");
}

#[test]
fn names_that_are_too_many_for_one_record_reach_a_pipe() {
    let event = |number| Event { name: format!("event-{number}"), ..Event::clock(0) };
    let events: Vec<_> = (0..400).map(event).collect();
    let folder = Folder::of_bytes(&to_bytes(&events, [sample(1, 5, 0)], Shape::FILE));
    let line = "tracemill perf inject -i trace.dat | tracemill perf inject -o out";
    let names = folder.run(&format!("{line} && tracemill perf evlist -i out")).ok();
    assert_eq!(
        names.lines().collect::<Vec<_>>(),
        events.iter().map(|it| &it.name).collect::<Vec<_>>()
    );
}

#[test]
fn real_recordings_read_the_same_after_a_pipe_and_a_file() {
    for name in ["callchains", "group", "pipe-zstd", "tracepoints"] {
        let (folder, path) = (Folder::empty(), recorded(&format!("perf-{name}.data")));
        let path = path.display();
        let line = format!("tracemill perf inject -i {path} | tracemill perf inject -B -o out");
        let after = folder.run(&format!("{line} && tracemill perf script -i out")).ok();
        assert!(after.lines().count() > 5);
        assert_eq!(after, folder.run(&format!("tracemill perf script -i {path}")).ok(), "{name}");
    }
}

#[test]
fn an_input_is_never_overwritten() {
    let setting = Setting::new();
    let bytes = setting.write(Shape::FILE);
    setting.folder.run("ln in hard && ln -s in soft").ok();
    for flags in ["-i in -o in", "-i in -o hard", "-i in -o soft", "-o in <in", "-i in >>in"] {
        setting.folder.run(&format!("tracemill perf inject {flags}")).fails(2, "replace the input");
        assert_eq!(setting.read("in"), bytes);
    }
}

#[test]
fn a_run_that_fails_changes_nothing() {
    let folder = Folder::of_recorded("perf-callchains.data");
    let before = folder.run("echo old >out; ls -A; cat out").ok();
    folder.run("echo nonsense | tracemill perf inject -o out").fails(2, "perf.data");
    let limited = "trap '' XFSZ; ulimit -f 1; tracemill perf inject -i trace.dat -o out";
    folder.run(limited).fails(2, "out: File too large");
    assert_eq!(folder.run("ls -A; cat out").ok(), before);
}

#[test]
fn a_link_and_a_named_pipe_are_written_through() {
    let folder = Folder::of_recorded("perf-callchains.data");
    let inject = "tracemill perf inject -i trace.dat";
    let link =
        format!("touch file; ln -s file link; {inject} -o link; readlink link; head -c 8 file");
    assert_eq!(folder.run(&link).ok(), "file\nPERFILE2");
    let fifo = format!("mkfifo fifo; {inject} -o fifo & cmp fifo <({inject}) && echo same");
    assert_eq!(folder.run(&fifo).ok(), "same\n");
}

#[test]
fn other_flags_are_refused_by_name() {
    for (flag, name) in [("-j", "--jit"), ("--itrace=i", "--itrace"), ("-s", "--sched-stat")] {
        Folder::empty().run(&format!("tracemill perf inject {flag} -i in")).fails(2, name);
    }
}
