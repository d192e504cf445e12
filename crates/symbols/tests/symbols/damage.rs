//! Damaged files give fewer names, and never a panic.

use proptest::prelude::*;
use tracemill_symbols::Kind;

use crate::root::{Root, origin};

#[cfg(target_arch = "x86_64")]
#[test]
fn takes_any_damage_to_a_program() {
    let sample = crate::compiled::Sample::take("").unwrap();
    let path = sample.root.path("a");
    let program = std::fs::read(&path).unwrap();
    // Most of a small program is padding.
    let used = |at: &usize| program[at.saturating_sub(8)..=*at].iter().any(|byte| *byte != 0);
    let places = prop::sample::select((0..program.len()).filter(used).collect::<Vec<_>>());
    let edit =
        (places, prop_oneof![Just(0), Just(0xff), any::<u8>()], prop_oneof![Just(1), 1..9usize]);
    let kinds = [Kind::File, Kind::Module { start: u64::MAX - 0x2000 }];
    proptest!(tracemill_testkit::seeded(300), |(edits in prop::collection::vec(edit, 1..12), len in 0..program.len() * 10)| {
        let mut damaged = program.clone();
        for (at, byte, count) in edits {
            damaged.iter_mut().skip(at).take(count).for_each(|it| *it = byte);
        }
        damaged.truncate(len);
        sample.root.write("a", damaged);
        let binaries = sample.root.binaries();
        for kind in &kinds {
            let binary = binaries.get(binaries.intern(origin("/a", &[], kind.clone()))).unwrap();
            for place in (0x1000..0x1400).step_by(16).chain([0, u64::MAX]) {
                let _ = (binary.symbol(place), binary.source(place));
            }
        }
        sample.unwind(&sample.binaries());
    });
}

proptest! {
    #![proptest_config(tracemill_testkit::seeded(300))]

    #[test]
    fn takes_any_map(text in "((0x)?(f{15,17}|[0-9a-f]{0,2})[ \t]?(f{16}|[0-9a-g]{0,2}) ?.{0,4}\r?\n?){0,8}") {
        let root = Root::new();
        root.write("/tmp/perf-1.map", text);
        let binaries = root.binaries();
        let binary = binaries.get(binaries.intern(origin("/tmp/perf-1.map", &[], Kind::Jit))).unwrap();
        for place in (0..256).chain([u64::MAX - 1, u64::MAX]) {
            if let Ok(symbol) = binary.symbol(place) {
                prop_assert!(!symbol.name.is_empty() && symbol.offset < symbol.size.max(1));
            }
        }
    }
}
