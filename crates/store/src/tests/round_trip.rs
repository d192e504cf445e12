use std::time::Duration;

use tracemill_ftrace::write::FileOption;
use tracemill_model::{FaultKind, Gap, GapCause};
use tracemill_testkit::dat::Instance;

use super::*;
use crate::{Chunk, Ending, Packer, Sink, Update, resume};

fn cpu(cpu: u32) -> Lane {
    Lane { buffer: 0, cpu }
}

#[test]
fn every_event_comes_back_before_and_after_finishing() {
    let mut recording = Workload { cpus: 3, events_per_cpu: 2000 }.recording();
    let mut other = Workload { cpus: 2, events_per_cpu: 90 }.recording().instances.remove(0);
    (other.name, other.clock) = ("other".to_owned(), "counter".to_owned());
    recording.instances.extend([Instance::new("empty", []), other]);
    for shape in Shape::all().into_iter().filter(|shape| shape.version == 6) {
        let (kernel, (_folder, path)) = (Kernel::of(&recording, shape), scratch());
        let store = kernel.store(&path, Settings::default());
        kernel.append_all(&store);
        store.sync().unwrap();
        let running = Seen::at(&path);
        for (key, Stream { events, .. }) in &kernel.all.streams {
            let end = Gap::new(GapCause::CutOff, events.last().map(|(time, _)| *time), None);
            assert!(running.streams[key] == Stream { events: events.clone(), gaps: vec![end] });
        }
        store.finish(Ending::Whole).unwrap();
        assert!(Seen::at(&path) == kernel.all, "{shape:?}");
        assert_eq!(open(&path).metadata().buffers, kernel.metadata.buffers);
        assert_eq!(names_beside(&path), ["trace.dat"]);
    }
}

#[test]
fn an_instance_needs_no_top_buffer() {
    let (mut kernel, (_folder, path)) = (Kernel::new(2, 300), scratch());
    kernel.metadata.buffers[0].name = "own".to_owned();
    let store = kernel.store(&path, Settings::default());
    kernel.append_all(&store);
    store.finish(Ending::CutShort("the link broke".to_owned())).unwrap();
    let seen = Seen::at(&path);
    assert_eq!(
        Vec::from_iter(seen.streams.keys().cloned()),
        [("own".into(), 0), ("own".into(), 1)]
    );
    assert!(seen.streams[&("own".into(), 1)].events == kernel.all.cpu(1).events);
    assert!(format!("{:?}", open(&path).facts()).contains("the link broke"));
}

#[test]
fn running_killed_and_finished_are_told_apart() {
    let (kernel, (_folder, path)) = (Kernel::new(2, 300), scratch());
    let store = kernel.store(&path, Settings::default());
    kernel.append_all(&store);
    store.sync().unwrap();
    let says = |words: &str| {
        let faults = Seen::at(&path).faults;
        matches!(&faults[..], [it] if it.kind == FaultKind::Unfinished && it.cause.contains(words))
    };
    assert!(says("still running"));
    assert!(resume(&path).unwrap_err().message.contains("another tracemill"));
    drop(store);
    assert!(says("did not finish"));
    let killed = Seen::at(&path);
    assert_eq!(resume(&path).unwrap(), path);
    assert!(Seen::at(&path) == Seen { faults: Vec::new(), ..killed });
    assert!(Seen::at(&path).has_gap(GapCause::CutOff));
}

#[test]
fn a_killed_recording_has_what_was_learnt() {
    let (mut kernel, (_folder, path)) = (Kernel::new(1, 100), scratch());
    kernel.metadata.cpu_count = 4;
    let store = kernel.store(&path, Settings::default());
    kernel.append_all(&store);
    let end = Workload::START * 2;
    for round in 0..40_u8 {
        let updates = [
            Update::TaskNames(vec![(7, vec![b'A' + round]), (8, b"a\nb".into()), (9, b" ".into())]),
            Update::Stats(cpu(0), format!("dropped events: {round}\n")),
            Update::Drained(cpu(0), end),
            Update::Drained(cpu(1), end + u64::from(round)),
            Update::Lacks(cpu(2), 5),
            Update::Kallsyms(format!("ffffffff81000000 T late{round}\n").into()),
            Update::PrintkFormats(b"0x1 : \"late\"\n".into()),
        ];
        updates.into_iter().for_each(|update| store.update(update).unwrap());
        store.sync().unwrap();
    }
    store.update(Update::Option(FileOption::text(999, "more"))).unwrap();
    store.sync().unwrap();
    drop(store);
    for _ in 0..2 {
        let (seen, metadata) = (Seen::at(&path), open(&path).metadata());
        assert_eq!(metadata.cmdlines, b"1 one\n2 two\n3 three\n7 h\n8 a b\n");
        assert_eq!(metadata.kallsyms, b"ffffffff81000000 T late39\n");
        assert_eq!(metadata.printk_formats, b"0x1 : \"late\"\n");
        assert_eq!(metadata.option(999), Some(&b"more\0"[..]));
        let cut = |time| Gap::new(GapCause::CutOff, time, None);
        let dropped = Gap { count: Some(39), ..Gap::new(GapCause::Dropped, None, None) };
        assert_eq!(seen.cpu(0).gaps, [dropped, cut(Some(end - 1))]);
        assert_eq!(seen.cpu(1).gaps, [cut(Some(end + 38))]);
        assert_eq!(seen.cpu(2).gaps, [Gap::new(GapCause::LeftOut, None, Some(6)), cut(Some(6))]);
        assert_eq!(seen.cpu(3).gaps, [cut(None)]);
        _ = resume(&path);
    }
}

#[test]
fn packed_chunks_keep_their_place_among_pages() {
    let (kernel, (_folder, path)) = (Kernel::new(2, 600), scratch());
    let (store, packer) = (kernel.store(&path, Settings::default()), Packer::new(&kernel.metadata));
    for (index, (time, lane, page)) in kernel.pages.iter().enumerate() {
        let chunk = packer.pack(0, page).unwrap();
        assert!(kernel.all.cpu(lane.cpu).events.iter().any(|(at, _)| at == time));
        assert_eq!(chunk.last_time, *time);
        if index % 3 == 0 { store.append_chunk(*lane, &chunk) } else { store.append(*lane, page) }
            .unwrap();
    }
    assert_eq!(store.counters().appended, kernel.pages.len() as u64 * 1024);
    store.finish(Ending::Whole).unwrap();
    assert!(Seen::at(&path) == kernel.all);
}

#[test]
fn what_no_reader_would_take_is_refused() {
    let (kernel, (_folder, path)) = (Kernel::new(2, 10), scratch());
    let store = kernel.store(&path, Settings::default());
    assert!(store.append(cpu(2), &[0; 1024]).is_err() && store.append(cpu(0), &[0; 1000]).is_err());
    assert!(store.append(Lane { buffer: 1, cpu: 0 }, &[0; 1024]).is_err());
    assert!(store.update(Update::Option(FileOption { id: 3, data: Vec::new() })).is_err());
    kernel.append_all(&store);
    let huge = Chunk { packed: vec![1; 9], size: 1 << 30, last_time: 0 };
    assert!(store.append_chunk(cpu(0), &huge).is_err());
    assert!(store.finish(Ending::Whole).is_err());
    assert!(Seen::at(&path).cpu(0).events == kernel.all.cpu(0).events);
    for cpu_count in [0, u32::MAX] {
        let metadata = Metadata { cpu_count, ..kernel.metadata.clone() };
        assert!(Store::create(&path, &metadata, Settings::default()).is_err());
    }
    assert_eq!(names_beside(&path), ["trace.dat"]);
}

#[test]
fn many_threads_append_and_the_store_syncs_by_itself() {
    let (kernel, (_folder, path)) = (Kernel::new(4, 3000), scratch());
    let store = Store::create(&path, &kernel.metadata, Settings::default()).unwrap();
    std::thread::scope(|scope| {
        for lane in (0..4).map(cpu) {
            let (store, own) = (&store, kernel.pages.iter().filter(move |page| page.1 == lane));
            scope.spawn(move || own.for_each(|(_, _, page)| store.append(lane, page).unwrap()));
        }
    });
    let is_all_there = |_| {
        std::thread::sleep(Duration::from_millis(100));
        let seen = Seen::at(&path);
        (0..4).all(|cpu| seen.cpu(cpu).events == kernel.all.cpu(cpu).events)
    };
    assert!((0..600).any(is_all_there));
    store.finish(Ending::Whole).unwrap();
    assert!(Seen::at(&path) == kernel.all);
    assert!(store.append(cpu(0), &kernel.pages[0].2).is_err());
}

#[test]
fn a_range_of_time_seeks() {
    let (kernel, (_folder, path)) = (Kernel::new(2, 60_000), scratch());
    let store = kernel.store(&path, Settings::default());
    kernel.append_all(&store);
    store.sync().unwrap();
    let (all, from) = (kernel.all.cpu(1).events, Workload::START + 55_000_000);
    let late = Seen::of(&open(&path), from).cpu(1).events;
    assert!(all.ends_with(&late) && late[0].0 <= from && late.len() < all.len() / 2);
}
