//! Events, gaps and spans as Arrow record batches.
//!
//! The serial step only sorts events by table, as bytes. When a table has enough, they become a
//! [`Group`], which any thread can turn into columns.

mod catalog;
mod cells;
mod events;
mod fields;
mod gaps;
mod gather;
mod group;
mod part;
mod rows;
mod shape;
mod spans;
mod spill;
mod tabulate;
mod times;

pub use catalog::{Catalog, Table};
pub use group::Group;
pub use part::{Part, survey};
pub use tabulate::{Summary, Tabulation};

pub type Error = Box<dyn std::error::Error + Send + Sync>;
