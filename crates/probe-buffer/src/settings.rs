//! What a buffer is made with: which events it takes, and how large it is.

use std::io;

/// The environment variables that a traced program reads.
pub mod variables {
    pub const EVENTS: &str = "TRACEMILL_PROBE";
    pub const LEVEL: &str = "TRACEMILL_PROBE_LEVEL";
    pub const BUFFER: &str = "TRACEMILL_PROBE_BUFFER";
    pub const MEMORY: &str = "TRACEMILL_PROBE_MEMORY";
    pub const FILE: &str = "TRACEMILL_PROBE_FILE";
    pub const FOLDER: &str = "TRACEMILL_PROBE_FOLDER";
}

/// What happens when a ring is full.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Mode {
    /// The oldest sub-buffer goes.
    #[default]
    Overwrite = 0,
    /// New events are dropped, and counted, until a collector has made room.
    Discard = 1,
}

/// How much an event matters. A recording takes those of one level and all before it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Level {
    /// Something has failed.
    Error = 1,
    /// Something may fail.
    Warn = 2,
    /// The default.
    Info = 3,
    /// Detail.
    Debug = 4,
    /// Finest detail.
    Trace = 5,
}

impl Level {
    const ALL: [(Self, &str); 5] = [
        (Self::Error, "error"),
        (Self::Warn, "warn"),
        (Self::Info, "info"),
        (Self::Debug, "debug"),
        (Self::Trace, "trace"),
    ];

    #[doc(hidden)]
    pub fn from_number(number: u64) -> Option<Self> {
        Self::ALL.into_iter().map(|(level, _)| level).find(|level| *level as u64 == number)
    }
}

impl std::str::FromStr for Level {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        let found = Self::ALL.into_iter().find(|(_, name)| name.eq_ignore_ascii_case(text.trim()));
        found.map(|(level, _)| level).ok_or("the levels are error, warn, info, debug and trace")
    }
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Selection {
    /// Globs with `*` and `?`, between commas. One that starts with `!` leaves events out.
    pub globs: String,
    pub level: Level,
}

impl Default for Selection {
    fn default() -> Self {
        Self { globs: "*".to_owned(), level: Level::Trace }
    }
}

impl Selection {
    pub(crate) const LONGEST: usize = 3072;

    /// Allocates nothing, as it runs wherever an event is first met.
    pub fn takes(&self, name: &[u8], level: Level) -> bool {
        let globs = self.globs.split(',').map(str::trim).filter(|glob| !glob.is_empty());
        let mut wanted = globs.clone().filter(|glob| !glob.starts_with('!')).peekable();
        level <= self.level
            && (wanted.peek().is_none() || wanted.any(|glob| matches(glob.as_bytes(), name)))
            && !globs.filter_map(|it| it.strip_prefix('!')).any(|it| matches(it.as_bytes(), name))
    }

    pub(crate) fn check(&self) -> io::Result<()> {
        let cause = if self.globs.len() > Self::LONGEST {
            format!("the globs are longer than the limit of {} bytes", Self::LONGEST)
        } else if self.globs.contains(['[', '{']) {
            format!("`{}`: these globs know only `*`, `?`, a leading `!` and commas", self.globs)
        } else {
            return Ok(());
        };
        Err(io::Error::new(io::ErrorKind::InvalidInput, cause))
    }
}

fn matches(mut glob: &[u8], mut name: &[u8]) -> bool {
    let mut last_star = None::<(&[u8], &[u8])>;
    loop {
        (glob, name) = match (glob, name, last_star) {
            ([], [], _) => return true,
            ([b'*', glob @ ..], ..) => *last_star.insert((glob, name)),
            ([wanted, glob @ ..], [found, name @ ..], _) if wanted == found || *wanted == b'?' => {
                (glob, name)
            }
            (.., Some((glob, [_, name @ ..]))) => *last_star.insert((glob, name)),
            _ => return false,
        };
    }
}

#[derive(Clone, Debug, Default)]
pub struct Settings {
    pub selection: Selection,
    pub mode: Mode,
    /// The bytes of each thread's ring. They are rounded up to a power of two.
    pub ring_size: Option<u64>,
    /// The most bytes that all rings take together.
    pub memory: Option<u64>,
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn selects_by_globs_and_level() {
        let taken = |globs: &str| {
            let selection = Selection { globs: globs.to_owned(), level: Level::Info };
            let names = ["app:read", "app:reread", "db:read", "main"];
            assert!(!selection.takes(b"app:read", Level::Debug));
            names
                .into_iter()
                .filter(|it| selection.takes(it.as_bytes(), Level::Info))
                .collect::<Vec<_>>()
        };
        assert_eq!(taken("app:*"), ["app:read", "app:reread"]);
        assert_eq!(taken("*:re?d, main,"), ["app:read", "db:read", "main"]);
        assert_eq!(taken("*read,!db:*"), ["app:read", "app:reread", "db:read"][..2]);
        assert_eq!(taken("!*re*re*"), ["app:read", "db:read", "main"]);
        assert_eq!(taken("app"), [""; 0]);
    }
}
