//! Adds complete spans up by row. Thousands of rows fit in no cache, so the serial step only piles
//! the spans up, and any thread enters them. The order in which they come makes no difference.

use parking_lot::Mutex;

use super::Durations;

/// How many spans are handed over at a time.
pub(super) const PILE: usize = 4096;
/// If so many wait, the serial step enters them itself. This bounds memory.
const MOST_WAITING: usize = 64;
const PREFETCH_DISTANCE: usize = 16;

pub(super) struct Timing {
    pub row: u32,
    pub lacks_self_time: bool,
    pub duration: u64,
    pub self_time: u64,
}

#[derive(Default)]
pub(super) struct Sums {
    pub durations: Durations,
    pub self_time: u64,
    pub lacks_self_time: bool,
}

#[derive(Default)]
pub(super) struct Ledger {
    piles: Mutex<Piles>,
    /// By row.
    sums: Mutex<Vec<Sums>>,
}

#[derive(Default)]
struct Piles {
    full: Vec<Vec<Timing>>,
    /// To touch fresh memory would take longer than to fill it.
    empty: Vec<Vec<Timing>>,
}

impl Ledger {
    /// Leaves an empty pile in its place. Returns whether no other was waiting, so that
    /// [`Self::enter`] is now due.
    pub fn hand_in(&self, pile: &mut Vec<Timing>) -> bool {
        let mut piles = self.piles.lock();
        let empty = piles.empty.pop().unwrap_or_else(|| Vec::with_capacity(PILE));
        piles.full.push(std::mem::replace(pile, empty));
        let waiting = piles.full.len();
        drop(piles);
        if waiting >= MOST_WAITING {
            self.enter();
        }
        waiting == 1
    }

    /// Enters all piles that wait.
    pub fn enter(&self) {
        let mut all = self.sums.lock();
        let full = std::mem::take(&mut self.piles.lock().full);
        for mut pile in full {
            enter_pile(&pile, &mut all);
            pile.clear();
            self.piles.lock().empty.push(pile);
        }
    }

    /// By row, up to the last that has a complete span.
    pub fn close(&self) -> Vec<Sums> {
        self.enter();
        std::mem::take(&mut self.sums.lock())
    }
}

fn enter_pile(pile: &[Timing], all: &mut Vec<Sums>) {
    for (index, timing) in pile.iter().enumerate() {
        if let Some(later) = pile.get(index + PREFETCH_DISTANCE)
            && let Some(sums) = all.get(later.row as usize)
        {
            sums.durations.prefetch(later.duration);
        }
        let row = timing.row as usize;
        if row >= all.len() {
            all.resize_with(row + 1, Sums::default);
        }
        let sums = &mut all[row];
        sums.durations.push(timing.duration);
        sums.self_time = sums.self_time.saturating_add(timing.self_time);
        sums.lacks_self_time |= timing.lacks_self_time;
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn piles_that_no_thread_comes_for_are_entered_and_used_again() {
        let (ledger, mut pile) = (Ledger::default(), Vec::new());
        for duration in 1..=1000 {
            pile.push(Timing { row: 0, lacks_self_time: false, duration, self_time: 1 });
            ledger.hand_in(&mut pile);
        }
        let sums = ledger.close();
        assert_eq!((sums[0].durations.total, sums[0].self_time), (500_500, 1000));
        assert_eq!(ledger.piles.lock().empty.len(), MOST_WAITING);
    }
}
