//! The hash by which a linker tells one build from another.

use std::fmt;
use std::hash::{Hash, Hasher};
use std::path::Path;

/// Ids that differ only in zeros at the end are equal: old recordings pad all of them to 20 bytes.
#[derive(Clone, Copy, Eq)]
pub struct BuildId {
    bytes: [u8; Self::LONGEST],
    len: u8,
}

impl BuildId {
    const LONGEST: usize = 20;

    /// `None` if there are more than 20 bytes, or only zeros, which is how perf writes "unknown".
    pub fn new(id: &[u8]) -> Option<Self> {
        let mut bytes = [0; Self::LONGEST];
        bytes.get_mut(..id.len())?.copy_from_slice(id);
        (bytes != [0; Self::LONGEST]).then_some(Self { bytes, len: u8::try_from(id.len()).ok()? })
    }

    pub fn as_bytes(&self) -> &[u8] {
        &self.bytes[..self.len.into()]
    }

    pub fn of_file(_path: &Path) -> Option<Self> {
        None
    }

    pub fn of_running_kernel() -> Option<Self> {
        None
    }
}

impl PartialEq for BuildId {
    fn eq(&self, other: &Self) -> bool {
        self.bytes == other.bytes
    }
}

impl Hash for BuildId {
    fn hash<H: Hasher>(&self, state: &mut H) {
        self.bytes.hash(state);
    }
}

impl fmt::Display for BuildId {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.as_bytes().iter().try_for_each(|byte| write!(out, "{byte:02x}"))
    }
}

impl fmt::Debug for BuildId {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, out)
    }
}
