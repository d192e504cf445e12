//! The USB Type-C connector interface.

use tracemill_model::Text;

use super::table::{nth, put};
use super::{Call, Change, Helper};

pub(super) const HELPERS: &[Helper] = &[
    Helper::text("ucsi_cmd_str", command),
    Helper::text("ucsi_recipient_str", |call, out| put(nth(RECIPIENTS, call.number(0)?)?, out)),
];

#[rustfmt::skip]
const COMMANDS: &[&str] = &[
    "", "PPM_RESET", "CANCEL", "CONNECTOR_RESET", "ACK_CC_CI", "SET_NOTIFICATION_ENABLE",
    "GET_CAPABILITY", "GET_CONNECTOR_CAPABILITY", "SET_CCOM", "SET_UOR", "SET_PDM", "SET_PDR",
    "GET_ALTERNATE_MODES", "GET_CAM_SUPPORTED", "GET_CURRENT_CAM", "SET_NEW_CAM", "GET_PDOS",
    "GET_CABLE_PROPERTY", "GET_CONNECTOR_STATUS", "GET_ERROR_STATUS",
];
const RECIPIENTS: &[&str] = &["port", "partner", "plug (prime)", "plug (double prime)"];

fn command(call: &Call<'_>, out: &mut Text) -> Option<()> {
    match nth(COMMANDS, call.number(0)? & 0xff) {
        Some("SET_CCOM") if !call.is_after(Change::BY_7_3)? => put("SET_UOM", out),
        name => put(name.unwrap_or("Unknown command"), out),
    }
}

#[cfg(test)]
mod tests {
    use super::super::testing::with_numbers;

    #[test]
    fn names_commands_and_recipients() {
        let command = |release, control| with_numbers(release, "ucsi_cmd_str", &[control]).unwrap();
        assert_eq!(command("", 0x1_0012), "GET_CONNECTOR_STATUS");
        assert_eq!(command("", 0x22), "Unknown command");
        assert_eq!([command("6.12", 8), command("7.3", 8)], ["SET_UOM", "SET_CCOM"]);
        assert_eq!(with_numbers("", "ucsi_recipient_str", &[1]).unwrap(), "partner");
        assert_eq!(with_numbers("", "ucsi_recipient_str", &[4]), None);
    }
}
