//! A place in a program that records an event.
//!
//! A site asks once whether it is selected, and keeps the answer. Nothing keeps a site's address, so
//! the library that holds it may be unloaded at any time.

#![expect(unsafe_code, reason = "C programs pass the same structure")]

use std::ffi::CStr;
use std::marker::PhantomData;
use std::slice;
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};

use tracemill_probe_buffer::{Description, Kind, Level, OpenScope, Payload, Stray, Value};

use crate::field::RawField;
use crate::recording::Recording;
use crate::start;

const OFF: u64 = 0;
const UNASKED: u64 = 1;
const SELECTED: u64 = 2;
/// Its type's id is in the low 16 bits of the state. The others have the [`signature`].
const DESCRIBED: u64 = 1 << 16;
/// In place of that, if the table of types had no room.
const UNDESCRIBED: u64 = 1 << 17;

/// The C header's `struct tracemill_site`.
#[doc(hidden)]
#[repr(C)]
pub struct Site {
    state: AtomicU64,
    name: *const u8,
    /// 0 if the name ends with a NUL.
    name_len: u32,
    level: u32,
}

// SAFETY: the name is constant.
unsafe impl Sync for Site {}

impl Site {
    #[expect(clippy::cast_possible_truncation, reason = "the length is checked")]
    pub const fn new(level: Level, name: &'static str, fields: usize) -> Self {
        assert!(fields <= Description::MOST_FIELDS, "an event has at most 64 fields");
        assert!(!name.is_empty(), "an event needs a name");
        assert!(name.len() <= Description::LONGEST_NAME, "a name has at most 1024 bytes");
        let (name, name_len) = (name.as_ptr(), name.len() as u32);
        Self { state: AtomicU64::new(UNASKED), name, name_len, level: level as u32 }
    }

    #[inline(always)]
    pub fn is_on(&self) -> bool {
        let state = self.state.load(Relaxed);
        state != OFF && {
            std::hint::cold_path();
            state != UNASKED || self.ask()
        }
    }

    /// Whether it is selected.
    #[cold]
    pub fn ask(&self) -> bool {
        let Some(recording) = start::settled() else { return false };
        let is_on =
            recording.is_some_and(|it| it.buffer.selection().takes(self.name(), self.level()));
        _ = self.state.compare_exchange(
            UNASKED,
            if is_on { SELECTED } else { OFF },
            Relaxed,
            Relaxed,
        );
        is_on
    }

    /// One copy for each number of fields, whose loops are unrolled.
    #[inline(never)]
    pub fn event<const N: usize>(&self, fields: &[RawField<'_>; N]) {
        self.event_of(fields);
    }

    #[inline(never)]
    pub fn begin<const N: usize>(&self, fields: &[RawField<'_>; N]) -> RawScope {
        self.begin_of(fields)
    }

    #[inline(always)]
    pub fn event_of(&self, fields: &[RawField<'_>]) {
        if let Some((recording, type_id)) = self.type_id(false, fields) {
            event(recording, type_id, Payload::new(fields.iter().map(RawField::value)));
        }
    }

    #[inline(always)]
    pub fn begin_of(&self, fields: &[RawField<'_>]) -> RawScope {
        let Some((recording, type_id)) = self.type_id(true, fields) else {
            return RawScope::UNDESCRIBED;
        };
        RawScope::begin(recording, type_id, Payload::new(fields.iter().map(RawField::value)))
    }

    #[inline(always)]
    fn type_id(
        &self,
        is_scope: bool,
        fields: &[RawField<'_>],
    ) -> Option<(&'static Recording, u16)> {
        let recording = start::recording()?;
        let description = || Description {
            name: self.name(),
            level: self.level(),
            is_scope,
            fields: fields.iter().map(|field| (field.name(), field.kind)),
        };
        let signature = signature(fields.iter().map(|field| field.kind));
        Some((recording, type_id(recording, &self.state, signature, description)?))
    }

    fn name(&self) -> &[u8] {
        // SAFETY: it is a constant string of `new` or of the C header.
        unsafe {
            match self.name_len {
                0 => CStr::from_ptr(self.name.cast()).to_bytes(),
                len => slice::from_raw_parts(self.name, len as usize),
            }
        }
    }

    fn level(&self) -> Level {
        Level::from_number(self.level.into()).unwrap_or(Level::Info)
    }
}

/// A site in a generic function serves several types, which this tells apart. Its low 18 bits are 0.
#[inline(always)]
pub(crate) fn signature(kinds: impl Iterator<Item = Kind>) -> u64 {
    kinds.fold(1_u64, |all, kind| all.wrapping_mul(33).wrapping_add(kind.0.into())) << 18
}

/// `state` remembers the answer. An event with no id is counted as lost.
#[inline(always)]
pub(crate) fn type_id<'a, F: Iterator<Item = (&'a [u8], Kind)> + Clone>(
    recording: &Recording,
    state: &AtomicU64,
    signature: u64,
    description: impl FnOnce() -> Description<'a, F>,
) -> Option<u16> {
    let known = state.load(Acquire);
    match u16::try_from(known ^ (signature | DESCRIBED)) {
        Ok(id) => Some(id),
        Err(_) => describe(recording, state, signature, &description()),
    }
}

#[cold]
fn describe<'a>(
    recording: &Recording,
    state: &AtomicU64,
    signature: u64,
    description: &Description<'a, impl Iterator<Item = (&'a [u8], Kind)> + Clone>,
) -> Option<u16> {
    let is_hopeless = state.load(Relaxed) == signature | UNDESCRIBED;
    let id = if is_hopeless { None } else { recording.buffer.describe(description) };
    state.store(signature | id.map_or(UNDESCRIBED, |id| DESCRIBED | u64::from(id)), Release);
    if id.is_none() {
        recording.buffer.count_stray(Stray::Undescribed);
    }
    id
}

#[inline(always)]
pub(crate) fn event<'v>(
    recording: &'static Recording,
    type_id: u16,
    payload: Payload<impl Iterator<Item = Value<'v>> + Clone>,
) {
    if let Some((_, writer)) = recording.writer() {
        writer.event(type_id, payload);
    }
}

/// The C header's `struct tracemill_scope`.
#[doc(hidden)]
#[derive(Clone, Copy, Debug)]
#[repr(C)]
pub struct RawScope {
    /// The ticket of the thread that began it, or 0 if it is not recorded.
    ticket: u64,
    open: OpenScope,
}

impl RawScope {
    pub const NONE: Self = Self { ticket: 0, open: OpenScope::NONE };
    /// The end of a scope whose begin was lost is counted as lost too. No thread has these tickets.
    const RINGLESS: Self = Self { ticket: 1, ..Self::NONE };
    pub(crate) const UNDESCRIBED: Self = Self { ticket: 2, ..Self::NONE };

    #[inline(always)]
    pub(crate) fn begin<'v>(
        recording: &'static Recording,
        type_id: u16,
        payload: Payload<impl Iterator<Item = Value<'v>> + Clone>,
    ) -> Self {
        let Some((ticket, writer)) = recording.writer() else { return Self::RINGLESS };
        Self { ticket: ticket as u64, open: writer.begin(type_id, payload) }
    }

    /// Does nothing in a child of `fork`, as the scope is its parent's.
    #[inline(never)]
    pub fn end(&self) {
        self.end_inline();
    }

    #[inline(always)]
    pub fn end_inline(&self) {
        let Some(recording) = start::recording() else { return };
        if self.ticket > Self::UNDESCRIBED.ticket {
            recording.writer_of(self.ticket).inspect(|writer| writer.end(self.open));
        } else if self.ticket != Self::NONE.ticket {
            let is_ringless = self.ticket == Self::RINGLESS.ticket;
            recording.buffer.count_stray(if is_ringless {
                Stray::Ringless
            } else {
                Stray::Undescribed
            });
        }
    }
}

/// An open scope, from [`scope!`](crate::scope). It ends when this is dropped, on the thread that began it.
#[derive(Debug)]
#[must_use = "the scope ends at once unless it is kept: `let _scope = scope!(…)`"]
pub struct Scope(RawScope, PhantomData<*const ()>);

impl Scope {
    #[doc(hidden)]
    #[inline(always)]
    pub fn __new(raw: RawScope) -> Self {
        Self(raw, PhantomData)
    }
}

impl Drop for Scope {
    #[inline(always)]
    fn drop(&mut self) {
        if self.0.ticket != 0 {
            // A copy, so that a scope that is off need not be in memory.
            let raw = self.0;
            raw.end();
        }
    }
}
