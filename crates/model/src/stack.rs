//! The call stack that was recorded with an event.

use crate::Text;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Frame<'a> {
    pub address: u64,
    /// The function, and how far into it the address is.
    pub symbol: Option<(&'a [u8], u64)>,
    /// The program, library or module.
    pub binary: Option<&'a [u8]>,
    pub file: Option<&'a [u8]>,
    pub line: Option<u32>,
    /// The function's code is part of the next frame's.
    pub is_inlined: bool,
    /// Why there is no symbol.
    pub unresolved: Option<&'static str>,
}

pub trait Stack: Send + Sync {
    /// The innermost first.
    fn frames(&self, payload: &[u8], visit: &mut dyn FnMut(Frame<'_>));

    /// Whether the event's message shows the frames already.
    fn is_in_message(&self) -> bool;

    /// Is quick, and equal for events of one type only if their [`Stack::function`] is.
    fn place(&self, payload: &[u8]) -> [u64; 2] {
        let mut address = None;
        self.frames(payload, &mut |frame| _ = address.get_or_insert(frame.address));
        [address.unwrap_or(0), 0]
    }

    /// Gives `visit` the frame of the function that was running, which is not an inlined one.
    fn function(&self, payload: &[u8], visit: &mut dyn FnMut(Frame<'_>)) {
        let mut is_found = false;
        self.frames(payload, &mut |frame| {
            if !frame.is_inlined && !std::mem::replace(&mut is_found, true) {
                visit(frame);
            }
        });
    }
}

impl Frame<'_> {
    /// `function+0x1f (binary) at file:line`, with as much as is known.
    pub fn write(&self, out: &mut Text) {
        match self.symbol {
            Some((name, _)) if self.is_inlined => out.extend(name),
            Some((name, offset)) => {
                out.extend(name);
                out.push(b'+');
                out.prefixed_hex(offset);
            }
            None => out.prefixed_hex(self.address),
        }
        let binary = if self.is_inlined { Some(&b"inlined"[..]) } else { self.binary };
        let mut notes = binary.into_iter().chain(self.unresolved.map(str::as_bytes)).peekable();
        let mut before: &[u8] = b" (";
        while let Some(note) = notes.next() {
            out.extend(std::mem::replace(&mut before, b": "));
            out.extend(note);
            out.put_prefix(b")", notes.peek().is_none().into());
        }
        if let Some((file, line)) = self.file.zip(self.line) {
            out.extend(b" at ");
            out.extend(file);
            out.push(b':');
            out.decimal(line.into());
        }
    }
}
