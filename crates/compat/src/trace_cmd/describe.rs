//! The flags that describe a file instead of listing its events.

use tracemill_ftrace::TraceDat;
use tracemill_model::{ByteOrder, Source, Text};

use super::posix_regex;
use super::report::Report;
use super::spelling::listed_string;

impl Report<'_> {
    /// The text for a flag that describes the files, if one was given.
    pub(super) fn description(&self) -> Result<Option<Text>, String> {
        let (flags, mut text) = (self.flags, Text::default());
        let (out, Some(trace)) = (&mut text, self.files.first().map(|file| &*file.trace)) else {
            return Ok(None);
        };
        if flags.page_size {
            let host = rustix::param::page_size();
            writeln!(
                out,
                "file page size is {}, and host page size is {host}",
                trace.header().page_size
            );
        } else if flags.byte_order {
            let name = |is_big| if is_big { "big" } else { "little" };
            let (file, host) =
                (name(trace.header().order == ByteOrder::Big), name(cfg!(target_endian = "big")));
            writeln!(out, "file is {file} endian and host is {host} endian");
        } else if flags.events || flags.event.is_some() {
            write_formats(
                trace,
                flags.event.as_deref().filter(|_| !flags.events).unwrap_or(".*"),
                out,
            )?;
        } else if flags.functions {
            write_symbols(trace, out);
        } else if flags.printk_formats {
            for address in trace.kernel().printk.addresses() {
                write!(out, "{address:016x} ");
                out.extend(listed_string(trace.kernel(), address).unwrap_or_default());
                out.push(b'\n');
            }
        } else if flags.event_names {
            let mut names: Vec<_> =
                trace.format_files().map(|(id, _)| &trace.event_names()[id.index()]).collect();
            names.sort();
            names.iter().for_each(|name| writeln!(out, "{name}"));
        } else if flags.cpus || flags.first_event || flags.last_event {
            (0..self.files.len()).for_each(|file| self.write_cpus(file, out));
        } else if flags.stat || flags.uname || flags.recorder_version {
            (0..self.files.len()).for_each(|file| self.write_notes(file, out));
        } else {
            return Ok(None);
        }
        Ok(Some(text))
    }

    fn write_cpus(&self, file: usize, out: &mut Text) {
        writeln!(out, "List of CPUs in {} with data:", self.files[file].path.display());
        for (index, stream) in self.timeline.streams().enumerate() {
            let is_listed = self.timeline.source_index(index) == file && stream.instance.is_none();
            let Some((cpu, first)) = stream
                .cpu
                .filter(|_| is_listed)
                .and_then(|cpu| Some((cpu, self.timeline.first_time(index)?)))
            else {
                continue;
            };
            write!(out, "  {cpu}");
            let last = self.flags.last_event.then(|| self.timeline.last_time(index)).flatten();
            for (label, time) in
                [("First", Some(first).filter(|_| self.flags.first_event)), ("Last", last)]
            {
                if let Some(time) = time {
                    write!(out, "\t{label} event:");
                    self.time_layout(index).write(time, &mut out.room());
                }
            }
            out.push(b'\n');
        }
    }

    fn write_notes(&self, file: usize, out: &mut Text) {
        let (trace, flags) = (&self.files[file].trace, self.flags);
        self.write_cpu_count(file, out);
        let mut write = |name, note: &Option<String>| match note {
            Some(note) => writeln!(out, "{note}"),
            None => writeln!(out, " {name} was not recorded in this file"),
        };
        if flags.uname && !flags.recorder_version {
            write("uname", &trace.notes().uname);
        }
        if flags.uname || flags.recorder_version {
            return write("version", &trace.notes().recorder_version);
        }
        write_statistics(trace, out);
    }
}

/// `pattern` is `SYSTEM:EVENT`, or one pattern for either.
fn write_formats(trace: &TraceDat, pattern: &str, out: &mut Text) -> Result<(), String> {
    let both = pattern.split_once(':');
    let (system, event) = both.unwrap_or((pattern, pattern));
    let (system, event, mut last_system) =
        (posix_regex::compile(system)?, posix_regex::compile(event)?, "ftrace");
    for (id, text) in trace.format_files() {
        let name = &trace.event_names()[id.index()];
        let matches =
            [system.is_match(name.system.as_bytes()), event.is_match(name.name.as_bytes())];
        if matches == [true; 2] || (both.is_none() && matches.contains(&true)) {
            if std::mem::replace(&mut last_system, &name.system) != name.system {
                write!(out, "\nsystem: {}\n", name.system);
            }
            out.extend(text);
            out.push(b'\n');
        }
    }
    Ok(())
}

/// trace-cmd lists the names of one address in reverse.
fn write_symbols(trace: &TraceDat, out: &mut Text) {
    let symbols: Vec<_> = trace.kernel().symbols.iter().collect();
    for symbol in
        symbols.chunk_by(|a, b| a.address() == b.address()).flat_map(|aliases| aliases.iter().rev())
    {
        out.hex_padded(symbol.address(), 16);
        out.push(b' ');
        out.extend(symbol.name());
        if let Some(module) = symbol.module() {
            out.extend(&[b" [", module, b"]"].concat());
        }
        out.push(b'\n');
    }
}

fn write_statistics(trace: &TraceDat, out: &mut Text) {
    out.extend(
        b"\nKernel buffer statistics:\n  Note: \"entries\" are the entries left in the kernel ring buffer and are not\n        \
        recorded in the trace data. They should all be zero.\n\n",
    );
    match &trace.notes().cpu_stats[..] {
        [] => out.extend(b" No stats in this file"),
        stats => stats.iter().for_each(|stats| out.extend(&[stats, &b"\n"[..]].concat())),
    }
    out.push(b'\n');
    let streams =
        || trace.streams().iter().enumerate().filter(|(_, stream)| stream.instance.is_none());
    let is_v6 = trace.header().version == 6;
    let listed = if is_v6 {
        trace.cpu_count()
    } else {
        streams().filter_map(|(_, stream)| Some(stream.cpu? + 1)).max().unwrap_or(0)
    };
    // For compressed data, the offsets are those of an unpacked copy that starts after one page.
    let mut end = None;
    for cpu in 0..listed {
        let (offset, size) = match streams().find(|(_, stream)| stream.cpu >= Some(cpu)) {
            Some((index, stream)) if stream.cpu == Some(cpu) => {
                let (placement, size) = (trace.placement(index), trace.unpacked_size(index));
                let offset = if placement.is_compressed {
                    end.unwrap_or(placement.page_size)
                } else {
                    placement.offset
                };
                end = Some(offset.saturating_add(size.next_multiple_of(placement.page_size)));
                (offset, size)
            }
            next if is_v6 => {
                (next.map(|(index, _)| trace.placement(index).offset).or(end).unwrap_or(0), 0)
            }
            _ => (0, 0),
        };
        write!(out, "CPU{cpu} data recorded at offset={offset:#x}\n    {size} bytes in size\n");
    }
}
