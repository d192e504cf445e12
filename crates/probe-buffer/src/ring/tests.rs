//! The protocol under every order of threads, with loom, and under a signal at every step.

use std::cell::{Cell, RefCell};
use std::panic::{AssertUnwindSafe, catch_unwind, resume_unwind};
use std::rc::Rc;
use std::sync::atomic::Ordering::{self, Relaxed};

use super::*;
use crate::record::{self, Header, Record, Tag};

struct Memory<W> {
    control: [W; 3],
    words: Vec<W>,
    sub_buffer: usize,
    mode: Mode,
}

impl<W: Word> Memory<W> {
    fn new(mode: Mode, count: usize, sub_buffer: usize, zero: impl Fn() -> W) -> Self {
        let words = (0..count * sub_buffer).map(|_| zero()).collect();
        Self { control: [zero(), zero(), zero()], words, sub_buffer, mode }
    }

    fn ring(&self) -> Ring<'_, W> {
        let Self { control: [head, tail, dropped], words, sub_buffer, mode } = self;
        Ring { head, tail, dropped, words, sub_buffer: *sub_buffer, mode: *mode }
    }

    /// The numbers of the events from the position `from` on. It fails on a torn one.
    fn read(&self, from: u64) -> (Vec<u16>, Stretch) {
        let mut stretch = Stretch::default();
        self.ring().copy(from, &mut stretch);
        let (mut words, mut numbers, mut introduced) = (&stretch.words[..], Vec::new(), None);
        while let Some(Record { tag, header, body }) = record::take(&mut words).unwrap() {
            let sub_buffer = (stretch.end() - words.len() as u64 - 1) / self.sub_buffer as u64;
            if tag == Tag::State {
                introduced = Some(sub_buffer);
                continue;
            }
            assert!(from > 0 || introduced == Some(sub_buffer), "an event before its preamble");
            assert_eq!(tag, Tag::Event);
            assert!(body.iter().all(|word| *word == u64::from(header.type_id())), "a torn event");
            numbers.push(header.type_id());
        }
        (numbers, stretch)
    }
}

impl Stretch {
    fn end(&self) -> u64 {
        self.start + self.words.len() as u64
    }
}

struct OneWord;

impl<W: Word> Preamble<W> for OneWord {
    fn size(&self) -> usize {
        1
    }

    fn fill(&self, words: &[W]) {
        words[0].set(Header::new(Tag::State, 1).0);
    }
}

fn write<W: Word>(pen: &Pen<'_, W>, number: u16, size: usize) -> bool {
    let fill = |words: &[W]| {
        words[0].set(Header::new(Tag::Event, size).of_type(number, 0).0);
        words[1..].iter().for_each(|word| word.set(number.into()));
    };
    pen.write_quickly(size, fill) || pen.write(size, &OneWord, fill)
}

fn is_unbroken(numbers: &[u16]) -> bool {
    numbers.windows(2).all(|pair| pair[0] + 1 == pair[1])
}

mod with_loom {
    use loom::sync::Arc;
    use loom::sync::atomic::AtomicU64;
    use loom::thread;

    use super::*;

    impl Word for AtomicU64 {
        fn get(&self) -> u64 {
            self.load(Relaxed)
        }

        fn set(&self, value: u64) {
            self.store(value, Relaxed);
        }

        fn increment(&self) {
            self.fetch_add(1, Release);
        }

        fn replace(&self, old: u64, new: u64) -> bool {
            self.compare_exchange(old, new, Release, Relaxed).is_ok()
        }

        fn fence(order: Ordering) {
            loom::sync::atomic::fence(order);
        }
    }

    /// Two sub-buffers of one event each. The first `before` events are written before `read` starts.
    fn model<T: 'static>(
        mode: Mode,
        [before, all]: [u16; 2],
        read: fn(&Memory<AtomicU64>) -> T,
        check: fn(&Memory<AtomicU64>, T, Vec<u16>),
    ) {
        let mut builder = loom::model::Builder::new();
        builder.preemption_bound = builder.preemption_bound.or(Some(2));
        builder.check(move || {
            let memory = Arc::new(Memory::new(mode, 2, 4, || AtomicU64::new(0)));
            let pen = Pen::new(memory.ring());
            let mut written: Vec<_> = (1..=before).filter(|it| write(&pen, *it, 2)).collect();
            let shared = memory.clone();
            let reader = thread::spawn(move || read(&shared));
            written.extend((before + 1..=all).filter(|it| write(&pen, *it, 2)));
            check(&memory, reader.join().unwrap(), written);
        });
    }

    #[test]
    fn a_reader_sees_only_whole_events() {
        let read = |memory: &Memory<_>| memory.read(0).0;
        model(Mode::Overwrite, [0, 2], read, |_, seen, written| {
            assert!(written.starts_with(&seen) || seen == [2])
        });
    }

    #[test]
    fn a_snapshot_is_one_stretch_while_the_ring_wraps() {
        let read = |memory: &Memory<_>| memory.read(0).0;
        model(Mode::Overwrite, [2, 4], read, |memory, seen, _| {
            assert!(is_unbroken(&seen), "{seen:?}");
            assert_eq!(memory.read(0).0, [3, 4]);
        });
    }

    #[test]
    fn a_collector_gets_each_event_or_its_count() {
        let collect = |memory: &Memory<_>| {
            let (numbers, stretch) = memory.read(0);
            assert_eq!((stretch.start, stretch.overtaken), (0, 0));
            memory.ring().release(stretch.end());
            (numbers, stretch.end())
        };
        model(Mode::Discard, [1, 4], collect, |memory, (seen, position), written| {
            let (rest, stretch) = memory.read(position);
            assert_eq!([seen, rest].concat(), written);
            assert_eq!(written.len() as u64 + stretch.dropped, 4);
        });
    }

    #[test]
    fn a_snapshot_beside_a_collector_has_no_torn_event() {
        let read = |memory: &Memory<_>| {
            memory.ring().release(4);
            memory.read(0).0
        };
        model(Mode::Discard, [2, 4], read, |_, seen, _| assert!(seen.is_sorted(), "{seen:?}"));
    }
}

/// A word before each use of which a signal may come.
struct Interruptible(Cell<u64>);

type Handler = Rc<dyn Fn()>;

thread_local! {
    static STEPS: Cell<usize> = const { Cell::new(0) };
    static SIGNALS: RefCell<Vec<(usize, Handler)>> = const { RefCell::new(Vec::new()) };
}

fn step() {
    let step = STEPS.replace(STEPS.get() + 1);
    let due = SIGNALS.with_borrow(|all| all.iter().find(|it| it.0 == step).map(|it| it.1.clone()));
    due.inspect(|handler| handler());
}

impl Word for Interruptible {
    fn get(&self) -> u64 {
        step();
        let value = self.0.get();
        step();
        value
    }

    fn set(&self, value: u64) {
        step();
        self.0.set(value);
    }

    fn increment(&self) {
        self.0.set(self.0.get() + 1);
    }

    fn replace(&self, old: u64, new: u64) -> bool {
        step();
        let is_replaced = self.0.get() == old;
        self.0.set(if is_replaced { new } else { self.0.get() });
        step();
        is_replaced
    }

    fn fence(_: Ordering) {}
}

/// After `before` events, writes one more with signals at the steps `at`, whose handlers write
/// `burst` events and then may jump out. Returns whether every signal came.
fn interrupted(before: u16, at: &[usize], burst: usize, jumps: bool) -> bool {
    let memory = Box::new(Memory::new(Mode::Overwrite, 8, 8, || Interruptible(Cell::new(0))));
    let memory: &'static _ = Box::leak(memory);
    let (pen, written) = (Rc::new(Pen::new(memory.ring())), Rc::new(RefCell::new(Vec::new())));
    let next = Cell::new(0);
    let log = written.clone();
    let write_one = Rc::new(move || {
        let number = next.replace(next.get() + 1);
        assert!(write(&pen, number, 2 + usize::from(number.is_multiple_of(3))));
        log.borrow_mut().push(number);
    });
    (0..before).for_each(|_| write_one());

    let in_handler = write_one.clone();
    let handler: Handler = Rc::new(move || {
        (0..burst).for_each(|_| in_handler());
        if jumps {
            resume_unwind(Box::new("longjmp"));
        }
    });
    STEPS.set(0);
    SIGNALS.set(at.iter().map(|step| (*step, handler.clone())).collect());
    if let Err(cause) = catch_unwind(AssertUnwindSafe(|| write_one())) {
        assert_eq!(cause.downcast_ref(), Some(&"longjmp"));
    }
    SIGNALS.set(Vec::new());
    let have_all_come = at.iter().all(|step| *step < STEPS.get());

    for _ in 0..2 {
        // An interrupted event may be whole before its call returns, and so lie anywhere, or nowhere.
        let (mut seen, all) = (memory.read(0).0, written.borrow().clone());
        let is_in_doubt = |number: u16| {
            !all.contains(&number)
                || all.iter().take_while(|it| **it != number).any(|it| *it > number)
        };
        let mut distinct = seen.clone();
        distinct.sort_unstable();
        distinct.dedup();
        assert_eq!(distinct.len(), seen.len(), "an event twice: {seen:?}");
        if distinct.len() < all.len() {
            assert!(seen.len() >= 8, "the ring is nearly empty: {seen:?}");
        }
        assert!(memory.ring().position() >= 56 || all.iter().all(|it| seen.contains(it)));
        seen.retain(|number| !is_in_doubt(*number));
        let certain: Vec<_> = all.iter().copied().filter(|number| !is_in_doubt(*number)).collect();
        assert!(certain.ends_with(&seen), "{before} {at:?}: {seen:?} does not end {certain:?}");
        (0..30).for_each(|_| write_one());
    }
    have_all_come
}

fn at_every_step(mut test: impl FnMut(u16, usize) -> bool) {
    for before in 0..6 {
        let steps = (0..).take_while(|step| test(before, *step)).count();
        assert!(steps >= 8);
    }
}

#[test]
fn a_handler_may_write_at_any_step() {
    at_every_step(|before, step| interrupted(before, &[step], 1, false));
}

#[test]
fn a_handler_may_be_interrupted_too() {
    at_every_step(|before, first| {
        (first + 1..).take_while(|second| interrupted(before, &[first, *second], 1, false)).count()
            > 0
    });
}

#[test]
fn a_handler_may_go_round_the_ring() {
    for burst in 16..26 {
        at_every_step(|before, step| interrupted(before, &[step], burst, false));
    }
}

#[test]
fn a_handler_need_not_return() {
    for burst in [0, 1, 20] {
        at_every_step(|before, step| interrupted(before, &[step], burst, true));
    }
}

#[test]
fn a_writer_that_dies_at_any_step_leaves_whole_events_and_a_usable_ring() {
    at_every_step(|before, step| {
        let memory = Memory::new(Mode::Discard, 8, 8, || Interruptible(Cell::new(0)));
        let pen = Pen::new(memory.ring());
        (0..before).for_each(|number| assert!(write(&pen, number, 3)));
        STEPS.set(0);
        SIGNALS.set(vec![(step, Rc::new(|| resume_unwind(Box::new("kill"))))]);
        let was_killed = catch_unwind(AssertUnwindSafe(|| write(&pen, before, 3))).is_err();
        SIGNALS.set(Vec::new());
        let count = u16::try_from(memory.read(0).0.len()).unwrap();
        assert!(count == before + 1 || (was_killed && count == before));
        assert!(write(&Pen::new(memory.ring()), count, 2));
        assert_eq!(memory.read(0).0, (0..=count).collect::<Vec<_>>());
        was_killed
    });
}
