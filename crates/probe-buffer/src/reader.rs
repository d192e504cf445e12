//! Follows one ring, and checks its records, as any traced process can write over them.

use std::collections::HashMap;
use std::sync::Arc;
use std::sync::atomic::Ordering::Acquire;
use std::sync::atomic::fence;

use crate::clock::LONGEST_LEAD;
use crate::record::{self, Damaged, Header, Record, Tag};
use crate::ring::{Stretch, Word};
use crate::writer::parse_state;
use crate::{Buffer, EventType, Identity, Value, field, system};

/// How often a ring is copied if its writer overtakes the copy.
const TRIES: usize = 100;

/// No clock has come so far, and readers can still add the time of day to it.
pub(crate) const LATEST: u64 = 1 << 61;

pub enum Item<'a> {
    /// Comes before any event, and again after [`Item::Skipped`].
    State(State<'a>),
    Event(Event<'a>),
    /// So many sub-buffers were overwritten, or are damaged.
    Skipped(u64),
}

pub struct State<'a> {
    pub time: u64,
    pub thread: Identity,
    /// By all writers of the ring so far.
    pub dropped: u64,
    /// An event for each scope that is open, the outermost first.
    pub scopes: &'a [Event<'a>],
}

#[derive(Clone, Copy)]
pub struct Event<'a> {
    pub type_id: u16,
    pub event_type: &'a EventType,
    pub part: Part,
    pub time: u64,
    pub cpu: u16,
    pub depth: u16,
    /// The bytes that were cut from its fields; or for the later parts of a scope, the time since
    /// its begin.
    pub amount: u64,
    payload: &'a [u64],
}

/// Which of a type's records an event is.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Part {
    /// An event, or a scope's begin.
    Whole,
    /// The same, with fields that were too long.
    Cut,
    End,
    /// A scope that began earlier.
    Open,
}

impl Part {
    /// The name of the field that has [`Event::amount`].
    pub fn amount_name(self) -> Option<&'static str> {
        match self {
            Self::Whole => None,
            Self::Cut => Some("cut_bytes"),
            Self::End => Some("duration"),
            Self::Open => Some("elapsed"),
        }
    }

    pub fn has_fields(self) -> bool {
        matches!(self, Self::Whole | Self::Cut)
    }
}

impl EventType {
    pub fn name_of(&self, part: Part) -> String {
        let suffix = match part {
            _ if !self.is_scope => "",
            Part::Whole | Part::Cut => "_begin",
            Part::End => "_end",
            Part::Open => "_open",
        };
        format!("{}{suffix}", self.name)
    }
}

impl<'a> Event<'a> {
    #[inline]
    pub fn values(&self) -> impl Iterator<Item = (crate::Kind, Value<'a>)> {
        let mut payload = self.payload;
        let fields = self.event_type.fields.iter();
        fields.map_while(move |(_, kind)| Some((*kind, field::take(&mut payload, *kind)?)))
    }
}

pub struct Reader {
    ring: usize,
    /// Of the next record.
    position: u64,
    stretch: Stretch,
    /// When the copy was done, if the buffer has this machine's clock.
    copied: Option<u64>,
    is_of_this_boot: bool,
    last_time: u64,
    has_state: bool,
    damage: Option<u64>,
    types: Types,
}

/// Those met so far. A small table in front spares most events the hashing.
struct Types {
    all: HashMap<u16, Arc<EventType>>,
    recent: [Option<(u16, Arc<EventType>)>; 256],
}

impl Types {
    #[inline]
    fn get(&mut self, buffer: &Buffer, id: u16) -> Result<&Arc<EventType>, Damaged> {
        let recent = &mut self.recent[usize::from(id & 0xff)];
        if recent.as_ref().is_none_or(|(recent, _)| *recent != id) {
            let found = self.all.get(&id).cloned().or_else(|| buffer.event_type(id).map(Arc::new));
            *recent = found.map(|found| (id, self.all.entry(id).or_insert(found).clone()));
        }
        recent.as_ref().map(|(_, event_type)| event_type).ok_or(Damaged)
    }
}

impl Reader {
    pub fn new(buffer: &Buffer, ring: usize) -> Self {
        Self {
            ring,
            position: 0,
            stretch: Stretch::default(),
            copied: None,
            is_of_this_boot: buffer.is_of_this_boot(),
            last_time: 0,
            has_state: false,
            damage: None,
            types: Types { all: HashMap::new(), recent: [const { None }; 256] },
        }
    }

    pub fn ring(&self) -> usize {
        self.ring
    }

    /// How many bytes were written since the last copy.
    pub fn backlog(&self, buffer: &Buffer) -> u64 {
        let position = buffer.ring(self.ring).map_or(0, |ring| ring.position());
        position.saturating_sub(self.position).saturating_mul(8)
    }

    /// Copies what is new, for [`Reader::read`].
    pub fn copy(&mut self, buffer: &Buffer) {
        let Some(ring) = buffer.ring(self.ring) else {
            self.damage = Some(buffer.ring_offset(self.ring));
            return;
        };
        for _ in 0..TRIES {
            ring.copy(self.position, &mut self.stretch);
            self.copied = self.is_of_this_boot.then(system::now);
            if self.stretch.overtaken <= self.stretch.words.len() {
                break;
            }
        }
    }

    /// Gives the records of the last copy, and lets go of it.
    pub fn read(&mut self, buffer: &Buffer, mut take: impl FnMut(Item<'_>)) {
        let Some(ring) = buffer.ring(self.ring) else { return };
        let (words, size) = (std::mem::take(&mut self.stretch.words), ring.sub_buffer as u64);
        if self.stretch.start > self.position {
            self.has_state = false;
            take(Item::Skipped(self.stretch.start / size - self.position / size));
            self.position = self.stretch.start;
        }
        let mut rest = &words[..];
        while !rest.is_empty() {
            let left = usize::try_from(size - self.position % size).unwrap_or(usize::MAX);
            let (mut sub_buffer, later) = rest.split_at(left.min(rest.len()));
            self.position += sub_buffer.len() as u64;
            while !sub_buffer.is_empty() {
                let at = self.position - sub_buffer.len() as u64;
                if self.read_record(buffer, &mut sub_buffer, &mut take).is_err() {
                    let offset = buffer.ring_offset(self.ring) + at % ring.words.len() as u64 * 8;
                    (self.damage, self.has_state) = (self.damage.or(Some(offset)), false);
                    take(Item::Skipped(1));
                    break;
                }
            }
            rest = later;
        }
    }

    #[inline]
    fn read_record(
        &mut self,
        buffer: &Buffer,
        words: &mut &[u64],
        take: &mut impl FnMut(Item<'_>),
    ) -> Result<(), Damaged> {
        let Some(Record { tag, header, body }) = record::take(words)? else { return Ok(()) };
        let (&time, body) = body.split_first().ok_or(Damaged)?;
        let latest = self.copied.map_or(LATEST, |copied| copied + LONGEST_LEAD);
        if !(self.last_time..=latest).contains(&time) || !(self.has_state || tag == Tag::State) {
            return Err(Damaged);
        }
        let (part, amount, payload) = match (tag, body) {
            (Tag::State, _) => return self.read_state(buffer, time, body, take),
            (Tag::Event, payload) => (Part::Whole, 0, payload),
            (Tag::Cut, [cut_bytes, payload @ ..]) => (Part::Cut, *cut_bytes, payload),
            (Tag::End, [begin]) => (Part::End, time.checked_sub(*begin).ok_or(Damaged)?, &[][..]),
            _ => return Err(Damaged),
        };
        let event_type = self.types.get(buffer, header.type_id())?;
        let mut rest = payload;
        let has_all = match part {
            Part::End => event_type.is_scope,
            _ => event_type.fields.iter().all(|(_, kind)| field::take(&mut rest, *kind).is_some()),
        };
        if !has_all || !rest.is_empty() {
            return Err(Damaged);
        }
        self.last_time = time;
        take(Item::Event(Event { payload, ..event(header, event_type, part, time, amount) }));
        Ok(())
    }

    fn read_state(
        &mut self,
        buffer: &Buffer,
        time: u64,
        words: &[u64],
        take: &mut impl FnMut(Item<'_>),
    ) -> Result<(), Damaged> {
        let (thread, dropped, listed) = parse_state(words).ok_or(Damaged)?;
        let mut open = Vec::new();
        for &[header, begin] in listed.iter().filter(|[header, _]| *header != 0) {
            let event_type = self.types.get(buffer, Header(header).type_id())?.clone();
            let elapsed = time.checked_sub(begin).filter(|_| event_type.is_scope).ok_or(Damaged)?;
            open.push((Header(header), event_type, elapsed));
        }
        let scopes =
            open.iter().map(|(header, it, elapsed)| event(*header, it, Part::Open, time, *elapsed));
        (self.last_time, self.has_state) = (time, true);
        take(Item::State(State { time, thread, dropped, scopes: &scopes.collect::<Vec<_>>() }));
        Ok(())
    }

    /// Lets the writer use again what has been read.
    pub fn release(&self, buffer: &Buffer) {
        buffer.ring(self.ring).inspect(|ring| ring.release(self.position));
    }

    /// By all writers of the ring, up to the last copy.
    pub fn dropped(&self) -> u64 {
        self.stretch.dropped
    }

    /// Whether the last copy is known to have every event up to the time when it was begun.
    pub fn is_up_to_date(&self, buffer: &Buffer) -> bool {
        self.copied.is_some() && (!self.stretch.is_writing || buffer.is_orphaned(self.ring))
    }

    /// The offset in the file of the first record that made no sense, or of a ring that it lacks.
    pub fn damage(&self) -> Option<u64> {
        self.damage
    }
}

fn event(header: Header, event_type: &EventType, part: Part, time: u64, amount: u64) -> Event<'_> {
    let (type_id, cpu, depth) = (header.type_id(), header.cpu(), header.depth());
    Event { type_id, event_type, part, time, cpu, depth, amount, payload: &[] }
}

impl Buffer {
    /// Roughly when it was last written to: the time of the newest sub-buffer.
    pub fn last_time(&self) -> u64 {
        let newest = |ring| {
            let ring = self.ring(ring)?;
            let last = ring.position().checked_sub(1)? % ring.words.len() as u64;
            fence(Acquire);
            let start = usize::try_from(last).ok()? / ring.sub_buffer * ring.sub_buffer;
            let is_state = Header(ring.words[start].get()).tag() == Some(Tag::State);
            is_state.then(|| ring.words[start + 1].get())
        };
        (0..self.rings_used()).filter_map(newest).fold(self.origin().created, u64::max)
    }
}
