//! Either end against a model of the real trace-cmd, which the kernel suite runs itself.

use std::io::{Read, Write};
use std::net::{TcpListener, TcpStream, UdpSocket};
use std::thread;

use tracemill_ftrace::Compression;
use tracemill_ftrace::write::Encoding;
use tracemill_store::{Ending, Sink};

use crate::network_run::{Listener, PAGE, Pages, Recorder, contents, whole};
use crate::run::recorded;

const CLOSE: u32 = 0;
const TINIT: u32 = 1;
const RINIT: u32 = 2;
const SEND_DATA: u32 = 3;
const FIN_DATA: u32 = 4;
const V6: Encoding = Encoding { version: 6, compression: None };
const ZLIB: Encoding = Encoding { version: 7, compression: Some(Compression::Zlib) };

struct Control(TcpStream);

impl Control {
    fn exchange(&mut self, word: &[u8], answer: &[u8]) {
        self.0.write_all(word).unwrap();
        assert_eq!(self.bytes(answer.len()), answer);
    }

    fn bytes(&mut self, len: usize) -> Vec<u8> {
        let mut bytes = vec![0; len];
        self.0.read_exact(&mut bytes).unwrap();
        bytes
    }

    fn send(&mut self, kind: u32, fixed: &[u32], body: &[u8]) {
        let [fixed_size, body_size] =
            [4 * fixed.len(), body.len()].map(|n| u32::try_from(n).unwrap());
        let numbers = [&[12 + fixed_size + body_size, kind, fixed_size], fixed].concat();
        let numbers = numbers.into_iter().flat_map(u32::to_be_bytes);
        self.0.write_all(&numbers.chain(body.iter().copied()).collect::<Vec<_>>()).unwrap();
    }

    /// The next message's kind and body.
    fn receive(&mut self) -> (u32, Vec<u8>) {
        let [size, kind, fixed] =
            [(); 3].map(|()| u32::from_be_bytes(self.bytes(4).try_into().unwrap()));
        assert!(size <= 8192);
        (kind, self.bytes(size as usize - 12).split_off(fixed as usize))
    }

    fn greet(listener: &Listener) -> Self {
        let mut control = Self(TcpStream::connect(&listener.address).unwrap());
        control.exchange(b"", b"tracecmd");
        control.exchange(b"-1V3\0", b"V3\0");
        control.exchange(b"766679\0\0", b"OK");
        control
    }

    /// Starts a recording of two CPUs, and returns where their pages go.
    fn start(&mut self, options: &[u8], head: &[u8]) -> Vec<String> {
        self.send(TINIT, &[2, 4096, (!options.is_empty()).into()], options);
        let (kind, ports) = self.receive();
        assert_eq!(kind, RINIT);
        head.chunks(8180).for_each(|piece| self.send(SEND_DATA, &[], piece));
        self.send(FIN_DATA, &[], b"");
        let ports = String::from_utf8(ports).unwrap();
        ports.split_terminator('\0').map(|port| format!("127.0.0.1:{port}")).collect()
    }
}

#[test]
fn collects_pages_that_are_split_anywhere_and_come_after_the_close() {
    let mut listener = Listener::of_script("exec \"$0\" trace-cmd listen -p 0 -o old");
    let (pages, mut control) = (Pages::of_ticks(5000), Control::greet(&listener));
    let ports = control.start(b"tcp\0", &pages.metadata.head(V6).unwrap());
    let streams: Vec<_> = ports.iter().map(|port| TcpStream::connect(port).unwrap()).collect();
    control.send(CLOSE, &[], b"");
    for (mut stream, (_, pages)) in streams.into_iter().zip(&pages.lanes) {
        stream.set_nodelay(true).unwrap();
        pages.chunks(1001).for_each(|piece| stream.write_all(piece).unwrap());
    }
    let file = listener.file(": finished old.");
    assert_eq!(contents(&listener.folder, &file), whole(5000));
    assert_eq!(std::fs::read(listener.folder.join(&file)).unwrap()[3..11], *b"tracing6");
    let verdict = listener.folder.run(&format!("tracemill check {file}")).ok();
    assert!(verdict.contains("no acknowledgements"), "{verdict}");
    assert_eq!(verdict.matches("cannot be known").count(), 1, "{verdict}");
}

#[test]
#[cfg(target_os = "linux")]
fn collects_datagrams_from_the_client_alone() {
    let mut listener = Listener::start("");
    let (pages, mut control) = (Pages::of_ticks(900), Control::greet(&listener));
    let ports = control.start(b"", &pages.metadata.head(ZLIB).unwrap());
    let sockets = ["127.0.0.2:0", "127.0.0.1:0"].map(|from| UdpSocket::bind(from).unwrap());
    for (port, (_, pages)) in ports.iter().zip(&pages.lanes) {
        for page in pages.chunks(PAGE) {
            sockets.iter().for_each(|socket| _ = socket.send_to(page, port).unwrap());
        }
    }
    control.send(CLOSE, &[], b"");
    let file = listener.file(": finished ");
    assert_eq!(contents(&listener.folder, &file), whole(900));
}

#[test]
fn keeps_the_pages_of_a_client_that_dies_or_falls_silent() {
    for (flags, cause) in [("", "closed the connection"), ("--max-idle 2s", "sent nothing for 2s")]
    {
        let mut listener = Listener::start(flags);
        let (pages, mut control) = (Pages::of_ticks(900), Control::greet(&listener));
        let ports = control.start(b"tcp\0", &pages.metadata.head(ZLIB).unwrap());
        for (port, (_, pages)) in ports.iter().zip(&pages.lanes) {
            TcpStream::connect(port).unwrap().write_all(&[pages, &pages[..100]].concat()).unwrap();
        }
        let _open = Some(control).filter(|_| !flags.is_empty());
        listener.says(cause);
        let file = listener.file(": finished ");
        assert_eq!(
            contents(&listener.folder, &file),
            (whole(900).0, vec!["cut_off".to_owned(); 2])
        );
    }
}

#[test]
fn takes_the_metadata_of_the_real_one_and_warns_if_it_is_cut() {
    let head = std::fs::read(recorded("trace-cmd-sent.head")).unwrap();
    for (len, first_words) in [(head.len(), "storing 2 CPUs"), (head.len() - 30, "is damaged")] {
        let mut listener = Listener::start("");
        let mut control = Control::greet(&listener);
        control.start(b"", &head[..len]);
        let line = listener.says("");
        assert!(line.contains(first_words), "{line}");
    }
}

#[test]
fn refuses_what_breaks_the_protocol_or_a_limit() {
    let mut listener = Listener::start("");
    Control(TcpStream::connect(&listener.address).unwrap()).exchange(b"4\x004096\0", b"tracecmd");
    listener.says("use trace-cmd 2.8 or later");
    Control::greet(&listener).send(TINIT, &[5000, 4096, 0], b"");
    listener.says("5000 CPUs are not between 1 and 1360");
    Control::greet(&listener).exchange(&[0x7f; 12], b"");
    listener.says("is over the limit of 8192");
    Control::greet(&listener).start(b"", b"no trace");
    listener.says("does not start as a trace.dat does");
    assert_eq!(listener.folder.run("ls -A").ok(), "");
}

/// Plays `trace-cmd listen` for one client, up to its first page.
fn accept_as_trace_cmd(listener: &TcpListener) -> (Control, Vec<TcpStream>) {
    let mut control = Control(listener.accept().unwrap().0);
    control.exchange(b"tracecmd", b"-1V3\0");
    control.exchange(b"V3\0", b"766679\0\0");
    control.exchange(b"OK", b"");
    assert_eq!(control.receive(), (TINIT, b"tcp\0tracemill=1\0".to_vec()));
    let ports = [(); 2].map(|()| TcpListener::bind("127.0.0.1:0").unwrap());
    let numbers = ports.iter().map(|port| format!("{}\0", port.local_addr().unwrap().port()));
    control.send(RINIT, &[2], numbers.collect::<String>().as_bytes());
    assert!(control.receive().1.starts_with(b"\x17\x08\x44tracing7"));
    while control.receive().0 != FIN_DATA {}
    (control, ports.iter().map(|port| port.accept().unwrap().0).collect())
}

#[test]
fn sends_bare_pages_and_closes_once_they_are_read() {
    let (listener, mut pages) = (TcpListener::bind("127.0.0.1:0").unwrap(), Pages::of_ticks(900));
    let (address, expected) = (listener.local_addr().unwrap().to_string(), pages.lanes.clone());
    let real = thread::spawn(move || {
        let (mut control, streams) = accept_as_trace_cmd(&listener);
        for (mut stream, (_, expected)) in streams.into_iter().zip(expected) {
            let mut received = Vec::new();
            stream.read_to_end(&mut received).unwrap();
            assert!(received == expected);
        }
        assert_eq!(control.receive().0, CLOSE);
    });
    let recorder = Recorder::new();
    let client = recorder.connect(&address, &pages).unwrap();
    pages.send(usize::MAX, &client);
    client.finish(Ending::Whole).unwrap();
    real.join().unwrap();
    assert!(client.summary().contains("loss on the way cannot be known"), "{}", client.summary());
}

#[test]
fn keeps_locally_what_a_dead_listener_never_acknowledged() {
    let (listener, mut pages) = (TcpListener::bind("127.0.0.1:0").unwrap(), Pages::of_ticks(5000));
    let address = listener.local_addr().unwrap().to_string();
    let real = thread::spawn(move || accept_as_trace_cmd(&listener));
    let recorder = Recorder::new();
    let client = recorder.connect(&address, &pages).unwrap();
    pages.send(4, &client);
    client.sync().unwrap();
    drop(real.join().unwrap());
    pages.send(usize::MAX, &client);
    client.finish(Ending::Whole).unwrap();
    assert_eq!(contents(&recorder.folder, "trace.dat"), whole(5000));
}
