//! The unit of shared memory. It is a trait so that tests can put loom, or a signal, in its place.

use std::sync::atomic::{self, AtomicU64, Ordering};

pub trait Word {
    fn get(&self) -> u64;

    fn set(&self, value: u64);

    fn increment(&self);

    /// Compares and exchanges, with release order, a word that only one thread writes. It need be
    /// atomic only to that thread's signal handlers.
    fn replace(&self, old: u64, new: u64) -> bool;

    fn fence(order: Ordering);
}

impl Word for AtomicU64 {
    #[inline(always)]
    fn get(&self) -> u64 {
        self.load(Ordering::Relaxed)
    }

    #[inline(always)]
    fn set(&self, value: u64) {
        self.store(value, Ordering::Relaxed);
    }

    fn increment(&self) {
        self.fetch_add(1, Ordering::Release);
    }

    /// With no `lock` prefix, which would wait for all earlier stores.
    #[cfg(target_arch = "x86_64")]
    #[expect(unsafe_code, reason = "no atomic type has this instruction")]
    #[inline(always)]
    fn replace(&self, old: u64, new: u64) -> bool {
        let found: u64;
        // SAFETY: the word is valid and aligned. Other threads only load it, and on this
        // architecture they see every store whole and in order.
        unsafe {
            std::arch::asm!(
                "cmpxchg qword ptr [{word}], {new}",
                word = in(reg) self.as_ptr(),
                new = in(reg) new,
                inout("rax") old => found,
                options(nostack),
            );
        }
        found == old
    }

    #[cfg(not(target_arch = "x86_64"))]
    #[inline(always)]
    fn replace(&self, old: u64, new: u64) -> bool {
        let is_replaced = self.compare_exchange(old, new, Ordering::Release, Ordering::Relaxed);
        atomic::compiler_fence(Ordering::SeqCst);
        is_replaced.is_ok()
    }

    #[inline(always)]
    fn fence(order: Ordering) {
        atomic::fence(order);
    }
}
