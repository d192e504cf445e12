//! What to trace, and for how long.

use std::ffi::OsString;
use std::time::Duration;

use tracemill_engine::CpuList;

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Plan {
    /// The top buffer, if it is one of them, comes first.
    pub buffers: Vec<BufferPlan>,
    pub command: Vec<OsString>,
    /// Applies to the first buffer.
    pub stop: Stop,
    /// Leave the events in the kernel until the end, or until SIGUSR1.
    pub is_snapshot: bool,
    /// Save what turns the clock's readings into the time of day.
    pub saves_date: bool,
    /// Also of events that are not enabled at the start.
    pub saves_all_formats: bool,
    pub ignores_missing_events: bool,
    /// Leave the kernel set up, with tracing off.
    pub keeps_setup: bool,
    /// How many names the kernel's own table is to hold.
    pub task_names: Option<u32>,
}

#[derive(Clone, Debug, Default, PartialEq)]
pub struct BufferPlan {
    pub place: Place,
    pub tasks: Tasks,
    /// Later ones override earlier ones.
    pub events: Vec<EventChoice>,
    pub tracer: Option<String>,
    /// These three are the kernel's globs for functions.
    pub functions: Vec<String>,
    pub skipped_functions: Vec<String>,
    pub graph_roots: Vec<String>,
    pub graph_depth: Option<u32>,
    /// Files of tracefs's `options`.
    pub options: Vec<(String, bool)>,
    pub cpus: Option<CpuList>,
    pub clock: Option<String>,
    /// In bytes, for each CPU.
    pub size: Option<u64>,
    pub sub_buffer_size: Option<u64>,
    /// It must get what is written to the top `trace_marker`.
    pub has_markers: bool,
}

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub enum Place {
    /// An instance for this run alone, or the top buffer where the kernel needs it and it is idle.
    #[default]
    Private,
    /// This instance, or with no name the top buffer. It is reset first, or made.
    Named(String),
}

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct EventChoice {
    pub pattern: String,
    /// All must hold.
    pub filters: Vec<String>,
    pub triggers: Vec<String>,
    pub is_excluded: bool,
}

/// With no pids, and without the command's, all tasks are traced but the recorder's.
///
/// A run with no command ends with the last of the pids, if each of its buffers has some.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Tasks {
    pub pids: Vec<u32>,
    /// The pids stand for all threads of their processes.
    pub are_processes: bool,
    pub has_command: bool,
    pub has_children: bool,
    pub has_recorder: bool,
}

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Stop {
    pub duration: Option<Duration>,
    pub on_loss: bool,
    /// Events in a second, on all CPUs together.
    pub on_rate: Option<u64>,
    /// Each has at most one filter.
    pub on_events: Vec<EventChoice>,
    /// How long to go on after one of the three conditions is met.
    pub after: Duration,
}

impl EventChoice {
    pub fn new(pattern: &str) -> Self {
        Self { pattern: pattern.to_owned(), ..Self::default() }
    }

    /// `EVENT` or `EVENT: FILTER`, where the event may have a colon of its own.
    pub fn with_condition(text: &str) -> Self {
        let is_name = |c: char| c.is_alphanumeric() || "_-*?/:[]{},".contains(c);
        let text = text.trim();
        let word = &text[..text.find(|c| !is_name(c)).unwrap_or(text.len())];
        let (pattern, filter) = match (&text[word.len()..], word.rsplit_once(':')) {
            ("", _) => (word.trim_end_matches(':'), ""),
            (rest, _) if rest.trim_start().starts_with(':') => (word, &rest.trim_start()[1..]),
            (_, Some((pattern, _))) => (pattern, &text[pattern.len() + 1..]),
            (_, None) => (text, ""),
        };
        let filter = Some(filter.trim().to_owned()).filter(|filter| !filter.is_empty());
        Self { filters: filter.into_iter().collect(), ..Self::new(pattern) }
    }

    pub fn is_marker(&self) -> bool {
        ["print", "ftrace:print", "ftrace/print"].contains(&&*self.pattern)
    }

    pub(crate) fn filter(&self) -> Option<String> {
        match &self.filters[..] {
            [] => None,
            [only] => Some(only.clone()),
            several => Some(format!("({})", several.join(") && ("))),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_condition_is_split_at_the_colon_before_its_filter() {
        for (text, pattern, filter) in [
            ("kvm:kvm_exit", "kvm:kvm_exit", None),
            ("kvm_exit:", "kvm_exit", None),
            ("kvm:kvm_exit: isa == 1", "kvm:kvm_exit", Some("isa == 1")),
            ("kvm:kvm_exit:isa==1", "kvm:kvm_exit", Some("isa==1")),
            ("kvm/kvm_exit : (isa == 1)", "kvm/kvm_exit", Some("(isa == 1)")),
            ("print: buf ~ \"a: *\"", "print", Some("buf ~ \"a: *\"")),
        ] {
            let choice = EventChoice::with_condition(text);
            assert_eq!((&*choice.pattern, choice.filter().as_deref()), (pattern, filter), "{text}");
        }
    }
}
