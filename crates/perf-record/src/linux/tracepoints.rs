//! Tracepoints: their numbers, and the copy of their formats that a recording holds.

use std::collections::{BTreeMap, BTreeSet};

use rustix::io::Errno;
use tracemill_model::{ByteOrder, EventName};
use tracemill_perf::Attr;
use tracemill_perf::write::Encoder;
use tracemill_record::events::Catalog;
use tracemill_record::tracefs::{Tracefs, event_file};

use super::{ORDER, encoder};
use crate::{Error, Event, Source, Warn};

pub(super) struct Tracepoints {
    top: Tracefs,
    /// The names of those in use, by their system.
    used: BTreeMap<String, BTreeSet<String>>,
}

impl Tracepoints {
    pub fn new(top: Tracefs) -> Self {
        Self { top, used: BTreeMap::new() }
    }

    /// Puts an event with a number in the place of each tracepoint that a glob fits.
    pub fn resolve(&mut self, events: &[Event]) -> Result<Vec<Event>, Error> {
        let mut resolved = Vec::new();
        for event in events {
            if event.source != Source::Tracepoints {
                resolved.push(event.clone());
                continue;
            }
            // The kernel's list lacks the tracers' own events, which perf can sample all the same.
            let exact = name_of(event);
            let names = match self.id(&exact) {
                Err(error) if error.errno() == Some(Errno::NOENT) => {
                    Catalog::read(&self.top)?.matching(&event.name)?
                }
                _ => vec![exact],
            };
            for name in names {
                let source = Source::Numbered { kind: Attr::TRACEPOINT, config: self.id(&name)? };
                resolved.push(Event { name: name.to_string(), source, ..event.clone() });
                self.used.entry(name.system).or_default().insert(name.name);
            }
        }
        Ok(resolved)
    }

    fn id(&self, name: &EventName) -> Result<u64, Error> {
        let file = event_file(name, "id");
        let id = self.top.text(&file)?.trim().parse();
        id.map_err(|_| Error::new(format!("{} holds no number", self.top.path(&file).display())))
    }

    /// The feature section. Formats are copied as they are.
    pub fn tracing_data(&self, warn: Warn<'_>) -> Vec<u8> {
        let read = |file: &str| {
            let consequence = |error| warn(&format!("{error}. Some events may not be decoded"));
            self.top.read(file).map_err(consequence).ok()
        };
        let sized = |out: Encoder, bytes: &[u8]| out.u64s(&[bytes.len() as u64]).raw(bytes);
        let formats = |out: Encoder, system: &str| {
            let names = self.used.get(system).into_iter().flatten();
            let texts: Vec<_> =
                names.filter_map(|name| read(&format!("events/{system}/{name}/format"))).collect();
            texts.iter().fold(out.count(texts.len()), |out, text| sized(out, text))
        };
        let machine = [(ORDER == ByteOrder::Big).into(), size_of::<usize>().to_le_bytes()[0]];
        let mut out = encoder().raw(b"\x17\x08\x44tracing0.6\0").raw(&machine);
        out = out.count(rustix::param::page_size());
        for header in ["header_page", "header_event"] {
            let text = read(&format!("events/{header}")).unwrap_or_default();
            out = sized(out.raw(header.as_bytes()).raw(&[0]), &text);
        }
        let systems = self.used.keys().filter(|system| *system != "ftrace");
        out = formats(out, "ftrace").count(systems.clone().count());
        out =
            systems.fold(out, |out, system| formats(out.raw(system.as_bytes()).raw(&[0]), system));
        // The sections for the kernel's symbols and the names of tasks stay empty.
        let strings = read("printk_formats").unwrap_or_default();
        out.count(0).count(strings.len()).raw(&strings).u64s(&[0]).bytes
    }
}

pub(super) fn name_of(event: &Event) -> EventName {
    let (system, name) = event.name.split_once(':').unwrap_or_default();
    EventName { system: system.to_owned(), name: name.to_owned() }
}

#[cfg(test)]
mod tests {
    use std::fs;

    use super::*;

    #[test]
    fn the_id_file_alone_opens_a_tracepoint_and_its_format_is_only_copied() {
        let folder = tempfile::tempdir().unwrap();
        let top = Tracefs::at(folder.path());
        for (name, id) in [("a/one", "7\n"), ("a/two", "8\n"), ("ftrace/print", "5\n")] {
            fs::create_dir_all(top.path(&format!("events/{name}"))).unwrap();
            fs::write(top.path(&format!("events/{name}/id")), id).unwrap();
        }
        fs::write(top.path("events/a/one/format"), "ID: 99 {{ no format").unwrap();
        fs::write(top.path("available_events"), "a:one\na:two\n").unwrap();
        let mut tracepoints = Tracepoints::new(top);
        let event = |name: &str| Event {
            name: name.to_owned(),
            source: Source::Tracepoints,
            ..Event::default()
        };
        let found = tracepoints.resolve(&[event("a:*"), event("ftrace:print")]).unwrap();
        let found: Vec<_> = found.iter().map(|event| (&*event.name, event.source)).collect();
        let id = |config| Source::Numbered { kind: Attr::TRACEPOINT, config };
        assert_eq!(found, [("a:one", id(7)), ("a:two", id(8)), ("ftrace:print", id(5))]);
        let missing = tracepoints.resolve(&[event("a:onne")]).unwrap_err().to_string();
        assert!(missing.contains("Did you mean `a:one`?"), "{missing}");
        let data = tracepoints.tracing_data(&|_| {});
        assert!(String::from_utf8_lossy(&data).contains("ID: 99 {{ no format"));
    }
}
