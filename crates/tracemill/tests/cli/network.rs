//! Two tracemills on loopback.

use std::collections::BTreeSet;
use std::io::{self, Read, Write};
use std::net::{TcpListener, TcpStream};
use std::thread;
use std::time::Duration;

use tracemill_ftrace::write::Encoding;
use tracemill_net::{Client, Options, Tolerance};
use tracemill_store::{Ending, Lane, Sink, Update};
use tracemill_testkit::dat::{Instance, Recording};

use crate::network_run::{Listener, PATIENT, Pages, Recorder, contents, whole};
use crate::run::{Folder, ticks};

const TICKS: u64 = 20_000;

#[track_caller]
fn assert_no_tick_is_in_neither(listener: &Listener, file: &str, recorder: &Recorder) {
    let (there, gaps) = contents(&listener.folder, file);
    assert_eq!(gaps, ["cut_off"; 2]);
    let (here, _) = contents(&recorder.folder, "trace.dat");
    assert!(here.is_sorted_by(|a, b| a < b));
    assert_eq!(there.into_iter().chain(here).collect::<BTreeSet<_>>(), (1..=TICKS).collect());
}

#[test]
fn stores_instances_names_and_statistics() {
    let mut recording = Recording::new([ticks(1..=9000), vec![]]);
    recording.instances.push(Instance::new("../own", [ticks([9001]), ticks(9002..9500)]));
    let (mut pages, recorder) = (Pages::of(&recording), Recorder::new());
    let mut listener = Listener::start("-o host");
    let client = recorder.connect(&listener.address, &pages).unwrap();
    pages.send(usize::MAX, &client);
    client.update(Update::TaskNames(vec![(1, b"renamed".to_vec())])).unwrap();
    client.update(Update::Stats(Lane { buffer: 0, cpu: 0 }, "dropped events: 7\n".into())).unwrap();
    client.finish(Ending::Whole).unwrap();
    let files = listener.folder.run("ls -A").ok();
    let file = listener.file(": finished ");
    assert!(file.starts_with("host.127.0.0.1:"), "{file}");
    assert!(client.summary().contains(&format!("stored all of it, as {file}")));
    assert_eq!((client.local_file(), &*recorder.warnings()), (None, ""));
    assert_eq!(files.trim(), file);
    assert_eq!(contents(&listener.folder, &file).0, whole(9499).0);
    let text = listener.folder.run(&format!("tracemill print {file}")).out;
    assert!(["renamed-1", "../own", "7 events lost"].iter().all(|it| text.contains(it)));
    assert!(!listener.folder.run(&format!("tracemill check {file}")).out.contains("on the way"));
}

#[test]
fn keeps_many_clients_apart() {
    let mut listener = Listener::start("");
    let recorder = Recorder::new();
    let mut clients: Vec<_> = (1..=8)
        .map(|index| Pages::of_ticks(1000 * index))
        .map(|pages| (recorder.connect(&listener.address, &pages).unwrap(), pages))
        .collect();
    for count in [1, 2, usize::MAX] {
        clients.iter_mut().for_each(|(client, pages)| pages.send(count, client));
    }
    for ((client, _), index) in clients.iter().zip(1..) {
        client.finish(Ending::Whole).unwrap();
        let file = listener.file(": finished ");
        assert_eq!(contents(&listener.folder, &file), whole(1000 * index));
    }
}

#[test]
fn a_burst_that_fills_the_backlog_only_waits() {
    let (mut listener, mut pages) = (Listener::start(""), Pages::of_ticks(TICKS));
    let (recorder, tolerance) = (Recorder::new(), Tolerance { backlog: 1000, ..PATIENT });
    let client =
        Client::connect_with(&listener.address, &pages.metadata, recorder.options(), tolerance);
    let client = client.unwrap();
    pages.send(usize::MAX, &client);
    client.finish(Ending::Whole).unwrap();
    assert_eq!(recorder.warnings(), "");
    let file = listener.file(": finished ");
    assert_eq!(contents(&listener.folder, &file), whole(TICKS));
}

#[test]
fn writes_the_version_that_the_client_asks_for() {
    let (mut listener, mut pages) = (Listener::start(""), Pages::of_ticks(900));
    let (recorder, encoding) = (Recorder::new(), Some(Encoding { version: 6, compression: None }));
    let options = Options { encoding, ..recorder.options() };
    let client =
        Client::connect_with(&listener.address, &pages.metadata, options, PATIENT).unwrap();
    pages.send(usize::MAX, &client);
    client.finish(Ending::Whole).unwrap();
    let file = listener.file(": finished ");
    assert_eq!(std::fs::read(listener.folder.join(&file)).unwrap()[3..11], *b"tracing6");
    assert_eq!(contents(&listener.folder, &file), whole(900));
}

#[test]
fn goes_on_locally_when_the_collector_dies_stops_or_hangs() {
    for (signal, cause) in [("KILL", "closed the"), ("TERM", "was stopped"), ("STOP", "behind")] {
        let (mut listener, mut pages) = (Listener::start(""), Pages::of_ticks(TICKS));
        let recorder = Recorder::new();
        let delay = if signal == "STOP" { Duration::from_secs(4) } else { PATIENT.delay };
        let tolerance = Tolerance { delay, ..PATIENT };
        let client =
            Client::connect_with(&listener.address, &pages.metadata, recorder.options(), tolerance);
        let (client, file) = (client.unwrap(), listener.file("storing 2 CPUs"));
        client.update(Update::TaskNames(vec![(1, b"renamed".to_vec())])).unwrap();
        pages.send(10, &client);
        client.sync().unwrap();
        let is_linked = client.local_file().is_none();
        listener.signal(signal);
        if signal == "TERM" {
            assert_eq!(listener.exit_status(), Some(0));
        }
        pages.send(10, &client);
        client.sync().unwrap();
        pages.send(usize::MAX, &client);
        client.finish(Ending::Whole).unwrap();
        assert!(recorder.warnings().contains(cause), "{}", recorder.warnings());
        assert_no_tick_is_in_neither(&listener, &file, &recorder);
        assert!(recorder.folder.run("tracemill print trace.dat").out.contains("renamed-1"));
        // A very busy machine may have made it give up sooner.
        if is_linked {
            assert_eq!(contents(&recorder.folder, "trace.dat").1, ["left_out"; 2]);
            assert!(recorder.folder.run("tracemill check trace.dat").out.contains(&file));
        }
    }
}

#[test]
fn goes_on_locally_when_the_link_is_too_slow() {
    let (mut listener, mut pages) = (Listener::start(""), Pages::of_ticks(TICKS));
    let link = TcpListener::bind("127.0.0.1:0").unwrap();
    let (near_end, far_end) = (link.local_addr().unwrap().to_string(), listener.address.clone());
    let gate = std::sync::Arc::new(std::sync::Mutex::new(()));
    let passage = gate.clone();
    thread::spawn(move || -> io::Result<()> {
        let (mut client, mut collector) = (link.accept()?.0, TcpStream::connect(far_end)?);
        let mut back = (collector.try_clone()?, client.try_clone()?);
        thread::spawn(move || io::copy(&mut back.0, &mut back.1));
        let mut bytes = [0; 100];
        while let len @ 1.. = client.read(&mut bytes)? {
            drop(passage.lock());
            collector.write_all(&bytes[..len])?;
        }
        Ok(())
    });
    let recorder = Recorder::new();
    let tolerance = Tolerance { delay: Duration::from_secs(2), backlog: 1000 };
    let client = Client::connect_with(&near_end, &pages.metadata, recorder.options(), tolerance);
    let (client, file) = (client.unwrap(), listener.file("storing 2 CPUs"));
    let stall = gate.lock();
    pages.send(usize::MAX, &client);
    client.finish(Ending::Whole).unwrap();
    drop(stall);
    assert!(recorder.warnings().contains("too slow"), "{}", recorder.warnings());
    assert_no_tick_is_in_neither(&listener, &file, &recorder);
}

#[test]
#[cfg(target_os = "linux")]
fn goes_on_locally_when_the_collector_cannot_write() {
    let mut listener = Listener::start("");
    let (mut pages, recorder) = (Pages::of_ticks(TICKS), Recorder::new());
    let client = recorder.connect(&listener.address, &pages).unwrap();
    let file = listener.file("storing 2 CPUs");
    listener.limit_file_size(16 << 10);
    while pages.lanes.iter().any(|(_, left)| !left.is_empty()) {
        pages.send(8, &client);
        client.sync().unwrap();
    }
    client.finish(Ending::Whole).unwrap();
    assert!(recorder.warnings().contains("too large"), "{}", recorder.warnings());
    listener.signal("INT");
    assert_eq!(listener.exit_status(), Some(0));
    assert_no_tick_is_in_neither(&listener, &file, &recorder);
}

#[test]
fn fails_when_there_is_nowhere_to_go_on() {
    let (listener, mut pages) = (Listener::start(""), Pages::of_ticks(900));
    let recorder = Recorder::new();
    let options = Options { fallback: recorder.folder.join("no/such.dat"), ..recorder.options() };
    let client =
        Client::connect_with(&listener.address, &pages.metadata, options, PATIENT).unwrap();
    assert!(recorder.warnings().starts_with("if the link fails, the recording cannot go on"));
    pages.send(1, &client);
    drop(listener);
    let error = client.finish(Ending::Whole).unwrap_err().message;
    assert!(error.contains("gave up the collector") && error.contains("no/such.dat"), "{error}");
}

#[test]
fn keeps_what_a_dead_recorder_has_sent() {
    let (mut listener, mut pages) = (Listener::start(""), Pages::of_ticks(TICKS));
    let recorder = Recorder::new();
    let client = recorder.connect(&listener.address, &pages).unwrap();
    pages.send(usize::MAX, &client);
    client.sync().unwrap();
    let file = listener.file("storing 2 CPUs");
    assert_eq!(contents(&listener.folder, &file).0, whole(TICKS).0);
    drop(client);
    listener.says("is cut short: the other end closed the connection");
    listener.says(": finished ");
    assert_eq!(contents(&listener.folder, &file), (whole(TICKS).0, vec!["cut_off".to_owned(); 2]));
}

#[test]
fn a_quiet_recorder_outlasts_the_idle_limit() {
    let (mut listener, mut pages) = (Listener::start("--max-idle 3s"), Pages::of_ticks(10));
    let recorder = Recorder::new();
    let client = recorder.connect(&listener.address, &pages).unwrap();
    let _silent = TcpStream::connect(&listener.address).unwrap();
    listener.says("nothing was recorded: the recorder sent nothing for 3s");
    pages.send(1, &client);
    client.finish(Ending::Whole).unwrap();
    let file = listener.file(": finished ");
    assert_eq!(contents(&listener.folder, &file), whole(10));
}

#[test]
fn tells_a_client_why_it_is_turned_away() {
    let (listener, mut pages) = (Listener::start("--max-clients 2"), Pages::of_ticks(10));
    let recorder = Recorder::new();
    let _first = recorder.connect(&listener.address, &pages).unwrap();
    let refusal = |address, pages: &Pages| recorder.connect(address, pages).err().unwrap().message;
    let _second = recorder.connect(&listener.address, &pages).unwrap();
    assert!(refusal(&listener.address, &pages).contains("--max-clients"));
    let other = Listener::start("");
    pages.metadata.cpu_count = 20_000;
    assert!(refusal(&other.address, &pages).contains("20000 CPU buffers are not between 1 and"));
    assert!(refusal("no-port", &pages).contains("Give HOST:PORT"));
}

#[test]
fn listens_on_loopback_unless_told_otherwise() {
    let listener = Listener::start("");
    let port = listener.address.strip_prefix("127.0.0.1:").unwrap();
    let folder = Folder::empty();
    folder.run(&format!("tracemill listen -p {port}")).fails(2, "cannot listen on 127.0.0.1:");
    folder.run("tracemill listen -p 0 -d none").fails(2, "cannot store recordings in none");
    folder.run("tracemill trace-cmd listen -p 0 -V").fails(2, "does not have trace-cmd's -V");
    // Linux has all of 127/8, and the first listener has not taken the port there.
    if cfg!(target_os = "linux") {
        let second = Listener::of_script(&format!("exec \"$0\" listen -p {port} --bind 127.0.0.2"));
        assert_eq!(second.address, format!("127.0.0.2:{port}"));
    }
}
