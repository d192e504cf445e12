//! Remembers the text of numbers that recur and are slow to put into words: addresses and flags.

use std::sync::atomic::{AtomicU32, Ordering::Relaxed};

use crate::{Phrase, Text};

/// A call graph has a few thousand functions.
const SLOTS: usize = 1 << 13;

/// Stands for one way of putting a number into words.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Topic(u32);

impl Topic {
    const NONE: Self = Self(0);

    pub fn unique() -> Self {
        static NEXT: AtomicU32 = AtomicU32::new(1);
        Self(NEXT.fetch_add(1, Relaxed))
    }
}

/// One line of the processor's cache.
#[derive(Clone, Copy)]
#[repr(align(64))]
struct Slot {
    value: u64,
    topic: Topic,
    text: Phrase,
}

/// One thread's most recent texts. The default has no room, and remembers nothing.
#[derive(Default)]
pub struct Memo(Box<[Slot]>);

impl Memo {
    pub fn with_room() -> Self {
        Self(vec![Slot { value: 0, topic: Topic::NONE, text: Phrase::EMPTY }; SLOTS].into())
    }

    #[inline(always)]
    fn index(topic: Topic, value: u64) -> usize {
        let hash = (value ^ u64::from(topic.0) << 32).wrapping_mul(0x9e37_79b9_7f4a_7c15);
        usize::try_from(hash >> (64 - SLOTS.ilog2())).unwrap_or_default()
    }

    #[inline(always)]
    pub fn recall(&self, topic: Topic, value: u64) -> Option<&Phrase> {
        let slot = self.0.get(Self::index(topic, value))?;
        (slot.value == value && slot.topic == topic).then_some(&slot.text)
    }

    pub fn remember(&mut self, topic: Topic, value: u64, text: &[u8]) {
        if let Some(slot) = self.0.get_mut(Self::index(topic, value))
            && let Some(text) = Phrase::new(text)
        {
            *slot = Slot { value, topic, text };
        }
    }
}

type WriteNumber = dyn Fn(u64, &mut Text) + Send + Sync;

/// A function from a number to text, whose results are remembered.
pub struct Memoised {
    topic: Topic,
    write: Box<WriteNumber>,
}

impl Memoised {
    pub fn new(write: impl Fn(u64, &mut Text) + Send + Sync + 'static) -> Self {
        Self { topic: Topic::unique(), write: Box::new(write) }
    }

    #[inline(always)]
    pub fn write(&self, value: u64, memo: &mut Memo, out: &mut Text) {
        match memo.recall(self.topic, value) {
            Some(text) => text.write(&mut out.room()),
            None => self.write_anew(value, memo, out),
        }
    }

    #[cold]
    fn write_anew(&self, value: u64, memo: &mut Memo, out: &mut Text) {
        let start = out.len();
        (self.write)(value, out);
        memo.remember(self.topic, value, out.since(start));
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn remembering_changes_no_text() {
        let written = |mut memo: Memo| {
            let ways = [b'a', b'b'].map(|letter| {
                Memoised::new(move |value, out| {
                    out.decimal(value);
                    out.repeat(letter, usize::try_from(value % 60).unwrap());
                })
            });
            let mut out = Text::default();
            for value in (0..3 * SLOTS as u64).flat_map(|value| [value, value / 2, value]) {
                ways.iter().for_each(|way| way.write(value, &mut memo, &mut out));
            }
            out.as_bytes().to_vec()
        };
        assert!(written(Memo::with_room()) == written(Memo::default()));
    }
}
