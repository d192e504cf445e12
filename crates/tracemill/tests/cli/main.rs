//! The command and the library as users see them: a trace goes in, and text comes out.

#![expect(clippy::unwrap_used, reason = "the helpers of tests should stop as tests do")]

mod calls;
mod console;
mod ctf_babeltrace;
mod ctf_damage;
mod ctf_fields;
mod ctf_folders;
mod ctf_limits;
mod ctf_run;
mod ctf_tasks;
mod ctf_time;
mod damage;
mod describe;
mod gaps;
mod kernel_text;
mod mending;
mod names;
mod perf_data;
mod perf_inject;
mod perf_loss;
mod perf_report;
mod perf_script;
mod run;
mod selection;
mod shapes;
mod size;
mod time;
mod trace_cmd;
