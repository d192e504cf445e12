//! Keeps text from a trace from acting on a terminal or posing as another line.

use crate::Text;

impl Text {
    /// Whether any byte written since `start` is `special`. The test is vectorised.
    #[inline(always)]
    pub fn any_since(&self, start: usize, special: impl Fn(u8) -> bool) -> bool {
        let text = self.since(start);
        let Some(last) = text.last_chunk::<16>() else {
            return text.iter().any(|byte| special(*byte));
        };
        let mut found = any_of(last, &special);
        for chunk in text.as_chunks().0 {
            found |= any_of(chunk, &special);
        }
        found
    }

    /// Rewrites control characters and invalid UTF-8 since `start` as `\xNN`. Tabs stay, and each
    /// newline becomes `newline`.
    #[inline(always)]
    pub fn make_printable(&mut self, start: usize, newline: &[u8]) {
        if self.any_since(start, |byte| !(b' '..=b'~').contains(&byte)) {
            self.escape_controls(start, newline);
        }
    }

    #[cold]
    fn escape_controls(&mut self, start: usize, newline: &[u8]) {
        for chunk in self.split_off(start).utf8_chunks() {
            for character in chunk.valid().chars() {
                let mut buffer = [0; 4];
                let bytes = character.encode_utf8(&mut buffer).as_bytes();
                match character {
                    '\n' => self.extend(newline),
                    '\t' => self.extend(bytes),
                    _ if acts_on_terminal(character) => self.escape_bytes(bytes),
                    _ => self.extend(bytes),
                }
            }
            self.escape_bytes(chunk.invalid());
        }
    }

    fn escape_bytes(&mut self, bytes: &[u8]) {
        for byte in bytes {
            self.extend(b"\\x");
            self.hex_padded((*byte).into(), 2);
        }
    }
}

/// Control characters, and those that change the direction of the text after them.
pub fn acts_on_terminal(character: char) -> bool {
    character.is_control() || matches!(character, '\u{202a}'..='\u{202e}' | '\u{2066}'..='\u{2069}')
}

#[inline(always)]
fn any_of(bytes: &[u8; 16], special: &impl Fn(u8) -> bool) -> bool {
    let mut found = false;
    for byte in bytes {
        found |= special(*byte);
    }
    found
}

/// Text from a trace as one line that is safe to show.
pub fn printable(bytes: impl AsRef<[u8]>) -> String {
    let mut text = Text::default();
    text.extend(bytes.as_ref());
    text.make_printable(0, b"\\n");
    String::from_utf8_lossy(text.as_bytes()).into_owned()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn escapes_what_a_terminal_would_obey() {
        assert_eq!(printable("\u{202e}"), r"\xe2\x80\xae");
        assert_eq!(printable("naïve\t日本"), "naïve\t日本");
        assert_eq!(printable(b"\x1b[2J\r\n\xff\xc2\x9b\x7f"), r"\x1b[2J\x0d\n\xff\xc2\x9b\x7f");
    }

    #[test]
    fn finds_a_special_byte_at_any_position() {
        for len in 1..70 {
            for position in 0..len {
                let mut bytes = vec![b'a'; len];
                bytes[position] = 7;
                assert_eq!(printable(&bytes).len(), len + 3);
            }
        }
    }
}
