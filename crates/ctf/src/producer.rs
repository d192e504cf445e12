//! What is known of the tracer that wrote a trace, from the trace's environment.

use tracemill_ctf_metadata::{EnvironmentValue, TraceClass};

pub(crate) fn environment(class: &TraceClass, key: &str) -> Option<String> {
    class.environment.get(key).map(|value| match value {
        EnvironmentValue::Integer(number) => number.to_string(),
        EnvironmentValue::Text(text) => text.clone(),
    })
}

/// As many of its three parts as are stated.
fn version(class: &TraceClass) -> Vec<u64> {
    let keys = ["tracer_major", "tracer_minor", "tracer_patch", "tracer_patchlevel"];
    keys.iter().filter_map(|key| environment(class, key)?.parse().ok()).take(3).collect()
}

pub(crate) fn name(class: &TraceClass) -> Option<String> {
    let version: Vec<_> = version(class).iter().map(u64::to_string).collect();
    Some(
        format!("{} {}", environment(class, "tracer_name")?, version.join("."))
            .trim_end()
            .to_owned(),
    )
}

/// The format does not say what a stream's first sequence number is.
pub(crate) fn numbers_packets_from_zero(class: &TraceClass) -> bool {
    reads_kernel_clock(class) || environment(class, "tracer_name").as_deref() == Some("barectf")
}

/// Whether its clock named `monotonic` is the kernel's.
pub(crate) fn reads_kernel_clock(class: &TraceClass) -> bool {
    environment(class, "tracer_name")
        .is_some_and(|name| name.starts_with("lttng") || name == "tracemill-probe")
}

pub(crate) fn is_of_one_process(class: &TraceClass) -> bool {
    environment(class, "tracer_buffering_scheme").as_deref() == Some("pid")
        || class.environment.contains_key("vpid")
}

/// Whether a packet's last events may be later than its stated end.
pub(crate) fn ends_packets_early(class: &TraceClass) -> bool {
    match (environment(class, "tracer_name").as_deref(), &version(class)[..]) {
        (_, []) => false,
        (Some("lttng-modules"), [2, 9, patch]) => *patch < 13,
        (Some("lttng-modules"), [2, 10, patch]) => *patch < 10,
        (Some("lttng-modules" | "lttng-ust"), version) => version < &[2, 11][..],
        _ => false,
    }
}
