//! Profiles of the stacks that were recorded with events.
//!
//! Symbols and unwinding are slow, so they are a renderer's work. What it writes are records of
//! names, which the writing step adds to the tree.

use std::cmp::Reverse;
use std::collections::BTreeMap;
use std::io;

use tracemill_engine::{
    Batch, Item, PerType, Queue, Renderer, Run, Selector, Sequencer, Sieve, Sifted, TaskName,
    Timeline,
};
use tracemill_model::{EventName, Frame, Scratch, Text, TypeId};

use super::tree::{Origin, Tree};
use super::{Callers, Profile, Profiles, Weight, write_function};
use crate::check::{Loss, Verdict};

const ORIGINS: [Origin; 4] = [Origin::Task, Origin::User, Origin::Kernel, Origin::Unknown];

impl Profiles {
    /// Whether [`Profiles::of_stacks`] can find any in the selection that was checked.
    pub fn may_have_stacks(verdict: &Verdict<'_>) -> bool {
        let timeline = verdict.survey.timeline;
        let mut met = timeline.type_ids().zip(&verdict.by_type).filter(|(_, events)| **events > 0);
        // One of ftrace may be selected through the event before it.
        !verdict.survey.has_all_events()
            || met.any(|(id, _)| Callers::of(timeline.event_type(id)).is_some())
    }

    /// One for each event that has stacks, with the most frequent first.
    pub fn of_stacks<'a>(selector: &'a Selector<'a>, mut run: Run<'_>) -> Self {
        let timeline = selector.timeline;
        let types = &Types { timeline, callers: PerType::new(timeline) };
        let mut picker = Picker {
            types,
            sieve: Sieve::new(selector),
            selected_tasks: vec![None; timeline.streams().len()],
            loss: Loss::default(),
        };
        let mut adder = Adder { timeline, tree: Tree::new(), profiles: BTreeMap::new() };
        // An event that is not selected must still be seen to come between another and a stack.
        run.scope.is_needed = None;
        let faults = run.write(&mut picker, types, &mut adder).unwrap_or_default();
        let mut all: Vec<_> = adder.profiles.into_values().collect();
        all.sort_by_key(|profile| Reverse(profile.count));
        Self::new(all, adder.tree, picker.loss, faults)
    }
}

struct Types<'a> {
    timeline: &'a Timeline,
    callers: PerType<Option<Callers<'a>>>,
}

impl<'a> Types<'a> {
    #[inline(always)]
    fn callers(&self, id: TypeId) -> Option<&Callers<'a>> {
        self.callers.get(id, || Callers::of(self.timeline.event_type(id))).as_ref()
    }
}

struct Picker<'t, 'a> {
    types: &'t Types<'a>,
    sieve: Sieve<'a>,
    /// For each stream, the task of its last event that is no stack, if that event was selected.
    selected_tasks: Vec<Option<i32>>,
    loss: Loss,
}

impl Sequencer for Picker<'_, '_> {
    type Note = TaskName;

    #[inline(always)]
    fn take(&mut self, item: Item<'_>, queue: &mut Queue<TaskName>) {
        let mut event = match item {
            Item::Event(event) => event,
            Item::Gap { stream, gap } => {
                if self.sieve.admit_gap(stream, gap) {
                    self.loss = self.loss.plus(Loss::of(gap));
                }
                return self.selected_tasks[stream] = None;
            }
        };
        let Sifted { comm, is_selected, .. } = self.sieve.sift(&mut event);
        let selected = &mut self.selected_tasks[event.stream];
        if self.types.callers(event.type_id).is_none() {
            *selected = is_selected.then_some(event.tid);
        } else if is_selected {
            queue.push(event, *comm);
        } else if *selected == Some(event.tid)
            && self.types.timeline.event_name(event.type_id).system == "ftrace"
        {
            // ftrace records an event's stack as an event of its own, right after it.
            queue.push(event, *comm);
        }
    }
}

fn origin(frame: &Frame<'_>) -> Origin {
    let is_kernel = frame.binary.is_some_and(|binary| binary.starts_with(b"[kernel"));
    match frame.symbol {
        None => Origin::Unknown,
        Some(_) if is_kernel || frame.address >> 63 == 1 => Origin::Kernel,
        Some(_) => Origin::User,
    }
}

/// A record is four words: its type, whether it has a period, its weight and its frames' size. Each
/// frame, the innermost first, is its name and then two words: the name's size and its origin.
impl Renderer<TaskName> for Types<'_> {
    fn render(&self, batch: &Batch<TaskName>, scratch: &mut Scratch, out: &mut Text) {
        let put = |words: &[u64], out: &mut Text| {
            words.iter().for_each(|word| out.extend(&word.to_ne_bytes()));
        };
        for (item, comm) in batch.items() {
            let Item::Event(event) = item else { continue };
            let Some(callers) = self.callers(event.type_id) else { continue };
            let frames = &mut scratch.text;
            frames.clear();
            callers.frames(event.payload, &mut |frame| {
                let start = frames.len();
                write_function(&frame, frames);
                put(&[(frames.len() - start) as u64, origin(&frame) as u64], frames);
            });
            let task = comm.get().unwrap_or_default();
            frames.extend(task);
            put(&[task.len() as u64, Origin::Task as u64], frames);
            let (id, period) = (event.type_id.0.into(), callers.period(event.payload));
            put(&[id, period.is_some().into(), period.unwrap_or(1), frames.len() as u64], out);
            out.extend(frames.as_bytes());
        }
    }
}

struct Adder<'a> {
    timeline: &'a Timeline,
    tree: Tree,
    /// Also by whether they have periods.
    profiles: BTreeMap<(&'a EventName, bool), Profile>,
}

fn words<const N: usize>(bytes: &[u8]) -> Option<[u64; N]> {
    Some(bytes.as_chunks().0.first_chunk()?.map(u64::from_ne_bytes))
}

impl Adder<'_> {
    /// Returns the record's size.
    fn add(&mut self, bytes: &[u8]) -> Option<usize> {
        let [id, has_period, weight, size] = words(bytes)?;
        let size = usize::try_from(size).ok()?;
        let mut frames = bytes.get(32..)?.get(..size)?;
        let name = self.timeline.event_name(TypeId(id.try_into().ok()?));
        let profile = self.profiles.entry((name, has_period == 1)).or_insert_with(|| {
            let weight = if has_period == 1 { Weight::Periods } else { Weight::Stacks };
            Profile::new(name.to_string(), weight, &mut self.tree)
        });
        let mut node = profile.root;
        while let Some((rest, tail)) = frames.split_last_chunk::<16>() {
            let [len, origin] = words(tail)?.map(usize::try_from);
            let name;
            (frames, name) = rest.split_at_checked(rest.len().checked_sub(len.ok()?)?)?;
            node = self.tree.child(node, name, ORIGINS[origin.ok()?]);
        }
        self.tree.add(node, weight);
        profile.count += 1;
        Some(32 + size)
    }
}

/// The pipeline writes whole batches, and so whole records.
impl io::Write for Adder<'_> {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.add(bytes).ok_or(io::ErrorKind::InvalidData.into())
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}
