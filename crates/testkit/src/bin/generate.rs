//! Writes a trace of any size, for benchmarks.

use std::fs::{self, File};
use std::io::{self, BufWriter, Write};
use std::path::PathBuf;

use clap::Parser;
use tracemill_testkit::{ctf, dat, perf};

#[derive(Parser)]
struct Flags {
    /// Must not exist yet
    output: PathBuf,
    #[arg(long)]
    cpus: u32,
    #[arg(long)]
    events_per_cpu: u64,
    #[arg(long, default_value = "zstd", conflicts_with = "ctf")]
    compression: dat::Compression,
    /// Write a CTF folder with a stream for each CPU, instead of a trace.dat
    #[arg(long)]
    ctf: bool,
    /// The size of a CTF packet, in bytes
    #[arg(long, default_value_t = 1 << 18, requires = "ctf", value_parser = clap::value_parser!(u32).range(256..))]
    packet_size: u32,
    /// Write a perf.data instead of a trace.dat
    #[arg(long, conflicts_with = "ctf")]
    perf: bool,
    /// Leave out a perf.data's marks of rounds
    #[arg(long, requires = "perf")]
    no_rounds: bool,
}

fn main() -> io::Result<()> {
    let Flags { output, cpus, events_per_cpu, compression, ctf, packet_size, perf, no_rounds } =
        Flags::parse();
    if ctf {
        fs::create_dir(&output)?;
        let shape = ctf::Shape { packet_size: packet_size as usize, ..ctf::Shape::SMALL };
        return ctf::Workload { cpus, events_per_cpu }.recording().shaped(shape).write(&output);
    }
    let mut file = BufWriter::new(File::create_new(output)?);
    if perf {
        let workload = perf::Workload { cpus, events_per_cpu, marks_rounds: !no_rounds };
        let is_plain = matches!(compression, dat::Compression::None);
        let compression =
            if is_plain { perf::Compression::None } else { perf::Compression::Second };
        perf::write(
            &workload.events(),
            workload.records(),
            perf::Shape { compression, ..perf::Shape::FILE },
            &mut file,
        )?;
        return file.flush();
    }
    dat::Workload { cpus, events_per_cpu }
        .recording()
        .write(dat::Shape { compression, ..dat::Shape::V7 }, &mut file)?;
    file.flush()
}
