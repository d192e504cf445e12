//! `-F 'EVENT,SYSTEM/EVENT: CONDITION'`, in libtraceevent's syntax.

mod condition;
mod parse;

use std::sync::Arc;

pub(super) use condition::{Condition, Facts};
use parse::Expression;
use regex::bytes::Regex;
use tracemill_model::{EventName, EventType, printable};
use tracemill_tracefmt::Kernel;

use super::posix_regex::{compile_whole, matches_either_part};

pub(super) struct Filter {
    /// Patterns for a system, if one is given, and a name.
    events: Vec<(Option<Regex>, Regex)>,
    expression: Option<Expression>,
    pub hides: bool,
}

impl Filter {
    /// Each pattern must match one of `names`.
    pub fn parse(text: &str, hides: bool, names: &[EventName]) -> Result<Self, String> {
        let (patterns, condition) = text.split_once(':').unwrap_or((text, ""));
        let parse = || {
            let mut events = Vec::new();
            for pattern in patterns.split(',') {
                let (system, name) = pattern
                    .split_once('/')
                    .map_or((None, pattern), |(system, name)| (Some(system), name));
                let event = (system.map(compile_whole).transpose()?, compile_whole(name)?);
                if !names.iter().any(|name| matches(&event, name)) {
                    return Err(format!(
                        "no event matches `{}`; -E lists them",
                        printable(pattern.trim())
                    ));
                }
                events.push(event);
            }
            let expression = Some(condition.trim())
                .filter(|text| !text.is_empty())
                .map(parse::parse)
                .transpose()?;
            Ok(Self { events, expression, hides })
        };
        parse().map_err(|cause| format!("-F '{}': {cause}", printable(text)))
    }

    /// What `--pid` stands for.
    pub fn of_tasks(pids: &[i32], names: &[EventName]) -> Result<Self, String> {
        let tests: Vec<_> = pids
            .iter()
            .map(|pid| format!("common_pid=={pid}||pid=={pid}||next_pid=={pid}"))
            .collect();
        Self::parse(&format!(".*:{}", tests.join("||")), false, names)
    }

    /// `None` if the filter is not about this type.
    pub fn compile<'a>(
        &self,
        name: &EventName,
        event_type: &'a EventType,
        kernel: &'a Arc<Kernel>,
    ) -> Option<Condition<'a>> {
        let compile = |expression| Condition::new(expression, event_type, kernel);
        self.events
            .iter()
            .any(|event| matches(event, name))
            .then(|| self.expression.as_ref().map_or(Condition::Number(1), compile))
    }
}

fn matches((system, event): &(Option<Regex>, Regex), name: &EventName) -> bool {
    match system {
        Some(system) => {
            system.is_match(name.system.as_bytes()) && event.is_match(name.name.as_bytes())
        }
        None => matches_either_part(event, name),
    }
}
