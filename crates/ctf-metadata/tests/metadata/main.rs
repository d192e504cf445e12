//! Metadata in, description out.

#![expect(clippy::unwrap_used, reason = "a helper that fails should stop its test")]

mod json;
mod limits;
mod packets;
mod properties;
mod recovery;
mod sketch;
mod tsdl_streams;
mod tsdl_types;

use tracemill_ctf_metadata::{TraceClass, parse};

const TSDL_START: &str = "/* CTF 1.8 */
typealias integer { size = 8; } := u8;
typealias integer { size = 32; } := u32;
trace { major = 1; minor = 8; byte_order = le; };
";

const JSON_START: &[&str] = &[
    r#"{"type": "preamble", "version": 2}"#,
    r#"{"type": "field-class-alias", "name": "u8", "field-class":
        {"type": "fixed-length-unsigned-integer", "length": 8, "byte-order": "little-endian"}}"#,
];

fn tsdl(rest: &str) -> String {
    format!("{TSDL_START}{rest}")
}

fn tsdl_event(members: &str) -> String {
    tsdl(&format!("event {{ name = e; fields := struct {{ {members} }}; }};"))
}

/// In `fragments`, `'` stands for `"`.
fn json(fragments: &[&str]) -> String {
    let all = JSON_START.iter().chain(fragments);
    all.map(|fragment| format!("\x1e{}\n", fragment.replace('\'', "\""))).collect()
}

fn json_structure(members: &[(&str, &str)]) -> String {
    let members =
        members.iter().map(|(name, class)| format!("{{'name': '{name}', 'field-class': {class}}}"));
    format!(
        "{{'type': 'structure', 'member-classes': [{}]}}",
        members.collect::<Vec<_>>().join(",")
    )
}

fn json_event(members: &[(&str, &str)]) -> String {
    let event = format!(
        "{{'type': 'event-record-class', 'payload-field-class': {}}}",
        json_structure(members)
    );
    json(&["{'type': 'data-stream-class'}", &event])
}

#[track_caller]
fn sound(file: impl AsRef<[u8]>) -> TraceClass {
    let parsed = parse(file.as_ref());
    assert_eq!(parsed.errors, []);
    parsed.class.unwrap()
}

/// The sketch of the first event's.
#[track_caller]
fn payload(file: impl AsRef<[u8]>) -> String {
    sketch::scope(&sound(file).streams[&0].events[&0].payload)
}

#[track_caller]
fn assert_refused(file: impl AsRef<[u8]>, rule: &str) {
    let errors = parse(file.as_ref()).errors;
    let is_named =
        errors.first().is_some_and(|error| error.cause.contains(rule) && !error.is_cut_off);
    assert!(is_named, "expected {rule:?}, found {errors:?}");
}
