//! A kill, a power cut, a full disk or an error, before each change that a recording makes.

use std::io::ErrorKind;
use std::sync::Arc;
use std::time::{Duration, Instant};

use fastrand::Rng;
use parking_lot::Mutex;
use tracemill_model::FaultKind;

use super::simulated::{BLOCK, Model, Simulated};
use super::*;
use crate::disk::{Change, FileSystem, Real};
use crate::finish::resume_on;
use crate::{Ending, Error, Sink, Update};

const OLD: &[u8] = b"an earlier recording";

/// What the store has vouched for.
#[derive(Default)]
struct Promises {
    is_created: bool,
    /// By CPU, the time up to which its events are durable.
    synced: BTreeMap<u32, u64>,
    /// The number of the round, which is the name of task 7.
    round: Option<usize>,
    is_finished_whole: bool,
}

struct Trial {
    kernel: Kernel,
    settings: Settings,
    sizes: Sizes,
    pages_in_round: usize,
    promises: Mutex<Promises>,
}

impl Trial {
    fn new(settings: Settings) -> Self {
        let (kernel, promises) = (Kernel::new(3, 700), Mutex::default());
        Self { kernel, settings, sizes: SMALL, pages_in_round: 11, promises }
    }

    /// One segment that is larger than the reserve.
    fn large() -> Self {
        let sizes = Sizes { chunk: 64 << 10, least_segment: 1 << 30, ..SMALL };
        let kernel = Kernel::new(2, 30_000);
        Self { kernel, sizes, pages_in_round: 1000, ..Self::new(Settings::default()) }
    }

    fn create(&self, disk: &Disk, path: &Path) -> Result<Store, Error> {
        *self.promises.lock() = Promises::default();
        let store = Store::create_on(disk, path, &self.kernel.metadata, self.settings, self.sizes)?;
        self.promises.lock().is_created = true;
        Ok(store)
    }

    /// A round takes a second. Returns when the last one ends.
    fn record(&self, store: &Store) -> Result<Instant, Error> {
        let (mut now, mut appended) = (Instant::now(), BTreeMap::new());
        for (round, pages) in self.kernel.pages.chunks(self.pages_in_round).enumerate() {
            for (time, lane, page) in pages {
                store.append(*lane, page)?;
                store.update(Update::Drained(*lane, time + 1))?;
                appended.insert(lane.cpu, *time);
            }
            store.update(Update::TaskNames(vec![(7, round.to_string().into())]))?;
            now += Duration::from_secs(1);
            store.writer.commit(now)?;
            let mut promises = self.promises.lock();
            (promises.synced, promises.round) = (appended.clone(), Some(round));
        }
        Ok(now)
    }

    fn record_and_finish(&self, disk: &Disk, path: &Path) -> Result<(), Error> {
        let store = self.create(disk, path)?;
        let now = self.record(&store).unwrap_or_else(|_| Instant::now());
        store.finish_at(Ending::Whole, now)?;
        self.promises.lock().is_finished_whole = true;
        Ok(())
    }

    /// No event is wrong, each that is missing lies in a gap, and each that was promised is there.
    fn check(&self, path: &Path) -> Option<Seen> {
        let promises = self.promises.lock();
        let is_old = |path: &Path| std::fs::read(path).is_ok_and(|bytes| bytes == OLD);
        assert!(is_old(path) || is_old(&path.with_added_extension("old")));
        if !promises.is_created {
            return None;
        }
        let seen = Seen::at(path);
        assert!(
            seen.faults.iter().all(|fault| fault.kind == FaultKind::Unfinished),
            "{:?}",
            seen.faults
        );
        let round =
            seen.task_names.get(&7).map(|name| str::from_utf8(name).unwrap().parse().unwrap());
        assert!(round >= promises.round);
        let may_expire = self.settings.max_size.is_some() || self.settings.keep.is_some();
        assert!(may_expire || !seen.has_gap(GapCause::Expired));
        for ((_, cpu), all) in &self.kernel.all.streams {
            let Stream { events, gaps } = seen.cpu(*cpu);
            let mut events = events.iter().peekable();
            for event @ (time, _) in &all.events {
                if events.next_if_eq(&event).is_none() {
                    let holds = |gap: &&Gap| {
                        gap.begin <= Some(*time) && gap.end.is_none_or(|end| *time < end)
                    };
                    let gap =
                        gaps.iter().find(holds).unwrap_or_else(|| panic!("{cpu} {time} {gaps:?}"));
                    let is_promised =
                        promises.is_finished_whole || Some(time) <= promises.synced.get(cpu);
                    assert!(
                        gap.cause == GapCause::Expired || !is_promised,
                        "{cpu} {time} {gaps:?}"
                    );
                }
            }
            assert_eq!(events.next(), None);
            assert!(
                !promises.is_finished_whole
                    || gaps.iter().all(|gap| gap.cause == GapCause::Expired)
            );
        }
        Some(seen)
    }

    /// Finishing changes nothing that a reader sees.
    fn check_and_resume(&self, path: &Path) {
        let Some(seen) = self.check(path) else { return };
        if tracemill_ftrace::live::is_unfinished(path) {
            resume_on(&Disk(Arc::new(NeverSynced)), path).unwrap();
            assert!(Seen::at(path) == Seen { faults: Vec::new(), ..seen });
        }
    }

    fn check_power_cut(&self, model: &Model, path: &Path, luck: f32, seed: u64) {
        let (_folder, copy) = scratch();
        model.cut_power(
            path.parent().unwrap(),
            copy.parent().unwrap(),
            luck,
            &mut Rng::with_seed(seed),
        );
        self.check_and_resume(&copy);
    }
}

struct NeverSynced;

impl FileSystem for NeverSynced {
    fn apply(&self, change: Change<'_>) -> std::io::Result<()> {
        match change {
            Change::Sync(_) | Change::SyncFolder(_) => Ok(()),
            other => Real.apply(other),
        }
    }
}

/// Before each change of `run`, and after the last, reads the files as they are and cuts the power.
fn crash_everywhere(trial: Trial, run: impl Fn(&Trial, &Arc<Simulated>, &Path)) {
    let (trial, (_folder, path)) = (Arc::new(trial), scratch());
    let simulated = Simulated::new({
        let (trial, path) = (trial.clone(), path.clone());
        move |count, model| {
            trial.check(&path);
            let seed = count as u64;
            trial.check_power_cut(model, &path, [0.0, 0.9][count % 2], seed);
            trial.check_power_cut(model, &path, 0.5, !seed);
            Ok(())
        }
    });
    simulated.put(&path, OLD);
    run(&trial, &simulated, &path);
    simulated.with(|model| trial.check_power_cut(model, &path, 0.0, 0));
    assert_eq!(names_beside(&path), ["trace.dat", "trace.dat.old"]);
}

fn to_the_end(trial: &Trial, simulated: &Arc<Simulated>, path: &Path) {
    trial.record_and_finish(&simulated.disk(), path).unwrap();
    let may_expire = trial.settings.max_size.is_some() || trial.settings.keep.is_some();
    assert_eq!(Seen::at(path).has_gap(GapCause::Expired), may_expire);
}

#[test]
fn a_crash_while_recording_or_finishing_loses_nothing_that_was_synced() {
    crash_everywhere(Trial::new(Settings::default()), to_the_end);
}

#[test]
fn nor_does_one_while_the_window_rolls_by_size() {
    crash_everywhere(
        Trial::new(Settings { max_size: Some(24_000), ..Settings::default() }),
        to_the_end,
    );
}

#[test]
fn nor_does_one_while_it_rolls_by_time() {
    let keep = Some(Duration::from_secs(2));
    crash_everywhere(Trial::new(Settings { keep, ..Settings::default() }), to_the_end);
}

#[test]
fn nor_does_one_while_a_killed_recording_is_finished() {
    crash_everywhere(Trial::new(Settings::default()), |trial, simulated, path| {
        let store = trial.create(&simulated.disk(), path).unwrap();
        trial.kernel.append_all(&store);
        drop(store);
        resume_on(&simulated.disk(), path).unwrap();
    });
}

#[test]
fn nor_does_one_while_finishing_on_a_full_disk() {
    crash_everywhere(Trial::large(), |trial, simulated, path| {
        let store = trial.create(&simulated.disk(), path).unwrap();
        trial.record(&store).unwrap();
        drop(store);
        simulated.with(|model| model.capacity = Some(model.used()));
        resume_on(&simulated.disk(), path).unwrap();
        let size = std::fs::metadata(path).unwrap().len();
        assert!(size > 2 * (256 << 10), "{size} bytes would fit in the reserve");
    });
}

/// Runs the trial once for each of its changes, with `trouble` before that change.
fn trouble_everywhere(
    trial: &Trial,
    trouble: fn(&mut Model) -> std::io::Result<()>,
    then: impl Fn(&Path, Result<(), Error>),
) {
    for when in 0.. {
        let simulated =
            Simulated::new(move |count, model| if count == when { trouble(model) } else { Ok(()) });
        let (_folder, path) = scratch();
        simulated.put(&path, OLD);
        let result = trial.record_and_finish(&simulated.disk(), &path);
        if simulated.with(|model| model.changes) <= when {
            return result.unwrap();
        }
        if !trial.promises.lock().is_created {
            assert_eq!(names_beside(&path), ["trace.dat"]);
        }
        then(&path, result);
        simulated.with(|model| trial.check_power_cut(model, &path, 0.5, when as u64));
        trial.check_and_resume(&path);
    }
}

#[test]
fn a_recording_is_finished_whenever_the_disk_fills_up() {
    let fill = |model: &mut Model| {
        model.capacity = Some(model.used());
        Ok(())
    };
    for settings in
        [Settings::default(), Settings { max_size: Some(24_000), ..Settings::default() }]
    {
        trouble_everywhere(&Trial::new(settings), fill, |path, result| {
            assert!(!tracemill_ftrace::live::is_unfinished(path), "{result:?}");
            if let Err(error) = result {
                assert!(error.is_disk_full(), "{error}");
                let is_told = || format!("{:?}", open(path).facts()).contains("the disk was full");
                assert!(std::fs::read(path).unwrap() == OLD || is_told());
            }
        });
    }
}

#[test]
fn any_one_change_may_fail() {
    let trial = Trial::new(Settings { max_size: Some(40_000), ..Settings::default() });
    for fail in [
        |_: &mut Model| Err(ErrorKind::StorageFull.into()),
        |_: &mut Model| Err(ErrorKind::Other.into()),
    ] {
        trouble_everywhere(&trial, fail, |path, result| {
            assert!(result.err().is_none_or(|error| {
                error.message.contains(path.parent().unwrap().to_str().unwrap())
            }));
        });
    }
}

#[test]
fn finishing_takes_little_more_room_than_the_file() {
    let trial = Trial { sizes: Sizes { chunk: 8 << 10, ..SMALL }, ..Trial::large() };
    let (simulated, (_folder, path)) = (Simulated::plain(), scratch());
    trial.record_and_finish(&simulated.disk(), &path).unwrap();
    let (peak, size) =
        simulated.with(|model| (model.peak as u64 * BLOCK, model.used() as u64 * BLOCK));
    // The reserve, a block for each segment, and one segment twice.
    assert!(peak < size + (400 << 10) + size / 12, "{peak} {size}");
}
