//! What can go wrong.

use std::fmt;

/// The parts blame the command's flags. Each is here with the method that stands for it.
const METHODS: [(&str, &str); 10] = [
    ("--event", "event"),
    ("--comm", "comm"),
    ("--where", "condition"),
    ("--from", "since"),
    ("--to", "until"),
    ("--intersect", "intersect"),
    ("--begin", "between"),
    ("--end", "between"),
    ("--name", "named_by"),
    ("--key", "keyed_by"),
];

/// Why a trace cannot be opened, or a query makes no sense for it. The text says what to do.
#[derive(thiserror::Error)]
#[error(transparent)]
pub struct Error(Box<dyn std::error::Error + Send + Sync>);

impl Error {
    pub(crate) fn new(cause: impl Into<Box<dyn std::error::Error + Send + Sync>>) -> Self {
        Self(cause.into())
    }

    /// Of a query or a pairing.
    pub(crate) fn refusal(cause: impl fmt::Display) -> Self {
        let cause = cause.to_string();
        let renamed = METHODS.iter().find_map(|(flag, method)| {
            let rest = cause.strip_prefix(flag)?.strip_prefix(':')?;
            Some(format!("{method}:{}", rest.replace("before --from", "before `since`")))
        });
        Self::new(renamed.unwrap_or(cause))
    }
}

/// As the text, which is then what `unwrap` and `main` show.
impl fmt::Debug for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{self}")
    }
}

/// A place where a file is cut or damaged, and past which reading went on.
#[derive(Clone, Debug)]
pub struct Fault(pub(crate) tracemill_model::Fault);

impl Fault {
    /// The file's path.
    pub fn file(&self) -> &str {
        &self.0.file
    }

    /// In bytes from the start of the file.
    pub fn offset(&self) -> u64 {
        self.0.offset
    }
}

impl fmt::Display for Fault {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.fmt(f)
    }
}

impl std::error::Error for Fault {}
