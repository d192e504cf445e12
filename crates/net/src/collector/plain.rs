//! Collects from the real trace-cmd.
//!
//! One thread empties the sockets and another stores, as UDP does not wait for a disk.

use std::sync::mpsc::{self, Receiver, SyncSender};
use std::time::{Duration, Instant};
use std::{io, mem, thread};

use rustix::event::{PollFd, PollFlags};
use tracemill_store::{Ending, Lane, Sink};

use super::glance_at;
use super::peer::Peer;
use super::ports::{Arrival, Port};
use super::session::{Head, Recording, Session};
use crate::message::{Message, PLAIN_LIMIT};
use crate::socket::invalid;

/// The numbers of so many ports fit the one message that the client reads.
const MAX_CPUS: u32 = 1360;
/// Holds any datagram.
const READ_SIZE: usize = 64 << 10;
/// How many reads may wait to be stored. TCP's can wait in their sockets.
const WAITING_DATAGRAMS: usize = 1024;
const WAITING_READS: usize = 4;
/// The most reads from one socket before the others have their turn.
const TURN: usize = 16;
/// How long pages that may still be on their way are waited for.
const GRACE: Duration = Duration::from_secs(1);

/// A CPU, and bytes that came from it.
type Delivery = (u32, Vec<u8>);

pub(super) fn serve(session: &Session<'_>, mut peer: Peer<'_>) -> io::Result<()> {
    let (cpus, uses_tcp) = (session.cpus, session.terms.uses_tcp);
    if session.terms.uses_vsock {
        return Err(invalid("it asks for vsock, and tracemill has only TCP and UDP"));
    }
    if !(1..=MAX_CPUS).contains(&cpus) {
        return Err(invalid(format!("{cpus} CPUs are not between 1 and {MAX_CPUS}")));
    }
    let here = peer.stream.local_addr()?;
    let (ports, numbers): (Vec<_>, _) =
        (0..cpus).map(|_| Port::open(here, uses_tcp)).collect::<io::Result<_>>()?;
    Message::Ports(numbers).write(&mut peer)?;
    let head = session.receive_head(&mut peer)?;
    let (deliveries, waiting) =
        mpsc::sync_channel(if uses_tcp { WAITING_READS } else { WAITING_DATAGRAMS });
    thread::scope(|scope| {
        let storing =
            thread::Builder::new().spawn_scoped(scope, move || store(session, head, waiting))?;
        let ports = (0..).zip(ports).collect();
        let mut intake = Intake { session, ports, deliveries, buffer: vec![0; READ_SIZE] };
        let received = intake.run(&mut peer, || storing.is_finished());
        drop(intake);
        let failed = |_| io::Error::other("a thread of the collector failed");
        let (recording, stored) = storing.join().map_err(failed)??;
        let ending = stored.and_then(|ending| received.map(|()| ending));
        session.finish(recording, ending);
        Ok(())
    })
}

struct Intake<'a> {
    session: &'a Session<'a>,
    /// Those that are still open, each with its CPU.
    ports: Vec<(u32, Port)>,
    deliveries: SyncSender<Delivery>,
    buffer: Vec<u8>,
}

impl Intake<'_> {
    fn run(&mut self, peer: &mut Peer<'_>, store_has_failed: impl Fn() -> bool) -> io::Result<()> {
        let closed = self.until_closed(peer, store_has_failed);
        let (end, mut last_heard) = (Instant::now(), Instant::now());
        let mut outcome = closed;
        // A connection says when it has ended. Datagrams just stop.
        while !self.ports.is_empty() {
            let is_owed = self.ports.iter().any(|(_, port)| matches!(port, Port::Connected(_)));
            match outcome {
                Ok(()) if is_owed => outcome = peer.may_wait(last_heard, peer.patience),
                Ok(()) if last_heard.elapsed() < GRACE && end.elapsed() < peer.patience => {}
                Err(_) if end.elapsed() < GRACE => {}
                _ => break,
            }
            match self.take_pages(None) {
                Ok((true, _)) => last_heard = Instant::now(),
                Ok(_) => {}
                Err(error) => outcome = outcome.and(Err(error)),
            }
        }
        outcome
    }

    fn until_closed(
        &mut self,
        peer: &mut Peer<'_>,
        store_has_failed: impl Fn() -> bool,
    ) -> io::Result<()> {
        let mut last_heard = Instant::now();
        while !store_has_failed() {
            peer.may_wait(last_heard, self.session.config.limits.idle)?;
            match self.take_pages(Some(peer))? {
                (_, true) if Message::read(&mut *peer, PLAIN_LIMIT)? == Message::Close => {
                    return Ok(());
                }
                (_, true) => return Err(invalid("a message came out of order")),
                (true, false) => last_heard = Instant::now(),
                (false, false) => {}
            }
        }
        Err(io::Error::other("the store has failed"))
    }

    /// Says whether pages came within a glance, and whether `peer` has something to say.
    fn take_pages(&mut self, peer: Option<&Peer<'_>>) -> io::Result<(bool, bool)> {
        let ports = self.ports.iter().map(|(_, port)| PollFd::new(port, PollFlags::IN));
        let control = peer.map(|peer| PollFd::new(peer.stream, PollFlags::IN));
        let mut polled: Vec<_> = ports.chain(control).collect();
        glance_at(&mut polled);
        let ready: Vec<_> = polled.iter().map(|socket| !socket.revents().is_empty()).collect();
        let (mut ready, mut has_pages, mut outcome) = (ready.into_iter(), false, Ok(()));
        self.ports.retain_mut(|(cpu, port)| {
            for _ in 0..if ready.next() == Some(true) { TURN } else { 0 } {
                match port.receive(self.session.address.ip(), &mut self.buffer) {
                    Ok(Arrival::Bytes(len)) => {
                        has_pages = true;
                        // If the store has failed, it says why.
                        _ = self.deliveries.send((*cpu, self.buffer[..len].to_vec()));
                    }
                    Ok(Arrival::Nothing) => break,
                    Ok(Arrival::End) => return false,
                    Err(error) => {
                        outcome = Err(error);
                        return false;
                    }
                }
            }
            true
        });
        outcome.map(|()| (has_pages, ready.next() == Some(true)))
    }
}

fn store(
    session: &Session<'_>,
    head: Head,
    deliveries: Receiver<Delivery>,
) -> io::Result<(Recording, io::Result<Ending>)> {
    let recording = session.begin(head)?;
    let page_size = recording.buffers[0].page_size as usize;
    // For each CPU, the start of a page whose rest has not come yet.
    let mut partial = vec![Vec::new(); session.cpus as usize];
    let mut torn = 0;
    let stored = deliveries.into_iter().try_for_each(|(cpu, bytes)| {
        let pending = &mut partial[cpu as usize];
        // A datagram of whole pages starts afresh, whatever was lost before it.
        if !session.terms.uses_tcp && bytes.len().is_multiple_of(page_size) && !pending.is_empty() {
            torn += 1;
            pending.clear();
        }
        if pending.is_empty() {
            *pending = bytes;
        } else {
            pending.extend(bytes);
        }
        if pending.len() < page_size {
            return Ok(());
        }
        let rest = pending.split_off(pending.len() - pending.len() % page_size);
        recording.store.append(Lane { buffer: 0, cpu }, &mem::replace(pending, rest))
    });
    let ending = match torn + partial.iter().filter(|pending| !pending.is_empty()).count() {
        0 => Ending::Whole,
        torn => Ending::CutShort(format!("only a part came of {torn} of its pages")),
    };
    Ok((recording, stored.map(|()| ending).map_err(io::Error::other)))
}
