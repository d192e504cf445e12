//! Which name a place gets.

use tracemill_symbols::{Binaries, Kind, RecordedSymbols, Search};

use crate::image::*;
use crate::root::{Root, describe, origin};

const CODE: u64 = BASE + TEXT;

fn names<const N: usize>(image: Image, offsets: [u64; N]) -> [String; N] {
    let root = Root::new();
    root.write("/a", image.bytes());
    let binaries = root.binaries();
    let id = binaries.intern(origin("/a", &[], Kind::File));
    offsets.map(|offset| describe(&binaries, id, TEXT + offset))
}

#[test]
fn the_best_alias_wins_in_either_order() {
    for (better, worse) in [
        (("__typed", WEAK), ("label", LABEL)),
        (("__strong", LOCAL), ("weak", WEAK)),
        (("__global", GLOBAL), ("local", LOCAL)),
        (("_a", GLOBAL), ("__longer", GLOBAL)),
        (("longer", GLOBAL), ("short", GLOBAL)),
        (("sys_a", GLOBAL), ("SyS_a", GLOBAL)),
    ] {
        for pair in [[better, worse], [worse, better]] {
            let symbols = pair.map(|(name, info)| (name, info, CODE, 8));
            let image = Image::new(X86_64).symbols(".symtab", &symbols);
            assert_eq!(names(image, [1]), [format!("{}+1/8", better.0)]);
        }
    }
}

#[test]
fn symbols_end_at_their_size_or_else_at_the_next() {
    let symbols = [
        ("first_alias", GLOBAL, CODE, 0),
        ("open", LOCAL, CODE, 0),
        ("outer", GLOBAL, CODE + 0x20, 0x20),
        ("inner", LOCAL, CODE + 0x24, 4),
        ("$x", LABEL, CODE + 0x30, 0),
        ("last", LABEL, CODE + 0x80, 0),
    ];
    assert_eq!(
        names(Image::new(AARCH64).symbols(".symtab", &symbols), [0x1f, 0x25, 0x31, 0x40, 0x1000]),
        ["open+1f/20", "inner+1/4", "outer+11/20", "no symbol there", "last+f80/1f80"]
    );
}

#[test]
fn both_tables_count_and_names_compete_once_demangled() {
    let image = Image::new(X86_64)
        .symbols(".symtab", &[("_Z1fv@@V1", GLOBAL, CODE, 8), ("g@@V1", GLOBAL, CODE + 8, 8)])
        .symbols(
            ".dynsym",
            &[("_Z1fv", GLOBAL, CODE, 8), ("g", GLOBAL, CODE + 8, 8), ("h", GLOBAL, CODE + 16, 8)],
        );
    assert_eq!(names(image, [0, 8, 16]), ["f()+0/8", "g@@V1+0/8", "h+0/8"]);
}

#[test]
fn names_can_stay_mangled() {
    let root = Root::new();
    root.write("/a", Image::named(".symtab", "_Z1fv").bytes());
    let binaries = Binaries::new(Search { keeps_mangled: true, ..root.search() });
    let id = binaries.intern(origin("/a", &[], Kind::File));
    assert_eq!(describe(&binaries, id, TEXT), "_Z1fv+0/1000");
}

#[test]
fn aarch64_stubs_follow_their_relocations() {
    for size in [16, 24] {
        let relocation = |symbol| pack(&[(0, 8), (1026, 4), (symbol, 4), (0, 8)]);
        let image = Image::new(AARCH64)
            .section(".plt", vec![0; 32 + 2 * size as usize])
            .section(".rela.plt", [relocation(2), relocation(1)].concat())
            .symbols(".dynsym", &[("puts", GLOBAL, CODE, 8), ("_Znwm", GLOBAL, CODE + 8, 0)]);
        assert_eq!(
            names(image, [8, TEXT, TEXT + 36, TEXT + 32 + size]),
            [
                "operator new(unsigned long)+0/ff8".into(),
                ".plt+0/20".into(),
                format!("operator new(unsigned long)@plt+4/{size:x}"),
                format!("puts@plt+0/{size:x}")
            ]
        );
    }
}

#[test]
fn reads_maps_of_compiled_code() {
    let root = Root::new();
    root.write("/tmp/perf-1.map", "100 20 old\nnonsense\n0x200 0x10 JS:*f a.js:1\r\n100 10 g");
    let binaries = root.binaries();
    let id = binaries.intern(origin("/tmp/perf-1.map", &[], Kind::Jit));
    assert_eq!(
        [0x101, 0x111, 0x20f, 0x210].map(|place| describe(&binaries, id, place)),
        ["g+1/10", "old+11/20", "JS:*f a.js:1+f/10", "no symbol there"]
    );
}

#[test]
fn a_trace_can_carry_names() {
    let binaries = Root::new().binaries();
    let symbols = vec![(0x5010, 8, b"_Z1fv"[..].into())];
    let recorded = RecordedSymbols { file_offset: Some(0x1000), lowest_address: 0x5000, symbols };
    binaries.set_recorded_symbols(b"/lib.so", recorded);
    let library = binaries.intern(origin("/lib.so", &[], Kind::File));
    assert_eq!(describe(&binaries, library, 0x1012), "f()+2/8");
    let program = binaries.intern(origin("bpf_prog_1", &[], Kind::Function { start: 0x100 }));
    assert!(describe(&binaries, program, 0x104).starts_with("bpf_prog_1+4/"));
    assert_eq!(binaries.intern(origin("/lib.so", &[], Kind::File)), library);
    assert_eq!(binaries.iter().count(), 2);
}
