//! USB control requests and speeds.

use tracemill_model::Text;

use super::table::{bits, find, has, nth};
use super::{Call, Helper};

pub(super) const HELPERS: &[Helper] =
    &[Helper::text("usb_decode_ctrl", control_request), Helper::text("usb_speed_string", speed)];

const UNKNOWN: &str = "UNKNOWN";
const SPEEDS: &[&str] = &[
    UNKNOWN,
    "low-speed",
    "full-speed",
    "high-speed",
    "wireless",
    "super-speed",
    "super-speed-plus",
];
const TYPES: &[&str] = &["Standard", "Class", "Vendor"];
const RECIPIENTS: &[&str] = &["Device", "Interface", "Endpoint"];
const TEST_MODE: u64 = 2;
const DEVICE_FEATURES: &[(u64, &str)] = &[
    (0, "Self Powered"),
    (1, "Remote Wakeup"),
    (48, "U1 Enable"),
    (49, "U2 Enable"),
    (50, "LTM Enable"),
];
const TESTS: &[&str] = &["", "TEST_J", "TEST_K", "TEST_SE0_NAK", "TEST_PACKET", "TEST_FORCE_EN"];
const DESCRIPTORS: &[(u64, &str)] = &[
    (0x01, "Device"),
    (0x02, "Configuration"),
    (0x03, "String"),
    (0x04, "Interface"),
    (0x05, "Endpoint"),
    (0x06, "Device Qualifier"),
    (0x07, "Other Speed Config"),
    (0x08, "Interface Power"),
    (0x09, "OTG"),
    (0x0a, "Debug"),
    (0x0b, "Interface Association"),
    (0x0f, "BOS"),
    (0x10, "Device Capability"),
    (0x24, "Pipe Usage"),
    (0x30, "SS Endpoint Companion"),
    (0x31, "SSP Isochronous Endpoint Companion"),
];

fn control_request(call: &Call<'_>, out: &mut Text) -> Option<()> {
    let [kind, request, value, index, len] = call.last_numbers()?.map(|word| word & 0xffff);
    let (recipient, class, low) = (bits(kind, 0, 5), bits(kind, 5, 2), value & 0xff);
    match (class, request) {
        (0, 0) => get_status(recipient, index, len, out)?,
        (0, 1) => feature("Clear", recipient, value, index, out)?,
        (0, 3) => feature("Set", recipient, value, index, out)?,
        (0, 5) => write!(out, "Set Address(Addr = {value:02x})"),
        (0, 6 | 7) => {
            let verb = if request == 6 { "Get" } else { "Set" };
            let name = find(DESCRIPTORS, value >> 8).unwrap_or(UNKNOWN);
            write!(out, "{verb} {name} Descriptor(Index = {low}, Length = {len})");
        }
        (0, 8) => write!(out, "Get Configuration(Length = {len})"),
        (0, 9) => write!(out, "Set Configuration(Config = {low})"),
        (0, 10) => write!(out, "Get Interface(Intf = {index}, Length = {len})"),
        (0, 11) => write!(out, "Set Interface(Intf = {index}, Alt.Setting = {low})"),
        (0, 12) => write!(out, "Synch Frame(Endpoint = {index}, Length = {len})"),
        (0, 48) => write!(out, "Set SEL(Length = {len})"),
        (0, 49) => write!(out, "Set Isochronous Delay(Delay = {low} ns)"),
        _ => {
            // Older releases print this or the packet's bytes, depending on their patch level.
            call.kernel.is_at_least(6, 1).filter(|is_new| *is_new)?;
            let [class, recipient] = [nth(TYPES, class), nth(RECIPIENTS, recipient)]
                .map(|name| name.unwrap_or("Unknown"));
            let direction = if has(kind, 7) { "IN" } else { "OUT" };
            write!(out, "Type={class} Recipient={recipient} Dir={direction} bRequest={request}");
            write!(out, " wValue={value} wIndex={index} wLength={len}");
        }
    }
    Some(())
}

/// For other recipients the kernel prints whatever was in its buffer.
fn get_status(recipient: u64, index: u64, len: u64, out: &mut Text) -> Option<()> {
    write!(out, "Get {} Status(", nth(RECIPIENTS, recipient)?);
    match recipient {
        0 => write!(out, "Length = {len}"),
        1 => write!(out, "Intf = {index}, Length = {len}"),
        _ => write_endpoint(index, out),
    }
    out.push(b')');
    Some(())
}

fn feature(verb: &str, recipient: u64, feature: u64, index: u64, out: &mut Text) -> Option<()> {
    write!(out, "{verb} {} Feature(", nth(RECIPIENTS, recipient)?);
    match (recipient, feature) {
        (0, TEST_MODE) => write!(out, "Test Mode: {}", nth(TESTS, index).unwrap_or(UNKNOWN)),
        (0, _) => write!(out, "{}", find(DEVICE_FEATURES, feature).unwrap_or(UNKNOWN)),
        (1, _) => write!(out, "{}", nth(&["Function Suspend"], feature).unwrap_or(UNKNOWN)),
        _ => {
            write!(out, "{} ", nth(&["Halt"], feature).unwrap_or(UNKNOWN));
            write_endpoint(index, out);
        }
    }
    out.push(b')');
    Some(())
}

fn speed(call: &Call<'_>, out: &mut Text) -> Option<()> {
    out.extend(nth(SPEEDS, call.number(0)?).unwrap_or(UNKNOWN).as_bytes());
    Some(())
}

fn write_endpoint(address: u64, out: &mut Text) {
    write!(out, "ep{}{}", address & !0x80, if has(address, 7) { "in" } else { "out" });
}

#[cfg(test)]
mod tests {
    use super::super::testing::with_numbers;

    #[test]
    fn decodes_standard_requests() {
        for (packet, text) in [
            ([0x80, 6, 0x0302, 0x409, 255], "Get String Descriptor(Index = 2, Length = 255)"),
            ([0x00, 5, 0x1c, 0, 0], "Set Address(Addr = 1c)"),
            ([0x00, 3, 48, 0, 0], "Set Device Feature(U1 Enable)"),
            ([0x02, 1, 0, 0x81, 0], "Clear Endpoint Feature(Halt ep1in)"),
            ([0x81, 0, 0, 1, 2], "Get Interface Status(Intf = 1, Length = 2)"),
        ] {
            assert_eq!(with_numbers("5.10", "usb_decode_ctrl", &packet).unwrap(), text);
        }
    }

    #[test]
    fn names_a_speed() {
        let name = |speed| with_numbers("", "usb_speed_string", &[speed]).unwrap();
        assert_eq!([name(3), name(9)], ["high-speed", "UNKNOWN"]);
    }

    #[test]
    fn other_requests_need_the_release() {
        let decode = |release| with_numbers(release, "usb_decode_ctrl", &[0x21, 10, 0, 1, 0]);
        assert_eq!(
            decode("6.1").unwrap(),
            "Type=Class Recipient=Interface Dir=OUT bRequest=10 wValue=0 wIndex=1 wLength=0"
        );
        assert_eq!(decode("5.10"), None);
    }
}
