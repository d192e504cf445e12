//! From the flags that the reading commands share to a run over the selected events.

use std::num::NonZeroUsize;

use tracemill_engine::{Run, Selection, Selector, Tie, Timeline};
use tracemill_open::{Settings, open_all};
use tracemill_output::no_common_time;

use crate::console::{self, Failure, Progress, failure};
use crate::flags::TraceFlags;

pub fn open(input: &TraceFlags) -> Result<Timeline, Failure> {
    let settings = Settings { btf: input.btf.load()?, search: input.symbols.to_search()? };
    let timeline = open_all(&input.paths, &input.offsets, &settings).map_err(failure)?;
    if let Some(placed) = timeline.placements().iter().find(|placed| placed.tie == Tie::TimeOfDay) {
        console::warn(&format!(
            "{} is placed by the time of day, which is only as exact as the recorders' clocks were set. --offset corrects it",
            placed.name
        ));
    }
    Ok(timeline)
}

pub fn select<'a>(timeline: &'a Timeline, input: &TraceFlags) -> Result<Selector<'a>, Failure> {
    select_as(timeline, &input.selection.to_selection())
}

pub fn select_as<'a>(
    timeline: &'a Timeline,
    selection: &Selection,
) -> Result<Selector<'a>, Failure> {
    let selector = Selector::new(timeline, selection).map_err(failure)?;
    if let Some(warning) = selector.common.and_then(|common| no_common_time(timeline, &common)) {
        console::warn(&warning);
    }
    if selector.lacks_cpus() {
        console::warn(
            "--cpu selects every event, as the trace does not say where any ran. perf records that with --sample-cpu",
        );
    }
    Ok(selector)
}

/// Gives `job` a run over what `selector` needs.
pub fn with_run<T>(
    selector: &Selector<'_>,
    threads: NonZeroUsize,
    progress: &Progress,
    job: impl FnOnce(Run<'_>) -> T,
) -> T {
    let (timeline, is_needed) =
        (selector.timeline, |event: tracemill_engine::Event<'_>| selector.is_needed(event));
    let scope = selector.scope(Some(&is_needed));
    progress.start(timeline.streams().map(|stream| stream.size).sum());
    job(Run { timeline, scope, threads, progress: &|more| progress.advance(more) })
}
