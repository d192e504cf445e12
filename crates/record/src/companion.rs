//! Another recorder, which starts and stops with the kernel's.

use std::ffi::OsString;

use crate::{Reason, Status};

pub trait Companion {
    /// For the command's environment.
    fn variables(&self) -> Vec<(OsString, OsString)>;

    /// Is called once the command runs.
    fn start(&self);

    /// A stop condition that it has seen met, or [`Reason::Failure`].
    fn reason(&self) -> Option<Reason>;

    /// Whether it has saved a snapshot of its own accord since the last call.
    fn take_save(&self) -> bool;

    fn save(&self);

    fn status(&self) -> Status;

    /// Returns when its last events are saved.
    fn stop(&self);
}
