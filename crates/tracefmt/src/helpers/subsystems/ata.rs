//! ATA registers and the flags of their driver.

use tracemill_model::Text;

use super::table::{find, write_set};
use super::{Call, Helper};

pub(super) const HELPERS: &[Helper] = &[
    Helper::text("libata_trace_parse_status", |call, out| braced(STATUS, call.number(0)?, out)),
    Helper::text("libata_trace_parse_host_stat", |call, out| {
        braced(&[(2, "INTR"), (1, "ERR"), (0, "ACTIVE")], call.number(0)?, out)
    }),
    Helper::text("libata_trace_parse_eh_action", recovery),
    Helper::text("libata_trace_parse_eh_err_mask", |call, out| mask(ERRORS, call, out)),
    Helper::text("libata_trace_parse_qc_flags", |call, out| mask(QUEUED, call, out)),
    Helper::text("libata_trace_parse_tf_flags", |call, out| mask(TASK_FILE, call, out)),
    Helper::text("libata_trace_parse_subcmd", subcommand),
];

type Bits = &'static [(u32, &'static str)];

#[rustfmt::skip]
const STATUS: Bits = &[
    (7, "BUSY"), (6, "DRDY"), (5, "DF"), (4, "DSC"), (3, "DRQ"), (2, "CORR"), (1, "SENSE"),
    (0, "ERR"),
];
const RECOVERY: Bits = &[(0, "REVALIDATE"), (1, "RESET"), (3, "ENABLE_LINK"), (5, "PARK")];
#[rustfmt::skip]
const ERRORS: Bits = &[
    (0, "DEV"), (1, "HSM"), (2, "TIMEOUT"), (3, "MEDIA"), (4, "ATA_BUS"), (5, "HOST_BUS"),
    (6, "SYSTEM"), (7, "INVALID"), (8, "OTHER"), (9, "NODEV_HINT"), (10, "NCQ"),
];
#[rustfmt::skip]
const QUEUED: Bits = &[
    (0, "ACTIVE"), (1, "DMAMAP"), (3, "IO"), (4, "RESULT_TF"), (5, "CLEAR_EXCL"), (6, "QUIET"),
    (7, "RETRY"), (16, "FAILED"), (17, "SENSE_VALID"), (18, "EH_SCHEDULED"),
];
const TASK_FILE: Bits =
    &[(0, "LBA48"), (1, "ISADDR"), (2, "DEV"), (3, "WRITE"), (4, "LBA"), (5, "FUA"), (6, "POLL")];

/// The high byte is the command.
const SUBCOMMANDS: &[(u64, &str)] = &[
    (0x4a00, "REPORT_ZONES"),
    (0x6300, "ABORT_QUEUE"),
    (0x6305, "SET_FEATURES"),
    (0x6306, "ZERO_EXT"),
    (0x6307, "ZAC_MGMT_OUT"),
    (0x6400, "DATASET_MANAGEMENT"),
    (0x6402, "WRITE_LOG_DMA_EXT"),
    (0x6501, "READ_LOG_DMA_EXT"),
    (0x6502, "ZAC_MGMT_IN"),
    (0x9f01, "CLOSE_ZONE"),
    (0x9f02, "FINISH_ZONE"),
    (0x9f03, "OPEN_ZONE"),
    (0x9f04, "RESET_WRITE_POINTER"),
];

fn braced(names: Bits, value: u64, out: &mut Text) -> Option<()> {
    out.extend(b"{ ");
    write_set(names, value, out);
    out.push(b'}');
    Some(())
}

/// Writes the argument in hexadecimal, and returns it.
fn write_number(call: &Call<'_>, out: &mut Text) -> Option<u64> {
    call.number(0).map(|value| value & 0xffff_ffff).inspect(|value| write!(out, "{value:x}"))
}

fn mask(names: Bits, call: &Call<'_>, out: &mut Text) -> Option<()> {
    match write_number(call, out)? {
        0 => Some(()),
        value => braced(names, value, out),
    }
}

fn recovery(call: &Call<'_>, out: &mut Text) -> Option<()> {
    match write_number(call, out)? {
        0 => Some(()),
        // A hard reset, bit 2, shares the name of a soft one.
        value => braced(RECOVERY, value | ((value >> 1) & 2), out),
    }
}

fn subcommand(call: &Call<'_>, out: &mut Text) -> Option<()> {
    let [command, feature, count] = call.last_numbers()?.map(|byte| byte & 0xff);
    // Queued sends and receives use the feature register for their length.
    let subcommand = if matches!(command, 0x64 | 0x65) { count & 0x5f } else { feature };
    if let Some(name) = find(SUBCOMMANDS, (command << 8) | subcommand) {
        write!(out, " {name}");
    }
    Some(())
}

#[cfg(test)]
mod tests {
    use super::super::testing::with_numbers;

    #[test]
    fn names_flags_and_subcommands() {
        for (name, numbers, text) in [
            ("status", &[0x50][..], "{ DRDY DSC }"),
            ("host_stat", &[0], "{ }"),
            ("eh_action", &[6], "6{ RESET }"),
            ("eh_action", &[5], "5{ REVALIDATE RESET }"),
            ("eh_err_mask", &[0], "0"),
            ("qc_flags", &[0x1_000b], "1000b{ ACTIVE DMAMAP IO FAILED }"),
            ("tf_flags", &[0x46], "46{ ISADDR DEV POLL }"),
            ("subcmd", &[0x64, 1, 0], " DATASET_MANAGEMENT"),
            ("subcmd", &[0x60, 8, 0], ""),
        ] {
            let name = format!("libata_trace_parse_{name}");
            assert_eq!(with_numbers("", &name, numbers).unwrap(), text);
        }
    }
}
