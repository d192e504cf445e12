//! How an end finds its begin among a lane's open spans.

use tracemill_model::{CallEntry, CallExit};

use super::Status;
use super::lane::{Base, Edge, Frame, Note, Side, Turn};

/// An end is sought among so many of the innermost open spans.
const SEARCHED: usize = 1024;
/// Of more unmatched ends in a row, not all can be of earlier spans.
const MOST_STRAYS: usize = 256;
/// A call's own clock readings and its events' times are taken this close, in nanoseconds. No loss
/// is so short.
const CLOCK_SLACK: u64 = 2000;

#[inline(always)]
fn position(frames: &[Frame], identity: Option<u64>) -> Option<usize> {
    for (index, frame) in
        frames.iter().enumerate().skip(frames.len().saturating_sub(SEARCHED)).rev()
    {
        if frame.stray.is_none() && frame.identity.zip(identity).is_none_or(|(own, it)| own == it) {
            return Some(index);
        }
    }
    None
}

impl Turn<'_, '_> {
    /// An end closes the innermost span of its name, and shows that those inside lack their ends.
    #[inline(always)]
    pub fn nest(&mut self, side: Side, edge: &Edge, payload: &[u8], identity: Option<u64>) {
        if side == Side::Begin {
            self.lane.has_exited = false;
            self.open(edge, payload, identity);
        } else if let Some(index) = position(self.lane.frames(), identity) {
            self.abandon_inside(index);
            self.close(edge, payload, None);
        } else {
            self.stray(edge, payload);
        }
    }

    /// Inside open spans, either this end lacks its begin, or it is of an earlier span and they all
    /// lack their ends. Only an end for one of them can tell, so this one waits.
    #[inline(never)]
    fn stray(&mut self, edge: &Edge, payload: &[u8]) {
        let is_certain = self.depth() == 0 || matches!(self.lane.base, Base::Lost(_));
        let reason = if is_certain { self.base_reason() } else { Status::Ambiguous.into() };
        let waiting =
            self.lane.frames().iter().rev().take(SEARCHED).filter(|it| it.stray.is_some());
        match waiting.count() {
            _ if self.depth() == 0 => self.orphan(edge, payload, reason),
            ..MOST_STRAYS => self.open(edge, payload, None).stray = Some(reason),
            _ => self.orphan(edge, payload, self.absent.into()),
        }
    }

    /// The same, but no interrupt's handler runs inside itself.
    #[inline(always)]
    pub fn interrupt(&mut self, side: Side, edge: &Edge, payload: &[u8], identity: Option<u64>) {
        if side == Side::Begin
            && let Some(index) = position(self.lane.frames(), identity)
        {
            self.abandon(index, self.absent);
        }
        self.nest(side, edge, payload, identity);
    }

    /// For spans of which a task has one at a time.
    #[inline(always)]
    pub fn alternate(&mut self, side: Side, edge: &Edge, payload: &[u8], identity: Option<u64>) {
        if side == Side::Begin || position(self.lane.frames(), identity).is_none() {
            self.abandon(0, self.absent);
        }
        self.nest(side, edge, payload, identity);
        self.lane.base = Base::Nothing;
    }

    /// The kernel gives each call its depth, which holds across a loss.
    #[inline(always)]
    pub fn enter_call(&mut self, edge: &Edge, payload: &[u8], call: &CallEntry) {
        let depth = call.depth.read(payload).unwrap_or(0);
        while self.top().is_some_and(|top| top.depth >= depth) {
            self.abandon_one(self.absent);
        }
        self.note_depth(depth);
        self.open(edge, payload, call.function.read(payload)).depth = depth;
    }

    /// Returns whether the task has not been so shallow before. Only then can a call at this depth
    /// have been under way from the start.
    #[inline(always)]
    fn note_depth(&mut self, depth: u64) -> bool {
        let is_new = !matches!(self.lane.note, Note::Shallowest(least) if least <= depth);
        if is_new {
            self.lane.note = Note::Shallowest(depth);
        }
        is_new
    }

    /// An entry from within the time that the exit says the call took can only be the call's own.
    #[inline(always)]
    pub fn exit_call(&mut self, edge: &Edge, payload: &[u8], call: &CallExit, tells_time: bool) {
        let (depth, duration) = (call.depth.read(payload).unwrap_or(0), call.duration(payload));
        while self.top().is_some_and(|top| top.depth > depth) {
            self.abandon_one(self.absent);
        }
        if let Some(top) = self.top().filter(|top| top.depth == depth) {
            let is_proven = |duration: u64| {
                let elapsed = edge.mark.time.checked_sub(top.edge.mark.time);
                tells_time && elapsed.is_some_and(|all| all < duration.saturating_add(CLOCK_SLACK))
            };
            let is_own = top.identity == call.function.read(payload)
                && (top.doubt.is_none() || duration.is_some_and(is_proven));
            match (is_own, duration) {
                (true, Some(_)) => return self.close(edge, payload, duration),
                // Its two clock readings contradict each other.
                (true, None) => {
                    self.abandon_one(Status::Ambiguous);
                    return self.orphan_at(edge, payload, Status::Ambiguous.into(), depth, None);
                }
                (false, _) => self.abandon_one(self.absent),
            }
        }
        let is_outermost = self.note_depth(depth);
        let reason = match (self.top(), &self.lane.base) {
            (Some(outer), _) if outer.doubt.is_none() => self.absent.into(),
            (_, Base::Start | Base::NewTask) if !is_outermost => self.absent.into(),
            _ => self.base_reason(),
        };
        self.orphan_at(edge, payload, reason, depth, duration);
    }
}
