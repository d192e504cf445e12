//! The table of event types, which all processes of a buffer share.
//!
//! It is a hash table with no lock: a description is written to words of its own, and then one
//! exchange gives it a place. That place is the type's id, and equal descriptions find the same.

use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};

use crate::field::{self, words_of};
use crate::layout::{DESCRIPTIONS, TYPE_INDEX, header};
use crate::ring::Word;
use crate::{Buffer, Kind, Level, Value};

/// A type as a program states it. `fields` gives each name and kind.
#[derive(Clone, Copy)]
pub struct Description<'a, F> {
    pub name: &'a [u8],
    pub level: Level,
    pub is_scope: bool,
    pub fields: F,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct EventType {
    pub name: String,
    pub level: Level,
    pub is_scope: bool,
    /// The names are distinct identifiers.
    pub fields: Vec<(String, Kind)>,
}

impl Description<'_, ()> {
    pub const MOST_FIELDS: usize = 64;
    /// In bytes. The rest of a name is left out.
    pub const LONGEST_NAME: usize = 1024;
}

impl<'a, F: Iterator<Item = (&'a [u8], Kind)> + Clone> Description<'a, F> {
    fn words(&self) -> impl Iterator<Item = u64> {
        let text = |text: &'a [u8]| {
            let text = &text[..text.len().min(Description::LONGEST_NAME)];
            std::iter::once(text.len() as u64).chain(words_of(text))
        };
        let field = move |(name, kind): (_, Kind)| std::iter::once(kind.0.into()).chain(text(name));
        let fields = self.fields.clone().flat_map(field);
        [self.level as u64, self.is_scope.into()].into_iter().chain(text(self.name)).chain(fields)
    }
}

impl Buffer {
    /// The type's id, unless the table is full or the type is past its limits.
    pub fn describe<'a>(
        &self,
        description: &Description<'a, impl Iterator<Item = (&'a [u8], Kind)> + Clone>,
    ) -> Option<u16> {
        if description.fields.clone().count() > Description::MOST_FIELDS
            || !description.fields.clone().all(|(_, kind)| kind.is_known())
        {
            return None;
        }
        let mix = |hash: u64, word: u64| {
            (hash.rotate_left(23) ^ word).wrapping_mul(0x9e37_79b9_7f4a_7c15)
        };
        let first = (description.words().fold(0, mix) >> 48) as u16;
        let mut stored = None;
        for id in (first..=u16::MAX).chain(0..first) {
            let place = &self.words(TYPE_INDEX)[usize::from(id)];
            if place.get() == 0 {
                stored =
                    stored.or_else(|| self.store(description.words().count(), description.words()));
                _ = place.compare_exchange(0, stored?, Release, Relaxed);
            }
            if self
                .description(id)
                .is_some_and(|it| it.iter().map(Word::get).eq(description.words()))
            {
                return Some(id);
            }
        }
        None
    }

    /// Returns the entry for the index.
    fn store(&self, size: usize, words: impl Iterator<Item = u64>) -> Option<u64> {
        let start = self.word(header::DESCRIPTIONS_USED).fetch_add(size as u64, Relaxed);
        let room = self.words(DESCRIPTIONS).get(usize::try_from(start).ok()?..)?.get(..size)?;
        room.iter().zip(words).for_each(|(word, value)| word.set(value));
        Some(start << 32 | size as u64)
    }

    fn description(&self, id: u16) -> Option<&[AtomicU64]> {
        let entry = self.words(TYPE_INDEX)[usize::from(id)].get();
        AtomicU64::fence(Acquire);
        let (start, size) = ((entry >> 32) as usize, (entry & 0xffff_ffff) as usize);
        self.words(DESCRIPTIONS).get(start..)?.get(..size)
    }

    pub fn event_type(&self, id: u16) -> Option<EventType> {
        let words: Vec<_> = self.description(id)?.iter().map(Word::get).collect();
        let ([level, is_scope], mut words) = words.split_first_chunk()?;
        let text = |words: &mut &[u64]| match field::take(words, Kind::STRING)? {
            Value::Bytes(text) if text.len() <= Description::LONGEST_NAME => {
                Some(String::from_utf8_lossy(text).into_owned())
            }
            _ => None,
        };
        let (name, mut fields) = (text(&mut words)?, Vec::<(String, Kind)>::new());
        while let Some(kind) = words.split_off_first() {
            let kind = Kind(u8::try_from(*kind).ok()?);
            let mut name = text(&mut words)?.replace(|c: char| !c.is_ascii_alphanumeric(), "_");
            // babeltrace2 takes `a` after `_a` for a duplicate.
            let clashes =
                |one: &str, other: &str| one == other || one.strip_prefix('_') == Some(other);
            while name.is_empty() || fields.iter().any(|(earlier, _)| clashes(earlier, &name)) {
                name.push('_');
            }
            fields.push((name, kind));
            if !kind.is_known() || fields.len() > Description::MOST_FIELDS {
                return None;
            }
        }
        let name = name.replace(char::is_control, "_");
        Some(EventType {
            name,
            level: Level::from_number(*level)?,
            is_scope: *is_scope != 0,
            fields,
        })
    }
}
