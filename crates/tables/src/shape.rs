//! The Arrow type of a field.

use std::sync::Arc;

use arrow_schema::{DataType, Field as Column};
use rustc_hash::FxHashSet;
use tracemill_model::{Choice, Field, FieldKind, IntType};

pub fn data_type(kind: &FieldKind) -> DataType {
    match kind {
        FieldKind::Int(field) | FieldKind::Styled(field, _) => integer(field.int_type()),
        FieldKind::Bool(_) => DataType::Boolean,
        FieldKind::StringAddress(_) | FieldKind::Text(_) => DataType::Utf8,
        FieldKind::Texts(_) => list(DataType::Utf8),
        FieldKind::Ints(_, int, _) => list(integer(*int)),
        FieldKind::Cpus(..) => list(DataType::UInt32),
        FieldKind::Float(bits) if bits.int_type().size() == 4 => DataType::Float32,
        FieldKind::Float(_) => DataType::Float64,
        FieldKind::Bytes(_) | FieldKind::Wide(_) => DataType::Binary,
        FieldKind::Record(members) => structure(members),
        FieldKind::List(elements) => list(data_type(&elements.element)),
        FieldKind::Choice(choice) => match content(choice) {
            Some(content) => data_type(content),
            None => structure(&choice.options),
        },
    }
}

/// That of an optional field. Any other choice is a variant.
pub fn content(choice: &Choice) -> Option<&FieldKind> {
    choice.options.first().filter(|_| choice.is_optional).map(|option| &option.kind)
}

pub fn list(element: DataType) -> DataType {
    DataType::List(Arc::new(Column::new_list_field(element, true)))
}

/// Parquet has no structure without members, so that is a truth value which says that it is there.
fn structure(members: &[Field]) -> DataType {
    let mut names = Names::default();
    let column = |(index, member): (usize, &Field)| {
        let name = match &*member.name {
            "" => format!("option_{index}"),
            name => name.to_owned(),
        };
        Column::new(names.claim(&name), data_type(&member.kind), true)
    };
    match members {
        [] => DataType::Boolean,
        _ => DataType::Struct(members.iter().enumerate().map(column).collect()),
    }
}

fn integer(int: IntType) -> DataType {
    match (int.signed, int.size()) {
        (true, 1) => DataType::Int8,
        (true, 2) => DataType::Int16,
        (true, 4) => DataType::Int32,
        (true, _) => DataType::Int64,
        (false, 1) => DataType::UInt8,
        (false, 2) => DataType::UInt16,
        (false, 4) => DataType::UInt32,
        (false, _) => DataType::UInt64,
    }
}

/// The narrowest type that holds every value of both, if there is one.
pub fn common(a: &DataType, b: &DataType) -> Option<DataType> {
    if a == b || !a.is_integer() || !b.is_integer() {
        return (a == b).then(|| a.clone());
    }
    let is_signed = a.is_signed_integer() || b.is_signed_integer();
    let size = |of: &DataType| {
        let factor = if is_signed && of.is_unsigned_integer() { 2 } else { 1 };
        of.primitive_width().map(|size| factor * size as u64)
    };
    IntType::new(size(a)?.max(size(b)?), is_signed).map(integer)
}

/// How many arrays a column is made of.
pub fn arrays(data_type: &DataType) -> usize {
    match data_type {
        DataType::Struct(members) => members.iter().map(|it| arrays(it.data_type())).sum(),
        DataType::List(element) => 1 + arrays(element.data_type()),
        _ => 1,
    }
}

/// Names that differ even where case does not count, as in SQL and on some file systems.
#[derive(Default)]
pub struct Names(FxHashSet<String>);

impl Names {
    pub fn has(&self, name: &str) -> bool {
        self.0.contains(&name.to_lowercase())
    }

    /// Returns the name, with a number after it if it is taken.
    pub fn claim(&mut self, name: &str) -> String {
        let (mut free, mut number) = (name.replace('\0', "_"), 1);
        let stem = free.clone();
        while !self.0.insert(free.to_lowercase()) {
            number += 1;
            free = format!("{stem}_{number}");
        }
        free
    }
}

#[cfg(test)]
mod tests {
    use DataType::{Int8, Int16, Int64, UInt8, UInt32, UInt64, Utf8};

    use super::*;

    #[test]
    fn a_common_type_loses_no_value() {
        assert_eq!(common(&UInt8, &Int8), Some(Int16));
        assert_eq!(common(&Int16, &UInt32), Some(Int64));
        assert_eq!(common(&UInt8, &UInt64), Some(UInt64));
        assert_eq!((common(&UInt64, &Int8), common(&Utf8, &Int8)), (None, None));
    }

    #[test]
    fn names_differ_in_more_than_case() {
        let mut names = Names::default();
        assert_eq!(["a", "A", "a_2", "a"].map(|it| names.claim(it)), ["a", "A_2", "a_2_2", "a_3"]);
    }
}
