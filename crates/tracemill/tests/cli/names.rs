//! What a task is called at each event.

use tracemill_testkit::dat::{Event, Recording, Shape};

use crate::run::{Folder, ticks};

fn comms(folder: &Folder, flags: &str) -> Vec<String> {
    let lines = folder.json(&format!("--event tick {flags}"));
    lines.iter().map(|line| line["comm"].as_str().unwrap().to_owned()).collect()
}

#[test]
fn a_name_is_learnt_from_cpus_that_are_not_selected() {
    let switch = Event::Switch([(1, "early".into()), (2, "two".into())]).at(1, 1);
    assert_eq!(comms(&Folder::of_cpus([ticks([2]), vec![switch]]), "--cpu 0"), ["early"]);
}

#[test]
fn a_selection_by_name_knows_the_names_from_long_before_its_start() {
    let switch = Event::Switch([(2, "two".into()), (1, "early".into())]).at(1, 2);
    let recording = Recording::new([[vec![switch], ticks(2..20_000)].concat()]);
    let folder = Folder::of_bytes(&recording.to_bytes(Shape::V7));
    for flags in ["--comm early", "--where '!(comm != \"early\")'"] {
        assert_eq!(comms(&folder, &format!("--from 19999ns {flags}")), ["early"]);
    }
}

#[test]
fn a_new_task_has_its_parents_name_only_if_none_was_saved() {
    let fork = |child| Event::Fork(child, "one".into()).at(1, 1);
    let tick = |tid| Event::tick(0).at(2, tid);
    let folder = Folder::of_cpus([vec![fork(2), fork(9), tick(2), tick(9)]]);
    assert_eq!(comms(&folder, ""), ["two", "one"]);
}

#[test]
fn a_tid_that_is_used_again_loses_its_old_name() {
    let folder = Folder::of_cpus([vec![
        Event::Switch([(1, "one".into()), (2, "old".into())]).at(1, 1),
        Event::Fork(2, "new".into()).at(2, 1),
        Event::tick(0).at(3, 2),
    ]]);
    assert_eq!(comms(&folder, ""), ["new"]);
}

#[test]
fn no_name_can_act_on_a_terminal_through_json() {
    let name = "\u{9b}2J\u{7f}\u{202e}";
    let folder =
        Folder::of_cpus([vec![Event::Fork(9, name.into()).at(1, 1), Event::tick(0).at(2, 9)]]);
    assert!(folder.run("tracemill print --format json trace.dat").ok().is_ascii());
    assert_eq!(comms(&folder, ""), [name]);
}
