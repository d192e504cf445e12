//! What a trace that was written again lacks, where its format has no way to say so.
//!
//! Each format keeps this note, as text, in a place that the other tools pass over.

use std::collections::BTreeMap;
use std::sync::Arc;

use crate::{Assistant, Block, Cursor, Gap, GapCause};

/// For one stream. Further losses widen the last gap, so that the note stays small.
const MOST_LOSSES: usize = 1024;

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Omissions {
    /// For each time that events were selected by their type, task or fields, the flags that did.
    pub filters: Vec<String>,
    /// By a key that the format chooses for a stream, and in order of their beginnings.
    gaps: BTreeMap<String, Vec<Gap>>,
}

impl Omissions {
    pub fn is_empty(&self) -> bool {
        self.filters.is_empty() && self.gaps.is_empty()
    }

    pub fn gaps(&self, stream: &str) -> &[Gap] {
        self.gaps.get(stream).map_or(&[], Vec::as_slice)
    }

    pub fn all_gaps(&self) -> impl Iterator<Item = &Gap> {
        self.gaps.values().flatten()
    }

    /// Moves the times of a stream's gaps, with a function that keeps their order.
    pub fn map_times(&mut self, stream: &str, map: impl Fn(u64) -> u64) {
        for gap in self.gaps.get_mut(stream).into_iter().flatten() {
            (gap.begin, gap.end) = (gap.begin.map(&map), gap.end.map(&map));
        }
    }

    pub fn add(&mut self, stream: &str, mut gap: Gap) {
        let gaps = self.gaps.entry(stream.to_owned()).or_default();
        let is_left_out = |gap: &Gap| gap.cause == GapCause::LeftOut;
        if is_left_out(&gap) {
            let end = |gap: &Gap| gap.end.unwrap_or(u64::MAX);
            let overlaps = |old: &Gap, new: &Gap| {
                old.begin < Some(end(new)) && new.begin < Some(end(old)) && old.cpu == new.cpu
            };
            while let Some(at) = gaps.iter().position(|old| is_left_out(old) && overlaps(old, &gap))
            {
                gap = spanning(gaps.remove(at), gap);
            }
        } else if gaps.iter().filter(|old| !is_left_out(old)).count() >= MOST_LOSSES
            && let Some(at) = gaps.iter().rposition(|old| !is_left_out(old))
        {
            gap = spanning(gaps.remove(at), gap);
        }
        gaps.insert(gaps.partition_point(|old| old.begin <= gap.begin), gap);
    }

    /// Is ASCII with no quote, backslash or star, so that it can stand in a string or a comment.
    pub fn to_text(&self) -> String {
        let filters = self.filters.iter().map(|flags| format!("filter {}\n", escape(flags)));
        let gaps = self.gaps.iter().flat_map(|(stream, gaps)| {
            gaps.iter().map(move |&Gap { cause, begin, end, count, packets, cpu }| {
                let numbers = [begin, end, count, packets, cpu.map(u64::from)]
                    .map(|number| number.map_or("-".to_owned(), |number| number.to_string()));
                format!("gap {} {} :{}\n", cause.name(), numbers.join(" "), escape(stream))
            })
        });
        filters.chain(gaps).chain(["end\n".to_owned()]).collect()
    }

    /// Whatever follows the last line is padding. `None` if the note is damaged.
    pub fn from_text(bytes: &[u8]) -> Option<Self> {
        let mut note = Self::default();
        for line in String::from_utf8_lossy(bytes).lines() {
            match line.split(' ').collect::<Vec<_>>()[..] {
                ["filter", flags] => note.filters.push(unescape(flags)?),
                ["gap", cause, begin, end, count, packets, cpu, stream] => {
                    let [begin, end, count, packets, cpu] = [begin, end, count, packets, cpu]
                        .map(|word| (word != "-").then(|| word.parse::<u64>()).transpose().ok());
                    let gap = Gap {
                        cause: GapCause::ALL.into_iter().find(|known| known.name() == cause)?,
                        begin: begin?,
                        end: end?,
                        count: count?,
                        packets: packets?,
                        cpu: cpu?.map(u32::try_from).transpose().ok()?,
                    };
                    note.gaps.entry(unescape(stream.strip_prefix(':')?)?).or_default().push(gap);
                }
                ["end"] => return Some(note),
                _ => break,
            }
        }
        None
    }

    /// Gives what `cursor` does, and each of the stream's gaps after the last event before it.
    pub fn cursor<'a>(
        &'a self,
        stream: &str,
        cursor: Box<dyn Cursor + 'a>,
    ) -> Box<dyn Cursor + 'a> {
        match self.gaps(stream) {
            [] => cursor,
            gaps => Box::new(WithGaps { cursor, gaps, last_time: 0 }),
        }
    }
}

fn escape(text: &str) -> String {
    let spell = |byte: u8| match byte.is_ascii_graphic() && !b"%\"\\*".contains(&byte) {
        true => char::from(byte).to_string(),
        false => format!("%{byte:02x}"),
    };
    text.bytes().map(spell).collect()
}

fn unescape(word: &str) -> Option<String> {
    let mut parts = word.split('%');
    let mut bytes = parts.next()?.as_bytes().to_vec();
    for part in parts {
        let (digits, rest) = part.split_at_checked(2)?;
        bytes.push(u8::from_str_radix(digits, 16).ok()?);
        bytes.extend(rest.bytes());
    }
    String::from_utf8(bytes).ok()
}

fn spanning(old: Gap, new: Gap) -> Gap {
    let sum = |old: Option<u64>, new: Option<u64>| old?.checked_add(new?);
    Gap {
        cause: old.cause,
        begin: old.begin.min(new.begin),
        end: old.end.zip(new.end).map(|(old, new)| old.max(new)),
        count: sum(old.count, new.count),
        packets: sum(old.packets, new.packets),
        cpu: old.cpu.filter(|_| old.cpu == new.cpu),
    }
}

struct WithGaps<'a> {
    cursor: Box<dyn Cursor + 'a>,
    /// Those that are not given yet.
    gaps: &'a [Gap],
    last_time: u64,
}

impl WithGaps<'_> {
    fn give(&mut self, is_due: impl Fn(&Gap) -> bool, block: &mut Block) {
        while let [gap, rest @ ..] = self.gaps
            && is_due(gap)
        {
            self.last_time = self.last_time.max(gap.begin.unwrap_or(0));
            block.push_gap(self.last_time, *gap);
            self.gaps = rest;
        }
    }
}

impl Cursor for WithGaps<'_> {
    fn assistant<'a>(&self) -> Option<Arc<dyn Assistant + 'a>>
    where
        Self: 'a,
    {
        self.cursor.assistant()
    }

    fn read(&mut self, block: &mut Block, size: usize) -> bool {
        let has_more = self.cursor.read(block, size);
        let is_due = |next: &Gap| block.stubs.iter().any(|stub| next.begin < Some(stub.time));
        if self.gaps.first().is_some_and(is_due) {
            for stub in std::mem::take(&mut block.stubs) {
                self.give(|gap| gap.begin < Some(stub.time), block);
                self.last_time = stub.time;
                block.stubs.push(stub);
            }
        }
        self.last_time = block.stubs.last().map_or(self.last_time, |stub| stub.time);
        if !has_more {
            self.give(|_| true, block);
        }
        has_more
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::{Stub, TypeId};

    fn left_out(begin: Option<u64>, end: Option<u64>) -> Gap {
        Gap::new(GapCause::LeftOut, begin, end)
    }

    #[test]
    fn survives_being_stored() {
        let mut note = Omissions { filters: vec!["--comm 'a\"*/'".into()], ..Default::default() };
        note.add("a", Gap { cpu: Some(3), count: Some(u64::MAX), ..left_out(None, Some(7)) });
        let stored = note.to_text() + "\0\0";
        assert_eq!(Omissions::from_text(stored.as_bytes()), Some(note));
        assert!(
            (0..stored.len() - 3)
                .all(|len| Omissions::from_text(&stored.as_bytes()[..len]).is_none())
        );
    }

    #[test]
    fn joins_what_is_left_out_twice_and_stays_small() {
        let mut note = Omissions::default();
        for (begin, end) in [(None, Some(5)), (Some(9), None), (None, Some(9))] {
            note.add("a", left_out(begin, end));
        }
        assert_eq!(note.gaps("a"), [left_out(None, Some(9)), left_out(Some(9), None)]);
        (0..2000).for_each(|at| note.add("b", Gap::new(GapCause::Damaged, Some(at), Some(at + 1))));
        assert_eq!(note.gaps("b").len(), MOST_LOSSES);
        assert_eq!(note.gaps("b")[1023], Gap::new(GapCause::Damaged, Some(1023), Some(2000)));
    }

    #[test]
    fn puts_each_gap_after_the_events_of_its_beginning() {
        struct Times(Vec<u64>);

        impl Cursor for Times {
            fn read(&mut self, block: &mut Block, _: usize) -> bool {
                let stub = |time| Stub { time, offset: 0, len: 0, type_id: TypeId(0), tid: 0 };
                block.stubs.extend(self.0.drain(..2).map(stub));
                !self.0.is_empty()
            }
        }

        let mut note = Omissions::default();
        note.add("", left_out(Some(9), None));
        note.add("", Gap::new(GapCause::Damaged, Some(4), Some(6)));
        note.add("", left_out(None, Some(2)));
        let mut cursor = note.cursor("", Box::new(Times(vec![3, 4, 4, 6])));
        let (mut seen, mut has_more) = (Vec::new(), true);
        while has_more {
            let mut block = Block::default();
            has_more = cursor.read(&mut block, 0);
            seen.extend(block.stubs.iter().map(|stub| (stub.time, stub.is_gap())));
        }
        let (gap, event) = (|time| (time, true), |time| (time, false));
        assert_eq!(seen, [gap(0), event(3), event(4), event(4), gap(4), event(6), gap(9)]);
    }
}
