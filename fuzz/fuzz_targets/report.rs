//! Any file, through `trace-cmd report`.

#![no_main]

use std::io::Write;

const FLAGS: [&str; 7] =
    ["-q", "-R", "-N", "-l -w --ts-diff", "--align-ts -O parent", "--stat", "--last-event"];

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    let mut file = tempfile::NamedTempFile::new().unwrap();
    file.write_all(bytes).unwrap();
    let flags = FLAGS[bytes.len() % FLAGS.len()].split(' ');
    tracemill_fuzz::report(flags.chain(file.path().to_str()));
});
