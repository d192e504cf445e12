//! A stretch of time that is read by itself, and gives the rows that it has in the whole.

use std::ops::RangeInclusive;

use tracemill_engine::{Faults, Handover, Item, Scope, Selector, Witness, visit};

#[derive(Clone, Debug)]
pub struct Part {
    /// Those of a trace's parts adjoin, from 0 to the last time that there is.
    pub times: RangeInclusive<u64>,
    /// How many events the parts before it number.
    pub first_seq: u64,
    /// What those have taught about tasks.
    pub handover: Handover,
}

impl Part {
    pub fn whole() -> Self {
        Self { times: 0..=u64::MAX, first_seq: 0, handover: Handover::default() }
    }
}

/// The bounds of a part, for items that come in order.
pub(crate) struct Bounds<'a> {
    selector: &'a Selector<'a>,
    from: u64,
    to: u64,
    /// For each type. Those that only serve to understand others are not, unless they are asked for.
    are_numbered: Vec<bool>,
}

impl<'a> Bounds<'a> {
    pub fn new(selector: &'a Selector<'a>, times: &RangeInclusive<u64>) -> Self {
        let timeline = selector.timeline;
        let is_numbered = |id| !timeline.is_side_band(id) || selector.has_type(id);
        let are_numbered = timeline.type_ids().map(is_numbered).collect();
        Self { selector, from: *times.start(), to: *times.end(), are_numbered }
    }

    /// Nothing is filtered, as every event has a number.
    pub fn scope(&self) -> Scope<'static> {
        let Scope { from, to, .. } = self.selector.scope(None);
        Scope { from: from.max(self.from), to: to.min(self.to), is_needed: None }
    }

    /// Halts the timeline at the part's end, where a perf.data would be read on for late gaps.
    #[inline(always)]
    pub fn hold(&self, item: Item<'_>) -> bool {
        match item {
            Item::Event(event) if event.time > self.to => {
                self.selector.timeline.halt();
                false
            }
            Item::Event(event) => event.time >= self.from,
            Item::Gap { gap, .. } => {
                gap.begin.is_none_or(|begin| begin <= self.to)
                    && gap.end.or(gap.begin).unwrap_or(0) >= self.from
            }
        }
    }

    /// Whether an item takes a number even if it is not selected. The numbers of separate readings
    /// then agree, as long as those start at the same time.
    #[inline(always)]
    pub fn numbers(&self, item: Item<'_>) -> bool {
        let (from, to) = self.selector.times();
        matches!(item, Item::Event(event)
            if (from..=to).contains(&event.time) && self.are_numbered[event.type_id.index()])
    }
}

/// Reads a part for what the later ones need: how many events it numbers, and what it teaches.
/// This halts the timeline.
pub fn survey<'a>(selector: &'a Selector<'a>, times: &RangeInclusive<u64>) -> (u64, Handover) {
    let (bounds, mut witness) = (Bounds::new(selector, times), Witness::new(selector.timeline));
    let mut count = 0;
    // The reading of the part's own rows tells of its faults.
    let _: Faults = visit(selector.timeline, &bounds.scope(), |item| {
        if bounds.hold(item) {
            count += u64::from(bounds.numbers(item));
            witness.take(item);
        }
        true
    });
    (count, witness.finish())
}
