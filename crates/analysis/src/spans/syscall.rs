//! System calls, some of which do not return, or return twice.

use std::ffi::c_long;

use tracemill_model::{EventType, Fact, IntField, Source};

use super::Status;
use super::lane::{Base, Edge, Note, Side, Turn};
use super::name::{digest, int};

/// Every architecture's numbers, but for ARM's few private ones, are below this.
const NUMBERS: u64 = 7000;

/// The names of an architecture's calls.
#[derive(Clone, Copy)]
pub(super) struct Table(fn(c_long) -> Option<&'static str>);

impl Table {
    pub fn of(source: &dyn Source) -> Self {
        use syscall_numbers::*;
        let machine = source.facts().into_iter().find_map(|fact| match fact {
            Fact::Text("machine", machine) => machine,
            _ => None,
        });
        Self(match machine.as_deref().unwrap_or_default() {
            "x86_64" => x86_64::sys_call_name,
            "i386" | "i486" | "i586" | "i686" => x86::sys_call_name,
            "aarch64" | "aarch64_be" => aarch64::sys_call_name,
            "ppc64" | "ppc64le" => powerpc64::sys_call_name,
            "ppc" => powerpc::sys_call_name,
            "riscv64" => riscv64::sys_call_name,
            "s390x" => s390x::sys_call_name,
            "loongarch64" => loongarch64::sys_call_name,
            "armv5tel" | "armv6l" | "armv7l" => arm::sys_call_name,
            _ => |_| None,
        })
    }

    pub fn name(self, number: u64) -> Option<&'static str> {
        self.0(number.try_into().ok()?)
    }
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Habit {
    Returns,
    Exits,
    /// Its exit has the number -1, or is not traced.
    ReturnsElsewhere,
    /// Its exit may have another number.
    Executes,
    /// It also returns in the child.
    Forks,
}

impl Habit {
    fn of(name: &str) -> Self {
        match name {
            "exit" | "exit_group" => Self::Exits,
            "rt_sigreturn" | "sigreturn" => Self::ReturnsElsewhere,
            "execve" | "execveat" => Self::Executes,
            "fork" | "vfork" | "clone" | "clone3" => Self::Forks,
            _ => Self::Returns,
        }
    }
}

enum Callee {
    /// The event is of one call, whose name has this digest.
    Named(Habit, u64),
    /// The numbers of the calls that do not simply return.
    Numbered(Vec<(u64, Habit)>),
}

pub(super) struct Syscall {
    pub side: Side,
    number: Option<IntField>,
    result: Option<IntField>,
    callee: Callee,
}

/// With both `raw_syscalls` and `syscalls` on, each entry and exit is recorded twice.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) struct LastCall {
    side: Side,
    is_named: bool,
    number: Option<u16>,
}

impl Syscall {
    pub fn named(side: Side, name: &str, event_type: &EventType) -> Self {
        // LTTng records no number, and `nr` may then be an argument.
        let is_ftrace = event_type.field("common_type").is_some();
        let old_number = int(event_type, &["nr"]).filter(|_| is_ftrace);
        Self {
            side,
            number: int(event_type, &["__syscall_nr"]).or(old_number),
            result: int(event_type, &["ret"]),
            callee: Callee::Named(Habit::of(name), digest(name.as_bytes())),
        }
    }

    pub fn numbered(side: Side, number: IntField, table: Table, event_type: &EventType) -> Self {
        let habits = (0..NUMBERS).filter_map(|at| Some((at, Habit::of(table.name(at)?))));
        Self {
            side,
            number: Some(number),
            result: int(event_type, &["ret"]),
            callee: Callee::Numbered(habits.filter(|(_, it)| *it != Habit::Returns).collect()),
        }
    }

    /// Returns whether the task has exited.
    #[inline(always)]
    pub fn take(&self, turn: &mut Turn<'_, '_>, edge: &Edge, payload: &[u8]) -> bool {
        let number = self.number.and_then(|number| number.read(payload));
        let (habit, identity, is_named) = match &self.callee {
            Callee::Named(habit, digest) => (*habit, number.or(Some(*digest)), true),
            Callee::Numbered(habits) => {
                let habit = habits.iter().find(|(own, _)| Some(*own) == number);
                let habit = habit.map_or(Habit::Returns, |(_, habit)| *habit);
                (habit, number.filter(|number| *number != u64::MAX), false)
            }
        };
        let number = number.and_then(|number| number.try_into().ok());
        let call = LastCall { side: self.side, is_named, number };
        let twin = LastCall { is_named: !is_named, ..call };
        let last = std::mem::replace(&mut turn.lane.note, Note::Syscall(call));
        if matches!(last, Note::Syscall(last) if last == twin && number.is_some())
            && matches!(turn.lane.base, Base::Nothing)
        {
            turn.lane.note = Note::None;
            // The named entry has the better fields.
            if self.side == Side::End || !is_named {
                return false;
            }
            turn.cancel();
        }
        let is_child = || self.result.and_then(|result| result.read(payload)) == Some(0);
        match (self.side, habit) {
            (Side::Begin, _) => {
                turn.abandon(0, turn.absent);
                let frame = turn.open(edge, payload, identity.filter(|_| habit != Habit::Executes));
                frame.may_not_return = matches!(habit, Habit::Exits | Habit::ReturnsElsewhere);
                (turn.lane.base, turn.lane.has_exited) = (Base::Nothing, false);
            }
            (Side::End, Habit::Forks) if is_child() => {
                turn.abandon(0, turn.absent);
                turn.orphan(edge, payload, Status::NewTask.into());
                turn.lane.base = Base::Nothing;
            }
            (Side::End, _) => {
                // Only a thread that has just taken over this id has no entry.
                if habit == Habit::Executes
                    && turn.top().is_none_or(|top| top.may_not_return)
                    && matches!(turn.lane.base, Base::Nothing)
                {
                    turn.lane.base = Base::NewTask;
                }
                turn.alternate(Side::End, edge, payload, identity);
            }
        }
        self.side == Side::Begin && habit == Habit::Exits
    }
}
