//! `snapshot`, of programs that the environment turns on.

use std::fs;

use serde_json::json;

use crate::run::{Folder, recorded};

/// After a program was killed, whose buffer is `dead`.
fn crashed() -> Folder {
    let folder = Folder::with_subject();
    let sizes = "TRACEMILL_PROBE_BUFFER=64k TRACEMILL_PROBE_MEMORY=64k";
    folder
        .probe(&format!("TRACEMILL_PROBE=1 {sizes} ./subject long-scope; cp buffers/* dead"))
        .fails(0, "Killed");
    folder
}

#[test]
fn a_running_program_is_found_by_its_parent_and_goes_on() {
    let folder = Folder::with_subject();
    let start = "export TRACEMILL_PROBE='test:*'; NAME=other ./subject waits & \
        (NAME=a ./subject waits & NAME=b TRACEMILL_PROBE_FILE=named ./subject waits; wait) &";
    let save = "tracemill snapshot $! -o both; tracemill snapshot --list --";
    let line =
        format!("{start} await ready-a; await ready-b; await ready-other; {save}; touch go; wait");
    assert_eq!(folder.probe(&line).fails(0, "(running)").matches(" running ").count(), 2);
    assert_eq!(folder.numbers("both").len(), 6);
    folder.probe("tracemill snapshot --remove").fails(0, "(exited)");
    assert_eq!((folder.numbers("snapshot-1").len(), folder.buffers()), (10, 0));
    folder.probe("tracemill snapshot").fails(2, "TRACEMILL_PROBE=1");
    folder.probe("tracemill snapshot $$").fails(2, "have no buffer");
    folder.probe("tracemill snapshot named -o both").fails(2, "replaces nothing");
}

#[test]
fn scopes_that_began_before_the_history_keep_their_name_and_begin() {
    let folder = crashed();
    folder.probe("tracemill snapshot -o saved").fails(0, "(killed)");
    let (numbers, spans) = (folder.numbers("saved"), folder.spans("saved"));
    assert!(numbers[0] > 18_000 && numbers.iter().copied().eq(numbers[0]..20_000));
    let [inner @ .., middle, outer] = &spans[..] else { panic!() };
    assert!(
        inner.len() >= numbers.len()
            && inner.iter().all(|it| it["status"] == "complete" && it["depth"] == 2)
    );
    let facts =
        |it: &serde_json::Value| json!([it["name"], it["status"], it["depth"], it["self_time"]]);
    assert_eq!(facts(middle), json!(["test:middle", "complete", 1, null]));
    assert_eq!(facts(outer), json!(["test:outer", "open_at_end", 0, null]));
    let [outer, middle, inner] = [outer, middle, &inner[0]].map(|it| it["begin"].as_u64().unwrap());
    // No scope takes less than a nanosecond.
    assert!(outer <= middle && middle + numbers[0] < inner);
    for format in ["perfetto", "folded", "html"] {
        let exported = folder.run(&format!("tracemill export saved --to {format} -o out.{format}"));
        assert_eq!(exported.status, Some(0), "{}", exported.errors);
    }
}

#[test]
fn a_program_saves_its_own_history_if_it_has_one() {
    let folder = Folder::with_subject();
    let answer = |variable| folder.probe(&format!("{variable} ./subject asks && cat answer")).ok();
    assert_eq!(answer(""), "Err(NotConnected)");
    assert_eq!(answer("TRACEMILL_PROBE=1"), "Ok(())");
    assert_eq!(answer("TRACEMILL_PROBE=1"), "Err(AlreadyExists)");
    assert_eq!(folder.numbers("own"), [0, 1, 2]);
    assert_eq!(folder.run("stat -c %a own own/ring_0 buffers/*").ok(), "700\n600\n600\n600\n");
}

#[test]
fn a_program_runs_whatever_the_environment_says() {
    let folder = Folder::with_subject();
    for (setting, message) in [
        ("TRACEMILL_PROBE_FOLDER=missing", "this process is not recorded"),
        ("TRACEMILL_PROBE_BUFFER=large", "is ignored"),
        ("TRACEMILL_PROBE_LEVEL=loud", "is ignored"),
        ("TRACEMILL_PROBE_FILE=script", "not private"),
        ("chmod 600 script; TRACEMILL_PROBE_FILE=script", "TMILLBUF"),
        ("ulimit -f 100;", "this process is not recorded"),
    ] {
        folder
            .probe(&format!("export TRACEMILL_PROBE=1; {setting} ./subject levels"))
            .fails(0, message);
    }
}

#[test]
fn programs_that_exit_do_not_push_out_a_crash() {
    let folder = crashed();
    let line =
        "for _ in {1..12}; do TRACEMILL_PROBE=1 ./subject levels; done; tracemill snapshot --list";
    let list = folder.probe(line).ok();
    assert_eq!([" killed ", " exited "].map(|state| list.matches(state).count()), [1, 9]);
}

#[test]
fn a_damaged_buffer_gives_a_sound_trace_or_a_reason() {
    let (folder, mut random) = (crashed(), fastrand::Rng::with_seed(1));
    let sound = fs::read(folder.join("dead")).unwrap();
    let save = |bytes: &[u8]| {
        fs::write(folder.join("damaged"), bytes).unwrap();
        folder.run("rm -rf saved; tracemill snapshot damaged -o saved")
    };
    let changed = |at: usize, new: &[u8]| [&sound[..at], new, &sound[at + new.len()..]].concat();
    save(&changed(8, &2_u64.to_ne_bytes())).fails(2, "has version 2");
    save(&changed(8, &1_u64.swap_bytes().to_ne_bytes())).fails(2, "other byte order");
    save(&sound[..5000]).fails(2, "cut off at offset 5000");
    save(&sound[..sound.len() - 8]).fails(1, "cut off or written over");
    for sub_buffer in 1..=8 {
        if save(&changed(sound.len() - sub_buffer * 8192 + 800, &[0xff; 64])).status == Some(1) {
            assert!(folder.numbers("saved").len() > 600);
            assert_eq!(folder.run("tracemill check saved").status, Some(1));
        }
    }
    let used: Vec<_> =
        (0..sound.len()).step_by(8).filter(|at| sound[*at..][..8] != [0; 8]).collect();
    for round in 0..40 {
        // The first few are the header, the types and the ring's control words.
        let at =
            used[random.usize(..if round % 2 == 0 { 48 } else { used.len() })] + random.usize(..8);
        match save(&changed(at, &[random.u8(..)])).status {
            Some(0 | 1) => _ = folder.items("saved"),
            status => assert_eq!(status, Some(2), "at {at}"),
        }
    }
}

/// The file is what `crashed` left, in the first version of the layout.
#[test]
#[cfg(target_endian = "little")]
fn a_stored_buffer_stays_readable() {
    let stored = zstd::decode_all(fs::File::open(recorded("layout-1.probe.zst")).unwrap()).unwrap();
    let folder = Folder::of_bytes(&stored);
    folder.run("tracemill snapshot trace.dat -o saved").fails(0, "(killed)");
    let (numbers, spans) = (folder.numbers("saved"), folder.spans("saved"));
    assert!(numbers.len() > 1000 && numbers.iter().copied().eq(numbers[0]..20_000));
    assert_eq!(spans.last().unwrap()["name"], "test:outer");
}
