//! Where a recording goes: to a file, or to a collector.

use std::path::PathBuf;

use tracemill_ftrace::write::{Encoding, Metadata};
use tracemill_net::{Client, Options};
use tracemill_store::{Settings, Sink, Store};

use crate::{Error, Warn};

#[derive(Clone, Debug, Default)]
pub struct Destination {
    /// With a collector, this is made only if the link fails.
    pub path: PathBuf,
    /// `HOST:PORT`
    pub collector: Option<String>,
    pub settings: Settings,
    /// What to ask of a collector. A local file is the caller's to convert.
    pub encoding: Option<Encoding>,
}

#[derive(Clone, Debug, Default)]
pub struct Saved {
    pub file: Option<PathBuf>,
    /// What became of the part that went to a collector.
    pub remark: Option<String>,
}

pub(crate) enum Output {
    File(Box<Store>, PathBuf),
    Collector(Box<Client>),
}

impl Output {
    pub fn open(to: &Destination, metadata: &Metadata, warn: Warn) -> Result<Self, Error> {
        let Destination { path, collector, settings, encoding } = to.clone();
        Ok(match collector {
            None => Self::File(Store::create(&path, metadata, settings)?.into(), path),
            Some(address) => {
                let options = Options { fallback: path, settings, encoding, warn: Box::new(warn) };
                Self::Collector(Client::connect(&address, metadata, options)?.into())
            }
        })
    }

    pub fn sink(&self) -> &dyn Sink {
        match self {
            Self::File(store, _) => &**store,
            Self::Collector(client) => &**client,
        }
    }

    /// For a run that has failed to start. A file that had the name gets it back.
    pub fn discard(self, warn: Warn) {
        if let Self::File(store, _) = self
            && let Err(error) = store.discard()
        {
            warn(&error.message);
        }
    }

    pub fn saved(&self) -> Saved {
        match self {
            Self::File(_, path) => Saved { file: Some(path.clone()), remark: None },
            Self::Collector(client) => {
                Saved { file: client.local_file().map(Into::into), remark: Some(client.summary()) }
            }
        }
    }
}
