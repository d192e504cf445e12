//! Writes a trace.dat of any size, for benchmarks.

use std::fs::File;
use std::io::{self, BufWriter, Write};
use std::path::PathBuf;

use clap::Parser;
use tracemill_testkit::dat::{Compression, Shape, Workload};

#[derive(Parser)]
struct Flags {
    /// Must not exist yet
    output: PathBuf,
    #[arg(long)]
    cpus: u32,
    #[arg(long)]
    events_per_cpu: u64,
    #[arg(long, default_value = "zstd")]
    compression: Compression,
}

fn main() -> io::Result<()> {
    let Flags { output, cpus, events_per_cpu, compression } = Flags::parse();
    let mut file = BufWriter::new(File::create_new(output)?);
    Workload { cpus, events_per_cpu }
        .recording()
        .write(Shape { compression, ..Shape::V7 }, &mut file)?;
    file.flush()
}
