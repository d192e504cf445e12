//! What is worked out from a timeline in one pass.

pub mod check;
pub mod profile;
pub mod rates;
pub mod spans;
pub mod stats;
