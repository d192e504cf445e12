//! What `recover` and `convert` do alike for every format.

use std::fs;
use std::os::unix::fs::PermissionsExt;

use serde_json::{Value, json};
use tracemill_testkit::ctf::Recording;
use tracemill_testkit::perf::Event;

use crate::ctf_run::ticks;
use crate::perf_data::{folder, sample};
use crate::run::{Folder, json_lines};

/// What `print` shows, apart from the names of streams.
#[derive(Debug, Default, PartialEq)]
pub struct Shown {
    pub events: Vec<Value>,
    /// Each with its CPU.
    pub losses: Vec<Value>,
    pub left_out: Vec<Value>,
}

impl Folder {
    /// With the exit status.
    pub fn shown(&self, arguments: &str) -> (Shown, Option<i32>) {
        let outcome = self.run(&format!("tracemill print --format json {arguments}"));
        let mut shown = Shown::default();
        for mut line in json_lines(&outcome.out) {
            // A trace.dat's is FILE:cpuN or FILE:INSTANCE:cpuN.
            if let [_, instance, _] =
                Vec::from_iter(line["stream"].take().as_str().unwrap().split(':'))[..]
            {
                line["instance"] = instance.into();
            }
            match line.get("gap") {
                None => shown.events.push(line),
                Some(gap) if gap["cause"] == "left_out" => {
                    shown.left_out.push(json!([gap["begin"], gap["end"], line["cpu"]]));
                }
                Some(gap) => shown.losses.push(json!([gap, line["cpu"]])),
            }
        }
        shown.losses.sort_by_key(Value::to_string);
        (shown, outcome.status)
    }

    /// Runs a command that writes `out`, which must then have no fault.
    #[track_caller]
    pub fn rewritten(&self, command: &str) -> Shown {
        let outcome = self.run(&format!("rm -rf out; tracemill {command} -o out"));
        assert_eq!(outcome.status, Some(0), "{}", outcome.errors);
        let (shown, status) = self.shown("out");
        assert_eq!(status, Some(0));
        assert!(outcome.out.starts_with(&format!("out: {} event", shown.events.len())));
        shown
    }
}

fn samples() -> Folder {
    folder(&[Event::clock(0)], (1..=9).map(|time| sample(time, 1, 1)))
}

#[test]
fn no_input_is_written_to_by_any_name() {
    let folder = samples();
    let before = fs::read(folder.join("trace.dat")).unwrap();
    folder.run("ln trace.dat hard; ln -s trace.dat soft").ok();
    for arguments in
        ["trace.dat -o ./trace.dat", "trace.dat -o hard", "trace.dat -o soft", "- -o soft <hard"]
    {
        folder.run(&format!("tracemill convert {arguments}")).fails(2, "which is never changed");
    }
    assert_eq!(fs::read(folder.join("trace.dat")).unwrap(), before);

    let folder = Folder::of_ctf(&Recording::new([ticks(1..9)]));
    for input in ["trace", "trace/metadata"] {
        folder
            .run(&format!("tracemill recover {input} -o trace/index/new"))
            .fails(2, "lies in the input");
    }
}

#[test]
fn a_run_that_fails_leaves_all_as_it_was() {
    let folder = samples();
    fs::write(folder.join("out"), "precious").unwrap();
    folder.run("tracemill convert trace.dat -e nothing -o out").fails(2, "no event `nothing`");
    let cramped = "trap '' XFSZ; ulimit -f 0; tracemill convert trace.dat -o out";
    folder.run(cramped).fails(2, "out: cannot be written");
    assert_eq!(folder.run("ls -A; cat out").ok(), "out\ntrace.dat\nprecious");
    assert_eq!(folder.rewritten("convert - <trace.dat").events.len(), 9);
}

#[test]
fn only_a_file_replaces_anything_and_only_a_file() {
    let folder = samples();
    Recording::new([ticks(1..9)]).write(&folder.join("trace")).unwrap();
    folder.run("mkdir empty full; touch full/file file; mkfifo pipe").ok();
    for (arguments, message) in [
        ("trace.dat -o pipe", "not a plain file"),
        ("trace.dat -o empty", "not a plain file"),
        ("trace.dat -o -", "cannot go to a pipe"),
        ("trace.dat -o nowhere/out", "cannot be written"),
        ("trace -o full", "replaces nothing"),
        ("trace -o file", "replaces nothing"),
    ] {
        folder.run(&format!("tracemill recover {arguments}")).fails(2, message);
    }
    folder.run("tracemill recover trace -o empty/ && tracemill recover trace.dat -o file").ok();
    assert_eq!([folder.shown("empty"), folder.shown("file")].map(|it| it.0.events.len()), [8, 9]);
}

#[test]
fn the_output_is_as_private_as_the_input() {
    let folder = samples();
    folder.run("umask 022; chmod 440 trace.dat; tracemill convert trace.dat -o out").ok();
    assert_eq!(folder.join("out").metadata().unwrap().permissions().mode() & 0o777, 0o640);
}

#[test]
fn what_does_not_apply_is_refused_by_name() {
    let folder = samples();
    Recording::new([ticks(1..9)]).write(&folder.join("trace")).unwrap();
    folder.run("cp trace.dat other").ok();
    for (command, message) in [
        ("convert trace.dat --compression zlib", "--compression zlib does not apply"),
        ("convert trace.dat --file-version 6", "--file-version applies only"),
        ("convert trace --file-version 7", "--file-version applies only"),
        ("convert trace --compression zstd", "--compression does not apply"),
        ("convert trace --offset 1s", "--offset"),
        ("convert trace trace.dat", "one trace"),
        ("recover trace.dat other", "other: this is no part of the recording"),
    ] {
        folder.run(&format!("tracemill {command} -o out")).fails(2, message);
    }
}

#[test]
fn another_recorder_s_trace_is_not_mended_in_its_place() {
    samples().run("tracemill recover trace.dat").fails(2, "name the output with -o");
    samples().run("tracemill recover trace.dat --compression zstd").fails(2, "--output");
}

#[test]
fn an_excerpt_of_an_excerpt_tells_of_both() {
    let folder = samples();
    Recording::new([ticks(1..=9)]).write(&folder.join("trace")).unwrap();
    for (input, cpu) in [("trace.dat", json!(null)), ("trace", json!(0))] {
        let first = format!(
            "rm -rf first; tracemill convert {input} --from 3ns --where 'cpu == 0' -o first"
        );
        folder.run(&first).ok();
        let shown = folder.rewritten("convert first --from 2ns --to 7ns -e '*'");
        assert_eq!(shown.events.len(), 5);
        assert_eq!(shown.left_out, [json!([null, 3, cpu]), json!([7, null, cpu])]);
        assert!(
            folder.run("tracemill info out").ok().contains("--where 'cpu == 0'; then --event '*'")
        );
        let text = folder.run("tracemill print out").whole();
        assert!(text.contains("GAP: all events after 0.000000007 were left out"), "{text}");
    }
}
