//! Opens a trace of any format, by its content. The library and the binary share this file.

use std::path::Path;
use std::sync::Arc;

use tracemill_engine::Timeline;
use tracemill_ftrace::TraceDat;
use tracemill_input::Input;
use tracemill_model::Source;
use tracemill_perf::PerfData;
use tracemill_symbols::Search;
use tracemill_tracefmt::Btf;

type Error = Box<dyn std::error::Error + Send + Sync>;

/// Where to find what a trace does not hold.
#[derive(Default)]
pub(crate) struct Settings {
    pub btf: Option<Btf>,
    pub search: Search,
}

/// A folder with a trace.dat stands for that; any other is searched for CTF traces.
pub(crate) fn open(path: &Path, Settings { btf, search }: Settings) -> Result<Timeline, Error> {
    let ftrace = tracemill_ftrace::Settings { btf: btf.clone(), ..Default::default() };
    let perf = tracemill_perf::Settings { btf, search, ..Default::default() };
    // A pipe can be read only once.
    let refusal = match (!path.is_dir()).then(|| Input::open(path)) {
        Some(Ok(input)) if tracemill_perf::has_magic(&input) => {
            return Ok(alone(PerfData::new(input, path, perf)?));
        }
        Some(Ok(input)) if !path.is_file() => {
            return Ok(alone(TraceDat::from_input(input, &ftrace)?));
        }
        _ => match TraceDat::open(path, &ftrace) {
            Ok(trace) => return Ok(alone(trace)),
            Err(refusal) => refusal,
        },
    };
    if PerfData::is_folder(path) {
        return Ok(alone(PerfData::open(path, perf)?));
    } else if !tracemill_ctf::find(path).is_empty() {
        let traces = tracemill_ctf::open(&[path.to_owned()], &tracemill_ctf::Settings::default())?;
        let sources = traces.into_iter().map(|trace| Arc::new(trace) as Arc<dyn Source>);
        return Ok(Timeline::new(sources.collect()));
    }
    Err(match refusal {
        tracemill_ftrace::OpenError::Io { .. } if path.is_dir() => format!(
            "{}: this folder has no trace.dat, is not one that `perf record --threads` made, and holds no \
            CTF trace, which would have a file named `metadata`. Pass the trace's own file or folder",
            path.display()
        )
        .into(),
        refusal => refusal.into(),
    })
}

fn alone(source: impl Source + 'static) -> Timeline {
    Timeline::new(vec![Arc::new(source)])
}
