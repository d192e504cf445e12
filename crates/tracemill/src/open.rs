//! Opens a trace of any format. The library and the binary share this file.

use std::path::Path;
use std::sync::Arc;

use tracemill_engine::Timeline;
use tracemill_ftrace::{Settings, TraceDat};
use tracemill_model::Source;

type Error = Box<dyn std::error::Error + Send + Sync>;

/// A folder with a trace.dat stands for that; any other is searched for CTF traces.
pub(crate) fn open(path: &Path, settings: &Settings) -> Result<Timeline, Error> {
    let refusal = match TraceDat::open(path, settings) {
        Ok(trace) => return Ok(Timeline::new(vec![Arc::new(trace)])),
        Err(refusal) => refusal,
    };
    if !tracemill_ctf::find(path).is_empty() {
        let traces = tracemill_ctf::open(&[path.to_owned()], &tracemill_ctf::Settings::default())?;
        let sources = traces.into_iter().map(|trace| Arc::new(trace) as Arc<dyn Source>);
        return Ok(Timeline::new(sources.collect()));
    }
    Err(refusal.into())
}
