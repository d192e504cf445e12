//! Random programs that migrate, recorded with drops and wrapped buffers in each format.

use std::collections::BTreeMap;

use proptest::collection::vec;
use proptest::prelude::*;
use serde_json::Value;
use tracemill_testkit::{ctf, dat, perf};

use crate::run::{Folder, json_lines};

const CPUS: usize = 3;
const STEP: u64 = 10_000;
const END: u64 = 1000 * STEP;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Fate {
    Recorded,
    BeforeStart,
    Lost,
    /// The program has failed to emit it.
    Omitted,
}

/// No two have one time. A span's name is its depth.
#[derive(Clone, Copy, Debug)]
struct Event {
    time: u64,
    tid: i32,
    depth: usize,
    is_begin: bool,
    /// `None` is after the end.
    partner: Option<u64>,
    fate: Fate,
}

#[derive(Clone, Copy, Debug)]
enum Entry {
    Event(Event),
    /// Something else that was recorded, at this time.
    Other(u64),
    Dropped(u64),
    Wrapped,
}

#[derive(Clone, Debug)]
struct Script {
    /// A task, what it does, and a number to do it with.
    steps: Vec<(u8, u8, usize)>,
    start: usize,
    /// For each CPU, how many steps its buffer no longer holds.
    wrapped: Vec<usize>,
    has_drops: bool,
}

fn scripts() -> impl Strategy<Value = Script> {
    let wrapped = vec(prop_oneof![3 => Just(0), 1 => 1..60usize], CPUS);
    (vec((1..4u8, 0..40u8, 0..12usize), 20..200), 0..20usize, wrapped, any::<bool>())
        .prop_map(|(steps, start, wrapped, has_drops)| Script { steps, start, wrapped, has_drops })
}

struct Run {
    events: BTreeMap<u64, Event>,
    buffers: Vec<Vec<Entry>>,
}

impl Script {
    /// Only names show that an end is left out.
    fn run(&self, omits_ends: bool) -> Run {
        let first = |cpu: usize| match self.wrapped[cpu] {
            0 => vec![Entry::Other(1)],
            _ => vec![Entry::Wrapped],
        };
        let mut run = Run { events: BTreeMap::new(), buffers: (0..CPUS).map(first).collect() };
        let (mut tasks, mut drops) = (BTreeMap::<u8, (usize, Vec<u64>)>::new(), [0; CPUS]);
        for (index, &(task, action, number)) in self.steps.iter().enumerate() {
            let (time, (cpu, stack)) = ((index as u64 + 1) * STEP, tasks.entry(task).or_default());
            match action {
                0..6 => *cpu = number % CPUS,
                6 if self.has_drops => drops[*cpu] = number,
                _ => {}
            }
            let is_begin = stack.is_empty() || stack.len() < 4 && action % 2 == 0;
            let partner = if is_begin { None } else { stack.pop() };
            let (depth, buffer) = (stack.len(), &mut run.buffers[*cpu]);
            stack.extend(is_begin.then_some(time));
            let mut event =
                Event { time, tid: task.into(), depth, is_begin, partner, fate: Fate::Lost };
            match buffer.last_mut() {
                _ if omits_ends && action == 7 && !is_begin => event.fate = Fate::Omitted,
                _ if index < self.start => event.fate = Fate::BeforeStart,
                Some(Entry::Wrapped) if index < self.start + self.wrapped[*cpu] => {}
                Some(Entry::Wrapped) if drops[*cpu] > 0 => {}
                Some(Entry::Dropped(count)) if drops[*cpu] > 0 => *count += 1,
                _ if drops[*cpu] > 0 => buffer.push(Entry::Dropped(1)),
                _ => {
                    event.fate = Fate::Recorded;
                    buffer.push(Entry::Event(event));
                }
            }
            drops[*cpu] = drops[*cpu].saturating_sub(1);
            run.events.insert(time, event);
            if let Some(begin) = partner {
                run.events.get_mut(&begin).unwrap().partner = Some(time);
            }
        }
        run.buffers.iter_mut().for_each(|buffer| buffer.push(Entry::Other(END)));
        run
    }
}

impl Run {
    fn to_dat(&self) -> Folder {
        let record = |entry: &Entry| match *entry {
            Entry::Event(Event { time, tid, depth: function, partner, .. }) => {
                let depth = function as u64;
                let exit = |called| dat::Event::Exit { function, depth, called, returned: time };
                partner.map_or(dat::Event::Entry { function, depth }, exit).at(time, tid)
            }
            Entry::Other(time) => dat::Event::tick(0).at(time, 9),
            Entry::Dropped(count) => dat::Record::Lost(Some(count)),
            Entry::Wrapped => dat::Record::Lost(None),
        };
        Folder::of_cpus(self.buffers.iter().map(|buffer| buffer.iter().map(record).collect()))
    }

    fn to_ctf(&self) -> Folder {
        let record = |entry: &Entry| match *entry {
            Entry::Event(Event { time, tid, is_begin: true, .. }) => {
                ctf::Event::ReadEntry { fd: 0, count: 0 }.at(time, tid)
            }
            Entry::Event(Event { time, tid, .. }) => ctf::Event::ReadExit(0).at(time, tid),
            Entry::Other(time) => ctf::Event::tick(0).at(time, 9),
            Entry::Dropped(count) => ctf::Record::Discarded(count),
            Entry::Wrapped => ctf::Record::Missing(1),
        };
        let records = |buffer: &Vec<Entry>| {
            let mut records: Vec<_> = buffer.iter().map(record).collect();
            // The count in the first packet that is left may as well be of those before it.
            let first = records.iter().position(|it| matches!(it, ctf::Record::Event { .. }));
            let first = first.unwrap();
            let ctf::Record::Event { time, .. } = records[first] else { unreachable!() };
            records.splice(first..first, [ctf::Event::tick(0).at(time, 9), ctf::Record::Flush]);
            records
        };
        let shape = ctf::Shape { has_contexts: true, ..ctf::Shape::SMALL };
        Folder::of_ctf(&ctf::Recording::new(self.buffers.iter().map(records)).shaped(shape))
    }

    /// perf tells of a loss only with the next record.
    fn to_perf(&self) -> Folder {
        let mut records = Vec::new();
        for (cpu, buffer) in (0..).zip(&self.buffers) {
            let mut lost = None;
            for entry in buffer {
                let (event, time, tid) = match *entry {
                    Entry::Event(it) => (usize::from(!it.is_begin), it.time, it.tid),
                    Entry::Other(time) => (2, time, 9),
                    Entry::Dropped(_) | Entry::Wrapped => {
                        lost = Some(perf::Body::Words(2, vec![100, 1]));
                        continue;
                    }
                };
                let sample = perf::Body::Sample(perf::Sample { event, ..perf::Sample::at(1) });
                let bodies = lost.take().into_iter().chain([sample]);
                records.extend(bodies.map(|body| body.at(time, tid).on(cpu)));
            }
        }
        records.sort_by_key(|record| record.time);
        let event = |(config, name): (u64, &str)| perf::Event {
            name: name.to_owned(),
            config,
            ..perf::Event::clock(0)
        };
        let events = [(0, "cpu-clock"), (1, "task-clock"), (2, "page-faults")].map(event);
        crate::perf_data::folder(&events, records)
    }

    /// `proves` says that a pair can be known across a gap.
    fn check(&self, folder: &Folder, trace: &str, flags: &str, proves: bool) {
        let lines = |command| json_lines(&folder.run(&format!("tracemill {command}")).out);
        let bounds = |gap: &Value| (gap["begin"].as_u64(), gap["end"].as_u64().unwrap_or(u64::MAX));
        let printed = lines(format!("print --format json {trace}"));
        let gaps: Vec<_> = printed.iter().filter_map(|line| line.get("gap")).map(bounds).collect();
        let (mut seen, mut complete) = (Vec::new(), 0);
        for span in lines(format!("spans --format json {trace} {flags}")) {
            let times: Vec<_> =
                ["begin", "end"].iter().filter_map(|it| span[it].as_u64()).collect();
            let event = self.events[&times[0]];
            let partner = event.partner.map(|time| self.events[&time]);
            let fate = partner.map(|partner| partner.fate);
            let is_right = match span["status"].as_str().unwrap() {
                "complete" => {
                    complete += 1;
                    event.partner == Some(times[1]) && span["duration"] == times[1] - times[0]
                }
                "missing" | "unrecorded" => fate == Some(Fate::Omitted),
                "before_start" => fate == Some(Fate::BeforeStart),
                "open_at_end" => !matches!(fate, Some(Fate::Recorded | Fate::Lost)),
                "ambiguous" => {
                    fate == Some(Fate::BeforeStart)
                        && self.events.values().any(|it| it.fate == Fate::Omitted)
                }
                status @ ("gap" | "uncovered") => {
                    let (begin, end) = bounds(&span["gap"]);
                    let is_wrap = begin.is_none() && span["gap"]["cause"] != "dropped";
                    let is_in_doubt = |other: Event| {
                        let (first, last) =
                            (event.time.min(other.time), event.time.max(other.time));
                        !proves && gaps.iter().any(|gap| gap.0 < Some(last) && gap.1 > first)
                    };
                    gaps.contains(&(begin, end))
                        && is_wrap == (status == "uncovered")
                        && if event.is_begin { end > event.time } else { begin < Some(event.time) }
                        && partner.filter(|it| it.fate == Fate::Recorded).is_none_or(is_in_doubt)
                }
                _ => false,
            };
            assert!(is_right, "{trace} {flags}: {span}, whose partner is {partner:?}");
            seen.extend(times);
        }
        seen.sort();
        let recorded = self.events.values().filter(|event| event.fate == Fate::Recorded);
        assert_eq!(seen, recorded.map(|event| event.time).collect::<Vec<_>>());
        let table = folder.run(&format!("tracemill spans {trace} {flags}")).out;
        let rows = table.lines().skip(1).take_while(|line| !line.is_empty());
        let count = |row: &str| row.split_whitespace().nth(1).unwrap().parse::<u64>().unwrap();
        assert_eq!(rows.map(count).sum::<u64>(), complete, "{table}");
    }
}

proptest! {
    #![proptest_config(tracemill_testkit::seeded(64))]

    #[test]
    fn no_span_of_a_trace_dat_is_wrong(script in scripts(), omits_ends: bool) {
        let run = script.run(omits_ends);
        let (folder, named) = (run.to_dat(), "--begin funcgraph_entry --end funcgraph_exit --name func");
        run.check(&folder, "trace.dat", named, false);
        run.check(&folder, "trace.dat", "", true);
    }

    #[test]
    fn no_span_of_a_ctf_trace_is_wrong(script in scripts()) {
        let run = script.run(false);
        run.check(&run.to_ctf(), "trace", "--begin syscall_entry_read --end syscall_exit_read", false);
    }

    #[test]
    fn no_span_of_a_perf_data_is_wrong(script in scripts()) {
        let run = script.run(false);
        run.check(&run.to_perf(), "trace.dat", "--begin cpu-clock --end task-clock", false);
    }
}
