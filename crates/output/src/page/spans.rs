//! The data of the page's table of spans, with each name's histogram and slowest spans.

use serde_json::{Value as Json, json};
use tracemill_analysis::check::Survey;
use tracemill_analysis::spans::{Plan, Row, Span, Summary};
use tracemill_model::TimeUnit;

use super::shown;
use super::timeline::offset;
use crate::spans::{describe_loss, reason, row_name, span_cpus, span_task, span_times};

/// Of each kind: those with the largest totals.
const MOST_NAMES: usize = 300;

fn slow_span(plan: &Plan<'_>, span: &Span, survey: &Survey<'_>) -> Option<Json> {
    let (begin, end) = span.begin.zip(span.end)?;
    Some(json!({
        "duration": span.duration,
        "task": span_task(span),
        "cpus": span_cpus(span),
        "flags": span_times(span, plan.timeline),
        "times": [offset(survey, begin.time), offset(survey, end.time)],
    }))
}

fn row(plan: &Plan<'_>, row: &Row, survey: &Survey<'_>) -> Json {
    let (all, counts) = (&row.durations, row.durations.by_magnitude());
    let used = counts.iter().rposition(|count| *count > 0).map_or(0, |last| last + 1);
    let known = |figure: u64| (all.count > 0).then_some(figure);
    json!({
        "name": shown(row_name(row).as_bytes()),
        "ticks": row.unit == TimeUnit::Ticks,
        "count": all.count,
        "total": known(all.total),
        "self": known(row.self_time).filter(|time| *time > 0 || !row.lacks_self_time),
        "selfIsLeast": row.lacks_self_time,
        "p50": all.percentile(50),
        "p99": all.percentile(99),
        "max": known(all.max),
        "unpaired": row.unpaired,
        "histogram": counts[..used],
        "slowest": row.slowest.iter().filter_map(|it| slow_span(plan, it, survey)).collect::<Json>(),
    })
}

pub(super) fn to_json(plan: &Plan<'_>, summary: &Summary, survey: &Survey<'_>) -> Json {
    let kinds = summary.rows.chunk_by(|one, other| one.kind == other.kind).map(|rows| {
        json!({
            "kind": rows[0].kind.name(),
            "count": rows.iter().map(|row| row.durations.count).sum::<u64>(),
            "rows": rows.iter().take(MOST_NAMES).map(|it| row(plan, it, survey)).collect::<Json>(),
            "unlisted": rows.len().saturating_sub(MOST_NAMES),
        })
    });
    let unpaired = summary.unpaired.iter().map(|(status, unpaired)| {
        let loss = unpaired.loss.as_ref().map(|loss| describe_loss(loss, plan.timeline));
        json!({
            "status": status.name(),
            "count": unpaired.count,
            "reason": reason(*status),
            "first": loss.map(|text| shown(text.as_bytes())),
        })
    });
    json!({ "kinds": kinds.collect::<Json>(), "unpaired": unpaired.collect::<Json>() })
}
