//! Takes metadata from a kernel's tracefs, or from a copy of it.

use std::fs;
use std::io::ErrorKind;
use std::path::{Path, PathBuf};

use tracemill_model::ByteOrder;
use tracemill_tracefmt::Format;

use super::{EventSystem, Metadata};
use crate::OpenError;

impl Metadata {
    /// With the formats of all events, this machine's byte order, and no CPUs, options or buffers.
    pub fn of_kernel(tracing: &Path, kallsyms: &Path) -> Result<Self, OpenError> {
        let read = |path: &Path| fs::read(path).map_err(OpenError::of_file(path));
        let read_if_there = |path: PathBuf| match fs::read(&path) {
            Err(error) if error.kind() == ErrorKind::NotFound => Ok(Vec::new()),
            other => other.map_err(OpenError::of_file(&path)),
        };
        let events = tracing.join("events");
        let header_page = read(&events.join("header_page"))?;
        let page = Format::parse("", &header_page);
        let word = page.field("commit").and_then(|commit| u8::try_from(commit.size).ok());
        let size = page.field("data").and_then(|data| data.offset.checked_add(data.size));
        let Some((word, page_size)) = word.zip(size) else {
            let cause = "it does not describe a page. Name the folder of tracefs, or a copy of it";
            return Err(OpenError::Incomplete {
                path: events.join("header_page"),
                cause: cause.into(),
            });
        };
        let order = if cfg!(target_endian = "big") { ByteOrder::Big } else { ByteOrder::Little };
        let mut metadata = Self {
            header_page,
            header_event: read(&events.join("header_event"))?,
            kallsyms: read(kallsyms)?,
            printk_formats: read_if_there(tracing.join("printk_formats"))?,
            cmdlines: read_if_there(tracing.join("saved_cmdlines"))?,
            ..Self::new(order, word, page_size, 0)
        };
        for system in folders_in(&events)? {
            let formats =
                folders_in(&system)?.into_iter().map(|it| read_if_there(it.join("format")));
            let mut formats = formats.collect::<Result<Vec<_>, _>>()?;
            formats.retain(|format| !format.is_empty());
            match &*system.file_name().unwrap_or_default().to_string_lossy() {
                "ftrace" => metadata.ftrace_formats = formats,
                name => metadata.systems.push(EventSystem { name: name.to_owned(), formats }),
            }
        }
        Ok(metadata)
    }
}

fn folders_in(folder: &Path) -> Result<Vec<PathBuf>, OpenError> {
    let paths = fs::read_dir(folder).and_then(|all| all.map(|entry| Ok(entry?.path())).collect());
    let mut paths: Vec<_> = paths.map_err(OpenError::of_file(folder))?;
    paths.retain(|path| path.is_dir());
    paths.sort();
    Ok(paths)
}
