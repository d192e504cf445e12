//! `trace-cmd convert`.

use std::path::PathBuf;

use clap::{Args, ValueEnum, value_parser};
use tracemill_engine::Selection;
use tracemill_rewrite::{Compression, Error, Options, Summary, dat};

use super::{open, options};
use crate::Console;

#[derive(Args)]
pub struct ConvertFlags {
    /// The file to read
    #[arg(short, value_name = "FILE", default_value = "trace.dat")]
    input: PathBuf,
    /// The file to write
    #[arg(short, value_name = "FILE", required_unless_present = "last")]
    output: Option<PathBuf>,
    /// The same as -o
    #[arg(value_name = "OUTPUT", conflicts_with = "output")]
    last: Option<PathBuf>,
    /// The output's version
    #[arg(long, value_name = "N", default_value_t = 7, value_parser = value_parser!(u8).range(6..=7))]
    file_version: u8,
    /// The output's compression, which needs version 7 [default: any]
    #[arg(long, value_name = "NAME")]
    compression: Option<Algorithm>,
}

#[derive(Clone, Copy, ValueEnum)]
pub(in crate::trace_cmd) enum Algorithm {
    /// zstd
    Any,
    None,
    Zlib,
    Zstd,
}

impl ConvertFlags {
    pub fn run(&self, console: &Console<'_>) -> Result<Summary, Error> {
        let compression = match self.compression {
            None | Some(Algorithm::Any) if self.file_version == 6 => Compression::None,
            None | Some(Algorithm::Any | Algorithm::Zstd) => Compression::Zstd,
            Some(Algorithm::Zlib) => Compression::Zlib,
            Some(Algorithm::None) => Compression::None,
        };
        let output = self.output.as_ref().or(self.last.as_ref()).cloned().unwrap_or_default();
        let (compression, file_version) = (Some(compression), Some(self.file_version));
        let options = Options { compression, file_version, ..options(&output, console) };
        dat::convert(open(&self.input)?, &Selection::default(), &options)
    }
}
