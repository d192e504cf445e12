//! Where a sampled access found its data, and the size of its page.

use tracemill_model::Text;

/// perf's buffer holds no more.
const LONGEST: usize = 99;
const OPERATIONS: [&str; 5] = ["N/A", "LOAD", "STORE", "PFETCH", "EXEC"];
const LEVEL_BITS: [&str; 11] = [
    "L1",
    "LFB/MAB",
    "L2",
    "L3",
    "Local RAM",
    "Remote RAM (1 hop)",
    "Remote RAM (2 hops)",
    "Remote Cache (1 hop)",
    "Remote Cache (2 hops)",
    "I/O",
    "Uncached",
];
/// From number 1 on.
const LEVELS: [&str; 14] = [
    "L1",
    "L2",
    "L3",
    "L4",
    "L2 MHB",
    "Memory-side Cache",
    "Unknown level 7",
    "Uncached",
    "CXL",
    "I/O",
    "Any cache",
    "LFB/MAB",
    "RAM",
    "PMEM",
];
const HOPS: [&str; 5] =
    ["", "core, same node ", "node, same socket ", "socket, same board ", "board "];
const SNOOPS: [&str; 7] = ["N/A", "None", "Hit", "Miss", "HitM", "Fwd", "Peer"];
const TRANSLATIONS: [&str; 7] = ["N/A", "", "", "L1", "L2", "Walker", "Fault"];
const HIT: usize = 2;
const MISS: usize = 4;

/// `value` is a `perf_mem_data_src`.
pub(super) fn write(value: u64, out: &mut Text) {
    let bits = |at: u32, width: u32| usize::try_from(value >> at & ((1 << width) - 1)).unwrap_or(0);
    let start = out.len();
    out.hex(value);
    out.align_right(start, 16);
    put(
        &[" |OP ", OPERATIONS.get(bits(0, 5).trailing_zeros() as usize).unwrap_or(&"No"), "|LVL "],
        out,
    );
    let outcome = [" ", " hit", " miss", " hit"][bits(6, 2)];
    if let Some(level) = LEVELS.get(bits(33, 4).wrapping_sub(1)) {
        put(
            &[["", "Remote "][bits(37, 1)], HOPS.get(bits(43, 3)).unwrap_or(&""), level, outcome],
            out,
        );
    } else {
        write_any(bits(8, 11), &LEVEL_BITS, out);
        put(&[if bits(8, 11) == 0 { "" } else { outcome }], out);
    }
    out.extend(b"|SNP ");
    write_any(bits(19, 5) | bits(38, 2) << 5, &SNOOPS, out);
    out.extend(b"|TLB ");
    write_any(bits(26, 7) & !(HIT | MISS), &TRANSLATIONS, out);
    put(&[["", " hit", " miss", " hit miss"][bits(27, 2)]], out);
    let block = if bits(40, 1) == 1 { 0 } else { bits(41, 2) };
    put(&["|LCK ", ["No", "N/A", "Yes", "N/A"][bits(24, 2)], "|BLK "], out);
    put(&[[" N/A", " Data", " Addr", " Data Addr"][block]], out);
    out.truncate(start + LONGEST);
}

fn put(parts: &[&str], out: &mut Text) {
    parts.iter().for_each(|part| out.extend(part.as_bytes()));
}

fn write_any(bits: usize, names: &[&str], out: &mut Text) {
    let mut set = names.iter().enumerate().filter(|(bit, _)| bits >> bit & 1 != 0);
    put(&[set.next().map_or("N/A", |(_, name)| name)], out);
    set.for_each(|(_, name)| put(&[" or ", name], out));
}

pub(super) fn write_page_size(mut size: u64, out: &mut Text) {
    out.push(b' ');
    if size == 0 {
        return out.extend(b"N/A");
    }
    let mut unit = 0;
    while size >= 2048 && unit < 3 {
        (size, unit) = (size / 1024, unit + 1);
    }
    out.decimal(size);
    out.push(b"BKMG"[unit]);
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn decodes_levels_by_number_and_by_bit() {
        for (value, expected) in [
            (0x1e_0508_0021, "|OP N/A|LVL N/A|SNP N/A|TLB N/A|LCK N/A|BLK  N/A"),
            (0x2_6810_0142, "|OP LOAD|LVL L1 hit|SNP None|TLB L1 or L2 hit|LCK No|BLK  N/A"),
            (0x0200_0c84, "|OP STORE|LVL L2 or L3 miss|SNP N/A|TLB N/A|LCK Yes|BLK  N/A"),
        ] {
            let mut out = Text::default();
            write(value, &mut out);
            assert_eq!(out.as_bytes(), format!("{value:16x} {expected}").as_bytes());
        }
    }

    #[test]
    fn a_page_of_one_unit_is_shown_in_the_one_below() {
        let mut out = Text::default();
        [0, 4096, 2 << 20, 1 << 30].into_iter().for_each(|size| write_page_size(size, &mut out));
        assert_eq!(out.as_bytes(), b" N/A 4K 2M 1024M");
    }
}
