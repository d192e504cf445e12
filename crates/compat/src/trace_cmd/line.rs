//! One line of the report.

use tracemill_engine::{Batch, Event, Item, PerType, Renderer};
use tracemill_model::{Gap, Phrase, Piece, Room, Scratch, Text, TypeId};
use tracemill_tracefmt::ContextColumn;

use super::messages::{Detail, Line, Writer};
use super::report::Report;
use super::sequence::Note;
use super::wakeups::write_latency;

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum TimeLayout {
    Microseconds,
    Nanoseconds,
    Count,
}

impl TimeLayout {
    #[inline(always)]
    pub fn write(self, time: u64, room: &mut Room<'_>) {
        match self {
            Self::Microseconds => {
                let time = rounded_microseconds(time);
                room.decimal_right(time / 1_000_000, 5);
                room.push(b'.');
                room.six_digits(time % 1_000_000);
            }
            Self::Nanoseconds => {
                room.decimal_right(time / 1_000_000_000, 5);
                room.push(b'.');
                room.nine_digits(time % 1_000_000_000);
            }
            Self::Count => room.decimal_right(time, 12),
        }
    }
}

#[inline(always)]
pub(super) fn rounded_microseconds(time: u64) -> u64 {
    time.saturating_add(500) / 1000
}

/// `comm-pid`, in its columns.
pub(super) fn task_column(comm: &[u8], pid: i32, is_narrow: bool, text: &mut Text) -> Phrase {
    let (width, comm) = if is_narrow { (8, &comm[..comm.len().min(8)]) } else { (16, comm) };
    text.clear();
    text.repeat(b' ', width - comm.len().min(width));
    text.extend(comm);
    text.push(b'-');
    let start = text.len();
    text.signed(pid.into());
    text.align_left(start, 5);
    Phrase::new(text.as_bytes()).unwrap_or(Phrase::EMPTY)
}

pub(super) struct Lines<'a> {
    report: &'a Report<'a>,
    streams: Vec<StreamColumns>,
    types: PerType<TypeColumns>,
    context: ContextColumn,
}

struct StreamColumns {
    prefix: Piece,
    cpu: Phrase,
    time_layout: TimeLayout,
}

struct TypeColumns {
    label: Piece,
    /// `None` for events that have no format.
    writer: Option<Writer>,
}

impl<'a> Lines<'a> {
    pub fn new(report: &'a Report<'a>) -> Self {
        let flags = report.flags;
        let streams = report.timeline.streams().enumerate().map(|(index, stream)| {
            let cpu = match (stream.cpu, flags.latency_layout) {
                (Some(cpu), true) => format!(" {cpu:3}"),
                (Some(cpu), false) => format!(" [{cpu:03}]"),
                (None, true) => " ???".to_owned(),
                (None, false) => " [???]".to_owned(),
            };
            let space = if flags.latency_layout || flags.raw { "" } else { " " };
            StreamColumns {
                prefix: Piece::new(
                    report.prefix(report.timeline.source_index(index), stream.instance.as_deref()),
                ),
                cpu: Phrase::new((cpu + space).as_bytes()).unwrap_or(Phrase::EMPTY),
                time_layout: report.time_layout(index),
            }
        });
        let context = ContextColumn::new(|flags| {
            let bit = |n: u8| usize::from(flags >> n & 1);
            [b".dXd"[bit(0) | bit(1) << 1], b".N"[bit(2)], b".hsH"[bit(3) | bit(4) << 1]]
        });
        Self { report, streams: streams.collect(), types: PerType::new(&report.timeline), context }
    }

    fn type_columns(&self, id: TypeId) -> TypeColumns {
        let (name, (trace, own_id)) =
            (self.report.timeline.event_name(id), self.report.trace_of(id));
        let writer = trace
            .format(own_id)
            .map(|format| self.report.wordings.writer(name, &format, trace.kernel()));
        TypeColumns { label: Piece::new(format!(" {:22}", format!("{}: ", name.name))), writer }
    }

    #[inline(always)]
    fn write_event(&self, event: Event<'_>, note: &Note, scratch: &mut Scratch, out: &mut Text) {
        let stream = &self.streams[event.stream];
        let mut room = if note.follows_gap { out.room() } else { out.room_after(&stream.prefix) };
        self.write_head(event, note, stream, &mut room);
        drop(room);
        let columns = self.types.get(event.type_id, || self.type_columns(event.type_id));
        out.put(&columns.label);
        let start = out.len();
        let line = Line {
            payload: event.payload,
            time: event.time,
            time_layout: stream.time_layout,
            detail: &note.detail,
        };
        if columns.writer.as_ref().and_then(|write| write(&line, scratch, out)).is_none() {
            // The native message says what the event lacks.
            out.truncate(start);
            self.report.timeline.event_type(event.type_id).message.write(
                event.payload,
                scratch,
                out,
            );
        }
        out.trim_newline(start);
        if let Detail::Latency(latency) = note.detail {
            out.extend(b" Latency: ");
            write_latency(latency, out);
        }
    }

    #[inline(always)]
    fn write_head(
        &self,
        event: Event<'_>,
        note: &Note,
        stream: &StreamColumns,
        room: &mut Room<'_>,
    ) {
        let flags = self.report.flags;
        note.task.write(room);
        stream.cpu.write(room);
        if flags.raw {
            room.push(b'-');
            room.prefixed_hex(event.payload.get(2).copied().unwrap_or(0).into());
        } else {
            self.context.write(event.payload, room);
        }
        room.put_prefix(b" ", usize::from(stream.time_layout != TimeLayout::Count));
        stream.time_layout.write(event.time, room);
        room.push(b':');
        if flags.ts_diff {
            let start = room.position();
            if let Some(since) = note.since_last {
                room.put(b" (+");
                room.signed(since);
                room.push(b')');
            }
            room.align_left(start, 9);
        }
    }

    #[cold]
    fn write_gap(&self, stream: usize, gap: &Gap, out: &mut Text) {
        out.put(&self.streams[stream].prefix);
        let cpu =
            self.report.timeline.stream(stream).cpu.map_or("?".to_owned(), |cpu| cpu.to_string());
        let count = gap.count.map(|count| format!("{count} ")).unwrap_or_default();
        write!(out, "CPU:{cpu} [{count}EVENTS DROPPED]");
    }
}

impl Renderer<Note> for Lines<'_> {
    fn render(&self, batch: &Batch<Note>, scratch: &mut Scratch, out: &mut Text) {
        for (item, note) in batch.items() {
            match item {
                Item::Event(event) if self.report.is_text => {
                    out.extend(event.payload.get(8..).unwrap_or_default())
                }
                Item::Event(event) => self.write_event(event, note, scratch, out),
                Item::Gap { stream, gap } => self.write_gap(stream, gap, out),
            }
            out.push(b'\n');
        }
        if self.report.console.is_terminal {
            out.make_printable(0, b"\n");
        }
    }
}
