//! What a client sends after its greeting, through a collector on loopback and into `print`.

#![no_main]

use std::io::{self, Write};
use std::net::{Ipv4Addr, Shutdown, SocketAddr, TcpStream};
use std::sync::{Arc, LazyLock};
use std::time::Duration;
use std::{fs, thread};

use tempfile::TempDir;
use tracemill_engine::{Selection, Timeline};
use tracemill_ftrace::TraceDat;
use tracemill_fuzz::print;
use tracemill_net::{Collector, Config, Host, Limits};

const GREETING: &[u8] = b"-1V3\x00766679\0\0";

static COLLECTOR: LazyLock<(TempDir, SocketAddr)> = LazyLock::new(|| {
    let folder = tempfile::tempdir().unwrap();
    let config = Config {
        addresses: vec![Ipv4Addr::LOCALHOST.into()],
        port: 0,
        stem: folder.path().join("trace"),
        limits: Limits { clients: 64, idle: Duration::from_secs(60) },
    };
    let collector = Collector::bind(config).unwrap();
    let address = collector.addresses()[0];
    thread::spawn(|| {
        let (inform, warn) = (&|_: &str| {}, &|_: &str| {});
        collector.serve(&Host { wants_stop: &|| false, inform, warn, reencode: &|_, _| Ok(()) });
    });
    (folder, address)
});

libfuzzer_sys::fuzz_target!(|input: &[u8]| {
    let (folder, address) = &*COLLECTOR;
    let mut stream = TcpStream::connect(address).unwrap();
    // The collector may refuse before it has read all.
    _ = stream.write_all(&[GREETING, input].concat());
    _ = stream.shutdown(Shutdown::Write);
    _ = io::copy(&mut stream, &mut io::sink());

    // A client that is refused hears so before its file is finished.
    let paths = || fs::read_dir(folder).unwrap().map(|entry| entry.unwrap().path());
    while paths().any(|path| path.is_dir()) {
        thread::yield_now();
    }
    for path in paths() {
        let trace = TraceDat::open(&path, &Default::default()).expect("what was stored must open");
        print(&Timeline::new(vec![Arc::new(trace)]), &Selection::default());
        fs::remove_file(path).unwrap();
    }
});
