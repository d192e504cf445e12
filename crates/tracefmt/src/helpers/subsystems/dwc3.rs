//! The DesignWare USB 3 device controller.

use tracemill_model::{ByteOrder, Text};

use super::table::{bits, find, has, nth, put, write_letters};
use super::{Call, Change, Helper};

pub(super) const HELPERS: &[Helper] = &[
    Helper::text("dwc3_gadget_ep_cmd_string", |call, out| {
        put(nth(ENDPOINT_COMMANDS, call.number(0)? & 0xff).unwrap_or("UNKNOWN command"), out)
    }),
    Helper::text("dwc3_gadget_generic_cmd_string", generic_command),
    Helper::text("dwc3_ep_cmd_status_string", |call, out| {
        status(&["Successful", "No Resource", "Bus Expiry"], call, out)
    }),
    Helper::text("dwc3_gadget_generic_cmd_status_string", |call, out| {
        status(&["Successful", "Error"], call, out)
    }),
    Helper::text("dwc3_trb_type_string", |call, out| {
        let control = Some(call.number(0)?).filter(|control| control & 0xf == 0);
        put(control.and_then(|control| nth(TRB_TYPES, control >> 4)).unwrap_or(UNKNOWN), out)
    }),
    Helper::text("dwc3_mode_string", |call, out| {
        put(nth(&["", "host", "device", "otg"], call.number(0)?).unwrap_or(UNKNOWN), out)
    }),
    Helper::text("dwc3_decode_event", event),
];

const UNKNOWN: &str = "UNKNOWN";
#[rustfmt::skip]
const ENDPOINT_COMMANDS: &[&str] = &[
    "", "Set Endpoint Configuration", "Set Endpoint Transfer Resource", "Get Endpoint State",
    "Set Stall", "Clear Stall", "Start Transfer", "Update Transfer", "End Transfer",
    "Start New Configuration",
];
const GENERIC_COMMANDS: &[(u64, &str)] = &[
    (0x01, "Set LMP"),
    (0x02, "Set Periodic Parameters"),
    (0x03, "Transmit Function Wake Device Notification"),
    (0x04, "Set Scratchpad Buffer Array Address Lo"),
    (0x05, "Set Scratchpad Buffer Array Address Hi"),
    (0x07, "Device Notification"),
    (0x09, "Selected FIFO Flush"),
    (0x0a, "All FIFO Flush"),
    (0x0c, "Set Endpoint NRDY"),
    (0x0d, "Set Endpoint Prime"),
    (0x10, "Run SoC Bus Loopback Test"),
];
const TRB_TYPES: &[&str] =
    &["", "normal", "setup", "status2", "status3", "data", "isoc-first", "isoc", "link"];
#[rustfmt::skip]
const DEVICE_EVENTS: &[&str] = &[
    "Disconnect:", "Reset", "Connection Done", "Link Change", "WakeUp", "", "Suspend",
    "Start-Of-Frame", "", "Erratic Error", "Command Complete", "Overflow",
];
#[rustfmt::skip]
const LINK_STATES: &[&str] = &[
    "U0", "U1", "U2", "U3", "SS.Disabled", "RX.Detect", "SS.Inactive", "Polling", "Recovery",
    "Hot Reset", "Compliance", "Loopback", "", "", "Reset", "Resume",
];
const PHASES: &[&str] = &["Unconnected", "Setup Phase", "Data Phase", "Status Phase"];

fn generic_command(call: &Call<'_>, out: &mut Text) -> Option<()> {
    match find(GENERIC_COMMANDS, call.number(0)? & 0xff) {
        Some("Device Notification") if !call.is_after(Change::BY_6_12)? => put(UNKNOWN, out),
        name => put(name.unwrap_or(UNKNOWN), out),
    }
}

fn status(names: &[&'static str], call: &Call<'_>, out: &mut Text) -> Option<()> {
    const ETIMEDOUT: i64 = 110;
    match call.number(0)? {
        status if status.cast_signed() == -ETIMEDOUT => put("Timed Out", out),
        status => put(nth(names, status).unwrap_or(UNKNOWN), out),
    }
}

fn event(call: &Call<'_>, out: &mut Text) -> Option<()> {
    call.not_before(5, 10)?;
    // The kernel reads the word through bit fields, which lie elsewhere on a big-endian machine.
    if call.kernel.abi.order == ByteOrder::Big {
        return None;
    }
    let [event, phase] = call.last_numbers()?;
    if has(event, 0) {
        device_event(call, event, out)
    } else {
        endpoint_event(call, event, phase, out)
    }
}

fn device_event(call: &Call<'_>, event: u64, out: &mut Text) -> Option<()> {
    let name = match nth(DEVICE_EVENTS, bits(event, 8, 4)) {
        None => return put(UNKNOWN, out),
        Some("Suspend") if !call.is_after(Change::BY_6_1)? => "End-Of-Frame",
        Some(name) => name,
    };
    let link = nth(LINK_STATES, bits(event, 16, 4)).unwrap_or("UNKNOWN link state");
    write!(out, "{name} [{link}]");
    Some(())
}

fn endpoint_event(call: &Call<'_>, event: u64, phase: u64, out: &mut Text) -> Option<()> {
    let (number, status, parameter) = (bits(event, 2, 4), bits(event, 12, 4), bits(event, 16, 16));
    let write_parameter = |out: &mut Text| {
        call.is_after(Change::BY_6_1).map(|is_hex| match is_hex {
            true => write!(out, " [{parameter:08x}]"),
            false => write!(out, " [{parameter}]"),
        })
    };
    let write_status = |last, out: &mut Text| {
        out.extend(b" (");
        write_letters(&[(1, b'S'), (2, b'I'), (3, last)], b"", status, out);
        out.push(b')');
    };
    write!(out, "ep{number}{}: ", if has(event, 1) { "in" } else { "out" });
    let mut shown_phase = None;
    match bits(event, 6, 4) {
        1 => {
            out.extend(b"Transfer Complete");
            write_status(b'L', out);
            shown_phase = nth(PHASES, phase).or(Some(UNKNOWN));
        }
        2 => {
            out.extend(b"Transfer In Progress");
            write_parameter(out)?;
            write_status(b'M', out);
        }
        3 => {
            out.extend(b"Transfer Not Ready");
            write_parameter(out)?;
            out.extend(if has(status, 3) { b" (Active)" } else { b" (Not Active)" });
            shown_phase = nth(&["", "Data Phase", "Status Phase"], status & 3);
        }
        4 => out.extend(b"FIFO"),
        6 if status == 1 => write!(out, " Stream {parameter} Found"),
        6 => out.extend(b" Stream Not Found"),
        7 => out.extend(b"Endpoint Command Complete"),
        _ => put(UNKNOWN, out)?,
    }
    // Only the control endpoint has phases.
    if let Some(phase) = shown_phase.filter(|_| number == 0) {
        write!(out, " [{phase}]");
    }
    Some(())
}

#[cfg(test)]
mod tests {
    use super::super::testing::with_numbers;

    #[test]
    fn names_commands_and_their_results() {
        for (name, value, text) in [
            ("dwc3_gadget_ep_cmd_string", 0x406, "Start Transfer"),
            ("dwc3_gadget_generic_cmd_string", 2, "Set Periodic Parameters"),
            ("dwc3_ep_cmd_status_string", (-110i64).cast_unsigned(), "Timed Out"),
            ("dwc3_gadget_generic_cmd_status_string", 2, "UNKNOWN"),
            ("dwc3_trb_type_string", 0x20, "setup"),
            ("dwc3_mode_string", 2, "device"),
        ] {
            assert_eq!(with_numbers("", name, &[value]).unwrap(), text);
        }
    }

    #[test]
    fn a_new_command_follows_the_release() {
        let name = |release| with_numbers(release, "dwc3_gadget_generic_cmd_string", &[7]).unwrap();
        assert_eq!([name("6.1"), name("6.12")], ["UNKNOWN", "Device Notification"]);
    }

    #[test]
    fn decodes_events() {
        for (release, event, text) in [
            ("", 0x0000_0101, "Reset [U0]"),
            ("", 0x0000_c040, "ep0out: Transfer Complete (sIL) [Setup Phase]"),
            ("5.10", 0x0003_0601, "End-Of-Frame [U3]"),
            ("6.1", 0x0003_0601, "Suspend [U3]"),
            ("5.10", 0x0000_20c2, "ep0in: Transfer Not Ready [0] (Not Active) [Status Phase]"),
            ("6.12", 0x0010_6084, "ep1out: Transfer In Progress [00000010] (SIm)"),
        ] {
            let decoded = with_numbers(release, "dwc3_decode_event", &[0, 500, event, 1]);
            assert_eq!(decoded.unwrap(), text);
        }
    }
}
