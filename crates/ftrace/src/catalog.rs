//! The trace's event types. Opening reads their names and ids; the rest is parsed on first use.

use std::sync::{Arc, OnceLock};

use tracemill_model::{EventName, EventType, Stub, TypeId};
use tracemill_tracefmt::{
    Format, Kernel, Storage, event_type, name_and_id, undescribed_event_type,
};

use crate::layout::FormatFile;
use crate::page::TypeTable;
use crate::text_cursor::BLANK_HEADER;

pub(crate) struct Catalog {
    pub kernel: Arc<Kernel>,
    pub names: Vec<EventName>,
    pub types: TypeTable,
    /// The type of a latency recording's lines.
    pub text_line: TypeId,
    /// The file's own, and then the one for lines of text.
    formats: Vec<FormatFile>,
    parsed: Vec<OnceLock<EventType>>,
}

impl Catalog {
    pub fn new(mut formats: Vec<FormatFile>, kernel: Arc<Kernel>) -> Self {
        let id_of = |index: usize| TypeId(u32::try_from(index).unwrap_or(u32::MAX - 1));
        let text_line = id_of(formats.len());
        let text = format!(
            "name: text\nfield:char line[]; offset:{}; size:0;\nprint fmt: \"%s\", REC->line",
            BLANK_HEADER.len()
        );
        formats.push(FormatFile { system: "latency".to_owned(), text: text.into_bytes() });

        let undescribed = id_of(formats.len());
        let (mut names, mut by_id) = (Vec::new(), Vec::new());
        for (index, format) in formats.iter().enumerate() {
            let (name, id) = name_and_id(&format.text);
            names.push(EventName {
                system: format.system.clone(),
                name: name.unwrap_or("unnamed").to_owned(),
            });
            if let Some(id) = id.and_then(|id| u16::try_from(id).ok()).map(usize::from) {
                by_id.resize(by_id.len().max(id + 1), undescribed);
                by_id[id] = id_of(index).min(by_id[id]);
            }
        }
        names.push(EventName { system: "unknown".to_owned(), name: "unknown".to_owned() });
        let parsed = names.iter().map(|_| OnceLock::new()).collect();
        Self { kernel, names, types: TypeTable { by_id, undescribed }, text_line, formats, parsed }
    }

    /// The formats that the file holds; their indexes are their types' ids.
    pub fn files(&self) -> &[FormatFile] {
        &self.formats[..self.text_line.index()]
    }

    pub fn format(&self, id: TypeId) -> Option<Format> {
        self.formats.get(id.index()).map(|file| Format::parse(&file.system, &file.text))
    }

    pub fn event_type(&self, id: TypeId) -> &EventType {
        self.parsed[id.index()].get_or_init(|| match self.format(id) {
            Some(format) => event_type(format, &self.kernel),
            None => undescribed_event_type(&self.kernel),
        })
    }

    /// Whether an event has a size that its format allows. This is slow, and for damaged pages.
    pub fn fits(&self, stub: &Stub) -> bool {
        /// The padding of a structure, and then of a record.
        const SLACK: u64 = 16;
        let Some(format) = self.format(stub.type_id) else { return false };
        let (mut least, mut is_fixed) = (0, format.system != "ftrace");
        for field in format.common_fields.iter().chain(&format.fields) {
            let may_be_short = format.system == "ftrace" && field.storage != Storage::Scalar;
            least = least.max(
                u64::from(field.offset) + u64::from(if may_be_short { 0 } else { field.size }),
            );
            is_fixed &= field.size > 0 && !matches!(field.storage, Storage::Located { .. });
        }
        u64::from(stub.len).checked_sub(least).is_some_and(|more| more < SLACK || !is_fixed)
    }
}
