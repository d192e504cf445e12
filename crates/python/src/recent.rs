//! The objects for a field's latest values. Most values repeat, and to make one is slow.

use std::hash::BuildHasher;

use parking_lot::Mutex;
use pyo3::prelude::*;
use rustc_hash::FxBuildHasher;
use tracemill_model::Value;

const PLACES: usize = 16;

/// Stands for one value of a field.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub struct Key(u128);

impl Key {
    /// Only for what becomes an object that cannot be changed.
    #[inline(always)]
    pub fn of(value: &Value<'_>) -> Option<Self> {
        match *value {
            Value::Signed(value) => Some(Self(value.cast_unsigned().into())),
            Value::Unsigned(value) => Some(Self(value.into())),
            Value::Text(text) => Self::of_text(text),
            _ => None,
        }
    }

    #[inline(always)]
    pub fn of_text(text: &[u8]) -> Option<Self> {
        // The leading 1 tells the length.
        let append = |key: u128, byte: &u8| key << 8 | u128::from(*byte);
        (text.len() < size_of::<u128>()).then(|| Self(text.iter().fold(1, append)))
    }
}

type Places = [Option<(Key, Py<PyAny>)>; PLACES];

#[derive(Default)]
pub struct Recent(Mutex<Option<Box<Places>>>);

impl Recent {
    #[inline(always)]
    #[expect(clippy::cast_possible_truncation, reason = "any bits of a hash will do")]
    pub fn get<'py>(
        &self,
        py: Python<'py>,
        key: Option<Key>,
        make: impl FnOnce() -> PyResult<Bound<'py, PyAny>>,
    ) -> PyResult<Bound<'py, PyAny>> {
        // `make` may let another thread run, which must not wait for this one.
        let Some((key, mut places)) = key.and_then(|key| Some((key, self.0.try_lock()?))) else {
            return make();
        };
        match &mut places.get_or_insert_default()[FxBuildHasher.hash_one(key) as usize % PLACES] {
            Some((known, object)) if *known == key => Ok(object.bind(py).clone()),
            place => {
                let object = make()?;
                *place = Some((key, object.clone().unbind()));
                Ok(object)
            }
        }
    }
}
