//! Puts the parts together for `recover` and `convert`.

use std::fmt::Display;
use std::io::Write;
use std::num::NonZeroUsize;
use std::path::{Path, PathBuf};

use clap::{Args, Subcommand, ValueEnum, ValueHint, value_parser};
use tracemill_engine::Faults;
use tracemill_model::printable;
use tracemill_open::Settings;
use tracemill_rewrite::{Compression, Error, Options, Summary};

use crate::console::{self, Failure, Progress, failure};
use crate::flags::TraceFlags;

const SHOWN_FAULTS: usize = 10;

#[derive(Subcommand)]
pub enum Command {
    /// Write a sound trace with all that can be read of a cut or damaged one
    #[command(after_help = "\
What was lost stays a gap in the output. With -o, the inputs are not changed.

Examples:
  tracemill recover perf.data -o mended.data
  tracemill recover trace.dat trace.dat.cpu* -o mended.dat
  tracemill recover ~/lttng-traces/crashed-session -o mended
  tracemill recover trace.dat

Exit status:
  0  the output was written
  2  it was not")]
    Recover {
        /// A trace, or all the files that a killed recorder left behind, in any order
        #[arg(value_name = "INPUT", required = true, value_hint = ValueHint::AnyPath)]
        inputs: Vec<PathBuf>,
        /// The file to write, or for CTF a new folder. Without it, a recording that `tracemill record` did not finish is finished in its place
        #[arg(short, long, value_name = "OUT", value_hint = ValueHint::AnyPath)]
        output: Option<PathBuf>,
        #[command(flatten)]
        layout: LayoutFlags,
    },
    /// Write a part of a trace as a smaller one, or change its version or compression
    #[command(
        mut_arg("paths", |paths| paths.num_args(1).help(
            "A trace.dat or perf.data, - for standard input, what a killed recorder left behind, or a folder of CTF traces"
        )),
        mut_arg("offsets", |offsets| offsets.hide(true)),
        after_help = "\
The output has the input's format. The times and CPUs that are left out are gaps in it.

Examples:
  tracemill convert trace.dat --from -2s -o last-seconds.dat
  tracemill convert trace.dat --file-version 6 --compression none -o old.dat
  tracemill convert perf.data --comm 'qemu*' --compression zstd -o qemu.data
  tracemill convert ~/lttng-traces/my-snapshot --intersect -o common-time"
    )]
    Convert {
        /// The file to write, or for CTF a new folder
        #[arg(short, long, value_name = "OUT", value_hint = ValueHint::AnyPath)]
        output: PathBuf,
        #[command(flatten)]
        layout: LayoutFlags,
        #[command(flatten)]
        input: Box<TraceFlags>,
    },
}

#[derive(Args)]
#[group(requires = "output")]
pub struct LayoutFlags {
    /// How to compress a trace.dat or a perf.data [default: as the input is]
    #[arg(long, value_enum)]
    compression: Option<CompressionFlag>,
    /// The version of a trace.dat: 6 or 7 [default: the input's]
    #[arg(long, value_name = "VERSION", value_parser = value_parser!(u8).range(6..=7))]
    file_version: Option<u8>,
}

#[derive(Clone, Copy, ValueEnum)]
enum CompressionFlag {
    None,
    Zstd,
    Zlib,
}

pub fn run(command: &Command, threads: NonZeroUsize) -> Result<Faults, Failure> {
    match command {
        Command::Recover { inputs, output: None, .. } => finish_in_place(inputs),
        Command::Recover { inputs, output: Some(output), layout } => {
            let recover = |options: &Options<'_>| tracemill_rewrite::recover(inputs, options);
            let Faults { first, omitted } = write(output, layout, threads, recover)?;
            // They are what the command is for, and so are no failure.
            for fault in first.iter().take(SHOWN_FAULTS) {
                console::warn(&format!(
                    "{}: at offset {}: {}",
                    fault.file, fault.offset, fault.cause
                ));
            }
            if let more @ 1.. = first.len().saturating_sub(SHOWN_FAULTS) as u64 + omitted {
                console::warn(&format!("and {more} more faults"));
            }
            Ok(Faults::default())
        }
        Command::Convert { output, layout, input } => {
            let [path] = &input.paths[..] else {
                return Err(failure("convert takes one trace. Run it once for each"));
            };
            if !input.offsets.is_empty() {
                return Err(failure(
                    "--offset: convert keeps a trace's times. Pass it when reading",
                ));
            }
            let settings = Settings { btf: input.btf.load()?, search: input.symbols.to_search()? };
            let selection = input.selection.to_selection();
            write(output, layout, threads, |options| {
                tracemill_rewrite::convert(path, settings, &selection, options)
            })
        }
    }
}

/// This needs no room for a copy, which matters when the disk is what stopped the recorder.
fn finish_in_place(inputs: &[PathBuf]) -> Result<Faults, Failure> {
    let name = match inputs {
        [only] if tracemill_ftrace::live::is_unfinished(only) => tracemill_store::resume(only),
        _ => {
            return Err(failure(
                "name the output with -o. Only one unfinished recording of `tracemill record` is finished in its place",
            ));
        }
    };
    report(&name.map_err(failure)?, "finished").map(|()| Faults::default())
}

fn report(output: &Path, outcome: impl Display) -> Result<(), Failure> {
    let line = format!("{}: {outcome}\n", printable(output.display().to_string()));
    Ok(console::output()?.write_all(line.as_bytes())?)
}

/// Returns the input's faults.
fn write(
    output: &Path,
    layout: &LayoutFlags,
    threads: NonZeroUsize,
    job: impl FnOnce(&Options<'_>) -> Result<Summary, Error>,
) -> Result<Faults, Failure> {
    let progress = Progress::before_output();
    let summary = job(&Options {
        output,
        compression: layout.compression.map(|flag| match flag {
            CompressionFlag::None => Compression::None,
            CompressionFlag::Zstd => Compression::Zstd,
            CompressionFlag::Zlib => Compression::Zlib,
        }),
        file_version: layout.file_version,
        threads,
        start: &|total| progress.start(total),
        progress: &|more| progress.advance(more),
    });
    drop(progress);
    let summary = summary.map_err(failure)?;
    summary.warnings.iter().for_each(|warning| console::warn(warning));
    report(output, &summary).map(|()| summary.faults)
}
