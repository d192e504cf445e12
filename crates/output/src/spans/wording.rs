//! Durations and reasons, for people.

use tracemill_analysis::spans::{Cause, Loss, Mark, Row, RowName, Span, Status};
use tracemill_engine::Timeline;
use tracemill_model::{Stub, TimeUnit, printable};

use crate::words;

/// Three digits and a unit, which line up at the right end of a column.
pub(super) fn duration(length: u64, unit: TimeUnit) -> String {
    if unit == TimeUnit::Ticks {
        return format!("{length} ticks");
    }
    let (value, name) = match length as f64 {
        value @ ..1e3 => return format!("{value} ns"),
        value @ ..999.5e3 => (value / 1e3, "us"),
        value @ ..999.5e6 => (value / 1e6, "ms"),
        value => (value / 1e9, " s"),
    };
    let decimals = usize::from(value < 9.995) + usize::from(value < 99.95);
    format!("{value:.decimals$} {name}")
}

pub(crate) fn row_name(row: &Row) -> String {
    match &row.name {
        RowName::Text(text) => printable(text),
        RowName::Unknown => "(unknown)".to_owned(),
        RowName::Others => "(all other names)".to_owned(),
    }
}

pub(crate) fn span_task(span: &Span) -> String {
    let comm = printable(span.comm.get().unwrap_or(b"<...>"));
    if span.tid == Stub::NO_TID { comm } else { format!("{comm}-{}", span.tid) }
}

pub(crate) fn span_cpus(span: &Span) -> String {
    let cpu = |mark: Option<Mark>| Some(mark?.cpu?.to_string());
    let [from, to] = [span.begin, span.end].map(|mark| cpu(mark).unwrap_or("?".to_owned()));
    if from == to { from } else { format!("{from}>{to}") }
}

/// The flags that select a complete span's time.
pub(crate) fn span_times(span: &Span, timeline: &Timeline) -> Option<String> {
    let unit = timeline.stream(span.stream()).clock.unit;
    let [from, to] = [span.begin?, span.end?].map(|mark| words::time(mark.time, unit));
    Some(format!("--from {from} --to {to}"))
}

pub(crate) fn reason(status: Status) -> &'static str {
    match status {
        Status::Complete => "",
        Status::Missing => {
            "no loss explains it: the program left the partner out, unless an event filter did"
        }
        Status::Gap => "the partner may lie in a gap. `tracemill check` says how to avoid those",
        Status::Uncovered => {
            "the partner may lie in time that a CPU does not cover. --intersect leaves that out"
        }
        Status::Unrecorded => {
            "the recording has no such partners, or only those of some tasks or events"
        }
        Status::NoTask => {
            "an event does not say its task. Use --key, or record LTTng's tid or vtid context"
        }
        Status::Ambiguous => "more than one pairing fits",
        Status::BeforeStart => "begun before the start",
        Status::OpenAtEnd => "still open at the end",
        Status::NewTask => "the task starts inside it, as the child of a fork does",
        Status::NoReturn => "the task exits inside it, or the call does not return",
    }
}

pub(crate) fn describe_loss(loss: &Loss, timeline: &Timeline) -> String {
    let stream = timeline.stream(loss.stream);
    let time = |time: Option<u64>| words::time(time.unwrap_or(0), stream.clock.unit);
    let what = match loss.cause {
        Cause::Gap(gap) => words::gap(&gap, stream.clock.unit),
        Cause::Uncovered if loss.end.is_some() => {
            format!("its record begins at {}", time(loss.end))
        }
        Cause::Uncovered => format!("its record ends at {}", time(loss.begin)),
        Cause::Selected => "the trace is an excerpt, selected by its events' fields".to_owned(),
        Cause::Sampled => "only some events were sampled. Record all with -c 1".to_owned(),
        Cause::NoTask => format!("an event at {} has no task", time(loss.begin)),
        Cause::ClockStepsBack => format!("the clock steps back to {}", time(loss.begin)),
        Cause::Overlap => format!("requests for one sector overlap at {}", time(loss.begin)),
    };
    match loss.cpu {
        Some(cpu) => format!("CPU {cpu}: {what}"),
        None => format!("{}: {what}", stream.name),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_duration_has_three_digits() {
        let texts = [0, 999, 1000, 9996, 999_499, 999_500, 12_345_678, 7_200_000_000_000]
            .map(|length| duration(length, TimeUnit::Nanoseconds));
        assert_eq!(
            texts,
            ["0 ns", "999 ns", "1.00 us", "10.0 us", "999 us", "1.00 ms", "12.3 ms", "7200  s"]
        );
    }
}
