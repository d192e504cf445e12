//! Hardware error reports: the memory controller's, and the firmware's (CPER).

use tracemill_model::Text;

use super::table::{bits, has, nth, put};
use super::{Call, Change, Helper};
use crate::Release;

pub(super) const HELPERS: &[Helper] = &[
    Helper::text("mc_event_error_type", controller_error),
    Helper::text("cper_severity_str", |call, out| {
        put(nth(SEVERITIES, call.number(0)?).unwrap_or("unknown"), out)
    }),
    Helper::text("cper_mem_err_type_str", |call, out| {
        put(nth(MEMORY_ERRORS, call.number(0)?).unwrap_or("unknown"), out)
    }),
    Helper::text("cper_mem_err_unpack", memory_location),
];

const DEFERRED_ERRORS: Change = Change(Release(4, 9), Release(4, 10));

const SEVERITIES: &[&str] = &["recoverable", "fatal", "corrected", "info"];
#[rustfmt::skip]
const MEMORY_ERRORS: &[&str] = &[
    "", "no error", "single-bit ECC", "multi-bit ECC", "single-symbol chipkill ECC",
    "multi-symbol chipkill ECC", "master abort", "target abort", "parity error", "watchdog timeout",
    "invalid address", "mirror Broken", "memory sparing", "scrub corrected error",
    "scrub uncorrected error", "physical memory map-out event",
];

const MODULE_HANDLE: u32 = 17;
const LONG_ROW: u32 = 18;
/// The offset of the byte that holds the chip and the top of a long row.
const EXTENSION: usize = 54;
const MAX_LOCATION_LEN: usize = 255;

/// Each part's label, the bits that say it is valid, and its offset and size in the record.
const LOCATION: &[(&str, u64, usize, usize)] = &[
    ("node", 1 << 3, 8, 2),
    ("card", 1 << 4, 10, 2),
    ("module", 1 << 5, 12, 2),
    ("rank", 1 << 15, 48, 2),
    ("bank", 1 << 6, 14, 2),
    ("bank_group", 1 << 19, 14, 2),
    ("bank_address", 1 << 20, 14, 2),
    ("device", 1 << 7, 16, 2),
    ("row", (1 << 8) | (1 << LONG_ROW), 18, 2),
    ("column", 1 << 9, 20, 2),
    ("bit_position", 1 << 10, 22, 2),
    ("requestor_id", 1 << 11, 24, 8),
    ("responder_id", 1 << 12, 32, 8),
    ("target_id", 1 << 13, 40, 8),
    ("chip_id", 1 << 21, EXTENSION, 1),
];

fn controller_error(call: &Call<'_>, out: &mut Text) -> Option<()> {
    let name = match call.number(0)? {
        0 => "Corrected",
        1 => "Uncorrected",
        2 if call.is_after(DEFERRED_ERRORS)? => "Deferred",
        2 => "Fatal",
        3 if call.is_after(DEFERRED_ERRORS)? => "Fatal",
        _ => "Info",
    };
    put(name, out)
}

fn memory_location(call: &Call<'_>, out: &mut Text) -> Option<()> {
    call.not_before(5, 10)?;
    let record = call.memory(0)?;
    let read = |offset, size| Some(call.kernel.abi.order.read(record.get(offset..offset + size)?));
    let valid = read(0, 8)?;
    // The kernel looks the module's name up in the machine's DMI tables.
    if has(valid, MODULE_HANDLE) {
        return None;
    }
    let is_new = call.is_after(Change::BY_6_1)?;
    // Older kernels drop the last two parts, and have a byte less of room.
    let (parts, separator) = if is_new { (LOCATION, ":") } else { (&LOCATION[..13], ": ") };
    let end = out.len() + MAX_LOCATION_LEN - usize::from(!is_new);
    for (label, _, offset, size) in parts.iter().filter(|(_, mask, ..)| valid & mask != 0) {
        let value = match (*label, read(*offset, *size)?) {
            ("bank_group", bank) => bank >> 8,
            ("bank_address", bank) => bank & 0xff,
            ("row", row) if has(valid, LONG_ROW) => row | (bits(read(EXTENSION, 1)?, 0, 2) << 16),
            ("chip_id", extension) => extension >> 5,
            (_, value) => value,
        };
        match size {
            8 => write!(out, "{label}{separator}{value:#018x} "),
            _ => write!(out, "{label}{separator}{value} "),
        }
    }
    out.truncate(end.min(out.len()));
    Some(())
}

#[cfg(test)]
mod tests {
    use super::super::testing::{call, with_numbers};
    use crate::helpers::Argument::Memory;

    #[test]
    fn names_errors() {
        let kind = |release, value| with_numbers(release, "mc_event_error_type", &[value]);
        assert_eq!(kind("", 0).unwrap(), "Corrected");
        assert_eq!([kind("4.4", 2).unwrap(), kind("5.10", 2).unwrap()], ["Fatal", "Deferred"]);
        assert_eq!(kind("", 2), None);
        assert_eq!(with_numbers("", "cper_severity_str", &[2]).unwrap(), "corrected");
        assert_eq!(with_numbers("", "cper_mem_err_type_str", &[2]).unwrap(), "single-bit ECC");
    }

    #[test]
    fn locates_a_memory_error() {
        let locate = |release, valid: u64| {
            let mut record = [0; 55];
            record[..8].copy_from_slice(&valid.to_le_bytes());
            (record[8], record[18], record[40], record[54]) = (1, 2, 0xab, 0x41);
            call(release, "cper_mem_err_unpack", &[Memory(&record)])
        };
        assert_eq!(
            locate("6.12", 0x24_2008).unwrap(),
            "node:1 row:65538 target_id:0x00000000000000ab chip_id:2 "
        );
        assert_eq!(locate("5.10", 0x24_2008).unwrap(), "node: 1 row: 65538 ");
        assert_eq!(locate("6.12", 0x2_0008), None);
    }
}
