//! Globs for text that is not a path, and need not be UTF-8.

use globset::GlobBuilder;
use regex::bytes::{Regex, RegexBuilder};

#[derive(Clone, Debug)]
pub(crate) struct TextGlob(Regex);

impl TextGlob {
    pub fn new(pattern: &str) -> Result<Self, String> {
        let glob = GlobBuilder::new(pattern)
            .allow_unclosed_class(true)
            .build()
            .map_err(|error| error.to_string())?;
        let regex = RegexBuilder::new(glob.regex()).dot_matches_new_line(true).build();
        regex.map(Self).map_err(|error| error.to_string())
    }

    pub fn matches(&self, text: &[u8]) -> bool {
        self.0.is_match(text)
    }
}
