//! Any BTF, under a format that looks up a constant, a typedef, a struct and a union.

#![no_main]

use tracemill_fuzz::{kernel, print_event};
use tracemill_tracefmt::{Btf, lazy};

const FORMAT: &[u8] = br#"name: sample
ID: 1
format:
	field:struct item item;	offset:8;	size:16;	signed:0;
	field:level_t level;	offset:24;	size:4;	signed:0;

print fmt: "%d %d %d %d %d", BUSY, (level_t)REC->level, REC->item.pair[1], REC->item.top, ({ union role role = { 1 }; role.mode = 2; role.level; })
"#;

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    if let Ok(btf) = Btf::from_bytes("vmlinux", bytes.to_vec()) {
        let mut kernel = kernel(bytes.len());
        kernel.btf = lazy(|| Some(btf));
        print_event(kernel, "other", FORMAT, &[0xa5; 28]);
    }
});
