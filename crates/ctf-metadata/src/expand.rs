//! Writes out the field classes of one scope, with its own copy of each alias.

use crate::declared::{Extent, Field, Fields, Kind, Location, Scope, Trace, Type, too_many};
use crate::fault::{At, Fault, Result};
use crate::locate::{Dependent, Key, Locator, Need, Node};
use crate::roles::{self, Position};
use crate::{
    EnvironmentValue, FieldClass, Integer, Length, Meaning, Member, Ranges, Selector, Structure,
    VariantOption,
};

const BYTE: u64 = 8;

pub struct Expander<'a> {
    /// The clock that TSDL fields must be mapped to, to be timestamps.
    pub stream_clock: Option<&'a str>,
    /// Set by each field with the role of a timestamp.
    pub has_timestamps: bool,
    trace: &'a Trace,
    locator: Locator<'a>,
    /// What is left of the limit, for the ranges that TSDL variants copy from their tags.
    spare_weight: u64,
    scope: Scope,
    /// Where the scope is declared.
    at: usize,
    parents: Vec<Node<'a>>,
}

impl<'a> Expander<'a> {
    pub fn new(trace: &'a Trace, spare_weight: u64) -> Self {
        Self {
            stream_clock: None,
            has_timestamps: false,
            trace,
            locator: Locator::new(trace.class.major_version == 1),
            spare_weight,
            scope: Scope::PacketHeader,
            at: 0,
            parents: Vec::new(),
        }
    }

    /// Scopes are opened in their order, and the result is not whole until it is closed.
    pub fn open(
        &mut self,
        scope: Scope,
        root: Option<&'a Type>,
        at: usize,
    ) -> Result<Option<FieldClass>> {
        self.locator.open(scope, root);
        (self.scope, self.at) = (scope, at);
        self.parents.clear();
        let Some(class) = root else { return Ok(None) };
        if !matches!(class.kind, Kind::Structure { .. }) {
            return Err(Fault::new(at, format!("the {scope} must be a structure")));
        }
        self.field(Node { class, number: 0 }, self.inner(None)).map(Some)
    }

    pub fn close(&mut self, scope: Scope, opened: Option<FieldClass>) -> Option<Structure> {
        let mut root = opened?;
        self.locator.close(scope, &mut root);
        if let FieldClass::Structure(structure) = root { Some(structure) } else { None }
    }

    fn is_tsdl(&self) -> bool {
        self.trace.class.major_version == 1
    }

    fn inner<'name>(&self, name: Option<&'name str>) -> Position<'name> {
        Position { scope: self.scope, name, is_outermost: false }
    }

    fn field(&mut self, node: Node<'a>, position: Position) -> Result<FieldClass> {
        Ok(match &node.class.kind {
            Kind::Fixed(fixed, hints) => {
                let mut fixed = fixed.clone();
                if hints.has_native_order {
                    fixed.is_big_endian = self.trace.is_big_endian;
                }
                if let Meaning::Integer(integer) = &mut fixed.meaning {
                    self.settle_roles(integer, node.class, position)?;
                }
                FieldClass::Fixed(fixed)
            }
            Kind::VariableInteger(integer) => {
                let mut integer = integer.clone();
                self.settle_roles(&mut integer, node.class, position)?;
                FieldClass::VariableInteger(integer)
            }
            Kind::String { length, encoding } => {
                let length = length.as_ref().map(|length| self.length(length, node)).transpose()?;
                FieldClass::String { length, encoding: *encoding, alignment: BYTE }
            }
            &Kind::Blob { ref length, is_metadata_uuid } => {
                if is_metadata_uuid && self.scope != Scope::PacketHeader {
                    let cause =
                        "the role `metadata-stream-uuid` is only allowed in the packet header";
                    return Err(Fault::new(self.at, cause));
                }
                FieldClass::Blob {
                    length: self.length(length, node)?,
                    is_metadata_uuid,
                    alignment: BYTE,
                }
            }
            Kind::Structure { members, alignment } => self.structure(node, members, *alignment)?,
            Kind::Array { length, element, alignment } => match self.length(length, node)? {
                length @ Length::Static(count)
                    if self.is_tsdl() && roles::is_implied_uuid(element, count, position) =>
                {
                    FieldClass::Blob { length, is_metadata_uuid: true, alignment: BYTE }
                }
                length => {
                    let element = Box::new(self.field(node.only_child(element), self.inner(None))?);
                    FieldClass::Array {
                        length,
                        alignment: element.alignment().max(*alignment),
                        element,
                    }
                }
            },
            Kind::Optional { selector, ranges, content } => {
                let need = if ranges.is_some() { Need::IntegerOrBoolean } else { Need::Boolean };
                let key = self.locate(selector, need, node)?;
                let ranges = ranges.as_ref().filter(|_| key.class.integer().is_some());
                FieldClass::Optional {
                    selector: selector_of(key),
                    ranges: ranges.cloned().unwrap_or_else(|| vec![1..=1]),
                    content: Box::new(self.field(node.only_child(content), self.inner(None))?),
                }
            }
            Kind::Variant { selector: Some(selector), options } => {
                self.variant(node, selector, options)?
            }
            Kind::Variant { selector: None, .. } => {
                return Err(Fault::new(self.at, "a variant must have a tag where it is used"));
            }
        })
    }

    fn settle_roles(
        &mut self,
        integer: &mut Integer,
        class: &Type,
        position: Position,
    ) -> Result<()> {
        if self.is_tsdl() {
            integer.roles = roles::implied(class, position, self.stream_clock);
        }
        for &role in &integer.roles {
            roles::check_scope(role, self.scope).at(self.at)?;
            self.has_timestamps |= roles::is_time(role);
        }
        Ok(())
    }

    fn structure(
        &mut self,
        node: Node<'a>,
        fields: &'a Fields,
        mut alignment: u64,
    ) -> Result<FieldClass> {
        self.parents.push(node);
        let mut members = Vec::with_capacity(fields.list.len());
        for field in &fields.list {
            let name = field.shown_name();
            let position = Position { is_outermost: node.number == 0, ..self.inner(name) };
            let class = self.field(node.field(field), position)?;
            alignment = alignment.max(class.alignment());
            members.push(Member { name: name.unwrap_or_default().into(), class });
        }
        self.parents.pop();
        Ok(FieldClass::Structure(Structure { members, alignment }))
    }

    fn variant(
        &mut self,
        node: Node<'a>,
        selector: &'a Location,
        fields: &'a Fields,
    ) -> Result<FieldClass> {
        let need = if self.is_tsdl() { Need::Enumeration } else { Need::Integer };
        let key = self.locate(selector, need, node)?;
        let mut options = Vec::with_capacity(fields.list.len());
        for field in &fields.list {
            let ranges = if self.is_tsdl() {
                self.ranges_by_label(field, fields, key.class).at(selector.at)?
            } else {
                field.ranges.clone()
            };
            let name = field.shown_name();
            let class = self.field(node.field(field), self.inner(name))?;
            options.push(VariantOption { name: name.map(String::from), ranges, class });
        }
        if options.iter().all(|option| option.ranges.is_empty()) {
            return Err(Fault::new(
                selector.at,
                "a variant must have an option that its tag can select",
            ));
        }
        Ok(FieldClass::Variant { selector: selector_of(key), options })
    }

    /// Some tracers escape only the option's name, or only the label.
    fn ranges_by_label(
        &mut self,
        option: &Field,
        options: &Fields,
        tag: &Type,
    ) -> Result<Ranges, String> {
        let name = option.name.as_deref().unwrap_or_default();
        let unclaimed =
            |label: &str| tag.ranges_of(label).filter(|_| options.named(label).is_none());
        let ranges = (tag.ranges_of(name))
            .or_else(|| unclaimed(name.strip_prefix('_')?))
            .or_else(|| unclaimed(&format!("_{name}")));
        let Some(ranges) = ranges else { return Ok(Ranges::new()) };
        self.spare_weight =
            self.spare_weight.checked_sub(ranges.len() as u64).ok_or_else(too_many)?;
        Ok(ranges.clone())
    }

    fn length(&mut self, extent: &'a Extent, node: Node) -> Result<Length> {
        match extent {
            Extent::Static(length) => Ok(Length::Static(*length)),
            Extent::Field(location) => {
                Ok(Length::Dynamic(self.locate(location, Need::Unsigned, node)?.slot))
            }
            Extent::Environment { name, at } => {
                let length = match self.trace.class.environment.get(name) {
                    Some(&EnvironmentValue::Integer(value)) => u64::try_from(value).ok(),
                    _ => None,
                };
                let cause = || {
                    format!(
                        "the length `env.{name}` must be an unsigned integer in the environment"
                    )
                };
                length.map(Length::Static).ok_or_else(cause).at(*at)
            }
        }
    }

    fn locate(&mut self, location: &'a Location, need: Need, node: Node) -> Result<Key<'a>> {
        let from = Dependent { scope: self.scope, number: node.number, parents: &self.parents };
        self.locator.locate(location, need, &from)
    }
}

fn selector_of(key: Key) -> Selector {
    Selector {
        slot: key.slot,
        is_signed: key.class.integer().is_some_and(|integer| integer.is_signed),
    }
}
