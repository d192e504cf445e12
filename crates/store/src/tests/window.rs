use std::sync::atomic::{AtomicBool, Ordering};
use std::time::{Duration, Instant};

use super::*;
use crate::{Ending, Sink};

/// The time from which it is whole, after checking that all CPUs agree and lack nothing later.
fn window_begin(kernel: &Kernel, seen: &Seen) -> u64 {
    let begin = seen.cpu(0).gaps[0].end.unwrap();
    for ((_, cpu), all) in &kernel.all.streams {
        let Stream { events, gaps } = seen.cpu(*cpu);
        assert_eq!(gaps, [Gap::new(GapCause::Expired, None, Some(begin))]);
        assert!(all.events.ends_with(&events));
        assert!(
            all.events[..all.events.len() - events.len()].iter().all(|(time, _)| *time < begin)
        );
    }
    begin
}

fn size_of_all(folder: &Path) -> u64 {
    let entries = std::fs::read_dir(folder).unwrap().map(|entry| entry.unwrap().path());
    entries
        .map(|it| if it.is_dir() { size_of_all(&it) } else { it.metadata().unwrap().len() })
        .sum()
}

#[test]
fn a_window_by_size_keeps_to_it_and_nearly_fills_it() {
    let (kernel, (folder, path), max_size) = (Kernel::new(4, 40_000), scratch(), 1 << 20);
    let settings = Settings { max_size: Some(max_size), ..Settings::default() };
    let store =
        Store::create_on(&Disk::real(), &path, &kernel.metadata, settings, Sizes::USUAL).unwrap();
    for (index, (_, lane, page)) in kernel.pages.iter().enumerate() {
        store.append(*lane, page).unwrap();
        assert!(index % 64 != 0 || size_of_all(folder.path()) <= max_size + 2048);
    }
    store.finish(Ending::Whole).unwrap();
    assert!((max_size / 2..max_size).contains(&size_of_all(folder.path())));
    assert!(window_begin(&kernel, &Seen::at(&path)) > Workload::START);
    assert!((max_size..store.counters().appended).contains(&store.counters().packed));
}

#[test]
fn what_comes_after_the_moment_pushes_out_at_most_half_of_the_window() {
    let kernel = Kernel::new(2, 20_000);
    let (before, flood) = kernel.pages.split_at(kernel.pages.len() / 4);
    let (start, moment) = (Instant::now(), flood[0].0);
    let at = |time: u64| start + Duration::from_nanos(time - Workload::START);
    for settings in [
        Settings { max_size: Some(100_000), ..Settings::default() },
        Settings { keep: Some(Duration::from_millis(2)), ..Settings::default() },
    ] {
        let (_folder, path) = scratch();
        let store = kernel.store(&path, settings);
        let play = |pages: &[(u64, crate::Lane, Vec<u8>)]| {
            for pages in pages.chunks(4) {
                pages.iter().for_each(|(_, lane, page)| store.append(*lane, page).unwrap());
                store.writer.commit(at(pages[pages.len() - 1].0)).unwrap();
            }
            moment.saturating_sub(Seen::at(&path).cpu(0).gaps[0].end.unwrap())
        };
        let whole = play(before);
        store.writer.hold(at(moment));
        let kept = play(flood);
        assert!((whole * 2 / 5..whole * 4 / 5).contains(&kept), "{kept} of {whole}");
    }
}

#[test]
fn a_window_by_time_drops_a_quiet_cpu_as_it_does_a_busy_one() {
    let (mut kernel, (_folder, path)) = (Kernel::new(2, 10_000), scratch());
    // CPU 1 falls silent early.
    kernel.pages.retain(|(time, lane, _)| lane.cpu == 0 || *time < Workload::START + 500_000);
    let last = kernel.pages.iter().rfind(|page| page.1.cpu == 1).unwrap().0;
    kernel
        .all
        .streams
        .get_mut(&(String::new(), 1))
        .unwrap()
        .events
        .retain(|(time, _)| *time <= last);
    let keep = Duration::from_millis(4);
    let store = kernel.store(&path, Settings { keep: Some(keep), ..Settings::default() });
    let (start, mut end) = (Instant::now(), 0);
    let at = |time: u64| start + Duration::from_nanos(time - Workload::START);
    for pages in kernel.pages.chunks(4) {
        pages.iter().for_each(|(_, lane, page)| store.append(*lane, page).unwrap());
        end = pages[pages.len() - 1].0;
        store.writer.commit(at(end)).unwrap();
    }
    store.finish_at(Ending::Whole, at(end)).unwrap();
    let kept = at(end) - at(window_begin(&kernel, &Seen::at(&path)) - 1);
    assert!((keep..keep + keep / 8).contains(&kept), "{kept:?}");
}

#[test]
fn a_cpu_that_wakes_late_has_the_same_window() {
    let (mut kernel, (_folder, path)) = (Kernel::new(2, 4000), scratch());
    let is_late = |time: u64| time > Workload::START + 3_900_000;
    kernel.pages.retain(|(time, lane, _)| lane.cpu == 0 || is_late(*time));
    let store = kernel.store(&path, Settings { max_size: Some(40_000), ..Settings::default() });
    kernel.append_all(&store);
    store.finish(Ending::Whole).unwrap();
    let seen = Seen::at(&path);
    assert!(seen.has_gap(GapCause::Expired) && !seen.cpu(1).events.is_empty());
    assert_eq!(seen.cpu(1).gaps, seen.cpu(0).gaps);
}

#[test]
fn a_reader_keeps_what_it_opened() {
    let (kernel, (_folder, path)) = (Kernel::new(2, 4000), scratch());
    let store = kernel.store(&path, Settings { max_size: Some(40_000), ..Settings::default() });
    let (early, late) = kernel.pages.split_at(kernel.pages.len() / 2);
    early.iter().for_each(|(_, lane, page)| store.append(*lane, page).unwrap());
    let (reader, seen) = (open(&path), Seen::at(&path));
    late.iter().for_each(|(_, lane, page)| store.append(*lane, page).unwrap());
    store.finish(Ending::Whole).unwrap();
    assert!(window_begin(&kernel, &Seen::at(&path)) > seen.cpu(0).events.last().unwrap().0);
    assert!(Seen::of(&reader, 0) == seen);
}

#[test]
fn it_opens_while_it_rolls_and_finishes() {
    let (kernel, (_folder, path)) = (Kernel::new(3, 6000), scratch());
    let settings = Settings { max_size: Some(100_000), ..Settings::default() };
    let (store, is_done) =
        (Store::create(&path, &kernel.metadata, settings).unwrap(), AtomicBool::new(false));
    std::thread::scope(|scope| {
        scope.spawn(|| {
            let appended =
                kernel.pages.iter().try_for_each(|(_, lane, page)| store.append(*lane, page));
            let finished = store.finish(Ending::Whole);
            is_done.store(true, Ordering::Relaxed);
            appended.and(finished).unwrap();
        });
        while !is_done.load(Ordering::Relaxed) {
            let seen = Seen::at(&path);
            assert!(
                !seen.has_gap(GapCause::Damaged) && seen.faults.len() <= 1,
                "{:?}",
                seen.faults
            );
            for cpu in 0..3 {
                let (all, events) = (kernel.all.cpu(cpu).events, seen.cpu(cpu).events);
                let first = events.first().map_or(0, |first| all.partition_point(|it| it < first));
                assert!(all[first..].starts_with(&events));
            }
        }
    });
    window_begin(&kernel, &Seen::at(&path));
}
