//! `perf report`. The text for the recorded fixtures is that of perf 7.3.

use std::fs;

use tracemill_testkit::perf::{Body, Event, Record, Sample, Shape, bit, to_bytes};

use crate::perf_data::{KERNEL, folder, sample};
use crate::run::{Folder, Outcome, PROGRAM, recorded};

const IN_KERNEL: u64 = 128u64.wrapping_neg();

fn report(folder: &Folder, flags: &str) -> Outcome {
    folder.run(&format!("tracemill perf report --stdio -i trace.dat {flags}"))
}

fn of_recorded(name: &str, flags: &str) -> String {
    let kallsyms = recorded("perf-kallsyms");
    let flags = format!("--kallsyms {} {flags}", kallsyms.display());
    report(&Folder::of_recorded(name), &flags).ok()
}

/// The lines that are not empty, with each run of spaces made one.
fn squeezed(text: &str) -> Vec<String> {
    let lines = text.lines().map(|line| line.split_whitespace().collect::<Vec<_>>().join(" "));
    lines.filter(|line| !line.is_empty()).collect()
}

/// In `main`, `walk` calls itself and then `leaf`. The periods add up to 100.
fn call_tree(shape: Shape) -> Folder {
    let [main, walk, leaf] = [0x100, 0x200, 0x300].map(|offset| KERNEL + offset);
    let stack = |period, frames: &[u64]| {
        let callchain = [&[IN_KERNEL], frames].concat();
        Body::Sample(Sample { period, callchain, ..Sample::at(frames[0]) })
    };
    let path = "[kernel.kallsyms]_text".to_owned();
    let records = [
        Body::Mmap { start: KERNEL, len: 0x1000, offset: KERNEL, path }.at(0, -1),
        Body::Comm("one".to_owned()).at(1, 5),
        Body::Comm("t,wo".to_owned()).at(1, 6),
        stack(60, &[leaf, walk, walk + 8, main]).at(2, 5),
        stack(30, &[walk + 4, walk, main]).at(3, 6).on(1),
        stack(9, &[main]).at(4, 5).on(1),
        Record { tid: 7, ..stack(1, &[leaf + 1, main]).at(5, 5) },
        Body::Words(13, vec![4]).at(6, 5),
    ];
    let folder = Folder::of_bytes(&to_bytes(&[Event::clock(bit::CALLCHAIN)], records, shape));
    let symbols = [(KERNEL, "_text"), (main, "main"), (walk, "walk"), (leaf, "leaf")];
    let lines = symbols.map(|(address, name)| format!("{address:x} T {name}\n"));
    fs::write(folder.join("kallsyms"), lines.concat()).unwrap();
    folder
}

fn rows(flags: &str) -> Vec<String> {
    let flags = format!("--kallsyms kallsyms -q -g none {flags}");
    squeezed(&report(&call_tree(Shape::FILE), &flags).ok())
}

#[test]
fn a_caller_counts_each_sample_once_however_often_it_recurses() {
    assert_eq!(
        rows("-s sym -n"),
        ["100.00% 9.00% 1 [k] main", "90.00% 30.00% 1 [k] walk", "61.00% 61.00% 2 [k] leaf"]
    );
    assert_eq!(rows("-s sym --max-stack 2")[2], "10.00% 9.00% [k] main");
    assert_eq!(
        rows("-s sym --no-children --show-total-period"),
        ["61.00% 61 [k] leaf", "30.00% 30 [k] walk", "9.00% 9 [k] main"]
    );
}

#[test]
fn a_pipe_counts_callers_only_when_asked() {
    let first = |flags| {
        let flags = format!("--kallsyms kallsyms -q -g none -s sym {flags}");
        squeezed(&report(&call_tree(Shape::PIPE), &flags).ok()).remove(0)
    };
    assert_eq!([first(""), first("--children")], ["61.00% [k] leaf", "100.00% 9.00% [k] main"]);
}

#[test]
fn each_sort_key_makes_its_own_rows() {
    let by = |key| rows(&format!("--no-children -s {key}"));
    assert_eq!(by("comm"), ["69.00% one", "30.00% t,wo", "1.00% :7"]);
    assert_eq!(by("pid"), ["69.00% 5:one", "30.00% 6:t,wo", "1.00% 7::7"]);
    assert_eq!(by("tid"), by("pid"));
    assert_eq!(by("tgid"), ["70.00% 5:one", "30.00% 6:t,wo"]);
    assert_eq!(by("cpu,dso"), ["61.00% 000 [kernel.kallsyms]", "39.00% 001 [kernel.kallsyms]"]);
    assert_eq!(by("srcline")[..2], ["60.00% leaf+0", "30.00% walk+4"]);
    assert_eq!(by("+cpu")[0], "60.00% one [kernel.kallsyms] [k] leaf 000");
}

#[test]
fn filters_keep_shares_of_the_whole_unless_told_otherwise() {
    let flat = |flags| rows(&format!("--no-children {flags}"));
    assert_eq!(flat("-s comm,sym -c one"), ["# comm: one", "60.00% [k] leaf", "9.00% [k] main"]);
    assert_eq!(flat("-s sym -S walk,main"), ["30.00% [k] walk", "9.00% [k] main"]);
    assert_eq!(flat("-s cpu --tid 6,7"), ["30.00% 001", "1.00% 000"]);
    assert_eq!(flat("-s cpu --pid 6 --percentage relative"), ["100.00% 001"]);
    assert_eq!(flat("-s cpu -d other"), [""; 0]);
    assert_eq!(flat("-s sym --percent-limit 30"), ["61.00% [k] leaf", "30.00% [k] walk"]);
}

#[test]
fn a_separator_never_appears_inside_a_column() {
    assert_eq!(rows("--no-children -t , -s comm,cpu")[1], "30.00% ,t.wo ,001");
}

#[test]
fn what_is_left_out_or_lost_is_said() {
    let out = report(&call_tree(Shape::FILE), "").fails(0, "call graphs are left out");
    assert!(out.contains("# Total Lost Samples: 4\n"), "{out}");
    report(&folder(&[Event::clock(0)], [Record::ROUND]), "").fails(0, "no samples");
}

#[test]
fn other_flags_and_keys_are_refused_by_name() {
    let folder = call_tree(Shape::FILE);
    for (flags, name) in [("-g graph", "graph"), ("-s mem", "`mem`"), ("-H", "--hierarchy")] {
        assert_eq!(report(&folder, flags).fails(2, name), "");
    }
}

#[test]
fn tracepoints_alone_are_counted_by_their_text() {
    let ticks = [1, 2, 2, 2].map(|serial| Body::Sample(Sample::tick(0, serial, "x")).at(1, 5));
    let out = report(&folder(&[Event::tick()], ticks), "-q").ok();
    assert_eq!(squeezed(&out), ["75.00% #2 x", "25.00% #1 x"]);
}

#[test]
fn a_cut_file_is_reported_as_far_as_it_goes() {
    let bytes = to_bytes(&[Event::clock(0)], [1, 2, 3].map(|time| sample(time, 5, 1)), Shape::PIPE);
    let out =
        report(&Folder::of_bytes(&bytes[..bytes.len() - 9]), "-q -n -s cpu").fails(1, "offset");
    assert_eq!(squeezed(&out), ["100.00% 2 000"]);
}

#[test]
fn control_characters_are_inert_on_a_terminal() {
    let events = [Event { name: "\x1b[1m".to_owned(), ..Event::clock(0) }];
    let folder = folder(&events, [Body::Comm("\x1b[2J\n".to_owned()).at(0, 5), sample(1, 5, 1)]);
    assert!(report(&folder, "").ok().contains("\x1b[2J\n"));
    let command = format!("{PROGRAM} perf report --header -i trace.dat");
    let out = folder.run(&format!("script -qec '{command}' /dev/null")).ok();
    assert!(out.contains("\\x1b[2J\\x0a") && out.contains("event '\\x1b[1m'"), "{out}");
    assert!(!out.contains("\x1b[2J") && !out.contains("\x1b[1m"), "{out}");
}

#[test]
fn a_group_has_one_table_with_a_column_for_each_member() {
    let out =
        of_recorded("perf-group.data", "-s comm,sym -d [kernel.kallsyms] --show-total-period");
    let expected = "\
# To display the perf.data header info, please use --header/--header-only options.
#
#
# Total Lost Samples: 0
#
# Samples: 67  of events 'anon group { cpu-clock, task-clock, page-faults }'
# Event count (approx.): 578604071
#
#                 Overhead                                Period  Command  Symbol                  \n\
# ........................  ....................................  .......  ........................
#
     4.34%   4.34%   9.34%      12559816    12556350          17  timeout  [k] _raw_spin_unlock_irq
     3.54%   3.43%  12.64%      10244838     9911893          23  timeout  [k] __d_lookup_rcu
     3.46%   3.51%  10.44%       9999534    10140481          19  timeout  [k] flush_tlb_mm_range
\n\n";
    assert_eq!(out, expected);
    assert_eq!(of_recorded("perf-group.data", "--no-group").matches("# Samples:").count(), 3);
}

#[test]
fn each_event_has_a_table_and_switches_add_latency() {
    let expected = [
        "44.78% 45.11% 197:sleep 001",
        "43.28% 43.61% 198:sleep 001",
        "11.94% 11.28% 196:sh 000",
        "33.33% 33.33% 196:sh 000",
        "33.33% 33.33% 197:sleep 001",
        "33.33% 33.33% 198:sleep 001",
        "35.14% 35.14% 198:sleep 001",
        "32.43% 32.43% 196:sh 000",
        "32.43% 32.43% 197:sleep 001",
    ];
    assert_eq!(squeezed(&of_recorded("perf-tracepoints.data", "-q -s pid,cpu")), expected);
}

#[test]
fn stats_count_each_type_of_record() {
    let expected = "
Aggregated stats:
               TOTAL events:         83
                COMM events:          4  ( 4.8%)
                EXIT events:          3  ( 3.6%)
                FORK events:          2  ( 2.4%)
              SAMPLE events:         52  (62.7%)
               MMAP2 events:         13  (15.7%)
      FINISHED_ROUND events:          1  ( 1.2%)
            ID_INDEX events:          1  ( 1.2%)
          THREAD_MAP events:          1  ( 1.2%)
             CPU_MAP events:          1  ( 1.2%)
        EVENT_UPDATE events:          3  ( 3.6%)
           TIME_CONV events:          1  ( 1.2%)
       FINISHED_INIT events:          1  ( 1.2%)
cpu-clock stats:
              SAMPLE events:         52
";
    assert_eq!(of_recorded("perf-callchains.data", "--stats"), expected);
}

#[test]
fn the_header_describes_the_machine_and_the_events() {
    let header = of_recorded("perf-group.data", "--header-only");
    for part in [
        "\n# hostname : lab\n",
        "\n# group: {cpu-clock,task-clock,page-faults}\n",
        ", type = 1 (PERF_TYPE_SOFTWARE), size = 144, config = 0x1 (PERF_COUNT_SW_TASK_CLOCK), ",
        "\n# missing features: TRACING_DATA ",
    ] {
        assert!(header.contains(part), "`{part}` is not in: {header}");
    }
    let whole = of_recorded("perf-group.data", "--header");
    assert!(whole.contains("\n# ========\n#\n#\n# Total Lost Samples: 0\n"), "{whole}");
}
