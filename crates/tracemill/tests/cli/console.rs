//! Pipes, colour, help, and text that must stay text.

use tracemill_testkit::dat::{Event, Recording, Workload};

use crate::run::{Folder, ticks};

#[test]
fn a_closed_pipe_is_a_quiet_end_and_a_full_disk_is_not() {
    let folder = Folder::of(&Workload { cpus: 2, events_per_cpu: 50_000 }.recording());
    for command in ["print", "print --format json", "trace-cmd report"] {
        assert_eq!(
            folder.run(&format!("tracemill {command} trace.dat | head -n 1")).ok().lines().count(),
            1
        );
        if cfg!(target_os = "linux") {
            folder
                .run(&format!("tracemill {command} trace.dat >/dev/full"))
                .fails(2, "cannot write the output");
        }
    }
}

#[test]
fn text_from_a_trace_stays_text() {
    let label = "\"\\\x1b[2J\r\n1.0 [000] fake";
    let mut recording =
        Recording::new([vec![Event::Tick { serial: 1, state: 0, label: label.into() }.at(1, 1)]]);
    recording.task_names[0].1 = "a\"\x07b".into();
    let folder = Folder::of(&recording);
    let event = &folder.json("")[0];
    assert_eq!((&event["fields"]["label"], &event["comm"]), (&label.into(), &"a\"\x07b".into()));
    let text = folder.run("tracemill print trace.dat").ok();
    assert!(
        text.contains(r#"a"\x07b-1"#)
            && text.ends_with("label=\"\\\\x1b[2J\\x0d\n\t1.0 [000] fake\n"),
        "{text}"
    );
}

#[test]
fn colour_is_off_in_a_pipe_unless_it_is_asked_for() {
    let folder = Folder::of_cpus([ticks([1])]);
    let has_colour = |flags| {
        folder
            .run(&format!("unset CLICOLOR_FORCE; tracemill print trace.dat {flags}"))
            .ok()
            .contains('\x1b')
    };
    assert_eq!(["", "--color always", "--color never"].map(has_colour), [false, true, false]);
}

#[test]
fn every_command_has_examples_a_manual_page_and_completions() {
    let folder = Folder::empty();
    folder.run("tracemill manual man").ok();
    for command in ["info", "print", "formats", "trace-cmd report", "completions", "manual"] {
        assert!(
            folder
                .run(&format!("tracemill {command} --help"))
                .ok()
                .contains(&format!("\n  tracemill {command} "))
        );
        assert!(folder.join(&format!("man/tracemill-{}.1", command.replace(' ', "-"))).exists());
    }
    let complete = "COMP_WORDS=(tracemill print --wh) COMP_CWORD=2; _tracemill tracemill --wh print; echo $COMPREPLY";
    assert_eq!(
        folder.run(&format!("eval \"$(tracemill completions bash)\"; {complete}")).ok(),
        "--where\n"
    );
}
