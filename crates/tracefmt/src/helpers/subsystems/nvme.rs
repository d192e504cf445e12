//! NVMe commands, from their tenth word on.

use tracemill_model::{ByteOrder, Text};

use super::layout::{Field, field, write_fields};
use super::table::bits;
use super::{Call, Change, Helper};

pub(super) const HELPERS: &[Helper] = &[
    Helper::text("nvme_trace_parse_admin_cmd", admin),
    Helper::text("nvme_trace_parse_nvm_cmd", |call, out| command(IO, "cdw10", call, out)),
    Helper::text("nvme_trace_parse_fabrics_cmd", |call, out| {
        command(FABRICS, "specific", call, out)
    }),
    Helper::text("nvme_trace_disk_name", disk_name),
    Helper::text("nvmet_trace_disk_name", disk_name),
    Helper::text("nvmet_trace_ctrl_id", |call, out| {
        call.number(0).map(|id| if id == 0 { out.push(b'_') } else { out.decimal(id) })
    }),
];

const COMMAND_LEN: usize = 24;

/// Opcodes, the change that brought this way to print them, and their fields. Newer ways go first.
type Commands = &'static [(&'static [u64], Option<Change>, &'static [Field])];

const BY_6_1: Option<Change> = Some(Change::BY_6_1);
const BY_6_12: Option<Change> = Some(Change::BY_6_12);
const BY_7_3: Option<Change> = Some(Change::BY_7_3);

const GET_FEATURES: u64 = 0x0a;
const FEATURE: Field = field("fid", 0..1).hex();
const WORD_11: Field = field("cdw11", 4..8).hex();
const FEATURE_QUERY: &[Field] = &[FEATURE, field("sel", 1..2).map(|byte| byte & 7).hex(), WORD_11];
const QUEUE_SIZE: Field = field("qsize", 2..4);

const fn format_fields(lba_format: fn(u64) -> u64) -> [Field; 5] {
    [
        field("lbaf", 0..2).map(lba_format),
        field("mset", 0..2).map(|word| bits(word, 4, 1)),
        field("pi", 0..2).map(|word| bits(word, 5, 3)),
        field("pil", 0..2).map(|word| bits(word, 8, 1)),
        field("ses", 0..2).map(|word| bits(word, 9, 3)),
    ]
}

#[rustfmt::skip]
const ADMIN: Commands = &[
    (&[0x00], None, &[field("sqid", 0..2)]),
    (&[0x01], None, &[
        field("sqid", 0..2), QUEUE_SIZE, field("sq_flags", 4..6).hex(), field("cqid", 6..8),
    ]),
    (&[0x04], None, &[field("cqid", 0..2)]),
    (&[0x05], None, &[
        field("cqid", 0..2), QUEUE_SIZE, field("cq_flags", 4..6).hex(), field("irq_vector", 6..8),
    ]),
    (&[0x06], None, &[field("cns", 0..1), field("ctrlid", 2..4)]),
    (&[0x09], BY_6_1, &[FEATURE, field("sv", 3..4).map(|byte| byte & 8).hex(), WORD_11]),
    (&[GET_FEATURES], None, FEATURE_QUERY),
    (&[0x80], BY_6_12, &format_fields(|word| ((word >> 8) & 0x30) | (word & 0xf))),
    (&[0x80], BY_6_1, &format_fields(|word| word & 0xf)),
    (&[0x86], None, &[
        START.hex(), field("mndw", 8..12).hex(), field("rl", 12..14).hex(), field("atype", 15..16),
    ]),
];

const START: Field = field("slba", 0..8);
#[rustfmt::skip]
const TRANSFER: &[Field] = &[
    START, field("len", 8..10), field("ctrl", 10..12).hex(), field("dsmgmt", 12..16),
    field("reftag", 16..20),
];

const ZONE_ACTION: Field = field("zsa", 12..13);
const ALL_ZONES: Field = field("all", 13..14);
const ZONE_ACTIONS: &[(u64, &str)] = &[
    (1, "close zone"),
    (2, "finish zone"),
    (3, "open zone"),
    (4, "reset zone"),
    (5, "offline zone"),
    (16, "set zone descriptor extension"),
];
const ZONE_FILTER: Field = field("zrasf", 13..14);
const ZONE_FILTERS: &[(u64, &str)] = &[
    (0, "list all zones"),
    (1, "list the zones in the ZSE: Empty state"),
    (2, "list the zones in the ZSIO: Implicitly Opened state"),
    (3, "list the zones in the ZSEO: Explicitly Opened state"),
    (4, "list the zones in the ZSC: Closed state"),
    (5, "list the zones in the ZSF: Full state"),
    (6, "list the zones in the ZSRO: Read Only state"),
    (7, "list the zones in the ZSO: Offline state"),
    (9, "list the zones that have the zone attribute"),
];

const fn zone_report(filter: Field) -> [Field; 5] {
    [START, field("numd", 8..12), field("zra", 12..13), filter, field("pr", 14..15)]
}

const fn reservation_action(label: &'static str) -> Field {
    field(label, 0..1).map(|byte| byte & 7)
}

const IGNORE_KEY: Field = field("iekey", 0..1).map(|byte| bits(byte, 3, 1));
const PERSIST: Field = field("ptpl", 3..4).map(|byte| byte >> 6);
const RESERVATION: Field = field("rtype", 1..2);
const RESERVATIONS: &[(u64, &str)] = &[
    (1, "write exclusive"),
    (2, "exclusive access"),
    (3, "write exclusive registrants only"),
    (4, "exclusive access registrants only"),
    (5, "write exclusive all registrants"),
    (6, "exclusive access all registrants"),
];

#[rustfmt::skip]
const IO: Commands = &[
    (&[0x01, 0x02, 0x08], None, TRANSFER),
    (&[0x7d], BY_6_1, TRANSFER),
    (&[0x09], None, &[field("nr", 0..4), field("attributes", 4..8)]),
    (&[0x0d], BY_7_3, &[
        reservation_action("rrega").named(&[(0, "register"), (1, "unregister"), (2, "replace")]),
        IGNORE_KEY, PERSIST,
    ]),
    (&[0x0d], BY_6_12, &[reservation_action("rrega"), IGNORE_KEY, PERSIST]),
    (&[0x0e], BY_6_12, &[field("numd", 0..4), field("eds", 4..5).map(|byte| byte & 1)]),
    (&[0x11], BY_7_3, &[
        reservation_action("racqa")
            .named(&[(0, "acquire"), (1, "preempt"), (2, "preempt and abort")]),
        IGNORE_KEY, RESERVATION.named(RESERVATIONS),
    ]),
    (&[0x11], BY_6_12, &[reservation_action("racqa"), IGNORE_KEY, RESERVATION]),
    (&[0x15], BY_7_3, &[
        reservation_action("rrela").named(&[(0, "release"), (1, "clear")]),
        IGNORE_KEY, RESERVATION.named(RESERVATIONS),
    ]),
    (&[0x15], BY_6_12, &[reservation_action("rrela"), IGNORE_KEY, RESERVATION]),
    (&[0x79], BY_6_12, &[START, ZONE_ACTION.named(ZONE_ACTIONS), ALL_ZONES]),
    (&[0x79], BY_6_1, &[START, ZONE_ACTION, ALL_ZONES]),
    (&[0x7a], BY_6_12, &zone_report(ZONE_FILTER.named(ZONE_FILTERS))),
    (&[0x7a], BY_6_1, &zone_report(ZONE_FILTER)),
];

const PROPERTY: &[Field] =
    &[field("attrib", 0..1), field("ofst", 4..8).hex(), field("value", 8..16).hex()];

const fn authentication(len: &'static str) -> [Field; 4] {
    [
        field("spsp0", 1..2).hex_byte(),
        field("spsp1", 2..3).hex_byte(),
        field("secp", 3..4).hex_byte(),
        field(len, 4..8),
    ]
}

#[rustfmt::skip]
const FABRICS: Commands = &[
    (&[0], None, PROPERTY),
    (&[1], None, &[
        field("recfmt", 0..2), field("qid", 2..4), field("sqsize", 4..6), field("cattr", 6..7),
        field("kato", 8..12),
    ]),
    (&[4], None, PROPERTY.split_at(2).0),
    (&[5], BY_6_1, &authentication("tl")),
    (&[6], BY_6_1, &authentication("al")),
];

fn admin(call: &Call<'_>, out: &mut Text) -> Option<()> {
    let opcode = call.number(0)?;
    // Old kernels all decode these three, and differ on the rest.
    if !matches!(opcode, 0x01 | 0x05 | 0x06) {
        call.not_before(5, 10)?;
    }
    if opcode == GET_FEATURES && !call.is_after(Change::BY_6_1)? {
        return write_fields(FEATURE_QUERY, " ", call.memory(1)?, ByteOrder::Little, out);
    }
    command(ADMIN, "cdw10", call, out)
}

/// A command that the kernel does not decode is printed as bytes, after `label`.
fn command(commands: Commands, label: &str, call: &Call<'_>, out: &mut Text) -> Option<()> {
    let (opcode, bytes) = (call.number(0)?, call.memory(1)?.get(..COMMAND_LEN)?);
    for (_, change, fields) in commands.iter().filter(|(opcodes, ..)| opcodes.contains(&opcode)) {
        if change.map_or(Some(true), |change| call.is_after(change))? {
            return write_fields(fields, ", ", bytes, ByteOrder::Little, out);
        }
    }
    write!(out, "{label}=");
    out.hex_bytes(bytes, b" ");
    Some(())
}

fn disk_name(call: &Call<'_>, out: &mut Text) -> Option<()> {
    let name = call.string(0)?;
    if !name.is_empty() {
        [b"disk=", name, b", "].iter().for_each(|part| out.extend(part));
    }
    Some(())
}

#[cfg(test)]
mod tests {
    use super::super::testing::{bytes, call};
    use crate::helpers::Argument::{Memory, Number};

    fn parse(release: &str, set: &str, opcode: u64, hex: &str) -> Option<String> {
        let mut command = bytes(hex);
        command.resize(super::COMMAND_LEN, 0);
        call(release, &format!("nvme_trace_parse_{set}_cmd"), &[Number(opcode), Memory(&command)])
    }

    #[test]
    fn decodes_each_command_set() {
        assert_eq!(
            parse("", "nvm", 2, "20 03 00 00 00 00 00 00 07 00 00 80").unwrap(),
            "slba=800, len=7, ctrl=0x8000, dsmgmt=0, reftag=0"
        );
        assert_eq!(parse("", "admin", 6, "01").unwrap(), "cns=1, ctrlid=0");
        assert_eq!(parse("", "fabrics", 4, "01 00 00 00 1c").unwrap(), "attrib=1, ofst=0x1c");
        assert_eq!(parse("", "nvm", 0, "").unwrap(), format!("cdw10=00{}", " 00".repeat(23)));
    }

    #[test]
    fn follows_the_release() {
        let release = |release| parse(release, "nvm", 0x15, "01 02");
        assert_eq!(release("7.3").unwrap(), "rrela=1:clear, iekey=0, rtype=2:exclusive access");
        assert_eq!(release("6.12").unwrap(), "rrela=1, iekey=0, rtype=2");
        assert!(release("6.1").unwrap().starts_with("cdw10=01 02 00"));
        assert_eq!(release("6.8"), None);
        assert_eq!(parse("5.10", "admin", 10, "07").unwrap(), "fid=0x7 sel=0x0 cdw11=0x0");
    }

    #[test]
    fn a_target_has_no_controller_before_it_connects() {
        let id = |id| call("", "nvmet_trace_ctrl_id", &[Number(id)]).unwrap();
        assert_eq!([id(0), id(12)], ["_", "12"]);
    }

    #[test]
    fn names_a_disk_if_there_is_one() {
        let name = |name| call("", "nvme_trace_disk_name", &[Memory(name)]).unwrap();
        assert_eq!([name(b"nvme0n1\0\0"), name(b"\0")], ["disk=nvme0n1, ", ""]);
    }
}
