//! One binary, and the questions that it answers.

use std::sync::Arc;

use crate::binaries::Shared;
use crate::{Kind, Origin};

pub struct Binary {
    origin: Origin,
    shared: Arc<Shared>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Resolved<'a> {
    pub name: &'a [u8],
    /// From the start of the symbol.
    pub offset: u64,
    pub size: u64,
}

/// A function, inlined or real, and the line that it has reached.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Frame {
    pub name: Box<[u8]>,
    /// The whole path; empty if unknown.
    pub file: Box<[u8]>,
    /// Zero if unknown.
    pub line: u32,
}

#[derive(Clone, Copy, Debug, Hash, PartialEq, Eq)]
pub enum Unresolved {
    Anonymous,
    NoFile,
    NotElf,
    BuildIdDiffers,
    NoSymbolTable,
    NoSymbolThere,
    NoKallsyms,
}

impl Unresolved {
    pub fn reason(self) -> &'static str {
        match self {
            Self::Anonymous => "anonymous memory",
            Self::NoFile => "no file",
            Self::NotElf => "not a readable ELF file",
            Self::BuildIdDiffers => "build-id differs",
            Self::NoSymbolTable => "no symbol table",
            Self::NoSymbolThere => "no symbol there",
            Self::NoKallsyms => "no kallsyms",
        }
    }
}

impl Binary {
    pub(crate) fn new(origin: Origin, shared: Arc<Shared>) -> Self {
        Self { origin, shared }
    }

    pub fn origin(&self) -> &Origin {
        &self.origin
    }

    pub fn symbol(&self, place: u64) -> Result<Resolved<'_>, Unresolved> {
        if !matches!(self.origin.kind, Kind::Kernel { .. } | Kind::Module { .. }) {
            return Err(Unresolved::NoFile);
        }
        let symbol = self.shared.kallsyms().containing(place).ok_or(Unresolved::NoSymbolThere)?;
        let (offset, size) = (place - symbol.address(), symbol.size().unwrap_or(0));
        Ok(Resolved { name: symbol.name(), offset, size })
    }

    /// The functions that are inlined at a place, innermost first, and then the real one.
    /// Empty if there is no debug information for it.
    pub fn source(&self, _place: u64) -> &[Frame] {
        &[]
    }
}
