//! The words that come before the first message. Each end waits for the other's.

use std::io::{self, Read, Write};

use crate::socket::invalid;

const WELCOME: &[u8] = b"tracecmd";
/// In place of the welcome. The real trace-cmd gives up at any other word, too.
pub(crate) const BUSY: &[u8] = b"too many";
/// Where version 1 has the count of CPUs.
const PROPOSAL: &[u8] = b"-1V3\0";
const VERSION: &[u8] = b"V3\0";
const MAGIC: &[u8] = b"766679\0\0";
const AGREED: &[u8] = b"OK";

pub(crate) fn as_client(stream: &mut (impl Read + Write)) -> io::Result<()> {
    let mut first = [0; WELCOME.len()];
    stream.read_exact(&mut first)?;
    match &first[..] {
        WELCOME => {}
        BUSY => return Err(invalid("it has as many clients as its --max-clients allows")),
        _ => return Err(invalid("it is neither `tracemill listen` nor `trace-cmd listen`")),
    }
    for (word, answer) in [(PROPOSAL, VERSION), (MAGIC, AGREED)] {
        stream.write_all(word)?;
        expect(stream, answer)?;
    }
    Ok(())
}

pub(crate) fn as_collector(stream: &mut (impl Read + Write)) -> io::Result<()> {
    stream.write_all(WELCOME)?;
    for (word, answer) in [(PROPOSAL, VERSION), (MAGIC, AGREED)] {
        expect(stream, word)?;
        stream.write_all(answer)?;
    }
    Ok(())
}

/// Byte by byte, as another version's word may be shorter.
fn expect(stream: &mut impl Read, word: &[u8]) -> io::Result<()> {
    for expected in word {
        let mut byte = [0];
        stream.read_exact(&mut byte)?;
        if byte != [*expected] {
            return Err(invalid(
                "it does not speak version 3 of trace-cmd's protocol; use trace-cmd 2.8 or later",
            ));
        }
    }
    Ok(())
}
