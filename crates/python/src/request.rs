//! What the caller asks for, as `tracemill._selection` has made it regular.

use pyo3::prelude::*;
use tracemill_analysis::spans::{Custom, Kind, Request};
use tracemill_engine::{CpuList, Handover, Moment, Selection, Selector, TaskName, Timeline};
use tracemill_model::Evidence;
use tracemill_tables::Part;

use crate::SelectionError;

const EVIDENCE: [Evidence; 4] =
    [Evidence::Saved, Evidence::Inherited, Evidence::Hearsay, Evidence::FirstHand];

/// The library's errors start with the command's flag, which is an argument here.
pub fn refusal(cause: impl ToString) -> PyErr {
    let cause = cause.to_string();
    let Some((flag, rest)) = cause.strip_prefix("--").and_then(|it| it.split_once(':')) else {
        return SelectionError::new_err(cause);
    };
    let argument = match flag {
        "from" => "since",
        "to" => "until",
        other => other,
    };
    SelectionError::new_err(format!("{argument}:{}", rest.replace("--from", "since")))
}

#[derive(FromPyObject)]
enum Time {
    Exact(u64),
    Written(String),
}

#[derive(FromPyObject)]
#[pyo3(from_item_all)]
pub struct Chosen {
    event: Vec<String>,
    cpu: Option<Vec<String>>,
    tid: Vec<i32>,
    comm: Vec<String>,
    since: Option<Time>,
    until: Option<Time>,
    conditions: Vec<String>,
    intersect: bool,
}

impl Chosen {
    pub fn events(&self) -> &[String] {
        &self.event
    }

    pub fn selector<'a>(&self, timeline: &'a Timeline) -> PyResult<Selector<'a>> {
        let moment = |name, time: &Option<Time>| match time {
            None => Ok(None),
            Some(Time::Exact(time)) => Ok(Some(Moment::exactly(Some(*time), Some(*time)))),
            Some(Time::Written(text)) => {
                text.parse().map(Some).map_err(|cause| refusal(format!("{name}: {cause}")))
            }
        };
        let mut cpus = self.cpu.as_ref().map(|_| CpuList::default());
        for text in self.cpu.iter().flatten() {
            let list: CpuList = text.parse().map_err(|cause| refusal(format!("cpu: {cause}")))?;
            cpus.get_or_insert_default().0.extend(list.0);
        }
        let selection = Selection {
            events: self.event.clone(),
            cpus,
            tids: self.tid.clone(),
            comms: self.comm.clone(),
            from: moment("since", &self.since)?,
            to: moment("until", &self.until)?,
            conditions: self.conditions.clone(),
            intersects: self.intersect,
        };
        Selector::new(timeline, &selection).map_err(refusal)
    }
}

#[derive(FromPyObject)]
#[pyo3(from_item_all)]
pub struct Pairing {
    kind: Vec<String>,
    begin: Vec<String>,
    end: Vec<String>,
    name: Option<String>,
    key: Vec<String>,
    unique_keys: bool,
}

impl Pairing {
    pub fn into_request(self) -> PyResult<Request> {
        let Self { kind, begin, end, name, key: keys, unique_keys: has_unique_keys } = self;
        if !begin.is_empty() {
            return Ok(Request::Custom(Custom { begin, end, name, keys, has_unique_keys }));
        } else if kind.is_empty() {
            return Ok(Request::default());
        }
        let known = Kind::BUILT_IN.map(Kind::name).join(", ");
        let built_in = |name: &String| {
            Kind::built_in(name)
                .ok_or_else(|| refusal(format!("kind: `{name}` is none of {known}")))
        };
        kind.iter().map(built_in).collect::<PyResult<_>>().map(Request::BuiltIn)
    }
}

/// A [`Handover`]'s names and running tasks, in a form that can be pickled.
pub type Learnt = (Vec<((usize, i32, usize), Vec<u8>)>, Vec<(usize, i32)>);

pub fn to_learnt(Handover { names, running }: Handover) -> Learnt {
    let names = names.into_iter().filter_map(|((source, tid, evidence), name)| {
        let evidence = EVIDENCE.iter().position(|known| *known == evidence)?;
        Some(((source, tid, evidence), name.get()?.to_vec()))
    });
    (names.collect(), running)
}

/// The first time, the last, the first sequence number, and what the earlier parts have taught.
pub fn to_part((from, to, first_seq, (names, running)): (u64, u64, u64, Learnt)) -> Part {
    let names = names.into_iter().filter_map(|((source, tid, evidence), name)| {
        Some(((source, tid, *EVIDENCE.get(evidence)?), TaskName::new(&name)))
    });
    Part { times: from..=to, first_seq, handover: Handover { names: names.collect(), running } }
}
