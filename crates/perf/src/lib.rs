//! Reads perf.data, as perf and Android's simpleperf write it.
//!
//! The records of all CPUs share one file, and what a sample means depends on the records before it,
//! whichever CPU wrote them. So a recording is one stream. Its [`Feed`]s give records in the order of
//! the files, the `intake` and the `sorter` put them in order of time,
//! and the `cursor` follows tasks and mappings, to
//! give each sample a payload that needs no state: see [`Sample`].

mod attr;
mod bytes;
mod catalog;
pub mod copy;
mod cursor;
mod description;
mod error;
pub mod feature;
mod feed;
mod fields;
mod header;
pub mod inject;
mod intake;
mod loss;
mod machine;
mod names;
mod overwrite;
mod payload;
pub mod record;
mod rounds;
mod sample;
mod side_band;
mod simple;
mod simpleperf;
mod sorter;
mod space;
mod stack;
mod stored;
mod trace;
mod tracing_data;
mod walk;
pub mod write;

pub use attr::{Attr, Attrs, attr_flag, sample_bit};
pub use bytes::Bytes;
pub use catalog::Subject;
pub use description::{Description, RecordedBuildId};
pub use error::OpenError;
pub use feed::{Feed, Run};
pub use header::{Header, has_magic};
pub use payload::{Layout, Slot};
pub use sample::{Branch, Location, Sample};
pub use stored::{SampleId, StoredSample};
pub use trace::{PerfData, Settings, Tally};
