//! `tracemill trace-cmd report` beside what the real one printed.

use tracemill_testkit::dat::{Recording, Shape};

use crate::run::{Folder, PROGRAM, recorded, recorded_text, ticks};

/// A line without what is meant to differ, as `docs/trace-cmd.md` lists it.
fn comparable<'a>(flags: &str, line: &'a str) -> &'a str {
    let (is_raw, is_new) = (flags.ends_with("-R"), flags.contains("builtin-7.3"));
    let misread = [
        (" open: ", true),
        (" sys_enter_write: ", is_new),
        (" kernel_stack: ", is_raw),
        (" raw_data: ", is_raw && is_new),
    ];
    match misread.iter().find_map(|(name, applies)| line.find(name).filter(|_| *applies)) {
        Some(start) => &line[..start],
        None if line == "\t=> <raw:caller=?>" => "\t=> 0x0",
        None => line,
    }
}

#[test]
fn the_text_is_that_of_trace_cmd() {
    let (transcript, folder) = (recorded_text("trace-cmd.txt.zst"), Folder::empty());
    let cases: Vec<_> = transcript.split("$ trace-cmd report ").skip(1).collect();
    assert!(cases.len() > 100);
    for case in cases {
        let (flags, expected) = case.split_once('\n').unwrap();
        let line = format!("cd '{}'; tracemill trace-cmd report {flags}", recorded("").display());
        let actual = folder.run(&line).ok();
        for (actual, expected) in actual.split('\n').zip(expected.split('\n')) {
            assert_eq!(comparable(flags, actual), comparable(flags, expected), "{flags}");
        }
        assert_eq!(actual.lines().count(), expected.lines().count(), "{flags}");
    }
}

#[test]
fn a_link_named_trace_cmd_is_the_subcommand() {
    let folder = Folder::of_cpus([ticks(1..4)]);
    std::os::unix::fs::symlink(PROGRAM, folder.join("trace-cmd")).unwrap();
    let text = folder.run("./trace-cmd report -t").ok();
    assert_eq!(text.lines().count(), 4);
    assert_eq!(text, folder.report("-t -i trace.dat"));
}

#[test]
fn what_is_lacking_is_refused_by_name() {
    let folder = Folder::of_cpus([ticks(1..4)]);
    for (arguments, name) in [
        ("report --profile", "--profile is a flag of trace-cmd"),
        ("report -H x", "-H is a flag of trace-cmd"),
        ("report --boundary", "--boundary is a flag of trace-cmd"),
        ("report --never-was", "--never-was"),
        ("report -O nothing", "-O nothing"),
        ("hist -P", "use the real trace-cmd for `hist -P`"),
    ] {
        assert_eq!(folder.run(&format!("tracemill trace-cmd {arguments}")).fails(2, name), "");
    }
}

#[test]
fn aligned_times_count_from_the_first_event_and_not_from_its_page() {
    let mut bytes = Recording::new([ticks([5000])]).to_bytes(Shape::V6);
    let first_record = bytes.len() - 4096 + 16;
    bytes[first_record + 2] = 1;
    let folder = Folder::of_bytes(&bytes);
    assert!(folder.report("-t").contains(" 0.000007048: "));
    assert!(folder.report("-t --align-ts").contains(" 0.000000000: "));
}
