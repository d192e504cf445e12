//! `tracemill trace-cmd report` beside what the real one printed.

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
        ("hist", "hist"),
    ] {
        assert_eq!(folder.run(&format!("tracemill trace-cmd {arguments}")).fails(2, name), "");
    }
}
