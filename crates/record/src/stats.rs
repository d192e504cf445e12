//! One CPU's `stats` file.

use crate::Error;
use crate::tracefs::Tracefs;

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub(crate) struct Stats {
    pub text: String,
    /// Still in the buffer.
    pub entries: u64,
    pub read: u64,
    /// Overwritten, which the next page that is read will tell.
    pub overrun: u64,
    /// Never written.
    pub refused: u64,
    /// No later than the clock's reading.
    pub now: Option<u64>,
}

impl Stats {
    pub fn read(buffer: &Tracefs, cpu: u32) -> Result<Self, Error> {
        buffer.text(&format!("per_cpu/cpu{cpu}/stats")).map(Self::parse)
    }

    pub fn parse(text: String) -> Self {
        let value = |key| text.lines().find_map(|line| line.strip_prefix(key)).map(str::trim);
        let count = |key| value(key).and_then(|value| value.parse::<u64>().ok()).unwrap_or(0);
        let now = value("now ts:").and_then(|time| match time.contains('.') {
            // Seconds, rounded to the microsecond.
            true => time.replace('.', "").parse::<u64>().ok()?.checked_mul(1000)?.checked_sub(500),
            false => time.parse().ok(),
        });
        Self {
            entries: count("entries:"),
            read: count("read events:"),
            overrun: count("overrun:"),
            refused: count("commit overrun:").saturating_add(count("dropped events:")),
            now,
            text,
        }
    }

    pub fn lost(&self) -> u64 {
        self.overrun.saturating_add(self.refused)
    }

    /// All the events that have happened.
    pub fn total(&self) -> u64 {
        self.entries.saturating_add(self.read).saturating_add(self.lost())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn counters_and_both_kinds_of_clock_are_read() {
        let text = "entries: 1\noverrun: 20\ncommit overrun: 300\nnow ts:    10.000178\n\
            dropped events: 4000\nread events: 50000\n";
        let stats = Stats::parse(text.to_owned());
        assert_eq!((stats.lost(), stats.total(), stats.now), (4320, 54321, Some(10_000_177_500)));
        assert_eq!(Stats::parse("now ts: 77\n".to_owned()).now, Some(77));
    }
}
