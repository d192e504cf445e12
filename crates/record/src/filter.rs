//! Event filters, and what the kernel has against one.

use tracemill_model::{EventName, printable};

use crate::Error;
use crate::journal::{self, Journal};
use crate::tracefs::{Tracefs, event_file};

/// What a `filter` file takes for no filter.
pub(crate) const NONE: &str = "0";

/// Sets an event's filter. One that is rejected leaves the event with none.
pub(crate) fn set(buffer: &Tracefs, event: &EventName, filter: &str) -> Result<(), Rejected> {
    let file = event_file(event, "filter");
    match buffer.write(&file, filter) {
        Err(error) if error.is_rejection() => {
            let report = buffer.text(&file).unwrap_or_default();
            buffer.write(&file, NONE).map_err(Rejected::Failed)?;
            let format = buffer.text(&event_file(event, "format")).unwrap_or_default();
            Err(Rejected::Invalid(explain(event, filter, &report, &format)))
        }
        other => other.map_err(Rejected::Failed),
    }
}

/// Why the kernel rejects a filter, if it does and this user may make an instance to try it in.
pub fn rejection(event: &EventName, filter: &str) -> Option<Error> {
    let top = Tracefs::find().ok()?;
    let mut journal = Journal::open(&top, journal::usual_folder().as_deref(), |_| {});
    match set(&journal.make_private().ok()?, event, filter) {
        Err(Rejected::Invalid(error)) => Some(error),
        _ => None,
    }
}

pub(crate) enum Rejected {
    /// The filter does not suit the event.
    Invalid(Error),
    Failed(Error),
}

/// After a rejection the `filter` file reports: the filter, a caret under the place where parsing
/// stopped, and the cause.
fn explain(event: &EventName, filter: &str, report: &str, format: &str) -> Error {
    let mut message = format!("the kernel rejects the filter `{}` for {event}", printable(filter));
    let caret = report.lines().find(|line| line.trim() == "^").map(|line| line.len() - 1);
    if let Some((before, _)) = caret.and_then(|at| filter.split_at_checked(at.min(filter.len()))) {
        let last_word = before.split_whitespace().next_back().unwrap_or_default();
        message += &format!(" at character {}", before.chars().count().max(1));
        message += &format!(", near `{}`", printable(last_word));
    }
    if let Some(cause) = report.lines().find_map(|line| line.strip_prefix("parse_error: ")) {
        message += &format!(": {}", cause.to_lowercase());
    }
    let format = tracemill_tracefmt::Format::parse(&event.system, format.as_bytes());
    let fields: Vec<_> = format.fields.iter().map(|field| &*field.name).collect();
    if !fields.is_empty() {
        message += &format!(". Its fields are {}", fields.join(", "));
    }
    Error::new(message)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_rejection_has_its_place_its_cause_and_the_fields() {
        let event = EventName { system: "kvm".to_owned(), name: "kvm_exit".to_owned() };
        let report = "isa == 1 && reson == 48\n                  ^\nparse_error: Field not found\n";
        let format = "name: kvm_exit\nID: 1\nformat:\n\
            \tfield:u32 isa;\toffset:8;\tsize:4;\tsigned:0;\n\
            \tfield:u32 reason;\toffset:12;\tsize:4;\tsigned:0;\n\nprint fmt: \"\"\n";
        assert_eq!(
            explain(&event, "isa == 1 && reson == 48", report, format).to_string(),
            "the kernel rejects the filter `isa == 1 && reson == 48` for kvm:kvm_exit at character \
             18, near `reson`: field not found. Its fields are isa, reason"
        );
    }
}
