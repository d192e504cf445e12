//! The five characters that say what state the CPU was in: `dNh1.`.

use tracemill_model::Text;

use crate::Kernel;

/// What each value of `common_flags` and `common_preempt_count` looks like.
pub struct ContextColumn {
    by_flags: [[u8; 3]; 256],
}

impl ContextColumn {
    pub fn as_kernel(kernel: &Kernel) -> Self {
        // Linux 6.13 gave bit 1 to lazy preemption; before, it meant that interrupts are not tracked.
        let has_lazy = kernel.is_at_least(6, 13) == Some(true);
        Self::new(|flags| {
            let bit = |n: u8| usize::from(flags >> n & 1);
            let untracked = if has_lazy { 0 } else { bit(1) };
            [
                b".dbDXdbD"[bit(0) | bit(7) << 1 | untracked << 2],
                b".npNlbLB"[bit(2) | bit(5) << 1 | (bit(1) - untracked) << 2],
                b".hsHzZzZ"[bit(3) | bit(4) << 1 | bit(6) << 2],
            ]
        })
    }

    /// `letters` gives the first three characters for a value of `common_flags`.
    pub fn new(letters: impl Fn(u8) -> [u8; 3]) -> Self {
        Self { by_flags: std::array::from_fn(|flags| letters(flags.to_le_bytes()[0])) }
    }

    /// Every event starts with its type in two bytes, its flags, and its preemption count.
    #[inline(always)]
    pub fn write(&self, payload: &[u8], out: &mut Text) {
        let [_, _, flags, count] = payload.first_chunk().copied().unwrap_or_default();
        let [irqs, resched, level] = self.by_flags[usize::from(flags)];
        let digit = |value: u8| b".123456789abcdef"[usize::from(value & 15)];
        out.extend(&[irqs, resched, level, digit(count), digit(count >> 4)]);
    }
}
