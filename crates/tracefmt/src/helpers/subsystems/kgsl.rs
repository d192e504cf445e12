//! Qualcomm's GPU driver.

use tracemill_model::Text;

use super::table::{find, put};
use super::{Call, Helper};

pub(super) const HELPERS: &[Helper] = &[Helper::text("kgsl_pwrstate_to_str", power_state)];

/// Vendor trees disagree about the states that are not here.
const STATES: &[(u64, &str)] = &[
    (0x00, "NONE"),
    (0x01, "INIT"),
    (0x02, "ACTIVE"),
    (0x04, "NAP"),
    (0x08, "SLEEP"),
    (0x10, "SUSPEND"),
    (0x80, "SLUMBER"),
];

fn power_state(call: &Call<'_>, out: &mut Text) -> Option<()> {
    match call.number(0)? {
        // In some older trees this means that the GPU hung.
        0x20 if call.kernel.is_at_least(3, 18)? => put("AWARE", out),
        state => put(find(STATES, state)?, out),
    }
}

#[cfg(test)]
mod tests {
    use super::super::testing::with_numbers;

    #[test]
    fn names_the_states_that_trees_agree_on() {
        let name = |release, state| with_numbers(release, "kgsl_pwrstate_to_str", &[state]);
        assert_eq!(name("3.4", 0x80).unwrap(), "SLUMBER");
        assert_eq!(name("4.4", 0x20).unwrap(), "AWARE");
        assert_eq!([name("3.4", 0x20), name("4.4", 0x100)], [None, None]);
    }
}
