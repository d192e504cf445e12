//! `tracemill babeltrace2` beside what the real one printed.

use crate::run::{Folder, PROGRAM, recorded, recorded_text};

#[test]
fn the_text_and_the_warnings_are_those_of_babeltrace2() {
    let (transcript, folder) = (recorded_text("babeltrace2.txt.zst"), Folder::empty());
    let cases: Vec<_> = transcript.split("\n$ ").skip(1).collect();
    assert!(cases.len() > 40);
    for case in cases {
        let (command, expected) = case.split_once('\n').unwrap();
        let (out, errors) = expected.split_once("-- standard error\n").unwrap();
        let actual = folder.run(&format!(
            "cd '{}'; export TZ=EST5; babeltrace2() {{ tracemill babeltrace2 \"$@\"; }}; {command}",
            recorded("").display()
        ));
        // A warning names its stream by the whole path.
        let traces = format!("{}/", recorded("").canonicalize().unwrap().display());
        for (actual, expected) in [(actual.out, out), (actual.errors.replace(&traces, ""), errors)]
        {
            for (actual, expected) in actual.lines().zip(expected.lines()) {
                assert_eq!(actual, expected, "{command}");
            }
            assert_eq!(actual.len(), expected.len(), "{command}");
        }
        assert_eq!(actual.status, Some(0), "{command}");
    }
}

#[test]
fn a_link_named_babeltrace2_or_babeltrace_is_the_subcommand() {
    let (folder, trace) = (Folder::empty(), recorded("lttng-snapshot"));
    let text = |program| folder.run(&format!("{program} '{}'", trace.display())).ok();
    for name in ["babeltrace2", "babeltrace"] {
        std::os::unix::fs::symlink(PROGRAM, folder.join(name)).unwrap();
    }
    let expected = text("tracemill babeltrace2");
    assert_eq!(expected.lines().count(), 528);
    assert!(text("./babeltrace2") == expected && text("./babeltrace") == expected);
}

#[test]
fn what_is_lacking_is_refused_by_name() {
    let trace = recorded("lttng-snapshot");
    for flag in ["--debug-info", "--plugin-path=x", "--component=sink.text.details", "--never-was"]
    {
        let outcome =
            Folder::empty().run(&format!("tracemill babeltrace2 {flag} '{}'", trace.display()));
        assert_eq!(outcome.fails(2, flag.split('=').next().unwrap()), "");
    }
}
