//! What perf calls an event whose name was not recorded.

use crate::{Attr, attr_flag};

const HARDWARE: [&str; 10] = [
    "cycles",
    "instructions",
    "cache-references",
    "cache-misses",
    "branches",
    "branch-misses",
    "bus-cycles",
    "stalled-cycles-frontend",
    "stalled-cycles-backend",
    "ref-cycles",
];
const SOFTWARE: [&str; 12] = [
    "cpu-clock",
    "task-clock",
    "page-faults",
    "context-switches",
    "cpu-migrations",
    "minor-faults",
    "major-faults",
    "alignment-faults",
    "emulation-faults",
    "dummy",
    "bpf-output",
    "cgroup-switches",
];
const CACHES: [&str; 7] = ["L1-dcache", "L1-icache", "LLC", "dTLB", "iTLB", "branch", "node"];
const ACCESSES: [[&str; 2]; 3] =
    [["loads", "load-misses"], ["stores", "store-misses"], ["prefetches", "prefetch-misses"]];

impl Attr {
    /// Every name that [`Self::standard_name`] gives, with its type and config.
    pub fn standard_events() -> impl Iterator<Item = (String, u32, u64)> {
        let plain = |kind, names: &'static [&str]| {
            (0..).zip(names).map(move |(config, name)| ((*name).to_owned(), kind, config))
        };
        let caches = (0..).zip(CACHES).flat_map(|(cache, cache_name)| {
            (0..).zip(ACCESSES.as_flattened()).map(move |(index, access): (u64, _)| {
                (format!("{cache_name}-{access}"), 3, cache | (index / 2) << 8 | (index % 2) << 16)
            })
        });
        plain(0, &HARDWARE).chain(plain(Self::SOFTWARE, &SOFTWARE)).chain(caches)
    }

    /// `None` if its type and config do not tell.
    pub fn standard_name(&self) -> Option<String> {
        let byte = |index: usize| usize::from(self.config.to_le_bytes()[index]);
        // On a hybrid processor, the upper half says which kind of core counts.
        let number = usize::try_from(self.config & 0xffff_ffff).ok()?;
        let name = match self.kind {
            0 => (*HARDWARE.get(number)?).to_owned(),
            Self::SOFTWARE => (*SOFTWARE.get(number)?).to_owned(),
            3 => format!("{}-{}", CACHES.get(byte(0))?, ACCESSES.get(byte(1))?.get(byte(2))?),
            4 => format!("raw {:#x}", self.config),
            _ => return None,
        };
        let modifiers = self.modifiers();
        Some(if modifiers.is_empty() { name } else { format!("{name}:{modifiers}") })
    }

    fn modifiers(&self) -> String {
        use attr_flag::{
            EXCLUDE_GUEST, EXCLUDE_HOST, EXCLUDE_HV, EXCLUDE_KERNEL, EXCLUDE_USER, PRECISE_IP,
        };
        let included = |places: &[(u64, char)]| -> String {
            let excludes_any = places.iter().any(|(flag, _)| self.is(*flag));
            places
                .iter()
                .filter(|(flag, _)| excludes_any && !self.is(*flag))
                .map(|(_, letter)| letter)
                .collect()
        };
        let precision =
            usize::try_from((self.flags & PRECISE_IP) >> PRECISE_IP.trailing_zeros()).unwrap_or(0);
        included(&[(EXCLUDE_KERNEL, 'k'), (EXCLUDE_USER, 'u'), (EXCLUDE_HV, 'h')])
            + &"p".repeat(precision)
            + &included(&[(EXCLUDE_HOST, 'H'), (EXCLUDE_GUEST, 'G')])
    }
}
