//! One stream file that is being written: its packets' numbers, and its events' tasks.

use std::fs::File;
use std::io;
use std::path::{Path, PathBuf};

use tracemill_ctf_metadata::Role;
use tracemill_input::{Input, as_index};
use tracemill_model::{Gap, GapCause};

use super::StoredEvent;
use super::encode::{Encoder, Header, LongHeader};
use super::output::Output;
use crate::catalog::Catalog;
use crate::notes::{self, Ordinal, Task, Turn};
use crate::packet::{MAGIC, Packet};
use crate::producer;

pub(super) struct NewStream<'a> {
    catalog: &'a Catalog,
    encoder: Encoder,
    out: Output,
    turns: Output,
    id: u64,
    /// Of the packet that is open, with the time of its beginning.
    header: Option<(Header, u64)>,
    /// Whether the last packet states its size; `None` before the first.
    pub last_is_sized: Option<bool>,
    /// These count only the losses that are kept, so a packet that is left out makes no gap.
    sequence: u64,
    discarded: u64,
    /// As a reader has it after the last event or header.
    pub clock: u64,
    last_event: Option<Ordinal>,
    task: Task,
}

impl<'a> NewStream<'a> {
    /// A number is added to a name that is taken.
    pub fn create(catalog: &'a Catalog, wanted: &Path, id: u64) -> io::Result<Self> {
        let path = vacant(wanted, Path::exists);
        File::create_new(&path)?;
        Ok(Self {
            catalog,
            encoder: Encoder::default(),
            turns: Output::new(notes::turns_path(&path)),
            out: Output::new(path),
            id,
            header: None,
            last_is_sized: None,
            sequence: 0,
            discarded: 0,
            clock: 0,
            last_event: None,
            task: Task::UNKNOWN,
        })
    }

    pub fn path(&self) -> &Path {
        &self.out.path
    }

    pub fn is_open(&self) -> bool {
        self.header.is_some()
    }

    /// `gaps` are those that its counters are to tell of.
    pub fn open(
        &mut self,
        (input, packet): (&Input, &Packet),
        begin: u64,
        gaps: [Option<Gap>; 2],
    ) -> io::Result<()> {
        let is_first = self.last_is_sized.replace(packet.is_sized()).is_none();
        self.sequence = match is_first {
            true if producer::numbers_packets_from_zero(&self.catalog.class) => 0,
            true => packet.value(Role::SequenceNumber).unwrap_or(0),
            false => self.sequence.wrapping_add(1),
        };
        for gap in gaps.into_iter().flatten() {
            match gap.cause {
                GapCause::Dropped => {
                    self.discarded = self.discarded.wrapping_add(gap.count.unwrap_or(0))
                }
                _ => self.sequence = self.sequence.wrapping_add(gap.packets.unwrap_or(0)),
            }
        }
        if is_first && self.sequence > 0 {
            self.discarded = packet.value(Role::DiscardedEvents).unwrap_or(0);
        }
        let header = self.encoder.header(self.catalog, input, packet, &mut self.out)?;
        (self.header, self.clock) = (Some((header, begin)), begin);
        Ok(())
    }

    pub fn put(
        &mut self,
        source: (&Input, &mut Packet),
        event: &StoredEvent,
        long_header: Option<&LongHeader>,
        task: Task,
    ) -> io::Result<()> {
        self.encoder.event(self.catalog, source, event, long_header, &mut self.out)?;
        let (own, ordinal) = (
            &self.catalog.event(event.type_id).tasks,
            Ordinal::after(self.last_event, event.clock),
        );
        let task = self.task.updated(task, own.tid.is_some(), own.comm.is_some());
        if task != self.task {
            let turn = Turn(ordinal, task).to_bytes();
            self.turns.put_bytes(&turn, 8 * turn.len() as u64);
            self.turns.make_room()?;
        }
        (self.clock, self.last_event, self.task) = (event.clock, Some(ordinal), task);
        self.out.make_room()
    }

    /// The packet gets no padding.
    pub fn close(&mut self, packet: &Packet, end: u64) -> io::Result<()> {
        let Some((header, begin)) = self.header.take() else { return Ok(()) };
        let (content, total) = (self.out.position, self.out.position.next_multiple_of(8));
        let sizes = [(Role::ContentLength, content), (Role::TotalLength, total)];
        if sizes.iter().any(|(role, size)| packet.note(*role).is_some_and(|it| *size > it.mask())) {
            let cause = "a packet has grown past what its size field holds; select other events";
            return Err(io::Error::other(cause));
        }
        let numbers = [
            (Role::Magic, MAGIC.into()),
            (Role::StreamId, self.id),
            (Role::Timestamp, begin),
            (Role::EndTimestamp, end),
            (Role::SequenceNumber, self.sequence),
            (Role::DiscardedEvents, self.discarded),
        ];
        self.out.amend(as_index(packet.events.start.div_ceil(8)), |bytes| {
            for (role, value) in numbers.into_iter().chain(sizes) {
                header.set(role, value, bytes);
            }
            self.catalog.class.uuid.into_iter().for_each(|uuid| header.set_uuid(uuid, bytes));
        })?;
        self.out.make_room()
    }

    pub fn finish(&mut self) -> io::Result<()> {
        self.out.flush().and_then(|()| self.turns.flush())
    }
}

/// `wanted`, or the same with the first number after it that is not taken.
pub(super) fn vacant(wanted: &Path, is_taken: impl Fn(&Path) -> bool) -> PathBuf {
    let numbered = (1u64..).map(|number| wanted.with_added_extension(number.to_string()));
    let mut paths = [wanted.to_owned()].into_iter().chain(numbered);
    paths.find(|path| !is_taken(path)).unwrap_or_default()
}
