//! Writes a perf.data again.

use std::collections::BTreeSet;
use std::io;
use std::path::{Path, PathBuf};

use tracemill_engine::{Event, Sieve};
use tracemill_model::{Block, Cursor, Gap, GapCause, Omissions, Source, Stub, TypeId};
use tracemill_perf::PerfData;
use tracemill_perf::copy::{NewRecording, RECORD};
use tracemill_perf::record::{self, Record};
use tracemill_perf::write::Encoder;

use crate::{Compression, Error, Excerpt, NewFile, Options, Summary};

const BLOCK_SIZE: usize = 256 << 10;
/// A recording is one stream.
const STREAM: &str = "";

struct Copier<'a, 'f> {
    trace: &'f PerfData,
    excerpt: &'a Excerpt<'a>,
    sieve: Sieve<'a>,
    out: NewRecording<'f>,
    omissions: Omissions,
    summary: Summary,
    /// What the next record has given: the events that are kept, whether it is sound if it is no
    /// sample, and a loss.
    kept: Vec<TypeId>,
    is_sound: bool,
    loss: Option<Gap>,
    /// The ids of the events whose throttling was written, and has not ended.
    throttled: BTreeSet<Vec<u64>>,
    cpus_left_out: BTreeSet<Option<u32>>,
}

pub(crate) fn write<'a>(
    trace: &PerfData,
    inputs: &[PathBuf],
    excerpt: &'a Excerpt<'a>,
    options: &Options<'_>,
) -> Result<Summary, Error> {
    options.refuse_file_version("a perf.data has only one")?;
    if options.compression == Some(Compression::Zlib) {
        let cause = "--compression zlib does not apply to a perf.data. Choose zstd or none";
        return Err(Error::Refused(cause.to_owned()));
    }
    let is_in_folder = trace.inputs().len() > 1;
    let files = trace.inputs().iter().filter(|_| is_in_folder).map(|input| Path::new(input.name()));
    let inputs = Vec::from_iter(inputs.iter().map(PathBuf::as_path).chain(files));
    let output = NewFile::create(options.output, &inputs)?;
    (options.start)(2 * trace.streams()[0].size);
    let copy = || {
        let is_packed = options.compression.map(|it| it == Compression::Zstd);
        let copier = Copier {
            trace,
            excerpt,
            sieve: Sieve::new(&excerpt.selector),
            out: NewRecording::create(trace, output.file(), is_packed, options.progress)?,
            omissions: excerpt.omissions(trace),
            summary: Summary::default(),
            kept: Vec::new(),
            is_sound: false,
            loss: None,
            throttled: BTreeSet::new(),
            cpus_left_out: BTreeSet::new(),
        };
        copier.run(options.progress)
    };
    let summary = copy().map_err(Error::writing(options.output))?;
    Ok(Summary { bytes: output.finish()?, ..summary })
}

impl Copier<'_, '_> {
    fn run(mut self, progress: &dyn Fn(u64)) -> io::Result<Summary> {
        let mut cursor = self.trace.cursor_with_records(self.excerpt.from);
        let (mut block, mut has_more) = (Block::default(), true);
        while has_more {
            block.clear();
            has_more = cursor.read(&mut block, BLOCK_SIZE);
            for stub in &block.stubs {
                match block.gap(stub) {
                    Some(gap) => self.gap(*gap),
                    None if stub.type_id == RECORD => self.record(stub.payload(&block.bytes))?,
                    None => self.event(stub, stub.payload(&block.bytes)),
                }
            }
            self.summary.faults.extend(block.faults.drain(..));
            progress(block.stored_size);
        }
        self.finish()
    }

    fn finish(self) -> io::Result<Summary> {
        let Self { trace, excerpt, out, mut omissions, mut summary, .. } = self;
        // No record comes with the loss that only the recorder's sums tell of.
        let untold = self.loss.filter(|_| excerpt.narrows());
        untold.into_iter().for_each(|gap| omissions.add(STREAM, gap));
        let earlier = trace.omissions().into_iter().flat_map(|earlier| earlier.gaps(STREAM));
        let earlier = earlier.copied().filter(|gap| excerpt.has_gap(None, gap));
        let of_cpu = |cpu| Gap { cpu, ..Gap::new(GapCause::LeftOut, None, None) };
        let cpus = self.cpus_left_out.into_iter().map(of_cpu);
        for gap in earlier.chain(cpus).chain(excerpt.left_out(None)) {
            summary.keep_gap(&mut omissions, STREAM, gap);
        }
        if out.has_hardware_trace && !excerpt.is_everything() {
            let warning = "hardware trace data cannot be selected from, and is kept whole";
            summary.warnings.push(warning.to_owned());
        }
        summary.warnings.extend(out.finish(&omissions)?);
        summary.faults = summary.faults.with_those_of(excerpt.selector.timeline);
        Ok(summary)
    }

    fn event(&mut self, stub: &Stub, payload: &[u8]) {
        let (excerpt, Stub { time, type_id, tid, .. }) = (self.excerpt, *stub);
        if excerpt.narrows() {
            let cpu = self.trace.event_type(type_id).context.cpu(payload, None);
            if !excerpt.has_cpu(cpu) {
                self.cpus_left_out.insert(cpu);
            }
        }
        let mut event = Event { time, stream: 0, type_id, tid, payload };
        if self.trace.is_side_band(type_id) {
            self.is_sound = true;
        } else if excerpt.is_everything() || self.sieve.admit(&mut event).is_some() {
            self.kept.push(type_id);
        }
    }

    fn gap(&mut self, gap: Gap) {
        if !self.excerpt.has_gap(None, &gap) {
            return;
        }
        self.summary.count_gap(&gap);
        match gap.cause {
            GapCause::Dropped => self.loss = Some(gap),
            GapCause::Throttled if gap.begin >= Some(self.excerpt.from) => {}
            _ => self.omissions.add(STREAM, gap),
        }
    }

    fn record(&mut self, bytes: &[u8]) -> io::Result<()> {
        let order = self.trace.description().header.order;
        let Some(record) = Record::first(bytes, order) else { return Ok(()) };
        let (is_sound, loss) = (std::mem::take(&mut self.is_sound), self.loss.take());
        if record.kind == record::SAMPLE {
            self.summary.events += self.kept.len() as u64;
            return self.out.sample(&record, &self.kept).map(|()| self.kept.clear());
        }
        let (excerpt, id) = (self.excerpt, self.out.id_of(&record));
        let is_selected = |time| {
            (excerpt.from..=excerpt.to).contains(&time) && excerpt.has_cpu(id.cpu.try_into().ok())
        };
        let is_kept = match record.kind {
            // These are no events, so nothing has shown whether they are sound.
            record::CALLCHAIN_DEFERRED | record::AUX_OUTPUT_HW_ID => true,
            record::TEXT_POKE => id.time <= excerpt.to,
            _ if !is_sound => false,
            _ if !excerpt.narrows() => true,
            record::LOST | record::LOST_SAMPLES => loss.is_some(),
            record::THROTTLE | record::UNTHROTTLE => {
                return self.throttle(&record, record.body().u64().is_some_and(is_selected));
            }
            _ if self.out.has_hardware_trace => true,
            record::SWITCH | record::SWITCH_CPU_WIDE | record::READ | record::AUX => {
                is_selected(id.time)
            }
            // Tasks and mappings, which any later sample may need.
            _ => id.time <= excerpt.to,
        };
        if is_kept { self.out.side_band(&record) } else { Ok(()) }
    }

    /// A throttling that begins in the selection is ended by the next word of its event, whenever that comes.
    fn throttle(&mut self, record: &Record<'_>, is_selected: bool) -> io::Result<()> {
        let ids = record.body().u64s().skip(1).take(2).collect();
        if record.kind == record::THROTTLE && is_selected {
            self.throttled.insert(ids);
            return self.out.side_band(record);
        }
        let end = Encoder::new(record.order).raw(record.body().rest);
        let end = end.into_record(record::UNTHROTTLE, record.misc).unwrap_or_default();
        let end = Record::first(&end, record.order).filter(|_| self.throttled.remove(&ids));
        end.map_or(Ok(()), |end| self.out.side_band(&end))
    }
}
