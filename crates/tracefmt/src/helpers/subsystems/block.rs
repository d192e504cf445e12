//! Block requests.

use tracemill_model::Text;

use super::table::{find, put};
use super::{Call, Helper};

pub(super) const HELPERS: &[Helper] = &[Helper::text("blk_op_str", operation)];

const OPERATIONS: &[(u64, &str)] = &[
    (0, "READ"),
    (1, "WRITE"),
    (2, "FLUSH"),
    (3, "DISCARD"),
    (5, "SECURE_ERASE"),
    (9, "WRITE_ZEROES"),
    (34, "DRV_IN"),
    (35, "DRV_OUT"),
];

/// The numbers of these have changed, even within a stable series, so only BTF can give them.
#[rustfmt::skip]
const RENUMBERED: &[&str] = &[
    "ZONE_APPEND", "ZONE_OPEN", "ZONE_CLOSE", "ZONE_FINISH", "ZONE_RESET", "ZONE_RESET_ALL",
    "WRITE_SAME", "SCSI_IN", "SCSI_OUT",
];

fn operation(call: &Call<'_>, out: &mut Text) -> Option<()> {
    let number = call.number(0)?;
    let from_btf = || {
        let btf = call.kernel.btf.as_ref()?;
        RENUMBERED.iter().copied().find(|name| {
            btf.constant(&format!("REQ_OP_{name}"), "block").is_some_and(|(op, _)| op == number)
        })
    };
    put(find(OPERATIONS, number).or_else(from_btf)?, out)
}

#[cfg(test)]
mod tests {
    use super::super::testing::with_numbers;

    #[test]
    fn names_only_the_fixed_operations_without_btf() {
        assert_eq!(with_numbers("", "blk_op_str", &[1]).unwrap(), "WRITE");
        assert_eq!(with_numbers("6.12", "blk_op_str", &[13]), None);
    }
}
