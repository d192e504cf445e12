//! Flags whose order matters, as each applies to the buffer or the event before it.

use std::marker::PhantomData;
use std::str::FromStr;

use clap::{Arg, ArgAction, ArgMatches, Args, Command, FromArgMatches};
use tracemill_model::printable;
use tracemill_record::Error;

pub(super) trait Table {
    /// Each flag's letter or long name, the name of its value if it has one, and its help.
    const FLAGS: &[(&str, &str, &str)];
}

pub(super) struct Given {
    pub name: &'static str,
    pub value: String,
}

/// The flags of `T` as they stand on the command line.
pub(super) struct Ordered<T>(pub Vec<Given>, PhantomData<T>);

impl Given {
    pub fn number<N: FromStr>(&self) -> Result<N, Error> {
        self.value.trim().parse().map_err(|_| self.wants("a number"))
    }

    /// In bytes.
    pub fn kilobytes(&self) -> Result<u64, Error> {
        let bytes = self.number::<u64>().ok().and_then(|size| size.checked_mul(1024));
        bytes.filter(|size| *size > 0).ok_or_else(|| self.wants("a number of kilobytes"))
    }

    pub fn wants(&self, what: &str) -> Error {
        let dashes = if self.name.len() == 1 { "-" } else { "--" };
        Error::new(format!("{dashes}{} takes {what}, not `{}`", self.name, printable(&self.value)))
    }
}

impl<T: Table> Args for Ordered<T> {
    fn augment_args(command: Command) -> Command {
        command.args(T::FLAGS.iter().map(|&(name, value, help)| {
            let flag = Arg::new(name).help(help).action(ArgAction::Append);
            let flag = match name.parse::<char>() {
                Ok(letter) => flag.short(letter),
                Err(_) => flag.long(name),
            };
            match value {
                // With a value, each use has its own place in the matches.
                "" => flag.num_args(0).default_missing_value(""),
                _ => flag.value_name(value).allow_negative_numbers(true),
            }
        }))
    }

    fn augment_args_for_update(command: Command) -> Command {
        Self::augment_args(command)
    }
}

impl<T: Table> FromArgMatches for Ordered<T> {
    fn from_arg_matches(matches: &ArgMatches) -> Result<Self, clap::Error> {
        let mut all = Vec::new();
        for &(name, ..) in T::FLAGS {
            let values = matches.get_many::<String>(name).into_iter().flatten();
            let given = values.map(|value| Given { name, value: value.clone() });
            all.extend(matches.indices_of(name).into_iter().flatten().zip(given));
        }
        all.sort_by_key(|(place, _)| *place);
        Ok(Self(all.into_iter().map(|(_, given)| given).collect(), PhantomData))
    }

    fn update_from_arg_matches(&mut self, matches: &ArgMatches) -> Result<(), clap::Error> {
        Self::from_arg_matches(matches).map(|flags| *self = flags)
    }
}
