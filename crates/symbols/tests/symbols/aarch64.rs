//! Unwinding of a constructed AArch64 sample.

use tracemill_symbols::{Architecture, Kind, Unwinder};

use crate::image::*;
use crate::root::{Root, origin};

const MAPPED: u64 = 0x55_0000_0000;
const SP: u64 = 0x7f_ffff_0000;
/// Offsets of functions: without a frame, with a signed return address, without rules, and first.
const LEAF: u64 = TEXT;
const SIGNED: u64 = TEXT + 0x100;
const BARE: u64 = TEXT + 0x200;
const START: u64 = TEXT + 0x300;

fn program() -> Vec<u8> {
    // Code in units of 4 and data of -8; return address in x30; the frame address is sp.
    let common = [0, 0, 0, 0, 1, 0, 4, 0x78, 30, 0x0c, 31, 0];
    let mut eh_frame = [&12u32.to_le_bytes()[..], &common].concat();
    for (start, instructions) in [
        (LEAF, &[][..]),
        // paciasp; stp x29, x30, [sp, -32]!
        (SIGNED, &[0x41, 0x2d, 0x41, 0x0e, 32, 0x80 | 29, 4, 0x80 | 30, 3]),
        // x30 is undefined.
        (START, &[0x07, 30]),
    ] {
        let (len, back) = (20 + instructions.len() as u64, eh_frame.len() as u64 + 4);
        eh_frame.extend(pack(&[(len, 4), (back, 4), (BASE + start, 8), (0x100, 8)]));
        eh_frame.extend(instructions);
    }
    Image::new(AARCH64).section(".eh_frame", eh_frame).bytes()
}

/// Offsets from `MAPPED`. What follows the program's 64 KiB is a library that is missing.
fn unwind(
    root: &Root,
    unwinder: &mut Unwinder,
    [pc, fp, lr]: [u64; 3],
    stack: &[u64],
    most: usize,
) -> Vec<u64> {
    let binaries = root.binaries();
    let ids = ["/a", "/missing"].map(|path| binaries.intern(origin(path, &[], Kind::File)));
    let register =
        |number: u32| [fp, lr, SP, MAPPED + pc].get(number.checked_sub(29)? as usize).copied();
    let locate = |address: u64| {
        let offset = address.checked_sub(MAPPED)?;
        Some((*ids.get((offset >> 16) as usize)?, offset & 0xffff))
    };
    let stack: Vec<_> = stack.iter().flat_map(|word| word.to_le_bytes()).collect();
    let (architecture, mut out) = (Architecture::from_name("arm64").unwrap(), Vec::new());
    unwinder.unwind(&binaries, architecture, &register, &stack, &locate, most, &mut out);
    out.iter().map(|address| address.wrapping_sub(MAPPED)).collect()
}

fn root() -> Root {
    let root = Root::new();
    root.write("/a", program());
    root
}

#[test]
fn follows_the_link_register_signed_addresses_and_frame_records() {
    let root = root();
    // For address spaces of 48 and of 39 bits.
    for signature in [0x35 << 48, 0x35a5 << 39] {
        let stack = [
            SP + 32,
            signature | (MAPPED + BARE + 0x10),
            0,
            0,
            0,
            signature | (MAPPED + START + 8),
        ];
        let registers = [LEAF + 4, SP, MAPPED + SIGNED + 0x20];
        let run =
            |stack: &[u64], most| unwind(&root, &mut Unwinder::default(), registers, stack, most);
        let whole = [LEAF + 4, SIGNED + 0x1f, BARE + 0xf, START + 7];
        assert_eq!(run(&stack, 99), whole);
        assert_eq!(run(&stack, 2), whole[..2]);
        assert_eq!(run(&stack[..5], 99), whole[..3]);
    }
}

#[test]
fn a_prologue_has_not_saved_the_return_address_yet() {
    let registers = [SIGNED + 4, 0, 0x35 << 48 | (MAPPED + START + 8)];
    assert_eq!(
        unwind(&root(), &mut Unwinder::default(), registers, &[0; 4], 9),
        [SIGNED + 4, START + 7]
    );
}

#[test]
fn a_loop_ends() {
    let registers = [LEAF, 0, MAPPED + LEAF + 8];
    assert_eq!(
        unwind(&root(), &mut Unwinder::default(), registers, &[0; 99], usize::MAX),
        [LEAF, LEAF + 7]
    );
}

#[test]
fn only_the_thorough_keep_a_frame_whose_file_is_missing() {
    let (root, registers) = (root(), [LEAF, 0, MAPPED + 0x1_0008]);
    assert_eq!(unwind(&root, &mut Unwinder::default(), registers, &[], 9), [LEAF]);
    assert_eq!(unwind(&root, &mut Unwinder::thorough(), registers, &[], 9), [LEAF, 0x1_0007]);
}

#[test]
fn rules_of_one_trace_do_not_serve_the_next() {
    let (mut unwinder, registers) = (Unwinder::default(), [LEAF, 0, MAPPED + START + 8]);
    assert_eq!(unwind(&root(), &mut unwinder, registers, &[], 9), [LEAF, START + 7]);
    assert_eq!(unwind(&Root::new(), &mut unwinder, registers, &[], 9), []);
}
