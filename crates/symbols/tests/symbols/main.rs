//! The crate from outside, on files that the tests compile or construct.
#![allow(clippy::unwrap_used, clippy::cast_possible_truncation)]

mod aarch64;
mod choices;
#[cfg(target_arch = "x86_64")]
mod compiled;
mod damage;
mod image;
mod kernel;
mod root;
mod search;
