//! An open trace: one metadata, and the streams that it describes.

use std::collections::BTreeMap;
use std::ops::RangeInclusive;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use tracemill_ctf_metadata::{ClockClass, EventClass, Role, StreamClass, TraceClass};
use tracemill_model::{
    Block, Buffer, Clock, Coverage, Cursor, EventName, EventType, Fact, Fault, Omissions, Source,
    Stream, TimeBase, TimeUnit, TypeId,
};

use crate::catalog::{Catalog, Scopes};
use crate::clock::{self, ToTime};
use crate::cursor::EventCursor;
use crate::notes::{self, Turns, WithTasks};
use crate::packet::{HEADER_SIZE, Packet};
use crate::seek::seek;
use crate::stream::{Packets, StreamFile};
use crate::window::Window;
use crate::{producer, tasks};

type Timing = dyn Fn(&ClockClass) -> ToTime + Send + Sync;

#[derive(Clone, Default)]
pub struct Settings {
    /// Instead of exact nanoseconds from each clock's origin.
    pub timing: Option<Arc<Timing>>,
}

pub struct CtfTrace {
    pub(crate) catalog: Catalog,
    folders: Vec<PathBuf>,
    pub(crate) metadata: PathBuf,
    pub(crate) omissions: Option<Omissions>,
    /// For each stream class.
    pub(crate) clocks: Vec<Option<ToTime>>,
    /// Its times would be negative, so they count from the clock's zero.
    ignores_offset: bool,
    pub(crate) streams: Vec<Stream>,
    /// For each stream, by the time of their first packets.
    pub(crate) files: Vec<Vec<StreamFile>>,
    pub(crate) faults: Vec<Fault>,
}

pub struct Identity<'a> {
    /// `None` if no packet of the stream is sound.
    pub class: Option<&'a StreamClass>,
    pub id: Option<u64>,
    pub first_file: &'a Path,
}

impl CtfTrace {
    /// Streams are named by their first file's path below `root`.
    pub(crate) fn new(
        catalog: Catalog,
        folders: Vec<PathBuf>,
        files: Vec<StreamFile>,
        root: &Path,
        settings: &Settings,
    ) -> Self {
        let clock_of = |class| catalog.clock(class);
        let is_before_origin = |packet: &Packet| {
            clock_of(packet.class)
                .is_some_and(|clock| clock::nanoseconds(clock, packet.state.clock) < 0)
        };
        let ignores_offset =
            files.iter().filter_map(|file| file.first.as_ref()).any(is_before_origin);
        let to_time = |clock: &ClockClass| match &settings.timing {
            Some(timing) => timing(clock),
            None if ignores_offset => {
                clock::exact(&ClockClass { offset_seconds: 0, offset_cycles: 0, ..clock.clone() })
            }
            None => clock::exact(clock),
        };
        let clocks = (0..catalog.streams.len()).map(|class| clock_of(class).map(to_time)).collect();
        let files = join(files, catalog.has_notes);
        let streams = files.iter().map(|files| describe(&catalog, files, root)).collect();
        let (metadata, omissions, faults) = Default::default();
        Self {
            catalog,
            folders,
            metadata,
            omissions,
            clocks,
            ignores_offset,
            streams,
            files,
            faults,
        }
    }

    pub fn class(&self) -> &TraceClass {
        &self.catalog.class
    }

    pub fn folders(&self) -> &[PathBuf] {
        &self.folders
    }

    pub fn event_class(&self, id: TypeId) -> (&StreamClass, &EventClass) {
        self.catalog.event_class(id)
    }

    pub fn scopes(&self, id: TypeId) -> &Scopes {
        &self.catalog.event(id).scopes
    }

    pub fn identity(&self, stream: usize) -> Identity<'_> {
        let first = self.first_packet(stream);
        Identity {
            class: first.map(|packet| self.catalog.stream_class(packet.class)),
            id: first.and_then(|packet| packet.value(Role::StreamId)),
            first_file: &self.files[stream][0].path,
        }
    }

    /// From the beginning of a stream's first packet to the end of its last. If its tracer crashed,
    /// or is known to have written ends too early, that packet ends with its last event.
    pub fn span(&self, stream: usize) -> Option<RangeInclusive<u64>> {
        self.span_by(stream, !producer::ends_packets_early(self.class()))
    }

    fn span_by(&self, stream: usize, trusts_ends: bool) -> Option<RangeInclusive<u64>> {
        let first =
            self.first_packet(stream).filter(|first| first.note(Role::EndTimestamp).is_some())?;
        let (to_time, mut clock) =
            (self.clocks[first.class].as_ref()?, first.value(Role::Timestamp)?);
        let (begin, mut end) = (to_time(clock), None);
        let (mut packets, window) = (self.packets(stream, u64::MAX).0, &mut Window::default());
        for packet in std::iter::from_fn(|| packets.next(window, HEADER_SIZE)).flatten() {
            clock = packet.note(Role::Timestamp).map_or(clock, |begin| begin.after(clock));
            end = packet.end(clock).filter(|_| trusts_ends && !packet.is_cut);
        }
        if let Some(end) = end {
            return Some(begin..=to_time(end));
        }
        let (mut cursor, mut block) = (self.event_cursor(stream, u64::MAX), Block::default());
        while cursor.read(&mut block, 64 << 10) {
            block.clear();
        }
        Some(begin..=cursor.last_time().unwrap_or(0).max(to_time(clock)))
    }

    pub(crate) fn has_packets(&self) -> bool {
        (0..self.streams.len()).any(|stream| self.first_packet(stream).is_some())
    }

    fn first_packet(&self, stream: usize) -> Option<&Packet> {
        self.files[stream][0].first.as_ref()
    }

    /// From shortly before the time `from` on, and the packet before those.
    fn packets(&self, stream: usize, from: u64) -> (Packets<'_>, Option<Packet>) {
        let (catalog, files) = (&self.catalog, &self.files[stream]);
        let to_time =
            self.first_packet(stream).and_then(|packet| self.clocks[packet.class].as_ref());
        let found = to_time
            .filter(|_| from > 0)
            .and_then(|to_time| seek(catalog, files, &|begin| to_time(begin) < from));
        found.unwrap_or_else(|| (Packets::from_start(catalog, files), None))
    }

    pub(crate) fn event_cursor(&self, stream: usize, from: u64) -> EventCursor<'_> {
        let (packets, previous) = self.packets(stream, from);
        EventCursor::new(
            packets,
            previous,
            &self.clocks,
            producer::numbers_packets_from_zero(self.class()),
        )
    }

    pub(crate) fn cursor_with_tasks(&self, stream: usize, from: u64) -> WithTasks<'_> {
        let turns = || Turns::open(&self.catalog, &self.files[stream][0].path);
        let cursor = self.event_cursor(stream, self.start_of_turn(stream, from));
        WithTasks(cursor, self.catalog.has_notes.then(turns))
    }

    /// A time from which on a stream has the switch that says who runs at `from`.
    fn start_of_turn(&self, stream: usize, from: u64) -> u64 {
        let has_switches = |packet: &Packet| self.catalog.streams[packet.class].has_switches;
        if from == u64::MAX
            || self.catalog.has_notes
            || !self.first_packet(stream).is_some_and(has_switches)
        {
            return from;
        }
        let mut start = from;
        while self.packets(stream, start).1.is_some()
            && let Some(earliest) = self.nameless_since(stream, start, from)
        {
            // Growing steps keep the work in proportion to the turn's length.
            start = from.saturating_sub((from - earliest).max(1).saturating_mul(4));
        }
        start
    }

    /// The earliest time read from `start` on, if an event at `from` or later comes before any
    /// that names its task.
    fn nameless_since(&self, stream: usize, start: u64, from: u64) -> Option<u64> {
        let (mut cursor, mut block) = (self.event_cursor(stream, start), Block::default());
        let (mut earliest, mut has_more) = (start, true);
        while has_more {
            block.clear();
            has_more = cursor.read(&mut block, 8 << 10);
            for stub in block.stubs.iter().filter(|stub| !stub.is_gap()) {
                let tasks = &self.catalog.event(stub.type_id).tasks;
                if stub.time >= from {
                    return Some(earliest);
                } else if tasks.tid.is_some() || tasks.switch.is_some() {
                    return None;
                }
                earliest = earliest.min(stub.time);
            }
        }
        None
    }

    fn starts_whole(&self, stream: usize) -> bool {
        producer::numbers_packets_from_zero(self.class())
            && self.first_packet(stream).and_then(|packet| packet.value(Role::SequenceNumber))
                == Some(0)
    }
}

/// Files are parts of one stream if their packets have its id, and times to put them in order by.
/// A trace that was written again has one for each.
fn join(files: Vec<StreamFile>, was_rewritten: bool) -> Vec<Vec<StreamFile>> {
    let mut streams = BTreeMap::<_, Vec<_>>::new();
    for (index, file) in files.into_iter().enumerate() {
        let first = file.first.as_ref();
        let id = first.and_then(|packet| packet.value(Role::StreamId));
        let is_part =
            !was_rewritten && id.is_some() && first.and_then(Packet::absolute_begin).is_some();
        let key =
            (first.map_or(usize::MAX, |packet| packet.class), id, (!is_part).then_some(index));
        streams.entry(key).or_default().push(file);
    }
    let mut joined = Vec::<Vec<StreamFile>>::new();
    for mut files in streams.into_values() {
        let start = joined.len();
        files.sort_by_key(|file| file.first.as_ref().map(Packet::rank));
        for file in files {
            match joined[start..]
                .iter_mut()
                .find(|stream| stream.last().is_some_and(|last| may_follow(&file, last)))
            {
                Some(stream) => stream.push(file),
                None => joined.push(vec![file]),
            }
        }
    }
    joined
}

/// Some tracers give all their streams one id. Those overlap in time, and are numbered alike.
fn may_follow(later: &StreamFile, earlier: &StreamFile) -> bool {
    let (Some(later), Some(earlier)) = (&later.first, &earlier.first) else { return false };
    let times = |packet: &Packet| packet.absolute_begin().map(|begin| (begin, packet.end(begin)));
    let [number, number_before] = [later, earlier].map(|packet| packet.value(Role::SequenceNumber));
    let is_copy =
        (times(later), number, &later.events) == (times(earlier), number_before, &earlier.events);
    is_copy
        || number > number_before
        || later.absolute_begin() >= times(earlier).and_then(|(_, end)| end)
}

fn describe(catalog: &Catalog, files: &[StreamFile], root: &Path) -> Stream {
    let StreamFile { path, first, .. } = &files[0];
    let cpu = first.as_ref().and_then(|packet| {
        let field = tasks::cpu(catalog.streams[packet.class].packet_fields.as_deref()?)?;
        u32::try_from(field.read(&packet.context)?).ok()
    });
    // A stream with no sound packet has only a gap, and should not bring in a unit of its own.
    let clock = catalog.clock(first.as_ref().map_or(0, |packet| packet.class));
    Stream {
        name: path.strip_prefix(root).unwrap_or(path).display().to_string(),
        instance: None,
        cpu,
        clock: Clock {
            name: clock.and_then(|clock| clock.name.clone()),
            unit: if clock.is_some() { TimeUnit::Nanoseconds } else { TimeUnit::Untimed },
        },
        size: files.iter().map(|file| file.input.size()).sum(),
    }
}

impl Source for CtfTrace {
    fn streams(&self) -> &[Stream] {
        &self.streams
    }

    fn cursor(&self, stream: usize, from: u64) -> Box<dyn Cursor + '_> {
        let cursor = Box::new(self.cursor_with_tasks(stream, from));
        match &self.omissions {
            Some(omissions) => omissions.cursor(&notes::key(&self.files[stream][0].path), cursor),
            None => cursor,
        }
    }

    fn omissions(&self) -> Option<&Omissions> {
        self.omissions.as_ref()
    }

    fn coverage(&self, stream: usize) -> Option<Coverage> {
        let span = self.span_by(stream, true)?;
        let by_events = producer::ends_packets_early(self.class()).then(|| self.span(stream));
        let end = by_events.flatten().map_or(0, |span| *span.end()).max(*span.end());
        // A process's own buffers end when it does, unless they are a snapshot's, which have wrapped.
        let ends_whole = producer::is_of_one_process(self.class())
            && (0..self.streams.len()).all(|stream| self.starts_whole(stream));
        Some(Coverage {
            begin: Some(*span.start()).filter(|_| !self.starts_whole(stream)),
            end: Some(end).filter(|_| !ends_whole),
        })
    }

    fn buffer(&self, stream: usize) -> Buffer {
        let size = |packet: &Packet| packet.next_offset - packet.place.offset;
        let packet_size = self.first_packet(stream).filter(|packet| packet.is_sized()).map(size);
        let size =
            producer::environment(self.class(), "buffer_size").and_then(|it| it.parse().ok());
        Buffer { size, packet_size, ..Buffer::default() }
    }

    fn borrows_tasks(&self, stream: usize) -> bool {
        let kinds = &self.catalog.streams;
        self.first_packet(stream).is_some_and(|packet| !kinds[packet.class].has_switches)
            && kinds.iter().any(|kind| kind.has_switches)
            && !self.catalog.has_notes
    }

    fn event_names(&self) -> &[EventName] {
        &self.catalog.names
    }

    fn event_type(&self, id: TypeId) -> &EventType {
        &self.catalog.event(id).event_type
    }

    fn time_base(&self) -> TimeBase {
        let environment = |name| producer::environment(self.class(), name);
        let mut clocks = self.class().streams.values().filter_map(|stream| stream.clock.as_ref());
        let Some(clock) = clocks.next() else { return TimeBase::default() };
        let is_alone = clocks.all(|other| other == clock);
        let is_monotonic = is_alone
            && producer::reads_kernel_clock(self.class())
            && clock.name.as_deref() == Some("monotonic");
        let zero = clock::nanoseconds(clock, 0);
        let added = if self.ignores_offset { 0 } else { zero };
        TimeBase {
            kernel_clock: is_monotonic.then(|| "mono".to_owned()),
            added,
            to_epoch: clock.origin_is_unix_epoch.then_some(zero - added),
            host: environment("hostname"),
            kernel: environment("kernel_release"),
            clock_id: clock.uid.clone().filter(|_| is_alone),
            ..TimeBase::default()
        }
    }

    fn facts(&self) -> Vec<Fact> {
        let environment = |key, name| Fact::Text(key, producer::environment(self.class(), name));
        let clock = self.class().streams.values().find_map(|stream| stream.clock.as_ref());
        let origin = clock.map(|clock| match clock.origin_is_unix_epoch {
            _ if self.ignores_offset => {
                "the clock's zero, as the stated origin is later than the first packet"
            }
            true => "the Unix epoch",
            false => "not stated",
        });
        vec![
            Fact::Text("format", Some("CTF".to_owned())),
            Fact::Number("version", Some(self.class().major_version.into())),
            Fact::Text("folder", self.folders.first().map(|folder| folder.display().to_string())),
            environment("host", "hostname"),
            environment("kernel", "kernel_release"),
            environment("domain", "domain"),
            environment("process", "procname"),
            Fact::Text("recorder", producer::name(self.class())),
            Fact::Text("time_origin", origin.map(str::to_owned)),
            Fact::Number("event_formats", Some(self.catalog.names.len() as u64)),
        ]
    }

    fn faults(&self) -> Vec<Fault> {
        self.faults.clone()
    }
}
