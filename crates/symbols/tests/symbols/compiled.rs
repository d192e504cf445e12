//! Programs from the C compiler, linked in every way that this machine has.

use std::collections::BTreeSet;

use tracemill_symbols::{Architecture, Binaries, BinaryId, BuildId, Kind, Search, Unwinder};

use crate::root::{Root, origin};

const STACK: usize = 16384;

pub struct Sample {
    pub root: Root,
    output: Vec<u8>,
}

impl Sample {
    /// `None` if the compiler cannot do this. The program is `a`.
    pub fn take(flags: &str) -> Option<Self> {
        let root = Root::new();
        root.write("sampler.c", include_str!("sampler.c"));
        root.run(&format!("cc -O2 -g -Wl,--build-id {flags} sampler.c -o a"))?;
        // The variable makes sure that there is as much stack as is copied.
        let output = root.run(&format!("PADDING={} ./a", "x".repeat(STACK))).unwrap();
        Some(Self { root, output })
    }

    /// The frames, as binaries and places.
    pub fn unwind(&self, binaries: &Binaries) -> Vec<(BinaryId, u64)> {
        let (registers, rest) = self.output.split_at(24 * 8);
        let (stack, maps) = rest.split_at(STACK);
        let parse = |line: &str| {
            let numbers: Vec<_> =
                line.split(['-', ' ']).filter_map(|it| u64::from_str_radix(it, 16).ok()).collect();
            let id = binaries.intern(origin(&line[line.find('/')?..], &[], Kind::File));
            Some((numbers[0]..numbers[1], numbers[2], id))
        };
        let maps: Vec<_> = str::from_utf8(maps).unwrap().lines().filter_map(parse).collect();
        let locate = |address| {
            let (range, offset, id) = maps.iter().find(|it| it.0.contains(&address))?;
            Some((*id, address - range.start + offset))
        };
        let register =
            |number: u32| Some(u64::from_le_bytes(*registers.as_chunks().0.get(number as usize)?));
        let mut out = Vec::new();
        Unwinder::default().unwind(
            binaries,
            Architecture::X86_64,
            &register,
            stack,
            &locate,
            99,
            &mut out,
        );
        out.into_iter().filter_map(locate).collect()
    }

    pub fn binaries(&self) -> Binaries {
        Binaries::new(Search { build_id_cache: Some(self.root.path("cache")), ..Search::default() })
    }

    /// The program's own functions on the stack; those of the C library vary.
    fn functions(&self) -> Vec<String> {
        let binaries = self.binaries();
        let names = self.unwind(&binaries).into_iter().filter_map(|(id, place)| {
            Some(binaries.get(id)?.symbol(place).ok()?.name.escape_ascii().to_string())
        });
        names.filter(|name| WHOLE.contains(&&**name)).collect()
    }

    fn innermost_source(&self) -> Vec<String> {
        let binaries = self.binaries();
        let (id, place) = self.unwind(&binaries)[0];
        let frames = binaries.get(id).unwrap().source(place - 1).iter();
        let frames = frames.inspect(|it| assert!(it.file.ends_with(b"/sampler.c")));
        frames.map(|it| format!("{}:{}", it.name.escape_ascii(), it.line)).collect()
    }

    fn stubs(&self) -> BTreeSet<String> {
        let (binaries, path) = (self.binaries(), self.root.path("a"));
        let binary =
            binaries.get(binaries.intern(origin(path.to_str().unwrap(), &[], Kind::File))).unwrap();
        let names =
            (0..path.metadata().unwrap().len()).filter_map(|place| binary.symbol(place).ok());
        names
            .filter_map(|it| Some(it.name.strip_suffix(b"@plt")?.escape_ascii().to_string()))
            .collect()
    }
}

const WHOLE: [&str; 5] = ["sample", "handler", "grows", "main", "_start"];
const INLINED: [&str; 3] = ["innermost:16", "middle:21", "sample:25"];

fn check(sample: &Sample, flags: &str) {
    assert_eq!(sample.functions(), WHOLE, "{flags}");
    assert_eq!(sample.innermost_source(), INLINED, "{flags}");
    let stubs = sample.stubs();
    assert!(stubs.contains("indirect"), "{flags}: {stubs:?}");
    assert!(stubs.contains("raise") || flags == "-static", "{flags}: {stubs:?}");
}

#[test]
fn names_lines_and_stacks_are_right_for_any_layout() {
    for flags in [
        "-fPIE -pie",
        "-no-pie -gdwarf-4 -gz",
        "-Wl,--section-start=.text=0x345670,--no-eh-frame-hdr",
        "-fno-asynchronous-unwind-tables",
        "-fcf-protection -Wl,-z,ibtplt,-z,now",
    ] {
        check(&Sample::take(flags).unwrap(), flags);
    }
}

#[test]
fn and_for_any_linker_that_is_installed() {
    for flags in
        ["-static", "-fuse-ld=gold", "-fuse-ld=lld", "-fuse-ld=mold", "-gz=zlib-gnu", "-gz=zstd"]
    {
        if let Some(sample) = Sample::take(flags) {
            check(&sample, flags);
        }
    }
}

#[test]
fn frame_pointers_serve_without_tables() {
    let sample =
        Sample::take("-g0 -fno-asynchronous-unwind-tables -fno-omit-frame-pointer").unwrap();
    assert_eq!(sample.functions(), WHOLE);
    assert!(sample.innermost_source().is_empty());
}

#[test]
fn a_debug_file_serves_even_without_its_program() {
    let sample = Sample::take("-fno-asynchronous-unwind-tables").unwrap();
    let split = "objcopy --only-keep-debug a a.dbg && objcopy -S --add-gnu-debuglink=a.dbg a";
    sample.root.run(split).unwrap();
    check(&sample, split);

    let (_, place) = sample.unwind(&sample.binaries())[0];
    let id = BuildId::of_file(&sample.root.path("a")).unwrap();
    let (hex, debug) = (id.to_string(), std::fs::read(sample.root.path("a.dbg")).unwrap());
    sample
        .root
        .write(&format!("/usr/lib/debug/.build-id/{}/{}.debug", &hex[..2], &hex[2..]), debug);
    let binaries = sample.root.binaries();
    let binary = binaries.get(binaries.intern(origin("/gone", id.as_bytes(), Kind::File))).unwrap();
    assert_eq!(binary.symbol(place).unwrap().name, b"sample");
}

#[test]
fn unwinds_a_program_without_section_headers() {
    let sample = Sample::take("").unwrap();
    let whole = sample.unwind(&sample.binaries());
    let mut program = std::fs::read(sample.root.path("a")).unwrap();
    program[0x28..0x30].fill(0);
    sample.root.write("a", program);
    assert_eq!(sample.unwind(&sample.binaries()), whole);
}
