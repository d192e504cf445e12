//! A field's value as a Python object.

use pyo3::IntoPyObjectExt;
use pyo3::prelude::*;
use pyo3::types::{PyBytes, PyDict, PyList, PyString};
use tracemill_model::{Field, FieldKind, Source, Value};

use crate::recent::{Key, Recent};

/// A field, made ready for reading from Python.
pub struct Form {
    pub name: Py<PyString>,
    pub kind: FieldKind,
    /// A record's members, a choice's options, or a list's element.
    pub parts: Vec<Form>,
    /// Is called with the plain value, or for a choice with the option's index and value. That of a
    /// record is called with nothing, and gives a dictionary to fill.
    pub wrapper: Option<Py<PyAny>>,
    recent: Recent,
}

impl Form {
    pub fn plain(py: Python<'_>, name: &str, kind: &FieldKind) -> Self {
        let parts = match kind {
            FieldKind::Record(members) => Self::all(py, members),
            FieldKind::Choice(choice) => Self::all(py, &choice.options),
            FieldKind::List(list) => vec![Self::plain(py, "", &list.element)],
            _ => Vec::new(),
        };
        let name = PyString::intern(py, name).unbind();
        Self { name, kind: kind.clone(), parts, wrapper: None, recent: Recent::default() }
    }

    pub fn all(py: Python<'_>, fields: &[Field]) -> Vec<Self> {
        fields.iter().map(|field| Self::plain(py, &field.name, &field.kind)).collect()
    }

    pub fn read<'py>(
        &self,
        py: Python<'py>,
        payload: &[u8],
        source: &dyn Source,
    ) -> PyResult<Bound<'py, PyAny>> {
        let value = self.kind.read(payload);
        let is_slow = self.wrapper.is_some() || matches!(value, Value::Text(_));
        let key = if is_slow { Key::of(&value) } else { None };
        self.recent.get(py, key, || self.make(py, value, payload, source))
    }

    #[inline(always)]
    fn make<'py>(
        &self,
        py: Python<'py>,
        value: Value<'_>,
        payload: &[u8],
        source: &dyn Source,
    ) -> PyResult<Bound<'py, PyAny>> {
        let value = match value {
            Value::Signed(value) => value.into_bound_py_any(py)?,
            Value::Unsigned(value) => match self.kind {
                FieldKind::StringAddress(_) if let Some(string) = source.string_at(value) => {
                    return Ok(text(py, string).into_any());
                }
                _ => value.into_bound_py_any(py)?,
            },
            Value::Bool(value) => value.into_bound_py_any(py)?,
            Value::Text(string) => text(py, string).into_any(),
            Value::Texts(all) => PyList::new(py, all.iter().map(|it| text(py, it)))?.into_any(),
            Value::Ints(list) => {
                let ints: Vec<_> = list.iter().map(|bits| list.int.widen(bits)).collect();
                PyList::new(py, ints)?.into_any()
            }
            Value::Cpus(cpus) => PyList::new(py, cpus.iter().collect::<Vec<_>>())?.into_any(),
            Value::Single(value) => value.into_bound_py_any(py)?,
            Value::Double(value) => value.into_bound_py_any(py)?,
            Value::Bytes(bytes) | Value::Wide(bytes) => PyBytes::new(py, bytes).into_any(),
            Value::Compound => match &self.kind {
                FieldKind::List(list) => {
                    let read = |element| self.parts[0].read(py, element, source);
                    let elements = list.elements(payload).map(read);
                    PyList::new(py, elements.collect::<PyResult<Vec<_>>>()?)?.into_any()
                }
                FieldKind::Choice(choice) => {
                    return self.read_option(py, choice.index.read(payload), payload, source);
                }
                _ => {
                    let record = match &self.wrapper {
                        Some(wrapper) => wrapper.bind(py).call0()?.cast_into()?,
                        None => PyDict::new(py),
                    };
                    return fill(record, &self.parts, payload, source).map(Bound::into_any);
                }
            },
            Value::Missing => return Ok(py.None().into_bound(py)),
        };
        match &self.wrapper {
            Some(wrapper) => wrapper.bind(py).call1((value,)),
            None => Ok(value),
        }
    }

    fn read_option<'py>(
        &self,
        py: Python<'py>,
        index: Option<u64>,
        payload: &[u8],
        source: &dyn Source,
    ) -> PyResult<Bound<'py, PyAny>> {
        let option = index.and_then(|index| self.parts.get(usize::try_from(index).ok()?));
        let read = || option.map(|option| option.read(py, payload, source)).transpose();
        match (&self.wrapper, option) {
            (Some(wrapper), _) => wrapper.bind(py).call1((index, read()?)),
            (None, Some(option)) if !option.name.bind(py).is_empty()? => {
                Ok(dict(py, std::slice::from_ref(option), payload, source)?.into_any())
            }
            (None, _) => read()?.into_bound_py_any(py),
        }
    }
}

pub fn dict<'py>(
    py: Python<'py>,
    forms: &[Form],
    payload: &[u8],
    source: &dyn Source,
) -> PyResult<Bound<'py, PyDict>> {
    fill(PyDict::new(py), forms, payload, source)
}

fn fill<'py>(
    dict: Bound<'py, PyDict>,
    forms: &[Form],
    payload: &[u8],
    source: &dyn Source,
) -> PyResult<Bound<'py, PyDict>> {
    let py = dict.py();
    for form in forms {
        dict.set_item(form.name.bind(py), form.read(py, payload, source)?)?;
    }
    Ok(dict)
}

/// What is not UTF-8 becomes U+FFFD.
pub fn text<'py>(py: Python<'py>, bytes: &[u8]) -> Bound<'py, PyString> {
    PyString::new(py, &String::from_utf8_lossy(bytes))
}

/// Finds fields by name with the hash that a Python string already has.
pub struct Index(Py<PyDict>);

impl Index {
    /// Of fields with one name, the first is found.
    pub fn new<'a>(py: Python<'_>, forms: impl Iterator<Item = &'a Form>) -> PyResult<Self> {
        let places = PyDict::new(py);
        for (place, form) in forms.enumerate() {
            places.call_method1("setdefault", (&form.name, place))?;
        }
        Ok(Self(places.unbind()))
    }

    pub fn find(&self, name: &Bound<'_, PyAny>) -> PyResult<Option<usize>> {
        self.0.bind(name.py()).get_item(name)?.map(|place| place.extract()).transpose()
    }

    pub fn names<'py>(&self, py: Python<'py>) -> Bound<'py, PyList> {
        self.0.bind(py).keys()
    }
}
