//! What perf calls an event.

use tracemill_perf::{Attr, PerfData, feature, record};

/// One for each attribute.
pub(super) fn event_names(trace: &PerfData) -> Vec<String> {
    let is_unheeded = names_come_too_early(trace);
    let name = |(index, attr): (usize, &Attr)| {
        let of_format = || trace.format(index).map(|it| format!("{}:{}", it.system, it.name));
        let recorded = attr.standard_name().filter(|_| is_unheeded).or(attr.name.clone());
        let known = recorded.or_else(of_format).or_else(|| attr.standard_name());
        known.unwrap_or_else(|| unknown(attr))
    };
    trace.description().attrs.iter().enumerate().map(name).collect()
}

/// Some recorders began a pipe with the names. perf has no events to give them to yet.
fn names_come_too_early(trace: &PerfData) -> bool {
    let Some(mut feed) = trace.feed(0).filter(|_| trace.description().header.is_pipe) else {
        return false;
    };
    while let Some(Ok(run)) = feed.next_run() {
        for (_, record) in run.records() {
            if record.kind != record::HEADER_FEATURE {
                return false;
            } else if record.body().u64() == Some(feature::EVENT_DESC) {
                return true;
            }
        }
    }
    false
}

fn unknown(attr: &Attr) -> String {
    let config = if attr.config == 0 { "0".to_owned() } else { format!("{:#x}", attr.config) };
    match attr.kind {
        0 => "unknown-hardware".to_owned(),
        Attr::SOFTWARE => "unknown-software".to_owned(),
        Attr::TRACEPOINT => format!("unknown tracepoint id={config}"),
        kind => format!("unknown event PMU={kind} config={config}"),
    }
}
