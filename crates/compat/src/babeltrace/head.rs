//! What stands between an event's time and its fields. It is the same for all events of a type.

use tracemill_ctf::metadata::{EnvironmentValue, EventClass};
use tracemill_model::Text;

use super::flags::Column;
use super::style::Style;
use super::traces::Trace;

const LOG_LEVELS: [&str; 15] = [
    "EMERG",
    "ALERT",
    "CRIT",
    "ERR",
    "WARNING",
    "NOTICE",
    "INFO",
    "DEBUG_SYSTEM",
    "DEBUG_PROGRAM",
    "DEBUG_PROCESS",
    "DEBUG_MODULE",
    "DEBUG_UNIT",
    "DEBUG_FUNCTION",
    "DEBUG_LINE",
    "DEBUG",
];

pub(super) struct Head<'a> {
    pub style: Style,
    pub columns: &'a [Column],
    pub shows_names: bool,
}

impl Head<'_> {
    pub fn write(&self, trace: &Trace, event: &EventClass, follows_time: bool, out: &mut Text) {
        let shows_trace = self.columns.contains(&Column::Trace);
        let details = self.details(trace, event);
        if self.shows_names {
            // Without a time before them, babeltrace runs the columns together.
            let name = |name, out: &mut Text| {
                out.put_prefix(b", ", if follows_time { 2 } else { 0 });
                self.style.label(self.style.palette.bold, name, out);
            };
            if shows_trace {
                name("trace", out);
                self.style.plain(&trace.name, out);
                out.extend(b", ");
            }
            for (column, text) in details {
                name(column, out);
                self.style.plain(text, out);
            }
            name("name", out);
        } else {
            if shows_trace {
                self.style.plain(&trace.name, out);
            }
            let texts: Vec<_> = details.map(|(_, text)| text).collect();
            self.style.plain(texts.join(":"), out);
            out.put_prefix(b" ", usize::from(!texts.is_empty()));
        }
        match &event.name {
            Some(name) => self.style.painted(self.style.palette.event_name, name, out),
            None => self.style.painted(self.style.palette.unknown, "<unknown>", out),
        }
        out.extend(if self.shows_names { b", " } else { b": " });
    }

    /// The name and text of each chosen column that the metadata has a value for.
    fn details(
        &self,
        trace: &Trace,
        event: &EventClass,
    ) -> impl Iterator<Item = (&'static str, String)> {
        let environment = |key| {
            trace.source.class().environment.get(key).map(|value| match value {
                EnvironmentValue::Integer(number) => number.to_string(),
                EnvironmentValue::Text(text) => text.clone(),
            })
        };
        let log_level =
            |level| Some(format!("TRACE_{} ({level})", LOG_LEVELS.get(usize::from(level))?));
        [
            (Column::Hostname, "trace:hostname", environment("hostname")),
            (Column::Domain, "trace:domain", environment("domain")),
            (Column::Procname, "trace:procname", environment("procname")),
            (Column::Vpid, "trace:vpid", environment("vpid").map(|vpid| format!("({vpid})"))),
            (Column::Loglevel, "loglevel", event.log_level.and_then(log_level)),
            (Column::Emf, "model.emf.uri", event.emf_uri.clone()),
        ]
        .into_iter()
        .filter(|(column, ..)| self.columns.contains(column))
        .filter_map(|(_, name, text)| Some((name, text?)))
    }
}
