//! `trace-cmd list`.

use clap::Args;
use regex::bytes::Regex;
use tracemill_record::Error;
use tracemill_record::events::Catalog;
use tracemill_record::tracefs::{Tracefs, event_file};

use crate::trace_cmd::posix_regex;

const COMPRESSIONS: &str = "Supported compression algorithms:\n\tzstd\n\tzlib\n";

#[derive(Args)]
pub struct ListFlags {
    /// The events, or those that a regular expression finds
    #[arg(short, value_name = "REGEX", num_args = 0..=1, default_missing_value = "")]
    events: Option<String>,
    /// With -e, each event's format
    #[arg(short = 'F', requires = "events")]
    has_formats: bool,
    /// With -F, also how it is printed
    #[arg(long, requires = "has_formats")]
    full: bool,
    /// With -e, each event's filter
    #[arg(short = 'l', requires = "events")]
    has_filters: bool,
    /// With -e, each event's triggers
    #[arg(short = 'R', requires = "events")]
    has_triggers: bool,
    /// The systems of events
    #[arg(short)]
    systems: bool,
    /// The tracers
    #[arg(short, short_alias = 'p')]
    tracers: bool,
    /// The kernel's options
    #[arg(short)]
    options: bool,
    /// The functions that can be traced, or those that a regular expression finds
    #[arg(short, value_name = "REGEX", num_args = 0..=1, default_missing_value = "")]
    functions: Option<String>,
    /// The instances
    #[arg(short = 'B')]
    buffers: bool,
    /// The clocks
    #[arg(short = 'C')]
    clocks: bool,
    /// The compressions
    #[arg(short = 'c')]
    compressions: bool,

    #[arg(id = "-P", short = 'P', hide = true)]
    plugins: bool,
    #[arg(id = "-O", short = 'O', hide = true)]
    plugin_options: bool,
}

impl ListFlags {
    pub fn text(&self) -> Result<String, Error> {
        // Only the compressions need no kernel.
        let top = Tracefs::find();
        let top = || top.as_ref().map_err(Error::clone);
        let file = |name| top()?.text(name);
        let systems = || Ok::<_, Error>(lines(top()?.folders("events")?) + "\n");
        let parts = [
            self.events.as_deref().map(|pattern| self.events(top()?, pattern)),
            self.tracers.then(|| file("available_tracers")),
            self.options.then(|| options(top()?)),
            self.functions.as_deref().map(|pattern| functions(top()?, pattern)),
            self.buffers.then(|| instances(top()?)),
            self.clocks.then(|| file("trace_clock")),
            self.systems.then(systems),
            self.compressions.then(|| Ok(COMPRESSIONS.to_owned())),
        ];
        if parts.iter().any(Option::is_some) {
            return parts.into_iter().flatten().collect();
        }
        Ok(format!(
            "event systems:\n{}events:\n{}\ntracers:\n{}\noptions:\n{}{COMPRESSIONS}",
            systems()?,
            file("available_events")?,
            file("available_tracers")?,
            options(top()?)?
        ))
    }

    fn events(&self, top: &Tracefs, pattern: &str) -> Result<String, Error> {
        let (system, name) = pattern.split_once(':').unwrap_or((pattern, pattern));
        let (system, name, needs_both) = (regex(system)?, regex(name)?, pattern.contains(':'));
        let mut text = String::new();
        for event in Catalog::read(top)?.events {
            let fits =
                [system.is_match(event.system.as_bytes()), name.is_match(event.name.as_bytes())];
            if fits == [false; 2] || (needs_both && fits != [true; 2]) {
                continue;
            }
            let file = |name| top.text(&event_file(&event, name));
            if self.has_formats {
                let format = file("format")?;
                let end = format.find("print fmt:").filter(|_| !self.full).unwrap_or(format.len());
                text += &format!("system: {}\n{}", event.system, &format[..end]);
            } else if self.has_filters || self.has_triggers {
                let name = if self.has_filters { "filter" } else { "trigger" };
                text += &format!("{event}\n{}\n", file(name)?);
            } else {
                text += &format!("{event}\n");
            }
        }
        Ok(text)
    }
}

fn functions(top: &Tracefs, pattern: &str) -> Result<String, Error> {
    let (regex, all) = (regex(pattern)?, top.text("available_filter_functions")?);
    Ok(lines(all.lines().filter(|line| {
        let name = line.split(' ').next().unwrap_or_default();
        regex.is_match(name.as_bytes())
    })))
}

fn options(top: &Tracefs) -> Result<String, Error> {
    let names = top.files("options")?.into_iter();
    Ok(lines(names.map(|name| match top.is_on(&format!("options/{name}")) {
        true => name,
        false => format!("no{name}"),
    })))
}

fn instances(top: &Tracefs) -> Result<String, Error> {
    let names = top.folders("instances")?;
    Ok(if names.is_empty() { lines(["No buffer instances defined"]) } else { lines(names) })
}

fn regex(pattern: &str) -> Result<Regex, Error> {
    posix_regex::compile(pattern).map_err(Error::new)
}

fn lines(names: impl IntoIterator<Item: AsRef<str>>) -> String {
    names.into_iter().fold(String::new(), |text, name| text + name.as_ref() + "\n")
}
