//! Flags of another tool that are known only to be refused by name. Such a flag's id is its name.

use clap::ArgMatches;
use clap::parser::ValueSource;

/// The first flag that was given and is not supported.
pub(crate) fn first_lacking(matches: &ArgMatches) -> Option<&str> {
    let is_given = |id: &&str| matches.value_source(id) == Some(ValueSource::CommandLine);
    matches.ids().map(clap::Id::as_str).filter(|id| id.starts_with('-')).find(is_given)
}
