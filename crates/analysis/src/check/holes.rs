//! Where a lane's gaps are, in little memory and precisely enough to be drawn.

/// Beyond this many, close ones are joined, but none that lie a 128th of the whole time apart.
const MOST: usize = 1024;

#[derive(Clone, Debug, Default)]
pub(super) struct Holes {
    spans: Vec<(u64, u64)>,
    /// Spans that are no further apart count as one.
    reach: u64,
}

impl Holes {
    pub fn add(&mut self, begin: u64, end: u64) {
        self.spans.push((begin.min(end), begin.max(end)));
        if self.spans.len() < MOST {
            return;
        }
        self.spans.sort_unstable();
        loop {
            self.spans.dedup_by(|later, earlier| {
                let is_close = later.0.saturating_sub(earlier.1) <= self.reach;
                earlier.1 = if is_close { earlier.1.max(later.1) } else { earlier.1 };
                is_close
            });
            if self.spans.len() <= MOST / 2 {
                return;
            }
            self.reach = self.reach.saturating_mul(2).max(1);
        }
    }

    pub fn add_all(&mut self, other: &Self) {
        other.spans.iter().for_each(|(begin, end)| self.add(*begin, *end));
    }

    pub fn iter(&self) -> impl Iterator<Item = (u64, u64)> {
        self.spans.iter().copied()
    }

    pub fn touch(&self, first: u64, last: u64) -> bool {
        self.spans.iter().any(|(begin, end)| *begin <= last && *end >= first)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn keeps_every_gap_and_a_quiet_stretch_among_very_many() {
        let mut holes = Holes::default();
        let times = || (0..40_000).chain(41_000..100_000).map(|step| step * 10);
        times().for_each(|time| holes.add(time, time + 1));
        assert!(holes.spans.len() < MOST);
        assert!(times().step_by(97).all(|time| holes.touch(time, time)));
        assert!(!holes.touch(400_000, 409_999));
    }
}
