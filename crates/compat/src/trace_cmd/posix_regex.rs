//! trace-cmd's patterns are POSIX basic regular expressions that ignore case.

use regex::bytes::{Regex, RegexBuilder};
use tracemill_model::{EventName, printable};

pub(super) fn compile(pattern: &str) -> Result<Regex, String> {
    let built =
        RegexBuilder::new(&translate(pattern)).case_insensitive(true).unicode(false).build();
    built.map_err(|_| format!("`{}` is not a basic regular expression", printable(pattern)))
}

/// A pattern that must match all of a name.
pub(super) fn compile_whole(pattern: &str) -> Result<Regex, String> {
    compile(&format!("^{}$", pattern.trim()))
}

pub(super) fn matches_either_part(regex: &Regex, name: &EventName) -> bool {
    regex.is_match(name.name.as_bytes()) || regex.is_match(name.system.as_bytes())
}

/// In the basic syntax, groups, alternatives and counts are the ones with a backslash.
fn translate(pattern: &str) -> String {
    const SWAPPED: &str = "(){}|+?";
    let (mut out, mut rest) = (String::new(), pattern.chars());
    while let Some(character) = rest.next() {
        match character {
            '\\' => match rest.next() {
                Some(escaped) if SWAPPED.contains(escaped) => out.push(escaped),
                escaped => out.extend(['\\'].into_iter().chain(escaped)),
            },
            '*' if matches!(out.as_str(), "" | "^") => out.push_str("\\*"),
            _ if SWAPPED.contains(character) => out.extend(['\\', character]),
            _ => out.push(character),
        }
    }
    out
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn groups_and_alternatives_need_a_backslash() {
        let matches = |pattern, text: &str| compile(pattern).unwrap().is_match(text.as_bytes());
        assert!(matches(r"^\(mig\|spin\)", "Spin"));
        assert!(!matches("^(mig|spin)", "spin"));
        assert!(matches("^(mig|spin)", "(mig|spin)"));
        assert!(matches(r"*a\{2\}[[:digit:]]\.", "*aa1."));
    }
}
