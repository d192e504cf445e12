//! The process's part in a recording: its buffer, and the writer of each thread.
//!
//! A thread finds its writer through a key of the C library. Unlike a thread-local variable of a library
//! that `dlopen` loaded, that is read with no allocation, and so in a signal handler too.

#![expect(unsafe_code, reason = "thread keys, and memory that no allocator gives")]

use std::cell::UnsafeCell;
use std::mem::MaybeUninit;
use std::os::unix::process::parent_id;
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};
use std::{io, ptr};

use tracemill_probe_buffer::system::{self, Mapping};
use tracemill_probe_buffer::{Buffer, Claimant, ScopeList, Stray, Writer};

/// A ticket is the address of a [`Seat`], with its process's generation in these bits.
const GENERATION: usize = align_of::<Seat>() - 1;
/// How long, in nanoseconds, threads go without a ring before one of them looks again.
const PATIENCE: u64 = 10_000_000;
/// Marks a thread that has looked in vain. No generation is 0.
const RINGLESS: usize = GENERATION + 1;

pub struct Recording {
    pub buffer: Buffer,
    key: libc::pthread_key_t,
    /// A [`Seat`] for each ring.
    seats: Mapping,
    /// Has this process's generation and its pid, or zeros in a new child, whose tickets are all its
    /// parent's.
    current: Mapping,
    generations: AtomicU64,
    namespace: AtomicU64,
    next_search: AtomicU64,
}

/// Zeros are an empty one.
#[repr(align(4096))]
struct Seat {
    /// The ring's word for its owner when `writer` was made, or 0.
    owner: AtomicU64,
    writer: UnsafeCell<MaybeUninit<Writer<'static>>>,
    scopes: ScopeList,
}

impl Recording {
    pub fn new(buffer: Buffer) -> io::Result<Self> {
        system::find_cpu_number();
        system::examine_ticks();
        let seats = Mapping::private(buffer.rings() * size_of::<Seat>())?;
        let (current, mut key) = (Mapping::wiped_on_fork(16)?, 0);
        // SAFETY: `key` is valid, and there is no destructor.
        if let errno @ 1.. = unsafe { libc::pthread_key_create(&mut key, None) } {
            return Err(io::Error::from_raw_os_error(errno));
        }
        // With no /proc from the start, all processes are taken to share one.
        let namespace = Claimant::namespace().unwrap_or(1).into();
        let (generations, next_search) = Default::default();
        current.words()[1].store(std::process::id().into(), Relaxed);
        Ok(Self { buffer, key, seats, current, generations, namespace, next_search })
    }

    /// The calling thread's ticket and writer. If it can have none, an event is counted as lost.
    #[inline(always)]
    pub fn writer(&'static self) -> Option<(usize, &'static Writer<'static>)> {
        self.known_writer().or_else(|| self.new_writer())
    }

    #[inline(always)]
    fn known_writer(&self) -> Option<(usize, &Writer<'static>)> {
        let ticket = self.ticket();
        let generation = (ticket & GENERATION) as u64;
        (generation != 0 && generation == self.generation().load(Relaxed)).then(|| {
            let seat = self.seats.words().as_ptr().cast::<Seat>().with_addr(ticket & !GENERATION);
            // SAFETY: a ticket of this generation is given once the seat has this thread's writer,
            // and no other thread takes the seat while this one lives.
            (ticket, unsafe { (*(*seat).writer.get()).assume_init_ref() })
        })
    }

    #[inline(always)]
    fn ticket(&self) -> usize {
        // SAFETY: the key is never deleted.
        unsafe { libc::pthread_getspecific(self.key) }.addr()
    }

    #[inline(always)]
    fn generation(&self) -> &AtomicU64 {
        &self.current.words()[0]
    }

    /// `ring` must be one of the buffer's.
    #[inline(always)]
    fn seat(&self, ring: usize) -> &Seat {
        // SAFETY: the mapping has a seat for each ring, and is aligned to a page.
        unsafe { &*self.seats.words().as_ptr().cast::<Seat>().add(ring) }
    }

    #[cold]
    fn new_writer(&'static self) -> Option<(usize, &'static Writer<'static>)> {
        let is_due =
            |next| Some(system::now()).filter(|now| *now >= next).map(|now| now + PATIENCE);
        if self.ticket() != RINGLESS
            || self.next_search.fetch_update(Relaxed, Relaxed, is_due).is_ok()
        {
            undisturbed(|| {
                // A handler may have come first.
                if self.known_writer().is_none() && !self.is_child_of_vfork() {
                    let ticket = ptr::without_provenance(self.claim().unwrap_or(RINGLESS));
                    // SAFETY: the key is never deleted.
                    unsafe { libc::pthread_setspecific(self.key, ticket) };
                }
            });
        }
        self.known_writer().or_else(|| {
            self.buffer.count_stray(Stray::Ringless);
            None
        })
    }

    /// Such a child has its parent's thread keys, and must leave no ticket of its own there.
    fn is_child_of_vfork(&self) -> bool {
        let (known, pid) = (&self.current.words()[1], u64::from(std::process::id()));
        let is_child = known.load(Relaxed) != 0 && known.load(Relaxed) == parent_id().into();
        if !is_child {
            known.store(pid, Relaxed);
        }
        is_child
    }

    /// The writer that a scope was begun with, if that is the calling thread's.
    #[inline(always)]
    pub fn writer_of(&'static self, ticket: u64) -> Option<&'static Writer<'static>> {
        let (own, writer) = self.known_writer().or_else(|| self.writer_at_exit(ticket))?;
        (own as u64 == ticket).then_some(writer)
    }

    /// A thread that exits loses its keys before the last destructors run.
    #[cold]
    fn writer_at_exit(&'static self, ticket: u64) -> Option<(usize, &'static Writer<'static>)> {
        let is_of_this_process = ticket & GENERATION as u64 == self.generation().load(Relaxed);
        (is_of_this_process && self.ticket() == 0).then(|| self.new_writer())?
    }

    /// Returns a ticket.
    fn claim(&'static self) -> Option<usize> {
        let generation = self.settle_generation();
        let namespace = Some(self.namespace.load(Relaxed)).filter(|namespace| *namespace != 0);
        let claimant = Claimant::current(&self.buffer, namespace);
        let is_known = |ring: usize, owner| self.seat(ring).owner.load(Relaxed) == owner;
        let (ring, owner) = claimant.resume(&self.buffer, is_known).or_else(|| {
            let (ring, owner, writer) =
                claimant.claim(&self.buffer, |ring| &self.seat(ring).scopes)?;
            // SAFETY: the ring is now this thread's alone, and so is its seat.
            unsafe { (*self.seat(ring).writer.get()).write(writer) };
            Some((ring, owner))
        })?;
        self.seat(ring).owner.store(owner, Relaxed);
        Some(ptr::from_ref(self.seat(ring)).addr() | usize::try_from(generation).ok()?)
    }

    fn settle_generation(&self) -> u64 {
        if self.generation().load(Acquire) == 0 {
            // The first process of a new namespace may have no /proc to say which it is.
            let known = Claimant::namespace().or((std::process::id() == 1).then_some(0));
            known.inspect(|namespace| self.namespace.store(*namespace, Relaxed));
            let generation = self.generations.fetch_add(1, Relaxed) % GENERATION as u64 + 1;
            _ = self.generation().compare_exchange(0, generation, Release, Relaxed);
        }
        self.generation().load(Acquire)
    }
}

/// Runs `work` with no signal handler in between, and leaves `errno` as it was.
pub fn undisturbed<T>(work: impl FnOnce() -> T) -> T {
    let (mut all, mut before) = (MaybeUninit::uninit(), MaybeUninit::uninit());
    // SAFETY: each set is filled before it is read, and `errno` is this thread's.
    unsafe {
        let errno = *libc::__errno_location();
        libc::sigfillset(all.as_mut_ptr());
        libc::pthread_sigmask(libc::SIG_SETMASK, all.as_ptr(), before.as_mut_ptr());
        let result = work();
        libc::pthread_sigmask(libc::SIG_SETMASK, before.as_ptr(), ptr::null_mut());
        *libc::__errno_location() = errno;
        result
    }
}
