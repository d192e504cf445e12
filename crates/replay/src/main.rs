//! Stands in for a kernel that is faster and larger than any at hand. `bench/writer.py` runs it.

mod tape;

use std::error::Error;
use std::path::PathBuf;
use std::time::Instant;

use clap::Parser;
use tracemill_ftrace::TraceDat;
use tracemill_ftrace::write::Metadata;
use tracemill_net::{Client, Options};
use tracemill_store::{Ending, Existing, Lane, Settings, Sink, Store, Update};

use tape::{Player, Tape};

/// As much as the recorder takes from a CPU at once.
const BATCH: u64 = 256 << 10;

/// Records a trace.dat's pages again and again, as fast as they are taken, and prints the figures.
#[derive(Parser)]
struct Flags {
    /// The trace.dat that has the pages
    source: PathBuf,
    /// Must not exist yet. With --to, it is made only if the link fails
    output: PathBuf,
    /// Send the recording to a collector
    #[arg(long, value_name = "HOST:PORT")]
    to: Option<String>,
    #[arg(long, default_value_t = 1, value_parser = clap::value_parser!(u32).range(1..))]
    cpus: u32,
    /// How much CPU 0 records
    #[arg(long, value_name = "SIZE", value_parser = size)]
    busy: u64,
    /// How much each other CPU records meanwhile
    #[arg(long, value_name = "SIZE", value_parser = size, default_value = "2MiB")]
    others: u64,
    /// Put each page into a sub-buffer of this size, whose unused rest is noise and does not compress
    #[arg(long, value_name = "BYTES")]
    pad_to: Option<u32>,
    /// Keep a rolling window of this size
    #[arg(long, value_name = "SIZE", value_parser = size)]
    max_size: Option<u64>,
}

fn size(text: &str) -> Result<u64, parse_size::Error> {
    parse_size::parse_size(text)
}

fn main() -> Result<(), Box<dyn Error>> {
    let flags = Flags::parse();
    let source = TraceDat::open(&flags.source, &Default::default())?;
    let mut metadata = Metadata { cpu_count: flags.cpus, ..source.metadata() };
    let (mut buffer, tapes) = Tape::all(&source, &metadata).ok_or("the source has no pages")?;
    buffer.page_size = buffer.page_size.max(flags.pad_to.unwrap_or(0));
    let player = |tape| Player::new(tape, buffer.page_size as usize);
    let mut players: Vec<_> = tapes.iter().cycle().take(flags.cpus as usize).map(player).collect();
    metadata.buffers = vec![buffer];
    // The source's counters would not be true of this recording.
    metadata.options.clear();

    let start = Instant::now();
    let sink = open(&flags, &metadata)?;
    play(&mut players, &flags, &*sink)?;
    sink.sync()?;
    let (recording, start) = (start.elapsed(), Instant::now());
    sink.finish(Ending::Whole)?;
    let figures = serde_json::json!({
        "bytes": sink.counters().appended,
        "events": players.iter().map(|player| player.events).collect::<Vec<_>>(),
        "recording_seconds": recording.as_secs_f64(),
        "finishing_seconds": start.elapsed().as_secs_f64(),
    });
    println!("{figures}");
    Ok(())
}

fn open(flags: &Flags, metadata: &Metadata) -> Result<Box<dyn Sink>, tracemill_store::Error> {
    let settings = Settings { max_size: flags.max_size, keep: None, existing: Existing::Refuse };
    let Some(address) = &flags.to else {
        return Ok(Box::new(Store::create(&flags.output, metadata, settings)?));
    };
    let warn = Box::new(|warning: &str| eprintln!("{warning}"));
    let options = Options { fallback: flags.output.clone(), settings, encoding: None, warn };
    Ok(Box::new(Client::connect(address, metadata, options)?))
}

/// All CPUs get through their shares at the same pace.
fn play(players: &mut [Player], flags: &Flags, sink: &dyn Sink) -> Result<(), Box<dyn Error>> {
    let (rounds, mut pages) = (flags.busy.div_ceil(BATCH), Vec::new());
    for round in 1..=rounds {
        for (cpu, player) in (0..).zip(&mut *players) {
            let share = if cpu == 0 { flags.busy } else { flags.others };
            let due = u128::from(share) * u128::from(round) / u128::from(rounds);
            if let Some(time) = player.play_until(due.try_into()?, &mut pages) {
                let lane = Lane { buffer: 0, cpu };
                sink.append(lane, &pages)?;
                sink.update(Update::Drained(lane, time))?;
            }
        }
    }
    Ok(())
}
