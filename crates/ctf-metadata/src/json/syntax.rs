//! One JSON text to a value.

use serde_json::{Deserializer, Value};

use crate::MOST_NESTING;
use crate::declared::too_deep;
use crate::fault::{Fault, Result};

/// A structure in another takes three levels: its object, the array of members, and the member.
const DEEPEST: usize = 3 * MOST_NESTING + 8;

/// `at` is where `text` is in the metadata. Only the last text can be cut off.
pub fn parse(text: &[u8], at: usize, is_last: bool) -> Result<Value> {
    let strict = without_trailing_commas(text, at)?;
    let mut deserializer = Deserializer::from_slice(&strict);
    deserializer.disable_recursion_limit();
    let mut values = deserializer.into_iter::<Value>();
    match values.next().transpose() {
        Ok(Some(value)) if strict[values.byte_offset()..].trim_ascii().is_empty() => Ok(value),
        Ok(_) => Err(Fault::new(
            at + values.byte_offset(),
            "a record separator must come before each fragment",
        )),
        Err(error) if error.is_eof() && is_last => {
            Err(Fault::cut_off(at + text.len(), "the metadata ends in the middle of a fragment"))
        }
        Err(error) => {
            let lines =
                text.split_inclusive(|&byte| byte == b'\n').take(error.line().saturating_sub(1));
            let offset = lines.map(<[u8]>::len).sum::<usize>() + error.column().saturating_sub(1);
            // The library's line and column are those in the fragment.
            let message = error.to_string();
            let rule = message.rsplit_once(" at line ").map_or(&*message, |(rule, _)| rule);
            Err(Fault::new(at + offset, format!("a fragment must be JSON: {rule}")))
        }
    }
}

/// Blanks them, so that offsets hold. It also limits the depth, as the library's limit is too low.
fn without_trailing_commas(text: &[u8], at: usize) -> Result<Vec<u8>> {
    let mut strict = text.to_vec();
    let (mut depth, mut comma) = (0, None);
    let mut bytes = text.iter().enumerate();
    while let Some((offset, byte)) = bytes.next() {
        match byte {
            b' ' | b'\t' | b'\r' | b'\n' => continue,
            b'"' => {
                while let Some((_, byte)) = bytes.next().filter(|(_, byte)| **byte != b'"') {
                    if *byte == b'\\' {
                        bytes.next();
                    }
                }
            }
            b'{' | b'[' if depth == DEEPEST => return Err(Fault::new(at + offset, too_deep())),
            b'{' | b'[' => depth += 1,
            b'}' | b']' => {
                depth = depth.saturating_sub(1);
                if let Some(comma) = comma {
                    strict[comma] = b' ';
                }
            }
            _ => {}
        }
        comma = (*byte == b',').then_some(offset);
    }
    Ok(strict)
}
