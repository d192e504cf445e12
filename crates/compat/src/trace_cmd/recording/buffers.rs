//! `trace-cmd stop`, `extract` and `reset`, which work on buffers that exist.

use clap::Args;
use tracemill_record::tracefs::Tracefs;
use tracemill_record::{Destination, Error, Extraction, Warn, control};

use super::ordered::{Ordered, Table};
use super::record::FileFlags;

#[derive(Args)]
struct Buffers {
    /// This instance, and not the top buffer
    #[arg(short = 'B', value_name = "NAME")]
    names: Vec<String>,
    /// All instances, and not the top buffer
    #[arg(short = 'a')]
    has_all: bool,
    /// The top buffer too
    #[arg(short = 't')]
    has_top: bool,
}

impl Buffers {
    /// The top buffer has no name, and comes first.
    fn names(&self, top: &Tracefs) -> Result<Vec<String>, Error> {
        let mut names = if self.has_all { top.folders("instances")? } else { Vec::new() };
        names.extend_from_slice(&self.names);
        names.extend((self.has_top || (!self.has_all && names.is_empty())).then(String::new));
        names.sort();
        names.dedup();
        Ok(names)
    }
}

#[derive(Args)]
pub struct StopFlags {
    #[command(flatten)]
    buffers: Buffers,
}

impl StopFlags {
    pub fn run(&self) -> Result<(), Error> {
        let top = Tracefs::find()?;
        let names = self.buffers.names(&top)?;
        let buffers = names.iter().map(|name| top.existing(name)).collect::<Result<Vec<_>, _>>()?;
        buffers.iter().try_for_each(|buffer| buffer.write("tracing_on", "0"))
    }
}

#[derive(Args)]
#[command(args_override_self = true)]
pub struct ExtractFlags {
    #[command(flatten)]
    buffers: Buffers,
    /// Take each buffer's snapshot
    #[arg(short = 's')]
    is_snapshot: bool,
    #[command(flatten)]
    file: FileFlags,
    /// Keep the instances, as tracemill always does
    #[arg(short = 'k')]
    _keeps: bool,
}

impl ExtractFlags {
    pub fn is_quiet(&self) -> bool {
        self.file.quiet
    }

    pub fn destination(&self) -> Result<Destination, Error> {
        self.file.destination()
    }

    pub fn extraction(&self) -> Result<Extraction, Error> {
        let buffers = self.buffers.names(&Tracefs::find()?)?;
        Ok(Extraction { buffers, is_snapshot: self.is_snapshot, saves_date: self.file.date })
    }
}

#[derive(Args)]
pub struct ResetFlags {
    #[command(flatten)]
    flags: Ordered<ForReset>,
}

struct ForReset;

impl Table for ForReset {
    const FLAGS: &[(&str, &str, &str)] = &[
        ("B", "NAME", "This instance, and not the top buffer"),
        ("a", "", "All instances, and not the top buffer"),
        ("t", "", "The top buffer too"),
        ("b", "KB", "Give the buffers before it this size for each CPU"),
        ("d", "", "Remove the instances before it"),
    ];
}

#[derive(Debug, Default, PartialEq, Eq)]
pub(super) struct Reset {
    /// `None` is every instance, and the empty name the top buffer.
    pub name: Option<String>,
    pub size: Option<u64>,
    pub removes: bool,
}

impl ResetFlags {
    pub(super) fn resets(&self) -> Result<Vec<Reset>, Error> {
        let of = |name| Reset { name, ..Reset::default() };
        let names_first = self.flags.0.first().is_some_and(|flag| "Bat".contains(flag.name));
        let mut resets = Vec::from_iter((!names_first).then(|| of(Some(String::new()))));
        for flag in &self.flags.0 {
            match (flag.name, resets.last_mut()) {
                ("b", Some(last)) => last.size = Some(flag.kilobytes()?),
                ("d", Some(last)) if last.name.as_deref() != Some("") => last.removes = true,
                ("d", _) => {
                    return Err(Error::new(
                        "the top buffer cannot be removed; put -d after -B or -a",
                    ));
                }
                (name, _) => resets.push(of((name != "a").then(|| flag.value.clone()))),
            }
        }
        Ok(resets)
    }

    /// A buffer that cannot be reset does not keep the others from it.
    pub fn run(&self, warn: Warn) -> Result<(), Error> {
        let (resets, top) = (self.resets()?, Tracefs::find()?);
        control::clean_up(&top, warn);
        let (mut outcome, mut has_top) = (Ok(()), false);
        for Reset { name, size, removes } in resets {
            for name in name.map_or_else(|| top.folders("instances"), |name| Ok(vec![name]))? {
                let reset = top.existing(&name).and_then(|buffer| {
                    control::reset_fully(&buffer, size)?;
                    if removes { control::remove(&buffer) } else { Ok(()) }
                });
                has_top |= name.is_empty() && reset.is_ok();
                outcome = outcome.and(reset);
            }
        }
        if has_top && top.has("dynamic_events") && top.write("dynamic_events", "").is_err() {
            warn("probes that are in use elsewhere are left in dynamic_events");
        }
        outcome
    }
}
