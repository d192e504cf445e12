//! Any CTF metadata file: TSDL, if the seeds are, as plain text or in packets.

#![no_main]

libfuzzer_sys::fuzz_target!(|file: &[u8]| {
    let parsed = tracemill_ctf_metadata::parse(file);
    assert!(parsed.class.is_some() || !parsed.errors.is_empty());
    assert!(parsed.errors.iter().all(|error| error.offset <= file.len() as u64));
});
