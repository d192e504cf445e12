//! Opens a trace of any format, by its content.

mod several;

use std::path::Path;
use std::sync::Arc;

use tracemill_ctf::CtfTrace;
use tracemill_engine::Timeline;
use tracemill_ftrace::{OpenError, TraceDat};
use tracemill_input::Input;
use tracemill_model::Source;
use tracemill_perf::PerfData;
use tracemill_symbols::Search;
use tracemill_tracefmt::Btf;

pub use several::{Moved, open_all};

pub type Error = Box<dyn std::error::Error + Send + Sync>;

/// Where to find what a trace does not hold.
#[derive(Clone, Default)]
pub struct Settings {
    pub btf: Option<Btf>,
    pub search: Search,
}

pub enum Opened {
    Ftrace(Box<TraceDat>),
    Perf(Box<PerfData>),
    Ctf(Vec<CtfTrace>),
}

impl Opened {
    pub fn into_timeline(self) -> Timeline {
        Timeline::new(self.into_sources())
    }

    fn into_sources(self) -> Vec<Arc<dyn Source>> {
        match self {
            Self::Ftrace(trace) => vec![Arc::<TraceDat>::from(trace)],
            Self::Perf(trace) => vec![Arc::<PerfData>::from(trace)],
            Self::Ctf(traces) => {
                traces.into_iter().map(|trace| Arc::new(trace) as Arc<dyn Source>).collect()
            }
        }
    }
}

/// A folder with a trace.dat stands for that; any other is searched for CTF traces.
pub fn open(path: &Path, Settings { btf, search }: Settings) -> Result<Opened, Error> {
    let ftrace = tracemill_ftrace::Settings { btf: btf.clone(), ..Default::default() };
    let perf = tracemill_perf::Settings { btf, search, ..Default::default() };
    let opened = match (!path.is_dir()).then(|| Input::open(path)) {
        Some(Ok(input)) if tracemill_perf::has_magic(&input) => {
            return Ok(Opened::Perf(PerfData::new(input, path, perf)?.into()));
        }
        // A pipe can be read only once.
        Some(Ok(input)) if !path.is_file() => TraceDat::from_input(input, &ftrace),
        _ => TraceDat::open(path, &ftrace),
    };
    match opened {
        Ok(trace) => Ok(Opened::Ftrace(trace.into())),
        Err(_) if PerfData::is_folder(path) => Ok(Opened::Perf(PerfData::open(path, perf)?.into())),
        Err(_) if !tracemill_ctf::find(path).is_empty() => {
            Ok(Opened::Ctf(tracemill_ctf::open(&[path.to_owned()], &Default::default())?))
        }
        Err(OpenError::Io { .. }) if path.is_dir() => Err(format!(
            "{}: this folder has no trace.dat, is not one that `perf record --threads` made, and holds no \
            CTF trace, which would have a file named `metadata`. Pass the trace's own file or folder",
            path.display()
        )
        .into()),
        Err(OpenError::Refused { file, offset: 0, cause, .. }) => {
            let advice = "Pass a trace.dat, a perf.data, or a CTF trace's folder; if it is in an archive, unpack it first";
            Err(OpenError::Refused { file, offset: 0, cause, advice }.into())
        }
        Err(refusal) => Err(refusal.into()),
    }
}
