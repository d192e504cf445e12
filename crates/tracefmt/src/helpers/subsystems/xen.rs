//! Xen's hypercalls.

use tracemill_model::Text;

use super::table::nth;
use super::{Call, Helper};

pub(super) const HELPERS: &[Helper] = &[Helper::text("xen_hypercall_name", hypercall)];

#[rustfmt::skip]
const HYPERCALLS: &[&str] = &[
    "set_trap_table", "mmu_update", "set_gdt", "stack_switch", "set_callbacks", "fpu_taskswitch",
    "sched_op_compat", "platform_op", "set_debugreg", "get_debugreg", "update_descriptor", "",
    "memory_op", "multicall", "update_va_mapping", "set_timer_op", "event_channel_op_compat",
    "xen_version", "console_io", "physdev_op_compat", "grant_table_op", "vm_assist",
    "update_va_mapping_otherdomain", "iret", "vcpu_op", "set_segment_base", "mmuext_op", "xsm_op",
    "nmi_op", "sched_op", "callback_op", "xenoprof_op", "event_channel_op", "physdev_op", "hvm_op",
    "sysctl", "domctl", "kexec_op", "tmem_op", "xc_reserved_op", "xenpmu_op", "dm_op",
    "", "", "", "", "", "",
    "mca", "arch_1", "arch_2", "arch_3", "arch_4", "arch_5", "arch_6", "arch_7",
];

fn hypercall(call: &Call<'_>, out: &mut Text) -> Option<()> {
    let number = call.number(0)?;
    // Old kernels lack these, or have other names for them.
    if matches!(number, 7 | 27 | 35..=48) {
        call.not_before(5, 10)?;
    }
    if let Some(name) = nth(HYPERCALLS, number) {
        write!(out, "({name})");
    }
    Some(())
}

#[cfg(test)]
mod tests {
    use super::super::testing::with_numbers;

    #[test]
    fn names_hypercalls() {
        let names = [1, 11, 26, 41, 48, 56].map(|op| with_numbers("", "xen_hypercall_name", &[op]));
        assert_eq!(
            names.map(Option::unwrap),
            ["(mmu_update)", "", "(mmuext_op)", "(dm_op)", "(mca)", ""]
        );
    }
}
