//! Counts the selected events, by type and by stream.

use crate::{Item, Queue, Selector, Sequencer, Sieve};

#[derive(Clone, Copy, Debug, Default)]
pub struct StreamCensus {
    pub events: u64,
    /// The earliest time and the latest.
    pub times: Option<(u64, u64)>,
    pub gaps: u64,
    /// The events lost in the gaps that state a count.
    pub counted_losses: u64,
    pub uncounted_gaps: u64,
}

pub struct Census<'a> {
    sieve: Sieve<'a>,
    pub by_type: Vec<u64>,
    pub by_stream: Vec<StreamCensus>,
}

impl<'a> Census<'a> {
    pub fn new(selector: &'a Selector<'a>) -> Self {
        Self {
            sieve: Sieve::new(selector),
            by_type: selector.timeline.type_ids().map(|_| 0).collect(),
            by_stream: selector.timeline.streams().map(|_| StreamCensus::default()).collect(),
        }
    }
}

impl Sequencer for Census<'_> {
    type Note = ();

    #[inline(always)]
    fn take(&mut self, item: Item<'_>, _: &mut Queue<()>) {
        match item {
            Item::Event(mut event) => {
                if self.sieve.admit(&mut event).is_none() {
                    return;
                }
                let stream = &mut self.by_stream[event.stream];
                let (first, last) = stream.times.unwrap_or((event.time, event.time));
                stream.times = Some((first.min(event.time), last.max(event.time)));
                stream.events += 1;
                self.by_type[event.type_id.index()] += 1;
            }
            Item::Gap { stream, gap } if self.sieve.admit_gap(stream, gap) => {
                let stream = &mut self.by_stream[stream];
                stream.gaps += 1;
                stream.counted_losses =
                    stream.counted_losses.saturating_add(gap.count.unwrap_or(0));
                stream.uncounted_gaps += u64::from(gap.count.is_none());
            }
            _ => {}
        }
    }
}
