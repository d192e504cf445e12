//! The Landlock security module.

use tracemill_model::Text;

use super::{Call, Helper};

pub(super) const HELPERS: &[Helper] = &[Helper::text("__trace_print_untrusted_str", untrusted)];

const ELLIPSIS: &[u8] = "…".as_bytes();

/// Escapes whatever could pass for the end of a field or of a line.
fn untrusted(call: &Call<'_>, out: &mut Text) -> Option<()> {
    // The kernel allows three quarters of a `trace_seq`, less a byte for the NUL.
    let room = 8192 - 4 * usize::from(call.kernel.abi.word.size()) - 4;
    let limit = out.len() + room - room / 4 - 1;
    let mut cut = out.len();
    for byte in call.buffer(0)? {
        write_escaped(*byte, out);
        if out.len() + ELLIPSIS.len() <= limit {
            cut = out.len();
        } else if out.len() > limit {
            out.truncate(cut);
            out.extend(ELLIPSIS);
            break;
        }
    }
    Some(())
}

fn write_escaped(byte: u8, out: &mut Text) {
    match byte {
        0x07 => out.extend(br"\a"),
        0x09..=0x0d => out.extend(&[b'\\', b"tnvfr"[usize::from(byte - 0x09)]]),
        0x1b => out.extend(br"\e"),
        b'"' | b'\\' => out.extend(&[b'\\', byte]),
        ..=b' ' | b'\'' | b'=' | 0x7f.. => write!(out, "\\{byte:03o}"),
        _ => out.push(byte),
    }
}

#[cfg(test)]
mod tests {
    use super::super::testing::call;
    use crate::helpers::Argument::{Memory, Number};

    fn escaped(text: &[u8]) -> String {
        call("", "__trace_print_untrusted_str", &[Memory(text), Number(text.len() as u64)]).unwrap()
    }

    #[test]
    fn escapes_separators_and_controls() {
        assert_eq!(escaped(b"/etc/passwd"), "/etc/passwd");
        assert_eq!(escaped(b"\0a b=\"\n\\\xe9"), r#"\000a\040b\075\"\n\\\351"#);
    }

    #[test]
    fn cuts_long_text_between_escapes() {
        assert_eq!(escaped(&[b' '; 1529]), r"\040".repeat(1529));
        assert_eq!(escaped(&[b' '; 1530]), r"\040".repeat(1528) + "…");
    }
}
