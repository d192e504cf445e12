use clap::{Args, Command};
use tracemill_record::{Place, Plan};

use super::buffers::Reset;
use super::*;

fn parse<T: Args>(line: &str) -> (T, ArgMatches) {
    let words = ["trace-cmd"].into_iter().chain(line.split_whitespace());
    let matches = T::augment_args(Command::new("trace-cmd")).try_get_matches_from(words).unwrap();
    (T::from_arg_matches(&matches).unwrap(), matches)
}

fn plan(line: &str) -> Result<Plan, String> {
    let (flags, matches) = parse::<RecordFlags>(line);
    refuse_lacking(&matches).and_then(|()| flags.plan()).map_err(|error| error.to_string())
}

#[test]
fn flags_apply_to_the_buffer_and_the_event_before_them() {
    let line = "-C mono -e sched -f a -f b -v -e *stat* -B t -e all -TM 1,00000005 -b 8 -cF ls -l";
    let Plan { buffers, command, .. } = plan(line).unwrap();
    let [top, instance] = &buffers[..] else { panic!("{buffers:?}") };
    assert_eq!(command, ["ls", "-l"]);
    assert_eq!(top.events[0].filters, ["a", "b"]);
    assert_eq!((top.events[0].is_excluded, top.events[1].is_excluded), (false, true));
    assert_eq!((top.size, &top.cpus, &top.options), (None, &None, &vec![]));
    assert_eq!((&*instance.events[0].pattern, instance.events[0].is_excluded), ("*", false));
    assert_eq!(instance.cpus.as_ref().unwrap().0, [0..=0, 2..=2, 32..=32]);
    assert_eq!((instance.size, instance.clock.as_deref()), (Some(8192), Some("mono")));
    assert_eq!(instance.options, [("stacktrace".to_owned(), true)]);
    assert!(buffers.iter().all(|buffer| buffer.tasks.has_command && buffer.tasks.has_children));
}

#[test]
fn a_top_buffer_with_nothing_to_trace_is_left_alone() {
    let buffers = plan("-P 1,2 -B a -e x -B b -p function -M -1 -B a -e y").unwrap().buffers;
    let places: Vec<_> = buffers.iter().map(|buffer| buffer.place.clone()).collect();
    assert_eq!(places, ["a", "b"].map(|name| Place::Named(name.into())));
    assert_eq!((buffers[0].events.len(), &buffers[1].tasks.pids), (2, &vec![1, 2]));
}

#[test]
fn what_makes_no_sense_is_refused() {
    for (line, cause) in [
        ("ls", "nothing to trace"),
        ("-f a -e x", "-f must follow"),
        ("-e x -c", "-c needs -F or -P"),
        ("-e x -b 1M", "-b takes a number of kilobytes, not `1M`"),
        ("-e x -M g", "-M takes a mask"),
        ("-p a -p b", "only one -p"),
        ("-e x --profile", "does not have trace-cmd's --profile"),
        ("-e x -A guest", "does not have trace-cmd's -A"),
    ] {
        assert!(plan(line).is_err_and(|error| error.contains(cause)), "{line}");
    }
}

#[test]
fn an_encoding_is_asked_for_only_when_a_flag_chooses_it() {
    let encoding = |line| {
        let to = parse::<ExtractFlags>(line).0.destination().ok()?;
        Some(to.encoding.map(|encoding| (encoding.version, encoding.compression.is_some())))
    };
    assert_eq!(encoding(""), Some(None));
    assert_eq!(encoding("--file-version 6"), Some(Some((6, false))));
    assert_eq!(encoding("--compression none"), Some(Some((7, false))));
    assert_eq!(encoding("--compression zlib --file-version 6"), None);
}

#[test]
fn reset_sizes_and_removes_the_buffers_before_each_flag() {
    let resets = |line| parse::<ResetFlags>(line).0.resets().ok();
    let reset =
        |name: Option<&str>, size, removes| Reset { name: name.map(Into::into), size, removes };
    assert_eq!(resets("").unwrap(), [reset(Some(""), None, false)]);
    assert_eq!(
        resets("-b 1 -B one -b 2 -a -d").unwrap(),
        [
            reset(Some(""), Some(1024), false),
            reset(Some("one"), Some(2048), false),
            reset(None, None, true)
        ]
    );
    assert_eq!([resets("-d"), resets("-a -t -d")], [None, None]);
}
