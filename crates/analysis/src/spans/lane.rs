//! The open spans of one task, CPU or key, and the ways in which one can leave the stack.

use std::cell::Cell;
use std::sync::Arc;

use tracemill_engine::TaskName;

use super::syscall::LastCall;
use super::wakeup::Sleeper;
use super::{Found, Kind, Loss, Mark, Outer, Sink, Span, Status};

/// A begin or an end.
#[derive(Clone, Copy)]
pub(super) struct Edge {
    pub kind: Kind,
    pub mark: Mark,
    pub tid: i32,
    pub comm: TaskName,
    pub is_selected: bool,
    pub keeps_payload: bool,
}

#[derive(Clone)]
pub(super) struct Reason {
    status: Status,
    loss: Option<Arc<Loss>>,
}

impl From<Status> for Reason {
    fn from(status: Status) -> Self {
        Self { status, loss: None }
    }
}

impl From<Arc<Loss>> for Reason {
    fn from(loss: Arc<Loss>) -> Self {
        Self { status: loss.status(), loss: Some(loss) }
    }
}

/// An open span.
pub(super) struct Frame {
    pub edge: Edge,
    /// An end must have the same, if both have one.
    pub identity: Option<u64>,
    pub depth: u64,
    /// Its end may have been lost here.
    pub doubt: Option<Arc<Loss>>,
    /// It needs no end.
    pub may_not_return: bool,
    /// It is an end that nothing matched, and has this reason unless a span is seen to enclose it.
    pub stray: Option<Reason>,
    /// The time of the spans directly inside it, while that is known.
    inside: Option<u64>,
    /// Of its payload in the stack's bytes.
    pub start: usize,
    pub memo: Cell<Option<u32>>,
}

#[derive(Default)]
pub(super) struct Stack {
    frames: Vec<Frame>,
    bytes: Vec<u8>,
}

/// What lies below a lane's open spans, which is the reason for an end that none of them matches.
pub(super) enum Base {
    Start,
    NewTask,
    Lost(Arc<Loss>),
    Nothing,
}

/// What one family keeps of a lane from event to event.
#[derive(Clone, Copy, Default)]
pub(super) enum Note {
    #[default]
    None,
    Syscall(LastCall),
    Sleeper(Sleeper),
    Requeued,
    /// The least depth of any entry or exit so far.
    Shallowest(u64),
}

pub(super) struct Lane {
    /// Only while spans are open, so that a quiet task takes little room.
    stack: Option<Box<Stack>>,
    pub base: Base,
    /// Of its last event.
    pub time: u64,
    pub cpu: Option<u32>,
    pub note: Note,
    pub has_exited: bool,
}

impl Lane {
    pub fn new(base: Base, time: u64) -> Self {
        Self { stack: None, base, time, cpu: None, note: Note::None, has_exited: false }
    }

    #[inline(always)]
    pub fn frames(&self) -> &[Frame] {
        self.stack.as_ref().map_or(&[], |stack| &stack.frames)
    }
}

/// Stacks that no lane needs now.
pub(super) type Spare = Vec<Box<Stack>>;

/// A lane, while an event changes it.
pub(super) struct Turn<'t, 's> {
    pub lane: &'t mut Lane,
    pub spare: &'t mut Spare,
    pub sink: &'t mut Sink<'s>,
    /// The reason when no loss explains it.
    pub absent: Status,
}

impl Turn<'_, '_> {
    #[inline(always)]
    pub fn depth(&self) -> usize {
        self.lane.frames().len()
    }

    #[inline(always)]
    pub fn top(&self) -> Option<&Frame> {
        self.lane.frames().last()
    }

    #[inline(always)]
    pub fn open(&mut self, edge: &Edge, payload: &[u8], identity: Option<u64>) -> &mut Frame {
        let stack = match &mut self.lane.stack {
            Some(stack) => stack,
            none => none.insert(self.spare.pop().unwrap_or_default()),
        };
        let inside = |outer: &Frame| outer.depth.saturating_add(outer.stray.is_none().into());
        let (start, depth) = (stack.bytes.len(), stack.frames.last().map_or(0, inside));
        if edge.keeps_payload {
            stack.bytes.extend_from_slice(payload);
        }
        // Where a push is seen to have room, the frame is built in place and not copied there.
        while stack.frames.len() == stack.frames.capacity() {
            stack.frames.reserve(1);
        }
        stack.frames.push_mut(Frame {
            edge: *edge,
            identity,
            depth,
            doubt: None,
            may_not_return: false,
            stray: None,
            inside: Some(0),
            start,
            memo: Cell::new(None),
        })
    }

    /// Takes the innermost span off. `give` returns its duration, if that is known.
    #[inline(always)]
    fn pop(&mut self, give: impl FnOnce(&Frame, &[u8], Outer<'_>, &mut Sink<'_>) -> Option<u64>) {
        let Some(stack) = &mut self.lane.stack else { return };
        let Some((frame, outer)) = stack.frames.split_last_mut() else { return };
        let (bytes, payload) = stack.bytes.split_at(frame.start);
        let duration = give(frame, payload, Outer { frames: outer, bytes }, self.sink);
        if let Some(outer) = outer.last_mut() {
            outer.inside = outer.inside.zip(duration).map(|(sum, more)| sum.saturating_add(more));
        }
        stack.bytes.truncate(frame.start);
        if frame.doubt.is_none() && frame.stray.is_none() {
            // It owns nothing, and to drop it would take a copy and a call.
            std::mem::forget(stack.frames.pop());
        } else {
            stack.frames.pop();
        }
        if stack.frames.is_empty() {
            self.spare.extend(self.lane.stack.take());
        }
    }

    /// Completes the innermost span. Without a duration, that is the time since its begin.
    #[inline(always)]
    pub fn close(&mut self, end: &Edge, payload: &[u8], duration: Option<u64>) {
        self.pop(
            #[inline(always)]
            |frame, begin_payload, outer, sink| {
                let Edge { kind, mark, tid, comm, is_selected, .. } = frame.edge;
                let duration = duration.unwrap_or(end.mark.time.saturating_sub(mark.time));
                if is_selected || end.is_selected {
                    let span = Span {
                        kind,
                        status: Status::Complete,
                        loss: None,
                        begin: Some(mark),
                        end: Some(end.mark),
                        tid,
                        comm,
                        depth: frame.depth,
                        duration: Some(duration),
                        self_time: frame.inside.and_then(|inside| duration.checked_sub(inside)),
                    };
                    sink(Found { span: &span, payloads: [begin_payload, payload], outer });
                }
                Some(duration)
            },
        );
    }

    /// Forgets the innermost span, which has turned out to be none.
    pub fn cancel(&mut self) {
        self.pop(|_, _, _, _| Some(0));
    }

    /// Moves the innermost span to the caller.
    pub fn take(&mut self) -> Option<(Edge, Vec<u8>)> {
        let mut taken = None;
        self.pop(|frame, payload, _, _| {
            taken = Some((frame.edge, payload.to_vec()));
            Some(0)
        });
        taken
    }

    /// Gives up all but the `kept` outermost spans. `status` is for those that have no better reason.
    #[inline(always)]
    pub fn abandon(&mut self, kept: usize, status: Status) {
        while self.depth() > kept {
            self.abandon_one(status);
        }
    }

    #[inline(never)]
    pub fn abandon_one(&mut self, status: Status) {
        self.pop(|frame, payload, _, sink| {
            let (side, reason) = match (&frame.stray, &frame.doubt) {
                (Some(reason), _) => (Side::End, reason.clone()),
                _ if frame.may_not_return => (Side::Begin, Status::NoReturn.into()),
                (None, Some(loss)) => (Side::Begin, loss.clone().into()),
                (None, None) => (Side::Begin, status.into()),
            };
            frame.edge.give_alone(side, payload, reason, frame.depth, None, sink);
            None
        });
    }

    /// Gives up what lies inside the span at `index`, which is about to end.
    #[inline(always)]
    pub fn abandon_inside(&mut self, index: usize) {
        while self.depth() > index + 1 {
            if let Some(frames) = self.lane.stack.as_mut().map(|stack| &mut stack.frames)
                && frames[index].doubt.is_none()
                && let Some(Frame { stray: Some(reason), .. }) = frames.last_mut()
            {
                *reason = self.absent.into();
            }
            self.abandon_one(self.absent);
        }
    }

    /// Says that events of the lane may be missing here.
    pub fn doubt(&mut self, loss: Arc<Loss>) {
        let frames = self.lane.stack.iter_mut().flat_map(|stack| stack.frames.iter_mut().rev());
        for frame in frames.take_while(|frame| frame.doubt.is_none()) {
            (frame.doubt, frame.inside) = (Some(loss.clone()), None);
        }
        self.lane.base = Base::Lost(loss);
    }

    /// Says that the span at `index` is still open, whatever was lost.
    pub fn vouch_for(&mut self, index: usize) {
        self.lane.stack.iter_mut().for_each(|stack| stack.frames[index].doubt = None);
    }

    /// Says that the time of the spans inside the innermost is not known.
    pub fn forget_inside(&mut self) {
        if let Some(top) = self.lane.stack.as_mut().and_then(|stack| stack.frames.last_mut()) {
            top.inside = None;
        }
    }

    /// Why an end has no begin, if the lane's open spans say nothing of it.
    pub fn base_reason(&self) -> Reason {
        match &self.lane.base {
            Base::Start => Status::BeforeStart.into(),
            Base::NewTask => Status::NewTask.into(),
            Base::Lost(loss) => loss.clone().into(),
            Base::Nothing => self.absent.into(),
        }
    }

    /// Gives an end that has no begin.
    pub fn orphan(&mut self, end: &Edge, payload: &[u8], reason: Reason) {
        self.orphan_at(end, payload, reason, self.depth() as u64, None);
    }

    #[inline(never)]
    pub fn orphan_at(
        &mut self,
        end: &Edge,
        payload: &[u8],
        reason: Reason,
        depth: u64,
        duration: Option<u64>,
    ) {
        self.forget_inside();
        end.give_alone(Side::End, payload, reason, depth, duration, self.sink);
    }
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Side {
    Begin,
    End,
}

impl Edge {
    pub fn give_alone(
        &self,
        side: Side,
        payload: &[u8],
        Reason { status, loss }: Reason,
        depth: u64,
        duration: Option<u64>,
        sink: &mut Sink<'_>,
    ) {
        let Self { kind, mark, tid, comm, is_selected, .. } = *self;
        let (begin, end, payloads) = match side {
            Side::Begin => (Some(mark), None, [payload, &[]]),
            Side::End => (None, Some(mark), [&[], payload]),
        };
        let span =
            Span { kind, status, loss, begin, end, tid, comm, depth, duration, self_time: None };
        if is_selected {
            sink(Found::new(&span, payloads));
        }
    }
}
