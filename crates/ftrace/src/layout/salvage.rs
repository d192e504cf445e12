//! Finds each CPU's data in a section of events whose table is lost.
//!
//! The CPUs that have events follow one another in rising order, each from a page boundary. The
//! saved counters say which those are. A CPU that cannot be told for sure stays unnamed.

use tracemill_input::{Input, Reader};
use tracemill_model::TypeId;

use super::stats::CpuStats;
use super::{Buffer, BufferStats, CpuRegion, Layout, MAX_CPUS, Section};
use crate::feed::CHUNK_COUNT_SIZE;
use crate::page::{PageFormat, TypeTable};

/// `index` counts the sections of events; the first is the top instance's.
pub(super) fn buffer(
    layout: &Layout,
    input: &Input,
    section: Section,
    index: usize,
    stats: Option<&BufferStats>,
) -> Buffer {
    let format = layout.page_format(layout.header.page_size);
    let busy = stats.map(busy_cpus).unwrap_or_default();
    let start = section.offset.next_multiple_of(format.size as u64);
    let end = section.offset.saturating_add(section.size);
    let mut cpus = match section.compression {
        Some(_) => split_chunks(input, format, start..end, &busy),
        None => split_pages(input, format, start..end, &busy),
    };
    let missing = busy.iter().skip(cpus.len()).map(lost_region);
    cpus.extend(missing);
    let unnamed = if index == 0 { String::new() } else { format!("instance{index}") };
    Buffer {
        name: stats.map_or(unnamed, |stats| stats.name.clone()),
        compression: section.compression,
        cpus,
        page_size: layout.header.page_size,
        ..Buffer::default()
    }
}

/// An instance of which only the counters are left.
pub(super) fn lost_buffer(layout: &Layout, stats: &BufferStats) -> Buffer {
    let cpus = busy_cpus(stats).iter().map(lost_region).collect();
    Buffer {
        name: stats.name.clone(),
        cpus,
        page_size: layout.header.page_size,
        ..Buffer::default()
    }
}

fn busy_cpus(stats: &BufferStats) -> Vec<CpuStats> {
    stats.cpus.iter().filter(|cpu| cpu.read > 0 || cpu.left > 0).copied().collect()
}

fn lost_region(stats: &CpuStats) -> CpuRegion {
    CpuRegion { cpu: Some(stats.cpu), range: 0..0, is_unfinished: true }
}

/// Each CPU's data starts with its count of chunks.
fn split_chunks(
    input: &Input,
    format: PageFormat,
    range: std::ops::Range<u64>,
    busy: &[CpuStats],
) -> Vec<CpuRegion> {
    let mut reader = Reader::new(input, format.order, range.start, "the events");
    let mut regions = Vec::new();
    while reader.position.saturating_add(CHUNK_COUNT_SIZE) < range.end.min(input.size())
        && regions.len() < MAX_CPUS as usize
    {
        let start = reader.position;
        let count = reader.u32().unwrap_or_default();
        let is_whole = count > 0
            && (0..count).all(|_| {
                let packed_size = reader.number(4).unwrap_or_default();
                packed_size > 0
                    && reader.skip(4 + packed_size).is_ok()
                    && reader.position <= range.end
            });
        let end = if is_whole { reader.position } else { range.end };
        regions.push(CpuRegion::new(
            busy.get(regions.len()).map(|stats| stats.cpu),
            start,
            end - start,
        ));
        reader.position = end.checked_next_multiple_of(format.size as u64).unwrap_or(u64::MAX);
    }
    if regions.len() > busy.len() {
        regions.iter_mut().for_each(|region| region.cpu = None);
    }
    regions
}

/// Nothing marks where a CPU's pages end, but its count of events is reached or time goes back.
fn split_pages(
    input: &Input,
    format: PageFormat,
    range: std::ops::Range<u64>,
    busy: &[CpuStats],
) -> Vec<CpuRegion> {
    let types = TypeTable { by_id: Vec::new(), undescribed: TypeId(0) };
    let (mut page, mut stubs) = (vec![0; format.size], Vec::new());
    let mut regions: Vec<CpuRegion> = Vec::new();
    let (mut count, mut last_time, mut is_sure) = (0, 0, true);
    for offset in (range.start..range.end.min(input.size())).step_by(format.size) {
        let len = input.read_at(offset, &mut page).unwrap_or_default();
        let Ok(header) = format.header(&page[..len]) else { continue };
        let expected = regions.len().checked_sub(1).and_then(|last| busy.get(last));
        let is_complete = is_sure
            && expected.is_some_and(|stats| {
                count == stats.read || count == stats.read.saturating_add(stats.left)
            })
            && count > 0;
        if (regions.is_empty() || is_complete || header.time < last_time)
            && regions.len() < MAX_CPUS as usize
        {
            if let Some(last) = regions.last_mut() {
                last.range.end = offset;
                is_sure = is_complete;
                // With another count than expected, it may hold the pages of two CPUs.
                last.cpu = last.cpu.filter(|_| is_sure);
            }
            let cpu = busy.get(regions.len()).filter(|_| is_sure).map(|stats| stats.cpu);
            regions.push(CpuRegion::new(cpu, offset, range.end - offset));
            count = 0;
        }
        stubs.clear();
        // A bad record leaves the count short, which is the right outcome.
        _ = format.scan(&page[..header.end.min(len)], 0, &types, &mut stubs);
        (count, last_time) = (count + stubs.len() as u64, header.time);
    }
    regions
}
