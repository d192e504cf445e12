//! The functions behind include/tracemill-probe.h, which states what each needs of its caller.

#![expect(clippy::missing_safety_doc)]

use std::ffi::{CStr, OsStr, c_char, c_int};
use std::io::ErrorKind;
use std::os::unix::ffi::OsStrExt;
use std::slice;

use tracemill_probe::__private::{RawField, RawScope, Site};

/// Has a copy of the call for each small number of fields, whose loops are unrolled.
macro_rules! unrolled {
    ($site:ident.$call:ident($fields:ident)) => {
        match $fields.len() {
            1 => $site.$call(&$fields[..1]),
            2 => $site.$call(&$fields[..2]),
            3 => $site.$call(&$fields[..3]),
            _ => $site.$call($fields),
        }
    };
}

#[unsafe(no_mangle)]
pub extern "C" fn tracemill_ask_(site: &Site) -> c_int {
    site.ask().into()
}

#[unsafe(no_mangle)]
pub unsafe extern "C" fn tracemill_event_(site: &Site, fields: *const RawField<'_>, count: usize) {
    // SAFETY: the header's macros pass an array and its length.
    let fields = unsafe { slice::from_raw_parts(fields, count) };
    unrolled!(site.event_of(fields))
}

#[unsafe(no_mangle)]
pub unsafe extern "C" fn tracemill_begin_(
    site: &Site,
    fields: *const RawField<'_>,
    count: usize,
) -> RawScope {
    // SAFETY: as above.
    let fields = unsafe { slice::from_raw_parts(fields, count) };
    unrolled!(site.begin_of(fields))
}

#[unsafe(no_mangle)]
pub extern "C" fn tracemill_end_(scope: &RawScope) {
    scope.end_inline();
}

#[unsafe(no_mangle)]
pub extern "C" fn tracemill_is_recording() -> c_int {
    tracemill_probe::is_recording().into()
}

#[unsafe(no_mangle)]
pub unsafe extern "C" fn tracemill_snapshot(folder: *const c_char) -> c_int {
    if folder.is_null() {
        return libc::EINVAL;
    }
    // SAFETY: the caller passes a string.
    let folder = OsStr::from_bytes(unsafe { CStr::from_ptr(folder) }.to_bytes());
    let Err(error) = tracemill_probe::snapshot(folder) else { return 0 };
    error.raw_os_error().unwrap_or(match error.kind() {
        ErrorKind::NotConnected => libc::ENOTCONN,
        ErrorKind::AlreadyExists => libc::EEXIST,
        ErrorKind::InvalidInput => libc::EINVAL,
        _ => libc::EIO,
    })
}

#[unsafe(no_mangle)]
pub extern "C" fn tracemill_request_snapshot() {
    tracemill_probe::request_snapshot();
}
