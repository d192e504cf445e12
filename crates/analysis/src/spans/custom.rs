//! Spans between events that the user names.

use tracemill_engine::{Selector, Timeline, did_you_mean};
use tracemill_model::{FieldKind, TypeId, printable};

use super::Kind;
use super::lane::Side;
use super::name::Name;
use super::plan::{Action, Family, Identity, Meaning};

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Custom {
    /// Globs for events, as in a selection.
    pub begin: Vec<String>,
    pub end: Vec<String>,
    /// The field that names a span. If both ends have it, they must agree.
    pub name: Option<String>,
    /// The fields that stand in for the task.
    pub keys: Vec<String>,
    /// No two spans have one key and name, so that those prove a pair.
    pub has_unique_keys: bool,
}

/// A [`Custom`] that fits a timeline.
pub(super) struct Chosen {
    pub custom: Custom,
    /// For each event type.
    pub sides: Vec<Option<Side>>,
    /// If all begins have one name, the ends go by it too.
    begin_name: Option<String>,
}

impl Chosen {
    pub fn new(selector: &Selector<'_>, custom: &Custom) -> Result<Self, String> {
        let timeline = selector.timeline;
        let begins =
            selector.types_named(&custom.begin).map_err(|why| format!("--begin: {why}"))?;
        let ends = selector.types_named(&custom.end).map_err(|why| format!("--end: {why}"))?;
        let side = |id: TypeId| match (begins[id.index()], ends[id.index()]) {
            (true, true) => {
                let name = printable(timeline.event_name(id).to_string());
                Err(format!("--begin and --end both name `{name}`; an event can be only one"))
            }
            (true, false) => Ok(Some(Side::Begin)),
            (false, is_end) => Ok(is_end.then_some(Side::End)),
        };
        let sides = timeline.type_ids().map(side).collect::<Result<Vec<_>, _>>()?;
        let types: Vec<_> = timeline.type_ids().filter(|id| sides[id.index()].is_some()).collect();
        if let Some(name) = &custom.name {
            let mut checks = types.iter().map(|id| check_field(timeline, *id, name));
            if !checks.clone().any(|check| check.is_ok()) {
                checks.next().transpose().map_err(|why| format!("--name: {why}"))?;
            }
        }
        for (id, key) in types.iter().flat_map(|id| custom.keys.iter().map(|key| (*id, key))) {
            check_field(timeline, id, key).map_err(|why| format!("--key: {why}"))?;
        }
        let begins = types.iter().filter(|id| begins[id.index()]);
        let mut names = begins.map(|id| timeline.event_name(*id));
        let begin_name = names.next().filter(|first| names.all(|name| name == *first));
        Ok(Self { custom: custom.clone(), sides, begin_name: begin_name.map(ToString::to_string) })
    }

    pub fn meaning<'a>(&self, timeline: &'a Timeline, id: TypeId) -> Option<Meaning<'a>> {
        let (side, event_type) = (self.sides[id.index()]?, timeline.event_type(id));
        let source = &*timeline.sources()[timeline.origin(id).0];
        let field = |name: &String| Some(&event_type.field(name)?.kind);
        let name = match (&self.custom.name, side) {
            (Some(name), _) => Name::of_field(name, event_type, source),
            (None, Side::Begin) => Some(Name::Fixed(timeline.event_name(id).to_string())),
            (None, Side::End) => self.begin_name.clone().map(Name::Fixed),
        };
        let action = Action::Nest {
            side,
            identity: self.custom.name.as_ref().and_then(field).map(Identity::Field),
            keys: self.custom.keys.iter().filter_map(field).collect(),
        };
        let name = name.unwrap_or(Name::Unknown);
        Some(Meaning { kind: Kind::Custom, family: Family::Custom, action, name })
    }
}

fn check_field(timeline: &Timeline, id: TypeId, name: &str) -> Result<(), String> {
    use FieldKind::{Bytes, Ints, Text, Wide};
    let (event, event_type) = (timeline.event_name(id), timeline.event_type(id));
    let (event, shown) = (printable(event.to_string()), printable(name));
    match event_type.field(name).map(|field| &field.kind) {
        Some(Text(_) | Ints(..) | Bytes(_) | Wide(_)) => Ok(()),
        Some(kind) if kind.as_int().is_some() => Ok(()),
        Some(_) => Err(format!("`{shown}` of `{event}` is not an integer, a string or bytes")),
        None => {
            let names = || event_type.all_fields().map(|field| &*field.name);
            let all = || format!("It has: {}", printable(names().collect::<Vec<_>>().join(", ")));
            let advice = did_you_mean(name, names()).unwrap_or_else(all);
            Err(format!("`{event}` has no field `{shown}`. {advice}"))
        }
    }
}
