//! Makes an array of one value from each row.

use std::sync::Arc;

use arrow_array::types::{
    Float32Type, Float64Type, Int8Type, Int16Type, Int32Type, Int64Type, UInt8Type, UInt16Type,
    UInt32Type, UInt64Type,
};
use arrow_array::{
    ArrayRef, ArrowPrimitiveType, BinaryArray, BooleanArray, ListArray, PrimitiveArray,
    StringArray, StructArray,
};
use arrow_buffer::{NullBufferBuilder, OffsetBuffer};
use arrow_schema::{DataType, FieldRef, Fields};
use tracemill_model::{FieldKind, Source, Value, until_nul};

use crate::Error;
use crate::shape::content;

#[derive(Clone, Copy)]
pub enum Cell<'a> {
    Null,
    /// Sign-extended, if its type has a sign.
    Int(u64),
    Text(&'a [u8]),
    Field(&'a FieldKind, &'a [u8], &'a dyn Source),
}

impl<'a> Cell<'a> {
    /// An optional field stands for its content.
    #[inline(always)]
    pub fn of(mut kind: &'a FieldKind, payload: &'a [u8], source: &'a dyn Source) -> Self {
        while let FieldKind::Choice(choice) = kind
            && let Some(content) = content(choice)
        {
            if choice.chosen(payload).is_none() {
                return Self::Null;
            }
            kind = content;
        }
        Self::Field(kind, payload, source)
    }

    #[inline(always)]
    fn bits(self) -> Option<u64> {
        match self {
            Self::Int(bits) => Some(bits),
            Self::Field(FieldKind::Int(field), payload, _) => field.read(payload),
            Self::Field(FieldKind::Float(bits), payload, _) => bits.unsigned().read(payload),
            Self::Field(kind, payload, _) => kind.as_int()?.read(payload),
            _ => None,
        }
    }

    fn truth(self) -> Option<bool> {
        match self {
            Self::Field(FieldKind::Record(_), ..) => Some(true),
            _ => self.bits().map(|bits| bits != 0),
        }
    }

    #[inline(always)]
    fn write(self, out: &mut Vec<u8>) -> Option<()> {
        match self {
            Self::Text(text) => out.extend_from_slice(text),
            Self::Field(FieldKind::Text(extent), payload, _) => {
                out.extend_from_slice(until_nul(extent.read(payload)?))
            }
            Self::Field(kind, payload, source) => match kind.read(payload) {
                Value::Bytes(bytes) | Value::Wide(bytes) => {
                    out.extend_from_slice(bytes);
                }
                _ => write_string_at(self.bits()?, source, out),
            },
            _ => return None,
        }
        Some(())
    }

    fn push_elements(self, out: &mut Vec<Self>) -> Option<()> {
        let Self::Field(kind, payload, source) = self else { return None };
        match (kind, kind.read(payload)) {
            (FieldKind::List(list), _) => {
                out.extend(list.elements(payload).map(|it| Self::of(&list.element, it, source)));
            }
            (_, Value::Ints(ints)) => out.extend(ints.iter().map(Self::Int)),
            (_, Value::Texts(texts)) => out.extend(texts.into_iter().map(Self::Text)),
            (_, Value::Cpus(cpus)) => out.extend(cpus.iter().map(|cpu| Self::Int(cpu as u64))),
            _ => return None,
        }
        Some(())
    }

    /// A variant has only the member that it chose.
    fn member(self, index: usize) -> Self {
        let Self::Field(kind, payload, source) = self else { return Self::Null };
        let member = match kind {
            FieldKind::Record(members) => members.get(index),
            FieldKind::Choice(choice) if choice.index.read(payload) == Some(index as u64) => {
                choice.chosen(payload)
            }
            _ => None,
        };
        member.map_or(Self::Null, |member| Self::of(&member.kind, payload, source))
    }
}

fn write_string_at(address: u64, source: &dyn Source, out: &mut Vec<u8>) {
    match source.string_at(address) {
        Some(text) => out.extend_from_slice(text),
        None => out.extend(format!("{address:#x}").bytes()),
    }
}

#[expect(clippy::cast_possible_truncation, reason = "the column's type holds the field's")]
pub fn array<'a>(
    data_type: &DataType,
    cells: impl ExactSizeIterator<Item = Cell<'a>>,
) -> Result<ArrayRef, Error> {
    macro_rules! from_bits {
        ($type:ty, $convert:expr) => {
            numbers::<$type>(cells.map(|cell| cell.bits().map($convert)))
        };
    }
    Ok(match data_type {
        DataType::Int8 => from_bits!(Int8Type, |bits| bits as i8),
        DataType::Int16 => from_bits!(Int16Type, |bits| bits as i16),
        DataType::Int32 => from_bits!(Int32Type, |bits| bits as i32),
        DataType::Int64 => from_bits!(Int64Type, u64::cast_signed),
        DataType::UInt8 => from_bits!(UInt8Type, |bits| bits as u8),
        DataType::UInt16 => from_bits!(UInt16Type, |bits| bits as u16),
        DataType::UInt32 => from_bits!(UInt32Type, |bits| bits as u32),
        DataType::UInt64 => from_bits!(UInt64Type, |bits| bits),
        DataType::Float32 => from_bits!(Float32Type, |bits| f32::from_bits(bits as u32)),
        DataType::Float64 => from_bits!(Float64Type, f64::from_bits),
        DataType::Boolean => Arc::new(cells.map(Cell::truth).collect::<BooleanArray>()),
        DataType::Utf8 => Strings::written(cells, Cell::write).into_text()?,
        DataType::Binary => Arc::new(Strings::written(cells, Cell::write).into_binary()?),
        DataType::List(element) => list(element, cells.collect())?,
        DataType::Struct(members) => structure(members, cells.collect())?,
        other => return Err(format!("no field makes a column of {other}").into()),
    })
}

fn list(element: &FieldRef, cells: Vec<Cell<'_>>) -> Result<ArrayRef, Error> {
    let (mut runs, mut elements) = (Runs::new(cells.len()), Vec::new());
    for cell in cells {
        let is_there = cell.push_elements(&mut elements).is_some();
        runs.end(elements.len(), is_there);
    }
    runs.into_list(element, array(element.data_type(), elements.into_iter())?)
}

fn structure(members: &Fields, cells: Vec<Cell<'_>>) -> Result<ArrayRef, Error> {
    let arrays = members.iter().enumerate().map(|(index, member)| {
        let cells: Vec<_> = cells.iter().map(|cell| cell.member(index)).collect();
        array(member.data_type(), cells.into_iter())
    });
    let are_there = cells.iter().map(|cell| !matches!(cell, Cell::Null));
    record(members, arrays.collect::<Result<_, _>>()?, are_there)
}

pub fn record(
    members: &Fields,
    arrays: Vec<ArrayRef>,
    are_there: impl Iterator<Item = bool>,
) -> Result<ArrayRef, Error> {
    Ok(Arc::new(StructArray::try_new(members.clone(), arrays, Some(are_there.collect()))?))
}

#[inline(always)]
pub fn numbers<T: ArrowPrimitiveType>(
    values: impl ExactSizeIterator<Item = Option<T::Native>>,
) -> ArrayRef {
    let (len, mut nulls) = (values.len(), NullBufferBuilder::new(values.len()));
    let values = values.enumerate().map(|(index, value)| {
        value.unwrap_or_else(|| {
            nulls.append_n_non_nulls(index - nulls.len());
            nulls.append_null();
            T::Native::default()
        })
    });
    let values: Vec<_> = values.collect();
    nulls.append_n_non_nulls(len - nulls.len());
    Arc::new(PrimitiveArray::<T>::new(values.into(), nulls.finish()))
}

/// What does not fit is far from any real time, and no number is better than a wrong one.
pub fn signed(values: impl ExactSizeIterator<Item = Option<u64>>) -> ArrayRef {
    numbers::<Int64Type>(values.map(|value| value?.try_into().ok()))
}

pub fn texts<T: AsRef<[u8]>>(
    values: impl ExactSizeIterator<Item = Option<T>>,
) -> Result<ArrayRef, Error> {
    Strings::written(values, |text, out| text.map(|text| out.extend_from_slice(text.as_ref())))
        .into_text()
}

/// Where each row's bytes or elements end.
pub struct Runs {
    ends: Vec<i32>,
    nulls: NullBufferBuilder,
}

impl Runs {
    pub fn new(rows: usize) -> Self {
        let mut ends = Vec::with_capacity(rows + 1);
        ends.push(0);
        Self { ends, nulls: NullBufferBuilder::new(rows) }
    }

    #[inline(always)]
    pub fn end(&mut self, end: usize, is_there: bool) {
        self.ends.push(end.try_into().unwrap_or(i32::MAX));
        self.nulls.append(is_there);
    }

    fn offsets(ends: Vec<i32>) -> Result<OffsetBuffer<i32>, Error> {
        match ends.last() {
            Some(&i32::MAX) => {
                Err("one field of a few events takes more than 2 GiB, which a column \
                cannot hold. Leave those events out, or read them with `print`"
                    .into())
            }
            _ => Ok(OffsetBuffer::new(ends.into())),
        }
    }

    pub fn into_list(mut self, element: &FieldRef, elements: ArrayRef) -> Result<ArrayRef, Error> {
        let (offsets, nulls) = (Self::offsets(self.ends)?, self.nulls.finish());
        Ok(Arc::new(ListArray::try_new(element.clone(), offsets, elements, nulls)?))
    }
}

pub struct Strings {
    runs: Runs,
    bytes: Vec<u8>,
}

impl Strings {
    pub fn new(rows: usize) -> Self {
        Self { runs: Runs::new(rows), bytes: Vec::with_capacity(8 * rows) }
    }

    #[inline(always)]
    pub fn written<T>(
        values: impl ExactSizeIterator<Item = T>,
        mut write: impl FnMut(T, &mut Vec<u8>) -> Option<()>,
    ) -> Self {
        let mut strings = Self::new(values.len());
        for value in values {
            let is_there = write(value, &mut strings.bytes).is_some();
            strings.runs.end(strings.bytes.len(), is_there);
        }
        strings
    }

    pub fn push(&mut self, text: Option<&[u8]>) {
        self.bytes.extend_from_slice(text.unwrap_or_default());
        self.runs.end(self.bytes.len(), text.is_some());
    }

    fn into_binary(mut self) -> Result<BinaryArray, Error> {
        self.bytes.shrink_to_fit();
        let offsets = Runs::offsets(self.runs.ends)?;
        Ok(BinaryArray::try_new(offsets, self.bytes.into(), self.runs.nulls.finish())?)
    }

    /// What is not UTF-8 becomes U+FFFD.
    pub fn into_text(self) -> Result<ArrayRef, Error> {
        let bytes = self.into_binary()?;
        match StringArray::try_from_binary(bytes.clone()) {
            Ok(text) => Ok(Arc::new(text)),
            Err(_) => {
                let mut text = Self::new(0);
                for value in &bytes {
                    text.push(value.map(String::from_utf8_lossy).as_deref().map(str::as_bytes));
                }
                Ok(Arc::new(StringArray::try_from_binary(text.into_binary()?)?))
            }
        }
    }
}
