//! The registers and contexts of a USB host controller.

use tracemill_model::Text;

use super::table::{bits, has, nth, put, write_set};
use super::{Call, Change, Helper};

pub(super) const HELPERS: &[Helper] = &[
    Helper::text("xhci_ring_type_string", |call, out| {
        put(nth(RING_TYPES, call.number(0)?).unwrap_or("UNKNOWN"), out)
    }),
    Helper::text("xhci_decode_slot_context", slot_context),
    Helper::text("xhci_decode_ep_context", endpoint_context),
    Helper::text("xhci_decode_ctrl_ctx", control_context),
    Helper::text("xhci_decode_portsc", port_status),
    Helper::text("xhci_decode_doorbell", doorbell),
];

const RING_TYPES: &[&str] = &["CTRL", "ISOC", "BULK", "INTR", "STREAM", "CMD", "EVENT"];
const SPEEDS: &[&str] =
    &["", "full-speed", "low-speed", "high-speed", "super-speed", "super-speed plus"];
const SLOT_STATES: &[&str] = &["enabled/disabled", "default", "addressed", "configured"];
const ENDPOINT_STATES: &[&str] = &["disabled", "running", "halted", "stopped", "error"];
const ENDPOINT_TYPES: &[&str] =
    &["", "Isoc OUT", "Bulk OUT", "Int OUT", "Ctrl", "Isoc IN", "Bulk IN", "Int IN"];
#[rustfmt::skip]
const LINK_STATES: &[&str] = &[
    "U0", "U1", "U2", "U3", "Disabled", "RxDetect", "Inactive", "Polling", "Recovery", "Hot Reset",
    "Compliance mode", "Test mode", "", "", "", "Resume",
];

const PORT_CHANGES: &[(u32, &str)] =
    &[(17, "CSC"), (18, "PEC"), (19, "WRC"), (20, "OCC"), (21, "PRC"), (22, "PLC"), (23, "CEC")];
const PORT_WAKES: &[(u32, &str)] = &[(25, "WCE"), (26, "WDE"), (27, "WOE")];

fn when(value: u64, bit: u32, text: &str) -> &str {
    if has(value, bit) { text } else { "" }
}

/// Writes a device context index, whose lowest bit is the direction.
fn write_endpoint(index: u64, out: &mut Text) {
    write!(out, "{}{}", index >> 1, if has(index, 0) { "in" } else { "out" });
}

fn slot_context(call: &Call<'_>, out: &mut Text) -> Option<()> {
    let [device, port, translator, state] = call.last_numbers()?;
    let speed = nth(SPEEDS, bits(device, 20, 4)).unwrap_or("UNKNOWN speed");
    write!(out, "RS {:05x} {speed}", bits(device, 0, 20));
    write!(out, "{}{}", when(device, 25, " multi-TT"), when(device, 26, " Hub"));
    write!(out, " Ctx Entries {} MEL {} us", bits(device, 27, 5), bits(port, 0, 16));
    write!(out, " Port# {}/{}", bits(port, 16, 8), bits(port, 24, 8));
    write!(out, " [TT Slot {} Port# {}", bits(translator, 0, 8), bits(translator, 8, 8));
    write!(out, " TTT {} Intr {}]", bits(translator, 16, 2), bits(translator, 22, 10));
    write!(out, " Addr {} State ", bits(state, 0, 8));
    put(nth(SLOT_STATES, bits(state, 27, 5)).unwrap_or("reserved"), out)
}

fn endpoint_context(call: &Call<'_>, out: &mut Text) -> Option<()> {
    call.not_before(5, 10)?;
    let [first, second, dequeue, transfer] = call.last_numbers()?;
    let state = nth(ENDPOINT_STATES, bits(first, 0, 3)).unwrap_or("INVALID");
    let kind = nth(ENDPOINT_TYPES, bits(second, 3, 3)).unwrap_or("INVALID");
    // An exponent that overflows the kernel's `int` has no defined result.
    let interval = Some(bits(first, 16, 8)).filter(|exponent| *exponent <= 24)?;
    let payload = (bits(first, 24, 8) << 16) | bits(transfer, 16, 16);
    write!(out, "State {state} mult {}", bits(first, 8, 2) + 1);
    write!(out, " max P. Streams {} {}", bits(first, 10, 5), when(first, 15, "LSA "));
    write!(out, "interval {} us max ESIT payload {payload}", 125u64 << interval);
    write!(out, " CErr {} Type {kind} {}", bits(second, 1, 2), when(second, 7, "HID"));
    write!(out, "burst {} maxp {}", bits(second, 8, 8), bits(second, 16, 16));
    write!(out, " deq {dequeue:016x} avg trb len {}", bits(transfer, 0, 16));
    Some(())
}

fn control_context(call: &Call<'_>, out: &mut Text) -> Option<()> {
    let [dropped, added] = call.last_numbers()?;
    let write_endpoints = |set, first, out: &mut Text| {
        for index in (first..32).filter(|index| has(set, *index)) {
            out.push(b' ');
            write_endpoint(index.into(), out);
        }
    };
    if dropped != 0 {
        out.extend(b"Drop:");
        write_endpoints(dropped, 0, out);
        out.extend(b", ");
    }
    if added != 0 {
        write!(out, "Add:{}{}", when(added, 0, " slot"), when(added, 1, " ep0"));
        write_endpoints(added, 2, out);
    }
    Some(())
}

fn port_status(call: &Call<'_>, out: &mut Text) -> Option<()> {
    call.not_before(5, 10)?;
    let status = call.last_numbers().map(|[status]| bits(status, 0, 32))?;
    if call.is_after(Change::BY_6_12)? {
        write!(out, "{status:#010x} ");
        // A controller that has gone reads as all ones.
        if status == u32::MAX.into() {
            return Some(());
        }
    }
    let speed = bits(status, 10, 4);
    let link = nth(LINK_STATES, bits(status, 5, 4)).unwrap_or("Unknown");
    if call.is_after(Change::BY_7_3)? {
        write!(out, "Speed={speed} Link={link} ");
        write_set(&[(0, "CCS"), (3, "OCA"), (24, "CAS"), (30, "DR"), (9, "PP")], status, out);
        write_set(PORT_WAKES, status, out);
        write_set(&[(16, "LWS"), (4, "PR"), (31, "WPR"), (1, "PED")], status, out);
        write_set(PORT_CHANGES, status, out);
        return Some(());
    }
    for (bit, set, clear) in [
        (9, "Powered", "Powered-off"),
        (0, "Connected", "Not-connected"),
        (1, "Enabled", "Disabled"),
    ] {
        write!(out, "{} ", if has(status, bit) { set } else { clear });
    }
    write!(out, "Link:{link} PortSpeed:{speed} ");
    write_set(&[(3, "OverCurrent"), (4, "In-Reset")], status, out);
    out.extend(b"Change: ");
    write_set(PORT_CHANGES, status, out);
    write!(out, "{}Wake: ", when(status, 24, "CAS "));
    write_set(PORT_WAKES, status, out);
    Some(())
}

fn doorbell(call: &Call<'_>, out: &mut Text) -> Option<()> {
    let [slot, value] = call.last_numbers()?;
    if slot == 0 {
        write!(out, "Command Ring {}", i32::try_from(value).ok()?);
        return Some(());
    }
    let start = out.len();
    write!(out, "Slot {} ", i32::try_from(slot).ok()?);
    let target_start = out.len();
    match bits(value, 0, 8) {
        index @ 1..32 => {
            out.extend(b"ep");
            write_endpoint(index, out);
        }
        target @ 248.. => write!(out, "Vendor Defined {target}"),
        target => write!(out, "Reserved {target}"),
    }
    let stream = bits(value, 16, 16);
    if stream != 0 {
        // The kernel loses its place, and writes this over all but the target's length of text.
        out.truncate(start + (out.len() - target_start));
        write!(out, " Stream {stream}");
    }
    Some(())
}

#[cfg(test)]
mod tests {
    use super::super::testing::{call, with_numbers};
    use crate::helpers::Argument::{Memory, Number};

    #[test]
    fn decodes_contexts() {
        let decode = |name, numbers: &[u64]| with_numbers("5.10", name, numbers).unwrap();
        assert_eq!(decode("xhci_ring_type_string", &[5]), "CMD");
        assert_eq!(
            decode("xhci_decode_slot_context", &[0x2040_0000, 0x0001_0000, 0, 0x1800_0002]),
            "RS 00000 super-speed Ctx Entries 4 MEL 0 us Port# 1/0 \
             [TT Slot 0 Port# 0 TTT 0 Intr 0] Addr 2 State configured"
        );
        assert_eq!(
            decode("xhci_decode_ep_context", &[0x0006_0001, 0x0008_003e, 0xffff_d001, 0x0008_0008]),
            "State running mult 1 max P. Streams 0 interval 8000 us max ESIT payload 8 CErr 3 \
             Type Int IN burst 0 maxp 8 deq 00000000ffffd001 avg trb len 8"
        );
        assert_eq!(decode("xhci_decode_ctrl_ctx", &[8, 0x19]), "Drop: 1in, Add: slot 1in 2out");
        assert_eq!(decode("xhci_decode_ctrl_ctx", &[0, 0]), "");
    }

    #[test]
    fn port_status_follows_the_release() {
        let status = |release| with_numbers(release, "xhci_decode_portsc", &[0x0020_1203]);
        let words = "Powered Connected Enabled Link:U0 PortSpeed:4 Change: PRC Wake: ";
        assert_eq!(status("6.1").unwrap(), words);
        assert_eq!(status("6.12").unwrap(), format!("0x00201203 {words}"));
        assert_eq!(status("7.3").unwrap(), "0x00201203 Speed=4 Link=U0 CCS PP PED PRC ");
        assert_eq!(status("6.8"), None);
    }

    #[test]
    fn decodes_doorbells_with_or_without_a_buffer() {
        let name = "xhci_decode_doorbell";
        assert_eq!(with_numbers("", name, &[0, 0]).unwrap(), "Command Ring 0");
        assert_eq!(call("", name, &[Memory(&[]), Number(1), Number(3)]).unwrap(), "Slot 1 ep1in");
        assert_eq!(with_numbers("", name, &[1, 0x2_0003]).unwrap(), "Slot  Stream 2");
    }
}
