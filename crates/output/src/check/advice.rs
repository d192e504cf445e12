//! What to do about loss, in the terms of the tracer that had it.

use tracemill_analysis::check::{Base, Sizing, Tracer};
use tracemill_model::{FaultKind, GapCause};

use super::CheckView;
use super::wording::{Places, quoted};

/// Some sentences, and a command that goes with them.
pub(super) type Advice = (String, Option<String>);

const KIB: u64 = 1 << 10;
const MIB: u64 = 1 << 20;
/// No machine should be asked for more on each CPU.
const LARGEST_BUFFER: u64 = 1 << 30;
/// LTTng's default for a channel.
const SUB_BUFFERS: u64 = 4;

fn size(bytes: u64) -> String {
    match bytes {
        ..0x100_0000 => format!("{} KiB", bytes.div_ceil(KIB)),
        _ => format!("{} MiB", bytes.div_ceil(MIB)),
    }
}

/// For a power of two.
fn with_suffix(bytes: u64) -> String {
    if bytes >= MIB { format!("{}M", bytes / MIB) } else { format!("{}K", bytes / KIB) }
}

/// The command that gives each CPU's buffer at least so many bytes.
fn setting(tracer: Tracer, instance: Option<&str>, bytes: u64) -> Option<String> {
    // A reader holds a part of the buffer, and an estimate should err on the safe side.
    let bytes = (bytes + bytes / 4).next_power_of_two().max(16 * KIB);
    let lttng = |domain| {
        let each = with_suffix(bytes / SUB_BUFFERS);
        format!(
            "lttng enable-channel {domain} --subbuf-size {each} --num-subbuf {SUB_BUFFERS} CHANNEL"
        )
    };
    Some(match tracer {
        Tracer::Tracemill => format!("tracemill record -b {} …", with_suffix(bytes)),
        Tracer::TraceCmd => {
            let instance = instance.map_or(String::new(), |name| format!(" -B {}", quoted(name)));
            format!("trace-cmd record{instance} -b {} …", bytes / KIB)
        }
        Tracer::Perf => format!("perf record -m {} …", with_suffix(bytes)),
        Tracer::LttngKernel => lttng("--kernel"),
        Tracer::LttngUser => lttng("--userspace"),
        Tracer::Probe => format!("tracemill record --app --app-buffer {} …", with_suffix(bytes)),
        Tracer::OtherCtf => return None,
    })
}

impl CheckView<'_> {
    pub(super) fn buffer_advice(&self, places: &Places<'_>) -> Vec<Advice> {
        let survey = &self.verdict.survey;
        let advice = |sizing: Sizing<'_>| {
            let stream = survey.timeline.stream(sizing.lane.stream);
            if sizing.tracer == Tracer::Probe && stream.name.ends_with("no_ring") {
                let text =
                    "Some threads found no buffer. Allow more memory, or give each thread less:";
                return (
                    text.to_owned(),
                    Some("tracemill record --app --app-memory SIZE …".to_owned()),
                );
            }
            let instance = stream.instance.as_deref();
            let base = sizing.base.bytes();
            let command = |bytes| setting(sizing.tracer, instance, bytes);
            let had = match sizing.base {
                Base::Recorded(_) => format!("It had {}, so ", size(base)),
                Base::Default(_) => format!("If it had the default of {}, ", size(base)),
                Base::AtMost(_) => {
                    format!("It had no more than the {} or so that it recorded, so ", size(base))
                }
            };
            let Some((more, bytes)) = sizing.more.zip(sizing.bytes()) else {
                let command = command(base.min(LARGEST_BUFFER / 4) * 4);
                let text = "Each CPU needs a larger buffer; the trace does not say by how much.";
                let guess = command.as_ref().map_or(String::new(), |_| format!(" {had}try:"));
                return (format!("{text}{guess}"), command);
            };
            let estimate = format!(
                "By estimate, the buffer of {} was {}{} too small for its worst burst.",
                places.name(sizing.lane.stream, sizing.lane.cpu),
                if sizing.is_lower_bound { "at least " } else { "" },
                size(more),
            );
            if bytes > LARGEST_BUFFER {
                let text = "That is too much: record fewer events, or stop the recording sooner.";
                return (format!("{estimate} {text}"), None);
            }
            match command(bytes) {
                None => (estimate, None),
                command if sizing.is_lower_bound => (format!("{estimate} {had}try:"), command),
                command => (format!("{estimate} {had}this would have sufficed:"), command),
            }
        };
        survey.sizings().into_iter().map(advice).collect()
    }

    pub(super) fn gap_advice(&self, cause: GapCause) -> Option<Advice> {
        let (text, command) = match cause {
            GapCause::Throttled => (
                "Sample less often, or raise the sysctl kernel.perf_event_max_sample_rate:",
                Some("perf record -F 99 …".to_owned()),
            ),
            GapCause::LeftOut => ("Those events are in the trace that this was made from.", None),
            GapCause::Expired => (
                "A larger --max-size or --keep reaches further back. To check only what was kept:",
                Some(self.command("check", "--intersect")),
            ),
            GapCause::CutOff | GapCause::Damaged if self.recovery_advice().is_none() => {
                ("The file itself is sound, and has all that could be saved.", None)
            }
            _ => return None,
        };
        Some((text.to_owned(), command))
    }

    pub(super) fn recovery_advice(&self) -> Option<Advice> {
        use FaultKind::{CutOff, Damaged, Metadata, Unfinished, UnknownId};
        let mut kinds = self.verdict.faults.first.iter().map(|fault| fault.kind);
        kinds.find(|kind| matches!(kind, CutOff | Damaged | Metadata | Unfinished | UnknownId))?;
        let trace = if let [path] = self.paths {
            quoted(&path.to_string_lossy())
        } else {
            "TRACE".to_owned()
        };
        let text = "To save all that is readable as a sound trace, which other tools can read too:";
        Some((text.to_owned(), Some(format!("tracemill recover {trace} -o recovered"))))
    }
}
