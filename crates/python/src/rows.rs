//! An array's values as Python objects, for callers who have no Arrow library.

use arrow_array::cast::AsArray;
use arrow_array::types::{
    Float32Type, Float64Type, Int8Type, Int16Type, Int32Type, Int64Type, UInt8Type, UInt16Type,
    UInt32Type, UInt64Type,
};
use arrow_array::{Array, StructArray};
use arrow_schema::DataType;
use pyo3::IntoPyObjectExt;
use pyo3::prelude::*;
use pyo3::types::{PyDict, PyString};

use crate::Error;

type Values<'py> = PyResult<Vec<Bound<'py, PyAny>>>;

pub fn values<'py>(py: Python<'py>, array: &dyn Array) -> Values<'py> {
    match array.data_type() {
        DataType::Int8 => each(py, array.as_primitive::<Int8Type>()),
        DataType::Int16 => each(py, array.as_primitive::<Int16Type>()),
        DataType::Int32 => each(py, array.as_primitive::<Int32Type>()),
        DataType::Int64 => each(py, array.as_primitive::<Int64Type>()),
        DataType::UInt8 => each(py, array.as_primitive::<UInt8Type>()),
        DataType::UInt16 => each(py, array.as_primitive::<UInt16Type>()),
        DataType::UInt32 => each(py, array.as_primitive::<UInt32Type>()),
        DataType::UInt64 => each(py, array.as_primitive::<UInt64Type>()),
        DataType::Float32 => each(py, array.as_primitive::<Float32Type>()),
        DataType::Float64 => each(py, array.as_primitive::<Float64Type>()),
        DataType::Boolean => each(py, array.as_boolean()),
        DataType::Utf8 => each(py, array.as_string::<i32>()),
        DataType::Binary => each(py, array.as_binary::<i32>()),
        DataType::List(_) => (array.as_list::<i32>().iter())
            .map(|list| list.map(|list| values(py, &list)).transpose()?.into_bound_py_any(py))
            .collect(),
        DataType::Struct(_) => records(py, array.as_struct()),
        other => Err(Error::new_err(format!("no table has a column of {other}"))),
    }
}

fn each<'py>(py: Python<'py>, values: impl IntoIterator<Item: IntoPyObject<'py>>) -> Values<'py> {
    values.into_iter().map(|value| value.into_bound_py_any(py)).collect()
}

fn records<'py>(py: Python<'py>, array: &StructArray) -> Values<'py> {
    let records: Vec<_> =
        (0..array.len()).map(|row| array.is_valid(row).then(|| PyDict::new(py))).collect();
    for (member, column) in array.fields().iter().zip(array.columns()) {
        let name = PyString::intern(py, member.name());
        for (record, value) in records.iter().zip(values(py, column)?) {
            record.iter().try_for_each(|record| record.set_item(&name, &value))?;
        }
    }
    each(py, records)
}
