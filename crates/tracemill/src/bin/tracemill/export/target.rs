//! `--to`, which for `export` names the format, and for every reading command the latest time.

use std::ffi::OsStr;

use clap::builder::{PossibleValue, TypedValueParser};
use clap::error::ErrorKind;
use clap::{Arg, Command, ValueEnum};
use tracemill_engine::Moment;

use super::Format;
use crate::console::{Failure, failure};

/// No format's name starts as a time does.
#[derive(Clone, Copy)]
pub enum Target {
    Format(Format),
    Time(Moment),
}

#[derive(Clone)]
pub struct TargetParser;

impl TypedValueParser for TargetParser {
    type Value = Target;

    fn parse_ref(
        &self,
        command: &Command,
        arg: Option<&Arg>,
        value: &OsStr,
    ) -> Result<Target, clap::Error> {
        let text = value.to_string_lossy();
        if !text.trim().starts_with(|first: char| first.is_ascii_digit() || "+-.".contains(first)) {
            let formats = clap::builder::EnumValueParser::new();
            return formats.parse_ref(command, arg, value).map(Target::Format);
        }
        text.parse().map(Target::Time).map_err(|cause| {
            command.clone().error(ErrorKind::ValueValidation, format!("--to {text}: {cause}"))
        })
    }

    fn possible_values(&self) -> Option<Box<dyn Iterator<Item = PossibleValue> + '_>> {
        Some(Box::new(Format::value_variants().iter().filter_map(Format::to_possible_value)))
    }
}

/// `until` is the time that `--until` gave.
pub fn split(
    targets: &[Target],
    until: Option<Moment>,
) -> Result<(Format, Option<Moment>), Failure> {
    let (mut formats, mut times) = (Vec::new(), Vec::from_iter(until));
    for target in targets {
        match *target {
            Target::Format(format) => formats.push(format),
            Target::Time(time) => times.push(time),
        }
    }
    match (&formats[..], &times[..]) {
        ([], _) => Err(failure("--to names no format. Add one, as in --to parquet")),
        ([format], [] | [_]) => Ok((*format, times.pop())),
        ([_], _) => Err(failure("--to and --until give more than one latest time. Give one")),
        _ => Err(failure("--to names more than one format. Run export once for each")),
    }
}
