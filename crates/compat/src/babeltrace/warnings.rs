//! The warnings about discarded events and packets.

use std::path::{Component, Path, PathBuf};
use std::{env, fs};

use tracemill_model::{Gap, GapCause, Text};

use super::output_file::is_same_file;
use super::style::{Palette, Style};
use super::traces::Traces;
use super::wall_clock::WallClock;

pub(super) struct Warnings<'a> {
    traces: &'a Traces,
    wall_clock: &'a WallClock,
    style: Style,
    working_folder: PathBuf,
}

impl<'a> Warnings<'a> {
    pub fn new(traces: &'a Traces, wall_clock: &'a WallClock, style: Style) -> Self {
        Self { traces, wall_clock, style, working_folder: working_folder() }
    }

    #[cold]
    pub fn write(&self, stream: usize, gap: &Gap, out: &mut Text) {
        let Palette { warning, bold, reset, .. } = self.style.palette;
        write!(out, "{warning}{bold}WARNING{reset}{warning}: Tracer ");
        let (what, count) = match gap.cause {
            GapCause::Overwritten => ("packet", gap.packets),
            _ => ("event", gap.count),
        };
        match count {
            Some(1) => write!(out, "discarded 1 {what} "),
            Some(count) => write!(out, "discarded {count} {what}s "),
            None => write!(out, "may have discarded {what}s "),
        }
        let (trace, index) = self.traces.of_stream(stream);
        let identity = trace.source.identity(index);
        match gap
            .begin
            .zip(gap.end)
            .filter(|_| identity.class.is_some_and(|class| class.clock.is_some()))
        {
            Some((begin, end)) => {
                out.extend(b"between [");
                self.wall_clock.write(begin, out);
                out.extend(b"] and [");
                self.wall_clock.write(end, out);
                out.push(b']');
            }
            None => out.extend(b"(unknown time range)"),
        }
        let start = out.len();
        write!(out, " in trace \"{}\" ", trace.name);
        match &trace.source.class().uid {
            Some(uid) => write!(out, "(UID: {uid})"),
            None => out.extend(b"(no UID)"),
        }
        out.extend(b" within stream \"");
        out.extend(
            normalised(&self.working_folder.join(identity.first_file))
                .as_os_str()
                .as_encoded_bytes(),
        );
        self.style.disarm(start, out);
        write!(out, "\" (stream class ID: {}, ", identity.class.map_or(0, |class| class.id));
        let lacks_id = |index: &usize| trace.source.identity(*index).id.is_none();
        match identity
            .id
            .unwrap_or_else(|| (0..index).filter(lacks_id).count() as u64)
            .cast_signed()
        {
            ..0 => out.extend(b"no stream ID"),
            id => write!(out, "stream ID: {id}"),
        }
        writeln!(out, ").{reset}");
    }
}

/// As the shell spells it, with its links.
fn working_folder() -> PathBuf {
    let is_true = |folder: &PathBuf| {
        folder.is_absolute() && fs::metadata(".").is_ok_and(|here| is_same_file(&here, folder))
    };
    let spelled = env::var_os("PWD").map(PathBuf::from).filter(is_true);
    spelled.or_else(|| env::current_dir().ok()).unwrap_or_default()
}

/// Takes out `.` and `..` without following links.
fn normalised(path: &Path) -> PathBuf {
    let mut normal = PathBuf::new();
    for component in path.components() {
        match component {
            Component::ParentDir => _ = normal.pop(),
            other => normal.push(other),
        }
    }
    normal
}
