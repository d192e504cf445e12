//! The last branches before a sample: `brstack`, `brstacksym` and `brstackoff`.

use tracemill_model::Text;
use tracemill_perf::Sample;

use super::Script;
use super::fields::{self as field, Fields};
use super::places::as_known;

const KINDS: [&str; 15] = [
    "",
    "COND",
    "UNCOND",
    "IND",
    "CALL",
    "IND_CALL",
    "RET",
    "SYSCALL",
    "SYSRET",
    "COND_CALL",
    "COND_RET",
    "ERET",
    "IRQ",
    "SERROR",
    "NO_TX",
];
const LATER_KINDS: [&str; 8] =
    ["FAULT_ALGN", "FAULT_DATA", "FAULT_INST", "ARCH_1", "ARCH_2", "ARCH_3", "ARCH_4", "ARCH_5"];
const SPECULATIONS: [&str; 4] =
    ["-", "SPEC_WRONG_PATH", "NON_SPEC_CORRECT_PATH", "SPEC_CORRECT_PATH"];

pub(super) fn write(script: &Script<'_>, sample: Sample<'_>, fields: Fields, out: &mut Text) {
    let has_forgotten = script.has_forgotten_mappings(sample);
    let has_symbols = !fields.has(field::BRSTACK) && fields.has(field::BRSTACKSYM);
    for branch in sample.branches() {
        out.put_prefix(b" ", usize::from(!has_symbols));
        for end in [branch.from, branch.to].map(|end| as_known(end, has_forgotten)) {
            if has_symbols {
                script.places.write_symbol(end, true, out);
            } else if fields.has(field::BRSTACK) {
                out.prefixed_hex(end.address);
            } else {
                out.prefixed_hex(script.places.offset_in_binary(end));
            }
            script.places.write_binary(end, fields, out);
            out.push(b'/');
        }
        write_flags(branch.flags, out);
    }
}

fn write_flags(flags: u64, out: &mut Text) {
    let bits = |at: u32, width: u32| usize::try_from(flags >> at & ((1 << width) - 1)).unwrap_or(0);
    let (is_mispredicted, is_predicted, is_not_taken) = (bits(0, 1), bits(1, 1), bits(33, 1));
    let mut room = out.room();
    room.push(match (is_predicted, is_mispredicted | is_not_taken) {
        (1, _) => b'P',
        (_, 1) => b'M',
        _ => b'-',
    });
    room.put_prefix(b"N", is_not_taken);
    room.put(&[b'/', b"-X"[bits(2, 1)], b'/', b"-A"[bits(3, 1)], b'/']);
    room.decimal(flags >> 4 & 0xffff);
    room.push(b'/');
    drop(room);
    let kind = KINDS.get(bits(20, 4)).or(LATER_KINDS.get(bits(26, 4))).unwrap_or(&"(null)");
    out.extend(kind.as_bytes());
    out.push(b'/');
    out.extend(SPECULATIONS[bits(24, 2)].as_bytes());
    out.push(b' ');
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn names_each_part_of_the_flags() {
        for (flags, expected) in [
            (0, "-/-/-/0//- "),
            (2 | 17 << 4 | 6 << 20, "P/-/-/17/RET/- "),
            (
                1 | 12 | 15 << 20 | 1 << 24 | 1 << 26 | 1 << 33,
                "MN/X/A/0/FAULT_DATA/SPEC_WRONG_PATH ",
            ),
        ] {
            let mut out = Text::default();
            write_flags(flags, &mut out);
            assert_eq!(out.as_bytes(), expected.as_bytes());
        }
    }
}
