//! Sets the kernel up as a plan says, with tracing off.

use std::fs::{File, TryLockError};
use std::process;

use rustix::io::Errno;

use crate::choice::{self, Chooser, Filtered};
use crate::events::Catalog;
use crate::journal::{self, Journal};
use crate::plan::{BufferPlan, Place, Plan, Tasks};
use crate::settings::Settings;
use crate::tracefs::{Tracefs, failed};
use crate::{Error, Warn, control, host, stop};

const GRAPH: &str = "function_graph";
const MARKER_COPY: &str = "options/copy_trace_marker";

pub(crate) struct Buffer {
    pub folder: Tracefs,
    /// Its name in the recording, where a private instance stands for the top buffer.
    pub name: String,
    pub events: Filtered,
    /// Those that stop the run.
    pub watched: Filtered,
    pub has_tracer: bool,
}

/// Puts everything back when dropped.
pub(crate) struct Setup {
    pub top: Tracefs,
    pub buffers: Vec<Buffer>,
    pub journal: Journal,
    /// After the journal, so that they outlast its undoing.
    locks: Vec<(Tracefs, File)>,
    warn: Warn,
}

impl Setup {
    /// `command` is the pid of the plan's command.
    pub fn new(
        top: &Tracefs,
        plan: &Plan,
        command: Option<u32>,
        warn: Warn,
    ) -> Result<Self, Error> {
        let journal = Journal::open(top, journal::usual_folder().as_deref(), warn);
        let mut setup =
            Self { top: top.clone(), buffers: Vec::new(), journal, locks: Vec::new(), warn };
        let catalog = Catalog::read(top)?;
        // A misspelt name must not cost anybody the contents of a buffer.
        let choices = plan.buffers.iter().flat_map(|wish| &wish.events).chain(&plan.stop.on_events);
        for choice in choices.filter(|choice| !plan.ignores_missing_events && !choice.is_marker()) {
            catalog.matching(&choice.pattern)?;
        }
        let pids = plan.buffers.iter().map(|wish| pids(&wish.tasks, command));
        let pids = pids.collect::<Result<Vec<_>, _>>()?;
        for (index, (wish, pids)) in plan.buffers.iter().zip(pids).enumerate() {
            let stops = if index == 0 { &plan.stop.on_events[..] } else { &[] };
            let mut choices = wish.events.iter().chain(stops);
            let has_markers =
                wish.has_markers || choices.any(|choice| choice.is_marker() && !choice.is_excluded);
            let (folder, name) = setup.take(wish, has_markers)?;
            let journal = &mut setup.journal;
            journal.set(&folder, "tracing_on", "0")?;
            let mut settings = Settings { top, buffer: &folder, journal, warn };
            settings.shape(wish)?;
            settings.task_names(plan.task_names);
            settings.pids("pid", &pids, wish.tasks.has_children, [true, wish.tracer.is_some()])?;
            settings.tracer(wish)?;

            let ignores_missing = plan.ignores_missing_events;
            let mut chooser =
                Chooser { catalog: &catalog, buffer: &folder, journal, ignores_missing, warn };
            let (mut events, watched) = (chooser.recorded(&wish.events)?, chooser.watched(stops)?);
            choice::widen(&mut events, &watched);
            chooser.enable(&events)?;
            folder.write("trace", "")?;
            // Undoing starts here, so that nothing is traced while the filters come off.
            journal.save(&folder, "tracing_on")?;
            let has_tracer = wish.tracer.as_ref().is_some_and(|tracer| tracer != "nop");
            setup.buffers.push(Buffer { folder, name, events, watched, has_tracer });
        }
        Ok(setup)
    }

    /// Finds or makes the buffer, and keeps other runs away from it.
    fn take(&mut self, wish: &BufferPlan, has_markers: bool) -> Result<(Tracefs, String), Error> {
        let top = self.top.clone();
        if let Some(tracer) = &wish.tracer {
            crate::settings::check_choice(&top, "available_tracers", "tracer", tracer)?;
        }
        if wish.tracer.as_deref() == Some(GRAPH) {
            self.lock(&top, "function_graph has one set of filters for all buffers")?;
        }
        let Place::Named(name) = &wish.place else {
            return Ok((self.take_private(wish, has_markers)?, String::new()));
        };
        let folder = top.instance(name)?;
        let is_new = !folder.has("");
        if is_new {
            self.journal.make(&folder)?;
        }
        self.lock(&folder, "a buffer has one reader")?;
        if !is_new {
            self.journal.save(&folder, "tracing_on")?;
            control::reset(&folder)?;
        }
        Ok((folder, name.clone()))
    }

    fn take_private(&mut self, wish: &BufferPlan, has_markers: bool) -> Result<Tracefs, Error> {
        let top = self.top.clone();
        let need = if has_markers && !top.has(MARKER_COPY) {
            "this kernel gives markers only to the top buffer".to_owned()
        } else if !top.has("instances") {
            "this kernel has no instances".to_owned()
        } else {
            let folder = self.journal.make_private()?;
            self.lock(&folder, "a buffer has one reader")?;
            let tracers = folder.choices("available_tracers")?;
            match &wish.tracer {
                Some(tracer) if !tracers.contains(tracer) => {
                    _ = std::fs::remove_dir(folder.root());
                    format!("this kernel runs {tracer} only in the top buffer")
                }
                Some(tracer) if tracer == GRAPH && top.text("current_tracer")?.trim() == GRAPH => {
                    return Err(in_use("function_graph has one set of filters for all buffers"));
                }
                _ if has_markers => {
                    let why = "a recording that starts or ends would keep markers from the other";
                    self.lock(&Tracefs::at(top.path("options")), why)?;
                    self.journal.set(&folder, MARKER_COPY, "1")?;
                    // A marker fails as a whole if one of the buffers that are to get it is off.
                    if !top.is_on("tracing_on") {
                        self.journal.set(&top, MARKER_COPY, "0")?;
                    }
                    return Ok(folder);
                }
                _ => return Ok(folder),
            }
        };
        self.lock(&top, &need)?;
        if top.text("current_tracer")?.trim() != "nop" || !top.text("set_event")?.is_empty() {
            return Err(in_use(&need));
        }
        Ok(top)
    }

    fn lock(&mut self, folder: &Tracefs, why: &str) -> Result<(), Error> {
        if self.locks.iter().all(|(locked, _)| locked != folder) {
            self.locks.push((folder.clone(), lock(folder, why)?));
        }
        Ok(())
    }

    /// Keeps this process's threads, and those that it starts later, out of the trace.
    pub fn hide_recorder(&mut self, plan: &Plan) -> Result<(), Error> {
        if !host::sees_kernel_pids() {
            return Ok(());
        }
        let Self { top, buffers, journal, warn, .. } = self;
        let threads = host::threads_of(process::id());
        for (Buffer { folder, has_tracer, watched, .. }, wish) in buffers.iter().zip(&plan.buffers)
        {
            let Tasks { pids, has_command, has_recorder, .. } = &wish.tasks;
            let is_all_others = pids.is_empty() && !has_command && !has_recorder;
            // Linux 5.7 added this.
            if is_all_others && folder.has("set_event_notrace_pid") {
                let mut settings = Settings { top, buffer: folder, journal, warn: *warn };
                // The awaited event must not be missed because it interrupts one of these threads.
                let hides_events = watched.keys().all(stop::is_never_in_interrupt);
                settings.pids("notrace_pid", &threads, true, [hides_events, *has_tracer])?;
            }
        }
        Ok(())
    }

    pub fn is_paused(&self) -> bool {
        self.buffers.iter().any(|buffer| !buffer.folder.is_on("tracing_on"))
    }

    pub fn switch(&self, is_on: bool) -> Result<(), Error> {
        let value = if is_on { "1" } else { "0" };
        self.buffers.iter().try_for_each(|buffer| buffer.folder.write("tracing_on", value))
    }
}

/// The lock lasts as long as the file, and so never longer than its process.
pub(crate) fn lock(folder: &Tracefs, why: &str) -> Result<File, Error> {
    let failed = failed("lock", folder.root());
    let file = File::open(folder.root()).map_err(&failed)?;
    match file.try_lock() {
        Ok(()) => Ok(file),
        Err(TryLockError::Error(error)) => Err(failed(error)),
        Err(TryLockError::WouldBlock) => Err(Error::new(format!(
            "another tracemill is recording with {}, and {why}. Wait for it, or stop it",
            folder.root().display()
        ))),
    }
}

fn in_use(need: &str) -> Error {
    Error::new(format!(
        "{need}, and something else is tracing there. If it may be ended, run `tracemill trace-cmd \
         reset`"
    ))
}

/// The only threads to trace, if any.
fn pids(tasks: &Tasks, command: Option<u32>) -> Result<Vec<u32>, Error> {
    let mut pids = Vec::from_iter(command.filter(|_| tasks.has_command));
    for &pid in &tasks.pids {
        let threads = host::threads_of(pid);
        // The idle task is not in /proc.
        if threads.is_empty() && pid != 0 {
            return Err(Error::system(format_args!("trace pid {pid}"), &Errno::SRCH.into()));
        }
        pids.extend(if tasks.are_processes && pid != 0 { threads } else { vec![pid] });
    }
    if !pids.is_empty() && !host::sees_kernel_pids() {
        return Err(Error::new(
            "the kernel chooses tasks by pids that this container cannot see. Record all tasks, or \
             share the host's pid namespace",
        ));
    }
    Ok(pids)
}
