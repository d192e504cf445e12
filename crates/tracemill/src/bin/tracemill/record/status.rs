//! What `record` shows while it runs.

use std::cell::Cell;
use std::io::{self, Write};
use std::time::Duration;

use indicatif::{BinaryBytes, FormattedDuration, HumanCount, ProgressBar, ProgressStyle};
use tracemill_model::printable;
use tracemill_record::{Plan, Status};

const PERIOD: Duration = Duration::from_secs(1);

/// Standard output is the command's. A terminal that has closed is no reason to stop.
pub fn say(text: &str) {
    text.lines().for_each(|line| _ = writeln!(io::stderr(), "{}", printable(line)));
}

pub struct StatusLine {
    bar: ProgressBar,
    is_snapshot: bool,
    last: Cell<Status>,
}

impl StatusLine {
    pub fn new(plan: &Plan, is_quiet: bool) -> Self {
        let bar = if is_quiet { ProgressBar::hidden() } else { ProgressBar::no_length() };
        let style = ProgressStyle::with_template("{wide_msg}");
        bar.set_style(style.unwrap_or_else(|_| ProgressStyle::default_spinner()));
        Self { bar, is_snapshot: plan.is_snapshot, last: Cell::default() }
    }

    pub fn show(&self, status: Status) {
        let last = self.last.get();
        if status.elapsed.saturating_sub(last.elapsed) >= PERIOD {
            self.bar.set_message(line(&status, Some(&last).filter(|_| !self.is_snapshot)));
            self.last.set(status);
        }
    }

    pub fn clear(&self) {
        self.bar.finish_and_clear();
    }
}

pub fn totals(status: &Status, size: Option<u64>) -> String {
    let (events, lost) = (HumanCount(status.events), HumanCount(status.lost));
    format!("{events} events recorded, {lost} lost, {}", BinaryBytes(size.unwrap_or(status.stored)))
}

/// With no `earlier` status, there is no rate to tell.
fn line(status: &Status, earlier: Option<&Status>) -> String {
    let rate = earlier.and_then(|earlier| {
        let events = u128::from(status.events.saturating_sub(earlier.events));
        let span = status.elapsed.saturating_sub(earlier.elapsed).as_millis();
        u64::try_from((events * 1000).checked_div(span)?).ok()
    });
    let pace = rate.map_or("saved so far:".into(), |rate| format!("{} events/s", HumanCount(rate)));
    format!("{}  {pace}  {}", FormattedDuration(status.elapsed), totals(status, None))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_line_has_the_latest_rate_the_size_and_the_loss() {
        let at = |seconds| Status { elapsed: Duration::from_secs(seconds), ..Status::default() };
        let earlier = Status { events: 1000, ..at(32_398) };
        let now = Status { events: 4_001_000, lost: 1234, stored: 86 << 30, ..at(32_400) };
        let totals = "4,001,000 events recorded, 1,234 lost, 86.00 GiB";
        assert_eq!(line(&now, Some(&earlier)), format!("09:00:00  2,000,000 events/s  {totals}"));
        assert_eq!(line(&now, None), format!("09:00:00  saved so far:  {totals}"));
    }
}
