//! Opens several traces as one timeline.

use std::path::{Path, PathBuf};
use std::str::FromStr;

use tracemill_engine::{NamedTrace, Offset, Timeline};
use tracemill_ftrace::{Recording, Settings as FtraceSettings};

use crate::{Error, Opened, Settings, open};

/// `TRACE=TIME`, or `TIME` for the last trace.
#[derive(Clone, Debug)]
pub struct Moved {
    pub path: Option<PathBuf>,
    pub offset: Offset,
}

impl FromStr for Moved {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        let (path, time) =
            text.rsplit_once('=').map_or((None, text), |(path, time)| (Some(path.into()), time));
        Ok(Self { path, offset: time.parse()? })
    }
}

pub fn open_all(
    paths: &[PathBuf],
    moves: &[Moved],
    settings: &Settings,
) -> Result<Timeline, Error> {
    let recordings = Recording::among(paths);
    let paths: Vec<_> = recordings.iter().map(|recording| &recording.path).collect();
    let identity = |path: &Path| path.canonicalize().unwrap_or_else(|_| path.to_owned());
    let identities: Vec<_> = paths.iter().map(|path| identity(path)).collect();
    let mut traces = Vec::new();
    for (index, path) in paths.iter().enumerate() {
        if let Some(earlier) =
            identities[..index].iter().position(|other| *other == identities[index])
        {
            let (path, earlier) = (path.display(), paths[earlier].display());
            return Err(format!("{path}: it is the same trace as {earlier}. Name each once").into());
        }
        let opened = match &recordings[index] {
            Recording { header: None, .. } => open(path, settings.clone())?,
            with_header => {
                let settings = FtraceSettings { btf: settings.btf.clone(), ..Default::default() };
                Opened::Ftrace(with_header.open(&settings)?.into())
            }
        };
        let sources = opened.into_sources();
        let first = sources.iter().flat_map(|source| source.streams()).next();
        let stream_prefix = stream_prefix(path, first.map_or("", |stream| &stream.name));
        traces.push(NamedTrace {
            name: path.display().to_string(),
            stream_prefix,
            sources,
            offset: None,
        });
    }
    for Moved { path, offset } in moves {
        let wanted = path.as_deref().map(identity);
        let index =
            identities.iter().rposition(|path| wanted.as_ref().is_none_or(|wanted| wanted == path));
        let Some(trace) = index.map(|index| &mut traces[index]) else {
            let path = path.clone().unwrap_or_default();
            return Err(format!(
                "--offset: {} is not one of the traces that are read",
                path.display()
            )
            .into());
        };
        if trace.offset.replace(*offset).is_some() {
            return Err(format!(
                "--offset: {} has two. Give each trace one, as TRACE=TIME",
                trace.name
            )
            .into());
        }
    }
    Ok(Timeline::align(&traces)?)
}

/// What makes a path of a stream's name, which starts with that of its file, or of perf's folder.
fn stream_prefix(path: &Path, stream: &str) -> String {
    let is_own_name = path.file_name().is_some_and(|name| name == stream);
    let folder = if path.is_dir() && !is_own_name { Some(path) } else { path.parent() };
    folder.map(|folder| folder.join("").display().to_string()).unwrap_or_default()
}
