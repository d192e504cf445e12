//! KVM's page tables on x86.

use tracemill_model::IntType;

use super::Helper;
use super::table::bits;

pub(super) const HELPERS: &[Helper] =
    &[Helper::int("is_writable_pte", IntType::I32, |call| Some(bits(call.number(0)?, 1, 1)))];

#[cfg(test)]
mod tests {
    use super::super::testing::with_numbers;

    #[test]
    fn tells_a_writable_entry() {
        assert_eq!(with_numbers("", "is_writable_pte", &[0x1_2345_6877]).unwrap(), "1");
        assert_eq!(with_numbers("", "is_writable_pte", &[0x1_2345_6875]).unwrap(), "0");
    }
}
