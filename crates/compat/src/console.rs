//! What a stand-in needs of the program that runs it.

use std::num::NonZeroUsize;

pub struct Console<'a> {
    pub threads: NonZeroUsize,
    /// Control characters are escaped only for a terminal; anywhere else the bytes are the other tool's.
    pub is_terminal: bool,
    pub warn: &'a (dyn Fn(&str) + Sync),
    /// Is told how many bytes there are to read.
    pub start: &'a (dyn Fn(u64) + Sync),
    pub progress: &'a (dyn Fn(u64) + Sync),
}
