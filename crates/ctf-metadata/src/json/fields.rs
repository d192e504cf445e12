//! Field classes and their locations.

use std::collections::HashMap;
use std::rc::Rc;
use std::sync::Arc;

use serde_json::Value;

use super::object::{Object, Result};
use crate::declared::{
    Extent, Field, Fields, Hints, Kind, Location, Scope, Start, Type, checked_alignment,
    checked_bits,
};
use crate::{Encoding, Fixed, Integer, Mapping, Meaning, Role, Uuid, label_order, roles};

pub struct FieldReader<'a> {
    pub aliases: &'a HashMap<String, Rc<Type>>,
    /// Where the fragment is.
    pub at: usize,
}

impl FieldReader<'_> {
    pub fn scope(&self, fragment: Object, name: &str) -> Result<Option<Rc<Type>>> {
        fragment.0.get(name).map(|value| self.class(value)).transpose()
    }

    pub fn child(&self, parent: Object, name: &str) -> Result<Rc<Type>> {
        self.class(parent.required(name, Object::value)?)
    }

    fn class(&self, value: &Value) -> Result<Rc<Type>> {
        if let Some(name) = value.as_str() {
            let alias = self.aliases.get(name).cloned();
            return alias
                .ok_or_else(|| format!("the alias `{name}` must be declared before it is used"));
        }
        let class = Object::new(value, "a field class")?;
        Type::new(match class.required("type", Object::text)? {
            "null-terminated-string" => Kind::String { length: None, encoding: encoding(class)? },
            "static-length-string" => {
                Kind::String { length: Some(static_length(class)?), encoding: encoding(class)? }
            }
            "dynamic-length-string" => Kind::String {
                length: Some(self.dynamic_length(class)?),
                encoding: encoding(class)?,
            },
            "static-length-blob" => static_blob(class)?,
            "dynamic-length-blob" => {
                Kind::Blob { length: self.dynamic_length(class)?, is_metadata_uuid: false }
            }
            "static-length-array" => self.array(class, static_length(class)?)?,
            "dynamic-length-array" => self.array(class, self.dynamic_length(class)?)?,
            "structure" => self.structure(class)?,
            "optional" => Kind::Optional {
                selector: self.location(class, "selector-field-location")?,
                ranges: class.ranges("selector-field-ranges")?,
                content: self.child(class, "field-class")?,
            },
            "variant" => self.variant(class)?,
            other => scalar(class, other)?,
        })
    }

    fn array(&self, class: Object, length: Extent) -> Result<Kind> {
        let element = self.child(class, "element-field-class")?;
        Ok(Kind::Array { length, element, alignment: alignment(class, "minimum-alignment")? })
    }

    fn structure(&self, class: Object) -> Result<Kind> {
        let members = class.array("member-classes")?.unwrap_or_default().iter().map(|member| {
            let member = Object::new(member, "a member")?;
            let name = member.required("name", Object::text)?;
            let class =
                self.child(member, "field-class").map_err(|cause| format!("`{name}`: {cause}"))?;
            Ok(Field::new(Some(name.into()), class))
        });
        let members = Fields::with_unique_names(number_repeats(members.collect::<Result<_>>()?))?;
        Ok(Kind::Structure { members, alignment: alignment(class, "minimum-alignment")? })
    }

    fn variant(&self, class: Object) -> Result<Kind> {
        let options = class.required("options", Object::array)?.iter().map(|option| {
            let option = Object::new(option, "an option")?;
            let ranges = option.required("selector-field-ranges", Object::ranges)?;
            Ok(Field {
                ranges,
                ..Field::new(option.string("name")?, self.child(option, "field-class")?)
            })
        });
        let options = Rc::new(Fields::new(options.collect::<Result<_>>()?));
        Ok(Kind::Variant {
            selector: Some(self.location(class, "selector-field-location")?),
            options,
        })
    }

    fn dynamic_length(&self, class: Object) -> Result<Extent> {
        self.location(class, "length-field-location").map(Extent::Field)
    }

    fn location(&self, class: Object, name: &str) -> Result<Location> {
        let (origin, steps) = match class.required(name, Object::value)? {
            // The drafts have one array, with the origin first.
            Value::Array(all) if !all.is_empty() => (all.first(), &all[1..]),
            value => {
                let location = Object::new(value, "a field location")?;
                (location.0.get("origin"), location.required("path", Object::array)?)
            }
        };
        if !steps.last().is_some_and(Value::is_string) {
            return Err("a field location's path must end with a name".into());
        }
        let (mut levels, mut path) = (0, Vec::new());
        for step in steps {
            match step {
                Value::String(name) => path.push(name.clone()),
                Value::Null => levels += usize::from(path.pop().is_none()),
                _ => return Err("a field location's path must have only names and nulls".into()),
            }
        }
        let start = match origin {
            None => Start::Above(levels),
            Some(origin) if levels == 0 => Start::Root(scope(origin)?),
            Some(_) => return Err("a field location must not go above its origin".into()),
        };
        Location::new(self.at, start, path)
    }
}

/// A repeated name breaks the specification but not the layout, so the second `x` becomes `x#2`.
fn number_repeats(mut members: Vec<Field>) -> Vec<Field> {
    let mut counts = HashMap::new();
    for name in members.iter_mut().filter_map(|member| member.name.as_mut()) {
        let count = counts.entry(name.clone()).and_modify(|count| *count += 1).or_insert(1usize);
        if *count > 1 {
            *name = format!("{name}#{count}");
        }
    }
    members
}

fn scope(origin: &Value) -> Result<Scope> {
    Ok(match origin.as_str() {
        Some("packet-header") => Scope::PacketHeader,
        Some("packet-context") => Scope::PacketContext,
        Some("event-record-header") => Scope::EventHeader,
        Some("event-record-common-context") => Scope::CommonContext,
        Some("event-record-specific-context") => Scope::SpecificContext,
        Some("event-record-payload") => Scope::Payload,
        _ => return Err(format!("a field location's origin must be a scope, not {origin}")),
    })
}

/// The drafts have types of their own for enumerations.
fn scalar(class: Object, kind: &str) -> Result<Kind> {
    let bits = || checked_bits(class.required("length", Object::unsigned)?);
    let meaning = match kind {
        "variable-length-unsigned-integer" | "variable-length-unsigned-enumeration" => {
            return integer(class, false).map(Kind::VariableInteger);
        }
        "variable-length-signed-integer" | "variable-length-signed-enumeration" => {
            return integer(class, true).map(Kind::VariableInteger);
        }
        "fixed-length-unsigned-integer" | "fixed-length-unsigned-enumeration" => {
            Meaning::Integer(integer(class, false)?)
        }
        "fixed-length-signed-integer" | "fixed-length-signed-enumeration" => {
            Meaning::Integer(integer(class, true)?)
        }
        "fixed-length-boolean" => Meaning::Boolean { saves: Vec::new() },
        "fixed-length-bit-array" => Meaning::BitMap { flags: Arc::default() },
        "fixed-length-bit-map" => Meaning::BitMap { flags: flags(class, bits()?)? },
        "fixed-length-floating-point-number" => {
            Meaning::Float { exponent_bits: exponent_bits(bits()?)? }
        }
        _ => return Err(format!("`{kind}` is not a type of field class")),
    };
    let bits = bits()?;
    if bits > 64 && matches!(&meaning, Meaning::Integer(integer) if !integer.roles.is_empty()) {
        return Err("a field with a role is wider than the limit of 64 bits".into());
    }
    let is_big_endian = match class.required("byte-order", Object::text)? {
        "big-endian" => true,
        "little-endian" => false,
        _ => return Err("`byte-order` must be `big-endian` or `little-endian`".into()),
    };
    let is_reversed = match class.text("bit-order")? {
        None => false,
        Some("first-to-last") => is_big_endian,
        Some("last-to-first") => !is_big_endian,
        Some(_) => return Err("`bit-order` must be `first-to-last` or `last-to-first`".into()),
    };
    let alignment = alignment(class, "alignment")?;
    Ok(Kind::Fixed(
        Fixed { bits, alignment, is_big_endian, is_reversed, meaning },
        Hints::default(),
    ))
}

fn integer(class: Object, is_signed: bool) -> Result<Integer> {
    let base = class.get("preferred-display-base", "2, 8, 10 or 16", |value| {
        [2, 8, 10, 16].into_iter().find(|&base: &u8| *value == base)
    })?;
    let mappings = class.object("mappings")?.map(mappings).transpose()?.unwrap_or_default();
    let mappings = label_order::arrange(mappings, 2).into();
    let roles = if is_signed { Vec::new() } else { integer_roles(class)? };
    Ok(Integer { is_signed, base: base.unwrap_or(10), mappings, roles, saves: Vec::new() })
}

fn integer_roles(class: Object) -> Result<Vec<Role>> {
    let mut all = Vec::new();
    for name in class.array("roles")?.unwrap_or_default() {
        let role = name.as_str().and_then(roles::from_ctf_2_name);
        let role = role.ok_or_else(|| format!("{name} is not a role of an integer"))?;
        if !all.contains(&role) {
            all.push(role);
        }
    }
    Ok(all)
}

fn mappings(all: Object) -> Result<Vec<Mapping>> {
    let mapping = |label: &String| {
        Ok(Mapping { label: label.clone(), ranges: all.required(label, Object::ranges)? })
    };
    all.0.keys().map(mapping).collect()
}

fn flags(class: Object, bits: u64) -> Result<Arc<[Mapping]>> {
    let mut flags = mappings(class.required("flags", Object::object)?)?;
    flags.sort_unstable_by(|flag, other| flag.label.cmp(&other.label));
    let mut ranges = flags.iter().flat_map(|flag| &flag.ranges);
    if ranges.any(|range| *range.start() < 0 || *range.end() >= bits.into()) {
        return Err("the flags of a bit map must name only bits that it has".into());
    }
    Ok(flags.into())
}

/// Those of the interchange formats of IEEE 754.
fn exponent_bits(bits: u64) -> Result<u64> {
    match bits {
        16 => Ok(5),
        32 => Ok(8),
        64 => Ok(11),
        128.. if bits.is_multiple_of(32) => {
            // round(4 × log2(bits)) − 13
            let log =
                u128::from(bits).checked_pow(8).map(|power| u64::from(power.ilog2().div_ceil(2)));
            let exponent_bits =
                log.map(|log| log - 13).filter(|&exponent_bits| exponent_bits <= 32);
            exponent_bits.ok_or_else(|| {
                format!("a float of {bits} bits has an exponent above the limit of 32 bits")
            })
        }
        _ => Err(format!(
            "a float must have 16, 32 or 64 bits, or a multiple of 32 from 128, not {bits}"
        )),
    }
}

fn static_blob(class: Object) -> Result<Kind> {
    let roles = class.array("roles")?.unwrap_or_default();
    if let Some(role) = roles.iter().find(|&role| role != "metadata-stream-uuid") {
        return Err(format!("{role} is not a role of a blob"));
    }
    let (length, is_metadata_uuid) =
        (class.required("length", Object::unsigned)?, !roles.is_empty());
    if is_metadata_uuid && length != size_of::<Uuid>() as u64 {
        return Err("a blob with the role `metadata-stream-uuid` must have 16 bytes".into());
    }
    Ok(Kind::Blob { length: Extent::Static(length), is_metadata_uuid })
}

fn static_length(class: Object) -> Result<Extent> {
    class.required("length", Object::unsigned).map(Extent::Static)
}

fn alignment(class: Object, name: &str) -> Result<u64> {
    checked_alignment(class.unsigned(name)?.unwrap_or(1))
}

fn encoding(class: Object) -> Result<Encoding> {
    Ok(match class.text("encoding")? {
        None | Some("utf-8") => Encoding::Utf8,
        Some("utf-16be") => Encoding::Utf16 { is_big_endian: true },
        Some("utf-16le") => Encoding::Utf16 { is_big_endian: false },
        Some("utf-32be") => Encoding::Utf32 { is_big_endian: true },
        Some("utf-32le") => Encoding::Utf32 { is_big_endian: false },
        Some(other) => return Err(format!("`{other}` is not an encoding of strings")),
    })
}
