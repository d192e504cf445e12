//! Helpers that belong to one subsystem or driver.
//!
//! Their text is that of Linux 5.10, 6.1, 6.12 and 7.3. Where two of these differ and the release
//! that made the change is not known, a value from a release between them is shown raw.

mod ata;
mod block;
mod dwc3;
mod iommu;
mod kgsl;
mod kvm;
mod landlock;
mod layout;
mod nvme;
mod ras;
mod scsi;
mod table;
#[cfg(test)]
mod testing;
mod ucsi;
mod usb;
mod xen;
mod xhci;
mod xhci_trb;

use super::{Call, Helper};
use crate::Release;

pub(super) const HELPERS: &[&[Helper]] = &[
    ata::HELPERS,
    block::HELPERS,
    dwc3::HELPERS,
    iommu::HELPERS,
    kgsl::HELPERS,
    kvm::HELPERS,
    landlock::HELPERS,
    nvme::HELPERS,
    ras::HELPERS,
    scsi::HELPERS,
    ucsi::HELPERS,
    usb::HELPERS,
    xen::HELPERS,
    xhci::HELPERS,
    xhci_trb::HELPERS,
];

/// A change in what the kernel prints: the last release known to lack it, and the first to have it.
#[derive(Clone, Copy)]
struct Change(Release, Release);

impl Change {
    const BY_6_1: Self = Self(Release(5, 10), Release(6, 1));
    const BY_6_12: Self = Self(Release(6, 1), Release(6, 12));
    const BY_7_3: Self = Self(Release(6, 12), Release(7, 3));
}

impl Call<'_> {
    /// `None` if the release is unknown, or does not settle it.
    fn is_after(&self, Change(without, with): Change) -> Option<bool> {
        let release = self.kernel.release?;
        (release <= without || release >= with).then_some(release >= with)
    }

    /// `None` if the kernel is known to be older than this.
    fn not_before(&self, major: u32, minor: u32) -> Option<()> {
        (self.kernel.is_at_least(major, minor) != Some(false)).then_some(())
    }

    /// The last arguments. Some releases pass a buffer and its size before them.
    fn last_numbers<const N: usize>(&self) -> Option<[u64; N]> {
        let mut numbers = [0; N];
        for (index, number) in (self.arguments.len().checked_sub(N)?..).zip(&mut numbers) {
            *number = self.number(index)?;
        }
        Some(numbers)
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::HELPERS;
    use super::testing::call;
    use crate::helpers::Argument;

    proptest! {
        #[test]
        fn no_arguments_cause_a_panic(
            release in prop::sample::select(&["", "3.4", "5.10", "6.1", "6.8", "6.12", "7.3"]),
            numbers in prop::collection::vec((any::<u64>(), 0..64u32), 0..8),
            memory in prop::collection::vec(any::<u8>(), 0..64),
            memory_index in 0..4usize,
        ) {
            let mut arguments: Vec<_> =
                numbers.iter().map(|(bits, shift)| Argument::Number(bits >> shift)).collect();
            if let Some(argument) = arguments.get_mut(memory_index) {
                *argument = Argument::Memory(&memory);
            }
            for helper in HELPERS.iter().copied().flatten() {
                call(release, helper.name, &arguments);
            }
        }
    }
}
