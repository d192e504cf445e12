//! The kernel and its modules.

use tracemill_symbols::{Binaries, BinaryId, Kind, Search};

use crate::image::*;
use crate::root::{Root, describe, origin};

const KALLSYMS: &str = "ffffffff81000000 T _text\n\
    ffffffff81000000 t startup\n\
    ffffffff81000040 T schedule\n\
    ffffffff81000050 r constant\n\
    ffffffff81000060 t .Llabel\n\
    ffffffff81000100 B _end\n\
    ffffffffc0000080 t vmx_run\t[kvm_intel]\n\
    ffffffffc0000000 t vmx_load\t[kvm_intel]\n\
    ffffffffc0001000 t other\t[dummy]\n";
const LINKED: u64 = 0xffff_ffff_8100_0000;
const MOVED: u64 = 0xffff_ffff_9a00_0000;
const MODULE: u64 = 0xffff_ffff_c000_0000;
const ID: [u8; 4] = [1; 4];

fn kernel(binaries: &Binaries, text: u64) -> BinaryId {
    let reference = Some(("_text".into(), text));
    binaries.intern(origin("[kernel.kallsyms]", &ID, Kind::Kernel { reference }))
}

fn with_kallsyms(root: &Root, text: &str) -> Binaries {
    Binaries::new(Search { kallsyms: Some(root.write("kallsyms", text)), ..root.search() })
}

#[test]
fn kallsyms_names_the_kernel_and_modules_wherever_they_were() {
    for (text, start) in [(LINKED, MODULE), (MOVED, MODULE + 0x7_0000)] {
        let root = Root::new();
        let binaries = with_kallsyms(&root, KALLSYMS);
        let id = kernel(&binaries, text);
        assert_eq!(
            [1, 0x61, 0x1fff, 0x2000].map(|offset| describe(&binaries, id, text + offset)),
            ["startup+1/40", "schedule+21/c0", "_end+1eff/1f00", "no symbol there"]
        );
        assert_eq!(binaries.kallsyms(id).containing(text + 0x41).unwrap().name(), b"schedule");
        binaries.intern(origin("[kernel.kallsyms]", &[], Kind::Kernel { reference: None }));
        for path in ["[kvm_intel]", "/lib/modules/6.12/kvm-intel.ko.xz"] {
            let id = binaries.intern(origin(path, &[], Kind::Module { start }));
            assert_eq!(
                [2, 0x81, 0x1000].map(|offset| describe(&binaries, id, start + offset)),
                ["vmx_load+2/80", "vmx_run+1/f80", "no symbol there"]
            );
        }
    }
}

#[test]
fn a_table_that_cannot_be_placed_is_not_used() {
    let root = Root::new();
    let binaries = with_kallsyms(&root, &KALLSYMS.replace("_text", "other"));
    let id = kernel(&binaries, LINKED);
    assert_eq!(
        describe(&binaries, id, LINKED),
        "the table lacks the symbol that places the kernel"
    );
    assert!(binaries.kallsyms(id).is_empty());
}

#[test]
fn kallsyms_can_come_from_the_trace_or_the_cache() {
    let root = Root::new();
    let binaries = root.binaries();
    binaries.set_recorded_kallsyms(KALLSYMS.into());
    assert_eq!(describe(&binaries, kernel(&binaries, LINKED), LINKED), "startup+0/40");

    root.write("/.debug/[kernel.kallsyms]/01010101/kallsyms", KALLSYMS);
    let binaries = root.binaries();
    assert_eq!(describe(&binaries, kernel(&binaries, MOVED), MOVED), "startup+0/40");
}

#[test]
fn elf_files_serve_if_they_are_of_the_same_build() {
    let root = Root::new();
    let symbols = [("_text", LABEL, LINKED, 0), ("schedule", GLOBAL, LINKED + 0x40, 0x10)];
    let vmlinux = |id| Image::new(X86_64).symbols(".symtab", &symbols).build_id(id).bytes();
    let other = root.write("/boot/vmlinux-6.1", vmlinux(&[2; 4]));
    root.write("/boot/vmlinux-6.12", vmlinux(&ID));
    let module = Image::new(X86_64).symbols(".symtab", &[("probe", LOCAL, 0x20, 8)]).bytes();
    root.write("/m.ko.zst", zstd::encode_all(&module[..], 1).unwrap());

    let binaries = root.binaries();
    assert_eq!(describe(&binaries, kernel(&binaries, MOVED), MOVED + 0x44), "schedule+4/10");
    let id = binaries.intern(origin("/m.ko.zst", &[], Kind::Module { start: MODULE }));
    assert_eq!(describe(&binaries, id, MODULE + 0x21), "probe+1/8");

    let binaries = Binaries::new(Search { vmlinux: Some(other), ..root.search() });
    assert_eq!(describe(&binaries, kernel(&binaries, MOVED), MOVED), "build-id differs");
}
