//! What all trace formats have in common: streams of timestamped bytes, a table that says what
//! the bytes mean, and notes on what was lost. A format implements [`Source`]; nothing here does I/O.

mod block;
mod compound;
mod digits;
mod event;
mod field;
mod loss;
mod memo;
mod omissions;
mod room;
mod safe_text;
mod source;
mod stack;
mod text;
mod time_base;

pub use block::{Block, Stub};
pub use compound::{Choice, IntStyle, Label, List};
pub use digits::Billions;
pub use event::{
    CallEntry, CallExit, Context, EventName, EventType, Evidence, LeafMessage, Message, Naming,
    Role, Scratch, Shortfall, TaskNaming, TypeId,
};
pub use field::{
    ByteOrder, CpuSet, Extent, Field, FieldKind, IntField, IntList, IntType, Value, until_nul,
};
pub use loss::{Fault, FaultKind, Gap, GapCause};
pub use memo::{Memo, Memoised, Topic};
pub use omissions::Omissions;
pub use room::{Phrase, Room};
pub use safe_text::{acts_on_terminal, printable};
pub use source::{
    Account, Assistant, Buffer, Clock, Coverage, Cursor, Fact, Source, Stream, TimeUnit,
};
pub use stack::{Frame, Stack};
pub use text::{Piece, Text};
pub use time_base::TimeBase;
