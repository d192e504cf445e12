//! `print`'s text: `TIME [CPU] CONTEXT COMM-TID SYSTEM:EVENT: MESSAGE`.

use anstyle::{AnsiColor, Style};
use tracemill_engine::{Batch, Event, Item, Listed, PerType, Renderer, TaskName, Timeline};
use tracemill_model::{
    EventType, Gap, IntField, Piece, Role, Scratch, Source, Stream, Stub, Text, TimeUnit, printable,
};

use crate::words;

const TIME_WIDTH: usize = 16;
const COMM_WIDTH: usize = 15;
const TID_WIDTH: usize = 7;
const UNKNOWN_NAME: (&[u8; 32], usize) = (b"<...>                           ", 5);
/// Further lines of a message are indented, so that none can pass for an event.
const NEXT_LINE: &[u8] = b"\n\t";
/// The kernel follows calls to a depth of 50.
const DEEPEST_INDENT: u64 = 128;

pub struct TextLines<'a> {
    timeline: &'a Timeline,
    streams: Vec<StreamColumn<'a>>,
    types: PerType<TypeColumn<'a>>,
    palette: Palette,
}

struct StreamColumn<'a> {
    /// What stands between the time and the context.
    place: Piece<64>,
    /// The same around the CPU, for an event that has its own.
    before_cpu: Piece<64>,
    after_cpu: Piece,
    cpu: Option<u32>,
    unit: TimeUnit,
    source: &'a dyn Source,
}

struct TypeColumn<'a> {
    label: Piece,
    event_type: &'a EventType,
}

impl StreamColumn<'_> {
    #[inline(always)]
    fn write_place(&self, cpu: Option<u32>, out: &mut Text) {
        if cpu == self.cpu {
            return out.put(&self.place);
        }
        out.put(&self.before_cpu);
        match cpu {
            Some(cpu) => out.decimal_padded(cpu.into(), 3),
            None => out.extend(cpu_column(None).as_bytes()),
        }
        out.put(&self.after_cpu);
    }
}

#[derive(Default)]
struct Palette {
    task: Style,
    event: Style,
    gap: Style,
    /// The same as `task`, ready to be written.
    task_start: Piece,
}

impl<'a> TextLines<'a> {
    pub fn new(timeline: &'a Timeline, has_colour: bool) -> Self {
        let mut palette = Palette::default();
        if has_colour {
            let task = AnsiColor::Green.on_default();
            let (event, gap) = (AnsiColor::Cyan.on_default(), AnsiColor::Red.on_default().bold());
            palette = Palette { task, event, gap, task_start: Piece::new(task.to_string()) };
        }
        let placements = timeline.placements();
        let is_merged = placements.windows(2).any(|two| two[0].name != two[1].name);
        let label = |(index, stream): (usize, &Stream)| {
            let trace = is_merged.then(|| placements[timeline.source_index(index)].name.as_str());
            printable(
                trace.into_iter().chain(stream.instance.as_deref()).collect::<Vec<_>>().join(":"),
            )
        };
        let instances: Vec<_> = timeline.streams().enumerate().map(label).collect();
        let context_width = |source: &dyn Source| {
            let mut column = Text::default();
            source.write_context(&[], &mut column);
            column.len()
        };
        let widest_context = timeline.sources().iter().map(|source| context_width(&**source)).max();
        let width = instances
            .iter()
            .map(|name| name.chars().count() + 1)
            .max()
            .filter(|width| *width > 1)
            .unwrap_or(0)
            .min(64);
        let streams =
            timeline.streams().zip(&instances).enumerate().map(|(index, (stream, instance))| {
                let (label, source) = (format!("{instance:width$}"), timeline.source_of(index));
                let blanks = " ".repeat(widest_context.unwrap_or(0) - context_width(source));
                StreamColumn {
                    place: Piece::sized(format!(" {label}[{}] {blanks}", cpu_column(stream.cpu))),
                    before_cpu: Piece::sized(format!(" {label}[")),
                    after_cpu: Piece::new(format!("] {blanks}")),
                    cpu: stream.cpu,
                    unit: stream.clock.unit,
                    source,
                }
            });
        Self { timeline, streams: streams.collect(), types: PerType::new(timeline), palette }
    }

    #[inline(always)]
    fn write_event(
        &self,
        event: Event<'_>,
        listed: &Listed,
        scratch: &mut Scratch,
        out: &mut Text,
    ) {
        let stream = &self.streams[event.stream];
        let TypeColumn { label, event_type } =
            self.types.get(event.type_id, || self.type_column(event));
        words::write_time(event.time, stream.unit, TIME_WIDTH, out);
        stream.write_place(event_type.context.cpu(event.payload, stream.cpu), out);
        stream.source.write_context(event.payload, out);
        write_task(&self.palette.task_start, &listed.comm, event.tid, out);
        out.put(label);
        let start = out.len();
        match (&event_type.role, listed.leaf) {
            (Role::CallEntry(call), Some(leaf)) => {
                write_call_columns(Some(leaf.duration), call.depth, event.payload, out);
                call.leaf.write_leaf(event.payload, leaf.return_value, &mut scratch.memo, out);
            }
            (role, _) => {
                match role {
                    Role::CallEntry(call) => {
                        write_call_columns(None, call.depth, event.payload, out)
                    }
                    Role::CallExit(call) => write_call_columns(
                        call.duration(event.payload),
                        call.depth,
                        event.payload,
                        out,
                    ),
                    _ => {}
                }
                event_type.message.write(event.payload, scratch, out);
            }
        }
        out.make_printable(start, NEXT_LINE);
        if let Some(stack) =
            event_type.context.stack.as_ref().filter(|stack| !stack.is_in_message())
        {
            stack.frames(event.payload, &mut |frame| {
                out.extend(b"\n\t => ");
                let start = out.len();
                frame.write(out);
                out.make_printable(start, b"\\n");
            });
        }
    }

    fn type_column(&self, event: Event<'_>) -> TypeColumn<'a> {
        let (Palette { task, event: style, .. }, event_type) =
            (&self.palette, self.timeline.event_type(event.type_id));
        let name = printable(self.timeline.event_name(event.type_id).to_string());
        let label = match event_type.role {
            Role::CallEntry(_) | Role::CallExit(_) => format!("{task:#} "),
            _ => format!("{task:#} {style}{name}:{style:#} "),
        };
        TypeColumn { label: Piece::new(label), event_type }
    }

    #[cold]
    fn write_gap(&self, stream: usize, gap: &Gap, out: &mut Text) {
        let (stream @ StreamColumn { unit, .. }, style) = (&self.streams[stream], self.palette.gap);
        match gap.begin {
            Some(begin) => words::write_time(begin, *unit, TIME_WIDTH, out),
            None => write!(out, "{:>TIME_WIDTH$}", "-"),
        }
        stream.write_place(gap.cpu.or(stream.cpu), out);
        write!(out, "{style}GAP: {}{style:#}", words::gap(gap, *unit));
    }
}

#[cold]
fn cpu_column(cpu: Option<u32>) -> String {
    cpu.map_or("???".to_owned(), |cpu| format!("{cpu:03}"))
}

#[inline(always)]
fn write_task(style: &Piece, comm: &TaskName, tid: i32, out: &mut Text) {
    let (name, len) = comm.padded().unwrap_or(UNKNOWN_NAME);
    let mut room = out.room_after(style);
    room.spaces(1 + COMM_WIDTH.saturating_sub(len));
    room.put_prefix(name, len);
    if !comm.is_plain() {
        drop(room);
        out.make_printable(out.len() - len, b"\\n");
        room = out.room();
    }
    room.push(b'-');
    let start = room.position();
    if tid == Stub::NO_TID {
        room.push(b'?')
    } else {
        room.signed(tid.into())
    }
    room.align_left(start, TID_WIDTH);
}

/// The duration in microseconds, a bar, and the call's indent.
#[inline(always)]
fn write_call_columns(duration: Option<u64>, depth: IntField, payload: &[u8], out: &mut Text) {
    match duration {
        Some(duration) => {
            let mut room = out.room();
            room.decimal_right(duration / 1000, 8);
            room.push(b'.');
            room.three_digits(duration % 1000);
            room.put(b" us | ");
        }
        None => out.extend(b"                | "),
    }
    let depth = depth.read(payload).filter(|depth| *depth <= DEEPEST_INDENT).unwrap_or(0);
    out.repeat(b' ', 2 * usize::try_from(depth).unwrap_or(0));
}

impl Renderer<Listed> for TextLines<'_> {
    fn render(&self, batch: &Batch<Listed>, scratch: &mut Scratch, out: &mut Text) {
        for (item, listed) in batch.items() {
            match item {
                Item::Event(event) => self.write_event(event, listed, scratch, out),
                Item::Gap { stream, gap } => self.write_gap(stream, gap, out),
            }
            out.push(b'\n');
        }
    }
}
