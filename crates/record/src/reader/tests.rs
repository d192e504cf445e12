use std::cell::RefCell;
use std::collections::VecDeque;

use proptest::prelude::*;
use tracemill_model::ByteOrder;

use super::*;

const PAGE: usize = 256;
const EVENT: usize = 12;
/// They leave no room for a count.
const EVENTS_IN_A_PAGE: u64 = 20;

/// A ring whose events are numbered. An event's time and tid are its number.
#[derive(Default)]
struct Model(RefCell<State>);

#[derive(Default)]
struct State {
    /// For each page to come, how many events are overwritten before it.
    losses: VecDeque<u64>,
    next: u64,
    /// Of the page that is being read.
    left: u64,
    /// Of the pages that have been begun.
    marked: u64,
}

impl Ring for Model {
    fn take(&mut self, page: &mut [u8], room: usize) -> Result<bool, Error> {
        let (state, mut lost) = (self.0.get_mut(), 0);
        if state.left == 0 {
            let Some(loss) = state.losses.pop_front() else { return Ok(false) };
            (lost, state.left) = (loss, EVENTS_IN_A_PAGE);
            (state.next, state.marked) = (state.next + lost, state.marked + lost);
        }
        let count = state.left.min(((room - 16) / EVENT) as u64);
        let mut body = Vec::new();
        for number in state.next + 1..=state.next + count {
            let words = [2 | 1 << 5, 1, u32::try_from(number).unwrap()];
            body.extend(words.iter().flat_map(|word| word.to_le_bytes()));
        }
        let mut commit = body.len() as u64 | u64::from(lost > 0) << 31;
        if lost > 0 && 16 + body.len() + 8 <= PAGE {
            commit |= 1 << 30;
            body.extend(lost.to_le_bytes());
        }
        let bytes = [&state.next.to_le_bytes()[..], &commit.to_le_bytes(), &body].concat();
        page.fill(0xee);
        page[..bytes.len()].copy_from_slice(&bytes);
        (state.next, state.left) = (state.next + count, state.left - count);
        Ok(true)
    }

    /// The counter already has the loss that the next page will tell.
    fn stats(&self) -> Result<Option<Stats>, Error> {
        let state = self.0.borrow();
        let coming = state.losses.front().filter(|_| state.next > 0).unwrap_or(&0);
        Ok(Some(Stats { overrun: state.marked + coming, ..Stats::default() }))
    }
}

/// Reads all, checks that each event is in its place, and gives the marks.
fn marks(losses: &[u64], batch: usize) -> Vec<Option<u64>> {
    let inspector = || Inspector::new(ByteOrder::Little, 8, PAGE, &[1]);
    let ring = Model(RefCell::new(State { losses: losses.to_vec().into(), ..State::default() }));
    let mut reader = Reader::new(ring, inspector()).unwrap();
    let (mut pages, mut seen, mut bytes) = (Pages::default(), Seen::default(), Vec::new());
    while {
        let is_empty = reader.read(&mut pages, batch, &mut seen).unwrap();
        bytes.extend_from_slice(pages.as_bytes());
        !is_empty
    } {}
    assert_eq!(seen.events, losses.len() as u64 * EVENTS_IN_A_PAGE);
    assert!(!bytes.windows(4).any(|bytes| bytes == [0xee; 4]), "stale bytes");

    let (mut marks, mut last, mut inspector) = (Vec::new(), Some(0), inspector());
    for page in bytes.chunks_mut(PAGE) {
        let (mark, events) = inspector.tidy(page);
        marks.extend(mark);
        last = mark.map_or(last, |count| Some(last? + count?));
        for event in events {
            assert_eq!(event.time, last.map_or(event.time, |last| last + 1));
            assert_eq!(Ok(event.time), event.tid.try_into());
            last = Some(event.time);
        }
    }
    marks
}

#[test]
fn a_count_that_cannot_be_proved_stays_unknown() {
    let losses = [&[7; 4 * PATIENCE][..], &[0, 0, 0, 0, 9]].concat();
    let marks = marks(&losses, 8 * PAGE);
    assert_eq!(marks[0], None);
    assert_eq!(marks[1..], [&[Some(7); 4 * PATIENCE - 1][..], &[Some(9)]].concat());
}

proptest! {
    #![proptest_config(ProptestConfig {
        rng_seed: proptest::test_runner::RngSeed::Fixed(1),
        failure_persistence: None,
        ..ProptestConfig::default()
    })]

    #[test]
    fn every_loss_gets_its_count(
        losses in prop::collection::vec(prop_oneof![Just(0), 1..1000u64], 0..40),
        batch in 1..10usize,
    ) {
        let expected: Vec<_> = losses.iter().filter(|n| **n > 0).map(|n| Some(*n)).collect();
        prop_assert_eq!(marks(&losses, batch * PAGE), expected);
    }
}

/// A writer that has always made one more event.
struct Busy;

impl Ring for Busy {
    fn take(&mut self, page: &mut [u8], _: usize) -> Result<bool, Error> {
        let words: [u32; 7] = [1, 0, 12, 0, 2, 1, 1];
        page[..28].copy_from_slice(words.map(u32::to_le_bytes).as_flattened());
        Ok(true)
    }

    fn stats(&self) -> Result<Option<Stats>, Error> {
        Ok(Some(Stats::default()))
    }
}

#[test]
fn a_busy_writer_is_not_followed_event_by_event() {
    let mut reader = Reader::new(Busy, Inspector::new(ByteOrder::Little, 8, PAGE, &[1])).unwrap();
    let (mut pages, mut seen) = (Pages::default(), Seen::default());
    assert!(reader.read(&mut pages, 100 * PAGE, &mut seen).unwrap());
    assert_eq!(pages.as_bytes().len(), SPARSE_PAGES * PAGE);
}
