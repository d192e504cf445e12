//! The distribution of one name's durations.
//!
//! The bins are HdrHistogram's. Its crate takes several times as long to count one, and gives each of
//! thousands of names all the bins below its longest.

use prefetch_index::prefetch_index;

/// So many are kept as they are, which takes less room than a histogram.
const EXACT: usize = 256;
/// Each power of two is divided into so many bins, so that a percentile is too high by less than 1%.
const BINS: usize = 128;

#[derive(Default)]
pub struct Durations {
    few: Vec<u64>,
    /// The counts of the bins, where a power of two has any. The first two groups are exact.
    many: Vec<Option<Box<[u64; BINS]>>>,
    pub count: u64,
    pub total: u64,
    pub max: u64,
}

/// The group of a duration's bin, and the bin in that.
#[inline(always)]
fn place(duration: u64) -> (usize, usize) {
    let shift = (duration | BINS as u64).ilog2() - BINS.ilog2();
    let top = usize::from((duration >> shift).to_le_bytes()[0]);
    (shift as usize + top / BINS, top % BINS)
}

fn longest_in(group: usize, bin: usize) -> u64 {
    match group.checked_sub(1) {
        Some(shift) => ((BINS + bin) as u64) << shift | ((1 << shift) - 1),
        None => bin as u64,
    }
}

impl Durations {
    #[inline(always)]
    pub(super) fn push(&mut self, duration: u64) {
        (self.count, self.total) = (self.count + 1, self.total.saturating_add(duration));
        self.max = self.max.max(duration);
        let (group, bin) = place(duration);
        match self.many.get_mut(group) {
            Some(Some(counts)) => counts[bin] += 1,
            _ => self.keep(duration),
        }
    }

    /// Makes a later [`Self::push`] of this duration quick.
    #[inline(always)]
    pub(super) fn prefetch(&self, duration: u64) {
        let (group, bin) = place(duration);
        match self.many.get(group) {
            Some(Some(counts)) => prefetch_index(&counts[..], bin),
            _ => prefetch_index(&self.few, self.few.len()),
        }
    }

    #[inline(never)]
    fn keep(&mut self, duration: u64) {
        if self.count <= EXACT as u64 {
            self.few.push(duration);
        } else {
            self.tally(duration, 1);
        }
    }

    /// Counts in the histogram, which the few then go to as well.
    fn tally(&mut self, duration: u64, count: u64) {
        let few = std::mem::take(&mut self.few).into_iter().map(|duration| (duration, 1));
        for (duration, count) in few.chain([(duration, count)]) {
            let (group, bin) = place(duration);
            self.many.resize(self.many.len().max(group + 1), None);
            self.many[group].get_or_insert_with(|| Box::new([0; BINS]))[bin] += count;
        }
    }

    /// The longest duration of each bin that has any, with its count. The shortest is first.
    fn bins(&self) -> impl Iterator<Item = (u64, u64)> {
        self.many.iter().enumerate().flat_map(|(group, counts)| {
            let counts = counts.as_deref().map_or(&[][..], |counts| counts);
            let used = counts.iter().enumerate().filter(|(_, count)| **count > 0);
            used.map(move |(bin, count)| (longest_in(group, bin), *count))
        })
    }

    pub(super) fn join(&mut self, other: &Self) {
        if other.many.is_empty() {
            return other.few.iter().for_each(|duration| self.push(*duration));
        }
        other.bins().for_each(|(duration, count)| self.tally(duration, count));
        self.count += other.count;
        (self.total, self.max) = (self.total.saturating_add(other.total), self.max.max(other.max));
    }

    /// The least duration that this share of the spans do not exceed.
    pub fn percentile(&self, percent: u8) -> Option<u64> {
        let rank = (u128::from(self.count) * u128::from(percent)).div_ceil(100).checked_sub(1)?;
        if let Some(rank) = usize::try_from(rank).ok().filter(|rank| *rank < self.few.len()) {
            return Some(*self.few.clone().select_nth_unstable(rank).1);
        }
        let mut passed = 0;
        self.bins().find_map(|(duration, count)| {
            passed += u128::from(count);
            (passed > rank).then(|| duration.min(self.max))
        })
    }

    /// The exact count of durations with each number of binary digits, from 0 to 64.
    pub fn by_magnitude(&self) -> [u64; 65] {
        let mut counts = [0; 65];
        for (duration, count) in self.bins().chain(self.few.iter().map(|duration| (*duration, 1))) {
            counts[64 - duration.leading_zeros() as usize] += count;
        }
        counts
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    fn of(durations: impl IntoIterator<Item = u64>) -> Durations {
        let mut all = Durations::default();
        durations.into_iter().for_each(|duration| all.push(duration));
        all
    }

    #[test]
    fn two_that_are_joined_are_as_one() {
        let figures =
            |it: &Durations| (it.count, it.total, it.max, it.percentile(50), it.by_magnitude());
        for (first, last) in [(0, 9), (5, 9), (200, 400), (5, 900), (900, 905), (900, 2000)] {
            let mut joined = of((0..first).map(|rank| rank * 1001));
            joined.join(&of((first..last).map(|rank| rank * 1001)));
            assert_eq!(figures(&joined), figures(&of((0..last).map(|rank| rank * 1001))));
        }
    }

    #[test]
    fn percentiles_are_exact_for_few_and_within_a_hundredth_for_many() {
        let few = of((1..=200).rev().map(|rank| rank * 1001));
        assert_eq!([50, 99].map(|it| few.percentile(it)), [Some(100_100), Some(198_198)]);
        assert_eq!(of([]).percentile(50), None);
        let many = of((1..=100_000).map(|rank| rank * 1001));
        for (percent, exact) in [(50, 50_050_000), (99, 99_099_000)] {
            assert!((exact..exact + exact / 100).contains(&many.percentile(percent).unwrap()));
        }
    }

    #[test]
    fn magnitudes_are_exact_at_any_size() {
        for repeats in [1, 100] {
            let durations = [0, 1023, 1024, 2047, u64::MAX].into_iter().cycle().take(5 * repeats);
            let counts = of(durations).by_magnitude().map(|count| usize::try_from(count).unwrap());
            assert_eq!([0, 10, 11, 64].map(|at| counts[at]), [1, 1, 2, 1].map(|it| it * repeats));
        }
    }

    proptest! {
        #![proptest_config(tracemill_testkit::seeded(200))]

        #[test]
        fn a_percentile_is_that_of_a_sorted_list_or_just_above(
            mut durations in prop::collection::vec((any::<u64>(), 0..64u32).prop_map(|(bits, shift)| bits >> shift), 1..900),
            percent in 1..=100u8,
        ) {
            let found = of(durations.clone()).percentile(percent).unwrap();
            durations.sort_unstable();
            let exact = durations[(durations.len() * usize::from(percent)).div_ceil(100) - 1];
            let slack = if durations.len() > EXACT { exact / 128 } else { 0 };
            prop_assert!((exact..=exact.saturating_add(slack)).contains(&found));
        }
    }
}
