//! The hash by which a linker tells one build from another.

use std::fmt;
use std::hash::{Hash, Hasher};
use std::path::Path;

use object::Endianness;

use crate::elf::{self, Elf};
use crate::files;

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

    pub fn of_file(path: &Path) -> Option<Self> {
        Elf::open(path).ok()?.build_id()
    }

    pub fn of_running_kernel() -> Option<Self> {
        Self::of_notes(Path::new("/sys/kernel/notes"))
    }

    /// From a file in which the running kernel shows its own notes, or a module's.
    pub fn of_notes(path: &Path) -> Option<Self> {
        elf::build_id_in_notes(&files::read(path)?, Endianness::default(), 4)
    }

    /// Perf keeps the first 20 bytes of a longer id.
    pub(crate) fn truncated(id: &[u8]) -> Option<Self> {
        Self::new(id.get(..Self::LONGEST).unwrap_or(id))
    }

    /// How the id may be spelt in a file's name: as it is, or without what may be padding.
    pub(crate) fn spellings(self) -> impl Iterator<Item = String> {
        let unpadded = [16, 8].into_iter().filter_map(move |len| {
            Self::new(self.as_bytes().get(..len)?).filter(|id| *id == self && id.len < self.len)
        });
        [self].into_iter().chain(unpadded).map(|id| id.to_string())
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
