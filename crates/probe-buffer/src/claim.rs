//! How a thread gets a ring.
//!
//! A ring is never given back, so nothing need run when a thread exits or is killed. Another thread
//! takes it over once the kernel says that its owner is gone, and writes on after the owner's records.

use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::{AcqRel, Relaxed};

use crate::layout::{control, header};
use crate::ring::{Ring, Word};
use crate::{Buffer, Mode, ScopeList, Writer, system};

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Identity {
    pub pid: u32,
    pub tid: u32,
    pub name: [u8; 16],
}

/// A thread that wants a ring.
#[derive(Clone, Copy)]
pub struct Claimant {
    thread: Identity,
    /// Its place in the header's table, from 1. With 0 its ids say nothing to anybody.
    namespace: u64,
}

/// From the lowest bit: the tid (22 bits), the pid (22), the namespace (7) and a count of owners (13).
#[derive(Clone, Copy)]
struct Owner(u64);

impl Owner {
    const THREAD: u64 = (1 << 51) - 1;

    fn tid(self) -> u32 {
        (self.0 & 0x3f_ffff) as u32
    }

    fn pid(self) -> u32 {
        (self.0 >> 22 & 0x3f_ffff) as u32
    }

    fn is_gone_for(self, asker: &Claimant) -> bool {
        asker.namespace != 0
            && self.0 >> 44 & 0x7f == asker.namespace
            && system::is_thread_gone(self.pid(), self.tid())
    }
}

impl Claimant {
    /// The namespace of this process's ids, if /proc tells.
    pub fn namespace() -> Option<u64> {
        system::pid_namespace()
    }

    /// The calling thread. It only makes system calls, so a signal handler may call it.
    pub fn current(buffer: &Buffer, namespace: Option<u64>) -> Self {
        let has = |namespace| {
            buffer.words(header::NAMESPACES).iter().position(|place| {
                let found = place.compare_exchange(0, namespace, Relaxed, Relaxed);
                found.is_ok() || found == Err(namespace)
            })
        };
        let namespace = namespace.and_then(has).map_or(0, |place| place as u64 + 1);
        let (pid, tid) = (std::process::id(), system::thread_id());
        Self { thread: Identity { pid, tid, name: system::thread_name() }, namespace }
    }

    fn bits(&self) -> u64 {
        self.namespace << 44 | u64::from(self.thread.pid) << 22 | u64::from(self.thread.tid)
    }

    /// Takes again a ring that bears this thread's ids, if `is_known` says that its writer is at hand.
    pub fn resume(
        &self,
        buffer: &Buffer,
        is_known: impl Fn(usize, u64) -> bool,
    ) -> Option<(usize, u64)> {
        (0..buffer.rings_used()).find_map(|ring| {
            let owner = buffer.owner(ring);
            let is_own = owner.0 & Owner::THREAD == self.bits() && is_known(ring, owner.0);
            Some((ring, is_own.then(|| self.take(buffer, ring, owner))??))
        })
    }

    /// Returns a ring's number, its owner's word, and its writer. `list_of` takes that number.
    pub fn claim<'a>(
        &self,
        buffer: &'a Buffer,
        list_of: impl FnOnce(usize) -> &'a ScopeList,
    ) -> Option<(usize, u64, Writer<'a>)> {
        let (image, used) = (system::image(), buffer.rings_used());
        // So that a thread's stretch goes on through `exec`.
        let before_exec = |ring: usize, owner: Owner| {
            self.namespace != 0
                && owner.0 & Owner::THREAD == self.bits()
                && buffer.control(ring)[control::IMAGE].get() != image
        };
        // With a collector, a dead thread's records are safe. With none, they stay while memory lasts.
        let drained = |ring: usize, owner: Owner| {
            buffer.mode() == Mode::Discard
                && buffer.ring(ring).is_some_and(|it| it.backlog() <= it.words.len() as u64 / 8)
                && owner.is_gone_for(self)
        };
        let next = usize::try_from(buffer.word(header::NEXT_TO_REUSE).get()).unwrap_or(0).min(used);
        let (number, owner, ring) = (self.take_first(buffer, 0..used, before_exec))
            .or_else(|| self.take_first(buffer, 0..used, drained))
            .or_else(|| self.take_first(buffer, 0..buffer.rings(), |_, owner| owner.0 == 0))
            .or_else(|| {
                let in_turn = (next..used).chain(0..next);
                let taken = self.take_first(buffer, in_turn, |_, owner| owner.is_gone_for(self))?;
                buffer.word(header::NEXT_TO_REUSE).set(taken.0 as u64 + 1);
                Some(taken)
            })?;
        buffer.control(number)[control::IMAGE].set(image);
        buffer.word(header::RINGS_USED).fetch_max(number as u64 + 1, Relaxed);
        Some((number, owner, Writer::new(ring, self.thread, list_of(number))))
    }

    fn take_first<'a>(
        &self,
        buffer: &'a Buffer,
        mut rings: impl Iterator<Item = usize>,
        may_take: impl Fn(usize, Owner) -> bool,
    ) -> Option<(usize, u64, Ring<'a, AtomicU64>)> {
        let (number, owner) = rings.find_map(|ring| {
            let owner = buffer.owner(ring);
            Some((ring, may_take(ring, owner).then(|| self.take(buffer, ring, owner))??))
        })?;
        let ring = buffer.ring(number)?;
        if ring.position() == 0 && !system::populate(ring.words) {
            buffer.control(number)[control::OWNER].set(0);
            return None;
        }
        Some((number, owner, ring))
    }

    fn take(&self, buffer: &Buffer, ring: usize, from: Owner) -> Option<u64> {
        let owner = (from.0 | Owner::THREAD).wrapping_add(1) | self.bits();
        let place = &buffer.control(ring)[control::OWNER];
        place.compare_exchange(from.0, owner, AcqRel, Relaxed).ok().map(|_| owner)
    }
}

impl Buffer {
    fn owner(&self, ring: usize) -> Owner {
        Owner(self.control(ring)[control::OWNER].get())
    }

    /// The process of each ring's last owner.
    pub fn processes(&self) -> impl Iterator<Item = u32> {
        (0..self.rings_used()).map(|ring| self.owner(ring).pid()).filter(|pid| *pid != 0)
    }

    /// The sum of the positions of the rings that other processes than `pid` own.
    pub(crate) fn written_by_others(&self, pid: u32) -> u64 {
        let others = (0..self.rings_used()).filter(|ring| self.owner(*ring).pid() != pid);
        others.filter_map(|ring| self.ring(ring)).map(|it| it.position()).fold(0, u64::wrapping_add)
    }

    /// Those of the owners' processes in which the owner is not known to be dead.
    pub fn live_processes(&self) -> Vec<u32> {
        let live = (0..self.rings_used()).filter(|ring| !self.is_orphaned(*ring));
        live.map(|ring| self.owner(ring).pid()).filter(|pid| *pid != 0).collect()
    }

    /// Whether a ring's owner is known to be dead.
    pub(crate) fn is_orphaned(&self, ring: usize) -> bool {
        let own = system::pid_namespace();
        let place = self.words(header::NAMESPACES).iter().position(|it| Some(it.get()) == own);
        let namespace = place.map_or(0, |place| place as u64 + 1);
        self.owner(ring).is_gone_for(&Claimant { thread: Identity::default(), namespace })
    }
}
