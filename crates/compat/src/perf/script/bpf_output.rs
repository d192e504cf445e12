//! What a BPF program has written, as a dump.

use tracemill_model::{Text, until_nul};

const ROW: usize = 8;

pub(super) fn write(bytes: &[u8], out: &mut Text) {
    let is_printable = |byte: &u8| (b' '..=b'~').contains(byte);
    out.push(b'\n');
    for (index, row) in bytes.chunks(ROW).enumerate() {
        out.extend(if index == 0 { b"      BPF output: " } else { &[b' '; 18] });
        out.hex_padded((index * ROW) as u64, 4);
        out.extend(b": ");
        let start = out.len();
        out.hex_bytes(row, b" ");
        out.align_left(start, 3 * ROW + 1);
        row.iter().for_each(|byte| out.push(if is_printable(byte) { *byte } else { b'.' }));
        out.repeat(b' ', ROW - row.len());
        out.push(b'\n');
    }
    let (text, rest) = bytes.split_at(until_nul(bytes).len());
    if text.iter().all(is_printable) && !rest.is_empty() && rest.iter().all(|byte| *byte == 0) {
        out.extend(b"      BPF string: \"");
        out.extend(text);
        out.extend(b"\"\n");
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_string_follows_its_dump() {
        let mut out = Text::default();
        write(b"Raise a BP\0\0", &mut out);
        let expected = "
      BPF output: 0000: 52 61 69 73 65 20 61 20  Raise a \n                  0008: 42 50 00 00              BP..    \n      BPF string: \"Raise a BP\"\n";
        assert_eq!(out.as_bytes(), expected.as_bytes());
    }
}
