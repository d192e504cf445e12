//! Helpers that belong to one subsystem or driver.

use super::Helper;

pub(super) const HELPERS: &[&[Helper]] = &[];
