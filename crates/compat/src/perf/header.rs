//! The text of `--header`: what a recording says about its machine and itself.

use std::path::Path;
use std::time::SystemTime;

use jiff::Timestamp;
use jiff::tz::TimeZone;
use tracemill_model::{Text, until_nul};
use tracemill_perf::{Attr, Bytes, PerfData, feature};

use super::attr_text;
use super::names::event_names;

/// From number 1 on.
const FEATURES: &str = "TRACING_DATA BUILD_ID HOSTNAME OSRELEASE VERSION ARCH NRCPUS CPUDESC CPUID \
    TOTAL_MEM CMDLINE EVENT_DESC CPU_TOPOLOGY NUMA_TOPOLOGY BRANCH_STACK PMU_MAPPINGS GROUP_DESC \
    AUXTRACE STAT CACHE SAMPLE_TIME MEM_TOPOLOGY CLOCKID DIR_FORMAT BPF_PROG_INFO BPF_BTF COMPRESSED \
    CPU_PMU_CAPS CLOCK_DATA HYBRID_TOPOLOGY PMU_CAPS CPU_DOMAIN_INFO E_MACHINE CLN_SIZE";
const BILLION: u64 = 1_000_000_000;

/// `path` is the recording's, whose time of change counts as the time of capture.
pub(super) fn write(trace: &PerfData, path: &Path, out: &mut Text) {
    let description = trace.description();
    let header = &description.header;
    let data = match header.data.start {
        _ if header.is_pipe => 0..0,
        start if header.is_unfinished && header.features.is_empty() => start..start,
        _ => header.data.clone(),
    };
    let file = trace.inputs().first().map(|input| input.name()).filter(|_| path.is_dir());
    let changed = file.map_or(path, Path::new).metadata().and_then(|file| file.modified());
    let changed = Timestamp::try_from(changed.unwrap_or_else(|_| SystemTime::now()));
    let captured = TimeZone::system().to_datetime(changed.unwrap_or_default());
    writeln!(out, "# ========\n# captured on    : {}", captured.strftime("%a %b %e %T %Y"));
    writeln!(out, "# header version : 1\n# data offset    : {}", data.start);
    writeln!(out, "# data size      : {}\n# feat offset    : {}", data.end - data.start, data.end);
    if header.is_pipe {
        out.extend(b"# ========\n#\n");
    }
    let features = || (1..).zip(FEATURES.split_whitespace());
    for (number, name) in features() {
        // An empty section in a pipe marks the end of them.
        let section = description.feature(number);
        if let Some(section) = section.filter(|it| !header.is_pipe || !it.rest.is_empty()) {
            let start = out.as_bytes().len();
            if write_feature(trace, name, section, out).is_none() {
                out.truncate(start);
            }
        }
    }
    if !header.is_pipe {
        out.extend(b"# missing features: ");
        for (_, name) in features().filter(|(number, _)| !header.features.contains(number)) {
            write!(out, "{name} ");
        }
        out.extend(b"\n# ========\n#\n");
    }
}

/// `None` if the section is too short.
fn write_feature(trace: &PerfData, name: &str, mut section: Bytes, out: &mut Text) -> Option<()> {
    let mut string = |label| {
        let text = if section.rest.is_empty() { String::new() } else { section.string()? };
        writeln!(out, "# {label} : {text}");
        Some(())
    };
    match name {
        "HOSTNAME" => string("hostname")?,
        "OSRELEASE" => string("os release")?,
        "VERSION" => string("perf version")?,
        "ARCH" => string("arch")?,
        "CPUDESC" => string("cpudesc")?,
        "CPUID" => string("cpuid")?,
        "NRCPUS" => {
            let (available, online) = (section.u32()?, section.u32()?);
            writeln!(out, "# nrcpus online : {online}\n# nrcpus avail : {available}");
        }
        "TOTAL_MEM" => writeln!(out, "# total memory : {} kB", section.u64()?),
        "CMDLINE" => {
            out.extend(b"# cmdline : ");
            for word in trace.description().command_line()? {
                write!(out, "{} ", word.replace('\'', "\\'"));
            }
            out.push(b'\n');
        }
        "EVENT_DESC" => write_events(section, out)?,
        "CPU_TOPOLOGY" | "NUMA_TOPOLOGY" | "CACHE" | "MEM_TOPOLOGY" | "HYBRID_TOPOLOGY"
        | "CPU_DOMAIN_INFO" => writeln!(out, "# {name} info available, use -I to display"),
        "BRANCH_STACK" => out.extend(b"# contains samples with branch stack\n"),
        "AUXTRACE" => out.extend(b"# contains AUX area data (e.g. instruction trace)\n"),
        "STAT" => out.extend(b"# contains stat data\n"),
        "PMU_MAPPINGS" => {
            let mappings = list(&mut section, |section| {
                let kind = section.u32()?;
                Some(format!("{} = {kind}", section.string()?))
            });
            writeln!(out, "# pmu mappings: {}", mappings?);
        }
        "GROUP_DESC" => {
            let names = event_names(trace);
            for Group { name, members } in groups(trace) {
                let members = names.get(members)?.join(",");
                writeln!(out, "# group: {}{{{members}}}", name.unwrap_or_default());
            }
        }
        "SAMPLE_TIME" => {
            let (first, last) = (section.u64()?, section.u64()?);
            for (which, time) in [("first", first), ("last", last)] {
                let (seconds, micros) = (time / BILLION, time % BILLION / 1000);
                writeln!(out, "# time of {which} sample : {seconds}.{micros:06}");
            }
            writeln!(out, "# sample duration : {:10.3} ms", last.wrapping_sub(first) as f64 / 1e6);
        }
        "CLOCKID" => {
            writeln!(out, "# clockid frequency: {} MHz", section.u64()?.wrapping_mul(1000));
        }
        "DIR_FORMAT" => writeln!(out, "# directory data version : {}", section.u64()?),
        "BPF_PROG_INFO" => match section.u32()? {
            0 => out.extend(b"# bpf_prog_info empty\n"),
            count => (0..count).try_for_each(|_| write_bpf_program(&mut section, out))?,
        },
        "BPF_BTF" => match section.u32()? {
            0 => out.extend(b"# btf info empty\n"),
            count => (0..count).try_for_each(|_| {
                let (id, size) = (section.u32()?, section.u32()?);
                writeln!(out, "# btf info of id {id}");
                section.take(size.into()).map(drop)
            })?,
        },
        "COMPRESSED" => {
            let (_version, kind) = (section.u32()?, section.u32()?);
            let kind = if kind == 1 { "Zstd" } else { "Unknown" };
            let (level, ratio) = (section.i32()?, section.i32()?);
            writeln!(out, "# compressed : {kind}, level = {level}, ratio = {ratio}");
        }
        "CPU_PMU_CAPS" => writeln!(out, "# cpu pmu capabilities: {}", capabilities(&mut section)?),
        "PMU_CAPS" => {
            for _ in 0..section.u32()? {
                let capabilities = capabilities(&mut section)?;
                writeln!(out, "# {} pmu capabilities: {capabilities}", section.string()?);
            }
        }
        "CLOCK_DATA" => write_clock(section, out)?,
        "E_MACHINE" => {
            writeln!(out, "# e_machine : {}\n#   e_flags : {}", section.u32()?, section.u32()?);
        }
        "CLN_SIZE" => writeln!(out, "# cacheline size: {}", section.u32()?),
        _ => {}
    }
    Some(())
}

/// A count, and then that many items.
fn list(section: &mut Bytes, item: impl Fn(&mut Bytes) -> Option<String>) -> Option<String> {
    let items: Vec<_> = (0..section.u32()?).map(|_| item(section)).collect::<Option<_>>()?;
    Some(if items.is_empty() { "not available".to_owned() } else { items.join(", ") })
}

fn capabilities(section: &mut Bytes) -> Option<String> {
    list(section, |section| Some(format!("{}={}", section.string()?, section.string()?)))
}

fn write_events(mut section: Bytes, out: &mut Text) -> Option<()> {
    let (count, size) = (section.u32()?, section.u32()?);
    for _ in 0..count {
        let attr = Attr::parse(section.take(size.into())?, section.order, Vec::new());
        let (id_count, name) = (section.u32()?, section.string()?);
        write!(out, "# event : name = {name}, ");
        let ids: Vec<_> = section.words(id_count.into())?.u64s().map(|id| id.to_string()).collect();
        if !ids.is_empty() {
            write!(out, ", id = {{ {} }}", ids.join(", "));
        }
        for (name, value) in attr_text::fields(&attr, section.order) {
            write!(out, ", {name} = {value}");
        }
        out.push(b'\n');
    }
    Some(())
}

fn write_clock(mut section: Bytes, out: &mut Text) -> Option<()> {
    let (_version, id) = (section.u32()?, section.u32()?);
    let (wall, clock) = (section.u64()?, section.u64()?);
    let name = match id {
        0 => "realtime",
        1 => "monotonic",
        4 => "monotonic_raw",
        7 => "boottime",
        11 => "tai",
        _ => "(not found)",
    };
    let date = TimeZone::system().to_datetime(Timestamp::from_nanosecond(wall.into()).ok()?);
    let micros = wall % BILLION / 1000;
    writeln!(out, "# clockid: {name} ({id})");
    write!(out, "# reference time: {}.{micros:06} = ", date.strftime("%F %T"));
    write!(out, "{}.{micros:06} (TOD) = ", wall / BILLION);
    writeln!(out, "{}.{:09} ({name})", clock / BILLION, clock % BILLION);
    Some(())
}

/// A `bpf_prog_info`, whose pointers are offsets in the data that follows it.
fn write_bpf_program(section: &mut Bytes, out: &mut Text) -> Option<()> {
    let (info_size, data_size, _arrays) = (section.u32()?, section.u32()?, section.u64()?);
    let (info, data) = (section.take(info_size.into())?, section.take(data_size.into())?);
    let order = section.order;
    let field = |offset: usize| Bytes::new(info.get(offset..).unwrap_or_default(), order);
    let array = |pointer| {
        let mut array = Bytes::new(data, order);
        array.take(field(pointer).u64()?).map(|_| array)
    };
    let (id, name, count) = (field(4).u32()?, field(64).take(16)?, field(104).u32()?);
    let (mut addresses, mut sizes, mut tags) = (array(112)?, array(120)?, array(184)?);
    write!(out, "# bpf_prog_info {id}:{}", if count == 1 { ' ' } else { '\n' });
    for index in 0..count {
        if count > 1 {
            write!(out, "# \tsub_prog {index}: ");
        }
        out.extend(b"bpf_prog_");
        tags.take(8)?.iter().for_each(|byte| write!(out, "{byte:02x}"));
        let name = if count == 1 { until_nul(name) } else { b"F" };
        if !name.is_empty() {
            out.push(b'_');
            out.extend(name);
        }
        writeln!(out, " addr {:#x} size {}", addresses.u64()?, sizes.u32()?);
    }
    Some(())
}

/// Events that were counted together.
pub(super) struct Group {
    pub name: Option<String>,
    /// The indices of their attributes. The first is the leader.
    pub members: std::ops::Range<usize>,
}

/// In order, and each within the recording's events.
pub(super) fn groups(trace: &PerfData) -> Vec<Group> {
    let description = trace.description();
    let Some(mut section) = description.feature(feature::GROUP_DESC) else { return Vec::new() };
    let (count, mut end) = (section.u32().unwrap_or(0), 0);
    let next = |_| {
        let name = Some(section.string()?).filter(|name| name != "{anon_group}");
        let (leader, size) = (section.u32()? as usize, section.u32()? as usize);
        let previous_end = std::mem::replace(&mut end, leader.checked_add(size)?);
        (previous_end <= leader && size > 0 && end <= description.attrs.len())
            .then_some(Group { name, members: leader..end })
    };
    (0..count).map_while(next).collect()
}
