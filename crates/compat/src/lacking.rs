//! Flags of another tool that are known only to be refused by name. Such a flag's id is its name.

use clap::parser::ValueSource;
use clap::{Arg, ArgAction, ArgMatches};

/// The first flag that was given and is not supported.
pub(crate) fn first_lacking(matches: &ArgMatches) -> Option<&str> {
    let is_given = |id: &&str| matches.value_source(id) == Some(ValueSource::CommandLine);
    matches.ids().map(clap::Id::as_str).filter(|id| id.starts_with('-')).find(is_given)
}

/// From words such as `--strip`, or `j--jit` for one that has a letter too. Each may have a value.
pub(crate) fn hidden_flags(words: &'static str) -> impl Iterator<Item = Arg> {
    words.split_whitespace().filter_map(|word| {
        let (letter, name) = word.split_once("--")?;
        let flag = Arg::new(&word[letter.len()..]).short(letter.chars().next()).long(name);
        Some(flag.num_args(0..=1).action(ArgAction::Append).hide(true))
    })
}
