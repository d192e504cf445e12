//! Snapshots of processes that write as fast as they can, migrate, and are killed at random moments.

use std::collections::{BTreeMap, BTreeSet};
use std::ops::{ControlFlow, RangeInclusive};
use std::process::{Child, Command, Stdio};
use std::time::Duration;
use std::{env, fs, thread};

use tracemill::{Item, Query, Trace, Value};

use crate::AS_SUBJECT;
use crate::run::{Folder, PROGRAM};
use crate::subjects::contents;

const PROCESSES: usize = 3;

struct Stretch {
    numbers: RangeInclusive<u64>,
    cpus: BTreeSet<Option<u32>>,
}

fn start(folder: &Folder) -> Child {
    let mut subject = Command::new(env::current_exe().unwrap());
    subject.args(AS_SUBJECT).current_dir(folder.join(".")).stdout(Stdio::null());
    subject.envs([
        ("SUBJECT", "stress"),
        ("TRACEMILL_PROBE", "1"),
        ("TRACEMILL_PROBE_FILE", "shared"),
    ]);
    // Small and few, so that the rings wrap during a copy, and pass from dead threads to new ones.
    subject.envs([("TRACEMILL_PROBE_BUFFER", "64K"), ("TRACEMILL_PROBE_MEMORY", "512K")]);
    subject.spawn().unwrap()
}

/// Fails on a hole, a torn event, or a thread whose outermost scope is not known.
fn snapshot(folder: &Folder) -> BTreeMap<i32, Stretch> {
    let mut command = Command::new(PROGRAM);
    let saved = command
        .args(["snapshot", "shared", "-o", "saved"])
        .current_dir(folder.join("."))
        .output()
        .unwrap();
    assert!(saved.status.success(), "{saved:?}");
    let (mut threads, mut alive) = (BTreeMap::<_, Stretch>::new(), BTreeSet::new());
    let faults = Trace::open(folder.join("saved")).unwrap().read(&Query::new(), |item| {
        match item {
            Item::Event(event) if event.name() == "count" => {
                let Some((tid, Value::Int(number))) = event.tid().zip(event.field("number")) else {
                    panic!()
                };
                let number = u64::try_from(number).unwrap();
                let (text, check) = contents(tid, number);
                assert_eq!(event.field("text"), Some(Value::Text(text.as_bytes())), "torn");
                assert_eq!(event.field("check"), Some(Value::Int(check.into())), "torn");
                assert!(alive.contains(&tid), "{tid} lacks its open scope");
                let extend = |it: &mut Stretch| {
                    assert_eq!(*it.numbers.end() + 1, number, "a hole in {tid}");
                    it.numbers = *it.numbers.start()..=number;
                };
                let stretch = threads.entry(tid).and_modify(extend);
                stretch
                    .or_insert(Stretch { numbers: number..=number, cpus: BTreeSet::new() })
                    .cpus
                    .insert(event.cpu());
            }
            Item::Event(event) if event.name().starts_with("life_") => alive.extend(event.tid()),
            Item::Gap(gap) => assert_eq!((gap.cause(), gap.begin()), ("overwritten", None)),
            _ => {}
        }
        ControlFlow::Continue(())
    });
    assert!(faults.unwrap().is_empty());
    fs::remove_dir_all(folder.join("saved")).unwrap();
    threads
}

/// The thread that notes its events, and the last that it has noted.
fn witnessed(folder: &Folder, process: &Child) -> Option<(i32, u64)> {
    let note = fs::read(folder.join(&format!("witness-{}", process.id()))).ok()?;
    let [tid, number] = <[_; 2]>::try_from(note.as_chunks().0).ok()?.map(u64::from_ne_bytes);
    Some((tid.try_into().ok()?, number))
}

fn wait_until_writing(folder: &Folder, processes: &[Child]) {
    for _ in (0..60_000).take_while(|_| processes.iter().any(|it| witnessed(folder, it).is_none()))
    {
        thread::sleep(Duration::from_millis(1));
    }
}

#[test]
fn no_stretch_has_a_hole_and_no_event_is_torn() {
    let snapshots = env::var("SNAPSHOTS").map_or(20, |count| count.parse().unwrap());
    let (folder, mut random) = (Folder::empty(), fastrand::Rng::with_seed(8));
    let mut processes: Vec<_> = (0..PROCESSES).map(|_| start(&folder)).collect();
    wait_until_writing(&folder, &processes);
    let (mut events, mut kills, mut wrapped, mut migrated) = (0, 0, 0, 0);
    for round in 0..snapshots {
        let victim = (round % 5 == 4).then(|| random.usize(..PROCESSES));
        if let Some(victim) = victim {
            // A thread that starts late could take over the ring of one that is killed.
            wait_until_writing(&folder, &processes);
            thread::sleep(Duration::from_micros(random.u64(..3000)));
            processes[victim].kill().unwrap();
            processes[victim].wait().unwrap();
        }
        let threads = snapshot(&folder);
        for Stretch { numbers, cpus } in threads.values() {
            events += numbers.end() + 1 - numbers.start();
            wrapped += u64::from(*numbers.start() > 0);
            migrated += u64::from(cpus.len() > 1);
        }
        if let Some(victim) = victim {
            let (tid, noted) = witnessed(&folder, &processes[victim]).unwrap();
            assert!(
                (noted..=noted + 1).contains(threads[&tid].numbers.end()),
                "{tid} lost its last events"
            );
            kills += 1;
            processes[victim] = start(&folder);
        }
    }
    for mut process in processes {
        process.kill().unwrap();
        process.wait().unwrap();
    }
    println!(
        "{snapshots} snapshots, {kills} kills, {events} events; of the stretches {wrapped} had wrapped and {migrated} migrated"
    );
    assert!(kills > 0 && wrapped > 0);
    assert!(migrated > 0 || thread::available_parallelism().unwrap().get() == 1);
}
