//! What perf calls an event.

use tracemill_perf::{Attr, PerfData};

/// One for each attribute.
pub(super) fn event_names(trace: &PerfData) -> Vec<String> {
    let name = |(index, attr): (usize, &Attr)| {
        let of_format = || trace.format(index).map(|it| format!("{}:{}", it.system, it.name));
        let known = attr.name.clone().or_else(of_format).or_else(|| attr.standard_name());
        known.unwrap_or_else(|| unknown(attr))
    };
    trace.description().attrs.iter().enumerate().map(name).collect()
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
