//! The distribution of one name's durations.

use hdrhistogram::Histogram;

/// So many are kept as they are, which takes less room than a histogram.
const EXACT: usize = 256;
/// A percentile of more is too high by less than 1%.
const SIGNIFICANT_DIGITS: u8 = 2;

#[derive(Default)]
pub struct Durations {
    few: Vec<u64>,
    many: Option<Box<Histogram<u64>>>,
    pub count: u64,
    pub total: u64,
    pub max: u64,
}

fn record(histogram: &mut Histogram<u64>, duration: u64) {
    histogram.record(duration).unwrap_or_else(|_| histogram.saturating_record(duration));
}

impl Durations {
    /// Thousands of names' histograms fit in no cache, so each is given many durations at a time.
    #[inline(always)]
    pub(super) fn push(&mut self, duration: u64) {
        self.few.push(duration);
        (self.count, self.total) = (self.count + 1, self.total.saturating_add(duration));
        self.max = self.max.max(duration);
        if self.few.len() > EXACT {
            self.settle();
        }
    }

    /// Must follow the last [`Self::push`].
    pub(super) fn settle(&mut self) {
        if self.many.is_none() && self.few.len() > EXACT {
            self.many = Histogram::new(SIGNIFICANT_DIGITS).ok().map(Box::new);
        }
        if let Some(many) = &mut self.many {
            self.few.drain(..).for_each(|duration| record(many, duration));
        }
    }

    pub(super) fn join(&mut self, mut other: Self) {
        if self.many.is_none() {
            std::mem::swap(self, &mut other);
        }
        let Some((own, more)) = self.many.as_mut().zip(other.many) else {
            other.few.into_iter().for_each(|duration| self.push(duration));
            return self.settle();
        };
        // It fails only for a histogram that cannot grow.
        _ = own.add(more);
        self.count += other.count;
        (self.total, self.max) = (self.total.saturating_add(other.total), self.max.max(other.max));
    }

    /// The least duration that this share of the spans do not exceed.
    pub fn percentile(&self, percent: u8) -> Option<u64> {
        if let Some(many) = &self.many {
            return Some(many.value_at_percentile(percent.into()).min(self.max));
        }
        let rank = (self.few.len() * usize::from(percent)).div_ceil(100).checked_sub(1)?;
        Some(*self.few.clone().select_nth_unstable(rank).1)
    }

    /// The exact count of durations with each number of binary digits, from 0 to 64.
    pub fn by_magnitude(&self) -> [u64; 65] {
        let many = self.many.iter().flat_map(|many| many.iter_recorded());
        let many = many.map(|bin| (bin.value_iterated_to(), bin.count_at_value()));
        let mut counts = [0; 65];
        for (duration, count) in many.chain(self.few.iter().map(|duration| (*duration, 1))) {
            counts[64 - duration.leading_zeros() as usize] += count;
        }
        counts
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn of(durations: impl IntoIterator<Item = u64>) -> Durations {
        let mut all = Durations::default();
        durations.into_iter().for_each(|duration| all.push(duration));
        all.settle();
        all
    }

    #[test]
    fn two_that_are_joined_are_as_one() {
        let figures =
            |it: &Durations| (it.count, it.total, it.max, it.percentile(50), it.by_magnitude());
        for (first, last) in [(0, 9), (5, 9), (200, 400), (5, 900), (900, 905), (900, 2000)] {
            let mut joined = of((0..first).map(|rank| rank * 1001));
            joined.join(of((first..last).map(|rank| rank * 1001)));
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
}
