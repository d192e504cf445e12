//! What depends on the order of events: the time since the one before, and warnings.

use tracemill_engine::{Item, Queue, Sequencer};
use tracemill_model::{Gap, GapCause, Text};

use super::clock::ORIGIN;
use super::convert::StandardError;
use super::line::Layout;
use super::trim::Window;
use super::warnings::Warnings;

const NEGATIVE_TIME: &[u8] =
    b"[warning] Fallback to [sec.ns] to print negative time value. Use --clock-seconds.\n";

/// Nanoseconds or cycles since the last event that had a time.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) struct Delta(pub u64);

impl Delta {
    pub const UNKNOWN: Self = Self(u64::MAX);
}

pub(super) struct Sequence<'a> {
    windows: &'a [Window],
    warnings: &'a Warnings<'a>,
    standard_error: StandardError<'a>,
    counts_cycles: bool,
    /// For each stream, whether it has had an event.
    have_begun: Vec<bool>,
    last: Option<u64>,
    /// A time below this is worth a warning.
    least_usual: u64,
}

impl<'a> Sequence<'a> {
    pub fn new(
        windows: &'a [Window],
        layout: &Layout,
        warnings: &'a Warnings<'a>,
        standard_error: StandardError<'a>,
    ) -> Self {
        let shows_time_of_day = !layout.shows_cycles && !layout.wall_clock.shows_seconds;
        Self {
            windows,
            warnings,
            standard_error,
            counts_cycles: layout.shows_cycles,
            have_begun: vec![false; windows.len()],
            last: None,
            least_usual: if shows_time_of_day { ORIGIN } else { 0 },
        }
    }

    #[cold]
    fn take_gap(&self, stream: usize, gap: &Gap, queue: &mut Queue<Delta>) {
        // babeltrace tells only of what is missing between two packets, which may have no times.
        let is_told = matches!(gap.cause, GapCause::Dropped | GapCause::Overwritten)
            && (gap.begin.is_some() || self.have_begun[stream]);
        let Some(gap) = self.windows[stream].clip(gap).filter(|_| is_told) else { return };
        if self.standard_error.is_output {
            queue.push_gap(stream, gap, Delta::UNKNOWN);
        } else {
            let mut text = Text::default();
            self.warnings.write(stream, &gap, &mut text);
            (self.standard_error.write)(text.as_bytes());
        }
    }

    #[cold]
    fn warn_of_negative_time(&mut self) {
        (self.standard_error.write)(NEGATIVE_TIME);
        self.least_usual = 0;
    }
}

impl Sequencer for Sequence<'_> {
    type Note = Delta;

    #[inline(always)]
    fn take(&mut self, item: Item<'_>, queue: &mut Queue<Delta>) {
        let event = match item {
            Item::Event(event) => event,
            Item::Gap { stream, gap } => return self.take_gap(stream, gap, queue),
        };
        self.have_begun[event.stream] = true;
        let window = &self.windows[event.stream];
        if !window.contains(event.time) {
            return;
        }
        let mut delta = Delta::UNKNOWN;
        if window.clock.is_some() {
            if event.time < self.least_usual {
                self.warn_of_negative_time();
            }
            let now =
                if self.counts_cycles { tracemill_ctf::cycles(event.payload) } else { event.time };
            delta = self.last.replace(now).map_or(delta, |last| Delta(now.wrapping_sub(last)));
        }
        queue.push(event, delta);
    }
}

/// Takes no notice of any event.
pub(super) struct Dummy;

impl Sequencer for Dummy {
    type Note = ();

    fn take(&mut self, _: Item<'_>, _: &mut Queue<()>) {}
}
