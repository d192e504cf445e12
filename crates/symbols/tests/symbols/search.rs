//! Which file is used.

use std::io::Write;

use tracemill_symbols::{Binaries, BuildId, Kind, Search};

use crate::image::*;
use crate::root::{Root, describe, origin};

const ID: [u8; 8] = [0xab, 1, 2, 3, 4, 5, 6, 7];
const PATH: &str = "/usr/lib/a.so";

fn name(root: &Root, path: &str, id: &[u8]) -> String {
    let binaries = root.binaries();
    let found = describe(&binaries, binaries.intern(origin(path, id, Kind::File)), TEXT);
    found.replace("+0/1000", "")
}

fn debug_link(checksum: u32) -> Vec<u8> {
    [&b"a.dbg\0\0\0"[..], &checksum.to_le_bytes()].concat()
}

#[test]
fn debug_files_are_tried_in_order() {
    let root = Root::new();
    let stripped = Image::named(".dynsym", "___exported").section(".gnu_debuglink", debug_link(0));
    root.write(PATH, stripped.build_id(&ID).bytes());
    let paths = [
        "/usr/lib/a.dbg",
        "/usr/lib/.debug/a.dbg",
        "/usr/lib/debug/usr/lib/a.dbg",
        "/.debug/.build-id/ab/01020304050607/elf",
        "/.debug/.build-id/ab/01020304050607/debug",
        "/usr/lib/debug/usr/lib/a.so.debug",
        "/usr/lib/debug/usr/lib/a.so",
        "/usr/lib/debug/.build-id/ab/01020304050607.debug",
        "/usr/lib/.debug/a.so",
        "/usr/lib/debug/lib/a.so",
    ];
    for path in paths {
        root.write(path, Image::named(".symtab", path).build_id(&ID).bytes());
    }
    let padded = [&ID[..], &[0; 12]].concat();
    for path in paths {
        for id in [&ID[..], &padded, &[]] {
            assert_eq!(name(&root, PATH, id), path);
        }
        root.write(path, Image::named(".symtab", "of_another_build").build_id(&[9; 8]).bytes());
    }
    assert_eq!(name(&root, PATH, &ID), "___exported");
}

#[test]
fn without_a_build_id_the_checksum_decides() {
    let root = Root::new();
    let debug = Image::named(".symtab", "private").bytes();
    let mut checksum = flate2::Crc::new();
    checksum.update(&debug);
    root.write("/usr/lib/a.dbg", debug);
    for (checksum, expected) in [(checksum.sum(), "private"), (1, "_public")] {
        let stripped = Image::named(".dynsym", "_public");
        root.write(PATH, stripped.section(".gnu_debuglink", debug_link(checksum)).bytes());
        assert_eq!(name(&root, PATH, &[]), expected);
    }
}

#[test]
fn reads_mini_debug_info() {
    let options = lzma_rust2::XzOptions::with_preset(0);
    let mut packer = lzma_rust2::XzWriter::new(Vec::new(), options).unwrap();
    packer.write_all(&Image::named(".symtab", "private").bytes()).unwrap();
    let root = Root::new();
    root.write(
        PATH,
        Image::new(X86_64).section(".gnu_debugdata", packer.finish().unwrap()).bytes(),
    );
    assert_eq!(name(&root, PATH, &[]), "private");
}

#[test]
fn says_why_there_is_no_name() {
    let root = Root::new();
    let file = root.write("/a", Image::named(".symtab", "f").build_id(&ID).bytes());
    root.write("/no-id", Image::named(".symtab", "f").bytes());
    root.write("/stripped", Image::new(X86_64).bytes());
    root.write("/script", "#!/bin/sh\n");
    root.run("mkfifo fifo && ln -s /dev/zero device").unwrap();
    assert_eq!(BuildId::of_file(&file).unwrap().to_string(), "ab01020304050607");
    assert_eq!(name(&root, "/a", &[1; 20]), "build-id differs");
    assert_eq!(name(&root, "/no-id", &ID), "build-id differs");
    assert_eq!(name(&root, "/stripped", &[]), "no symbol table");
    assert_eq!(name(&root, "/script", &[]), "not a readable ELF file");
    for path in ["/missing", "/fifo", "/device", "/", "", "/a\0b"] {
        assert_eq!(name(&root, path, &[]), "no file");
    }

    root.write(
        "/.debug/.build-id/01/010101",
        Image::named(".symtab", "cached").build_id(&[1; 4]).bytes(),
    );
    assert_eq!(name(&root, "/a", &[1; 4]), "cached");
}

#[test]
fn this_machine_does_not_stand_in_for_another() {
    let root = Root::new();
    let binaries =
        Binaries::new(Search { build_id_cache: Some(root.path("")), ..Search::default() });
    for id in [&ID[..], &[]] {
        let kernel =
            binaries.intern(origin("[kernel.kallsyms]", id, Kind::Kernel { reference: None }));
        assert_eq!(describe(&binaries, kernel, 0xffff_ffff_8100_0000), "no kallsyms");
        let vdso = binaries.intern(origin("[vdso]", id, Kind::Vdso));
        assert_eq!(describe(&binaries, vdso, 0x800), "no file");
    }
}
