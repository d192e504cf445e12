//! The open spans around one that has just ended.

use std::cell::Cell;

use super::lane::{Edge, Frame};
use super::{Found, Span, Status};

#[derive(Clone, Copy, Default)]
pub struct Outer<'a> {
    pub(super) frames: &'a [Frame],
    /// Their begins' payloads.
    pub(super) bytes: &'a [u8],
}

/// A span that has not ended yet.
#[derive(Clone, Copy)]
pub struct Enclosing<'a> {
    frame: &'a Frame,
    payload: &'a [u8],
}

impl<'a> Outer<'a> {
    /// The innermost first.
    #[inline(always)]
    pub fn spans(self) -> impl Iterator<Item = Enclosing<'a>> {
        let mut rest = self.bytes;
        self.frames.iter().rev().filter_map(move |frame| {
            let payload;
            (rest, payload) = rest.split_at(frame.start);
            frame.stray.is_none().then_some(Enclosing { frame, payload })
        })
    }
}

impl<'a> Enclosing<'a> {
    pub fn begin(self) -> u64 {
        self.frame.edge.mark.time
    }

    pub fn depth(self) -> u64 {
        self.frame.depth
    }

    /// It may have ended unseen.
    pub(crate) fn is_in_doubt(self) -> bool {
        self.frame.doubt.is_some()
    }

    /// For what a sink has worked out about it.
    pub(crate) fn memo(self) -> &'a Cell<Option<u32>> {
        &self.frame.memo
    }

    /// Shows it as it would be given if the trace ended here.
    pub(crate) fn show<T>(self, look: impl FnOnce(Found<'_>) -> T) -> T {
        let Edge { kind, mark, tid, comm, .. } = self.frame.edge;
        let span = Span {
            kind,
            status: Status::OpenAtEnd,
            loss: None,
            begin: Some(mark),
            end: None,
            tid,
            comm,
            depth: self.frame.depth,
            duration: None,
            self_time: None,
        };
        look(Found::new(&span, [self.payload, &[]]))
    }
}
