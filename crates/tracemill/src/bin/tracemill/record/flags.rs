//! The command line of `record`.

use std::ffi::OsString;
use std::path::PathBuf;
use std::time::Duration;

use clap::error::ErrorKind;
use clap::{Arg, ArgAction, ArgGroup, ArgMatches, Args, FromArgMatches, ValueHint};
use tracemill_engine::CpuList;
use tracemill_record::{BufferPlan, Destination, EventChoice, Plan, Stop, Tasks};
use tracemill_store::Settings;

use super::app::AppFlags;

const WHAT: &str = "What to record";
const BUFFERS: &str = "Buffers";
const WHEN: &str = "When to stop, and what to keep";

#[derive(Args)]
#[command(
    group = ArgGroup::new("source").required(true).multiple(true).args(["event", "tracer", "markers", "graph", "function", "app"]),
    group = ArgGroup::new("condition").multiple(true).args(["stop_on_loss", "stop_on_rate", "stop_when"]),
    override_usage = "tracemill record [OPTIONS] <-e GLOB | --tracer NAME | --markers | --app [GLOB]>... [-- COMMAND...]"
)]
pub struct RecordFlags {
    /// The recording. One of that name is kept as FILE.old [default: trace.dat; for --app, trace.ctf]
    #[arg(short, long, value_name = "FILE", value_hint = ValueHint::FilePath)]
    output: Option<PathBuf>,
    /// Send it to `tracemill listen` or `trace-cmd listen`. If the link fails, it goes on in FILE
    #[arg(long, value_name = "HOST:PORT")]
    to: Option<String>,
    /// Show no status line and no verdict
    #[arg(short, long)]
    pub quiet: bool,
    /// Record while this runs
    #[arg(value_name = "COMMAND", trailing_var_arg = true, value_hint = ValueHint::CommandWithArguments)]
    command: Vec<OsString>,

    #[command(flatten)]
    events: Events,
    /// Leave out these events
    #[arg(long, value_name = "GLOB", value_delimiter = ',', help_heading = WHAT)]
    exclude: Vec<String>,
    /// Run a tracer, such as function or function_graph
    #[arg(long, value_name = "NAME", help_heading = WHAT)]
    tracer: Option<String>,
    /// Trace only these functions [default tracer: function]
    #[arg(long, value_name = "GLOB", value_delimiter = ',', help_heading = WHAT)]
    function: Vec<String>,
    /// Do not trace these functions
    #[arg(long, value_name = "GLOB", value_delimiter = ',', help_heading = WHAT)]
    exclude_function: Vec<String>,
    /// Trace these functions and all that they call, with function_graph
    #[arg(long, value_name = "GLOB", value_delimiter = ',', help_heading = WHAT)]
    graph: Vec<String>,
    /// How deep function_graph goes
    #[arg(long, value_name = "N", help_heading = WHAT)]
    graph_depth: Option<u32>,
    /// Record the kernel's stack at each event, and at each function that --function names
    #[arg(long, help_heading = WHAT)]
    stacks: bool,
    /// Record what applications write to tracefs's trace_marker
    #[arg(long, help_heading = WHAT)]
    markers: bool,
    /// Only these processes, with their threads and the children that they start
    #[arg(short, long, value_delimiter = ',', help_heading = WHAT)]
    pid: Vec<u32>,
    /// Only the command and its children
    #[arg(long, requires = "command", help_heading = WHAT)]
    only_command: bool,
    /// Also what happens while the recorder's own threads run
    #[arg(long, conflicts_with_all = ["pid", "only_command"], help_heading = WHAT)]
    include_recorder: bool,
    /// Only these CPUs, as in 0,2,8-15
    #[arg(long, value_name = "LIST", help_heading = WHAT)]
    cpu: Option<CpuList>,

    /// The kernel's buffer for each CPU, as in 16M [default: up to 4M]
    #[arg(short, long, value_name = "SIZE", value_parser = size, help_heading = BUFFERS)]
    buffer_size: Option<u64>,
    /// The clock of the timestamps [default: mono]
    #[arg(long, value_name = "NAME", help_heading = BUFFERS)]
    clock: Option<String>,
    /// Give the events the time of day
    #[arg(long, help_heading = BUFFERS)]
    date: bool,

    /// Stop after this long, as in 90s or 9h
    #[arg(short, long, value_parser = humantime::parse_duration, help_heading = WHEN)]
    duration: Option<Duration>,
    /// Drop the oldest time so that the recording stays this small, as in 20G
    #[arg(long, value_name = "SIZE", value_parser = size, help_heading = WHEN)]
    max_size: Option<u64>,
    /// Drop what is older than this, as in 10m
    #[arg(long, value_name = "DURATION", value_parser = humantime::parse_duration, help_heading = WHEN)]
    keep: Option<Duration>,
    /// Stop when an event is lost
    #[arg(long, conflicts_with = "snapshot", help_heading = WHEN)]
    stop_on_loss: bool,
    /// Stop when more than N events come within a second
    #[arg(long, value_name = "N", help_heading = WHEN)]
    stop_on_rate: Option<u64>,
    /// Stop at an event, which is then recorded too. Markers are the event `print`
    #[arg(long, value_name = "EVENT[: FILTER]", help_heading = WHEN)]
    stop_when: Vec<String>,
    /// Go on for this long after a --stop-* condition is met
    #[arg(long, value_name = "DURATION", value_parser = humantime::parse_duration, requires = "condition", help_heading = WHEN)]
    after: Option<Duration>,
    /// Keep the newest events in the buffers, and save them only at the end and on SIGUSR1
    #[arg(long, conflicts_with_all = ["max_size", "keep"], help_heading = WHEN)]
    snapshot: bool,

    #[command(flatten)]
    pub app: AppFlags,
}

/// A bare number is refused, as trace-cmd would take it for KiB.
pub(super) fn size(text: &str) -> Result<u64, String> {
    let size = parse_size::Config::new().with_binary().parse_size(text).ok();
    let size = size.filter(|size| *size > 0 && text.ends_with(char::is_alphabetic));
    size.ok_or("write a size with its unit, as in 512K, 16M or 1.5G".to_owned())
}

impl RecordFlags {
    pub fn plan(&self) -> Result<Plan, String> {
        let is_graph = !self.graph.is_empty() || self.graph_depth.is_some();
        let has_functions = !self.function.is_empty() || !self.exclude_function.is_empty();
        let implied = is_graph.then_some("function_graph").or(has_functions.then_some("function"));
        let tracer = self.tracer.as_deref().or(implied);
        if is_graph && tracer != implied {
            return Err("--graph and --graph-depth are for --tracer function_graph".to_owned());
        }
        if self.after.zip(self.keep).is_some_and(|(after, keep)| after >= keep) {
            return Err(
                "--keep must be longer than --after, to keep any time before the stop".to_owned()
            );
        }
        let mut options = Vec::from_iter(self.stacks.then(|| ("stacktrace".to_owned(), true)));
        if tracer == Some("function") {
            // A stack for every function would stall the machine.
            options.push(("func_stack_trace".to_owned(), self.stacks && !self.function.is_empty()));
        }
        let excluded = |glob: &String| EventChoice { is_excluded: true, ..EventChoice::new(glob) };
        let tasks = Tasks {
            pids: self.pid.clone(),
            are_processes: true,
            has_command: self.only_command,
            has_children: true,
            has_recorder: self.include_recorder,
        };
        let buffer = BufferPlan {
            tasks,
            events: self
                .events
                .0
                .iter()
                .cloned()
                .chain(self.exclude.iter().map(excluded))
                .collect(),
            tracer: tracer.map(str::to_owned),
            functions: self.function.clone(),
            skipped_functions: self.exclude_function.clone(),
            graph_roots: self.graph.clone(),
            graph_depth: self.graph_depth,
            options,
            cpus: self.cpu.clone(),
            clock: self.clock.clone(),
            size: self.buffer_size,
            has_markers: self.markers,
            ..BufferPlan::default()
        };
        let stop = Stop {
            duration: self.duration,
            on_loss: self.stop_on_loss,
            on_rate: self.stop_on_rate,
            on_events: self
                .stop_when
                .iter()
                .map(|text| EventChoice::with_condition(text))
                .collect(),
            after: self.after.unwrap_or_default(),
        };
        Ok(Plan {
            buffers: vec![buffer],
            command: self.command.clone(),
            stop,
            is_snapshot: self.snapshot,
            saves_date: self.date,
            ..Plan::default()
        })
    }

    /// The folder for --app, if no kernel events are asked for beside it.
    pub fn app_alone(&self) -> Result<Option<PathBuf>, String> {
        let has_tracer =
            self.tracer.is_some() || !self.function.is_empty() || !self.graph.is_empty();
        if has_tracer || self.markers || !self.events.0.is_empty() {
            return Ok(None);
        }
        let of_kernel = [
            ("--to", self.to.is_some()),
            ("--exclude", !self.exclude.is_empty()),
            ("--exclude-function", !self.exclude_function.is_empty()),
            ("--graph-depth", self.graph_depth.is_some()),
            ("--stacks", self.stacks),
            ("--pid", !self.pid.is_empty()),
            ("--cpu", self.cpu.is_some()),
            ("--clock", self.clock.as_ref().is_some_and(|clock| clock != "mono")),
        ];
        match of_kernel.into_iter().find(|(_, is_given)| *is_given) {
            Some((flag, _)) => {
                Err(format!("{flag} is for the kernel's events, and --app has none beside it"))
            }
            None => Ok(Some(self.output.clone().unwrap_or("trace.ctf".into()))),
        }
    }

    pub fn destination(&self) -> Destination {
        Destination {
            path: self.output.clone().unwrap_or("trace.dat".into()),
            collector: self.to.clone(),
            settings: Settings { max_size: self.max_size, keep: self.keep, ..Settings::default() },
            encoding: None,
        }
    }
}

/// Each `-e`, with the `-f`s that follow it.
struct Events(Vec<EventChoice>);

impl Args for Events {
    fn augment_args(command: clap::Command) -> clap::Command {
        let flag = |name, letter| {
            Arg::new(name).long(name).short(letter).action(ArgAction::Append).help_heading(WHAT)
        };
        let event = "Events by a glob for SYSTEM:NAME, or for either part; `list` shows them";
        let filter = "A condition on the events of the -e before it, in the kernel's syntax";
        command
            .arg(flag("event", 'e').value_name("GLOB").help(event))
            .arg(flag("filter", 'f').value_name("FILTER").help(filter))
    }

    fn augment_args_for_update(command: clap::Command) -> clap::Command {
        Self::augment_args(command)
    }
}

impl FromArgMatches for Events {
    fn from_arg_matches(matches: &ArgMatches) -> Result<Self, clap::Error> {
        let given = |id| {
            let values = matches.get_many::<String>(id).into_iter().flatten();
            matches.indices_of(id).into_iter().flatten().zip(values)
        };
        let mut events: Vec<_> = given("event").map(|(at, globs)| (at, globs, vec![])).collect();
        for (at, filter) in given("filter") {
            let Some((.., filters)) = events.iter_mut().rfind(|event| event.0 < at) else {
                let message = "-f must follow the -e whose events it filters\n";
                return Err(clap::Error::raw(ErrorKind::MissingRequiredArgument, message));
            };
            filters.push(filter.clone());
        }
        let choices = events.iter().flat_map(|(_, globs, filters)| {
            let choice = |glob| EventChoice { filters: filters.clone(), ..EventChoice::new(glob) };
            globs.split(',').map(choice)
        });
        Ok(Self(choices.collect()))
    }

    fn update_from_arg_matches(&mut self, matches: &ArgMatches) -> Result<(), clap::Error> {
        Self::from_arg_matches(matches).map(|events| *self = events)
    }
}
