//! A line of JSON for each span.

use serde_json::json;
use tracemill_analysis::spans::{Found, Loss, Mark, Plan, Queued};
use tracemill_engine::{Batch, PerType, Renderer};
use tracemill_model::{Billions, FieldKind, Piece, Room, Scratch, Text, TimeUnit};

use crate::json::{inert, write_task};
use crate::json_value::{escape_since, write_sign, write_value};

pub struct SpanLines<'a> {
    plan: &'a Plan<'a>,
    /// Each stream's unit, and its name as JSON.
    streams: Vec<(TimeUnit, String)>,
    /// Each field with all that stands before its value.
    fields: PerType<Vec<(Piece, &'a FieldKind)>>,
}

impl<'a> SpanLines<'a> {
    pub fn new(plan: &'a Plan<'a>) -> Self {
        let streams = plan.timeline.streams().map(|it| (it.clock.unit, inert(json!(it.name))));
        Self { plan, streams: streams.collect(), fields: PerType::new(plan.timeline) }
    }

    #[inline(always)]
    pub fn write(
        &self,
        found: Found<'_>,
        billions: &mut Billions,
        scratch: &mut Scratch,
        out: &mut Text,
    ) {
        let (span, [begin, end]) = (found.span, found.payloads);
        out.extend(br#"{"name":""#);
        let start = out.len();
        if self.plan.write_name(found, scratch, out).is_some() {
            escape_since(start, out);
            out.push(b'"');
        } else {
            out.truncate(start - 1);
            out.extend(b"null");
        }
        out.extend(br#","kind":""#);
        out.extend(span.kind.name().as_bytes());
        out.extend(br#"","tid":"#);
        write_task(span.tid, &span.comm, out);
        let (unit, time) = (self.streams[span.stream()].0, |mark: Mark| mark.time);
        put_time(br#","begin"#, span.begin.map(time), unit, billions, out);
        put_time(br#","end"#, span.end.map(time), unit, billions, out);
        let unit = self.plan.unit(span);
        put_time(br#","duration"#, span.duration, unit, billions, out);
        put_time(br#","self_time"#, span.self_time, unit, billions, out);
        let mut room = out.room();
        room.put(br#","begin_cpu":"#);
        put_number(span.begin.and_then(|mark| mark.cpu).map(u64::from), &mut room);
        room.put(br#","end_cpu":"#);
        put_number(span.end.and_then(|mark| mark.cpu).map(u64::from), &mut room);
        room.put(br#","depth":"#);
        room.decimal(span.depth);
        room.put(br#","status":""#);
        drop(room);
        out.extend(span.status.name().as_bytes());
        out.extend(br#"","begin_fields":"#);
        self.write_fields(span.begin, begin, billions, out);
        out.extend(br#","end_fields":"#);
        self.write_fields(span.end, end, billions, out);
        if let Some(loss) = &span.loss {
            self.write_loss(loss, billions, out);
        }
        out.extend(b"}\n");
    }

    #[inline(always)]
    fn write_fields(
        &self,
        mark: Option<Mark>,
        payload: &[u8],
        billions: &mut Billions,
        out: &mut Text,
    ) {
        let (Some(mark), timeline) = (mark, self.plan.timeline) else { return out.extend(b"null") };
        let fields = self.fields.get(mark.type_id, || {
            let fields = timeline.event_type(mark.type_id).fields.iter().enumerate();
            let key =
                |index, name| format!("{}{}:", if index == 0 { "" } else { "," }, inert(name));
            fields.map(|(index, it)| (Piece::new(key(index, json!(it.name))), &it.kind)).collect()
        });
        out.push(b'{');
        for (key, kind) in fields {
            match kind {
                FieldKind::Int(field) if let Some(value) = field.read(payload) => {
                    let room = &mut out.room_after(key);
                    billions.decimal(write_sign(value, field.int_type().signed, room), room);
                }
                _ => {
                    out.put(key);
                    write_value(kind, payload, timeline.source_of(mark.stream), out);
                }
            }
        }
        out.push(b'}');
    }

    #[inline(never)]
    fn write_loss(&self, loss: &Loss, billions: &mut Billions, out: &mut Text) {
        let (unit, stream) = &self.streams[loss.stream];
        let (cause, count) = (loss.cause.name(), loss.cause.count());
        out.extend(br#","gap":{"cause":""#);
        out.extend(cause.as_bytes());
        out.extend(br#"","count":"#);
        put_number(count, &mut out.room());
        put_time(br#","begin"#, loss.begin, *unit, billions, out);
        put_time(br#","end"#, loss.end, *unit, billions, out);
        out.extend(br#","cpu":"#);
        put_number(loss.cpu.map(u64::from), &mut out.room());
        out.extend(br#","stream":"#);
        out.extend(stream.as_bytes());
        out.push(b'}');
    }
}

#[inline(always)]
fn put_number(number: Option<u64>, room: &mut Room<'_>) {
    match number {
        Some(number) => room.decimal(number),
        None => room.put(b"null"),
    }
}

/// `key` lacks its closing quote. Ticks go under a key of their own, as in `print`.
#[inline(always)]
fn put_time<const N: usize>(
    key: &[u8; N],
    time: Option<u64>,
    unit: TimeUnit,
    billions: &mut Billions,
    out: &mut Text,
) {
    let room = &mut out.room();
    room.put(key);
    if unit == TimeUnit::Ticks {
        room.put(br#"":null"#);
        room.put(key);
        room.put(b"_ticks");
    }
    room.put(br#"":"#);
    match time {
        Some(time) => billions.decimal(time, room),
        None => room.put(b"null"),
    }
}

impl Renderer<Queued> for SpanLines<'_> {
    fn render(&self, batch: &Batch<Queued>, scratch: &mut Scratch, out: &mut Text) {
        let billions = &mut Billions::default();
        for found in Queued::spans(batch) {
            self.write(found, billions, scratch, out);
        }
    }
}
