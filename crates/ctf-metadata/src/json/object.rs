//! Typed access to the properties of a JSON object.

use serde_json::{Map, Value};

use crate::{Ranges, Uuid};

pub type Result<T> = std::result::Result<T, String>;

#[derive(Clone, Copy)]
pub struct Object<'a>(pub &'a Map<String, Value>);

impl<'a> Object<'a> {
    /// No extension is supported, so none can have been declared for an object to use.
    pub fn new(value: &'a Value, what: &str) -> Result<Self> {
        let object = Self(value.as_object().ok_or_else(|| format!("{what} must be an object"))?);
        for (namespace, extensions) in object.object("extensions")?.iter().flat_map(|all| all.0) {
            if let Some(name) = extensions.as_object().and_then(|named| named.keys().next()) {
                return Err(format!("the extension `{name}` of `{namespace}` is not supported"));
            }
        }
        Ok(object)
    }

    /// `None` if it is not there. If `read` cannot take it, the error says that it must be `kind`.
    pub fn get<T>(
        self,
        name: &str,
        kind: &str,
        read: impl FnOnce(&'a Value) -> Option<T>,
    ) -> Result<Option<T>> {
        let value = self.0.get(name);
        value.map(|value| read(value).ok_or_else(|| format!("`{name}` must be {kind}"))).transpose()
    }

    /// `read` is one of the other methods.
    pub fn required<T>(self, name: &str, read: fn(Self, &str) -> Result<Option<T>>) -> Result<T> {
        read(self, name)?.ok_or_else(|| format!("`{name}` must be set"))
    }

    pub fn value(self, name: &str) -> Result<Option<&'a Value>> {
        Ok(self.0.get(name))
    }

    pub fn text(self, name: &str) -> Result<Option<&'a str>> {
        self.get(name, "a string", Value::as_str)
    }

    pub fn string(self, name: &str) -> Result<Option<String>> {
        Ok(self.text(name)?.map(String::from))
    }

    pub fn unsigned(self, name: &str) -> Result<Option<u64>> {
        self.get(name, "an unsigned integer of at most 64 bits", Value::as_u64)
    }

    pub fn integer(self, name: &str) -> Result<Option<i128>> {
        self.get(name, "an integer of at most 64 bits", integer)
    }

    pub fn array(self, name: &str) -> Result<Option<&'a [Value]>> {
        self.get(name, "an array", |value| value.as_array().map(Vec::as_slice))
    }

    pub fn object(self, name: &str) -> Result<Option<Self>> {
        self.get(name, "an object", |value| value.as_object().map(Self))
    }

    pub fn ranges(self, name: &str) -> Result<Option<Ranges>> {
        let range = |value: &Value| match &value.as_array()?[..] {
            [low, high] => Some(integer(low)?..=integer(high)?).filter(|range| !range.is_empty()),
            _ => None,
        };
        let kind = "an array of ranges, each of two ordered integers of at most 64 bits";
        self.get(name, kind, |value| value.as_array()?.iter().map(range).collect())
    }

    pub fn uuid(self, name: &str) -> Result<Option<Uuid>> {
        self.get(name, "an array of 16 bytes", |value| {
            let bytes = value.as_array()?.iter().map(|byte| byte.as_u64()?.try_into().ok());
            bytes.collect::<Option<Vec<u8>>>()?.try_into().ok()
        })
    }
}

pub fn integer(value: &Value) -> Option<i128> {
    value.as_number()?.as_i128()
}
