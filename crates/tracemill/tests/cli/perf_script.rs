//! `perf script` and `perf evlist`.

use tracemill_testkit::perf::{Body, Event, Record, Sample, bit};

use crate::perf_data::{folder, sample};
use crate::run::Folder;

const IN_USER: u64 = 512u64.wrapping_neg();
const IN_GUEST: u64 = 2176u64.wrapping_neg();
const SECOND: u64 = 1_000_000_000;

fn script(folder: &Folder, flags: &str) -> String {
    folder.run(&format!("tracemill perf script -i trace.dat {flags}")).ok()
}

fn words(folder: &Folder, flags: &str) -> String {
    script(folder, flags).split_whitespace().collect::<Vec<_>>().join(" ")
}

/// Its code is described by a JIT's map, which needs no ELF file.
fn jit(pid: i32) -> Record {
    Body::Mmap { start: 0x1000, len: 0x1000, offset: 0, path: "//anon".to_owned() }.at(1, pid)
}

fn with_symbols(folder: Folder) -> Folder {
    folder.run("mkdir tmp; printf '1000 100 leaf\\n1100 100 main\\n' > tmp/perf-5.map").ok();
    folder
}

fn mixed() -> Folder {
    let records = [
        Body::Comm("app".to_owned()).at(1, 5),
        jit(5),
        sample(SECOND + 1_999, 5, 0x1010),
        Body::Sample(Sample::tick(1, 4, "text")).at(2 * SECOND, 6).on(2),
        sample(4 * SECOND, 5, 0x1108).on(1),
    ];
    with_symbols(folder(&[Event::clock(0), Event::tick()], records))
}

#[test]
fn each_type_of_event_has_its_own_columns() {
    let expected = [
        "             app       5 [000]     1.000001:       1000 cpu-clock:              1010 leaf+0x10 (/tmp/perf-5.map)\n",
        "              :6       6 [002]     2.000000: test:tick: #4 text\n",
        "             app       5 [001]     4.000000:       1000 cpu-clock:              1108 main+0x8 (/tmp/perf-5.map)\n",
    ];
    let folder = mixed();
    assert_eq!(script(&folder, "--symfs ."), expected.concat());
    assert_eq!(
        folder.run("cat trace.dat | tracemill perf script --symfs .").ok(),
        expected.concat()
    );
    assert_eq!(script(&folder, "-F sw: -F trace:pid,tid,trace"), "      6/6       #4 text\n");
}

#[test]
fn times_can_be_relative_to_the_lines_that_are_shown() {
    let folder = mixed();
    assert_eq!(words(&folder, "-F time --ns"), "1.000001999: 2.000000000: 4.000000000:");
    assert_eq!(words(&folder, "-F time --reltime"), "0.000000: 0.999998: 2.999998:");
    assert_eq!(words(&folder, "-F time --deltatime -C 1,2"), "0.000000: 2.000000:");
}

#[test]
fn flags_select_samples() {
    let folder = mixed();
    for (flags, cpus) in [
        ("--comm app", "[000] [001]"),
        ("-c :6", "[002]"),
        ("--pid 6,7", "[002]"),
        ("--tid 5 --time 2,", "[001]"),
        ("--dsos perf-5.map", "[000] [001]"),
        ("-S main", "[001]"),
        ("-S 0x1000", "[000]"),
        ("-S 1104 --addr-range 8", "[001]"),
    ] {
        assert_eq!(words(&folder, &format!("--symfs . -F cpu {flags}")), cpus, "{flags}");
    }
}

#[test]
fn a_call_chain_follows_its_sample() {
    let chain = |time, callchain: &[u64]| {
        Body::Sample(Sample { callchain: callchain.to_vec(), ..Sample::at(0x1010) }).at(time, 5)
    };
    let records =
        [jit(5), chain(10, &[IN_USER, 0x1010, 0x1108, 0x99]), chain(20, &[IN_GUEST, 0x1010])];
    let folder = with_symbols(folder(&[Event::clock(bit::CALLCHAIN)], records));
    assert_eq!(
        script(&folder, "--symfs . -F comm,ip,sym"),
        ":5 \n\t            1010 leaf\n\t            1108 main\n\t              99 [unknown]\n\n:5 \n\n"
    );
    assert_eq!(words(&folder, "--symfs . -F ip --max-stack 1"), "1010");
    assert_eq!(words(&folder, "--symfs . -F ip --stop-bt main"), "1010 1108");
    assert_eq!(words(&folder, "--symfs . -F ip -G"), "1010 1010");
}

#[test]
fn one_place_keeps_the_address_of_each_process() {
    let mmap = |start| Body::Mmap { start, len: 0x1000, offset: 0, path: "/lib/x.so".to_owned() };
    let records = [
        mmap(0x1000).at(1, 5),
        mmap(0x7f_0000).at(2, 6),
        sample(3, 5, 0x1010),
        sample(4, 6, 0x7f_0010),
    ];
    assert_eq!(
        script(&folder(&[Event::clock(0)], records), "-F ip,dsoff"),
        "             1010 (/lib/x.so+0x10)\n           7f0010 (/lib/x.so+0x10)\n"
    );
}

#[test]
fn a_task_is_forgotten_at_its_exit() {
    let name = "/data/a-name-that-no-kernel-gives";
    let records = [
        Body::Comm(name.to_owned()).at(1, 5),
        jit(5),
        sample(2, 5, 0x1010),
        Body::Exit.at(3, 5),
        sample(4, 5, 0x1010),
    ];
    assert_eq!(
        words(&folder(&[Event::clock(0)], records), "-F comm,ip,dso"),
        format!("{name} 1010 (/tmp/perf-5.map) :5 1010 ([unknown])")
    );
}

#[test]
fn lost_events_get_a_warning() {
    let folder =
        folder(&[Event::clock(0)], [sample(1, 5, 1), Body::Words(2, vec![0, 17]).at(2, 5)]);
    let outcome = folder.run("tracemill perf script -i trace.dat -F tid");
    assert_eq!(outcome.fails(0, "17 events were lost"), "      5 \n");
    assert_eq!(words(&folder, "-q -F tid --show-lost-events"), "5 5 PERF_RECORD_LOST lost 17");
}

#[test]
fn what_cannot_be_done_is_refused_by_name() {
    let folder = mixed();
    for (words, message) in [
        ("script -i trace.dat -F +addr", "'cpu-clock' event do not have ADDR attribute set"),
        ("script -i trace.dat -F -sym", "offsets requested but symbol is not selected"),
        ("script -i trace.dat -F +tod", "missing clock data"),
        ("script -i trace.dat --itrace=i0ns", "perf's --itrace"),
        ("script -i trace.dat -D", "perf's --dump-raw-trace"),
        ("script flamegraph", "runs no scripts"),
        ("annotate", "use the real perf for `annotate`"),
    ] {
        assert_eq!(folder.run(&format!("tracemill perf {words}")).fails(2, message), "");
    }
}

#[test]
fn a_link_named_perf_lists_the_events() {
    let folder = mixed();
    let line = "mv trace.dat perf.data; ln -s \"$0\" perf; ./perf evlist --trace-fields </dev/null";
    assert_eq!(
        folder.run(line).ok(),
        "cpu-clock: (not a tracepoint)\ntest:tick: trace_fields: serial,text\n"
    );
}
