//! Colours, and how text from a trace is made fit for where it goes.

use std::env;

use tracemill_model::Text;

use super::escape::write_quoted;

const COLOUR_TERMINALS: [&str; 7] =
    ["xterm", "rxvt", "konsole", "gnome", "screen", "tmux", "putty"];

/// What starts each colour. The default is no colour at all.
#[derive(Clone, Copy, Default)]
pub(super) struct Palette {
    pub reset: &'static str,
    pub bold: &'static str,
    pub field_name: &'static str,
    pub warning: &'static str,
    pub unknown: &'static str,
    pub event_name: &'static str,
    pub time: &'static str,
}

impl Palette {
    /// `has_terminals` is whether both standard output and standard error are one.
    pub fn from_environment(has_terminals: bool) -> Self {
        Self::choose(has_terminals, |name| env::var(name).ok())
    }

    fn choose(has_terminals: bool, variable: impl Fn(&str) -> Option<String>) -> Self {
        let terminal = variable("TERM").unwrap_or_default();
        let wish = variable("BABELTRACE_TERM_COLOR").unwrap_or_default().to_ascii_lowercase();
        let has_colour = match wish.as_str() {
            "always" => true,
            "never" => false,
            _ => has_terminals && COLOUR_TERMINALS.iter().any(|kind| terminal.starts_with(kind)),
        };
        if !has_colour {
            return Self::default();
        }
        let bright_means_bold = variable("BABELTRACE_TERM_COLOR_BRIGHT_MEANS_BOLD")
            .map_or(terminal != "xterm-kitty", |value| value != "0");
        let [unknown, event_name, time] = if bright_means_bold {
            ["\x1b[1m\x1b[1m\x1b[31m", "\x1b[1m\x1b[1m\x1b[35m", "\x1b[1m\x1b[1m\x1b[33m"]
        } else {
            ["\x1b[1m\x1b[91m", "\x1b[1m\x1b[95m", "\x1b[1m\x1b[93m"]
        };
        Self {
            reset: "\x1b[0m",
            bold: "\x1b[1m",
            field_name: "\x1b[36m",
            warning: "\x1b[33m",
            unknown,
            event_name,
            time,
        }
    }
}

#[derive(Clone, Copy, Default)]
pub(super) struct Style {
    pub palette: Palette,
    /// Control characters are escaped only for a terminal; anywhere else the bytes are babeltrace's.
    pub is_terminal: bool,
}

impl Style {
    /// Writes text from a trace.
    pub fn plain(&self, text: impl AsRef<[u8]>, out: &mut Text) {
        let start = out.len();
        out.extend(text.as_ref());
        self.disarm(start, out);
    }

    pub fn painted(&self, colour: &str, text: &str, out: &mut Text) {
        out.extend(colour.as_bytes());
        self.plain(text, out);
        out.extend(self.palette.reset.as_bytes());
    }

    /// Writes `name = `.
    pub fn label(&self, colour: &str, name: &str, out: &mut Text) {
        self.painted(colour, name, out);
        out.extend(b" = ");
    }

    /// Writes the label of an enumeration or of a flag.
    pub fn quoted(&self, text: &str, out: &mut Text) {
        out.extend(self.palette.bold.as_bytes());
        let start = out.len();
        write_quoted(text.as_bytes(), out);
        self.disarm(start, out);
        out.extend(self.palette.reset.as_bytes());
    }

    #[inline(always)]
    pub fn disarm(&self, start: usize, out: &mut Text) {
        if self.is_terminal {
            std::hint::cold_path();
            out.make_printable(start, b"\\n");
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn time_colour(has_terminals: bool, variables: &[(&str, &str)]) -> &'static str {
        let variable =
            |name: &str| Some(variables.iter().find(|pair| pair.0 == name)?.1.to_owned());
        Palette::choose(has_terminals, variable).time
    }

    #[test]
    fn the_environment_decides_on_colour() {
        let (bold, bright) = ("\x1b[1m\x1b[1m\x1b[33m", "\x1b[1m\x1b[93m");
        assert_eq!(time_colour(true, &[("TERM", "tmux-256color")]), bold);
        assert_eq!(time_colour(true, &[("TERM", "xterm-kitty")]), bright);
        assert_eq!(time_colour(true, &[("TERM", "linux")]), "");
        assert_eq!(time_colour(false, &[("TERM", "xterm")]), "");
        assert_eq!(time_colour(false, &[("BABELTRACE_TERM_COLOR", "ALWAYS")]), bold);
        assert_eq!(time_colour(true, &[("TERM", "xterm"), ("BABELTRACE_TERM_COLOR", "never")]), "");
    }

    #[test]
    fn only_a_terminal_is_protected() {
        for (is_terminal, expected) in [(false, "a\x1b\"\u{9b}\""), (true, r#"a\x1b"\xc2\x9b""#)] {
            let (style, mut text) = (Style { is_terminal, ..Style::default() }, Text::default());
            style.plain("a\x1b", &mut text);
            style.quoted("\u{9b}", &mut text);
            assert_eq!(text.as_bytes(), expected.as_bytes());
        }
    }
}
