//! The descriptions of pages and events, which both versions store alike.

use tracemill_input::Reader;
use tracemill_model::Fault;
use tracemill_tracefmt::{Format, MAX_FORMAT_SIZE};

use super::Layout;
use super::section::MAX_SECTION_SIZE;

/// An event's id has 16 bits.
const MAX_FORMATS: usize = 1 << 16;

/// Enough for a system's name, its count of formats, and the size of the first.
const SYSTEM_ROOM: u64 = 256;
/// Each can cost the reading of a largest format.
const MOST_FALSE_SIZES: u32 = 100;

pub(crate) struct FormatFile {
    pub system: String,
    pub text: Vec<u8>,
}

impl Layout {
    pub(super) fn read_page_description(&mut self, reader: &mut Reader<'_>) -> Result<(), Fault> {
        self.page_descriptions[0] = labelled_text(reader, "header_page")?.to_vec();
        let page = Format::parse("", &self.page_descriptions[0]);
        let word = page.field("commit").and_then(|commit| u8::try_from(commit.size).ok());
        self.kernel_word = word.filter(|word| matches!(word, 4 | 8));
        self.page_descriptions[1] = labelled_text(reader, "header_event")?.to_vec();
        Ok(())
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

    /// Runs `parse`. If that fails, finds the formats by their looks, and ends after the last.
    pub(super) fn read_formats(
        &mut self,
        reader: &mut Reader<'_>,
        parse: fn(&mut Self, &mut Reader<'_>) -> Result<(), Fault>,
    ) -> Result<(), Fault> {
        let (start, known) = (reader.position, self.formats.len());
        parse(self, reader).inspect_err(|_| {
            self.formats.truncate(known);
            self.salvage_formats(reader, start);
        })
    }

    fn salvage_formats(&mut self, reader: &mut Reader<'_>, start: u64) {
        let (mut system, mut next, mut end) = ("ftrace".to_owned(), start + 8, start);
        let mut false_sizes = 0;
        while self.formats.len() < MAX_FORMATS
            && false_sizes < MOST_FALSE_SIZES
            && let Some(at) = reader.input.find(b"name: ", next, end + MAX_FORMAT_SIZE)
        {
            reader.position = at.saturating_sub(SYSTEM_ROOM).max(end);
            let len = at - reader.position;
            let Ok(before) = reader.bytes(len, len).map(<[u8]>::to_vec) else { break };
            next = at + 1;
            let Some((before, size)) = before.split_last_chunk::<8>() else { continue };
            // A system's first format comes after its name and its count.
            if let [name @ .., 0, _, _, _, _] = before {
                let is_other = |byte: &u8| !(byte.is_ascii_alphanumeric() || b"_-".contains(byte));
                let name = name.rsplit(is_other).next().filter(|name| !name.is_empty());
                system = name.map_or(system, |name| String::from_utf8_lossy(name).into_owned());
            }
            let size = reader.order.read(size);
            let is_one_format = |text: &&[u8]| {
                text.ends_with(b"\n") && memchr::memmem::find_iter(text, b"\nID: ").count() == 1
            };
            if let Some(text) = reader.bytes(size, MAX_FORMAT_SIZE).ok().filter(is_one_format) {
                self.formats.push(FormatFile { system: system.clone(), text: text.to_vec() });
                (next, end) = (at + size, at + size);
            } else if size <= MAX_FORMAT_SIZE {
                false_sizes += 1;
            }
        }
        reader.position = end;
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
