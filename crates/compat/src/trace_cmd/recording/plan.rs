//! What `record` and `start` are to trace.

use std::ffi::OsString;

use clap::{Arg, ArgAction, Args, ValueHint};
use tracemill_engine::CpuList;
use tracemill_model::printable;
use tracemill_record::tracefs::Tracefs;
use tracemill_record::{BufferPlan, Error, EventChoice, Place, Plan, events};

use super::ordered::{Given, Ordered, Table};
use crate::lacking::hidden_flags;

const LACKING: &str = "--profile --by-comm --proc-map --user --ts-offset --tsc2nsec --module \
    --tsync-interval --name --proxy --daemonize --debug";

#[derive(Args)]
#[command(args = lacking(), args_override_self = true)]
pub(super) struct PlanFlags {
    #[command(flatten)]
    buffers: Ordered<ForBuffers>,
    /// Trace only the command
    #[arg(short = 'F', requires = "command")]
    only_command: bool,
    /// Also trace the children of -F and -P
    #[arg(short = 'c')]
    has_children: bool,
    /// Record a stack for each function that -l names
    #[arg(long, requires = "l")]
    func_stack: bool,
    /// Ignore events that the kernel does not have
    #[arg(short = 'i')]
    ignores_missing: bool,
    /// The size of the kernel's table of task names
    #[arg(long, value_name = "N")]
    cmdlines_size: Option<u32>,
    /// Run this once tracing is on
    #[arg(value_name = "COMMAND", trailing_var_arg = true, value_hint = ValueHint::CommandWithArguments)]
    command: Vec<OsString>,
}

fn lacking() -> impl Iterator<Item = Arg> {
    let letters = ["-A", "-D", "-G", "-H", "-K", "-S", "-V"].into_iter().map(|name| {
        let flag = Arg::new(name).short(name.chars().nth(1));
        flag.num_args(0..=1).action(ArgAction::Append).hide(true)
    });
    letters.chain(hidden_flags(LACKING))
}

struct ForBuffers;

impl Table for ForBuffers {
    const FLAGS: &[(&str, &str, &str)] = &[
        ("e", "EVENT", "Events by a glob for SYSTEM:NAME or for either part, or `all`"),
        ("f", "FILTER", "A condition on the events of the -e before it"),
        ("R", "TRIGGER", "A trigger for the events of the -e before it"),
        ("v", "", "Leave out the events of each later -e, up to the next -B"),
        ("p", "TRACER", "Run a tracer, such as function or function_graph"),
        ("l", "FUNCTION", "Trace only these functions: a glob or a regular expression"),
        ("n", "FUNCTION", "Do not trace these functions"),
        ("g", "FUNCTION", "With function_graph, trace these functions and all that they call"),
        ("max-graph-depth", "N", "How deep function_graph goes"),
        ("P", "PID", "Trace only these tasks"),
        ("T", "", "Record the kernel's stack at each event"),
        ("O", "OPTION", "Set one of the kernel's options, or with `no` before it clear it"),
        ("d", "", "Keep a latency tracer from tracing functions"),
        ("b", "KB", "The kernel's buffer for each CPU"),
        ("subbuf-size", "KB", "The size of its parts"),
        ("C", "CLOCK", "The clock of the timestamps"),
        ("M", "MASK", "The CPUs to trace, in hexadecimal, or -1 for all"),
        ("B", "NAME", "What follows is for this instance, which is made or reset"),
    ];
}

impl PlanFlags {
    pub fn plan(&self) -> Result<Plan, Error> {
        let named = |name: &str| BufferPlan { place: Place::Named(name.into()), ..<_>::default() };
        let (mut buffers, mut current, mut is_negated) = (vec![named("")], 0, false);
        for flag in &self.buffers.0 {
            match flag.name {
                "v" => is_negated = true,
                "B" if flag.value.is_empty() => return Err(flag.wants("a name")),
                "B" => {
                    let new = named(&flag.value);
                    let known = buffers.iter().position(|buffer| buffer.place == new.place);
                    (current, is_negated) = (known.unwrap_or(buffers.len()), false);
                    buffers.extend(known.is_none().then_some(new));
                }
                _ => apply(flag, is_negated, &mut buffers[current])?,
            }
        }
        let first_clock = buffers.iter().find_map(|buffer| buffer.clock.clone());
        let is_used = |buffer: &BufferPlan| !buffer.events.is_empty() || buffer.tracer.is_some();
        if !buffers.iter().any(is_used) {
            return Err(Error::new(
                "there is nothing to trace. Name events with -e, or a tracer with -p",
            ));
        }
        let has_pids = buffers.iter().any(|buffer| !buffer.tasks.pids.is_empty());
        if self.has_children && !self.only_command && !has_pids {
            return Err(Error::new("-c needs -F or -P, whose children it follows"));
        }
        if !is_used(&buffers[0]) {
            // -P before the first -B must not be dropped with the top buffer.
            let pids = buffers.remove(0).tasks.pids;
            buffers.iter_mut().for_each(|buffer| buffer.tasks.pids.extend(&pids));
        }
        for buffer in &mut buffers {
            buffer.clock = buffer.clock.take().or(first_clock.clone());
            buffer.tasks.has_command = self.only_command;
            buffer.tasks.has_children = self.has_children;
            if self.func_stack && !buffer.functions.is_empty() {
                buffer.options.push(("func_stack_trace".to_owned(), true));
            }
        }
        Ok(Plan {
            buffers,
            command: self.command.clone(),
            ignores_missing_events: self.ignores_missing,
            task_names: self.cmdlines_size,
            ..Plan::default()
        })
    }
}

fn apply(flag: &Given, is_negated: bool, buffer: &mut BufferPlan) -> Result<(), Error> {
    let value = flag.value.clone();
    match flag.name {
        "e" => {
            let choice = EventChoice::new(if value == "all" { "*" } else { &value });
            buffer.events.push(EventChoice { is_excluded: is_negated, ..choice });
        }
        "f" | "R" => {
            let missing =
                || Error::new(format!("-{} must follow the -e that it is for", flag.name));
            let event = buffer.events.last_mut().ok_or_else(missing)?;
            if flag.name == "f" { &mut event.filters } else { &mut event.triggers }.push(value);
        }
        "p" if buffer.tracer.is_some() => return Err(Error::new("a buffer takes only one -p")),
        "p" => buffer.tracer = Some(value.trim().to_owned()),
        "l" => buffer.functions.push(functions(value)?),
        "n" => buffer.skipped_functions.push(functions(value)?),
        "g" => buffer.graph_roots.push(functions(value)?),
        "max-graph-depth" => buffer.graph_depth = Some(flag.number()?),
        "P" => {
            let pids = value.split(',').map(|pid| pid.trim().parse().ok());
            buffer.tasks.pids.extend(pids.collect::<Option<Vec<u32>>>().ok_or(flag.wants("pids"))?);
        }
        "T" => buffer.options.push(("stacktrace".to_owned(), true)),
        "d" => buffer.options.push(("function-trace".to_owned(), false)),
        "O" => {
            let cleared = value.strip_prefix("no");
            buffer.options.push((cleared.unwrap_or(&value).to_owned(), cleared.is_none()));
        }
        "b" => buffer.size = Some(flag.kilobytes()?),
        "subbuf-size" => buffer.sub_buffer_size = Some(flag.kilobytes()?),
        "C" => buffer.clock = Some(value),
        "M" => buffer.cpus = Some(cpus(&value).ok_or(flag.wants("a mask in hexadecimal"))?),
        _ => {}
    }
    Ok(())
}

fn cpus(mask: &str) -> Option<CpuList> {
    if mask == "-1" {
        return Some(CpuList(vec![0..=u32::MAX]));
    }
    let digits = mask.trim_start_matches("0x").chars().rev().filter(|digit| *digit != ',');
    let mut cpus = Vec::new();
    for (first, digit) in (0..).step_by(4).zip(digits) {
        let bits = digit.to_digit(16)?;
        cpus.extend((0..4).filter(|bit| bits >> bit & 1 == 1).map(|bit| first + bit..=first + bit));
    }
    Some(CpuList(cpus))
}

/// The kernel takes globs and commands. A regular expression becomes the names that it matches.
fn functions(pattern: String) -> Result<String, Error> {
    let is_glob = |c: char| c.is_alphanumeric() || c.is_whitespace() || "_*?.".contains(c);
    if pattern.contains(':') || pattern.chars().all(is_glob) {
        return Ok(pattern);
    }
    let whole = format!("^(?:{pattern})$");
    let regex =
        regex::bytes::RegexBuilder::new(&whole).case_insensitive(true).unicode(false).build();
    let regex = regex.map_err(|error| Error::new(error.to_string()))?;
    let lines = events::functions(&Tracefs::find()?, &[])?;
    let names = lines.iter().filter_map(|line| line.split(' ').next());
    let names: Vec<_> = names.filter(|name| regex.is_match(name.as_bytes())).collect();
    if names.is_empty() {
        let pattern = printable(&pattern);
        return Err(Error::new(format!(
            "no function that can be traced matches all of `{pattern}`"
        )));
    }
    Ok(names.join("\n"))
}
