//! Strings with C's escapes, sixteen bytes at a time.

use tracemill_model::Text;

const CHUNK: usize = 16;

pub(super) fn write_quoted(text: &[u8], out: &mut Text) {
    out.push(b'"');
    write_escaped(text, out);
    out.push(b'"');
}

/// Writes `text` up to its first NUL.
#[inline(always)]
pub(super) fn write_escaped(mut text: &[u8], out: &mut Text) {
    loop {
        let chunk = first_chunk(text);
        let plain = plain_len(&chunk);
        out.put_prefix(&chunk, plain);
        let taken = match text.get(plain) {
            None | Some(0) => return,
            Some(_) if plain == CHUNK => plain,
            Some(special) => {
                write_escape(*special, out);
                plain + 1
            }
        };
        text = &text[taken..];
    }
}

/// With zeros after a short text. Loads that overlap take the place of a call to `memcpy`.
#[inline(always)]
fn first_chunk(text: &[u8]) -> [u8; CHUNK] {
    let len = text.len();
    let (low, high) = if let Some(chunk) = text.first_chunk() {
        return *chunk;
    } else if let Some((first, last)) = text.first_chunk().zip(text.last_chunk()) {
        (u64::from_le_bytes(*first), u64::from_le_bytes(*last) >> 8 >> (8 * (15 - len)))
    } else if let Some((first, last)) = text.first_chunk().zip(text.last_chunk()) {
        let [first, last] = [first, last].map(|bytes| u64::from(u32::from_le_bytes(*bytes)));
        (first | last << (8 * (len - 4)), 0)
    } else {
        (text.iter().rfold(0, |word, byte| word << 8 | u64::from(*byte)), 0)
    };
    (u128::from(low) | u128::from(high) << 64).to_le_bytes()
}

/// How many bytes at the start need no escape. The test is vectorised.
#[inline(always)]
fn plain_len(chunk: &[u8; CHUNK]) -> usize {
    let mut marks = [0; CHUNK];
    for (mark, byte) in marks.iter_mut().zip(*chunk) {
        // A `match` would become a branch for each byte. The last term finds both `?` and DEL.
        let distance = (byte ^ b'"').min(byte ^ b'\'').min(byte ^ b'\\').min((byte | 0x40) ^ 0x7f);
        *mark = u8::from((byte < b' ') | (distance == 0)).wrapping_neg();
    }
    u128::from_le_bytes(marks).trailing_zeros() as usize / 8
}

fn write_escape(byte: u8, out: &mut Text) {
    let mut room = out.room();
    room.push(b'\\');
    match byte {
        0x07..=0x0d => room.push(b"abtnvfr"[usize::from(byte - 0x07)]),
        0x1b => room.push(b'e'),
        ..b' ' | 0x7f => {
            room.push(b'x');
            room.hex(byte.into(), 2);
        }
        _ => room.push(byte),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn escaped(bytes: &[u8]) -> Vec<u8> {
        let mut text = Text::default();
        write_escaped(bytes, &mut text);
        text.as_bytes().to_vec()
    }

    #[test]
    fn escapes_as_c_does() {
        assert_eq!(escaped(b"\x07\x08\t\n\x0b\x0c\r\x1b"), br"\a\b\t\n\v\f\r\e");
        assert_eq!(escaped(br#"\'"?"#), br#"\\\'\"\?"#);
        assert_eq!(escaped(b"\x01\x1f\x7f"), br"\x01\x1f\x7f");
        let others: Vec<u8> = (b' '..=0xff).filter(|byte| !b"\\'\"?\x7f".contains(byte)).collect();
        assert_eq!(escaped(&others), others);
    }

    #[test]
    fn finds_an_escape_or_the_end_at_any_position() {
        for len in 0..50 {
            let letters: Vec<u8> = (b'a'..=b'z').cycle().take(len).collect();
            assert_eq!(escaped(&letters), letters);
            for position in 0..=len {
                let (before, after) = letters.split_at(position);
                let with = |middle: &[u8]| [before, middle, after].concat();
                assert_eq!(escaped(&with(b"\n")), with(br"\n"));
                assert_eq!(escaped(&with(b"\0")), before);
            }
        }
    }
}
