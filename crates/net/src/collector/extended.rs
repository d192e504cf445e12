//! Collects from another tracemill.

use std::io::{self, BufReader, Read};
use std::net::{Shutdown, TcpStream};
use std::sync::mpsc::{self, Receiver, SyncSender};
use std::thread;

use tracemill_store::{Ending, Lane, Sink, Store, Update};

use super::peer::Peer;
use super::session::{Recording, Session};
use crate::message::{EXTENDED_LIMIT, MAX_PAGE_SIZE, Message};
use crate::socket::{explain, invalid};
use crate::terms::EXTENSION;

/// A store holds these in memory.
const MAX_STATS_SIZE: usize = 4096;
const MAX_NAME_SIZE: usize = 64;
const MAX_PID: i32 = 1 << 22;
const MAX_OPTIONS_SIZE: usize = 1 << 20;
/// More than a client sends before it gives up on their acknowledgement.
const WAITING_MARKS: usize = 256;

pub(super) fn serve(session: &Session<'_>, mut peer: Peer<'_>) -> io::Result<()> {
    let stream = peer.stream;
    let refuse = |error: &io::Error| _ = Message::Refuse(explain(error)).write(stream);
    Message::Accept(EXTENSION).write(stream)?;
    let head = session.receive_head(&mut peer);
    let recording = head.and_then(|head| session.begin(head)).inspect_err(refuse)?;
    let ending = collect(peer, &recording, session.cpus).inspect_err(refuse);
    // A client that has ended waits for the connection to close, as the sign of a finished file.
    if ending.is_err() {
        _ = stream.shutdown(Shutdown::Both);
    }
    session.finish(recording, ending);
    Ok(())
}

fn collect(peer: Peer<'_>, recording: &Recording, cpus: u32) -> io::Result<Ending> {
    let (stream, name) = (peer.stream, recording.path.file_name().unwrap_or_default());
    Message::Ready(name.display().to_string()).write(stream)?;
    let (marks, waiting) = mpsc::sync_channel(WAITING_MARKS);
    thread::scope(|scope| {
        // So that chunks keep coming while the disk syncs.
        let syncs = thread::Builder::new()
            .spawn_scoped(scope, move || acknowledge(&waiting, &recording.store, stream))?;
        let ending = receive(BufReader::new(peer), recording, cpus, marks);
        syncs.join().map_err(|_| io::Error::other("a thread of the collector failed"))??;
        ending
    })
}

/// Fails only if the store does. Whether the client is still there shows in what it sends.
fn acknowledge(marks: &Receiver<u64>, store: &Store, stream: &TcpStream) -> io::Result<()> {
    while let Ok(first) = marks.recv() {
        let latest = marks.try_iter().take(WAITING_MARKS).last().unwrap_or(first);
        store.sync().map_err(io::Error::other)?;
        if Message::Durable(latest).write(stream).is_err() {
            break;
        }
    }
    Ok(())
}

fn receive(
    mut input: impl Read,
    recording: &Recording,
    cpus: u32,
    marks: SyncSender<u64>,
) -> io::Result<Ending> {
    let page_size = |lane: Lane| {
        let buffer = recording.buffers.get(lane.buffer).filter(|_| lane.cpu < cpus);
        buffer.map(|buffer| buffer.page_size)
    };
    let mut options_size = 0;
    loop {
        let stored = match Message::read(&mut input, EXTENDED_LIMIT)? {
            Message::Chunk(lane, chunk) => {
                let is_whole = |size| chunk.size.is_multiple_of(size);
                if !(1..=MAX_PAGE_SIZE).contains(&chunk.size)
                    || !page_size(lane).is_some_and(is_whole)
                {
                    return Err(invalid("a chunk has a wrong size or CPU"));
                }
                recording.store.append_chunk(lane, &chunk)
            }
            Message::Update(update) => {
                let is_sound = match &update {
                    Update::Drained(lane, _) | Update::Lacks(lane, _) => page_size(*lane).is_some(),
                    Update::Stats(lane, text) => {
                        page_size(*lane).is_some() && text.len() <= MAX_STATS_SIZE
                    }
                    Update::TaskNames(names) => names.iter().all(|(pid, name)| {
                        (0..=MAX_PID).contains(pid) && name.len() <= MAX_NAME_SIZE
                    }),
                    Update::Option(option) => {
                        options_size += size_of_val(option) + option.data.len();
                        options_size <= MAX_OPTIONS_SIZE
                    }
                    _ => true,
                };
                if !is_sound {
                    return Err(invalid("statistics, task names or options are over their limits"));
                }
                recording.store.update(update)
            }
            Message::Mark(serial) => {
                marks.send(serial).map_err(|_| io::Error::from(io::ErrorKind::BrokenPipe))?;
                Ok(())
            }
            Message::End(serial, ending) => {
                _ = marks.send(serial);
                return Ok(ending);
            }
            _ => return Err(invalid("a message came out of order")),
        };
        stored.map_err(io::Error::other)?;
    }
}
