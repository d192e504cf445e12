//! Finds each CPU's data in a section of events whose table is lost or damaged.
//!
//! The CPUs that have events follow one another in rising order, each from a page boundary. The
//! saved counters say which those are. A CPU that cannot be told for sure stays unnamed.

use tracemill_input::{Input, Reader};
use tracemill_model::TypeId;

use super::stats::CpuStats;
use super::{Buffer, BufferStats, CpuRegion, Layout, MAX_CPUS, Section};
use crate::feed::{CHUNK_COUNT_SIZE, could_pack_to};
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
        is_clock_lost: index > 0,
        compression: section.compression,
        cpus,
        page_size: layout.header.page_size,
        ..Buffer::default()
    }
}

/// Unnames the CPUs that a table lists twice, and adds the data that it leaves out.
pub(super) fn mend_table(
    layout: &mut Layout,
    input: &Input,
    section: Section,
    buffer: &mut Buffer,
) {
    buffer.cpus.sort_by_key(|region| region.cpu);
    for same in buffer.cpus.chunk_by_mut(|a, b| a.cpu == b.cpu).filter(|same| same.len() > 1) {
        layout.faults.push(input.damaged(section.offset, "the table of CPUs lists one twice"));
        same.iter_mut().for_each(|region| region.cpu = None);
    }
    let ranges = buffer.cpus.iter().map(|region| region.range.clone());
    let mut ranges: Vec<_> = ranges.filter(|range| !range.is_empty()).collect();
    ranges.sort_by_key(|range| range.start);
    let section_end = section.offset.saturating_add(section.size);
    let page_size = layout.header.page_size.min(buffer.page_size).into();
    // Some releases left the count out of the data's size.
    let slack = buffer.compression.map_or(0, |_| CHUNK_COUNT_SIZE);
    let mut covered = section.offset;
    for range in ranges.into_iter().chain(Some(section_end..section_end)) {
        let (start, mut head) = (covered.checked_next_multiple_of(page_size), [0; 16]);
        // A writer may leave holes, which are blank.
        if let Some(start) = start.filter(|start| start.saturating_add(16) <= range.start)
            && input.read_at(start, &mut head).is_ok()
            && head != [0; 16]
        {
            layout.faults.push(input.damaged(start, "the table of CPUs leaves these events out"));
            buffer.cpus.push(CpuRegion::new(None, start, range.start - start));
        }
        covered = covered.max(range.end.saturating_add(slack));
    }
}

/// An instance of which only the counters are left.
pub(super) fn lost_buffer(layout: &Layout, stats: &BufferStats) -> Buffer {
    let cpus = busy_cpus(stats).iter().map(lost_region).collect();
    Buffer {
        name: stats.name.clone(),
        is_clock_lost: !stats.name.is_empty(),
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
        let mut is_cut = false;
        let is_whole = count > 0
            && (0..count).all(|_| {
                let chunk = reader.number(4).and_then(|packed_size| {
                    let is_sound = could_pack_to(reader.number(4)?, packed_size);
                    is_sound.then(|| reader.skip(packed_size)).transpose()
                });
                is_cut = chunk.is_err();
                chunk == Ok(Some(())) && reader.position <= range.end
            });
        let end = if is_whole { reader.position } else { range.end };
        // After damage, the rest may hold several CPUs.
        let cpu = busy.get(regions.len()).filter(|_| is_whole || is_cut).map(|stats| stats.cpu);
        regions.push(CpuRegion::new(cpu, start, end - start));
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
