//! Inlined functions and source lines, from DWARF.

use std::path::Path;

use gimli::{Dwarf, EndianArcSlice, Reader, RunTimeEndian, SectionId};
use parking_lot::{Mutex, RwLock};
use rustc_hash::FxHashMap;

use crate::Search;
use crate::demangle::demangle;
use crate::elf::{Elf, Layout};

type Bytes = EndianArcSlice<RunTimeEndian>;

/// A function, inlined or real, and the line that it has reached.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Frame {
    pub name: Box<[u8]>,
    /// The whole path; empty if unknown.
    pub file: Box<[u8]>,
    /// Zero if unknown.
    pub line: u32,
}

/// How places become the addresses that DWARF speaks of.
pub(crate) enum Placement {
    Offsets(Layout),
    Shifted(u64),
}

pub(crate) struct Sources {
    placement: Placement,
    demangles: bool,
    /// Parses each unit when it is first needed.
    context: Mutex<addr2line::Context<Bytes>>,
    /// Places to positions in `answers`, which never move and so can be lent out.
    known: RwLock<FxHashMap<u64, usize>>,
    answers: boxcar::Vec<Box<[Frame]>>,
}

impl Sources {
    pub fn load(search: &Search, file: &Elf, path: &Path, placement: Placement) -> Option<Self> {
        let mut dwarf = read_dwarf(file.has_debug_section(".debug_info").then_some(file)?)?;
        if let Some(shared) = search.supplement(file, path).and_then(|it| read_dwarf(&it)) {
            dwarf.set_sup(shared);
        }
        Some(Self {
            demangles: !search.keeps_mangled && matches!(placement, Placement::Offsets(_)),
            placement,
            context: Mutex::new(addr2line::Context::from_dwarf(dwarf).ok()?),
            known: RwLock::default(),
            answers: boxcar::Vec::new(),
        })
    }

    /// The real function goes by its `symbol`, which unlike DWARF tells a clone from its original.
    pub fn at<'a>(&self, place: u64, symbol: impl FnOnce() -> Option<&'a [u8]>) -> &[Frame] {
        let known = self.known.read().get(&place).copied();
        let index = known.unwrap_or_else(|| {
            let mut frames = self.look_up(place).unwrap_or_default();
            if let Some(real) = frames.last_mut()
                && let Some(name) = symbol()
            {
                real.name = name.into();
            }
            *self.known.write().entry(place).or_insert_with(|| self.answers.push(frames.into()))
        });
        self.answers.get(index).map_or(&[], |frames| frames)
    }

    fn look_up(&self, place: u64) -> Option<Vec<Frame>> {
        let address = match &self.placement {
            Placement::Offsets(layout) => layout.address_of(place)?,
            Placement::Shifted(shift) => place.wrapping_sub(*shift),
        };
        // The library searches up to the next address.
        address.checked_add(1)?;
        let context = self.context.lock();
        let mut found = context.find_frames(address).skip_all_loads().ok()?;
        let mut frames = Vec::new();
        while let Some(frame) = found.next().ok()? {
            // Without a line, a unit's range only happens to cover the place.
            if frames.is_empty() && frame.location.is_none() {
                return None;
            }
            let raw = frame.function.as_ref().and_then(|it| it.name.to_slice().ok());
            let raw = raw.as_deref().unwrap_or(b"??");
            let (file, line) = frame.location.map_or((None, None), |it| (it.file, it.line));
            frames.push(Frame {
                name: self.demangles.then(|| demangle(raw)).flatten().unwrap_or_else(|| raw.into()),
                file: file.unwrap_or_default().as_bytes().into(),
                line: line.unwrap_or(0),
            });
        }
        Some(frames)
    }
}

fn read_dwarf(file: &Elf) -> Option<Dwarf<Bytes>> {
    use SectionId::*;
    let read = |id: SectionId| {
        // Locations of variables, types and macros are large, and say nothing of functions.
        let is_needed = !matches!(
            id,
            DebugLoc | DebugLocLists | DebugTypes | DebugMacinfo | DebugMacro | DebugNames
        );
        let bytes = is_needed.then(|| file.read_named(id.name())).flatten().unwrap_or_default();
        Ok::<_, ()>(Bytes::new(bytes.into(), file.dwarf_endian()))
    };
    Dwarf::load(read).ok()
}
