//! The running kernel's BTF, for a trace that is provably from that kernel.

use std::fs::{self, File};
use std::io::{BufRead, BufReader};
use std::path::PathBuf;

use super::Btf;

/// With their addresses, this many symbols tell one build from another.
const ENOUGH_PLACED_SYMBOLS: usize = 10_000;

/// The machine whose `/proc` and `/sys` lie under `root`.
pub struct Host {
    pub root: PathBuf,
}

impl Default for Host {
    fn default() -> Self {
        Self { root: "/".into() }
    }
}

impl Host {
    /// The host's BTF, if its kernel has the trace's release and the trace's symbol table.
    ///
    /// A release alone proves nothing to someone who builds kernels. `kallsyms` is only called once
    /// the release agrees.
    pub fn btf_for(&self, release: &str, kallsyms: impl FnOnce() -> Vec<u8>) -> Option<Btf> {
        let running = fs::read_to_string(self.root.join("proc/sys/kernel/osrelease")).ok()?;
        if running.trim() != release {
            return None;
        }
        let ours = BufReader::new(File::open(self.root.join("proc/kallsyms")).ok()?);
        is_same_build(&kallsyms()[..], ours)
            .then(|| Btf::load(&self.root.join("sys/kernel/btf")).ok())?
    }
}

/// The addresses and names of the kernel's own functions.
fn functions(table: impl BufRead) -> impl Iterator<Item = (u64, String)> {
    let lines = table.lines().map_while(Result::ok).take_while(|line| !line.ends_with(']'));
    lines.filter_map(|line| {
        let (address, rest) = line.split_once(' ')?;
        let name = rest.strip_prefix("t ").or(rest.strip_prefix("T "))?;
        Some((u64::from_str_radix(address, 16).ok()?, name.to_owned()))
    })
}

/// Compares names, and distances where both tables show addresses: a reboot moves the whole kernel.
fn is_same_build(traced: impl BufRead, running: impl BufRead) -> bool {
    let (mut traced, mut running) = (functions(traced), functions(running));
    let (mut shift, mut placed, mut any) = (None, 0, false);
    while placed < ENOUGH_PLACED_SYMBOLS {
        match (traced.next(), running.next()) {
            (None, None) => return any,
            (Some((theirs, name)), Some((ours, our_name))) if name == our_name => {
                any = true;
                if theirs != 0 && ours != 0 {
                    let moved = ours.wrapping_sub(theirs);
                    if *shift.get_or_insert(moved) != moved {
                        return false;
                    }
                    placed += 1;
                }
            }
            _ => return false,
        }
    }
    true
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_build_is_known_by_its_functions() {
        let same = |running: &str| {
            is_same_build(&b"1000 T a\n1040 t b\n9000 t m\t[x]\n"[..], running.as_bytes())
        };
        assert!(same("5000 T a\n5040 t b\n"), "moved by a reboot");
        assert!(same("0000 T a\n0000 t b\n0000 t other\t[y]\n"), "addresses hidden");
        assert!(!same("5000 T a\n5050 t b\n"), "a function grew");
        assert!(!same("0000 T a\n0000 t b\n0000 t c\n"), "a function was added");
        assert!(!is_same_build(&b""[..], &b""[..]), "nothing to compare");
    }
}
