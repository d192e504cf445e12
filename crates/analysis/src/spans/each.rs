//! Every span of a timeline, to a callback.

use tracemill_engine::{Event, Faults};

use super::{Found, LateGaps, Pairing, Plan};

/// Gives each span to `take` on the caller's thread, while it returns true. A complete span comes
/// when it ends, so after those inside it. Those that are still open come last.
pub fn visit<'a>(plan: &'a Plan<'a>, mut take: impl FnMut(Found<'_>) -> bool) -> Faults {
    let mut pairing = Pairing::new(plan, Some(LateGaps::read(plan.timeline)));
    let (is_needed, mut goes_on) = (|event: Event<'_>| plan.is_needed(event), true);
    let faults = tracemill_engine::visit(plan.timeline, &plan.scope(&is_needed), |item| {
        pairing.take(item, &mut |found| goes_on = goes_on && take(found));
        goes_on
    });
    if goes_on {
        pairing.finish(&mut |found| goes_on = goes_on && take(found));
    }
    faults
}
