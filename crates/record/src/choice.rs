//! From patterns to the events that a buffer records, each with its filter.

use std::collections::{BTreeMap, BTreeSet};

use tracemill_model::EventName;

use crate::events::Catalog;
use crate::filter::{self, Rejected};
use crate::journal::Journal;
use crate::plan::EventChoice;
use crate::tracefs::{Tracefs, event_file};
use crate::{Error, Warn};

/// Events and their filters.
pub(crate) type Filtered = BTreeMap<EventName, Option<String>>;

/// What `trace_marker` writes. It takes triggers, but cannot be enabled or filtered.
pub(crate) fn marker() -> EventName {
    EventName { system: "ftrace".to_owned(), name: "print".to_owned() }
}

pub(crate) struct Chooser<'a> {
    pub catalog: &'a Catalog,
    pub buffer: &'a Tracefs,
    pub journal: &'a mut Journal,
    pub ignores_missing: bool,
    pub warn: Warn,
}

impl Chooser<'_> {
    pub fn recorded(&mut self, choices: &[EventChoice]) -> Result<Filtered, Error> {
        let mut chosen = Filtered::new();
        for choice in choices {
            let (found, unsuited) = match choice.is_marker() {
                true if choice.filter().is_some() => {
                    return Err(Error::new("the kernel cannot filter markers; leave out that -f"));
                }
                true => ([(marker(), None)].into(), Vec::new()),
                false => self.resolve(choice)?,
            };
            for event in found.keys() {
                for trigger in &choice.triggers {
                    self.journal.add_trigger(
                        self.buffer,
                        &event_file(event, "trigger"),
                        trigger,
                    )?;
                }
            }
            if choice.is_excluded {
                chosen.retain(|event, _| !found.contains_key(event));
                continue;
            }
            if let Some(first) = unsuited.first() {
                (self.warn)(&format!(
                    "the filter for `{}` does not suit {} of its events, such as {first}; they are \
                     recorded without it",
                    choice.pattern,
                    unsuited.len()
                ));
            }
            // Naming an event again does not take its filter away.
            for (event, filter) in found.into_iter().chain(unsuited.into_iter().map(|e| (e, None)))
            {
                let slot = chosen.entry(event).or_default();
                *slot = filter.or(slot.take());
            }
        }
        Ok(chosen)
    }

    /// The events that stop the run.
    pub fn watched(&mut self, choices: &[EventChoice]) -> Result<Filtered, Error> {
        let mut watched = Filtered::new();
        for choice in choices {
            let found = if choice.is_marker() {
                [(marker(), choice.filter())].into()
            } else {
                self.resolve(choice)?.0
            };
            widen(&mut watched, &found);
        }
        Ok(watched)
    }

    /// The events that the choice's filter suits, and those that it does not.
    fn resolve(&mut self, choice: &EventChoice) -> Result<(Filtered, Vec<EventName>), Error> {
        let events = if self.ignores_missing {
            self.catalog.find(&choice.pattern)?
        } else {
            self.catalog.matching(&choice.pattern)?
        };
        let (text, mut suited, mut unsuited) = (choice.filter(), Filtered::new(), Vec::new());
        let mut first_error = None;
        for event in events {
            if let Some(text) = &text {
                self.journal.save(self.buffer, &event_file(&event, "filter"))?;
                match filter::set(self.buffer, &event, text) {
                    Ok(()) => {}
                    Err(Rejected::Failed(error)) => return Err(error),
                    Err(Rejected::Invalid(error)) => {
                        first_error.get_or_insert(error);
                        unsuited.push(event);
                        continue;
                    }
                }
            }
            suited.insert(event, text.clone());
        }
        first_error.filter(|_| suited.is_empty()).map_or(Ok((suited, unsuited)), Err)
    }

    pub fn enable(&mut self, events: &Filtered) -> Result<(), Error> {
        for (event, text) in events.iter().filter(|(event, _)| **event != marker()) {
            let text = text.as_deref().unwrap_or(filter::NONE);
            self.journal.set(self.buffer, &event_file(event, "filter"), text)?;
        }
        self.journal.save(self.buffer, "set_event")?;
        let lines = lines(self.catalog, events);
        lines.iter().try_for_each(|line| self.buffer.append("set_event", line))
    }
}

/// Makes `events` let through all that `more` does.
pub(crate) fn widen(events: &mut Filtered, more: &Filtered) {
    for (event, filter) in more {
        let either = |old: &mut Option<String>| {
            *old = old.take().zip(filter.as_ref()).map(|(old, new)| format!("({old}) || ({new})"));
        };
        events.entry(event.clone()).and_modify(either).or_insert(filter.clone());
    }
}

/// What to write to `set_event`. The kernel walks all its events for each line.
fn lines(catalog: &Catalog, events: &Filtered) -> BTreeSet<String> {
    let (chosen, left_out): (Vec<_>, Vec<_>) =
        catalog.events.iter().partition(|event| events.contains_key(event));
    let in_part: BTreeSet<_> = left_out.iter().map(|event| &event.system).collect();
    let line = |event: &&EventName| {
        let name = if in_part.contains(&event.system) { &event.name } else { "*" };
        format!("{}:{name}", event.system)
    };
    chosen.iter().map(line).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_whole_system_takes_one_line_and_stop_events_widen_filters() {
        let catalog = Catalog::parse("a:x\na:y\nb:x\nb:y\n");
        let some = |filters: [Option<&str>; 3]| -> Filtered {
            catalog.events.iter().cloned().zip(filters.map(|f| f.map(str::to_owned))).collect()
        };
        let mut events = some([Some("p"), Some("p"), None]);
        assert_eq!(Vec::from_iter(lines(&catalog, &events)), ["a:*", "b:x"]);
        widen(&mut events, &some([Some("q"), None, Some("q")]));
        assert_eq!(events, some([Some("(p) || (q)"), None, None]));
    }
}
