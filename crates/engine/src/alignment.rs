//! Puts several traces on one axis of time, or says why their files do not allow it.
//!
//! Starting from the first trace, each further one is tied to whichever placed one it is most exactly
//! related to. Those that nothing ties to the rest form groups of their own, which need an offset.

use std::sync::Arc;

use tracemill_model::{Source, TimeBase, TimeUnit, printable};

use crate::{Offset, Timeline};

const SECOND: u128 = 1_000_000_000;
/// If two readings of one clock lie further apart in the time of day, they are from different boots.
const MOST_DRIFT: u128 = 60 * SECOND;

/// What one path holds.
pub struct NamedTrace {
    pub name: String,
    /// Is put before the names of its streams, to tell them from those of other traces.
    pub stream_prefix: String,
    pub sources: Vec<Arc<dyn Source>>,
    pub offset: Option<Offset>,
}

/// What places a source among the others, the most exact first.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Tie {
    /// The others are placed by it.
    First,
    Clock,
    /// The recorder measured a guest's clock against its host's.
    Guest,
    TimeOfDay,
    /// It is taken to agree with the other traces in its folder.
    Folder,
    Offset,
}

#[derive(Clone, Debug)]
pub struct Placement {
    /// Of the trace that the source is from.
    pub name: String,
    pub tie: Tie,
    /// Is added to the source's own times.
    pub shift: i128,
}

#[derive(Debug, thiserror::Error)]
#[error("{0}")]
pub struct AlignmentError(String);

struct Member<'a> {
    trace: &'a NamedTrace,
    base: TimeBase,
    group: usize,
    /// The best tie to a placed member so far, and the shift that it gives.
    best: Option<(Tie, i128)>,
    is_placed: bool,
}

impl Timeline {
    /// The times are those of the first trace.
    pub fn align(traces: &[NamedTrace]) -> Result<Self, AlignmentError> {
        let sources = || traces.iter().flat_map(|trace| &trace.sources);
        let mut timeline = Self::new(sources().cloned().collect());
        if let [NamedTrace { offset: None, .. }] = traces {
            return Ok(timeline);
        }
        let unit = shared_unit(traces)?;
        let mut members: Vec<_> = traces
            .iter()
            .flat_map(|trace| trace.sources.iter().map(move |source| (trace, source.time_base())))
            .map(|(trace, base)| Member { trace, base, group: 0, best: None, is_placed: false })
            .collect();
        let groups = tie_together(&mut members);
        let placements = place(&members, groups, unit)?;
        for (stream, index) in
            (0..timeline.streams().len()).map(|at| (at, timeline.source_index(at)))
        {
            let Placement { name, shift, .. } = &placements[index];
            if *shift < 0
                && timeline.first_time(stream).is_some_and(|first| i128::from(first) + shift < 0)
            {
                return Err(AlignmentError(format!(
                    "{}: its events would have times below zero. Name this trace first, or check --offset",
                    printable(name)
                )));
            }
        }
        let prefix = |member: &Member<'_>| {
            if traces.len() > 1 { member.trace.stream_prefix.clone() } else { String::new() }
        };
        timeline.place(placements, &members.iter().map(prefix).collect::<Vec<_>>());
        Ok(timeline)
    }
}

fn shared_unit(traces: &[NamedTrace]) -> Result<TimeUnit, AlignmentError> {
    let mut streams = traces.iter().flat_map(|trace| {
        trace
            .sources
            .iter()
            .flat_map(|source| source.streams())
            .map(|stream| (printable(&trace.name), &stream.clock))
    });
    let Some(first) = streams.clone().next() else { return Ok(TimeUnit::Nanoseconds) };
    let cause = match streams
        .find(|(_, clock)| clock.unit != first.1.unit || clock.unit == TimeUnit::Untimed)
    {
        None => return Ok(first.1.unit),
        Some((name, clock)) if clock.unit == TimeUnit::Untimed => {
            format!(
                "{name} has events with no time, so it cannot be set beside another trace or moved. Read it alone"
            )
        }
        Some(other) => {
            let (ticks, time) =
                if first.1.unit == TimeUnit::Ticks { (first, other) } else { (other, first) };
            format!(
                "the clock `{}` of {} counts ticks at a rate that the trace does not state, and that of {} tells time. {NEXT_TIME}",
                printable(ticks.1.name.as_deref().unwrap_or("?")),
                ticks.0,
                time.0
            )
        }
    };
    Err(AlignmentError(cause))
}

const NEXT_TIME: &str = "Next time, record on the monotonic clock, which LTTng has: `trace-cmd record -C mono --date`, \
    `perf record -k mono`";

/// How `other`'s times relate to `known`'s, and what to add to them for those.
fn relation(known: &TimeBase, other: &TimeBase) -> Option<(Tie, i128)> {
    let by_clock = known.added - other.added;
    let by_day = other.to_epoch.zip(known.to_epoch).map(|(other, known)| other - known);
    let follows = |guest: &TimeBase, host: &TimeBase| {
        guest.follows.is_some() && guest.follows == host.trace_id
    };
    let is_one_clock = match (&known.clock_id, &other.clock_id) {
        (Some(known), Some(other)) => known == other,
        _ => {
            have_one_kind_of_clock(known, other)
                && !differ(&known.host, &other.host)
                && !differ(&known.kernel, &other.kernel)
                && by_day.is_none_or(|by_day| by_day.abs_diff(by_clock) <= MOST_DRIFT)
        }
    };
    match by_day {
        _ if is_one_clock => Some((Tie::Clock, by_clock)),
        _ if follows(known, other) || follows(other, known) => Some((Tie::Guest, by_clock)),
        by_day => by_day.map(|shift| (Tie::TimeOfDay, shift)),
    }
}

fn have_one_kind_of_clock(one: &TimeBase, other: &TimeBase) -> bool {
    one.kernel_clock.is_some() && one.kernel_clock == other.kernel_clock
}

fn differ(one: &Option<String>, other: &Option<String>) -> bool {
    one.is_some() && other.is_some() && one != other
}

/// Returns the number of groups.
fn tie_together(members: &mut [Member<'_>]) -> usize {
    let mut groups = 0;
    let rank = |member: &Member<'_>| member.best.map_or(Tie::Offset, |(tie, _)| tie);
    while let Some(next) =
        members.iter_mut().filter(|member| !member.is_placed).min_by_key(|member| rank(member))
    {
        groups += usize::from(next.best.is_none());
        let &mut (_, shift) = next.best.get_or_insert((Tie::First, 0));
        (next.is_placed, next.group) = (true, groups - 1);
        let (trace, base) = (next.trace, next.base.clone());
        for other in members.iter_mut().filter(|member| !member.is_placed) {
            let in_folder = std::ptr::eq(trace, other.trace).then_some((Tie::Folder, 0));
            if let Some((tie, more)) =
                relation(&base, &other.base).or(in_folder).filter(|(tie, _)| *tie < rank(other))
            {
                other.best = Some((tie, shift + more));
            }
        }
    }
    groups
}

/// One group stays where it is, and an offset there moves only its trace. In another, the first moves the group.
fn place(
    members: &[Member<'_>],
    groups: usize,
    unit: TimeUnit,
) -> Result<Vec<Placement>, AlignmentError> {
    let of_group = |group| members.iter().filter(move |member| member.group == group);
    let movers: Vec<_> = (0..groups)
        .map(|group| of_group(group).find(|member| member.trace.offset.is_some()))
        .collect();
    let mut unmoved = (0..groups).filter(|group| movers[*group].is_none());
    let fixed = unmoved.next().unwrap_or(0);
    if let Some((one, other)) =
        of_group(fixed).next().zip(unmoved.next().and_then(|group| of_group(group).next()))
    {
        return Err(unrelated(one, other, unit));
    }
    let amount = |trace: &NamedTrace| {
        let amount = trace.offset.map_or(Ok(0), |offset| offset.amount(unit));
        amount.map_err(|cause| AlignmentError(format!("--offset: {cause}")))
    };
    let placement = |member: &Member<'_>| {
        let (mut tie, mut shift) = member.best.unwrap_or((Tie::First, 0));
        if let Some(mover) = movers[member.group].filter(|_| member.group != fixed) {
            shift -= mover.best.map_or(0, |(_, shift)| shift);
            if !std::ptr::eq(mover.trace, member.trace) {
                shift += amount(mover.trace)?;
            }
            tie = Tie::Offset;
        }
        let tie = if member.trace.offset.is_some() { Tie::Offset } else { tie };
        Ok(Placement { name: member.trace.name.clone(), tie, shift: shift + amount(member.trace)? })
    };
    members.iter().map(placement).collect()
}

fn unrelated(one: &Member<'_>, other: &Member<'_>, unit: TimeUnit) -> AlignmentError {
    let [name, other_name] = [one, other].map(|member| printable(&member.trace.name));
    let describe = |Member { base, .. }: &Member<'_>| {
        let clock = base
            .kernel_clock
            .as_ref()
            .map_or("a clock of its own".to_owned(), |name| format!("the clock `{name}`"));
        let machine: Vec<_> =
            [&base.host, &base.kernel].into_iter().flatten().map(String::as_str).collect();
        printable(if machine.is_empty() {
            clock
        } else {
            format!("{clock} ({})", machine.join(", "))
        })
    };
    let by_hand = match one.base.added - other.base.added {
        shift if have_one_kind_of_clock(&one.base, &other.base) => {
            let unit = if unit == TimeUnit::Nanoseconds { "ns" } else { "" };
            format!(
                "If they are from one boot of one machine, pass --offset {other_name}={shift}{unit}"
            )
        }
        _ => format!("To align them by hand, pass --offset {other_name}=TIME"),
    };
    AlignmentError(format!(
        "{name} has {}, and {other_name} has {}; nothing in them says how these relate. {by_hand}. {NEXT_TIME}",
        describe(one),
        describe(other)
    ))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn base(clock: &str, host: &str, added: i128, to_epoch: Option<i128>) -> TimeBase {
        TimeBase {
            kernel_clock: Some(clock.into()),
            host: Some(host.into()),
            added,
            to_epoch,
            ..TimeBase::default()
        }
    }

    #[test]
    fn the_most_exact_relation_wins() {
        const DAY: i128 = 86_400_000_000_000;
        let lttng = base("mono", "a", DAY, Some(0));
        for (other, expected) in [
            (base("mono", "a", 0, None), Some((Tie::Clock, DAY))),
            (base("mono", "a", 0, Some(DAY + 7)), Some((Tie::Clock, DAY))),
            (base("mono", "a", 0, Some(2 * DAY)), Some((Tie::TimeOfDay, 2 * DAY))),
            (base("mono", "b", 0, Some(DAY + 7)), Some((Tie::TimeOfDay, DAY + 7))),
            (base("local", "a", DAY + 7, Some(0)), Some((Tie::TimeOfDay, 0))),
            (base("mono", "b", 0, None), None),
            (base("local", "a", 0, None), None),
        ] {
            assert_eq!(relation(&lttng, &other), expected, "{other:?}");
        }
    }

    #[test]
    fn ids_outweigh_names() {
        let booted =
            |id: &str, host| TimeBase { clock_id: Some(id.into()), ..base("mono", host, 0, None) };
        assert_eq!(relation(&booted("1", "a"), &booted("2", "a")), None);
        assert_eq!(relation(&booted("1", "a"), &booted("1", "container")), Some((Tie::Clock, 0)));
        let host = TimeBase { trace_id: Some(5), ..base("local", "a", 3, None) };
        let guest =
            |id| TimeBase { follows: Some(id), host: Some("b".into()), ..TimeBase::default() };
        assert_eq!([5, 6].map(|id| relation(&guest(id), &host)), [Some((Tie::Guest, -3)), None]);
    }
}
