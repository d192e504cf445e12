//! Values over time: those that events report, and those that are counted here.

use rustc_hash::FxHashMap;
use tracemill_engine::Event;
use tracemill_model::{EventName, EventType, Extent, IntField, TypeId, until_nul};

use super::proto::CounterValue;
use super::tracks::{TOP, Tracks, Use};
use super::{Note, Out, Uuid, at};

/// The rate of events is averaged over at least so many nanoseconds.
const RATE_WINDOW: u64 = 10_000_000;
const MOST_SUMS: usize = 1 << 17;

/// A value that events of one type report.
pub(super) enum Gauge<'a> {
    /// `C|PID|NAME|VALUE`, which is all that the event says.
    Marker(Extent),
    /// The CPU that it is of, and the value.
    OfCpu(&'static str, [IntField; 2]),
    /// One of LTTng's performance counters, and whether it is of the thread.
    Context(&'a str, IntField, bool),
}

impl<'a> Gauge<'a> {
    pub fn all(name: &EventName, event_type: &'a EventType) -> Vec<Self> {
        let kind = |name| Some(&event_type.field(name)?.kind);
        let own = |name| event_type.fields.iter().find(|field| field.name == name)?.kind.as_int();
        let of_cpu = |name| Some(Self::OfCpu(name, [own("cpu_id")?, own("state")?]));
        let reported = match &*name.to_string() {
            "ftrace:print" => kind("buf").and_then(|text| text.extent()).map(Self::Marker),
            "power:cpu_frequency" | "power_cpu_frequency" => of_cpu("frequency (kHz)"),
            "power:cpu_idle" | "power_cpu_idle" => of_cpu("idle state"),
            _ => None,
        };
        let contexts = event_type.context.fields.iter().filter_map(|field| {
            let is_of_thread = field.name.starts_with("perf_thread_");
            let value =
                field.kind.as_int().filter(|_| is_of_thread || field.name.starts_with("perf_cpu_"));
            Some(Self::Context(&field.name, value?, is_of_thread))
        });
        reported.into_iter().chain(contexts).collect()
    }

    /// `homes` are the parents for the event's CPU and its task. Returns whether that was all of it.
    pub fn take(
        &self,
        event: Event<'_>,
        homes: [Uuid; 2],
        tracks: &mut Tracks<'a>,
        out: &mut Out<'_>,
    ) -> Option<bool> {
        let payload = event.payload;
        let (track, value) = match *self {
            Self::Marker(text) => {
                let text = str::from_utf8(until_nul(text.read(payload)?)).ok()?;
                let (pid, rest) = text.strip_prefix("C|")?.split_once('|')?;
                let mut parts = rest.split('|');
                let (name, value) = (parts.next()?, parts.next()?.trim());
                let whole = value.parse().map(CounterValue::Int);
                let value = whole.or_else(|_| value.parse().map(CounterValue::Double)).ok()?;
                let process = tracks.process(pid.parse().ok()?, out);
                (tracks.child(process, name.to_owned(), Use::Counter, out), value)
            }
            Self::OfCpu(name, [cpu, value]) => {
                let (cpu, value) = (cpu.read(payload)?.try_into().ok()?, value.read(payload)?);
                // The kernel tells of the end of an idle state as the state -1.
                let value = if value == u64::from(u32::MAX) { -1 } else { value.cast_signed() };
                let cpu = tracks.cpu(Some(cpu), out);
                (tracks.child(cpu, name, Use::Counter, out), CounterValue::Int(value))
            }
            Self::Context(name, value, is_of_thread) => {
                let value = CounterValue::Int(value.read(payload)?.cast_signed());
                (tracks.child(homes[usize::from(is_of_thread)], name, Use::Counter, out), value)
            }
        };
        out(at(event.time), Note::Count(track, value));
        Some(matches!(self, Self::Marker(_)))
    }
}

#[derive(Default)]
pub(super) struct Counts {
    /// When the current window began, and its events so far.
    window: Option<(u64, u64)>,
    /// Of the samples' periods, by type and CPU, each with its track.
    sums: FxHashMap<(TypeId, Option<u32>), (Uuid, i64)>,
}

impl Counts {
    #[inline(always)]
    pub fn event(&mut self, time: u64, tracks: &mut Tracks<'_>, out: &mut Out<'_>) {
        match &mut self.window {
            Some((begin, events)) if time.saturating_sub(*begin) < RATE_WINDOW => *events += 1,
            _ => self.close_window(time, tracks, out),
        }
    }

    /// Begins the next with one event.
    #[inline(never)]
    pub fn close_window(&mut self, time: u64, tracks: &mut Tracks<'_>, out: &mut Out<'_>) {
        if let Some((begin, events)) = self.window.replace((time, 1)).filter(|it| it.0 < time) {
            let rate = CounterValue::Double(events as f64 * 1e9 / (time - begin) as f64);
            let track = tracks.child(TOP, "Events a second", Use::Counter, out);
            out(at(begin), Note::Count(track, rate));
        }
    }

    pub fn sample(
        &mut self,
        (event, name): (Event<'_>, &EventName),
        cpu: Option<u32>,
        period: u64,
        tracks: &mut Tracks<'_>,
        out: &mut Out<'_>,
    ) {
        let key = (event.type_id, cpu);
        if self.sums.len() == MOST_SUMS && !self.sums.contains_key(&key) {
            return;
        }
        let (track, sum) = self.sums.entry(key).or_insert_with(|| {
            let cpu = tracks.cpu(cpu, out);
            (tracks.child(cpu, format!("{name}, sampled so far"), Use::Counter, out), 0)
        });
        *sum = sum.saturating_add_unsigned(period);
        out(at(event.time), Note::Count(*track, CounterValue::Int(*sum)));
    }
}
