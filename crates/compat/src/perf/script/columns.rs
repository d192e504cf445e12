//! Fits the columns that were asked for to what a recording has sampled.

use tracemill_perf::{Attr, Description, feature, sample_bit as bit};

use super::fields::{self as field, Class, Fields, Request};

const DUMMY: u64 = 9;

/// Columns, and what they need. Those marked `true` may be named if there is a hardware trace.
const NEEDS: [(Fields, u64, &str, bool); 14] = [
    (field::IP, bit::IP, "IP", false),
    (field::ADDR, bit::ADDR, "ADDR", true),
    (field::DATA_SRC, bit::DATA_SRC, "DATA_SRC", true),
    (field::WEIGHT, bit::WEIGHT | bit::WEIGHT_STRUCT, "WEIGHT", true),
    (Fields::of([field::PID, field::TID]), bit::TID, "TID", false),
    (field::TIME, bit::TIME, "TIME", false),
    (field::CPU, bit::CPU, "CPU", true),
    (field::IREGS, bit::REGS_INTR, "IREGS", true),
    (field::UREGS, bit::REGS_USER, "UREGS", false),
    (field::PHYS_ADDR, bit::PHYS_ADDR, "PHYS_ADDR", true),
    (field::DATA_PAGE_SIZE, bit::DATA_PAGE_SIZE, "DATA_PAGE_SIZE", false),
    (field::CODE_PAGE_SIZE, bit::CODE_PAGE_SIZE, "CODE_PAGE_SIZE", false),
    (Fields::of([field::INS_LAT, field::RETIRE_LAT]), bit::WEIGHT_STRUCT, "WEIGHT_STRUCT", false),
    (field::CGROUP, bit::CGROUP, "CGROUP", false),
];

/// An event that only brings side-band records.
pub(super) fn is_dummy(attr: &Attr) -> bool {
    attr.kind == Attr::SOFTWARE && attr.config == DUMMY
}

/// The first event of each class decides for all of it. `names` has one for each attribute.
pub(super) fn fit(
    requests: &mut [Request; 7],
    description: &Description,
    names: &[String],
    shows_chains: bool,
) -> Result<(), String> {
    let attrs = &description.attrs;
    let has_hardware_trace = description.features.contains_key(&feature::AUXTRACE);
    for (class, request) in Class::ALL.into_iter().zip(requests) {
        let members = || attrs.iter().enumerate().filter(|(_, attr)| Class::of(attr) == class);
        let Some((index, first)) = members().find(|(_, attr)| !is_dummy(attr)) else {
            if let Some(prefix) = class.prefix().filter(|_| request.must_exist) {
                return Err(format!("-F {prefix}: the recording has no event of this type"));
            }
            continue;
        };
        check(request, first, &names[index], has_hardware_trace)?;
        if request.fields.has(field::DSOFF) {
            request.fields = request.fields.with(field::DSO);
        }
        let added = if description.header.is_pipe {
            // perf decides as each event of a pipe arrives, and by other rules.
            let all = attrs[..=index].iter().fold(0, |all, attr| all | attr.sample_type);
            let stack = bit::REGS_USER | bit::STACK_USER;
            (all & (bit::CALLCHAIN | bit::BRANCH_STACK) != 0 || all & stack == stack)
                .then(|| field::IP.with(field::SYM).without(request.removed))
        } else {
            let has_chains = members().any(|(_, attr)| attr.has(bit::CALLCHAIN));
            (class == Class::Tracepoint && !request.is_changed && has_chains)
                .then_some(Fields::of([field::IP, field::SYM, field::SYMOFF, field::DSO]))
        };
        request.fields = request.fields.with(added.filter(|_| shows_chains).unwrap_or_default());
    }
    Ok(())
}

fn check(
    request: &mut Request,
    attr: &Attr,
    name: &str,
    has_hardware_trace: bool,
) -> Result<(), String> {
    for (fields, bits, label, may_be_decoded) in NEEDS {
        if !request.fields.has(fields) || attr.has(bits) {
            continue;
        } else if !request.required.has(fields) {
            request.fields = request.fields.without(fields);
        } else if !(may_be_decoded && has_hardware_trace) {
            let field = fields.without(fields.without(request.required)).first_name();
            return Err(format!(
                "Samples for '{name}' event do not have {label} attribute set. Cannot print '{field}' field."
            ));
        }
    }
    let has = |field| request.fields.has(field);
    // Where perf would stop for a default that it cannot print, the column is left out.
    let lacks_address = !attr.has(bit::IP | bit::ADDR);
    Err(if lacks_address && request.required.has(field::SYM) {
        "Display of symbols requested but neither sample IP nor sample address available."
    } else if lacks_address && request.required.has(field::DSO) {
        "Display of DSO requested but no address to convert."
    } else if has(field::SYMOFF) && !has(field::SYM) {
        "Display of offsets requested but symbol is not selected."
    } else if has(field::SRCLINE) && !has(field::IP) {
        "Display of source line number requested but sample IP is not selected."
    } else {
        return Ok(());
    }
    .to_owned())
}
