//! The events that say what tasks are called.

use tracemill_model::{Evidence, Role, TaskNaming};

use crate::{Abi, Format};

pub(super) fn role(format: &Format, abi: Abi) -> Option<Role> {
    let naming = |tid: &str, name: &str| {
        Some(TaskNaming {
            tid: format.int(tid, abi),
            name: format.field(name)?.extent(abi),
            is_path: false,
            takes_effect_after: false,
            evidence: Evidence::FirstHand,
            runs_next: false,
        })
    };
    let by_tid = |tid, name| naming(tid, name).filter(|naming| naming.tid.is_some());
    let inherited = |naming| vec![TaskNaming { evidence: Evidence::Inherited, ..naming }];
    let namings = match (format.system.as_str(), format.name.as_str()) {
        ("sched", "sched_switch") => {
            vec![by_tid("prev_pid", "prev_comm")?, by_tid("next_pid", "next_comm")?]
        }
        ("sched", "sched_process_exec") => {
            vec![TaskNaming { is_path: true, ..by_tid("pid", "filename")? }]
        }
        ("sched", "sched_process_fork") => inherited(by_tid("child_pid", "child_comm")?),
        ("sched", "sched_waking" | "sched_wakeup" | "sched_wakeup_new") => {
            vec![TaskNaming { evidence: Evidence::Hearsay, ..by_tid("pid", "comm")? }]
        }
        ("task", "task_newtask") => inherited(by_tid("pid", "comm")?),
        // Some releases leave the pid out, and then it is the running task's.
        ("task", "task_rename") => vec![
            naming("pid", "oldcomm")?,
            TaskNaming { takes_effect_after: true, ..naming("pid", "newcomm")? },
        ],
        _ => return None,
    };
    Some(Role::NamesTasks(namings))
}
