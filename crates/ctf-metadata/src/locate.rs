//! Follows a location to the fields that it names, and gives them a slot.

use std::collections::HashMap;

use crate::declared::{Field, Fields, Kind, Location, Scope, Start, Type};
use crate::fault::{At, Result};
use crate::{FieldClass, Fixed, Integer, MOST_FIELD_CLASSES, Meaning, Slot};

/// Bounds the time that locations through large variants can take.
const MOST_OPTIONS_SEARCHED: u64 = 4 * MOST_FIELD_CLASSES;

/// One field of a scope.
#[derive(Clone, Copy)]
pub struct Node<'a> {
    pub class: &'a Type,
    /// See [`Type::weight`].
    pub number: u64,
}

/// The field that has the location.
pub struct Dependent<'a, 'b> {
    pub scope: Scope,
    pub number: u64,
    /// The structures that it is in, from the root.
    pub parents: &'b [Node<'a>],
}

/// What the located fields must be.
#[derive(Clone, Copy)]
pub enum Need {
    Unsigned,
    Integer,
    IntegerOrBoolean,
    Enumeration,
    Boolean,
}

#[derive(Clone, Copy)]
pub struct Key<'a> {
    pub slot: Slot,
    /// That of the first of the fields.
    pub class: &'a Type,
}

#[derive(Default)]
pub struct Locator<'a> {
    /// TSDL paths can have the names of options, and can leave out an escape.
    is_tsdl: bool,
    scopes: [OpenScope<'a>; Scope::ALL.len()],
    shared_slots: u32,
    own_slots: u32,
    options_searched: u64,
}

#[derive(Default)]
struct OpenScope<'a> {
    root: Option<&'a Type>,
    /// By the number of the field, or of the variant where the path forks and the rest of the path.
    keys: HashMap<(u64, &'a [String]), Key<'a>>,
    saves: Vec<(u64, Slot)>,
}

/// As far as a path leads without a choice.
struct Stop<'a> {
    node: Node<'a>,
    rest: &'a [String],
}

enum Miss {
    NoField,
    NotEarlier,
    InOtherArray,
    Unsuitable,
    TooWide,
    MixedSigns,
    TooCostly,
}

impl<'a> Node<'a> {
    pub fn field(self, field: &'a Field) -> Self {
        Self { class: &field.class, number: self.number + field.offset }
    }

    /// An array's element, or an optional's content.
    pub fn only_child(self, class: &'a Type) -> Self {
        Self { class, number: self.number + 1 }
    }
}

impl<'a> Locator<'a> {
    pub fn new(is_tsdl: bool) -> Self {
        Self { is_tsdl, ..Self::default() }
    }

    pub fn open(&mut self, scope: Scope, root: Option<&'a Type>) {
        self.scopes[scope as usize] = OpenScope { root, ..OpenScope::default() };
        if scope == Scope::SpecificContext {
            self.own_slots = 0;
        }
    }

    /// Tells the fields of `scope` where to save their values, once all that can depend on them is known.
    pub fn close(&mut self, scope: Scope, expanded: &mut FieldClass) {
        let OpenScope { root, saves, .. } = std::mem::take(&mut self.scopes[scope as usize]);
        for (number, slot) in saves {
            if let Some(saves) = root.and_then(|root| saves_at(root, expanded, number)) {
                saves.push(slot);
            }
        }
    }

    pub fn locate(
        &mut self,
        location: &'a Location,
        need: Need,
        from: &Dependent<'a, '_>,
    ) -> Result<Key<'a>> {
        let path = &location.path[..];
        let found = match location.start {
            Start::Root(scope) if scope > from.scope => Err(Miss::NotEarlier),
            Start::Root(scope) => self.follow(scope, self.root(scope), path, need, from),
            Start::Above(levels) => {
                let parent = from.parents.iter().rev().nth(levels).copied();
                self.follow(from.scope, parent, path, need, from)
            }
            Start::Nearest => self.nearest(path, need, from),
        };
        found.map_err(|miss| miss.explain(&path.join("."), need)).at(location.at)
    }

    fn root(&self, scope: Scope) -> Option<Node<'a>> {
        self.scopes[scope as usize].root.map(|class| Node { class, number: 0 })
    }

    /// An unsuitable field is passed over: it can hide the one that a `typedef` further out meant.
    fn nearest(
        &mut self,
        path: &'a [String],
        need: Need,
        from: &Dependent<'a, '_>,
    ) -> Result<Key<'a>, Miss> {
        let parents = from.parents.iter().rev().map(|&parent| (from.scope, Some(parent)));
        let roots = Scope::ALL.map(|scope| (scope, self.root(scope)));
        let earlier_roots = roots.into_iter().take(from.scope as usize).rev();
        let mut first_miss = Miss::NoField;
        for (scope, start) in parents.chain(earlier_roots) {
            match self.follow(scope, start, path, need, from) {
                Ok(key) => return Ok(key),
                Err(miss) if matches!(first_miss, Miss::NoField) => first_miss = miss,
                Err(_) => {}
            }
        }
        Err(first_miss)
    }

    fn follow(
        &mut self,
        scope: Scope,
        start: Option<Node<'a>>,
        path: &'a [String],
        need: Need,
        from: &Dependent,
    ) -> Result<Key<'a>, Miss> {
        let limit = if scope == from.scope { from.number } else { u64::MAX };
        let stop = self.descend(start.ok_or(Miss::NoField)?, path, limit)?;
        let place = (stop.node.number, stop.rest);
        if let Some(&key) = self.scopes[scope as usize].keys.get(&place) {
            return need.check(key.class).map(|()| key);
        }

        let mut targets = Vec::new();
        self.collect(stop, &mut targets)?;
        let class = targets.first().ok_or(Miss::NoField)?.class;
        let is_signed = |class: &Type| class.integer().map(|integer| integer.is_signed);
        for target in &targets {
            need.check(target.class)?;
            if is_signed(target.class) != is_signed(class) {
                return Err(Miss::MixedSigns);
            }
        }
        let key = Key { slot: self.new_slot(scope), class };
        let open = &mut self.scopes[scope as usize];
        open.saves.extend(targets.iter().map(|target| (target.number, key.slot)));
        open.keys.insert(place, key);
        Ok(key)
    }

    /// `limit` is the number of the dependent field.
    fn descend(
        &self,
        mut node: Node<'a>,
        mut rest: &'a [String],
        limit: u64,
    ) -> Result<Stop<'a>, Miss> {
        loop {
            let distance = limit.checked_sub(node.number).filter(|&distance| distance > 0);
            let distance = distance.ok_or(Miss::NotEarlier)?;
            let has_dependent = distance < node.class.weight;
            (node, rest) = match (&node.class.kind, rest.split_first()) {
                (Kind::Structure { members, .. }, Some((name, after))) => {
                    (node.field(self.member(members, name).ok_or(Miss::NoField)?), after)
                }
                (Kind::Array { element, .. }, _) if has_dependent => {
                    (node.only_child(element), rest)
                }
                (Kind::Array { .. }, Some(_)) => return Err(Miss::InOtherArray),
                (Kind::Optional { content, .. }, _) => (node.only_child(content), rest),
                (Kind::Variant { options, .. }, next) => {
                    let next = next.filter(|_| self.is_tsdl);
                    match next.and_then(|(name, after)| Some((options.named(name)?, after))) {
                        Some((option, after)) => (node.field(option), after),
                        None if has_dependent => {
                            let index = options.index_around(distance).ok_or(Miss::NoField)?;
                            (node.field(&options.list[index]), rest)
                        }
                        None => return Ok(Stop { node, rest }),
                    }
                }
                (_, Some(_)) => return Err(Miss::NoField),
                (_, None) => return Ok(Stop { node, rest }),
            };
        }
    }

    fn member(&self, members: &'a Fields, name: &str) -> Option<&'a Field> {
        let escaped = || members.named(&format!("_{name}")).filter(|_| self.is_tsdl);
        members.named(name).or_else(escaped)
    }

    /// An option need not have the field: the dependent one may not be decoded after that option.
    fn collect(&mut self, stop: Stop<'a>, targets: &mut Vec<Node<'a>>) -> Result<(), Miss> {
        let Kind::Variant { options, .. } = &stop.node.class.kind else {
            targets.push(stop.node);
            return Ok(());
        };
        self.options_searched += options.list.len() as u64;
        if self.options_searched > MOST_OPTIONS_SEARCHED {
            return Err(Miss::TooCostly);
        }
        for option in &options.list {
            if let Ok(further) = self.descend(stop.node.field(option), stop.rest, u64::MAX) {
                self.collect(further, targets)?;
            }
        }
        Ok(())
    }

    fn new_slot(&mut self, scope: Scope) -> Slot {
        if scope < Scope::SpecificContext {
            self.shared_slots += 1;
            Slot::Shared(self.shared_slots - 1)
        } else {
            self.own_slots += 1;
            Slot::Own(self.own_slots - 1)
        }
    }
}

/// Those of the field that is `offset` numbers after `declared`, in its expansion.
fn saves_at<'a>(
    declared: &Type,
    expanded: &'a mut FieldClass,
    offset: u64,
) -> Option<&'a mut Vec<Slot>> {
    let in_field =
        |field: &Field, expanded| saves_at(&field.class, expanded, offset - field.offset);
    match (&declared.kind, expanded) {
        (Kind::Structure { members, .. }, FieldClass::Structure(structure)) => {
            let index = members.index_around(offset)?;
            in_field(&members.list[index], &mut structure.members.get_mut(index)?.class)
        }
        (Kind::Variant { options: fields, .. }, FieldClass::Variant { options, .. }) => {
            let index = fields.index_around(offset)?;
            in_field(&fields.list[index], &mut options.get_mut(index)?.class)
        }
        (Kind::Array { element: child, .. }, FieldClass::Array { element: expanded, .. })
        | (Kind::Optional { content: child, .. }, FieldClass::Optional { content: expanded, .. }) => {
            saves_at(child, expanded, offset.checked_sub(1)?)
        }
        (_, FieldClass::VariableInteger(Integer { saves, .. })) => Some(saves),
        (_, FieldClass::Fixed(Fixed { meaning: Meaning::Integer(integer), .. })) => {
            Some(&mut integer.saves)
        }
        (_, FieldClass::Fixed(Fixed { meaning: Meaning::Boolean { saves }, .. })) => Some(saves),
        _ => None,
    }
}

impl Need {
    fn check(self, class: &Type) -> Result<(), Miss> {
        let is_boolean =
            matches!(class.kind, Kind::Fixed(Fixed { meaning: Meaning::Boolean { .. }, .. }, _));
        let is_suitable = match self {
            Self::Unsigned => class.integer().is_some_and(|integer| !integer.is_signed),
            Self::Integer => class.integer().is_some(),
            Self::Enumeration => {
                class.integer().is_some_and(|integer| !integer.mappings.is_empty())
            }
            Self::IntegerOrBoolean => class.integer().is_some() || is_boolean,
            Self::Boolean => is_boolean,
        };
        match (is_suitable, class.is_narrow()) {
            (false, _) => Err(Miss::Unsuitable),
            (true, false) => Err(Miss::TooWide),
            (true, true) => Ok(()),
        }
    }
}

impl Miss {
    fn explain(&self, path: &str, need: Need) -> String {
        let (purpose, kind) = match need {
            Need::Unsigned => ("length", "an unsigned integer"),
            Need::Integer => ("selector", "an integer"),
            Need::IntegerOrBoolean => ("selector", "an integer or a boolean"),
            Need::Enumeration => ("tag", "an enumeration"),
            Need::Boolean => ("selector", "a boolean, as there are no ranges"),
        };
        let rule = match self {
            Self::NoField => "must name a field".into(),
            Self::NotEarlier => "must come before the field that depends on it".into(),
            Self::InOtherArray => "must not be in an array that its dependent is not in".into(),
            Self::Unsuitable => format!("must be {kind}"),
            Self::TooWide => "is wider than the limit of 64 bits".into(),
            Self::MixedSigns => "must be signed in all options or in none".into(),
            Self::TooCostly => {
                format!("takes the options searched past the limit of {MOST_OPTIONS_SEARCHED}")
            }
        };
        format!("the {purpose} `{path}` {rule}")
    }
}
