//! The messages that may yet be needed, oldest first. No I/O.
//!
//! ```text
//! forgotten │ passed │ sent │ waiting
//! ```
//!
//! A message has passed once a mark after it has. What is acknowledged can then be forgotten. What
//! has only been handed to the real trace-cmd is kept for as long as there is room.

use std::collections::{BTreeMap, VecDeque};
use std::sync::Arc;
use std::time::{Duration, Instant};

use tracemill_store::{Lane, Update};

use crate::message::Message;

/// What a message is taken to cost beside its body.
const OVERHEAD: usize = 256;

#[derive(Default)]
pub(super) struct Backlog {
    entries: VecDeque<(Instant, Arc<Message>)>,
    /// How many of the entries have passed, and how many have been sent.
    passed: usize,
    sent: usize,
    pub bytes: usize,
    /// Those that came after the last mark.
    pub unmarked_bytes: usize,
    /// The serial number of the last mark that passed.
    pub passed_mark: u64,
    /// For each lane that has forgotten pages, the time of the last.
    pub forgotten: BTreeMap<Lane, u64>,
}

impl Backlog {
    pub fn push(&mut self, message: Message) {
        self.bytes += weight(&message);
        self.unmarked_bytes += weight(&message);
        self.entries.push_back((Instant::now(), Arc::new(message)));
    }

    pub fn next_to_send(&mut self) -> Option<Arc<Message>> {
        let (_, message) = self.entries.get(self.sent)?;
        self.sent += 1;
        Some(Arc::clone(message))
    }

    /// Says whether such a mark has been sent, and has not passed before.
    pub fn pass(&mut self, serial: u64) -> bool {
        let mut under_way = self.entries.range(self.passed..self.sent);
        let found = under_way.position(|(_, message)| {
            matches!(**message, Message::Mark(own) | Message::End(own, _) if own == serial)
        });
        found
            .map(|index| (self.passed, self.passed_mark) = (self.passed + index + 1, serial))
            .is_some()
    }

    /// Forgets what has passed, until no more than `bytes` are left.
    pub fn trim(&mut self, bytes: usize) {
        while self.bytes > bytes
            && self.passed > 0
            && let Some((_, message)) = self.entries.pop_front()
        {
            (self.passed, self.sent) = (self.passed - 1, self.sent - 1);
            self.bytes -= weight(&message);
            if let Message::Chunk(lane, chunk) = &*message {
                self.forgotten.insert(*lane, chunk.last_time);
            }
        }
    }

    /// How long the oldest message has waited to pass.
    pub fn delay(&self) -> Duration {
        self.entries.get(self.passed).map_or(Duration::ZERO, |(since, _)| since.elapsed())
    }

    pub fn into_messages(self) -> impl Iterator<Item = Arc<Message>> {
        self.entries.into_iter().map(|(_, message)| message)
    }
}

fn weight(message: &Message) -> usize {
    OVERHEAD
        + match message {
            Message::Chunk(_, chunk) => chunk.packed.len(),
            Message::Update(Update::Kallsyms(table) | Update::PrintkFormats(table)) => table.len(),
            Message::Update(Update::TaskNames(names)) => 64 * names.len(),
            _ => 0,
        }
}
