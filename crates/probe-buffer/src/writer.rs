//! One thread's events and scopes, as records in its ring.
//!
//! Nothing here takes a lock, allocates or calls the kernel, and a signal handler may enter it anywhere.

use std::sync::atomic::Ordering::{Relaxed, SeqCst};
use std::sync::atomic::{AtomicU32, AtomicU64, compiler_fence};

use crate::clock::Clock;
use crate::field::{bytes_of, short_word};
use crate::record::{Header, Tag};
use crate::ring::{Pen, Preamble, Ring, Word};
use crate::{Identity, Value, system};

/// How many of a thread's outermost open scopes each sub-buffer lists, if they fit a quarter of it.
const LISTED_SCOPES: usize = 256;
/// A state's words before its scopes.
const STATE_SIZE: usize = 6;
const END_SIZE: usize = 3;

pub struct Writer<'a> {
    pen: Pen<'a, AtomicU64>,
    clock: Clock,
    thread: Identity,
    depth: AtomicU32,
    scopes: &'a ScopeList,
}

/// The header and the time of each begin, or a header of 0. It is too large for a signal's stack.
pub type ScopeList = [[AtomicU64; 2]; LISTED_SCOPES];

/// What it takes to end a scope.
#[derive(Clone, Copy, Debug)]
#[repr(C)]
pub struct OpenScope {
    begin: u64,
    depth: u32,
    type_id: u16,
}

impl OpenScope {
    pub const NONE: Self = Self { begin: 0, depth: 0, type_id: 0 };

    #[inline(always)]
    fn is(self, [header, time]: &[AtomicU64; 2]) -> bool {
        let header = Header(header.get());
        header.0 != 0 && (header.type_id(), time.get()) == (self.type_id, self.begin)
    }
}

/// The values of an event's fields.
#[derive(Clone, Copy)]
pub struct Payload<I> {
    values: I,
    size: usize,
    cut_bytes: u64,
}

impl<'v, I: Iterator<Item = Value<'v>> + Clone> Payload<I> {
    /// There may be [`Description::MOST_FIELDS`](crate::Description::MOST_FIELDS).
    #[inline(always)]
    pub fn new(values: I) -> Self {
        let size = values.clone().map(Value::size).fold(0, usize::saturating_add);
        Self { values, size, cut_bytes: 0 }
    }

    /// For values that were shortened already.
    pub fn lacking(self, cut_bytes: u64) -> Self {
        Self { cut_bytes, ..self }
    }
}

impl<'a> Writer<'a> {
    pub(crate) fn new(ring: Ring<'a, AtomicU64>, thread: Identity, scopes: &'a ScopeList) -> Self {
        scopes.iter().for_each(|[header, _]| header.set(0));
        Self {
            pen: Pen::new(ring),
            clock: Clock::default(),
            thread,
            depth: AtomicU32::new(0),
            scopes,
        }
    }

    #[inline(always)]
    pub fn event<'v>(
        &self,
        type_id: u16,
        payload: Payload<impl Iterator<Item = Value<'v>> + Clone>,
    ) {
        self.write(type_id, 0, payload);
    }

    #[inline(always)]
    pub fn begin<'v>(
        &self,
        type_id: u16,
        payload: Payload<impl Iterator<Item = Value<'v>> + Clone>,
    ) -> OpenScope {
        let depth = self.depth.load(Relaxed);
        let (header, begin) = self.write(type_id, depth, payload).unwrap_or_else(|| {
            (
                Header::new(Tag::Event, 0).of_type(type_id, depth).on_cpu(system::cpu()),
                self.clock.now(),
            )
        });
        // A handler that comes between these steps finds the scope unlisted, and never half listed.
        self.depth.store(depth.saturating_add(1), Relaxed);
        if let Some([listed_header, listed_time]) = self.scopes.get(depth as usize) {
            compiler_fence(SeqCst);
            listed_time.set(begin);
            compiler_fence(SeqCst);
            listed_header.set(header.0);
            compiler_fence(SeqCst);
            // Such a handler's own scope has taken this one for ended.
            self.depth.store(depth + 1, Relaxed);
        }
        OpenScope { begin, depth, type_id }
    }

    #[inline(always)]
    pub fn end(&self, scope: OpenScope) {
        if !self.pen.write_quickly(
            END_SIZE,
            #[inline(always)]
            |words| self.fill_end(words, scope),
        ) {
            self.end_slowly(scope);
        }
    }

    #[cold]
    #[inline(never)]
    fn end_slowly(&self, scope: OpenScope) {
        if !self.pen.write(END_SIZE, self, |words| self.fill_end(words, scope)) {
            self.unlist(scope);
        }
    }

    /// The scope is listed by any state before its end, and by none after it.
    #[inline(always)]
    fn fill_end(&self, words: &[AtomicU64], scope: OpenScope) {
        stamp(
            &self.clock,
            words,
            Header::new(Tag::End, END_SIZE).of_type(scope.type_id, scope.depth),
        );
        words[2].set(scope.begin);
        self.unlist(scope);
    }

    /// It may be called again for the same scope.
    #[inline(always)]
    fn unlist(&self, scope: OpenScope) {
        let mut depth = self.depth.load(Relaxed);
        match self.scopes.get(scope.depth as usize) {
            Some(listed) if scope.depth + 1 == depth && scope.is(listed) => listed[0].set(0),
            _ => depth = self.unlist_outer(scope, depth),
        }
        let has_ended =
            |depth: u32| self.scopes.get(depth as usize).is_some_and(|it| it[0].get() == 0);
        while depth > 0 && has_ended(depth - 1) {
            depth -= 1;
        }
        compiler_fence(SeqCst);
        self.depth.store(depth, Relaxed);
    }

    /// For a scope that is not the innermost, or is not listed. Returns the new depth.
    ///
    /// Those after it move up, or scopes that overlap like tiles would soon fill the list.
    #[cold]
    fn unlist_outer(&self, scope: OpenScope, depth: u32) -> u32 {
        let listed = &self.scopes[..LISTED_SCOPES.min(depth as usize)];
        let Some(place) = listed.iter().rposition(|listed| scope.is(listed)) else {
            return if (scope.depth as usize) < LISTED_SCOPES {
                depth
            } else {
                depth.min(scope.depth)
            };
        };
        listed[place][0].set(0);
        for ([header, time], next) in listed[place..].iter().zip(&listed[place + 1..]) {
            // As in `begin`, a handler finds a scope unlisted, and never half listed.
            let moved = next.each_ref().map(Word::get);
            for (word, value) in [(&next[0], 0), (time, moved[1]), (header, moved[0])] {
                compiler_fence(SeqCst);
                word.set(value);
            }
        }
        depth - 1
    }

    /// Returns the record's header and time, unless it is dropped.
    #[inline(always)]
    fn write<'v>(
        &self,
        type_id: u16,
        depth: u32,
        payload: Payload<impl Iterator<Item = Value<'v>> + Clone>,
    ) -> Option<(Header, u64)> {
        let mut stamped = (Header(0), 0);
        let is_written = self.is_whole(&payload)
            && self.pen.write_quickly(
                2 + payload.size,
                #[inline(always)]
                |words| {
                    stamped = stamp(
                        &self.clock,
                        words,
                        Header::new(Tag::Event, words.len()).of_type(type_id, depth),
                    );
                    put(&words[2..], payload.values.clone());
                },
            );
        if is_written { Some(stamped) } else { self.write_slowly(type_id, depth, payload) }
    }

    #[inline(always)]
    fn is_whole<I>(&self, payload: &Payload<I>) -> bool {
        payload.size <= self.largest_payload() && payload.cut_bytes == 0
    }

    #[cold]
    #[inline(never)]
    fn write_slowly<'v>(
        &self,
        type_id: u16,
        depth: u32,
        payload: Payload<impl Iterator<Item = Value<'v>> + Clone>,
    ) -> Option<(Header, u64)> {
        if !self.is_whole(&payload) {
            return self.write_cut(type_id, depth, payload);
        }
        let header = Header::new(Tag::Event, 2 + payload.size).of_type(type_id, depth);
        self.write_record(header, payload.values)
    }

    /// To drop an event that is too large would leave a hole. So its longest fields are shortened.
    fn write_cut<'v>(
        &self,
        type_id: u16,
        depth: u32,
        Payload { values, size, cut_bytes }: Payload<impl Iterator<Item = Value<'v>> + Clone>,
    ) -> Option<(Header, u64)> {
        let size_within = |limit: usize| values.clone().map(|it| it.size().min(1 + limit)).sum();
        let mut limit = 0;
        for bit in (0..=size.max(1).ilog2().min(16)).rev() {
            if self.largest_payload() >= size_within(limit | 1 << bit) {
                limit |= 1 << bit;
            }
        }
        let cut = |value: Value<'v>| match value {
            Value::Bytes(bytes) if bytes.len() > 8 * limit => {
                (Value::Bytes(&bytes[..8 * limit]), (bytes.len() - 8 * limit) as u64)
            }
            _ => (value, 0),
        };
        let cut_bytes = values.clone().map(|it| cut(it).1).fold(cut_bytes, u64::saturating_add);
        let header = Header::new(Tag::Cut, 3 + size_within(limit)).of_type(type_id, depth);
        let values = values.clone().map(|value| cut(value).0);
        self.write_record(header, std::iter::once(Value::Word(cut_bytes)).chain(values))
    }

    #[inline(always)]
    fn largest_payload(&self) -> usize {
        self.pen.ring.sub_buffer / 2 - 3
    }

    fn write_record<'v>(
        &self,
        header: Header,
        values: impl Iterator<Item = Value<'v>> + Clone,
    ) -> Option<(Header, u64)> {
        let mut stamped = (header, 0);
        let is_written = self.pen.write(header.size(), self, |words| {
            stamped = stamp(&self.clock, words, header);
            put(&words[2..], values.clone());
        });
        is_written.then_some(stamped)
    }

    fn listed_scopes(&self) -> &[[AtomicU64; 2]] {
        let most = LISTED_SCOPES.min(self.pen.ring.sub_buffer / 8);
        &self.scopes[..most.min(self.depth.load(Relaxed) as usize)]
    }
}

impl Preamble<AtomicU64> for Writer<'_> {
    fn size(&self) -> usize {
        STATE_SIZE + 2 * self.listed_scopes().len()
    }

    fn fill(&self, words: &[AtomicU64]) {
        stamp(&self.clock, words, Header::new(Tag::State, words.len()));
        let Identity { pid, tid, name } = self.thread;
        let name = crate::field::words_of(&name);
        let ids = u64::from(pid) | u64::from(tid) << 32;
        let scopes = self.scopes.as_flattened().iter().map(Word::get);
        let state = [ids, self.pen.ring.dropped.get()].into_iter().chain(name).chain(scopes);
        words[2..].iter().zip(state).for_each(|(word, value)| word.set(value));
    }
}

/// The clock is read once the place is taken, so that times rise along the ring.
#[inline(always)]
fn stamp(clock: &Clock, words: &[AtomicU64], header: Header) -> (Header, u64) {
    let header = header.on_cpu(system::cpu());
    words[0].set(header.0);
    let time = clock.now();
    words[1].set(time);
    (header, time)
}

#[inline(always)]
fn put<'v>(words: &[AtomicU64], values: impl Iterator<Item = Value<'v>>) {
    let mut words = words.iter();
    for value in values {
        let Some(first) = words.next() else { return };
        match value {
            Value::Word(word) => first.set(word),
            Value::Bytes(bytes) => {
                first.set(bytes.len() as u64);
                let (whole, rest) = bytes.as_chunks();
                for (bytes, word) in whole.iter().zip(&mut words) {
                    word.set(u64::from_ne_bytes(*bytes));
                }
                if !rest.is_empty()
                    && let Some(last) = words.next()
                {
                    last.set(short_word(rest));
                }
            }
        }
    }
}

/// Reads the words of a state after its time: the thread, the count of drops, and the scopes.
pub(crate) fn parse_state(words: &[u64]) -> Option<(Identity, u64, &[[u64; 2]])> {
    let ([ids, dropped, name @ ..], scopes) = words.split_first_chunk::<{ STATE_SIZE - 2 }>()?;
    let (pid, tid) = ((ids & 0xffff_ffff) as u32, (ids >> 32) as u32);
    let thread = Identity { pid, tid, name: bytes_of(name).try_into().ok()? };
    Some((thread, *dropped, scopes.as_chunks().0))
}
