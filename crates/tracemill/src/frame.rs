//! One call in an event's stack.

/// An address, and what is known of it.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Frame {
    address: u64,
    symbol: Option<String>,
    binary: Option<String>,
    source: Option<(String, u32)>,
    is_inlined: bool,
    unresolved: Option<&'static str>,
}

impl Frame {
    pub(crate) fn new(frame: tracemill_model::Frame<'_>) -> Self {
        let text = |bytes| String::from_utf8_lossy(bytes).into_owned();
        Self {
            address: frame.address,
            symbol: frame.symbol.map(|(name, _)| text(name)),
            binary: frame.binary.map(text),
            source: frame.file.map(text).zip(frame.line),
            is_inlined: frame.is_inlined,
            unresolved: frame.unresolved,
        }
    }

    /// In the traced process or kernel.
    pub fn address(&self) -> u64 {
        self.address
    }

    /// The function's name, demangled.
    pub fn symbol(&self) -> Option<&str> {
        self.symbol.as_deref()
    }

    /// The program, library or module.
    pub fn binary(&self) -> Option<&str> {
        self.binary.as_deref()
    }

    /// The file and the line, if the binary has debug information.
    pub fn source(&self) -> Option<(&str, u32)> {
        self.source.as_ref().map(|(file, line)| (file.as_str(), *line))
    }

    /// Whether the function's code is part of the next frame's.
    pub fn is_inlined(&self) -> bool {
        self.is_inlined
    }

    /// Why there is no symbol, in words.
    pub fn unresolved(&self) -> Option<&str> {
        self.unresolved
    }
}
