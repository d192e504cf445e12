//! Names that are taken, and parts that are moved, missing or damaged.

use std::fs;
use std::io::ErrorKind;

use tracemill_ftrace::live::{ABOUT, HEAD, JOURNAL, Place};

use super::*;
use crate::{Ending, Existing, Sink, resume};

fn killed(kernel: &Kernel, path: &Path) -> Place {
    let store = kernel.store(path, Settings::default());
    kernel.append_all(&store);
    store.sync().unwrap();
    store.writer.place.clone()
}

fn refusal(path: &Path) -> String {
    TraceDat::open(path, &Default::default()).err().unwrap().to_string()
}

#[test]
fn a_run_that_fails_to_start_leaves_all_as_it_was() {
    let (kernel, (_folder, path)) = (Kernel::new(1, 10), scratch());
    let old = path.with_added_extension("old");
    fs::write(&path, "last").and_then(|()| fs::write(&old, "before last")).unwrap();
    let read = |path: &Path| fs::read_to_string(path).unwrap();
    let refusing = Settings { existing: Existing::Refuse, ..Settings::default() };
    let error = Store::create(&path, &kernel.metadata, refusing).err().unwrap();
    assert_eq!(error.kind, ErrorKind::AlreadyExists);
    Store::create(&path, &kernel.metadata, Settings::default()).unwrap().discard().unwrap();
    assert_eq!([read(&path), read(&old)], ["last", "before last"]);

    kernel.store(&path, Settings::default()).finish(Ending::Whole).unwrap();
    assert_eq!([read(&old), read(&path.with_added_extension("old2"))], ["last", "before last"]);

    let store = kernel.store(&path, Settings::default());
    kernel.append_all(&store);
    store.finish(Ending::Whole).unwrap();
    assert_eq!(names_beside(&path), ["trace.dat", "trace.dat.old", "trace.dat.old2"]);
}

#[test]
fn a_segment_that_cannot_be_read_for_a_while_is_not_given_up() {
    let (kernel, (folder, path)) = (Kernel::new(2, 2000), scratch());
    let (segment, aside) = (killed(&kernel, &path).segment(1), folder.path().join("aside"));
    fs::rename(&segment, &aside).and_then(|()| fs::create_dir(&segment)).unwrap();
    assert!(resume(&path).is_err());
    fs::remove_dir(&segment).and_then(|()| fs::rename(&aside, &segment)).unwrap();
    resume(&path).unwrap();
    assert!(Seen::at(&path).cpu(1).events == kernel.all.cpu(1).events);
}

#[test]
fn no_unfinished_recording_is_ever_replaced() {
    let (kernel, (_folder, path)) = (Kernel::new(1, 100), scratch());
    (0..3).for_each(|_| _ = killed(&kernel, &path));
    for name in ["trace.dat.old", "trace.dat.old2"].map(|name| path.with_file_name(name)) {
        assert_eq!(resume(&name).unwrap(), name);
        assert!(Seen::at(&name).cpu(0).events == kernel.all.cpu(0).events);
    }
    let _running = kernel.store(&path, Settings::default());
    let error = Store::create(&path, &kernel.metadata, Settings::default()).err().unwrap();
    assert_eq!(error.kind, ErrorKind::ResourceBusy);
}

#[test]
fn a_link_is_followed_and_what_is_no_file_is_refused() {
    let (kernel, (folder, path)) = (Kernel::new(1, 100), scratch());
    let (_other, target) = scratch();
    fs::write(&target, "old").and_then(|()| std::os::unix::fs::symlink(&target, &path)).unwrap();
    assert_eq!(killed(&kernel, &path).name, target);
    assert!(Seen::at(&path).cpu(0).events == kernel.all.cpu(0).events);
    for path in [folder.path(), &folder.path().join("new/"), &folder.path().join("no/file")] {
        assert!(Store::create(path, &kernel.metadata, Settings::default()).is_err());
    }
    assert_eq!(names_beside(&path), ["trace.dat"]);
}

#[test]
fn it_opens_by_any_of_its_names_and_says_what_is_missing() {
    let (kernel, (folder, path)) = (Kernel::new(2, 300), scratch());
    let place = killed(&kernel, &path);
    let streams = Seen::at(&path).streams;
    assert!(
        Seen::at(folder.path()).streams == streams && Seen::at(&place.folder).streams == streams
    );

    let (_other, alone) = scratch();
    fs::copy(&path, &alone).unwrap();
    assert!(refusal(&alone).contains("Bring trace.dat.parts-"));
    let piped = TraceDat::from_input(Input::open(&path).unwrap(), &Default::default());
    assert!(piped.err().unwrap().to_string().contains("Pass it by its name"));
    fs::write(&alone, place.signpost().replace("layout 1", "layout 2")).unwrap();
    assert!(refusal(&alone).contains("a later one"));

    fs::write(&path, "another file").unwrap();
    assert!(resume(&place.folder).unwrap_err().message.contains("Move it away"));
    fs::remove_file(&path).unwrap();
    assert_eq!(resume(&place.folder).unwrap(), path);
    assert!(Seen::at(&path).streams == streams);
}

#[test]
fn a_missing_segment_is_a_gap_with_exact_bounds() {
    let kernel = Kernel::new(2, 2000);
    for number in [0, 2] {
        let (_folder, path) = scratch();
        fs::remove_file(killed(&kernel, &path).segment(number)).unwrap();
        for _ in 0..2 {
            let (Stream { events, gaps }, all) = (Seen::at(&path).cpu(1), kernel.all.cpu(1).events);
            let [Gap { cause: GapCause::Damaged, begin, end: Some(end), .. }, _] = gaps[..] else {
                panic!("{gaps:?}")
            };
            let outside = all.iter().filter(|(time, _)| Some(*time) <= begin || *time >= end);
            assert!(events.len() < all.len() && outside.eq(&events));
            _ = resume(&path);
        }
    }
}

#[test]
fn damage_to_any_part_gives_no_wrong_event_and_hides_no_loss() {
    let (kernel, mut rng) = (Kernel::new(2, 900), fastrand::Rng::with_seed(7));
    let (_folder, path) = scratch();
    let place = killed(&kernel, &path);
    let mut parts = [ABOUT, HEAD, JOURNAL].map(|name| place.folder.join(name)).to_vec();
    parts.extend((0..).map(|number| place.segment(number)).take_while(|path| path.exists()));
    for part in parts.iter().cycle().take(600) {
        let sound = fs::read(part).unwrap();
        // The index is at the end.
        let at = if rng.bool() {
            rng.usize(..sound.len())
        } else {
            sound.len() - 1 - rng.usize(..sound.len().min(200))
        };
        let mut bytes = sound.clone();
        match rng.u8(..3) {
            0 => bytes.truncate(at),
            1 => bytes[at] ^= 1 << rng.u8(..8),
            _ => bytes[at..].iter_mut().take(300).for_each(|byte| *byte = 0),
        }
        fs::write(part, bytes).unwrap();
        let opened = TraceDat::open(&path, &Default::default());
        if !part.ends_with(ABOUT) && !part.ends_with(HEAD) {
            let seen = Seen::of(&opened.unwrap(), 0);
            for cpu in 0..2 {
                let (Stream { events, gaps }, all) = (seen.cpu(cpu), kernel.all.cpu(cpu).events);
                assert!(events.iter().all(|event| all.binary_search(event).is_ok()));
                assert!(
                    events == all || gaps.iter().any(|gap| gap.cause == GapCause::Damaged),
                    "{part:?} {at}"
                );
                assert!(events == all || !part.ends_with(JOURNAL));
            }
        }
        fs::write(part, sound).unwrap();
    }
}
