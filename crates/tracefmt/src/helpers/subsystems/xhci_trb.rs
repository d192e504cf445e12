//! The transfer request blocks on a USB host controller's rings.

use tracemill_model::Text;

use super::table::{bits, nth, write_letters};
use super::{Call, Change, Helper};

pub(super) const HELPERS: &[Helper] = &[Helper::text("xhci_decode_trb", block)];

#[rustfmt::skip]
const TYPES: &[&str] = &[
    "", "Normal", "Setup Stage", "Data Stage", "Status Stage", "Isoch", "Link", "Event Data",
    "No-Op", "Enable Slot Command", "Disable Slot Command", "Address Device Command",
    "Configure Endpoint Command", "Evaluate Context Command", "Reset Endpoint Command",
    "Stop Ring Command", "Set TR Dequeue Pointer Command", "Reset Device Command",
    "Force Event Command", "Negotiate Bandwidth Command", "Set Latency Tolerance Value Command",
    "Get Port Bandwidth Command", "Force Header Command", "No-Op Command",
    "", "", "", "", "", "", "", "",
    "Transfer Event", "Command Completion Event", "Port Status Change Event",
    "Bandwidth Request Event", "Doorbell Event", "Host Controller Event",
    "Device Notification Event", "MFINDEX Wrap Event",
    "", "", "", "", "", "", "", "",
    "NEC Command Completion Event", "NET Get Firmware Revision Command",
];

#[rustfmt::skip]
const COMPLETION_CODES: &[&str] = &[
    "Invalid", "Success", "Data Buffer Error", "Babble Detected", "USB Transaction Error",
    "TRB Error", "Stall Error", "Resource Error", "Bandwidth Error", "No Slots Available Error",
    "Invalid Stream Type Error", "Slot Not Enabled Error", "Endpoint Not Enabled Error",
    "Short Packet", "Ring Underrun", "Ring Overrun", "VF Event Ring Full Error", "Parameter Error",
    "Bandwidth Overrun Error", "Context State Error", "No Ping Response Error",
    "Event Ring Full Error", "Incompatible Device Error", "Missed Service Error",
    "Command Ring Stopped", "Command Aborted", "Stopped", "Stopped - Length Invalid",
    "Stopped - Short Packet", "Max Exit Latency Too Large Error", "", "Isoch Buffer Overrun",
    "Event Lost Error", "Undefined Error", "Invalid Stream ID Error", "Secondary Bandwidth Error",
    "Split Transaction Error",
];

/// Bits of the control word, and their letters.
type Flags = &'static [(u32, u8)];

const CYCLE: (u32, u8) = (0, b'C');
const CHAIN: (u32, u8) = (4, b'C');
const INTERRUPT: (u32, u8) = (5, b'I');
const IMMEDIATE: (u32, u8) = (6, b'I');
const ISOCHRONOUS_FLAGS: Flags =
    &[(31, b'S'), (9, b'B'), IMMEDIATE, INTERRUPT, CHAIN, (3, b'S'), (2, b'I'), (1, b'E'), CYCLE];
const NORMAL_FLAGS: Flags = ISOCHRONOUS_FLAGS.split_at(1).1;
const DATA_FLAGS: Flags = ISOCHRONOUS_FLAGS.split_at(2).1;

struct Block {
    kind: u64,
    name: &'static str,
    /// The first two words.
    parameter: u64,
    status: u64,
    control: u64,
}

fn block(call: &Call<'_>, out: &mut Text) -> Option<()> {
    call.not_before(5, 10)?;
    let [low, high, status, control] = call.last_numbers()?.map(|word| bits(word, 0, 32));
    let kind = bits(control, 10, 6);
    let name = nth(TYPES, kind).unwrap_or("UNKNOWN");
    let block = Block { kind, name, parameter: (high << 32) | low, status, control };
    let flags = match kind {
        1..=8 => block.write_transfer(kind == 5 && call.is_after(Change::BY_7_3)?, out),
        9..=23 => block.write_command(out),
        32..=39 => block.write_event(out),
        _ => {
            write!(out, "type '{name}' -> raw {low:08x} {high:08x} {status:08x} {control:08x}");
            return Some(());
        }
    };
    out.extend(b" flags ");
    write_letters(flags, b":", control, out);
    Some(())
}

/// Each method writes up to the flags, and returns those that the block has.
impl Block {
    fn write_transfer(&self, with_schedule: bool, out: &mut Text) -> Flags {
        let Self { kind, name, parameter, status, control } = *self;
        match kind {
            6 => write!(out, "LINK {parameter:016x}"),
            2 => {
                let part = |low, width| bits(parameter, low, width);
                write!(out, "bRequestType {:02x} bRequest {:02x}", part(0, 8), part(8, 8));
                write!(out, " wValue {:04x} wIndex {:04x}", part(16, 16), part(32, 16));
                write!(out, " wLength {}", part(48, 16));
            }
            _ => write!(out, "Buffer {parameter:016x}"),
        }
        if kind != 6 {
            let size = if with_schedule { "size/TBC" } else { "size" };
            write!(out, " length {} TD {size} {}", bits(status, 0, 17), bits(status, 17, 5));
        }
        write!(out, " intr {} type '{name}'", bits(status, 22, 10));
        match kind {
            _ if with_schedule => {
                write!(out, " TBC {} TLBPC {}", bits(control, 7, 2), bits(control, 16, 4));
                write!(out, " frame_id {}", bits(control, 20, 11));
                ISOCHRONOUS_FLAGS
            }
            2 => &[IMMEDIATE, INTERRUPT, CYCLE],
            3 => DATA_FLAGS,
            4 => &[INTERRUPT, CHAIN, (1, b'E'), CYCLE],
            6 => &[INTERRUPT, CHAIN, (1, b'T'), CYCLE],
            _ => NORMAL_FLAGS,
        }
    }

    fn write_command(&self, out: &mut Text) -> Flags {
        let Self { kind, name, parameter, status, control } = *self;
        write!(out, "{name}:");
        match kind {
            11..=14 | 21 => write!(out, " ctx {parameter:016x}"),
            16 => write!(out, " deq {parameter:016x}"),
            18 => write!(out, " event {parameter:016x}"),
            22 => write!(out, " info {status:08x}{:016x}", parameter & !0x1f),
            _ => {}
        }
        let (slot, endpoint) = (("slot", bits(control, 24, 8)), ("ep", bits(control, 16, 5)));
        let numbers: &[_] = match kind {
            10..=13 | 17 | 19 => &[slot],
            14 => &[slot, endpoint],
            15 => &[slot, ("sp", bits(control, 23, 1)), endpoint],
            16 => &[("stream", bits(status, 16, 16)), slot, endpoint],
            18 => &[("vf intr", bits(status, 22, 10)), ("vf id", bits(control, 16, 8))],
            20 => &[("belt", bits(control, 16, 12))],
            21 => &[slot, ("speed", bits(control, 16, 4))],
            22 => &[("pkt type", bits(parameter, 0, 5)), ("roothub port", bits(control, 24, 8))],
            _ => &[],
        };
        numbers.iter().for_each(|(label, number)| write!(out, " {label} {number}"));
        match kind {
            11 => &[(9, b'B'), CYCLE],
            12 => &[(9, b'D'), CYCLE],
            14 => &[(9, b'T'), CYCLE],
            _ => &[CYCLE],
        }
    }

    fn write_event(&self, out: &mut Text) -> Flags {
        let Self { name, parameter, status, control, .. } = *self;
        let code = nth(COMPLETION_CODES, bits(status, 24, 8)).unwrap_or("Unknown!!");
        write!(out, "TRB {parameter:016x} status '{code}' len {}", bits(status, 0, 24));
        write!(out, " slot {} ep {} type '{name}'", bits(control, 24, 8), bits(control, 16, 5));
        &[(2, b'E'), CYCLE]
    }
}

#[cfg(test)]
mod tests {
    use super::super::testing::with_numbers;

    #[test]
    fn decodes_each_family_of_block() {
        for (words, text) in [
            (
                [0x0100_0680, 0x0012_0000, 8, 0x0003_0841],
                "bRequestType 80 bRequest 06 wValue 0100 wIndex 0000 wLength 18 length 8 \
                 TD size 0 intr 0 type 'Setup Stage' flags I:i:C",
            ),
            (
                [0xffff_c000, 1, 0x200, 0x425],
                "Buffer 00000001ffffc000 length 512 TD size 0 intr 0 type 'Normal' \
                 flags b:i:I:c:s:I:e:C",
            ),
            ([0x1000, 0, 0, 0x1802], "LINK 0000000000001000 intr 0 type 'Link' flags i:c:T:c"),
            ([0, 0, 0, 0x2401], "Enable Slot Command: flags C"),
            (
                [0x2000, 0, 0, 0x0100_2e01],
                "Address Device Command: ctx 0000000000002000 slot 1 flags B:C",
            ),
            ([0, 0, 0, 0x0283_3c00], "Stop Ring Command: slot 2 sp 1 ep 3 flags c"),
            (
                [0x3010, 0, 0x0d00_0004, 0x0103_8001],
                "TRB 0000000000003010 status 'Short Packet' len 4 slot 1 ep 3 \
                 type 'Transfer Event' flags e:C",
            ),
            ([1, 2, 3, 0], "type 'UNKNOWN' -> raw 00000001 00000002 00000003 00000000"),
        ] {
            assert_eq!(with_numbers("", "xhci_decode_trb", &words).unwrap(), text);
        }
    }

    #[test]
    fn isochronous_blocks_follow_the_release() {
        let decode = |release| with_numbers(release, "xhci_decode_trb", &[0, 0, 192, 0x8000_1421]);
        assert!(decode("6.12").unwrap().ends_with("type 'Isoch' flags b:i:I:c:s:i:e:C"));
        assert!(decode("7.3").unwrap().ends_with("TLBPC 0 frame_id 0 flags S:b:i:I:c:s:i:e:C"));
        assert_eq!(decode("7.0"), None);
    }
}
