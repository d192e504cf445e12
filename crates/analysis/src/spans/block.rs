//! Block requests, from their issue to a driver to their completion.
//!
//! The events have no id, so a request is known by its device, operation and next sector.

use std::sync::Arc;

use tracemill_model::{EventType, FieldKind, IntField, Value};

use super::lane::{Edge, Note};
use super::name::int;
use super::track::{Owner, Running, Track};
use super::{Cause, Loss, Sink};

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Stage {
    Issue,
    Requeue,
    Complete,
}

#[derive(Clone, Copy)]
pub(super) enum Operation {
    Read,
    Write,
    Discard,
    Flush,
    Other,
}

impl Operation {
    pub fn name(self) -> &'static str {
        ["read", "write", "discard", "flush", "other"][self as usize]
    }
}

#[derive(Clone)]
pub(super) struct Request {
    device: IntField,
    sector: IntField,
    sectors: IntField,
    flags: FieldKind,
}

impl Request {
    pub fn new(event_type: &EventType) -> Option<Self> {
        Some(Self {
            device: int(event_type, &["dev"])?,
            sector: int(event_type, &["sector"])?,
            sectors: int(event_type, &["nr_sector"])?,
            flags: event_type.field("rwbs")?.kind.clone(),
        })
    }

    pub fn device(&self, payload: &[u8]) -> u64 {
        self.device.read(payload).unwrap_or(0)
    }

    pub fn operation(&self, payload: &[u8]) -> Operation {
        match self.flags.read(payload) {
            // A first `F` before an operation asks for a flush ahead of it.
            Value::Text([b'R', ..] | [b'F', b'R', ..]) => Operation::Read,
            Value::Text([b'W', ..] | [b'F', b'W', ..]) => Operation::Write,
            Value::Text([b'D', ..] | [b'F', b'D', ..]) => Operation::Discard,
            Value::Text([b'F', ..]) => Operation::Flush,
            // LTTng has a bit for each.
            Value::Unsigned(bits) if bits & 1 != 0 => Operation::Write,
            Value::Unsigned(bits) if bits & 2 != 0 => Operation::Discard,
            Value::Unsigned(bits) if bits & 4 != 0 => Operation::Read,
            Value::Unsigned(bits) if bits & 0x100 != 0 => Operation::Flush,
            _ => Operation::Other,
        }
    }

    /// Tells devices and operations apart.
    pub fn label(&self, payload: &[u8]) -> u64 {
        self.device(payload) << 8 | self.operation(payload) as u64
    }

    pub fn take(
        &self,
        stage: Stage,
        edge: &Edge,
        payload: &[u8],
        track: &mut Track,
        sink: &mut Sink<'_>,
    ) {
        let [sector, sectors] = [self.sector, self.sectors].map(|it| it.read(payload).unwrap_or(0));
        // The sector of a request with no data means nothing.
        let is_empty = sectors == 0 || matches!(self.operation(payload), Operation::Other);
        let owner_at = |sector| Owner::Key([self.label(payload), sector]);
        let (owner, running) =
            (owner_at(if is_empty { u64::MAX } else { sector }), &Running::default());
        let (mut turn, mut rest) = (track.enter(&owner, &edge.mark, running, sink), None);
        let was_requeued = matches!(std::mem::take(&mut turn.lane.note), Note::Requeued);
        match (stage, turn.top()) {
            (Stage::Requeue, _) => turn.lane.note = Note::Requeued,
            (Stage::Issue, Some(_)) if was_requeued => {}
            (Stage::Issue, _) => {
                // The frame's identity is how much is left to complete.
                turn.open(edge, payload, Some(sectors));
                if turn.depth() > 1 {
                    turn.doubt(Arc::new(Loss::at(&edge.mark, Cause::Overlap)));
                }
            }
            // A write that needs a flush is completed once more after it, with no sectors.
            (Stage::Complete, None) if sectors == 0 => {}
            (Stage::Complete, None) => turn.orphan(edge, payload, turn.base_reason()),
            (Stage::Complete, Some(top)) if top.doubt.is_some() => {
                turn.abandon_one(turn.absent);
                turn.orphan(edge, payload, turn.base_reason());
            }
            (Stage::Complete, Some(top)) => {
                match top.identity.and_then(|left| left.checked_sub(sectors)) {
                    Some(left @ 1..) if !is_empty => rest = turn.take().map(|begin| (begin, left)),
                    _ => turn.close(edge, payload, None),
                }
            }
        }
        track.leave(owner, sink);
        if let Some(((begin, begin_payload), left)) = rest {
            let mut turn =
                track.enter(&owner_at(sector.wrapping_add(sectors)), &edge.mark, running, sink);
            turn.open(&begin, &begin_payload, Some(left));
            // A driver that has done only a part may be given the rest anew.
            turn.lane.note = Note::Requeued;
            if turn.depth() > 1 {
                turn.doubt(Arc::new(Loss::at(&edge.mark, Cause::Overlap)));
            }
        }
    }
}
