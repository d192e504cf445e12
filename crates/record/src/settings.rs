//! A buffer's files other than those of its events.

use tracemill_engine::{CpuList, did_you_mean};
use tracemill_model::printable;

use crate::journal::Journal;
use crate::plan::{BufferPlan, Place};
use crate::tracefs::Tracefs;
use crate::{Error, Warn, host};

/// The default for each CPU lies between the kernel's own and this, by the machine's memory.
const USUAL_SIZES: (u64, u64) = (1408 << 10, 4 << 20);
/// With fewer than this, the kernel forgets the names of short tasks before they are asked for.
const FEW_TASK_NAMES: u32 = 1024;

pub(crate) struct Settings<'a> {
    pub top: &'a Tracefs,
    pub buffer: &'a Tracefs,
    pub journal: &'a mut Journal,
    pub warn: Warn,
}

impl Settings<'_> {
    /// Size, clock, CPUs and options.
    pub fn shape(&mut self, wish: &BufferPlan) -> Result<(), Error> {
        let cpus = self.buffer.cpus()?;
        let is_private = wish.place == Place::Private;
        if let Some(clock) = wish.clock.as_deref().or(is_private.then_some("mono")) {
            check_choice(self.buffer, "trace_clock", "clock", clock)?;
            self.set("trace_clock", clock)?;
        }
        let all = is_private.then(|| CpuList(cpus.iter().map(|&cpu| cpu..=cpu).collect()));
        if let Some(list) = wish.cpus.as_ref().or(all.as_ref()) {
            self.set("tracing_cpumask", &mask(list, &cpus)?)?;
        }
        if let Some(size) = wish.sub_buffer_size {
            if !self.buffer.has("buffer_subbuf_size_kb") {
                return Err(Error::new("a sub-buffer is one page on kernels before Linux 6.8"));
            }
            self.set("buffer_subbuf_size_kb", &size.div_ceil(1024).to_string())?;
        }
        let (memory, count) = (host::available_memory(), cpus.len().max(1) as u64);
        let usual = (memory.unwrap_or(0) / 64 / count).clamp(USUAL_SIZES.0, USUAL_SIZES.1);
        if let Some(size) = wish.size.or(is_private.then_some(usual)) {
            check_memory(size, count, memory)?;
            self.set("buffer_size_kb", &size.div_ceil(1024).to_string())?;
        }
        // Only overwriting marks the place of a loss. An instance starts with the top's options.
        let usual = [("overwrite", true), ("markers", true)];
        let stacks = [("stacktrace", false), ("userstacktrace", false)];
        for (name, is_on) in usual.into_iter().chain(stacks).filter(|_| is_private) {
            if self.buffer.has(&format!("options/{name}")) {
                self.option(name, is_on)?;
            }
        }
        wish.options.iter().try_for_each(|(name, is_on)| self.option(name, *is_on))
    }

    /// Sizes the kernel's table of names, which all buffers share.
    pub fn task_names(&mut self, wish: Option<u32>) {
        let size = self.top.text("saved_cmdlines_size").unwrap_or_default();
        let is_small = size.trim().parse().is_ok_and(|size: u32| size < FEW_TASK_NAMES);
        if let Some(size) = wish.or(is_small.then_some(8 * FEW_TASK_NAMES))
            && let Err(error) = self.journal.set(self.top, "saved_cmdlines_size", &size.to_string())
        {
            (self.warn)(&error.to_string());
        }
    }

    /// `list` is `pid` or `notrace_pid`. `applies` says whether to events, and whether to the tracer.
    pub fn pids(
        &mut self,
        list: &str,
        pids: &[u32],
        has_children: bool,
        applies: [bool; 2],
    ) -> Result<(), Error> {
        let text = pids.iter().map(u32::to_string).collect::<Vec<_>>().join("\n");
        let kinds = [("event", "event-fork"), ("ftrace", "function-fork")];
        for ((kind, option), _) in kinds.into_iter().zip(applies).filter(|(_, applies)| *applies) {
            let file = format!("set_{kind}_{list}");
            if !pids.is_empty() {
                self.option(option, has_children)?;
            }
            if !pids.is_empty() || self.buffer.has(&file) {
                self.set(&file, &text)?;
            }
        }
        Ok(())
    }

    /// Its filters go first, so that it never runs on all functions.
    pub fn tracer(&mut self, wish: &BufferPlan) -> Result<(), Error> {
        let (top, buffer) = (self.top, self.buffer);
        let Some(tracer) = &wish.tracer else {
            return match wish.functions.is_empty() {
                true => Ok(()),
                false => self.functions(buffer, "set_ftrace_filter", &wish.functions),
            };
        };
        if !buffer.choices("available_tracers")?.contains(tracer) {
            return Err(Error::new(format!("this kernel runs {tracer} only in the top buffer")));
        }
        let is_disabled =
            host::status("/proc/sys/kernel/ftrace_enabled", "").as_deref() == Some("0");
        if is_disabled && tracer.starts_with("function") {
            return Err(Error::new(
                "function tracing is off. As root: sysctl kernel.ftrace_enabled=1",
            ));
        }
        self.functions(buffer, "set_ftrace_filter", &wish.functions)?;
        self.functions(buffer, "set_ftrace_notrace", &wish.skipped_functions)?;
        if tracer == "function_graph" {
            self.functions(top, "set_graph_function", &wish.graph_roots)?;
            self.journal.set(top, "max_graph_depth", &wish.graph_depth.unwrap_or(0).to_string())?;
        }
        self.set("current_tracer", tracer)
    }

    fn functions(&mut self, folder: &Tracefs, file: &str, globs: &[String]) -> Result<(), Error> {
        if globs.is_empty() {
            return if folder.has(file) { self.journal.set(folder, file, "") } else { Ok(()) };
        }
        self.journal.save(folder, file)?;
        folder.write(file, "")?;
        for glob in globs {
            // A command such as `schedule:traceoff` stays when the list is cleared.
            let is_command = glob.contains(':') && !glob.contains(":mod:");
            let added = match is_command {
                true => self.journal.add_trigger(folder, file, glob),
                false => folder.append(file, glob),
            };
            match added {
                Err(error) if error.is_rejection() => {
                    let known = self.top.text("available_filter_functions").unwrap_or_default();
                    let names = known.lines().filter_map(|line| line.split(' ').next());
                    let advice = did_you_mean(glob, names).unwrap_or_else(|| {
                        "It may be inlined; `tracemill list --functions` shows those that can"
                            .into()
                    });
                    let glob = printable(glob);
                    return Err(Error::new(format!(
                        "no function `{glob}` can be traced. {advice}"
                    )));
                }
                other => other?,
            }
        }
        Ok(())
    }

    fn option(&mut self, name: &str, is_on: bool) -> Result<(), Error> {
        let file = format!("options/{name}");
        // Some options are those of all buffers.
        let mut folders = [self.buffer, self.top].into_iter();
        let Some(folder) = folders.find(|folder| !name.contains('/') && folder.has(&file)) else {
            let advice = "`tracemill trace-cmd list -o` shows those that it has";
            let name = printable(name);
            return Err(Error::new(format!("this kernel has no option `{name}`; {advice}")));
        };
        self.journal.set(folder, &file, if is_on { "1" } else { "0" })
    }

    fn set(&mut self, file: &str, value: &str) -> Result<(), Error> {
        self.journal.set(self.buffer, file, value)
    }
}

pub(crate) fn check_choice(
    folder: &Tracefs,
    file: &str,
    kind: &str,
    name: &str,
) -> Result<(), Error> {
    let known = folder.choices(file)?;
    if known.iter().any(|known| known == name) {
        return Ok(());
    }
    let (name, known) = (printable(name), known.join(", "));
    Err(Error::new(format!("this kernel has no {kind} `{name}`. It has {known}")))
}

/// These keep their worst case in a buffer of its own, which only the kernel's text shows.
pub(crate) fn refuse_latency_tracer(tracer: &str) -> Result<(), Error> {
    if tracer.starts_with("wakeup") || tracer.ends_with("off") {
        return Err(Error::new(format!(
            "the tracer {tracer} cannot be recorded. Use `trace-cmd start`, and read tracefs's `trace`"
        )));
    }
    Ok(())
}

/// The kernel would try, and might kill a process to make room.
fn check_memory(size: u64, cpus: u64, available: Option<u64>) -> Result<(), Error> {
    match available {
        Some(available) if size.saturating_mul(cpus) > available => Err(Error::new(format!(
            "there is no memory for the buffers: {cpus} CPUs of {} MiB each, with {} MiB available. \
             Ask for smaller ones with -b",
            size.div_ceil(1 << 20),
            available >> 20
        ))),
        _ => Ok(()),
    }
}

/// In hexadecimal, with a comma between words of 32 bits. CPUs past the last are ignored.
pub(crate) fn mask(list: &CpuList, cpus: &[u32]) -> Result<String, Error> {
    let last = cpus.last().copied().unwrap_or(0);
    let mut words = vec![0u32; last as usize / 32 + 1];
    for &cpu in cpus.iter().filter(|&&cpu| list.contains(cpu.into())) {
        words[cpu as usize / 32] |= 1 << (cpu % 32);
    }
    if words.iter().all(|word| *word == 0) {
        return Err(Error::new(format!("no CPU would be traced: this machine has 0 to {last}")));
    }
    Ok(words.iter().rev().map(|word| format!("{word:x}")).collect::<Vec<_>>().join(","))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_mask_has_a_word_for_each_32_cpus() {
        let cpus = Vec::from_iter(0..128);
        let mask = |list: &str| mask(&list.parse().unwrap(), &cpus).ok();
        assert_eq!(mask("0,2,33,127-4000000000").as_deref(), Some("80000000,0,2,5"));
        assert_eq!(mask("128"), None);
    }

    #[test]
    fn buffers_that_do_not_fit_are_refused() {
        assert!(check_memory(1 << 30, 4, Some(4 << 30)).is_ok());
        assert!(check_memory(u64::MAX, 128, Some(4 << 30)).is_err());
    }
}
