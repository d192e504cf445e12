//! An event's attribute structure, as perf lists it.

use tracemill_model::ByteOrder;
use tracemill_perf::{Attr, Bytes};

const TYPES: &str = "HARDWARE SOFTWARE TRACEPOINT HW_CACHE RAW BREAKPOINT";
const HARDWARE: &str = "CPU_CYCLES INSTRUCTIONS CACHE_REFERENCES CACHE_MISSES BRANCH_INSTRUCTIONS \
    BRANCH_MISSES BUS_CYCLES STALLED_CYCLES_FRONTEND STALLED_CYCLES_BACKEND REF_CPU_CYCLES";
const SOFTWARE: &str = "CPU_CLOCK TASK_CLOCK PAGE_FAULTS CONTEXT_SWITCHES CPU_MIGRATIONS \
    PAGE_FAULTS_MIN PAGE_FAULTS_MAJ ALIGNMENT_FAULTS EMULATION_FAULTS DUMMY BPF_OUTPUT \
    CGROUP_SWITCHES";
const SAMPLE_BITS: &str = "IP TID TIME ADDR READ CALLCHAIN ID CPU PERIOD STREAM_ID RAW BRANCH_STACK \
    REGS_USER STACK_USER WEIGHT DATA_SRC IDENTIFIER TRANSACTION REGS_INTR PHYS_ADDR AUX CGROUP \
    DATA_PAGE_SIZE CODE_PAGE_SIZE WEIGHT_STRUCT";
const READ_BITS: &str = "TOTAL_TIME_ENABLED TOTAL_TIME_RUNNING ID GROUP LOST";
const BRANCH_BITS: &str = "USER KERNEL HV ANY ANY_CALL ANY_RETURN IND_CALL ABORT_TX IN_TX NO_TX COND \
    CALL_STACK IND_JUMP CALL NO_FLAGS NO_CYCLES TYPE_SAVE HW_INDEX PRIV_SAVE COUNTERS";
/// `precise_ip` has two bits, and the others one.
const FLAGS: &str = "disabled inherit pinned exclusive exclude_user exclude_kernel exclude_hv \
    exclude_idle mmap comm freq inherit_stat enable_on_exec task watermark precise_ip mmap_data \
    sample_id_all exclude_host exclude_guest exclude_callchain_kernel exclude_callchain_user mmap2 \
    comm_exec use_clockid context_switch write_backward namespaces ksymbol bpf_event aux_output \
    cgroup text_poke build_id inherit_thread remove_on_exec sigtrap defer_callchain defer_output";

/// Names and values. Apart from the type and the config, what is zero is left out.
pub(super) fn fields(attr: &Attr, order: ByteOrder) -> Vec<(&'static str, String)> {
    let at = |offset| Bytes::new(attr.bytes.get(offset..).unwrap_or_default(), order);
    let long = |offset| at(offset).u64().unwrap_or(0);
    let int = |offset| at(offset).u32().map_or(0, u64::from);
    let decimal = |name, value: u64| (value != 0).then(|| (name, value.to_string()));
    let hex = |name, value: u64| (value != 0).then(|| (name, format!("{value:#x}")));
    let bits = |name, value: u64, names, order: &mut dyn Iterator<Item = u64>| {
        let set = order.filter(|bit| value >> bit & 1 == 1).filter_map(|bit| nth(names, bit));
        (value != 0).then(|| (name, set.collect::<Vec<_>>().join("|")))
    };
    let kind = nth(TYPES, attr.kind.into()).map(|name| format!(" (PERF_TYPE_{name})"));
    let sample_order = &mut (0..14).chain([16, 18, 15, 14]).chain(19..25);
    let head = [
        Some(("type", format!("{}{}", attr.kind, kind.unwrap_or_default()))),
        decimal("size", int(4)),
        Some(("config", config(attr))),
        decimal("{ sample_period, sample_freq }", attr.sample_period),
        bits("sample_type", attr.sample_type, SAMPLE_BITS, sample_order),
        bits("read_format", attr.read_format, READ_BITS, &mut (0..64)),
    ];
    let flags = FLAGS.split_whitespace().scan(attr.flags, |rest, name| {
        let width = if name == "precise_ip" { 2 } else { 1 };
        let value = *rest & ((1 << width) - 1);
        *rest >>= width;
        Some(decimal(name, value))
    });
    let aux_action =
        |bit: u32| int(116) >> if order == ByteOrder::Big { 31 - bit } else { bit } & 1;
    let tail = [
        decimal("{ wakeup_events, wakeup_watermark }", int(48)),
        decimal("bp_type", int(52)),
        hex("{ bp_addr, config1 }", long(56)),
        hex("{ bp_len, config2 }", long(64)),
        bits("branch_sample_type", attr.branch_sample_type, BRANCH_BITS, &mut (0..64)),
        hex("sample_regs_user", attr.user_registers),
        decimal("sample_stack_user", int(88)),
        at(92).i32().filter(|id| *id != 0).map(|id| ("clockid", id.to_string())),
        hex("sample_regs_intr", attr.interrupt_registers),
        decimal("aux_watermark", int(104)),
        decimal("sample_max_stack", at(108).u16().map_or(0, u64::from)),
        decimal("aux_sample_size", int(112)),
        decimal("sig_data", long(120)),
        decimal("aux_start_paused", aux_action(0)),
        decimal("aux_pause", aux_action(1)),
        decimal("aux_resume", aux_action(2)),
    ];
    head.into_iter().chain(flags).chain(tail).flatten().collect()
}

fn nth(names: &'static str, index: u64) -> Option<&'static str> {
    names.split_whitespace().nth(index.try_into().ok()?)
}

fn config(attr: &Attr) -> String {
    let cache = || {
        let [cache, operation, result, ..] = attr.config.to_le_bytes().map(u64::from);
        Some(format!(
            "HW_CACHE_RESULT_{} | PERF_COUNT_HW_CACHE_OP_{} | PERF_COUNT_HW_CACHE_{}",
            nth("ACCESS MISS", result)?,
            nth("READ WRITE PREFETCH", operation)?,
            nth("L1D L1I LL DTLB ITLB BPU NODE", cache)?
        ))
    };
    let name = match attr.kind {
        0 => nth(HARDWARE, attr.config & 0xffff_ffff).map(|name| format!("HW_{name}")),
        Attr::SOFTWARE => nth(SOFTWARE, attr.config).map(|name| format!("SW_{name}")),
        3 => cache(),
        _ => None,
    };
    let number = if attr.config == 0 { "0".to_owned() } else { format!("{:#x}", attr.config) };
    number + &name.map(|name| format!(" (PERF_COUNT_{name})")).unwrap_or_default()
}
