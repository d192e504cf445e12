//! The options that mean the same in both versions.

use tracemill_input::{Input, Reader};
use tracemill_model::{Fault, until_nul};

use super::section::MAX_SECTION_SIZE;
use super::{Layout, MAX_CPUS};
use crate::time::HostShift;
use crate::write::FileOption;

pub(super) const DONE: u64 = 0;
const DATE: u64 = 1;
const CPUSTAT: u64 = 2;
pub(super) const BUFFER: u64 = 3;
pub(super) const TRACECLOCK: u64 = 4;
const UNAME: u64 = 5;
const OFFSET: u64 = 7;
const CPUCOUNT: u64 = 8;
const VERSION: u64 = 9;
const TRACEID: u64 = 11;
const TIME_SHIFT: u64 = 12;
const TSC2NSEC: u64 = 14;

/// What the recorder wrote down beside the events.
#[derive(Default)]
pub struct Notes {
    /// The system's name, the host's, the release and the machine.
    pub uname: Option<String>,
    pub recorder_version: Option<String>,
    pub cpu_count: Option<u32>,
    /// The text of each CPU's `stats` file, and between instances their names.
    pub cpu_stats: Vec<Vec<u8>>,
    /// The file has the `TRACECLOCK` option.
    pub names_its_clock: bool,
    pub(crate) clock: Option<String>,
    /// All that make sense, known or not, as they are in the file.
    pub options: Vec<FileOption>,
    /// The memory that `options` would take with no limit.
    options_size: u64,
}

impl Notes {
    pub(crate) fn uname_part(&self, index: usize) -> Option<&str> {
        self.uname.as_ref()?.split(' ').nth(index)
    }
}

impl Layout {
    /// Takes in the option at `offset`. One that is not known is skipped, as the format asks.
    pub(super) fn apply_option(&mut self, input: &Input, offset: u64, id: u64, data: &[u8]) {
        let contents = Input::from_bytes(input.name(), data.to_vec());
        let mut reader = Reader::new(&contents, self.header.order, 0, "an option");
        if self.parse_option(id, data, &mut reader).is_err() {
            self.faults
                .push(input.damaged(offset, format!("the contents of option {id} make no sense")));
            return;
        }
        let before = self.notes.options_size;
        self.notes.options_size += (size_of::<FileOption>() + data.len()) as u64;
        match u16::try_from(id) {
            Ok(id) if self.notes.options_size <= MAX_SECTION_SIZE => {
                self.notes.options.push(FileOption { id, data: data.to_vec() });
            }
            _ if before > MAX_SECTION_SIZE => {}
            _ => {
                let cause = format!("the options are over the limit of {MAX_SECTION_SIZE} bytes");
                self.faults.push(input.damaged(offset, cause));
            }
        }
    }

    fn parse_option(&mut self, id: u64, data: &[u8], reader: &mut Reader<'_>) -> Result<(), Fault> {
        let text = || String::from_utf8_lossy(until_nul(data)).into_owned();
        let input = reader.input;
        let number = || parse_integer(&text()).ok_or_else(|| input.damaged(0, ""));
        let time = &mut self.corrections;
        match id {
            DATE => {
                time.date = Some(time.date.unwrap_or(0).wrapping_add(number()?.wrapping_mul(1000)))
            }
            OFFSET => time.offset = time.offset.wrapping_add(number()?),
            TRACEID => time.trace_id = reader.number(8).ok(),
            TIME_SHIFT => {
                time.host_trace_id = Some(reader.number(8)?);
                time.host_shifts = HostShift::parse_all(reader)?;
            }
            TSC2NSEC => {
                let (multiplier, shift) = (reader.u32()?, reader.u32()?);
                time.tsc_to_nanoseconds = (multiplier != 0).then_some((multiplier, shift));
            }
            CPUSTAT => self.notes.cpu_stats.push(until_nul(data).to_vec()),
            TRACECLOCK => {
                self.notes.names_its_clock = true;
                self.notes.clock = selected_clock(data);
            }
            UNAME => self.notes.uname = Some(text()),
            VERSION => self.notes.recorder_version = Some(text()),
            // A fork of trace-cmd used this number for something else before it was assigned.
            CPUCOUNT if data.len() == 4 => {
                self.notes.cpu_count = Some(reader.u32()?).filter(|count| *count <= MAX_CPUS);
            }
            _ => {}
        }
        Ok(())
    }
}

/// The name in brackets in the text of `trace_clock`, or the only name there is.
pub(crate) fn selected_clock(text: &[u8]) -> Option<String> {
    let text = str::from_utf8(until_nul(text)).ok()?.trim();
    let name =
        text.split_once('[').map_or(Some(text), |(_, rest)| Some(rest.split_once(']')?.0))?;
    (!name.is_empty() && !name.contains(' ')).then(|| name.to_owned())
}

/// In decimal, or in hexadecimal as two's complement.
fn parse_integer(text: &str) -> Option<i64> {
    match text.trim().strip_prefix("0x") {
        Some(digits) => u64::from_str_radix(digits, 16).ok().map(u64::cast_signed),
        None => text.trim().parse().ok(),
    }
}
