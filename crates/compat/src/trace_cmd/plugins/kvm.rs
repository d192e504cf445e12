//! KVM's entries and exits.
//!
//! The plugin also rewords the MMU's page events, but with the bit layout of a much older kernel.
//! Those are left to their print formats.

use rustc_hash::FxHashMap;
use tracemill_model::{IntField, Piece, Text};

use super::Subject;
use crate::trace_cmd::messages::{Writer, writer};

/// Runs of exit codes: the first code of each, and the names from there on.
type Runs = &'static [(u32, &'static str)];

const VMX_EXITS: Runs = &[
    (0, "EXCEPTION_NMI EXTERNAL_INTERRUPT TRIPLE_FAULT"),
    (7, "PENDING_INTERRUPT NMI_WINDOW TASK_SWITCH CPUID - HLT INVD INVLPG RDPMC RDTSC"),
    (18, "VMCALL VMCLEAR VMLAUNCH VMPTRLD VMPTRST VMREAD VMRESUME VMWRITE VMOFF VMON"),
    (28, "CR_ACCESS DR_ACCESS IO_INSTRUCTION MSR_READ MSR_WRITE - - - MWAIT_INSTRUCTION"),
    (39, "MONITOR_INSTRUCTION PAUSE_INSTRUCTION MCE_DURING_VMENTRY - TPR_BELOW_THRESHOLD"),
    (44, "APIC_ACCESS EOI_INDUCED - - EPT_VIOLATION EPT_MISCONFIG INVEPT - PREEMPTION_TIMER"),
    (54, "WBINVD XSETBV APIC_WRITE - INVPCID - - - PML_FULL XSAVES XRSTORS"),
];

const SVM_EXITS: Runs = &[
    (0x00, "READ_CR0 - - READ_CR3 READ_CR4 - - - READ_CR8"),
    (0x10, "WRITE_CR0 - - WRITE_CR3 WRITE_CR4 - - - WRITE_CR8"),
    (0x20, "READ_DR0 READ_DR1 READ_DR2 READ_DR3 READ_DR4 READ_DR5 READ_DR6 READ_DR7"),
    (0x30, "WRITE_DR0 WRITE_DR1 WRITE_DR2 WRITE_DR3 WRITE_DR4 WRITE_DR5 WRITE_DR6 WRITE_DR7"),
    (0x40, "EXCP_DE EXCP_DB - EXCP_BP EXCP_OF EXCP_BR EXCP_UD EXCP_NM EXCP_DF - EXCP_TS"),
    (0x4b, "EXCP_NP EXCP_SS EXCP_GP EXCP_PF - EXCP_MF EXCP_AC EXCP_MC EXCP_XF"),
    (0x60, "INTR NMI SMI INIT VINTR CR0_SEL_WRITE IDTR_READ GDTR_READ LDTR_READ TR_READ"),
    (0x6a, "IDTR_WRITE GDTR_WRITE LDTR_WRITE TR_WRITE RDTSC RDPMC PUSHF POPF CPUID RSM IRET"),
    (0x75, "SWINT INVD PAUSE HLT INVLPG INVLPGA IOIO MSR TASK_SWITCH FERR_FREEZE SHUTDOWN"),
    (0x80, "VMRUN VMMCALL VMLOAD VMSAVE STGI CLGI SKINIT RDTSCP ICEBP WBINVD MONITOR MWAIT"),
    (0x8c, "MWAIT_COND XSETBV"),
    (0x400, "NPF AVIC_INCOMPLETE_IPI AVIC_UNACCELERATED_ACCESS"),
    (u32::MAX, "ERR"),
];

const VMX: u64 = 1;
const SVM: u64 = 2;

struct ExitReason {
    code: IntField,
    isa: Option<IntField>,
    names: FxHashMap<(u64, u64), Piece>,
}

impl ExitReason {
    fn new(subject: Subject<'_>, field: &str) -> Option<Self> {
        let mut names = FxHashMap::default();
        for (isa, prefix, runs) in [(VMX, "", VMX_EXITS), (SVM, "EXIT_", SVM_EXITS)] {
            let named =
                runs.iter().flat_map(|(first, names)| (u64::from(*first)..).zip(names.split(' ')));
            let named = named.filter(|(_, name)| *name != "-");
            names.extend(
                named.map(|(code, name)| {
                    ((isa, code), Piece::new(format!("reason {prefix}{name}")))
                }),
            );
        }
        Some(Self { code: subject.int(field)?, isa: subject.int("isa"), names })
    }

    fn write(&self, payload: &[u8], out: &mut Text) -> Option<()> {
        let (code, isa) =
            (self.code.read(payload)?, self.isa.map_or(Some(VMX), |isa| isa.read(payload))?);
        match self.names.get(&(isa, code & u64::from(u32::MAX))) {
            Some(name) => out.put(name),
            None if matches!(isa, VMX | SVM) => write!(out, "reason UNKNOWN ({code})"),
            None => out.extend(b"reason UNKNOWN-ISA"),
        }
        Some(())
    }
}

#[inline(always)]
fn write_hex(label: &[u8], field: IntField, payload: &[u8], out: &mut Text) -> Option<()> {
    out.extend(label);
    field.read(payload).map(|value| out.hex(value))
}

pub(super) fn exit(subject: Subject<'_>) -> Option<Writer> {
    let (reason, rip) = (ExitReason::new(subject, "exit_reason")?, subject.int("guest_rip")?);
    let info = subject.int("info1").zip(subject.int("info2"));
    Some(writer(move |line, _, out| {
        reason.write(line.payload, out)?;
        write_hex(b" rip 0x", rip, line.payload, out)?;
        if let Some((first, second)) = info {
            write_hex(b" info ", first, line.payload, out)?;
            write_hex(b" ", second, line.payload, out)?;
        }
        Some(())
    }))
}

pub(super) fn entry(subject: Subject<'_>) -> Option<Writer> {
    let (vcpu, rip) = (subject.int("vcpu_id")?, subject.int("rip")?);
    Some(writer(move |line, _, out| {
        out.extend(b" vcpu ");
        out.decimal(vcpu.read(line.payload)?);
        write_hex(b" rip 0x", rip, line.payload, out)
    }))
}

pub(super) fn emulated_instruction(subject: Subject<'_>) -> Option<Writer> {
    let (base, rip, failed) = (subject.int("csbase")?, subject.int("rip")?, subject.int("failed")?);
    let (bytes, len) = (subject.extent("insn")?, subject.int("len")?);
    Some(writer(move |line, _, out| {
        write_hex(b"", base, line.payload, out)?;
        write_hex(b":", rip, line.payload, out)?;
        out.extend(b": ");
        let (bytes, len) =
            (bytes.read(line.payload)?, usize::try_from(len.read(line.payload)?).ok()?);
        out.hex_bytes(bytes.get(..len).unwrap_or(bytes), b" ");
        if failed.read(line.payload)? != 0 {
            out.extend(b" FAIL");
        }
        Some(())
    }))
}

pub(super) fn nested_exit(subject: Subject<'_>) -> Option<Writer> {
    let (reason, rip) = (ExitReason::new(subject, "exit_code")?, subject.int("rip"));
    let details = ["info1", "info2", "int_info", "int_info_err"]
        .map(|name| Some((format!(" {name} "), subject.int(&format!("exit_{name}"))?)));
    let details: Vec<_> = details.into_iter().collect::<Option<_>>()?;
    Some(writer(move |line, _, out| {
        if let Some(rip) = rip {
            write_hex(b" rip ", rip, line.payload, out)?;
        }
        reason.write(line.payload, out)?;
        details
            .iter()
            .try_for_each(|(label, field)| write_hex(label.as_bytes(), *field, line.payload, out))
    }))
}
