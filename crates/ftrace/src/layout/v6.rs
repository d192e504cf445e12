//! Version 6: everything follows in a fixed order, and nothing is compressed.

use tracemill_input::{Input, Reader};
use tracemill_model::Fault;

use super::options::{BUFFER, DONE, selected_clock};
use super::section::MAX_SECTION_SIZE;
use super::{Buffer, CpuRegion, Layout, MAX_BUFFERS, MAX_CPUS, Section, salvage};
use crate::write::FileOption;

const OPTIONS: &[u8] = b"options  \0";
const FLYRECORD: &[u8] = b"flyrecord\0";
const LATENCY: &[u8] = b"latency  \0";
const LABEL_SIZE: u64 = 10;

pub(super) fn read(layout: &mut Layout, input: &Input, start: u64) {
    let mut reader = Reader::new(input, layout.header.order, start, "the event formats");
    let metadata = read_metadata(layout, &mut reader);
    let is_sound = metadata.is_ok();
    // A cut in the formats would be reported a second time.
    layout.faults.extend(metadata.err().filter(|_| layout.faults.is_empty()));
    if !is_sound {
        // The count of CPUs stands just before the first label.
        let labels =
            [OPTIONS, FLYRECORD].map(|label| input.find(label, start, start + MAX_SECTION_SIZE));
        let Some(label) = labels.into_iter().flatten().min() else { return };
        reader.position = label - 4;
    } else if reader.position == input.size() {
        // `trace-cmd restore -c` writes this much and no more.
        return;
    }
    reader.subject = "the options";
    let Some(cpu_count) = layout.note(reader.u32()) else { return };
    let mut instances = Vec::new();
    let top = read_buffer(layout, &mut reader, String::new(), cpu_count, &mut instances);
    layout.note(top);
    instances.sort_by_key(|(offset, _)| *offset);
    for (offset, name) in instances.into_iter().take(MAX_BUFFERS) {
        if offset < reader.position {
            layout.faults.push(input.damaged(offset, "an instance starts inside another's header"));
            continue;
        }
        reader.position = offset;
        let instance = read_buffer(layout, &mut reader, name.clone(), cpu_count, &mut Vec::new());
        note_lost(layout, input, &name, instance);
    }
}

/// Keeps an instance whose table cannot be read, as one that is lost.
fn note_lost(layout: &mut Layout, input: &Input, name: &str, read: Result<(), Fault>) {
    if layout.note(read).is_none()
        && let Some(stats) = layout.notes.buffer_stats().iter().find(|stats| stats.name == name)
    {
        let added = layout.add_buffer(input, input.size(), salvage::lost_buffer(layout, stats));
        layout.note(added);
    }
}

fn read_metadata(layout: &mut Layout, reader: &mut Reader<'_>) -> Result<(), Fault> {
    layout.read_page_description(reader)?;
    layout
        .read_formats(reader, |layout, reader| {
            layout.read_ftrace_formats(reader)?;
            layout.read_event_formats(reader)
        })
        .unwrap_or_else(|fault| layout.faults.push(fault));
    layout.kallsyms = Some(skip_text(reader, 4, "the symbol table")?);
    layout.printk = Some(skip_text(reader, 4, "the printk formats")?);
    layout.task_names = Some(skip_text(reader, 8, "the task names")?);
    let (offset, input) = (reader.position, reader.input);
    match reader.peek(4 + OPTIONS.len())?.get(4..) {
        Some(label)
            if ![OPTIONS, FLYRECORD, LATENCY].iter().any(|known| known.starts_with(label)) =>
        {
            Err(input.damaged(offset + 4, "no label follows the task names"))
        }
        _ => Ok(()),
    }
}

/// Steps over text that follows its length, which takes `prefix` bytes.
fn skip_text(
    reader: &mut Reader<'_>,
    prefix: u64,
    subject: &'static str,
) -> Result<Section, Fault> {
    reader.subject = subject;
    let (offset, len) = (reader.position, reader.number(prefix)?);
    reader.skip(len)?;
    Ok(Section { offset, size: prefix + len, order: reader.order, compression: None, subject })
}

/// Reads an instance's options and its table of CPUs. Options may name more `instances`.
fn read_buffer(
    layout: &mut Layout,
    reader: &mut Reader<'_>,
    name: String,
    cpu_count: u32,
    instances: &mut Vec<(u64, String)>,
) -> Result<(), Fault> {
    let (input, start) = (reader.input, reader.position);
    if reader.peek(OPTIONS.len())? == OPTIONS {
        reader.skip(LABEL_SIZE)?;
        let options = read_options(layout, reader, instances);
        // A recorder sends this much to a listener.
        if layout.note(options).is_some()
            && reader.position == input.size()
            && name.is_empty()
            && instances.is_empty()
        {
            layout.notes.cpu_count = Some(cpu_count).filter(|count| *count <= MAX_CPUS);
            return Ok(());
        }
    }
    reader.subject = "the table of CPUs";
    let (offset, page_size) = (reader.position, layout.header.page_size);
    let mut buffer = Buffer { name, page_size, ..Buffer::default() };
    match reader.bytes(LABEL_SIZE, LABEL_SIZE) {
        Ok(FLYRECORD) => {}
        Ok(LATENCY) => {
            let text = CpuRegion::new(None, reader.position, input.size() - reader.position);
            return layout.add_buffer(
                input,
                offset,
                Buffer { is_text: true, cpus: vec![text], ..buffer },
            );
        }
        other => {
            let fault = other
                .err()
                .unwrap_or_else(|| input.damaged(offset, "the label `flyrecord` is missing"));
            let nearby = if buffer.name.is_empty() { MAX_SECTION_SIZE } else { 0 };
            let found = input.find(FLYRECORD, start, start.saturating_add(nearby));
            reader.position = found.ok_or_else(|| fault.clone())? + LABEL_SIZE;
            layout.faults.push(fault);
        }
    }
    let table = read_table(reader, cpu_count, &mut buffer.cpus);
    if layout.note(table).is_some() && layout.notes.names_its_clock {
        // Some releases announce the clock and then leave it out.
        let text = reader.number(8).and_then(|size| reader.bytes(size, 4096));
        buffer.clock = text.ok().and_then(selected_clock);
    }
    if buffer.name.is_empty() {
        layout.notes.cpu_count = u32::try_from(buffer.cpus.len()).ok();
    }
    layout.add_buffer(input, offset, buffer)
}

fn read_options(
    layout: &mut Layout,
    reader: &mut Reader<'_>,
    instances: &mut Vec<(u64, String)>,
) -> Result<(), Fault> {
    let (input, order) = (reader.input, reader.order);
    loop {
        let (offset, id) = (reader.position, reader.number(2)?);
        if id == DONE {
            return Ok(());
        }
        let size = reader.number(4)?;
        let data = reader.bytes(size, MAX_SECTION_SIZE)?;
        match data.split_at_checked(8) {
            Some((offset, name)) if id == BUFFER => {
                let name = String::from_utf8_lossy(tracemill_model::until_nul(name));
                instances.push((order.read(offset), name.into_owned()));
            }
            _ if id == u64::from(FileOption::BTF) => {
                let (offset, subject) = (offset + 6, "the kernel's types");
                layout.btf = Some(Section { offset, size, order, compression: None, subject });
            }
            _ => layout.apply_option(input, offset, id, data),
        }
    }
}

fn read_table(
    reader: &mut Reader<'_>,
    cpu_count: u32,
    cpus: &mut Vec<CpuRegion>,
) -> Result<(), Fault> {
    let mut data_start = u64::MAX;
    for cpu in 0..cpu_count {
        let entry = reader.position;
        if entry >= data_start || cpu >= MAX_CPUS {
            let cause =
                format!("there is no room for {cpu_count} CPUs, or they are more than {MAX_CPUS}");
            return Err(reader.input.damaged(entry, cause));
        }
        let (offset, size) = (reader.number(8)?, reader.number(8)?);
        if size > 0 && offset > entry {
            data_start = data_start.min(offset);
        }
        cpus.push(CpuRegion::new(Some(cpu), offset, size));
    }
    Ok(())
}
