use tracemill_ctf_metadata::{parse, text};

use crate::{assert_refused, json_event, sound, tsdl_event};

const PADDING: usize = 3;

/// Each has `step` bytes of the text.
pub fn packets(text: &str, step: usize, major: u8, word: fn(u32) -> [u8; 4]) -> Vec<u8> {
    let bits = |bytes: usize| word(u32::try_from(8 * bytes).unwrap());
    let header = if major == 1 { 37 } else { 44 };
    let mut file = Vec::new();
    for piece in text.as_bytes().chunks(step) {
        file.extend(word(0x75d1_1d57));
        file.extend([7; 16].into_iter().chain([0; 4]));
        file.extend(
            bits(header + piece.len()).into_iter().chain(bits(header + piece.len() + PADDING)),
        );
        match major {
            1 => file.extend([0, 0, 0, 1, 8]),
            _ => file.extend([0, 0, 0, 2, 0, 0, 0, 0].into_iter().chain(bits(header))),
        }
        file.extend(piece.iter().chain(&[b'?'; PADDING]));
    }
    file
}

#[test]
fn packets_of_either_version_and_order_split_the_text_anywhere() {
    for (major, plain) in [(1, tsdl_event("u8 a;")), (2, json_event(&[("a", "'u8'")]))] {
        for word in [u32::to_le_bytes, u32::to_be_bytes] {
            let file = packets(&plain, 7, major, word);
            assert_eq!(text(&file), (plain.clone().into_bytes(), None));
            assert_eq!(sound(file), sound(&plain));
        }
    }
}

#[test]
fn harmless_bytes_around_the_text_are_ignored() {
    let plain = tsdl_event("u8 a;");
    assert_eq!(sound(format!("\u{feff}{}\0\0", plain.replace('\n', "\r\n"))), sound(&plain));
    for tail in [&b"\n"[..], &[0; 100]] {
        let file = packets(&format!("\u{feff}{plain}"), 50, 1, u32::to_le_bytes);
        assert_eq!(sound([&file, tail].concat()), sound(&plain));
    }
}

#[test]
fn an_offset_is_in_the_file_and_a_line_in_the_text() {
    let file = packets("\n\n/* é */ $;", 4, 1, u32::to_le_bytes);
    let error = &parse(&file).errors[0];
    assert_eq!(file[usize::try_from(error.offset).unwrap()], b'$');
    assert_eq!(error.line_and_column, Some((3, 9)));
}

#[test]
fn a_bad_header_ends_the_text() {
    let plain = tsdl_event("u8 a;");
    let first = packets(&plain, plain.len(), 1, u32::to_le_bytes);
    for (field, rule) in [
        (0, "magic"),
        (4, "same UUID"),
        (24, "whole bytes"),
        (27, "must hold"),
        (32, "compression"),
        (35, "version"),
    ] {
        let mut file = first.repeat(2);
        file[first.len() + field] ^= 1;
        assert_refused(&file, rule);
        let parsed = parse(&file);
        assert_eq!(parsed.class, Some(sound(&plain)));
        assert_eq!(parsed.errors[0].line_and_column, None);
    }
}
