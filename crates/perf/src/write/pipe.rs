//! The layout of a pipe: a short header, and then the description as records.

use std::io;

use super::Outline;
use super::encode::{self, Encoder};
use crate::description::NAME_UPDATE;
use crate::header::{MAGIC, PIPE_HEADER_SIZE};
use crate::{feature, record, simpleperf};

/// An empty section past the last may end the features. perf 6.12 fails at a number above this, and
/// 7.3 warns at this one. Both do without, so only a stream that 6.12 cannot read anyway gets one.
const FIRST_NEWER_FEATURE: u64 = 32;

/// All that comes before the records. Features that do not fit in one are added to `left_out`.
pub(super) fn start(outline: &Outline, left_out: &mut Vec<u64>) -> io::Result<Vec<u8>> {
    let Outline { order, attrs, features, build_ids } = outline;
    let new = || Encoder::new(*order);
    let (mut out, size) = (new().u64s(&[MAGIC, PIPE_HEADER_SIZE]).bytes, encode::attr_size(attrs));
    for attr in attrs {
        let record = new().attr(attr, size).u64s(&attr.ids).into_record(record::HEADER_ATTR, 0);
        out.extend(record.ok_or_else(|| {
            let count = attr.ids.len();
            io::Error::other(format!("an event has {count} ids, too many for a pipe; write a file"))
        })?);
    }
    let sections = features.iter().map(|(number, bytes)| (*number, &bytes[..]));
    let sections =
        sections.filter(|(number, bytes)| *number != feature::TRACING_DATA && !bytes.is_empty());
    // After one of simpleperf's, perf would take no number of its own for the mark.
    let (own, foreign): (Vec<_>, Vec<_>) =
        sections.partition(|(number, _)| *number < simpleperf::FILES);
    let last = own.last().map(|(number, _)| *number).filter(|last| *last >= FIRST_NEWER_FEATURE);
    let end_mark = last.map(|last| (last + 1, &[][..]));
    for (number, bytes) in own.into_iter().chain(end_mark).chain(foreign) {
        match new().u64s(&[number]).raw(bytes).into_record(record::HEADER_FEATURE, 0) {
            Some(record) => out.extend(record),
            None => left_out.push(number),
        }
    }
    if let Some(at) = left_out.iter().position(|number| *number == feature::EVENT_DESC) {
        left_out.remove(at);
        let updates = attrs.iter().filter_map(|attr| {
            let update = new().u64s(&[NAME_UPDATE, *attr.ids.first()?]);
            let update = update.raw(attr.name.as_ref()?.as_bytes()).raw(&[0]).aligned();
            update.into_record(record::EVENT_UPDATE, 0)
        });
        out.extend(updates.flatten());
    }
    if let Some(bytes) = features.get(&feature::TRACING_DATA) {
        let data = new().raw(bytes).aligned().bytes;
        let record = new().count(data.len()).aligned().into_record(record::HEADER_TRACING_DATA, 0);
        out.extend(record.unwrap_or_default());
        out.extend(data);
    }
    out.extend(encode::build_ids(build_ids, record::HEADER_BUILD_ID, *order));
    Ok(out)
}
