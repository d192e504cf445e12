//! Registers by name: `iregs` and `uregs`.

use tracemill_model::{Piece, Text};

/// The label of each bit of a mask.
pub(super) struct Registers(Vec<Piece>);

impl Registers {
    /// `machine` is as `uname -m` prints it.
    pub fn of(machine: &str) -> Self {
        let names = names(machine);
        let name = |bit: usize| names.get(bit).map_or("unknown", String::as_str);
        Self((0..64).map(|bit| Piece::new(format!("{:>5}:", name(bit)))).collect())
    }

    pub fn write(&self, abi: u64, mask: u64, values: impl Iterator<Item = u64>, out: &mut Text) {
        if abi == 0 {
            return;
        }
        out.extend(b" ABI:");
        out.decimal(abi);
        out.push(b' ');
        let labels = self.0.iter().enumerate().filter(|(bit, _)| mask >> bit & 1 != 0);
        for ((_, label), value) in labels.zip(values) {
            let mut room = out.room_after(label);
            room.prefixed_hex(value);
            room.push(b' ');
        }
    }
}

fn names(machine: &str) -> Vec<String> {
    let listed = |names: &str| names.split(' ').map(str::to_owned).collect::<Vec<_>>();
    let numbered = |prefix: &str, numbers: std::ops::Range<u8>| {
        numbers.map(|number| format!("{prefix}{number}")).collect::<Vec<_>>()
    };
    let unknown = |count| vec!["unknown".to_owned(); count];
    let is = |prefixes: &[&str]| prefixes.iter().any(|prefix| machine.starts_with(prefix));
    if is(&["aarch64", "arm64"]) {
        [numbered("x", 0..30), listed("lr sp pc"), unknown(13), listed("vg")].concat()
    } else if is(&["arm"]) {
        [numbered("r", 0..11), listed("fp ip sp lr pc")].concat()
    } else if is(&["ppc", "powerpc"]) {
        let special = listed("nip msr orig_r3 ctr link xer ccr softe trap dar dsisr sier mmcra");
        [numbered("r", 0..32), special].concat()
    } else if is(&["riscv"]) {
        let first = listed("pc ra sp gp tp t0 t1 t2 s0 s1");
        [first, numbered("a", 0..8), numbered("s", 2..12), numbered("t", 3..7)].concat()
    } else if is(&["s390"]) {
        [numbered("R", 0..16), numbered("FP", 0..16), listed("MASK PC")].concat()
    } else if is(&["x86", "i386", "i686"]) || machine.is_empty() {
        let halves = numbered("XMM", 0..16).into_iter().flat_map(|name| [name.clone(), name]);
        let first = listed("AX BX CX DX SI DI BP SP IP FLAGS CS SS DS ES FS GS");
        [first, numbered("R", 8..16), unknown(8), halves.collect()].concat()
    } else {
        Vec::new()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_mask_says_which_registers_follow() {
        let written = |machine, abi, mask| {
            let mut out = Text::default();
            Registers::of(machine).write(abi, mask, [1, 0xff].into_iter(), &mut out);
            String::from_utf8(out.as_bytes().to_vec()).unwrap()
        };
        assert_eq!(written("x86_64", 2, 1 << 7 | 1 << 23), " ABI:2    SP:0x1   R15:0xff ");
        assert_eq!(written("aarch64", 2, 1 << 30 | 1 << 46), " ABI:2    lr:0x1    vg:0xff ");
        assert_eq!(written("x86_64", 0, 3), "");
    }
}
