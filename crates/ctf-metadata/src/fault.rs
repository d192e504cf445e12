//! What is wrong with the text, and where that is in the file.

use std::collections::BTreeMap;

use crate::packets::Unpacked;
use crate::{Error, MOST_ERRORS};

/// A cause quotes names, which can be of any length.
const LONGEST_CAUSE: usize = 400;

pub type Result<T, E = Fault> = std::result::Result<T, E>;

#[derive(Debug)]
pub struct Fault {
    /// In the text.
    pub at: usize,
    pub cause: String,
    pub is_cut_off: bool,
}

impl Fault {
    pub fn new(at: usize, cause: impl Into<String>) -> Self {
        Self { at, cause: cause.into(), is_cut_off: false }
    }

    pub fn cut_off(at: usize, cause: impl Into<String>) -> Self {
        Self { at, cause: cause.into(), is_cut_off: true }
    }

    /// Says what the fault is a part of.
    pub fn within(self, whole: &str) -> Self {
        Self { cause: format!("{whole}: {}", self.cause), ..self }
    }
}

/// Gives a place to a broken rule.
pub trait At<T> {
    fn at(self, at: usize) -> Result<T>;
}

impl<T> At<T> for Result<T, String> {
    fn at(self, at: usize) -> Result<T> {
        self.map_err(|cause| Fault::new(at, cause))
    }
}

/// The first faults. The cut is kept apart, so that it is reported however many others there are.
#[derive(Default)]
pub struct Faults {
    wrong: Vec<Fault>,
    cut: Option<Fault>,
    /// Where each outermost declaration starts, and whether it is sound.
    pub declarations: BTreeMap<usize, bool>,
}

impl Faults {
    pub fn push(&mut self, fault: Fault) {
        if fault.is_cut_off {
            self.cut.get_or_insert(fault);
        } else if self.wrong.len() < MOST_ERRORS {
            self.wrong.push(fault);
        }
    }

    pub fn is_empty(&self) -> bool {
        self.wrong.is_empty() && self.cut.is_none()
    }

    pub fn into_errors(mut self, unpacked: &Unpacked) -> Vec<Error> {
        // A bad packet is why the text ends early.
        let last = unpacked.error.clone().or_else(|| Some(error(self.cut?, unpacked)));
        self.wrong.truncate(MOST_ERRORS - usize::from(last.is_some()));
        self.wrong.sort_by_key(|fault| fault.at);
        self.wrong.into_iter().map(|fault| error(fault, unpacked)).chain(last).collect()
    }
}

fn error(Fault { at, mut cause, is_cut_off }: Fault, unpacked: &Unpacked) -> Error {
    if cause.len() > LONGEST_CAUSE {
        let start = cause.floor_char_boundary(LONGEST_CAUSE / 2);
        let end = cause.ceil_char_boundary(cause.len() - LONGEST_CAUSE / 2);
        cause.replace_range(start..end, "…");
    }
    let line_and_column = Some(unpacked.line_and_column(at));
    Error { offset: unpacked.file_offset(at), line_and_column, cause, is_cut_off }
}
