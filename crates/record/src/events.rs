//! The running kernel's events, by name or glob.

use std::collections::BTreeSet;
use std::fs;
use std::path::Path;

use globset::{Glob, GlobMatcher};
use tracemill_engine::did_you_mean;
use tracemill_model::{EventName, printable};

use crate::Error;
use crate::tracefs::Tracefs;

pub struct Catalog {
    /// In the kernel's order.
    pub events: Vec<EventName>,
}

impl Catalog {
    pub fn read(top: &Tracefs) -> Result<Self, Error> {
        Ok(Self::parse(&top.text("available_events")?))
    }

    /// Lines of `system:name`.
    pub fn parse(text: &str) -> Self {
        let names = text.lines().filter_map(|line| line.split_once(':'));
        let name = |(system, name): (&str, &str)| EventName {
            system: system.to_owned(),
            name: name.to_owned(),
        };
        Self { events: names.map(name).collect() }
    }

    /// The events whose `system:name`, `system/name`, system or name fits a glob. There may be none.
    pub fn find(&self, pattern: &str) -> Result<Vec<EventName>, Error> {
        let events = self.events.iter();
        Ok(match pattern.trim().split_once([':', '/']) {
            Some((system, name)) => {
                let (system, name) = (glob(system)?, glob(name)?);
                let fits = |event: &&EventName| {
                    system.is_match(&event.system) && name.is_match(&event.name)
                };
                events.filter(fits).cloned().collect()
            }
            None if pattern.trim().is_empty() => Vec::new(),
            None => {
                let either = glob(pattern.trim())?;
                let fits = |event: &&EventName| {
                    either.is_match(&event.system) || either.is_match(&event.name)
                };
                events.filter(fits).cloned().collect()
            }
        })
    }

    /// As [`find`](Self::find), but that none is an error with advice.
    pub fn matching(&self, pattern: &str) -> Result<Vec<EventName>, Error> {
        let found = self.find(pattern)?;
        if !found.is_empty() {
            return Ok(found);
        }
        let release = rustix::system::uname().release().to_string_lossy().into_owned();
        let modules = fs::read_to_string(format!("/lib/modules/{release}/modules.dep"));
        let is_loaded = |module: &str| Path::new("/sys/module").join(module).exists();
        let advice = self.advice(pattern, &modules.unwrap_or_default(), is_loaded);
        Err(Error::new(format!("this kernel has no event `{}`. {advice}", printable(pattern))))
    }

    /// `modules` is the text of `modules.dep`.
    fn advice(&self, pattern: &str, modules: &str, is_loaded: impl Fn(&str) -> bool) -> String {
        let pattern = pattern.trim().replace('/', ":");
        let (system, name) = pattern.split_once(':').unwrap_or_default();
        let is_known_system = self.events.iter().any(|event| event.system == system);
        let near = if name.is_empty() || name == "*" {
            let word = if system.is_empty() { &pattern } else { system };
            did_you_mean(word, self.events.iter().flat_map(|event| [&event.system, &event.name]))
        } else {
            let elsewhere = self.events.iter().find(|event| event.name == name);
            let elsewhere = elsewhere.map(|event| format!("Did you mean `{event}`?"));
            elsewhere
                .or_else(|| did_you_mean(&pattern, self.events.iter().map(ToString::to_string)))
        };
        let module = likely_module(&pattern, modules).filter(|module| !is_loaded(module));
        let module = module.filter(|_| !is_known_system).map(|module| {
            format!("The module {module} is not loaded; if the event is its own: modprobe {module}")
        });
        match (near, module) {
            (Some(near), Some(module)) => format!("{near} {module}"),
            (near, module) => {
                near.or(module).unwrap_or("`tracemill list` shows those that it has".to_owned())
            }
        }
    }
}

/// The functions that can be traced and fit one of the globs, or all. A module's have its name.
pub fn functions(top: &Tracefs, globs: &[String]) -> Result<Vec<String>, Error> {
    let globs = globs.iter().map(|text| glob(text)).collect::<Result<Vec<_>, _>>()?;
    let fits = |line: &&str| {
        let name = line.split(' ').next().unwrap_or_default();
        let is_named = !name.starts_with("__ftrace_invalid_address");
        is_named && (globs.is_empty() || globs.iter().any(|glob| glob.is_match(name)))
    };
    let text = top.text("available_filter_functions")?;
    let names: BTreeSet<_> = text.lines().filter(fits).collect();
    Ok(names.into_iter().map(str::to_owned).collect())
}

fn glob(text: &str) -> Result<GlobMatcher, Error> {
    let glob = Glob::new(if text.is_empty() { "*" } else { text });
    glob.map(|glob| glob.compile_matcher()).map_err(|error| Error::new(error.to_string()))
}

/// Events and their systems are mostly named after their module: `kvm_exit`, `kvmmmu`.
fn likely_module(pattern: &str, modules: &str) -> Option<String> {
    let names = modules.lines().filter_map(|line| {
        let file = line.split_once(':')?.0.rsplit('/').next()?;
        Some(file.split_once(".ko")?.0.replace('-', "_"))
    });
    let pattern = pattern.trim_start_matches(['*', ':']);
    names.filter(|name| name.len() > 2 && pattern.starts_with(name)).max_by_key(String::len)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn catalog() -> Catalog {
        Catalog::parse("sched:sched_switch\nsched:sched_waking\nirq:softirq_entry\ntask:sched\n")
    }

    #[test]
    fn a_glob_fits_either_part_or_both() {
        let count = |pattern| catalog().find(pattern).unwrap().len();
        let patterns = ["sched", "sched/*", "sched:", ":sched", "*:s*ing", "*", "irq:sched*", ""];
        assert_eq!(patterns.map(count), [3, 2, 2, 1, 1, 4, 0, 0]);
    }

    #[test]
    fn a_missing_event_gets_a_near_name_or_its_module() {
        let modules = "kernel/arch/x86/kvm/kvm.ko.xz: x.ko\nkernel/arch/x86/kvm/kvm-amd.ko:\n";
        let advice = |pattern| catalog().advice(pattern, modules, |_| false);
        assert_eq!(advice("sched/sched_swich"), "Did you mean `sched:sched_switch`?");
        assert_eq!(advice("shed:*"), "Did you mean `sched`?");
        assert_eq!(advice("irq:sched_waking"), "Did you mean `sched:sched_waking`?");
        for pattern in ["kvmmmu/*", "kvm_exit", "kvm:kvm_exit"] {
            assert!(advice(pattern).ends_with("modprobe kvm"), "{pattern}");
        }
        assert!(catalog().advice("kvm_exit", modules, |_| true).contains("tracemill list"));
    }
}
