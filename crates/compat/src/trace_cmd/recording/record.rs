//! `trace-cmd record` and `start`.

use std::path::PathBuf;

use clap::{Args, value_parser};
use tracemill_ftrace::Compression;
use tracemill_ftrace::write::Encoding;
use tracemill_record::tracefs::Tracefs;
use tracemill_record::{Destination, Error, Plan, Warn, control};

use super::plan::PlanFlags;
use crate::trace_cmd::rewrite::Algorithm;

#[derive(Args)]
pub struct RecordFlags {
    #[command(flatten)]
    plan: PlanFlags,
    #[command(flatten)]
    file: FileFlags,
    /// Send the recording to a listener. If the link fails, it goes on in trace.dat, or in -o's file
    #[arg(short = 'N', value_name = "HOST:PORT")]
    collector: Option<String>,
    /// Use TCP for -N, as tracemill always does
    #[arg(short = 't')]
    _tcp: bool,
    /// Drop the oldest time, so that the recording takes no more than this for each CPU
    #[arg(short = 'm', value_name = "KB", value_parser = value_parser!(u64).range(1..))]
    size_for_each_cpu: Option<u64>,
    /// Save the formats of all events, also of those that others enable
    #[arg(short = 'a')]
    saves_all_formats: bool,
    /// Leave the kernel set up, with tracing off
    #[arg(short = 'k')]
    keeps_setup: bool,
    /// Also trace the recorder's own threads
    #[arg(long)]
    no_filter: bool,
    #[command(flatten)]
    _tuning: Tuning,
}

/// These tune trace-cmd's own way of reading, and change nothing in a recording.
#[derive(Args)]
struct Tuning {
    #[arg(short = 's', hide = true)]
    interval: Option<u64>,
    #[arg(short = 'r', hide = true)]
    priority: Option<u32>,
    #[arg(long, hide = true)]
    temp: Option<PathBuf>,
    #[arg(long, hide = true)]
    poll: bool,
    #[arg(long, hide = true)]
    nosplice: bool,
    #[arg(long, hide = true)]
    stderr: bool,
}

/// What `record` and `extract` share.
#[derive(Args)]
pub(super) struct FileFlags {
    /// The recording. A file of that name is kept as FILE.old
    #[arg(short, value_name = "FILE", default_value = "trace.dat")]
    output: PathBuf,
    /// Its version [default: 7]
    #[arg(long, value_name = "N", value_parser = value_parser!(u8).range(6..=7))]
    file_version: Option<u8>,
    /// Its compression, which needs version 7 [default: any]
    #[arg(long, value_name = "NAME")]
    compression: Option<Algorithm>,
    /// Give the events the time of day
    #[arg(long)]
    pub date: bool,
    /// Print only errors and warnings
    #[arg(short, long)]
    pub quiet: bool,
}

impl FileFlags {
    pub fn destination(&self) -> Result<Destination, Error> {
        let version = self.file_version.unwrap_or(7);
        let compression = match (self.compression, version) {
            (Some(Algorithm::None), _) | (None | Some(Algorithm::Any), 6) => None,
            (_, 6) => return Err(Error::new("--file-version 6 has no compression")),
            (Some(Algorithm::Zlib), _) => Some(Compression::Zlib),
            _ => Some(Compression::Zstd),
        };
        let is_chosen = self.file_version.is_some() || self.compression.is_some();
        let encoding = is_chosen.then_some(Encoding { version, compression });
        Ok(Destination { path: self.output.clone(), encoding, ..Destination::default() })
    }
}

impl RecordFlags {
    pub fn is_quiet(&self) -> bool {
        self.file.quiet
    }

    pub fn plan(&self) -> Result<Plan, Error> {
        let Self { saves_all_formats, keeps_setup, .. } = *self;
        let mut plan = self.plan.plan()?;
        plan.buffers.iter_mut().for_each(|buffer| buffer.tasks.has_recorder = self.no_filter);
        Ok(Plan { saves_date: self.file.date, saves_all_formats, keeps_setup, ..plan })
    }

    pub fn destination(&self, plan: &Plan) -> Result<Destination, Error> {
        let mut to = Destination { collector: self.collector.clone(), ..self.file.destination()? };
        if let Some(kilobytes) = self.size_for_each_cpu {
            let lanes = Tracefs::find()?.cpus()?.len() * plan.buffers.len();
            to.settings.max_size = Some(kilobytes.saturating_mul(1024 * lanes as u64));
        }
        Ok(to)
    }
}

#[derive(Args)]
pub struct StartFlags {
    #[command(flatten)]
    plan: PlanFlags,
    /// Do not wait for the command
    #[arg(long)]
    fork: bool,
    #[arg(short, long, hide = true)]
    _quiet: bool,
}

impl StartFlags {
    pub fn run(&self, warn: Warn) -> Result<(), Error> {
        if let Some(mut command) = control::start(&self.plan.plan()?, warn)?.filter(|_| !self.fork)
        {
            command.wait();
        }
        Ok(())
    }
}
