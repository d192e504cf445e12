//! Any CTF 2 fragments, after a sound preamble.

#![no_main]

const PREAMBLE: &[u8] = b"\x1e{\"type\": \"preamble\", \"version\": 2}\n\x1e";

libfuzzer_sys::fuzz_target!(|fragments: &[u8]| {
    let file = [PREAMBLE, fragments].concat();
    let parsed = tracemill_ctf_metadata::parse(&file);
    assert!(parsed.class.is_some() || !parsed.errors.is_empty());
    assert!(parsed.errors.iter().all(|error| error.offset <= file.len() as u64));
});
