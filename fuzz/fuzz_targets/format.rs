//! A format file, then a NUL, then an event's bytes.

#![no_main]

use tracemill_fuzz::{kernel, print_event};
use tracemill_tracefmt::Release;

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    let mut parts = bytes.splitn(2, |byte| *byte == 0);
    let (file, payload) = (parts.next().unwrap_or_default(), parts.next().unwrap_or_default());
    let mut kernel = kernel(payload.len());
    kernel.release = [None, Some(Release(6, 12)), Some(Release(7, 3))][payload.len() % 3];
    print_event(kernel, ["other", "ftrace", "syscalls"][file.len() % 3], file, payload);
});
