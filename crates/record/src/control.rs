//! Changes to the kernel that are meant to outlast the process.

use std::fs;

use tracemill_engine::CpuList;
use tracemill_model::EventName;

use crate::journal::{self, Journal, writable};
use crate::plan::Plan;
use crate::setup::{self, Setup};
use crate::tracefs::{Tracefs, event_file, failed};
use crate::workload::{Held, Running};
use crate::{Error, Warn, filter, settings};

const LISTS: [&str; 9] = [
    "set_event",
    "set_event_pid",
    "set_event_notrace_pid",
    "set_ftrace_pid",
    "set_ftrace_notrace_pid",
    "set_ftrace_filter",
    "set_ftrace_notrace",
    "set_graph_function",
    "set_graph_notrace",
];
const OPTIONS: [&str; 5] =
    ["stacktrace", "userstacktrace", "func_stack_trace", "event-fork", "function-fork"];

/// Starts tracing and then the plan's command, and leaves both running.
pub fn start(plan: &Plan, warn: Warn) -> Result<Option<Running>, Error> {
    let top = Tracefs::find()?;
    let held = Held::if_any(&plan.command)?;
    let mut setup = Setup::new(&top, plan, held.as_ref().map(Held::pid), warn)?;
    setup.switch(true)?;
    let running = held.map(Held::release).transpose()?;
    setup.journal.forget();
    Ok(running)
}

/// Undoes what killed runs have left.
pub fn clean_up(top: &Tracefs, warn: Warn) {
    drop(Journal::open(top, journal::usual_folder().as_deref(), warn));
}

/// Puts a buffer as it is after a boot, unless a run is recording from it. `size` is in bytes.
pub fn reset_fully(buffer: &Tracefs, size: Option<u64>) -> Result<(), Error> {
    let _lock = setup::lock(buffer, "a reset would spoil its recording")?;
    reset(buffer)?;
    let all = settings::mask(&CpuList(vec![0..=u32::MAX]), &buffer.cpus()?)?;
    let values = [
        ("trace_clock", "local"),
        ("tracing_cpumask", &all),
        ("max_graph_depth", "0"),
        ("tracing_max_latency", "0"),
        ("tracing_on", "1"),
    ];
    if let Some(size) = size {
        buffer.write("buffer_size_kb", &size.div_ceil(1024).to_string())?;
    }
    values.iter().try_for_each(|(file, value)| put(buffer, file, value))
}

/// Ends all tracing into a buffer, and empties it. Its size, clock and CPUs stay.
pub(crate) fn reset(buffer: &Tracefs) -> Result<(), Error> {
    buffer.write("tracing_on", "0")?;
    put(buffer, "current_tracer", "nop")?;
    OPTIONS.iter().try_for_each(|name| put(buffer, &format!("options/{name}"), "0"))?;
    for event in with("triggers", buffer)? {
        // Clearing the file would leave histograms.
        let file = event_file(&event, "trigger");
        let text = buffer.text(&file).unwrap_or_default();
        for trigger in text.lines().filter(|line| !line.starts_with('#')).rev() {
            buffer.append(&file, &format!("!{}", trigger.trim_end_matches(" [active]")))?;
        }
    }
    let functions = buffer.text("set_ftrace_filter").unwrap_or_default();
    for line in functions.lines().filter(|line| line.contains(':') && !line.starts_with(':')) {
        let command = line.split(":count=").next().unwrap_or(line).trim_end_matches(":unlimited");
        buffer.append("set_ftrace_filter", &format!("!{command}"))?;
    }
    LISTS.iter().try_for_each(|list| put(buffer, list, ""))?;
    for event in with("filters", buffer)? {
        put(buffer, &event_file(&event, "filter"), filter::NONE)?;
    }
    buffer.write("trace", "")
}

pub fn remove(instance: &Tracefs) -> Result<(), Error> {
    fs::remove_dir(instance.root()).map_err(failed("remove", instance.root()))
}

/// The events that may have `filters` or `triggers`. Only new kernels list them.
fn with(what: &str, buffer: &Tracefs) -> Result<Vec<EventName>, Error> {
    if let Ok(text) = buffer.text(&format!("show_event_{what}")) {
        let names: Vec<_> =
            text.lines().filter_map(|line| line.split_whitespace().next()).collect();
        return Ok(crate::events::Catalog::parse(&names.join("\n")).events);
    }
    let mut events = Vec::new();
    for system in buffer.folders("events")? {
        let names = buffer.folders(&format!("events/{system}"))?;
        events.extend(names.into_iter().map(|name| EventName { system: system.clone(), name }));
    }
    Ok(events)
}

/// Writes only what exists and differs, as most writes wait for all CPUs.
fn put(buffer: &Tracefs, file: &str, value: &str) -> Result<(), Error> {
    match buffer.text(file) {
        Ok(text) if writable(file, &text) != value => buffer.write(file, value),
        _ => Ok(()),
    }
}
