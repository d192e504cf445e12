//! The descriptions of pages and events, which both versions store alike.

use tracemill_input::Reader;
use tracemill_model::Fault;
use tracemill_tracefmt::Format;

use super::Layout;
use super::section::MAX_SECTION_SIZE;

/// An event's id has 16 bits.
const MAX_FORMATS: usize = 1 << 16;

pub(crate) struct FormatFile {
    pub system: String,
    pub text: Vec<u8>,
}

impl Layout {
    pub(super) fn read_page_description(&mut self, reader: &mut Reader<'_>) -> Result<(), Fault> {
        let page = Format::parse("", labelled_text(reader, "header_page")?);
        let word = page.field("commit").and_then(|commit| u8::try_from(commit.size).ok());
        self.kernel_word = word.filter(|word| matches!(word, 4 | 8));
        labelled_text(reader, "header_event").map(drop)
    }

    pub(super) fn read_ftrace_formats(&mut self, reader: &mut Reader<'_>) -> Result<(), Fault> {
        self.read_system("ftrace", reader)
    }

    pub(super) fn read_event_formats(&mut self, reader: &mut Reader<'_>) -> Result<(), Fault> {
        for _ in 0..checked_count(reader, 0)? {
            let system = reader.name()?;
            self.read_system(&system, reader)?;
        }
        Ok(())
    }

    fn read_system(&mut self, system: &str, reader: &mut Reader<'_>) -> Result<(), Fault> {
        for _ in 0..checked_count(reader, self.formats.len())? {
            let size = reader.number(8)?;
            let text = reader.bytes(size, MAX_SECTION_SIZE / 16)?.to_vec();
            self.formats.push(FormatFile { system: system.to_owned(), text });
        }
        Ok(())
    }
}

fn checked_count(reader: &mut Reader<'_>, so_far: usize) -> Result<u32, Fault> {
    let count = reader.u32()?;
    if (count as usize).saturating_add(so_far) > MAX_FORMATS {
        let cause = format!("a count of {count} makes more than {MAX_FORMATS} event formats");
        return Err(reader.input.damaged(reader.position - 4, cause));
    }
    Ok(count)
}

fn labelled_text<'a>(reader: &'a mut Reader<'_>, label: &str) -> Result<&'a [u8], Fault> {
    let offset = reader.position;
    if reader.name()? != label {
        return Err(reader.input.damaged(offset, format!("`{label}` is missing")));
    }
    let size = reader.number(8)?;
    reader.bytes(size, 1 << 16)
}
