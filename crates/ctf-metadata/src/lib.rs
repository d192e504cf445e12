//! Parses the metadata of a CTF trace, of either version, to one description. No I/O.
//!
//! `packets` takes the text out of the file. `tsdl` or `json` reads it to what is `declared`, in
//! which aliases are shared and locations are names. `assemble` then puts events in their streams,
//! and has `expand` write out each scope, with the help of `locate` and `roles`.

mod assemble;
mod class;
mod declared;
mod expand;
mod fault;
mod json;
mod label_order;
mod locate;
mod packets;
mod roles;
mod tsdl;

pub use class::*;

/// Of field classes within each other.
pub const MOST_NESTING: usize = 64;
/// Of one fixed-length field.
pub const MOST_BITS: u64 = 1 << 16;
/// Of all scopes together, with aliases expanded. What is copied with a field class counts too: each
/// selector range, and each 64 bytes of a name, as one more.
pub const MOST_FIELD_CLASSES: u64 = 1 << 21;
/// In bits.
pub const MOST_ALIGNMENT: u64 = 1 << 32;
/// Of the name of a TSDL type, in bytes.
pub const MOST_TYPE_NAME: usize = 1024;
/// Of those in [`Parsed::errors`].
pub const MOST_ERRORS: usize = 20;

/// What could be made of a metadata file.
#[derive(Debug)]
pub struct Parsed {
    /// All that is sound, also if something else is not; `None` if no stream can be decoded with it.
    pub class: Option<TraceClass>,
    /// Not empty if `class` is `None`.
    pub errors: Vec<Error>,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Error {
    /// In the file, with its packet headers.
    pub offset: u64,
    /// In the text, both from 1. `None` if the fault is in a packet header.
    pub line_and_column: Option<(u64, u64)>,
    /// The rule that is broken.
    pub cause: String,
    /// The file ends early, as opposed to saying something wrong.
    pub is_cut_off: bool,
}

pub fn parse(file: &[u8]) -> Parsed {
    let unpacked = packets::unpack(file);
    let (class, faults) = read(&unpacked);
    Parsed { class, errors: faults.into_errors(&unpacked) }
}

fn read(unpacked: &packets::Unpacked) -> (Option<TraceClass>, fault::Faults) {
    let mut faults = fault::Faults::default();
    if unpacked.error.is_some() {
        faults.push(fault::Fault::cut_off(unpacked.text.len(), "the text ends early"));
    }
    let declared = match unpacked.text.trim_ascii_start().first() {
        None => {
            faults.push(fault::Fault::cut_off(0, "the metadata is blank"));
            None
        }
        Some(&(json::RECORD_SEPARATOR | b'{')) => json::parse(&unpacked.text, &mut faults),
        Some(_) => tsdl::parse(&unpacked.text, &mut faults),
    };
    (declared.and_then(|declared| assemble::trace_class(&declared, &mut faults)), faults)
}

/// A plain metadata file with only the declarations that [`parse`] makes use of.
pub fn sound_part(file: &[u8]) -> Vec<u8> {
    let unpacked = packets::unpack(file);
    let (class, faults) = read(&unpacked);
    let is_json = class.is_some_and(|class| class.major_version == 2);
    let mut sound = if is_json { Vec::new() } else { b"/* CTF 1.8 */\n\n".to_vec() };
    let ends = faults.declarations.keys().copied().skip(1).chain([unpacked.text.len()]);
    for ((start, _), end) in faults.declarations.iter().zip(ends).filter(|((_, is), _)| **is) {
        let text = unpacked.text.get(*start..end).unwrap_or_default();
        if is_json {
            sound.push(json::RECORD_SEPARATOR);
            sound.extend(text.iter().take_while(|byte| **byte != json::RECORD_SEPARATOR));
        } else {
            sound.extend(text);
        }
    }
    sound.push(b'\n');
    sound
}

/// The text of a metadata file, without packet headers, as far as it can be read.
pub fn text(file: &[u8]) -> (Vec<u8>, Option<Error>) {
    let unpacked = packets::unpack(file);
    (unpacked.text.into_owned(), unpacked.error)
}
