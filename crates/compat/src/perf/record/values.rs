//! The values of flags.

use tracemill_perf_record::{CallGraph, Clock};

const USUAL_STACK_SIZE: u16 = 8192;

pub(super) fn frequency(text: &str) -> Result<u64, &'static str> {
    let number = if text == "max" { Some(u64::MAX) } else { text.parse().ok() };
    number.filter(|number| *number > 0).ok_or("give a number above 0, or `max`")
}

pub(super) fn call_graph(text: &str) -> Result<CallGraph, &'static str> {
    let (mode, size) = text.split_once(',').map_or((text, None), |(mode, size)| (mode, Some(size)));
    let size = size.map(|size| size.parse::<u16>().ok().filter(|size| *size > 0));
    match mode {
        "fp" => size.unwrap_or(Some(0)).map(CallGraph::FramePointers).ok_or("give a depth above 0"),
        "dwarf" => {
            let size = size.unwrap_or(Some(USUAL_STACK_SIZE));
            let size = size.and_then(|size| size.checked_next_multiple_of(8));
            size.map(CallGraph::UserStack).ok_or("give a size from 1 to 65528 bytes")
        }
        "lbr" => Err("tracemill does not have perf's lbr; use the real perf for it"),
        _ => Err("give fp, fp,DEPTH, dwarf or dwarf,BYTES"),
    }
}

/// In bytes, from pages or a size with a unit.
pub(super) fn buffer_size(text: &str) -> Result<u64, &'static str> {
    let digits = text.trim_end_matches(['B', 'K', 'M', 'G', 'b', 'k', 'm', 'g']);
    let unit = match &*text[digits.len()..].to_ascii_uppercase() {
        "" => Some(rustix::param::page_size() as u64),
        "B" => Some(1),
        "K" => Some(1 << 10),
        "M" => Some(1 << 20),
        "G" => Some(1 << 30),
        _ => None,
    };
    let size = unit.and_then(|unit| digits.parse::<u64>().ok()?.checked_mul(unit));
    size.filter(|size| *size > 0).ok_or("give a number of pages, or a size such as 16M")
}

pub(super) fn clock(text: &str) -> Result<Clock, &'static str> {
    match text.to_ascii_lowercase().trim_start_matches("clock_") {
        "0" | "realtime" | "real" => Ok(Clock::Realtime),
        "1" | "monotonic" | "mono" => Ok(Clock::Monotonic),
        "4" | "monotonic_raw" | "raw" => Ok(Clock::MonotonicRaw),
        "7" | "boottime" | "boot" => Ok(Clock::Boottime),
        "11" | "tai" => Ok(Clock::Tai),
        _ => Err("give monotonic, monotonic_raw, boottime, realtime or tai"),
    }
}
