//! The five characters that say what state the CPU was in: `dNh1.`.

use tracemill_model::Room;

use crate::Kernel;

/// What each value of `common_flags` and `common_preempt_count` looks like.
pub struct ContextColumn {
    by_flags: [[u8; 4]; 256],
    by_count: [[u8; 2]; 256],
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
        let by_flags = std::array::from_fn(|flags| {
            let [irqs, resched, level] = letters(flags.to_le_bytes()[0]);
            [irqs, resched, level, 0]
        });
        let digit = |value: usize| b".123456789abcdef"[value & 15];
        Self { by_flags, by_count: std::array::from_fn(|count| [digit(count), digit(count >> 4)]) }
    }

    /// Every event starts with its type in two bytes, its flags, and its preemption count.
    #[inline(always)]
    pub fn write(&self, payload: &[u8], room: &mut Room<'_>) {
        let [_, _, flags, count] = payload.first_chunk().copied().unwrap_or_default();
        room.put_prefix(&self.by_flags[usize::from(flags)], 3);
        room.put(&self.by_count[usize::from(count)]);
    }
}
