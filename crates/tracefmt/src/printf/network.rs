//! `%pM` and `%pI`: hardware, IP and socket addresses.

use tracemill_model::{ByteOrder, Text};

pub(super) fn write_mac(extension: &[u8], mut bytes: [u8; 6], out: &mut Text) {
    let start = out.len();
    if extension.get(1) == Some(&b'R') {
        bytes.reverse();
    }
    let separator: &[u8] = match extension {
        [b'm', ..] => b"",
        [_, b'F', ..] => b"-",
        _ => b":",
    };
    out.hex_bytes(&bytes, separator);
    if matches!(extension, [_, b'U', ..] | [_, b'F' | b'R', b'U', ..]) {
        out.make_uppercase(start);
    }
}

pub(super) fn write_ip(
    extension: &[u8],
    memory: &[u8],
    order: ByteOrder,
    out: &mut Text,
) -> Option<()> {
    const AF_INET: u64 = 2;
    const AF_INET6: u64 = 10;
    let [style, kind, flags @ ..] = extension else { return None };
    // `%pi` has leading zeros and no colons, where `%pI` is for people.
    let plain = *style == b'i';
    let has = |flag| flags.contains(&flag);
    let is_reversed = has(b'l') || has(b'h') && order == ByteOrder::Little;
    let big = |range| memory.get(range).map(|bytes| ByteOrder::Big.read(bytes));
    match kind {
        b'4' => write_v4(*memory.first_chunk()?, plain, is_reversed, out),
        b'6' => write_v6(*memory.first_chunk()?, plain, flags.first() == Some(&b'c'), out),
        b'S' => match order.read(memory.get(..2)?) {
            AF_INET => {
                write_v4(*memory.get(4..)?.first_chunk()?, plain, is_reversed, out);
                write_suffix(b':', has(b'p').then_some(big(2..4)?), out);
            }
            AF_INET6 => {
                let brackets = usize::from(has(b'p') || has(b'f') || has(b's'));
                out.put_prefix(b"[", brackets);
                write_v6(*memory.get(8..)?.first_chunk()?, plain, has(b'c'), out);
                out.put_prefix(b"]", brackets);
                write_suffix(b':', has(b'p').then_some(big(2..4)?), out);
                write_suffix(b'/', has(b'f').then_some(big(4..8)? & 0x0fff_ffff), out);
                if has(b's') {
                    write_suffix(b'%', Some(order.read(memory.get(24..28)?)), out);
                }
            }
            _ => out.extend(b"(einval)"),
        },
        _ => return None,
    }
    Some(())
}

fn write_suffix(mark: u8, number: Option<u64>, out: &mut Text) {
    if let Some(number) = number {
        out.push(mark);
        out.decimal(number);
    }
}

fn write_v4(mut bytes: [u8; 4], leading_zeros: bool, is_reversed: bool, out: &mut Text) {
    if is_reversed {
        bytes.reverse();
    }
    for (index, byte) in bytes.into_iter().enumerate() {
        out.put_prefix(b".", index.min(1));
        out.decimal_padded(byte.into(), if leading_zeros { 3 } else { 1 });
    }
}

fn write_v6(bytes: [u8; 16], plain: bool, compressed: bool, out: &mut Text) {
    let groups: [u64; 8] = std::array::from_fn(|n| ByteOrder::Big.read(&bytes[2 * n..2 * n + 2]));
    let write_groups = |groups: &[u64], digits, out: &mut Text| {
        for (index, group) in groups.iter().enumerate() {
            out.put_prefix(b":", index.min(1));
            out.hex_padded(*group, digits);
        }
    };
    if plain {
        return out.hex_bytes(&bytes, b"");
    } else if !compressed {
        return write_groups(&groups, 4, out);
    }
    // Mapped and ISATAP addresses end in an IPv4 address.
    let ends_in_v4 = matches!(groups, [0, 0, 0, 0, 0, 0xffff, ..] | [.., 0 | 0x200, 0x5efe, _, _]);
    let groups = &groups[..if ends_in_v4 { 6 } else { 8 }];
    let zeros_from = |start: usize| groups[start..].iter().take_while(|group| **group == 0).count();
    // Of equally long runs of zeros, the first is left out.
    let longest = (0..groups.len()).rev().max_by_key(|start| zeros_from(*start));
    match longest.filter(|start| zeros_from(*start) > 1) {
        Some(start) => {
            write_groups(&groups[..start], 1, out);
            out.extend(b"::");
            write_groups(&groups[start + zeros_from(start)..], 1, out);
        }
        None => write_groups(groups, 1, out),
    }
    if ends_in_v4 {
        out.push(b':');
        write_v4([bytes[12], bytes[13], bytes[14], bytes[15]], false, false, out);
    }
}
