//! The scopes of `tracemill-probe`.
//!
//! A thread's events are all in one stream, so only that stream's losses cast doubt. An end says how
//! long its scope lasted, which proves its begin. And where a history starts, or goes on after a gap,
//! an event for each open scope says when that began.

use tracemill_engine::Timeline;
use tracemill_model::{IntField, TypeId};

use super::lane::{Base, Edge, Frame, Turn};
use super::name::{Name, digest, int};
use super::plan::{Action, Family, Meaning};
use super::{Kind, Mark, Status};

/// An end is sought among so many of the innermost open scopes.
const SEARCHED: usize = 1024;

#[derive(Clone, Copy)]
pub(super) enum Part {
    Begin,
    /// Each has the time since the begin.
    End(IntField),
    Open(IntField),
}

/// The scope's name, and which of its events a type is.
pub(super) fn part(timeline: &Timeline, id: TypeId) -> Option<(String, Part)> {
    let name = timeline.event_name(id);
    let (_, suffix) =
        name.name.rsplit_once('_').filter(|it| ["begin", "end", "open"].contains(&it.1))?;
    let event_type = timeline.event_type(id);
    event_type.context.fields.iter().find(|field| field.name == "scope_depth")?;
    let part = match suffix {
        "begin" => Part::Begin,
        "end" => Part::End(int(event_type, &["duration"])?),
        _ => Part::Open(int(event_type, &["elapsed"])?),
    };
    let mut name = name.to_string();
    name.truncate(name.len() - suffix.len() - 1);
    Some((name, part))
}

pub(super) fn meaning<'a>(timeline: &Timeline, id: TypeId) -> Option<Meaning<'a>> {
    let (name, part) = part(timeline, id)?;
    let action = Action::Scope(part, digest(name.as_bytes()));
    Some(Meaning { kind: Kind::Scope, family: Family::Scope, action, name: Name::Fixed(name) })
}

impl Turn<'_, '_> {
    /// The lane is a stream's. `name` is a digest.
    #[inline(always)]
    pub fn scope(&mut self, part: Part, name: u64, edge: &Edge, payload: &[u8]) {
        // A ring gets another thread when its own is dead, and another name after `exec`.
        if self
            .top()
            .is_some_and(|it| it.edge.tid != edge.tid || it.edge.comm.get() != edge.comm.get())
        {
            self.abandon(0, Status::NoReturn);
            self.lane.base = Base::Start;
        }
        let (Part::End(since) | Part::Open(since)) = part else {
            self.abandon_doubted();
            self.open(edge, payload, Some(name));
            return;
        };
        let since = since.read(payload).unwrap_or(0);
        let begin = edge.mark.time.saturating_sub(since);
        let is_own = |frame: &Frame| frame.edge.mark.time == begin && frame.identity == Some(name);
        let inside = self.lane.frames().iter().rev().take(SEARCHED).position(is_own);
        match (part, inside) {
            (Part::Open(_), Some(inside)) => self.vouch_for(self.depth() - 1 - inside),
            (Part::Open(_), None) => {
                self.abandon_doubted();
                self.open(
                    &Edge { mark: Mark { time: begin, ..edge.mark }, ..*edge },
                    payload,
                    Some(name),
                );
                self.forget_inside();
            }
            (_, Some(0)) => self.close(edge, payload, None),
            (_, Some(inside)) => self.close_outer(inside, edge, payload),
            (_, None) => {
                self.orphan_at(edge, payload, self.base_reason(), self.depth() as u64, Some(since))
            }
        }
    }

    /// Those that were not listed after a gap have ended in it.
    #[inline(always)]
    fn abandon_doubted(&mut self) {
        while self.top().is_some_and(|top| top.doubt.is_some()) {
            self.abandon_one(Status::Gap);
        }
    }

    /// A program may end a scope before those that it began later. They stay open.
    #[cold]
    fn close_outer(&mut self, inside: usize, edge: &Edge, payload: &[u8]) {
        let mut later = Vec::new();
        for _ in 0..inside {
            match self.top().map(|top| (top.doubt.is_some(), top.identity)) {
                Some((false, name)) => later.extend(self.take().map(|taken| (taken, name))),
                _ => self.abandon_one(Status::Gap),
            }
        }
        self.forget_inside();
        self.close(edge, payload, None);
        for ((edge, payload), name) in later.into_iter().rev() {
            self.forget_inside();
            self.open(&edge, &payload, name);
            self.forget_inside();
        }
    }
}
