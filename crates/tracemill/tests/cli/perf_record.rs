//! What `perf record` refuses before it asks the kernel for anything. `.ci/kernel` tests the rest.

use crate::run::Folder;

#[test]
fn a_refusal_names_its_cause_and_changes_nothing() {
    let folder = Folder::empty();
    folder.run("echo earlier >perf.data").ok();
    for (words, message) in [
        ("--switch-output", "perf's --switch-output"),
        ("-b", "perf's --branch-any"),
        ("-j any", "perf's --branch-filter"),
        ("--call-graph lbr", "perf's lbr"),
        ("-e '{cycles,instructions}'", "perf's groups"),
        ("-e cpu-clok", "Did you mean `cpu-clock`?"),
        ("-e cs --filter 'pid == 1'", "only tracepoints"),
        ("-z23", "from 1 to 22"),
        ("-a -p 1", "cannot be used with"),
        ("-k sundial", "monotonic"),
        ("", "cannot run `./missing`"),
    ] {
        // With a command that does not exist, no mistake here can start a recording.
        let line = format!("tracemill perf record -o perf.data {words} -- ./missing");
        assert_eq!(folder.run(&line).fails(2, message), "");
    }
    assert_eq!(folder.run("ls -A; cat perf.data").ok(), "perf.data\nearlier\n");
}
