//! CTF metadata that is missing or wrong, and the limits on what it may describe.

use std::fs;

use serde_json::json;
use tracemill_testkit::ctf::Recording;

use crate::ctf_fields::{ctf2, tsdl};
use crate::ctf_run::{serials, ticks};
use crate::run::Folder;

fn two_traces() -> Folder {
    let folder = Folder::empty();
    Recording::new([ticks([1, 3])]).write(&folder.join("trace/healthy")).unwrap();
    Recording { uuid: 2, ..Recording::new([ticks([2])]) }
        .write(&folder.join("trace/sick"))
        .unwrap();
    folder
}

#[test]
fn blank_metadata_costs_only_its_own_trace() {
    for blank in [vec![], vec![0; 4096], b" \n".to_vec()] {
        let folder = two_traces();
        fs::write(folder.join("trace/sick/metadata"), blank).unwrap();
        assert_eq!(serials(&folder.damaged_json("trace/sick/metadata: at offset")), [1, 3]);
        assert_eq!(folder.run("tracemill print trace/sick").fails(2, "No event can be read"), "");
    }
}

#[test]
fn cut_metadata_still_describes_the_classes_before_the_cut() {
    let folder = two_traces();
    folder.edit("trace/sick/metadata", |bytes| bytes.truncate(bytes.len() - 30));
    let line = fs::read_to_string(folder.join("trace/sick/metadata")).unwrap().lines().count();
    assert_eq!(serials(&folder.damaged_json(&format!(": line {line}, column "))), [1, 2, 3]);
}

#[test]
fn metadata_may_be_cut_anywhere() {
    let folder = two_traces();
    let whole = fs::read_to_string(folder.join("trace/sick/metadata")).unwrap();
    for len in (0..whole.len()).step_by(5) {
        fs::write(folder.join("trace/sick/metadata"), &whole[..len]).unwrap();
        let reading = folder.read_ctf();
        let is_told = reading.faults.iter().any(|fault| fault.contains("trace/sick/"));
        assert!(
            reading.serials == [1, 2, 3] || reading.serials == [1, 3] && is_told,
            "{len}: {reading:?}"
        );
    }
}

#[test]
fn nesting_has_a_limit() {
    let nested =
        |depth| tsdl(&format!("{}u8 a;{}", "struct { ".repeat(depth), " } a;".repeat(depth)), &[7]);
    assert!(nested(60).ctf_print("").ok().contains("{a=7}"));
    for depth in [65, 100_000] {
        assert_eq!(nested(depth).ctf_print("--event test:event").status, Some(2));
        assert!(nested(depth).read_ctf().faults.iter().any(|fault| fault.contains("64")));
    }
}

#[test]
fn lengths_have_limits() {
    let huge = [&u64::MAX.to_le_bytes()[..], b"data"].concat();
    let many = [&1_000_000u64.to_le_bytes()[..], b"data"].concat();
    let list = |element| format!("integer {{ size = 64; }} len; {element} list[len];");
    let long = json!({ "a": { "type": "variable-length-unsigned-integer" } });
    let variant = "enum : u8 { a } tag; variant <tag> { u8 a; } v;";
    for (folder, message) in [
        (tsdl(&list("u8"), &huge), "an event is larger than the limit of 64 MiB"),
        (tsdl(&list("string"), &huge), "an event is larger than the limit of 64 MiB"),
        (tsdl(&list("string"), &many), "the file ends before the end of an event"),
        (tsdl(&list("struct {}"), &many), "more empty array elements than the limit of 65536"),
        (ctf2(long, &[[0xff; 10].as_slice(), &[1]].concat()), "over the limit of 64 bits"),
        (tsdl(variant, &[1, 1]), "a variant with no option"),
        (tsdl("", &[1]), "must take at least one bit"),
    ] {
        let lines = folder.damaged_json(message);
        assert!(lines.len() == 1 && lines[0].get("gap").is_some(), "{message}");
    }
}

#[test]
fn an_event_may_be_larger_than_a_block() {
    let text = "x".repeat(3 << 20);
    let lines = tsdl("string text;", format!("a\0{text}\0b\0").as_bytes()).ctf_json("");
    assert!(lines.iter().map(|line| &line["fields"]["text"]).eq(["a", &text, "b"]));
}
