//! What a recording needs to be read on another machine.

use std::collections::{BTreeMap, BTreeSet};
use std::fs;
use std::path::Path;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::{SystemTime, UNIX_EPOCH};

use tracemill_ftrace::is_time_clock;
use tracemill_ftrace::write::{BufferInfo, EventSystem, FileOption, Metadata};
use tracemill_model::{ByteOrder, EventName, IntType};
use tracemill_tracefmt::{Abi, Btf, Format, Kernel, Release, lazy, name_and_id, understanding};

use crate::journal::writable;
use crate::stats::Stats;
use crate::tracefs::{Tracefs, event_file};
use crate::{Error, Warn};

const BTF_FOLDER: &str = "/sys/kernel/btf";

/// `buffers` have the names that they get in the recording.
pub(crate) fn describe<'a>(
    top: &Tracefs,
    buffers: &[(String, Tracefs)],
    events: impl IntoIterator<Item = &'a EventName>,
    warn: Warn,
) -> Result<Metadata, Error> {
    let page_size = u32::try_from(rustix::param::page_size()).unwrap_or(u32::MAX);
    let cpu_count = top.cpus()?.last().map_or(1, |last| last + 1);
    let word = if usize::BITS == 32 { 4 } else { 8 };
    let mut metadata = Metadata::new(ByteOrder::NATIVE, word, page_size, cpu_count);
    for (name, folder) in buffers {
        let size = folder.text("buffer_subbuf_size_kb").ok().and_then(|kb| kb.trim().parse().ok());
        metadata.buffers.push(BufferInfo {
            name: name.clone(),
            clock: writable("trace_clock", &folder.text("trace_clock")?),
            page_size: size.map_or(page_size, |kb: u32| kb.saturating_mul(1024)),
            is_text: false,
        });
    }
    let first = buffers.first().map_or(top, |(_, folder)| folder);
    metadata.page_size = metadata.buffers.first().map_or(page_size, |buffer| buffer.page_size);
    metadata.header_page = first.read("events/header_page")?;
    metadata.header_event = first.read("events/header_event")?;
    for name in top.folders("events/ftrace")? {
        metadata.ftrace_formats.push(top.read(&format!("events/ftrace/{name}/format"))?);
    }
    metadata.printk_formats = top.read("printk_formats").unwrap_or_default();
    metadata.kallsyms = kallsyms();
    let mut addresses = metadata.kallsyms.split(|byte| *byte == b'\n').rev().take(100);
    if !addresses.any(|line| line.iter().take_while(|b| **b != b' ').any(|digit| *digit != b'0')) {
        warn(
            "the kernel hides its symbols, so addresses will have no names. Record as root, with \
             the sysctl kernel.kptr_restrict below 2",
        );
        metadata.kallsyms.clear();
    }
    let uname = rustix::system::uname();
    let [system, host, release, machine] =
        [uname.sysname(), uname.nodename(), uname.release(), uname.machine()]
            .map(|part| part.to_string_lossy().into_owned());
    metadata.options.push(FileOption::uname(&system, &host, &release, &machine));
    metadata.options.push(FileOption::version(concat!("tracemill ", env!("CARGO_PKG_VERSION"))));

    let abi = Abi { order: ByteOrder::NATIVE, word: kernel_word(&metadata.header_page) };
    let probe = TypeProbe::new(abi, &release, machine);
    let (mut systems, mut needy) = (BTreeMap::<_, Vec<_>>::new(), BTreeSet::new());
    for event in events.into_iter().filter(|event| event.system != "ftrace") {
        let format = top.read(&event_file(event, "format"))?;
        needy.extend(probe.needs_types(event, &format).then_some(event.name.as_bytes()));
        systems.entry(event.system.clone()).or_default().push(format);
    }
    metadata.systems =
        systems.into_iter().map(|(name, formats)| EventSystem { name, formats }).collect();
    if buffers.iter().any(|(_, folder)| has_arguments(folder)) {
        metadata.btf = Btf::bundle(Path::new(BTF_FOLDER), |_| true).unwrap_or_default();
    } else if !needy.is_empty() {
        let modules = modules_of(&needy, &metadata.kallsyms);
        let is_needed =
            |name: &str| metadata.kallsyms.is_empty() || modules.contains(name.as_bytes());
        metadata.btf = Btf::bundle(Path::new(BTF_FOLDER), is_needed).unwrap_or_default();
    }
    Ok(metadata)
}

pub(crate) fn event_ids(metadata: &Metadata) -> Vec<u16> {
    let of_systems = metadata.systems.iter().flat_map(|system| &system.formats);
    let formats = metadata.ftrace_formats.iter().chain(of_systems);
    formats.filter_map(|format| name_and_id(format).1?.try_into().ok()).collect()
}

pub(crate) fn kallsyms() -> Vec<u8> {
    fs::read("/proc/kallsyms").unwrap_or_default()
}

/// A 32-bit recorder may run on a 64-bit kernel.
pub(crate) fn kernel_word(header_page: &[u8]) -> IntType {
    let text = String::from_utf8_lossy(header_page);
    let is_narrow = text.lines().any(|line| line.contains("commit;") && line.contains("size:4;"));
    if is_narrow { IntType::U32 } else { IntType::U64 }
}

/// Whether a tracer records its functions' arguments, which print by their types.
fn has_arguments(buffer: &Tracefs) -> bool {
    match buffer.text("current_tracer").unwrap_or_default().trim() {
        "function" => buffer.is_on("options/func-args"),
        "function_graph" => buffer.is_on("options/funcgraph-args"),
        _ => false,
    }
}

/// Compiles formats with no BTF, to see which miss it.
struct TypeProbe {
    abi: Abi,
    release: Option<Release>,
    machine: String,
}

impl TypeProbe {
    fn new(abi: Abi, release: &str, machine: String) -> Self {
        Self { abi, release: Release::parse(release), machine }
    }

    fn needs_types(&self, event: &EventName, format: &[u8]) -> bool {
        let has_asked = Arc::new(AtomicBool::new(false));
        let flag = has_asked.clone();
        let btf = lazy(move || {
            flag.store(true, Ordering::Relaxed);
            None
        });
        let (release, machine) = (self.release, Some(self.machine.clone()));
        let kernel = Arc::new(Kernel { btf, release, machine, ..Kernel::new(self.abi) });
        understanding(&Format::parse(&event.system, format), &kernel);
        has_asked.load(Ordering::Relaxed)
    }
}

/// The modules that define these events. Each tracepoint has a function named after it.
fn modules_of<'a>(events: &BTreeSet<&[u8]>, kallsyms: &'a [u8]) -> BTreeSet<&'a [u8]> {
    const PREFIX: &[u8] = b" __traceiter_";
    let modules = memchr::memmem::find_iter(kallsyms, PREFIX).filter_map(|at| {
        let line = kallsyms[at + PREFIX.len()..].split(|byte| *byte == b'\n').next()?;
        let (event, module) = line.split_at(memchr::memchr(b'\t', line)?);
        events.contains(event).then_some(module.strip_prefix(b"\t[")?.strip_suffix(b"]")?)
    });
    modules.collect()
}

/// The distance from a buffer's clock to the time of day, by the quickest of a few readings.
pub(crate) fn date(buffer: &Tracefs, clock: &str) -> Result<FileOption, Error> {
    let now = || SystemTime::now().duration_since(UNIX_EPOCH).unwrap_or_default().as_nanos();
    let readings = (0..8).filter(|_| is_time_clock(clock)).filter_map(|_| {
        let (before, stats, after) = (now(), Stats::read(buffer, 0).ok()?, now());
        let offset = before.midpoint(after).cast_signed() - i128::from(stats.now?);
        Some((after.abs_diff(before), i64::try_from(offset / 1000).ok()?))
    });
    let best = readings.min().map(|(_, offset)| FileOption::date(offset));
    best.ok_or_else(|| Error::new(format!("--date needs a clock that tells time, not {clock}")))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_formats_with_unresolved_names_need_types() {
        let probe = TypeProbe::new(
            Abi { order: ByteOrder::NATIVE, word: IntType::U64 },
            "6.1",
            "x86_64".into(),
        );
        let needs = |argument: &str| {
            let field = "\tfield:u32 x;\toffset:8;\tsize:4;\tsigned:0;";
            let text =
                format!("name: e\nID: 1\nformat:\n{field}\n\nprint fmt: \"%d\", {argument}\n");
            probe.needs_types(&EventName { system: "s".into(), name: "e".into() }, text.as_bytes())
        };
        assert_eq!([needs("REC->x + 1"), needs("REC->x == SOME_ENUM")], [false, true]);
    }

    #[test]
    fn an_event_leads_to_its_module() {
        let symbols = b"1 T __traceiter_a\n2 t __traceiter_b\t[kvm]\n3 t __traceiter_bc\t[xfs]\n";
        let modules = modules_of(&[&b"a"[..], b"b"].into(), symbols);
        assert_eq!(modules, [&b"kvm"[..]].into());
    }
}
