//! What the kernel is asked for.

use perf_event_open_sys::bindings::{
    PERF_ATTR_SIZE_VER7, PERF_COUNT_SW_DUMMY, PERF_FORMAT_LOST, perf_event_attr,
};
use rustix::io::Errno;
use tracemill_perf::Attr;
use tracemill_perf::sample_bit::{
    ADDR, CALLCHAIN, CPU, IDENTIFIER, IP, PERIOD, RAW, REGS_USER, STACK_USER, TID, TIME,
};

use super::sys::Descriptor;
use crate::{CallGraph, Event, Modifiers, Plan, Rate, Source, Tasks};

pub(super) const DEFAULT_FREQUENCY: u64 = 4000;
/// The kernel cannot follow the user's stack from there.
const FUNCTION_TRACER: &str = "ftrace:function";

/// All that the kernel can save, by the numbers of its `perf_regs.h`.
pub(super) const USER_REGISTERS: Option<u64> = match std::env::consts::ARCH.as_bytes() {
    b"x86_64" => Some(0xff_0fff),
    b"aarch64" => Some((1 << 33) - 1),
    b"riscv64" | b"loongarch64" => Some((1 << 32) - 1),
    _ => None,
};

/// What older kernels lack.
#[derive(Clone, Copy)]
pub(super) struct Abilities {
    counts_lost: bool,
    knows_build_ids: bool,
    tells_of_symbols: bool,
}

impl Abilities {
    /// Those of Linux 6.0, 5.12, 5.1 and earlier.
    fn of_generation(age: u8) -> Self {
        Self { counts_lost: age < 1, knows_build_ids: age < 2, tells_of_symbols: age < 3 }
    }

    pub fn of_running_kernel() -> Self {
        let plan = Plan { has_build_ids: true, ..Plan::default() };
        let is_understood = |abilities: &Self| {
            let attr = Template::new(&plan, *abilities, false).attr(&dummy(), true);
            let error = Descriptor::open(&attr, Some(0), None).err();
            error.and_then(|error| Errno::from_io_error(&error)) != Some(Errno::INVAL)
        };
        (0..3).map(Self::of_generation).find(is_understood).unwrap_or(Self::of_generation(3))
    }
}

/// Counts nothing, and so needs no rights. It is there for the records of tasks and mappings.
pub(super) fn dummy() -> Event {
    Event {
        name: "dummy:u".to_owned(),
        source: Source::Numbered { kind: Attr::SOFTWARE, config: PERF_COUNT_SW_DUMMY.into() },
        modifiers: Modifiers { user: true, ..Modifiers::default() },
        rate: Some(Rate::Period(1)),
        filter: None,
    }
}

/// What all the events of a recording share.
#[derive(Clone, Copy)]
pub(super) struct Template<'a> {
    plan: &'a Plan,
    abilities: Abilities,
    /// Whether records say which event they are from, which a single one need not.
    pub has_ids: bool,
}

impl<'a> Template<'a> {
    pub fn new(plan: &'a Plan, abilities: Abilities, has_ids: bool) -> Self {
        Self { plan, abilities, has_ids }
    }

    /// One event of a recording `tracks` the tasks and their mappings.
    pub fn attr(&self, event: &Event, tracks: bool) -> perf_event_attr {
        let plan = self.plan;
        // An older perf refuses a structure that is larger than its own.
        let mut attr = perf_event_attr { size: PERF_ATTR_SIZE_VER7, ..Default::default() };
        if let Source::Numbered { kind, config } = event.source {
            (attr.type_, attr.config) = (kind, config);
        }
        // A loss is that of one CPU's buffer, so samples always name theirs.
        attr.sample_type = IP | TID | TIME | CPU | if self.has_ids { IDENTIFIER } else { 0 };
        attr.read_format = if self.abilities.counts_lost { PERF_FORMAT_LOST.into() } else { 0 };
        attr.set_sample_id_all(1);
        attr.set_disabled(1);
        attr.set_inherit((plan.inherits && plan.tasks != Tasks::All).into());
        attr.set_enable_on_exec((plan.tasks == Tasks::Command).into());
        attr.set_use_clockid(plan.clock.is_some().into());
        attr.clockid = plan.clock.map_or(0, |clock| clock as i32);
        set_rate(&mut attr, event.rate);
        set_modifiers(&mut attr, &event.modifiers);
        if event.source != dummy().source {
            self.set_contents(&mut attr, event);
        }
        if tracks {
            self.set_tracking(&mut attr);
        }
        attr
    }

    /// Unwinding needs the mapping of a binary's first page, which is not code.
    pub fn has_data_mappings(&self) -> bool {
        self.plan.has_data_addresses
            || matches!(self.plan.call_graph, Some(CallGraph::UserStack(_)))
    }

    fn set_contents(&self, attr: &mut perf_event_attr, event: &Event) {
        attr.sample_type |= if attr.type_ == Attr::TRACEPOINT { RAW } else { 0 };
        attr.sample_type |= if self.plan.has_data_addresses { ADDR } else { 0 };
        let Some(call_graph) = self.plan.call_graph else { return };
        attr.sample_type |= CALLCHAIN;
        match call_graph {
            _ if event.name == FUNCTION_TRACER => attr.set_exclude_callchain_user(1),
            CallGraph::FramePointers(depth) => attr.sample_max_stack = depth,
            CallGraph::UserStack(size) => {
                attr.sample_type |= REGS_USER | STACK_USER;
                attr.sample_regs_user = USER_REGISTERS.unwrap_or(0);
                attr.sample_stack_user = size.into();
                attr.set_exclude_callchain_user(1);
            }
        }
    }

    fn set_tracking(&self, attr: &mut perf_event_attr) {
        attr.set_comm(1);
        attr.set_comm_exec(1);
        attr.set_task(1);
        attr.set_mmap(1);
        attr.set_mmap2(1);
        attr.set_mmap_data(self.has_data_mappings().into());
        attr.set_context_switch(self.plan.has_switches.into());
        attr.set_build_id((self.plan.has_build_ids && self.abilities.knows_build_ids).into());
        attr.set_ksymbol(self.abilities.tells_of_symbols.into());
    }
}

fn set_rate(attr: &mut perf_event_attr, rate: Option<Rate>) {
    let is_tracepoint = attr.type_ == Attr::TRACEPOINT;
    let usual = if is_tracepoint { Rate::Period(1) } else { Rate::Frequency(DEFAULT_FREQUENCY) };
    match rate.unwrap_or(usual) {
        Rate::Frequency(frequency) => {
            attr.set_freq(1);
            attr.sample_freq = frequency;
            attr.sample_type |= PERIOD;
        }
        // If its samples hold their period, a software event gives one each time, whatever is asked.
        Rate::Period(period) => {
            attr.sample_period = period;
            attr.sample_type |= if is_tracepoint && period == 1 { PERIOD } else { 0 };
        }
    }
}

fn set_modifiers(attr: &mut perf_event_attr, modifiers: &Modifiers) {
    let excludes = |level: bool| u64::from(modifiers.names_a_level() && !level);
    attr.set_exclude_user(excludes(modifiers.user));
    attr.set_exclude_kernel(excludes(modifiers.kernel));
    attr.set_exclude_hv(excludes(modifiers.hypervisor));
    attr.set_exclude_host((modifiers.guest && !modifiers.host).into());
    // Precise samples are written by the processor, which cannot do so from within a guest.
    attr.set_exclude_guest(
        ((modifiers.host || modifiers.precision > 0) && !modifiers.guest).into(),
    );
    attr.set_exclude_idle(modifiers.skips_idle.into());
    attr.set_pinned(modifiers.is_pinned.into());
    attr.set_exclusive(modifiers.is_exclusive.into());
    attr.set_precise_ip(modifiers.precision.into());
}

#[cfg(test)]
mod tests {
    use tracemill_perf::attr_flag;

    use super::*;
    use crate::Clock;
    use crate::linux::{ORDER, sys};

    /// As the reader sees it.
    fn attr(plan: &Plan, event: &Event) -> Attr {
        let attr = Template::new(plan, Abilities::of_generation(0), false).attr(event, true);
        Attr::parse(sys::bytes_of(&attr), ORDER, Vec::new())
    }

    #[test]
    fn a_tracepoint_with_a_period_does_not_sample_it() {
        let source = Source::Numbered { kind: Attr::TRACEPOINT, config: 7 };
        let sampled = |rate| {
            let attr = attr(&Plan::default(), &Event { source, rate, ..Event::default() });
            (attr.sample_period, attr.sample_type & (RAW | PERIOD), attr.is(attr_flag::FREQ))
        };
        assert_eq!(sampled(None), (1, RAW | PERIOD, false));
        assert_eq!(sampled(Some(Rate::Period(10))), (10, RAW, false));
        assert_eq!(sampled(Some(Rate::Frequency(99))), (99, RAW | PERIOD, true));
    }

    #[test]
    fn modifiers_and_the_clock_are_read_back() {
        let plan = Plan { clock: Some(Clock::Boottime), ..Plan::default() };
        let modifiers = Modifiers { user: true, precision: 2, ..Modifiers::default() };
        let attr = attr(&plan, &Event { modifiers, ..Event::default() });
        assert_eq!(attr.standard_name().unwrap(), "cycles:uppH");
        assert_eq!((attr.clock_id, attr.bytes.len(), attr.sample_period), (Some(7), 128, 4000));
    }
}
