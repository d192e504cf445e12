//! One line of text for each event.

use clap::ArgMatches;
use jiff::tz::TimeZone;
use tracemill_engine::{Batch, Event, Item, PerType, Renderer};
use tracemill_model::{Phrase, Piece, Room, Scratch, Text, TypeId};

use super::clock::{BILLION, ORIGIN};
use super::flags::{Column, Flags, Names};
use super::head::Head;
use super::program::{Compiler, Program};
use super::sequence::Delta;
use super::style::Style;
use super::traces::Traces;
use super::wall_clock::WallClock;
use super::warnings::Warnings;

/// What the flags say about a line.
pub(super) struct Layout {
    pub style: Style,
    pub names: Vec<Names>,
    pub columns: Vec<Column>,
    pub wall_clock: WallClock,
    pub shows_cycles: bool,
    pub shows_delta: bool,
}

impl Layout {
    pub fn new(flags: &Flags, matches: &ArgMatches, style: Style, zone: TimeZone) -> Self {
        let (shows_seconds, shows_date) = (flags.clock_seconds, flags.clock_date);
        Self {
            style,
            names: flags.names(matches),
            columns: flags.columns(matches),
            wall_clock: WallClock { zone, shows_seconds, shows_date },
            shows_cycles: flags.clock_cycles,
            shows_delta: !flags.no_delta,
        }
    }
}

pub(super) struct Lines<'a> {
    traces: &'a Traces,
    layout: &'a Layout,
    warnings: &'a Warnings<'a>,
    types: PerType<TypeLine<'a>>,
    before_time: Piece,
    before_delta: Phrase,
    after_times: Text,
}

struct TypeLine<'a> {
    is_timed: bool,
    /// Writes all that follows the time and the delta.
    program: Program<'a>,
}

/// The start of a line up to the decimal point, for the times from `start` on.
struct Second {
    start: u64,
    /// In nanoseconds; 0 if `text` is not to be used again.
    len: u64,
    text: Piece,
}

impl<'a> Lines<'a> {
    pub fn new(traces: &'a Traces, layout: &'a Layout, warnings: &'a Warnings<'a>) -> Self {
        let (style, palette) = (layout.style, layout.style.palette);
        let [mut before_time, mut before_delta, mut after_times] = <[Text; 3]>::default();
        let after_time = if layout.shows_delta { &mut before_delta } else { &mut after_times };
        after_time.extend(palette.reset.as_bytes());
        if layout.names.contains(&Names::Header) {
            style.label(palette.bold, "timestamp", &mut before_time);
            before_delta.extend(b", ");
            style.label(palette.bold, "delta", &mut before_delta);
        } else {
            before_time.push(b'[');
            before_delta.extend(b"] (");
            after_times.extend(if layout.shows_delta { b") " } else { b"] " });
        }
        before_time.extend(palette.time.as_bytes());
        before_delta.push(b'+');
        Self {
            traces,
            layout,
            warnings,
            types: PerType::new(&traces.timeline),
            before_time: Piece::new(before_time.as_bytes()),
            before_delta: Phrase::new(before_delta.as_bytes()).unwrap_or(Phrase::EMPTY),
            after_times,
        }
    }

    #[cold]
    fn compile(&self, id: TypeId) -> TypeLine<'a> {
        let Layout { style, names, columns, .. } = self.layout;
        let (trace, id) = self.traces.of_type(id);
        let ((stream, event), scopes) = (trace.source.event_class(id), trace.source.scopes(id));
        let (is_timed, mut compiler) = (stream.clock.is_some(), Compiler::new(*style));
        if is_timed {
            compiler.text.extend(self.after_times.as_bytes());
        }
        let head = Head { style: *style, columns, shows_names: names.contains(&Names::Header) };
        head.write(trace, event, is_timed, &mut compiler.text);

        let packet_context = scopes.packet_context.as_ref().filter(|fields| !fields.is_empty());
        let scopes = [
            ("stream.packet.context", packet_context, Names::Context),
            ("stream.event.context", scopes.common_context.as_ref(), Names::Context),
            ("event.context", scopes.specific_context.as_ref(), Names::Context),
            ("event.fields", scopes.payload.as_ref(), Names::Payload),
        ];
        let mut separator = "";
        for (name, fields, kind) in scopes {
            let Some(fields) = fields else { continue };
            compiler.constant(std::mem::replace(&mut separator, ", "));
            if names.contains(&Names::Scope) {
                style.label(style.palette.bold, name, &mut compiler.text);
            }
            compiler.record(fields, names.contains(&kind));
        }
        compiler.constant("\n");
        TypeLine { is_timed, program: compiler.finish() }
    }

    #[inline(always)]
    fn write_time(&self, time: u64, delta: Delta, second: &mut Second, out: &mut Text) {
        let mut nanoseconds = time.wrapping_sub(second.start);
        if nanoseconds >= second.len {
            nanoseconds = self.enter_second(time, second, out);
        }
        let mut room = out.room_after(&second.text);
        room.nine_digits(nanoseconds);
        if self.layout.shows_delta {
            self.before_delta.write(&mut room);
            write_seconds(delta, &mut room);
        }
    }

    /// Returns the digits after the point. `spare` is left as it was.
    #[cold]
    fn enter_second(&self, time: u64, second: &mut Second, spare: &mut Text) -> u64 {
        let start = spare.len();
        spare.put(&self.before_time);
        let nanoseconds = self.layout.wall_clock.write_second(time, spare);
        *second = Second {
            start: time.wrapping_sub(nanoseconds),
            // Before the origin the digits count down, and the last second there is ends early.
            len: if time < ORIGIN { 0 } else { BILLION.min(u64::MAX - (time - nanoseconds)) },
            text: Piece::new(spare.since(start)),
        };
        spare.truncate(start);
        nanoseconds
    }

    fn write_cycles(&self, event: Event<'_>, delta: Delta, out: &mut Text) {
        out.put(&self.before_time);
        out.decimal_padded(tracemill_ctf::cycles(event.payload), 20);
        if self.layout.shows_delta {
            self.before_delta.write(&mut out.room());
            match delta {
                Delta::UNKNOWN => out.repeat(b'?', 12),
                Delta(cycles) => out.decimal_padded(cycles, 12),
            }
        }
    }
}

#[inline(always)]
fn write_seconds(delta: Delta, room: &mut Room<'_>) {
    let nanoseconds = match delta {
        Delta(short @ ..BILLION) => {
            room.put(b"0.");
            short
        }
        Delta::UNKNOWN => return room.put(b"?.?????????"),
        Delta(long) => {
            room.decimal(long / BILLION);
            room.push(b'.');
            long % BILLION
        }
    };
    room.nine_digits(nanoseconds);
}

impl Renderer<Delta> for Lines<'_> {
    fn render(&self, batch: &Batch<Delta>, scratch: &mut Scratch, out: &mut Text) {
        let mut second = Second { start: 0, len: 0, text: Piece::default() };
        for (item, delta) in batch.items() {
            let event = match item {
                Item::Event(event) => event,
                Item::Gap { stream, gap } => {
                    self.warnings.write(stream, gap, out);
                    continue;
                }
            };
            let line = self.types.get(event.type_id, || self.compile(event.type_id));
            match (line.is_timed, self.layout.shows_cycles) {
                (true, false) => self.write_time(event.time, *delta, &mut second, out),
                (true, true) => self.write_cycles(event, *delta, out),
                (false, _) => {}
            }
            line.program.write(event.payload, &self.layout.style, &mut scratch.memo, out);
        }
    }
}
