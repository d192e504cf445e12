//! Puts the parts together for `snapshot`.

use std::fs;
use std::io::{self, Write};
use std::path::{Path, PathBuf};

use clap::{Args, ValueHint};
use indicatif::{BinaryBytes, HumanCount};
use tracemill_collect::{found, remarks};
use tracemill_engine::Faults;
use tracemill_model::printable;
use tracemill_probe_buffer::ctf::Summary;
use tracemill_probe_buffer::{Buffer, folder, snapshot, variables};

use crate::console::{Failure, failure, output, warn};

#[derive(Args)]
#[command(after_help = "\
Examples:
  TRACEMILL_PROBE=1 ./server &
  tracemill snapshot $! -o incident && tracemill spans incident
  tracemill snapshot --list
  tracemill snapshot /dev/shm/tracemill-4711-*.probe --remove

Exit status:
  0  all that the buffers hold was saved
  1  a buffer is damaged, and all that is readable was saved
  2  nothing was saved")]
pub struct Flags {
    /// Processes, with their children, or buffers' files [default: all of this user's buffers]
    #[arg(value_name = "PID|FILE", value_hint = ValueHint::FilePath)]
    targets: Vec<PathBuf>,
    /// A new folder [default: snapshot-N, with the first N that is free]
    #[arg(short, long, value_name = "FOLDER", value_hint = ValueHint::DirPath)]
    output: Option<PathBuf>,
    /// Then remove the buffers that no process uses any more
    #[arg(long)]
    remove: bool,
    /// Only say which buffers there are
    #[arg(long, conflicts_with_all = ["output", "remove"])]
    list: bool,
}

pub fn run(flags: &Flags) -> Result<Faults, Failure> {
    let of_target =
        |target: &PathBuf| match target.to_str().and_then(|text| text.trim().parse().ok()) {
            Some(pid) => found::of_process(pid),
            None => found::at(target).map(|buffer| vec![buffer]),
        };
    let buffers = match &flags.targets[..] {
        [] => found::all(warn),
        targets => targets
            .iter()
            .map(of_target)
            .collect::<Result<Vec<_>, _>>()
            .map(|all| found::distinct(all.into_iter().flatten().collect())),
    };
    let buffers = buffers.map_err(failure)?;
    if flags.list {
        return list(&buffers).map(|()| Faults::default());
    } else if buffers.is_empty() {
        return Err(failure(format!(
            "this user has no buffer in {}. Start a program that uses tracemill-probe with {}=1",
            folder::path().display(),
            variables::EVENTS
        )));
    }
    let numbered = (1_u64..).map(|number| PathBuf::from(format!("snapshot-{number}")));
    let mut free = numbered.filter(|path| path.symlink_metadata().is_err());
    let path = flags.output.clone().or_else(|| free.next()).unwrap_or_default();
    // Asked first, so that no last event can come between the copy and the removal.
    let is_dead: Vec<_> =
        buffers.iter().map(|buffer| flags.remove && !buffer.is_in_use()).collect();
    let saved =
        save(&buffers, &path).map_err(|error| failure(format!("{}: {error}", path.display())))?;
    for ((buffer, is_dead), (place, summary)) in buffers.iter().zip(is_dead).zip(&saved) {
        report(buffer, place, summary);
        if is_dead
            && summary.damage.is_empty()
            && let Err(error) = fs::remove_file(buffer.path())
        {
            warn(&format!("cannot remove {}: {error}", buffer.path().display()));
        }
    }
    match saved.iter().all(|(_, summary)| summary.damage.is_empty()) {
        true => Ok(Faults::default()),
        false => Err(Failure::Status(1)),
    }
}

/// Of several buffers, each becomes a trace of its own below `path`.
fn save(buffers: &[Buffer], path: &Path) -> io::Result<Vec<(PathBuf, Summary)>> {
    if path == Path::new("-") {
        return Err(io::Error::other("a snapshot is a folder, and cannot go to a pipe"));
    } else if let [only] = buffers {
        return Ok(vec![(path.to_owned(), snapshot::save(only, path)?)]);
    }
    snapshot::in_new_folder(path, |draft| {
        let save = |buffer: &Buffer| {
            let program = buffer.origin().program.replace(|c: char| !c.is_alphanumeric(), "_");
            let mut name = format!("{program}-{}", buffer.origin().pid);
            while draft.join(&name).exists() {
                name.push('+');
            }
            Ok((path.join(&name), snapshot::save(buffer, &draft.join(&name))?))
        };
        buffers.iter().map(save).collect()
    })
}

fn report(buffer: &Buffer, place: &Path, summary: &Summary) {
    let line = format!(
        "Saved {}: {} events of {} thread{} of {} ({}), {}",
        place.display(),
        HumanCount(summary.events),
        HumanCount(summary.threads),
        if summary.threads == 1 { "" } else { "s" },
        buffer.origin().program,
        state(buffer),
        BinaryBytes(summary.bytes),
    );
    _ = writeln!(io::stderr(), "{}", printable(line));
    remarks(buffer, summary, variables::BUFFER, variables::MEMORY).iter().for_each(|it| warn(it));
}

fn state(buffer: &Buffer) -> &'static str {
    match buffer.is_in_use() {
        true => "running",
        false if buffer.has_exited() => "exited",
        false => "killed",
    }
}

fn list(buffers: &[Buffer]) -> Result<(), Failure> {
    let mut text = format!("{:>8}  {:16} {:8} {:>11}  FILE\n", "PID", "PROGRAM", "STATE", "MEMORY");
    for buffer in buffers {
        let (origin, memory) = (buffer.origin(), BinaryBytes(buffer.memory()).to_string());
        let (program, file) =
            (printable(&origin.program), printable(buffer.path().to_string_lossy().as_ref()));
        text +=
            &format!("{:>8}  {program:16} {:8} {memory:>11}  {file}\n", origin.pid, state(buffer));
    }
    Ok(output()?.write_all(text.as_bytes())?)
}
