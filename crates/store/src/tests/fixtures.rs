//! Writes the unfinished recordings that every later version must read.
//!
//! Those that are committed stay as they are. Run this for a new layout, and commit its own beside them.

use std::fs;
use std::io::ErrorKind;

use tracemill_ftrace::live::{PLAN, RESERVE};
use tracemill_ftrace::write::FileOption;
use tracemill_testkit::dat;

use super::*;
use crate::disk::{Change, FileSystem, Real};
use crate::finish::resume_on;
use crate::{Sink, Update};

/// Three CPUs, of which the last is idle. The others take the ticks from 1 to 2000 in turn.
fn kernel() -> Kernel {
    let tick = |time| dat::Event::tick(time).at(time, 1);
    let cpus = [1, 2, 2001].map(|first| (first..=2000).step_by(2).map(tick).collect());
    Kernel::of(&Recording::new(cpus), SMALL_PAGES)
}

/// Its last pages are written and not synced, and the last of all is torn.
fn kill(path: &Path, settings: Settings) -> PathBuf {
    let (kernel, sizes) = (kernel(), Sizes { chunk: 1024, least_segment: 4000, ..SMALL });
    let store = Store::create_on(&Disk::real(), path, &kernel.metadata, settings, sizes).unwrap();
    let (synced, unsynced) = kernel.pages.split_at(kernel.pages.len() - 3);
    for pages in synced.chunks(20) {
        pages.iter().for_each(|(_, lane, page)| store.append(*lane, page).unwrap());
        store.sync().unwrap();
    }
    let updates = [
        Update::TaskNames(vec![(1, b"learnt".into())]),
        Update::Stats(Lane { buffer: 0, cpu: 0 }, "dropped events: 7\n".into()),
        Update::Drained(Lane { buffer: 0, cpu: 2 }, 1900),
        Update::Kallsyms(b"ffffffff81000000 T late\n".into()),
        Update::Option(FileOption::uname("Linux", "fixture", "6.12", "x86_64")),
    ];
    updates.into_iter().try_for_each(|update| store.update(update)).unwrap();
    store.sync().unwrap();
    unsynced.iter().for_each(|(_, lane, page)| store.append(*lane, page).unwrap());
    let place = store.writer.place.clone();
    let last = (0..99).map(|number| place.segment(number)).rfind(|path| path.exists()).unwrap();
    let last = fs::File::options().write(true).open(last).unwrap();
    last.set_len(last.metadata().unwrap().len() - 20).unwrap();
    // It is only noise.
    fs::remove_file(place.folder.join(RESERVE)).unwrap();
    place.folder
}

#[test]
#[ignore = "writes to the folder that $FIXTURES names"]
fn write() {
    let folder = fs::canonicalize(std::env::var_os("FIXTURES").unwrap()).unwrap();
    let whole = Settings::default();
    kill(&folder.join("killed.dat"), whole);
    kill(&folder.join("rolled.dat"), Settings { max_size: Some(16_000), ..whole });

    // Finishing stops once it has freed all segments but the first two.
    let path = folder.join("finishing.dat");
    let (plan, third) = {
        let parts = kill(&path, whole);
        (parts.join(PLAN), parts.join("00000002.log"))
    };
    assert!(third.exists());
    assert!(resume_on(&Disk(std::sync::Arc::new(Until(third))), &path).is_err() && plan.exists());
}

/// Works while this file exists.
struct Until(PathBuf);

impl FileSystem for Until {
    fn apply(&self, change: Change<'_>) -> std::io::Result<()> {
        if self.0.exists() { Real.apply(change) } else { Err(ErrorKind::Other.into()) }
    }
}
