//! What a stretch of time teaches about tasks, so that later ones can be read without it.
//!
//! Whether a statement of a task's name holds depends only on the evidence of the one before. So of
//! the statements about a task, the last of each [`Evidence`], in their order, do what all of them
//! do, whatever was known at first. Stretches can thus be surveyed side by side, and joined later.

use rustc_hash::FxHashMap;
use tracemill_model::{Evidence, Role, Stub};

use crate::lending::Lending;
use crate::tasks::statement;
use crate::{Item, TaskName, Timeline};

/// Runs on a CPU until the stretch says who does.
const AS_BEFORE: i32 = Stub::NO_TID + 1;

/// The index of a source, a task of it, and how its name is known.
pub type Subject = (usize, i32, Evidence);

/// Two are joined by putting the later one's lists after the earlier one's.
#[derive(Clone, Debug, Default)]
pub struct Handover {
    pub names: Vec<(Subject, TaskName)>,
    /// The task that each CPU was left with, if some streams have to borrow that.
    pub running: Vec<(usize, i32)>,
}

/// Makes a [`Handover`] of the items that it is given.
pub struct Witness<'a> {
    timeline: &'a Timeline,
    /// Each with its place in the order.
    names: FxHashMap<Subject, (u64, TaskName)>,
    statements: u64,
    lending: Option<Lending>,
}

impl<'a> Witness<'a> {
    pub fn new(timeline: &'a Timeline) -> Self {
        let mut lending = Lending::new(timeline);
        lending.iter_mut().for_each(|lending| lending.running.fill(AS_BEFORE));
        Self { timeline, names: FxHashMap::default(), statements: 0, lending }
    }

    #[inline]
    pub fn take(&mut self, item: Item<'_>) {
        let mut event = match item {
            Item::Event(event) => event,
            Item::Gap { stream, gap } => {
                return self.lending.iter_mut().for_each(|lending| lending.gap(stream, gap));
            }
        };
        let role = &self.timeline.event_type(event.type_id).role;
        if let Some(lending) = &mut self.lending {
            event.tid = lending.follow(event, role);
        }
        let Role::NamesTasks(namings) = role else { return };
        for naming in namings {
            if let Some((tid, name)) = statement(event, naming) {
                let subject = (self.timeline.source_index(event.stream), tid, naming.evidence);
                self.names.insert(subject, (self.statements, TaskName::new(name)));
                self.statements += 1;
            }
        }
    }

    pub fn finish(self) -> Handover {
        let mut names: Vec<_> = self.names.into_iter().collect();
        names.sort_unstable_by_key(|(_, (place, _))| *place);
        let running = self.lending.into_iter().flat_map(|lending| lending.running).enumerate();
        Handover {
            names: names.into_iter().map(|(subject, (_, name))| (subject, name)).collect(),
            running: running.filter(|(_, tid)| *tid != AS_BEFORE).collect(),
        }
    }
}
