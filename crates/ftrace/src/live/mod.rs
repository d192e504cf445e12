//! A recording of ours that is running, was killed, or is being finished.
//!
//! It is a signpost under the recording's name, and a folder of parts: the metadata, a log of all
//! CPUs' chunks in the order of their arrival, and notes. A `plan` says where each chunk belongs in
//! a trace.dat. Reading follows it on the fly (`joined`); finishing follows it by copying.
//!
//! `tracemill-store` writes all this. docs/recording-layout.md describes it byte by byte.

mod draft;
mod joined;
mod messages;
mod pages;
mod parts;
mod place;
mod segment;

use std::io::ErrorKind;
use std::path::Path;

pub use draft::{Draft, head, packed_text};
pub use messages::{About, Journal, Plan, framed};
pub use pages::Pages;
pub use parts::Parts;
pub use place::{ABOUT, HEAD, JOURNAL, PLAN, Place, RESERVE};
pub use segment::{Extent, RECORD_HEADER_SIZE, Record, Segment, index};
use tracemill_input::Input;
use tracemill_model::{Fault, FaultKind};

use crate::OpenError;

/// The option whose text says why a recording ended before it should have.
pub(crate) const CUT_SHORT: u16 = 0x746d;

/// Whether `path` is the signpost or the folder of a recording that is not a trace.dat yet.
pub fn is_unfinished(path: &Path) -> bool {
    !matches!(Place::of(path), Ok(None))
}

/// The trace.dat that finishing would make now, and a fault if that lacks its end.
///
/// `None` if `path` is anything else, also if it has just been finished.
pub(crate) fn open(path: &Path) -> Result<Option<(Input, Option<Fault>)>, OpenError> {
    let in_folder = (path.is_dir() && !is_unfinished(path)).then(|| path.join("trace.dat"));
    let path = in_folder.as_deref().unwrap_or(path);
    let opened = Place::of(path).and_then(|place| place.map(|it| open_at(path, &it)).transpose());
    match opened {
        Err(_) if path.is_file() && !is_unfinished(path) => Ok(None),
        other => other,
    }
}

fn open_at(path: &Path, place: &Place) -> Result<(Input, Option<Fault>), OpenError> {
    let is_running = place.is_locked();
    let mut parts = Parts::open(place)?;
    let cause = match parts.journal.ending.as_deref() {
        Some("") => None,
        Some(why) => Some(format!("the recording was cut short, as {why}")),
        None if is_running && parts.plan.is_none() => {
            parts.journal.ending = Some("the recorder is still running".to_owned());
            parts.journal.ending.clone()
        }
        None => Some(format!(
            "the recorder did not finish, so its last second may be missing; `tracemill recover {}` \
            makes one file of it",
            path.display()
        )),
    };
    let input =
        joined::input(&path.display().to_string(), parts).map_err(OpenError::of_file(path))?;
    let fault = cause.map(|cause| input.fault(FaultKind::Unfinished, input.size(), cause));
    Ok((input, fault))
}

/// A signpost that came through a pipe leads nowhere.
pub(crate) fn refuse_signpost(input: &Input) -> Result<(), OpenError> {
    if place::id_on_signpost(input)?.is_none() {
        return Ok(());
    }
    let cause = "this recording is not finished, and its events are in a folder beside it. \
        Pass it by its name, or run `tracemill recover` on it first";
    Err(OpenError::Incomplete { path: input.name().into(), cause: cause.to_owned() })
}

fn is_missing(error: &std::io::Error) -> bool {
    matches!(error.kind(), ErrorKind::NotFound | ErrorKind::StaleNetworkFileHandle)
}
