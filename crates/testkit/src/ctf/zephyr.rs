//! A trace as Zephyr writes it: one stream, no packets, no clock, and times of 32 bits.

use std::path::Path;
use std::{fs, io};

use super::metadata::{TYPES, event_classes};
use super::{Record, Shape};

pub const STREAM: &str = "channel0_0";

pub fn metadata() -> String {
    format!(
        "{TYPES}
trace {{ major = 1; minor = 8; byte_order = le; }};
stream {{ event.header := struct {{ u32 timestamp; u8 id; }}; }};
{}",
        event_classes("", false)
    )
}

/// It has no way to tell of a loss.
pub fn stream(records: &[Record]) -> Vec<u8> {
    let (shape, mut bytes) = (Shape::SMALL, Vec::new());
    for record in records {
        if let Record::Event { time, event, .. } = record {
            shape.put(*time, 4, &mut bytes);
            shape.put(event.id(), 1, &mut bytes);
            event.put_fields(shape, &mut bytes);
        }
    }
    bytes
}

pub fn write(folder: &Path, records: &[Record]) -> io::Result<()> {
    fs::create_dir_all(folder)?;
    fs::write(folder.join("metadata"), metadata())?;
    fs::write(folder.join(STREAM), stream(records))
}
