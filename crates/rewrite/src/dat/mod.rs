//! Writes a trace.dat again.
//!
//! The file wants each CPU's events in one piece, so the streams are copied one after another, into
//! new pages. What depends on the order of all events is worked out before that, by a `survey`.

mod draft;
mod items;
mod packing;
mod split;
mod survey;

use std::num::NonZeroUsize;
use std::path::{Path, PathBuf};
use std::sync::Arc;

pub use split::{Limit, Split, split};
use tracemill_engine::{Selection, Timeline};
use tracemill_ftrace::write::Encoding;
use tracemill_ftrace::{Compression as Algorithm, Recording, Settings, TraceDat};
use tracemill_model::{Gap, GapCause, Source};

use self::draft::{Draft, Lane};
use self::items::{Item, Items};
use self::survey::Survey;
use crate::{Compression, Error, Excerpt, NewFile, Options, Summary};

/// For a CPU's gaps at both ends and a few between them. With more, the file is written twice.
const USUAL_GAPS: usize = 4;

pub fn convert(
    trace: TraceDat,
    selection: &Selection,
    options: &Options<'_>,
) -> Result<Summary, Error> {
    let trace = Arc::new(trace);
    let timeline = Timeline::new(vec![trace.clone()]);
    let excerpt = Excerpt::new(&timeline, selection)?;
    if trace.is_text() && !excerpt.is_everything() {
        let cause = "the trace is a latency tracer's text, of which no part can be selected";
        return Err(Error::Refused(format!("{cause}. Leave out the flags that select")));
    }
    write(&trace, &excerpt, NewFile::create(options.output, &trace.files())?, options)
}

/// Changes the encoding of a file in its place. If that fails, the file stays as it was.
pub fn reencode(path: &Path, encoding: Encoding) -> Result<(), Error> {
    let trace = TraceDat::open(path, &Settings::default());
    let trace = Arc::new(trace.map_err(|refusal| Error::Open(refusal.into()))?);
    let timeline = Timeline::new(vec![trace.clone()]);
    let compression = match encoding.compression {
        None => Compression::None,
        Some(Algorithm::Zlib) => Compression::Zlib,
        Some(Algorithm::Zstd) => Compression::Zstd,
    };
    let options = Options {
        output: path,
        compression: Some(compression),
        file_version: Some(encoding.version),
        threads: std::thread::available_parallelism().unwrap_or(NonZeroUsize::MIN),
        start: &|_| {},
        progress: &|_| {},
    };
    let (file, writing) = (NewFile::create(path, &[] as &[&Path])?, Error::writing(path));
    file.file()
        .set_permissions(path.metadata().map_err(writing)?.permissions())
        .map_err(writing)?;
    write(&trace, &Excerpt::new(&timeline, &Selection::default())?, file, &options).map(drop)
}

/// The recording that all of `paths` are parts of.
pub fn open_remains(paths: &[PathBuf]) -> Result<TraceDat, Error> {
    match &Recording::among(paths)[..] {
        [only] => only.open(&Settings::default()).map_err(|refusal| Error::Open(refusal.into())),
        [one, other, ..] => Err(Error::Refused(format!(
            "{} and {} are not parts of one recording. Recover each trace by itself",
            one.path.display(),
            other.path.display()
        ))),
        [] => Err(Error::Refused("no input is named".to_owned())),
    }
}

fn write<'a>(
    trace: &TraceDat,
    excerpt: &'a Excerpt<'a>,
    file: NewFile,
    options: &Options<'_>,
) -> Result<Summary, Error> {
    let writing = Error::writing(options.output);
    let mut draft = Draft::new(trace, None, options)?;
    draft.omissions = excerpt.omissions(trace);
    let size: u64 = trace.streams().iter().map(|stream| stream.size).sum();
    let is_surveyed = Survey::is_needed(trace, excerpt);
    (options.start)(size.saturating_mul(1 + u64::from(is_surveyed)));
    let survey = is_surveyed.then(|| Survey::new(trace, excerpt, options)).transpose();
    let survey = survey.map_err(writing)?;
    draft.metadata.options.extend(survey.as_ref().and_then(Survey::task_names));
    let mut room = draft.room_for(USUAL_GAPS * trace.streams().len());
    let mut progress = options.progress;
    loop {
        let fill = |stream, lane: &mut Lane<'_>| {
            copy(trace, stream, excerpt, survey.as_ref(), lane, progress)
        };
        match draft.write(file.file(), room, fill).map_err(writing)? {
            Ok(summary) => return Ok(Summary { bytes: file.finish()?, ..summary }),
            Err(needed) => (room, progress) = (needed, &|_| {}),
        }
    }
}

fn copy(
    trace: &TraceDat,
    stream: usize,
    excerpt: &Excerpt<'_>,
    survey: Option<&Survey>,
    lane: &mut Lane<'_>,
    progress: &(dyn Fn(u64) + Sync),
) -> std::io::Result<()> {
    let (cpu, shown) = (trace.streams()[stream].cpu, trace.shown_time(stream));
    for gap in excerpt.left_out(cpu) {
        lane.leave_out(gap);
    }
    if !excerpt.has_cpu(cpu) {
        return Ok(());
    }
    let mut verdicts = survey.and_then(|survey| survey.verdicts(stream));
    let from = excerpt.selector.scope(None).from;
    let mut items = Items::new(trace, stream, from, excerpt.to, 256 << 10, progress);
    while let Some(item) = items.next() {
        match item {
            Item::Event { time, payload } => {
                if (excerpt.from..=excerpt.to).contains(&shown(time))
                    && verdicts.as_mut().map_or(Ok(true), |verdicts| verdicts.next())?
                {
                    lane.event(time, payload)?;
                }
            }
            Item::Gap(gap) => {
                let (begin, end) = (gap.begin.map(shown), gap.end.map(shown));
                if excerpt.has_gap(cpu, &Gap { begin, end, ..gap }) {
                    lane.gap(gap)?;
                }
            }
        }
    }
    lane.summary.faults.extend(items.faults.first);
    lane.summary.faults.omitted += items.faults.omitted;
    Ok(())
}

fn left_out(begin: Option<u64>, end: Option<u64>) -> Gap {
    Gap::new(GapCause::LeftOut, begin, end)
}
