//! Makes a recording's description one that perf takes: it gives up at the first flaw.

use std::collections::BTreeMap;

use tracemill_model::{ByteOrder, Source};

use crate::tracing_data::{MAGIC, STAND_INS, TracingData};
use crate::write::{Encoder, Outline, event_descriptions};
use crate::{Attr, Bytes, Description, PerfData, StoredSample, feature};

/// How the feature sections begin that only perf reads: `s` is a string, `4` and `8` are numbers of
/// that many bytes, and brackets hold what is repeated as often as a count before it says.
const SHAPES: [(u64, &str); 15] = [
    (feature::NRCPUS, "44"),
    (feature::CPUDESC, "s"),
    (9, "s"),
    (feature::TOTAL_MEM, "8"),
    (feature::CMDLINE, "[s]"),
    (CPU_TOPOLOGY, "[s][s]"),
    (14, "[488s]"),
    (16, "[4s]"),
    (feature::GROUP_DESC, "[s44]"),
    (20, "4[4444sss]"),
    (feature::SAMPLE_TIME, "88"),
    (28, "[ss]"),
    (feature::CLOCK_DATA, "4488"),
    (30, "[ss]"),
    (31, "[[ss]s]"),
];
// These have an entry for each CPU.
const CPU_TOPOLOGY: u64 = 13;
const CPU_DOMAINS: u64 = 32;
/// Linux supports no more.
const MOST_CPUS: i32 = 8192;

/// What the records that were written have shown.
pub(super) struct Seen {
    last_cpu: i32,
    times: Option<[u64; 2]>,
    /// For each attribute.
    least_raw_sizes: Vec<Option<usize>>,
}

impl Seen {
    pub fn new(attrs: usize) -> Self {
        Self { last_cpu: 0, times: None, least_raw_sizes: vec![None; attrs] }
    }

    pub fn cpu(&mut self, cpu: i32) {
        if cpu < MOST_CPUS {
            self.last_cpu = self.last_cpu.max(cpu);
        }
    }

    pub fn sample(&mut self, attr: usize, sample: &StoredSample<'_>) {
        self.cpu(sample.id.cpu);
        let [first, last] = self.times.get_or_insert([sample.id.time; 2]);
        (*first, *last) = (sample.id.time.min(*first), sample.id.time.max(*last));
        let least = self.least_raw_sizes[attr].get_or_insert(usize::MAX);
        *least = sample.raw.len().min(*least);
    }
}

/// Returns a warning for each loss.
pub(super) fn outline(trace: &PerfData, seen: &Seen, outline: &mut Outline) -> Vec<String> {
    let (Outline { order, attrs, features, .. }, mut warnings) = (outline, Vec::new());
    for (number, shape) in SHAPES {
        if let Some(section) = features.get(&number).filter(|section| !section.is_empty())
            && pass(shape.as_bytes(), &mut Bytes::new(section, *order)).is_none()
        {
            features.remove(&number);
            warnings.push(format!("feature section {number} is damaged, and is left out"));
        }
    }
    // Its layout differs between releases, so damage cannot be told. Samples do not need it.
    if seen.times.is_some() {
        features.remove(&CPU_DOMAINS);
    }
    // perf complains of a file without this, but not of a pipe.
    let Description { header, faults, .. } = trace.description();
    let has_changed =
        header.is_pipe || header.data.end > trace.inputs()[0].size() || !faults.is_empty();
    if !features.contains_key(&feature::NRCPUS) && (has_changed || !warnings.is_empty()) {
        let cpus = seen.last_cpu.cast_unsigned() + 1;
        features.insert(feature::NRCPUS, Encoder::new(*order).u32(cpus).u32(cpus).bytes);
        features.retain(|number, _| ![CPU_TOPOLOGY, CPU_DOMAINS].contains(number));
    }
    if let Some(section) = features.get_mut(&feature::SAMPLE_TIME) {
        *section = Encoder::new(*order).u64s(&seen.times.unwrap_or_default()).bytes;
    }
    let stored = trace.description().features.get(&feature::TRACING_DATA);
    let data = stored.map(|bytes| TracingData::parse(bytes)).unwrap_or_default();
    let lacks_format =
        |attr: &Attr| attr.kind == Attr::TRACEPOINT && !data.formats.contains_key(&attr.config);
    let lost = attrs.iter().zip(&seen.least_raw_sizes).filter(|(attr, _)| lacks_format(attr));
    let lost: BTreeMap<_, _> = lost.map(|(attr, size)| (attr.config, size.unwrap_or(0))).collect();
    if !lost.is_empty() || stored.is_some() && !data.is_whole {
        features.insert(feature::TRACING_DATA, tracing_data(&data, &lost, *order));
    }
    if !lost.is_empty() {
        // perf would name them after the formats that stand in.
        for (attr, name) in attrs.iter_mut().zip(trace.event_names()) {
            attr.name.get_or_insert_with(|| name.to_string());
        }
        features.insert(feature::EVENT_DESC, event_descriptions(attrs, *order));
        let ids: Vec<_> = lost.keys().map(u64::to_string).collect();
        warnings.push(format!(
            "tracepoints whose formats are lost are shown as bytes: {}. Until the recorded machine \
            boots again, /sys/kernel/tracing/events/*/*/id there says which they are",
            ids.join(", ")
        ));
    }
    warnings
}

/// Takes what `shape` describes from `bytes`, up to a closing bracket. Returns the rest of the shape.
fn pass<'s>(mut shape: &'s [u8], bytes: &mut Bytes<'_>) -> Option<&'s [u8]> {
    while let [code, rest @ ..] = shape {
        shape = rest;
        match code {
            b']' => break,
            b'[' => {
                (0..bytes.u32()?).try_for_each(|_| pass(rest, bytes).map(drop))?;
                // Counts of zero pass over the shape, whatever the data holds.
                shape = pass(rest, &mut Bytes::new(&[0; 64], bytes.order))?;
            }
            b's' => _ = bytes.string()?,
            digit => _ = bytes.take((digit - b'0').into())?,
        }
    }
    Some(shape)
}

/// What is left of `data`, and for each id in `lost` a format that shows so many bytes.
fn tracing_data(data: &TracingData<'_>, lost: &BTreeMap<u64, usize>, order: ByteOrder) -> Vec<u8> {
    const PAGE_SIZE: u32 = 4096;
    let (order, word) = data.abi.map_or((order, 8), |abi| (abi.order, abi.word.size()));
    let field = |name: &str, offset: u8, size: usize| {
        format!("\tfield:{name};\toffset:{offset};\tsize:{size};\tsigned:0;\n")
    };
    let page = field("u64 timestamp", 0, 8) + &field("local_t commit", 8, word.into());
    let stand_in = |(id, size): (&u64, &usize)| {
        let common = field("unsigned short common_type", 0, 2) + &field("int common_pid", 4, 4);
        let bytes = field(&format!("u8 bytes[{size}]"), 0, *size);
        let print = format!("print fmt: \"bytes=%s\", __print_hex_str(REC->bytes, {size})");
        format!("name: id{id}\nID: {id}\nformat:\n{common}\n{bytes}\n{print}\n").into_bytes()
    };
    let mut systems = BTreeMap::<&str, Vec<Vec<u8>>>::new();
    for (system, text) in data.formats.values().map(|file| &**file) {
        systems.entry(system).or_default().push(text.clone());
    }
    systems.insert(STAND_INS, lost.iter().map(stand_in).collect());
    let sized = |out: Encoder, text: &[u8]| out.u64s(&[text.len() as u64]).raw(text);
    let out = Encoder::new(order).raw(MAGIC).raw(b"0.5\0");
    let out = out.raw(&[(order == ByteOrder::Big).into(), word]).u32(PAGE_SIZE);
    let out = sized(out.raw(b"header_page\0"), page.as_bytes());
    let mut out = sized(out.raw(b"header_event\0"), b"").count(0).count(systems.len());
    for (system, formats) in systems {
        out = out.raw(system.as_bytes()).raw(&[0]).count(formats.len());
        out = formats.iter().fold(out, |out, text| sized(out, text));
    }
    [data.kallsyms, data.printk]
        .iter()
        .fold(out, |out, table| out.count(table.len()).raw(table))
        .bytes
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_section_must_hold_all_that_its_counts_say() {
        let new = || Encoder::new(ByteOrder::Big);
        let section =
            new().count(2).count(0).string("a").count(1).string("b").string("c").string("d");
        let fits = |bytes| pass(b"[[ss]s]", &mut Bytes::new(bytes, ByteOrder::Big)).is_some();
        assert!(fits(&section.bytes));
        assert!((0..section.bytes.len()).all(|len| !fits(&section.bytes[..len])));
    }
}
