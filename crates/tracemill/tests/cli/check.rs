//! `check`: the verdict, what each CPU covers, and what to do about loss.

use std::fs;

use serde_json::{Value, json};
use tracemill_analysis::check::Verdict;
use tracemill_model::Account;
use tracemill_output::check::CheckView;
use tracemill_testkit::dat::{Event, Record, Recording, Shape};
use tracemill_testkit::perf::Body;
use tracemill_testkit::{ctf, perf};

use crate::perf_data::{column, sample};
use crate::run::{Folder, recorded, ticks};

const MS: u64 = 1_000_000;
const CPU_STATS: u16 = 2;
const VERSION: u16 = 9;

impl Folder {
    /// The text and the JSON of a check that ends with `status`.
    #[track_caller]
    pub fn check(&self, arguments: &str, status: i32) -> (String, Value) {
        let [text, json] = ["", "--json"].map(|form| {
            let outcome = self.run(&format!("tracemill check {form} {arguments}"));
            assert_eq!((outcome.status, &*outcome.errors), (Some(status), ""), "{}", outcome.out);
            outcome.out
        });
        let json: Value = serde_json::from_str(&json).unwrap();
        assert_eq!(json["whole"], status == 0);
        (text, json)
    }
}

fn each(report: &Value, list: &str, key: &str) -> Value {
    column(report[list].as_array().unwrap(), &format!("/{key}"))
}

#[track_caller]
fn assert_says(text: &str, words: &str) {
    assert!(text.contains(words), "`{words}` is not in:\n{text}");
}

/// The bar in the row with this label.
fn bar<'a>(text: &'a str, label: &str) -> &'a str {
    let row = text.lines().find(|line| line.starts_with(&format!("{label} "))).unwrap();
    row.split_whitespace().nth(1).unwrap()
}

fn lost(count: Option<u64>) -> Vec<Record> {
    vec![Record::Lost(count)]
}

fn counters(overrun: u64, dropped: u64, read: u64) -> String {
    format!(
        "CPU: 0\nentries: 0\noverrun: {overrun}\ncommit overrun: 0\ndropped events: {dropped}\nread events: {read}\n"
    )
}

#[test]
fn an_idle_cpu_is_not_a_gap() {
    let (text, report) = Folder::of_cpus([ticks(100..=580), ticks([300])]).check("trace.dat", 0);
    assert_eq!(bar(&text, "cpu1"), "█".repeat(48));
    assert_eq!((&report["events"], &report["lost"]), (&json!(482), &json!(0)));
    assert_eq!(report["common"], json!({ "begin": 100, "end": 580 }));
    assert_says(&text, "loss on the way cannot be known");
}

#[test]
fn each_gap_is_drawn_and_listed() {
    let folder = Folder::of_cpus([
        [lost(None), ticks([245, 480])].concat(),
        [ticks([0, 101]), lost(Some(84)), ticks([119, 480])].concat(),
    ]);
    let (text, report) = folder.check("trace.dat", 1);
    assert_eq!(bar(&text, "cpu0"), ["·".repeat(24), "▒".into(), "█".repeat(23)].concat());
    assert_eq!(bar(&text, "cpu1"), ["█".repeat(10), "▒▒".into(), "█".repeat(36)].concat());
    assert_says(&text, "Not whole: it lacks more than 84 events in 2 gaps.");
    assert_says(&text, "$ tracemill print trace.dat --intersect");
    assert_eq!((&report["lost"], &report["uncounted_gaps"]), (&json!(84), &json!(1)));
    assert_eq!(report["common"], json!({ "begin": 245, "end": 480 }));
    assert_eq!(each(&report, "gaps", "cause"), json!(["overwritten", "dropped"]));
    assert_eq!(
        report["gaps"][1],
        json!({ "stream": "trace.dat:cpu1", "cpu": 1, "cause": "dropped", "count": 84,
            "packets": null, "begin": 101, "end": 119 })
    );
    folder.check("trace.dat --intersect", 0);
    folder.check("trace.dat --cpu 1 --to 100ns", 0);
    folder.check("trace.dat --cpu 1 --event sched_switch", 1);
}

#[test]
fn the_kernels_counters_add_only_what_the_pages_do_not_tell() {
    let with = |marks: &[Option<u64>], counters: &str| {
        let pages =
            (2..).zip(marks).flat_map(|(time, count)| [lost(*count), ticks([time])].concat());
        let recording = Recording::new([ticks([1]).into_iter().chain(pages).collect()]);
        let folder = Folder::of(&recording.with_text_option(CPU_STATS, counters));
        let report = folder.check("trace.dat", 1).1;
        json!([report["lost"], report["uncounted_gaps"], each(&report, "gaps", "count")])
    };
    assert_eq!(with(&[Some(5), Some(6)], &counters(11, 0, 3)), json!([11, 0, [5, 6]]));
    assert_eq!(with(&[Some(5), None], &counters(11, 2, 3)), json!([13, 0, [2, 5, 6]]));
    assert_eq!(with(&[None, None], &counters(11, 0, 3)), json!([11, 0, [null, null]]));
    assert_eq!(with(&[Some(5)], &counters(11, 0, 2)), json!([11, 0, [6, 5]]));
    // A part of a recording has the counters of all of it.
    assert_eq!(with(&[None], &counters(11, 0, 5000)), json!([0, 1, [null]]));
}

#[test]
fn a_file_with_fewer_events_than_were_read_says_so() {
    let recording = Recording::new([ticks([1])]).with_text_option(CPU_STATS, &counters(0, 0, 5001));
    assert_says(
        &Folder::of(&recording).check("trace.dat", 0).0,
        "5000 events more than the file has",
    );
}

#[test]
fn a_recorder_s_account_stands_in_for_the_events_only_of_a_whole_record() {
    // By the account, and by reading.
    let summaries = |folder: &Folder, name: &str, account: Option<Account>| {
        let opened = tracemill_open::open(&folder.join(name), Default::default());
        let timeline = opened.unwrap().into_timeline();
        let summary =
            |verdict| CheckView { verdict: &verdict, paths: &[], has_colour: false }.summary();
        let read = summary(Verdict::of(&timeline, 1.try_into().unwrap()).unwrap());
        (Verdict::of_accounts(&timeline, |_| account).map(summary), read)
    };
    let with = |stats: String| {
        Folder::of(&Recording::new([ticks([5, 7, 90])]).with_text_option(CPU_STATS, &stats))
    };
    let account = Some(Account { events: 3, first: 5, last: 90 });
    // In the second, something else has taken events.
    for delivered in [3, 5000] {
        let (vouched, read) = summaries(&with(counters(0, 0, delivered)), "trace.dat", account);
        assert_eq!(vouched, Some(read));
    }
    assert_eq!(summaries(&with(counters(2, 0, 3)), "trace.dat", account).0, None);
    let whole = with(counters(0, 0, 3));
    assert_eq!(summaries(&whole, "trace.dat", None).0, None);
    whole.run("tracemill convert trace.dat --from 6ns -o part.dat").whole();
    assert_eq!(summaries(&whole, "part.dat", account).0, None);
}

#[test]
fn the_buffer_that_is_advised_holds_the_worst_burst_and_not_all_losses() {
    // A tick takes 32 bytes.
    let burst = |at, count| [ticks([at]), lost(Some(count)), ticks([at + MS])].concat();
    let records = [burst(MS, 20_000), burst(9 * MS, 20_000), burst(5000 * MS, 30_000)].concat();
    let text = Folder::of_cpus([records.clone()]).check("trace.dat", 1).0;
    assert_says(&text, "By estimate, the buffer of cpu0 was 1250 KiB too small");
    assert_says(&text, "$ trace-cmd record -b 2048 …");
    let ours = Folder::of(&Recording::new([records]).with_text_option(VERSION, "tracemill 0.1.0"));
    assert_says(&ours.check("trace.dat", 1).0, "$ tracemill record -b 2M …");
}

#[test]
fn a_perf_data_is_grouped_by_cpu() {
    let loss = Body::Words(2, vec![100, 7000]).at(30, 1).on(3);
    let records = [sample(10, 1, 1).on(3), sample(20, 1, 1), loss, sample(40, 1, 1)];
    let (text, report) =
        crate::perf_data::folder(&[perf::Event::clock(0)], records).check("trace.dat", 1);
    assert_eq!(each(&report, "streams", "cpu"), json!([0, 3]));
    assert_eq!(each(&report, "streams", "events"), json!([2, 1]));
    assert_eq!(each(&report, "streams", "lost"), json!([0, 7000]));
    assert_says(&text, "$ perf record -m 1M …");
}

#[test]
fn an_lttng_snapshot_is_whole_only_in_its_common_time() {
    let path = recorded("lttng-snapshot").display().to_string();
    let (text, report) = Folder::empty().check(&format!("'{path}'"), 1);
    let latest =
        report["gaps"].as_array().unwrap().iter().filter_map(|gap| gap["end"].as_u64()).max();
    assert_eq!(report["common"]["begin"].as_u64(), Some(latest.unwrap()));
    assert_says(&text, "$ lttng enable-channel --userspace --subbuf-size ");
    Folder::empty().check(&format!("'{path}' --intersect"), 0);
}

#[test]
fn discarded_events_of_ctf_are_summed() {
    let ticks = crate::ctf_run::ticks;
    let discarded = |count| vec![ctf::Record::Discarded(count)];
    let records = [ticks(1..5), discarded(3), ticks(10..15), discarded(4), ticks(20..25)].concat();
    let report = Folder::of_ctf(&ctf::Recording::new([records])).check("trace", 1).1;
    assert_eq!((&report["lost"], each(&report, "gaps", "count")), (&json!(7), json!([3, 4])));
}

#[test]
fn a_cut_file_is_not_whole_and_one_that_cannot_be_read_is_neither() {
    let bytes = Recording::new([ticks(1..1000)]).to_bytes(Shape::V6);
    let folder = Folder::empty();
    fs::write(folder.join("my trace"), &bytes[..bytes.len() - 6000]).unwrap();
    let (text, report) = folder.check("'my trace'", 1);
    assert_eq!(each(&report, "gaps", "cause"), json!(["cut_off"]));
    assert_eq!(each(&report, "faults", "file"), json!(["my trace"]));
    assert_says(&text, "$ tracemill recover 'my trace' -o recovered");
    assert_eq!(folder.run("tracemill check 'my trace' | true").status, Some(1));
    Folder::of_bytes(b"no trace").run("tracemill check trace.dat").fails(2, "trace.dat");
}

#[test]
fn a_clock_that_steps_back_is_found() {
    let records = [ticks([100, 900]), vec![Record::Flush], ticks([200, 300])].concat();
    let (text, report) = Folder::of_cpus([ticks([1]), records]).check("trace.dat", 1);
    assert_eq!(each(&report, "streams", "clock_steps"), json!([0, 1]));
    assert_says(&text, "0.000000700 s  0.000000900");
}

#[test]
fn events_with_no_format_are_a_flaw_and_raw_arguments_are_not() {
    let report = Folder::of_cpus([vec![Event::Undescribed.at(1, 1); 2]]).check("trace.dat", 1).1;
    assert_eq!(each(&report, "undecoded", "events"), json!([2]));

    let tick = perf::Event::tick();
    let format =
        tick.format.as_ref().unwrap().replace("REC->serial,", "REC->serial + SOME_CONSTANT,");
    let with = |event| {
        crate::perf_data::folder(&[event], [Body::Sample(perf::Sample::tick(0, 1, "")).at(1, 1)])
    };
    let text = with(perf::Event { format: Some(format), ..tick.clone() }).check("trace.dat", 0).0;
    assert_says(&text, "test:tick  no BTF gives the constant `SOME_CONSTANT`");
    assert_says(&text, "--btf");
    with(perf::Event { format: None, ..tick.clone() }).check("trace.dat", 1);
    with(perf::Event { format: None, sample_type: 0, ..tick }).check("trace.dat", 0);
}

#[test]
fn many_cpus_share_bars_and_those_with_losses_stand_out() {
    let cpu =
        |cpu| [ticks([1]), if cpu == 70 { lost(Some(9)) } else { vec![] }, ticks([50])].concat();
    let (text, report) = Folder::of_cpus((0..128).map(cpu)).check("trace.dat", 1);
    assert_eq!(bar(&text, "cpu0-69,71-127"), "█".repeat(48));
    assert_eq!(bar(&text, "cpu70"), "▒".repeat(48));
    assert_eq!(report["streams"].as_array().unwrap().len(), 128);

    let all = Folder::of_cpus((0..128).map(|_| cpu(70))).check("trace.dat", 1).0;
    assert_eq!((bar(&all, "cpu120-127"), all.lines().count() < 45), (&*"▒".repeat(48), true));
}

#[test]
fn very_many_gaps_are_all_counted() {
    let losses = (1..=10_500).map(|time| Body::Words(2, vec![100, 2]).at(time, 1));
    let (text, report) =
        crate::perf_data::folder(&[perf::Event::clock(0)], losses).check("trace.dat", 1);
    assert_eq!((&report["lost"], &report["gaps_omitted"]), (&json!(21_000), &json!(500)));
    assert_says(&text, "and 10490 more");
}

#[test]
fn each_of_several_traces_covers_only_its_own_time() {
    let folder = Folder::of_cpus([ticks([100, 400])]);
    fs::write(folder.join("later.dat"), Recording::new([ticks([300, 900])]).to_bytes(Shape::V7))
        .unwrap();
    let (text, report) = folder.check("trace.dat later.dat", 0);
    assert_eq!(report["common"], json!({ "begin": 300, "end": 400 }));
    assert_says(&text, "but its streams cover different times");
    assert_says(&text, "trace.dat later.dat --from 0.000000300 --to 0.000000400");
}
