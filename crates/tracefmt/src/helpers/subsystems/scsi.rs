//! SCSI command descriptor blocks.

use tracemill_model::{ByteOrder, Text};

use super::layout::{Field, field, write_fields};
use super::table::{find, put};
use super::{Call, Change, Helper};
use crate::Release;

pub(super) const HELPERS: &[Helper] = &[Helper::text("scsi_trace_parse_cdb", command)];

const ZONES_AND_MAINTENANCE: Change = Change(Release(4, 6), Release(4, 7));
const ATOMIC_WRITES: Change = Change(Release(6, 10), Release(6, 11));

const LBA_32: Field = field("lba", 2..6);
const LBA_64: Field = field("lba", 2..10);
const PROTECT: Field = field("protect", 1..2).map(|byte| byte >> 5);
const UNMAP: Field = field("unmap", 1..2).map(|byte| (byte >> 3) & 1);

const TRANSFER_6: &[Field] = &[
    field("lba", 1..4).map(|lba| lba & 0x1f_ffff),
    field("txlen", 4..5).map(|len| if len == 0 { 256 } else { len }),
];
// WRITE SAME has one more field than the other commands of its size.
const SAME_10: &[Field] = &[LBA_32, field("txlen", 7..9), PROTECT, UNMAP];
const SAME_16: &[Field] = &[LBA_64, field("txlen", 10..14), PROTECT, UNMAP];
const SAME_32: &[Field] = &[
    field("lba", 12..20),
    field("txlen", 28..32),
    field("protect", 10..11).map(|byte| byte >> 5),
    field("ei_lbrt", 20..24),
    field("unmap", 10..11).map(|byte| (byte >> 3) & 1),
];
const TRANSFER_10: &[Field] = SAME_10.split_at(3).0;
const TRANSFER_12: &[Field] = &[LBA_32, field("txlen", 6..10), PROTECT];
const TRANSFER_16: &[Field] = SAME_16.split_at(3).0;
const TRANSFER_32: &[Field] = SAME_32.split_at(4).0;
const ATOMIC_16: &[Field] = &[LBA_64, field("txlen", 12..14), field("boundary_size", 10..12)];
/// The list has an 8-byte header. The kernel subtracts that in 32 bits, even from an empty list.
const REGIONS: &[Field] =
    &[field("regions", 7..9).map(|len| (len.wrapping_sub(8) & 0xffff_ffff) / 16)];

const LONG_COMMANDS: &[(u64, (&str, &[Field]))] = &[
    (0x09, ("READ_32", TRANSFER_32)),
    (0x0a, ("VERIFY_32", TRANSFER_32)),
    (0x0b, ("WRITE_32", TRANSFER_32)),
    (0x0d, ("WRITE_SAME_32", SAME_32)),
];

/// An opcode whose second byte says what to do.
struct Service {
    actions: &'static [(u64, &'static str)],
    fields: &'static [Field],
}

const SERVICE_IN: Service = Service {
    actions: &[(0x10, "READ_CAPACITY_16"), (0x12, "GET_LBA_STATUS")],
    fields: &[LBA_64, field("alloc_len", 10..14)],
};
const MAINTENANCE_IN: Service = Service {
    actions: &[
        (0x05, "REPORT_IDENTIFYING_INFORMATION"),
        (0x0a, "REPORT_TARGET_PORT_GROUPS"),
        (0x0b, "REPORT_ALIASES"),
        (0x0c, "REPORT_SUPPORTED_OPERATION_CODES"),
        (0x0d, "REPORT_SUPPORTED_TASK_MANAGEMENT_FUNCTIONS"),
        (0x0e, "REPORT_PRIORITY"),
        (0x0f, "REPORT_TIMESTAMP"),
        (0x10, "MANAGEMENT_PROTOCOL_IN"),
    ],
    fields: &[field("alloc_len", 6..10)],
};
const MAINTENANCE_OUT: Service = Service {
    actions: &[
        (0x06, "SET_IDENTIFYING_INFORMATION"),
        (0x0a, "SET_TARGET_PORT_GROUPS"),
        (0x0b, "CHANGE_ALIASES"),
        (0x0e, "SET_PRIORITY"),
        (0x0f, "SET_TIMESTAMP"),
        (0x10, "MANAGEMENT_PROTOCOL_OUT"),
    ],
    fields: MAINTENANCE_IN.fields,
};
const ZONE_IN: Service = Service {
    actions: &[(0, "REPORT_ZONES")],
    fields: &[
        field("zone", 2..10),
        field("alloc_len", 10..14),
        field("options", 14..15).map(|byte| byte & 0x3f),
        field("partial", 14..15).map(|byte| byte >> 7),
    ],
};
const ZONE_OUT: Service = Service {
    actions: &[(1, "CLOSE_ZONE"), (2, "FINISH_ZONE"), (3, "OPEN_ZONE"), (4, "RESET_WRITE_POINTER")],
    fields: &[field("zone", 2..10), field("all", 14..15).map(|byte| byte & 1)],
};

fn command(call: &Call<'_>, out: &mut Text) -> Option<()> {
    let block = call.buffer(0)?;
    let (name, fields) = layout(call, block)?;
    put(name, out)?;
    if !name.is_empty() && !fields.is_empty() {
        out.push(b' ');
    }
    write_fields(fields, " ", block, ByteOrder::Big, out)
}

/// The name that is printed for the command, if any, and its fields.
fn layout(call: &Call<'_>, block: &[u8]) -> Option<(&'static str, &'static [Field])> {
    const UNDECODED: (&str, &[Field]) = ("-", &[]);
    let action = |service: Service| {
        let name = find(service.actions, (block.get(1)? & 0x1f).into());
        Some(name.map_or(("UNKNOWN", &[][..]), |name| (name, service.fields)))
    };
    Some(match block.first()? {
        // A length of 0 means 256 blocks, which only some builds of older releases know.
        0x08 | 0x0a if *block.get(4)? == 0 => call.not_before(5, 5).map(|()| ("", TRANSFER_6))?,
        0x08 | 0x0a => ("", TRANSFER_6),
        0x28 | 0x2a | 0x2f => ("", TRANSFER_10),
        0xa8 | 0xaa | 0xaf => ("", TRANSFER_12),
        0x88 | 0x8a | 0x8f => ("", TRANSFER_16),
        0x41 => ("", SAME_10),
        0x93 => ("", SAME_16),
        0x42 => ("", REGIONS),
        0x9c if call.is_after(ATOMIC_WRITES)? => ("", ATOMIC_16),
        0x7f => find(LONG_COMMANDS, ByteOrder::Big.read(block.get(8..10)?)).unwrap_or(UNDECODED),
        0x9e => action(SERVICE_IN)?,
        0x94 | 0x95 | 0xa3 | 0xa4 if !call.is_after(ZONES_AND_MAINTENANCE)? => UNDECODED,
        0x94 => action(ZONE_OUT)?,
        0x95 => action(ZONE_IN)?,
        0xa3 => action(MAINTENANCE_IN)?,
        0xa4 => action(MAINTENANCE_OUT)?,
        _ => UNDECODED,
    })
}

#[cfg(test)]
mod tests {
    use super::super::testing::{bytes, call};
    use crate::helpers::Argument::{Memory, Number};

    fn parse(release: &str, hex: &str) -> Option<String> {
        let block = bytes(hex);
        call(release, "scsi_trace_parse_cdb", &[Memory(&block), Number(block.len() as u64)])
    }

    #[test]
    fn decodes_each_size_of_command() {
        for (block, text) in [
            ("00 00 00 00 00 00", "-"),
            ("08 e1 02 03 00 00", "lba=66051 txlen=256"),
            ("28 00 00 00 03 20 00 00 08 00", "lba=800 txlen=8 protect=0"),
            ("41 08 80 00 00 00 00 ff ff 00", "lba=2147483648 txlen=65535 protect=0 unmap=1"),
            ("aa 60 00 00 00 01 00 01 00 00 00 00", "lba=1 txlen=65536 protect=3"),
            (
                "88 00 00 00 00 01 00 00 00 00 00 00 00 20 00 00",
                "lba=4294967296 txlen=32 protect=0",
            ),
            ("42 00 00 00 00 00 00 00 18 00", "regions=1"),
            (
                "9e 10 00 00 00 00 00 00 00 00 00 00 00 20 00 00",
                "READ_CAPACITY_16 lba=0 alloc_len=32",
            ),
            ("9e 16 00 00 00 00 00 00 00 00 00 00 00 20 00 00", "UNKNOWN"),
            (
                "94 04 00 00 00 00 00 08 00 00 00 00 00 00 01 00",
                "RESET_WRITE_POINTER zone=524288 all=1",
            ),
            (
                "7f 00 00 00 00 00 00 18 00 0b 20 00 00 00 00 00
                 00 00 01 00 00 00 01 00 00 00 00 00 00 00 00 08",
                "WRITE_32 lba=256 txlen=8 protect=1 ei_lbrt=256",
            ),
        ] {
            assert_eq!(parse("6.12", block).unwrap(), text);
        }
    }

    #[test]
    fn follows_the_release() {
        let block = "a3 0c 01 12 00 00 00 00 02 00 00 00";
        assert_eq!(parse("6.12", block).unwrap(), "REPORT_SUPPORTED_OPERATION_CODES alloc_len=512");
        assert_eq!(parse("4.4", block).unwrap(), "-");
        assert_eq!(parse("", block), None);
    }

    #[test]
    fn leaves_a_short_block_raw() {
        assert_eq!(parse("6.12", "28 00 00 00 03 20"), None);
        assert_eq!(parse("6.12", ""), None);
    }
}
