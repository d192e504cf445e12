//! The CPUs and threads that events are opened on.

use std::fs;
use std::path::Path;

use tracemill_engine::CpuList;
use tracemill_record::host::threads_of;

use crate::{Error, Plan, Tasks, Warn};

pub(super) struct Target {
    /// Tasks and mappings are tracked on all of these, as a task may map on one and run on another.
    pub online: Vec<u32>,
    /// Those that are sampled.
    pub cpus: Vec<u32>,
    /// `None` stands for all.
    pub threads: Vec<Option<u32>>,
}

impl Target {
    /// `command` is the pid of the one that is held.
    pub fn find(plan: &Plan, command: Option<u32>) -> Result<Self, Error> {
        let online = cpus("online")?;
        let mut threads = match &plan.tasks {
            Tasks::All => vec![None],
            Tasks::Command => vec![command],
            Tasks::Existing { processes, threads } => {
                let is_gone = |id: &&u32| !Path::new(&format!("/proc/{id}")).exists();
                if let Some(id) = processes.iter().chain(threads).find(is_gone) {
                    return Err(Error::new(format!("there is no process or thread {id}")));
                }
                let of_processes = processes.iter().flat_map(|pid| threads_of(*pid));
                of_processes.chain(threads.iter().copied()).map(Some).collect()
            }
        };
        threads.sort_unstable();
        threads.dedup();
        Ok(Self { cpus: choose(&online, plan.cpus.as_ref())?, online, threads })
    }

    /// The kernel does not tell when an event loses its CPU, nor give the CPU back to it.
    pub fn check_cpus(&mut self, warn: Warn<'_>) {
        let Ok(online) = cpus("online") else { return };
        let new = online.iter().filter(|cpu| self.online.binary_search(cpu).is_err());
        for cpu in new {
            warn(&format!("CPU {cpu} has come online, and may be missing from the recording"));
        }
        self.online = online;
    }
}

/// Those that are `online`, or `present`.
pub(super) fn cpus(state: &str) -> Result<Vec<u32>, Error> {
    let path = format!("/sys/devices/system/cpu/{state}");
    let text = fs::read_to_string(&path).map_err(|error| error.to_string());
    let list = text.and_then(|text| text.parse::<CpuList>());
    let list = list.map_err(|cause| Error::new(format!("cannot read {path}: {cause}")))?;
    Ok(list.0.into_iter().flatten().collect())
}

/// A range may span CPUs that are offline, but not be made of them.
fn choose(online: &[u32], wanted: Option<&CpuList>) -> Result<Vec<u32>, Error> {
    let Some(wanted) = wanted else { return Ok(online.to_vec()) };
    match wanted.0.iter().find(|range| !online.iter().any(|cpu| range.contains(cpu))) {
        Some(range) => Err(Error::new(format!(
            "CPU {} is offline, or does not exist. /sys/devices/system/cpu/online lists the others",
            range.start()
        ))),
        None => Ok(online.iter().copied().filter(|cpu| wanted.contains((*cpu).into())).collect()),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn offline_cpus_are_passed_over_unless_they_are_named() {
        let choose = |list: &str| choose(&[0, 1, 3], Some(&list.parse().unwrap()));
        assert_eq!(choose("1-4000000000,1").unwrap(), [1, 3]);
        assert!(choose("0,2").unwrap_err().to_string().starts_with("CPU 2 is offline"));
    }
}
