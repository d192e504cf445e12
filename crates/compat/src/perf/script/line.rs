//! The text of one sample.

use std::sync::{Mutex, PoisonError};
use std::thread::{self, ThreadId};

use rustc_hash::FxHashMap;
use tracemill_engine::{Batch, Event, Item, PerType, Renderer, Timeline};
use tracemill_model::{Piece, Scratch, Text, TypeId};
use tracemill_perf::record::{self, Record, misc};
use tracemill_perf::{Attr, Layout, Sample, Slot, feature, sample_bit};

use super::fields::{self as field, Class, Fields};
use super::frame_cache::{FrameCache, write_address};
use super::head::{Head, Start};
use super::places::as_known;
use super::registers::Registers;
use super::sequence::{Note, cpu_of};
use super::{Script, bpf_output, branches, data_source, side_band};
use crate::trace_cmd::Message;

const BEFORE_IP: Fields = Fields::of([
    field::ADDR,
    field::DATA_SRC,
    field::WEIGHT,
    field::INS_LAT,
    field::RETIRE_LAT,
    field::CGROUP,
]);
const BRANCHES: Fields = Fields::of([field::BRSTACK, field::BRSTACKSYM, field::BRSTACKOFF]);
const AFTER_IP: Fields = Fields::of([
    field::IREGS,
    field::UREGS,
    BRANCHES,
    field::BPF_OUTPUT,
    field::PHYS_ADDR,
    field::DATA_PAGE_SIZE,
    field::CODE_PAGE_SIZE,
]);
const PAGE_FAULTS: [u64; 3] = [2, 5, 6];
const BPF_OUTPUT: u64 = 10;
const BRANCH_INSTRUCTIONS: u64 = 4;
/// Only what is decoded from a hardware trace has flags.
const NO_FLAGS: [u8; 24] = [b' '; 24];

pub(super) struct Lines<'a> {
    script: &'a Script<'a>,
    head: Head<'a>,
    timeline: &'a Timeline,
    /// `None` for records that are not samples.
    types: PerType<Option<Columns<'a>>>,
    name_width: usize,
    registers: Registers,
    /// Each worker takes one for a batch.
    caches: Mutex<FxHashMap<ThreadId, FrameCache>>,
    is_terminal: bool,
}

/// How the samples of one event are written.
struct Columns<'a> {
    attr: &'a Attr,
    layout: &'a Layout,
    fields: Fields,
    label: Piece<64>,
    message: Option<Message>,
    has_chain: bool,
    /// Each sample is a branch, from its ip to its address.
    is_branch: bool,
}

impl<'a> Lines<'a> {
    pub fn new(
        script: &'a Script<'a>,
        head: Head<'a>,
        timeline: &'a Timeline,
        is_terminal: bool,
    ) -> Self {
        let machine = script.trace.description().text(feature::ARCH).unwrap_or_default();
        Self {
            script,
            head,
            timeline,
            types: PerType::new(timeline),
            name_width: script.names.iter().map(String::len).max().unwrap_or(0),
            registers: Registers::of(&machine),
            caches: Mutex::default(),
            is_terminal,
        }
    }

    fn columns(&self, id: TypeId) -> Option<Columns<'a>> {
        let Script { trace, names, flags, .. } = self.script;
        let (attr, name) = (trace.description().attrs.get(id.index())?, &names[id.index()]);
        let request = self.script.request(attr);
        let mut fields = request.fields;
        let is_branch = Class::of(attr) == Class::Hardware
            && attr.config & BRANCH_INSTRUCTIONS != 0
            && attr.sample_period == 1;
        if is_branch && attr.has(sample_bit::ADDR) && !request.is_changed {
            fields = fields.with(field::ADDR);
        }
        if (attr.kind, attr.config) != (Attr::SOFTWARE, BPF_OUTPUT) || name == "offcpu-time" {
            fields = fields.without(field::BPF_OUTPUT);
        }
        if !attr.has(sample_bit::RAW) {
            fields = fields.without(field::TRACE);
        }
        let mut label = Text::default();
        if fields.has(field::EVENT) {
            write!(label, "{name}: ");
            label.align_right(0, self.name_width + 2);
        }
        if fields.has(field::FLAGS) {
            label.extend(&NO_FLAGS);
        }
        let format = fields.has(field::TRACE).then(|| trace.format(id.index())).flatten();
        Some(Columns {
            attr,
            layout: trace.layout(id),
            fields,
            label: Piece::sized(label.as_bytes()),
            message: format.map(|format| Message::new(&format, trace.kernel())),
            has_chain: fields.has(field::IP)
                && attr.has(sample_bit::CALLCHAIN)
                && !flags.hide_call_graph,
            is_branch,
        })
    }

    #[inline(always)]
    fn write_sample(
        &self,
        event: &Event<'_>,
        note: &Note,
        columns: &Columns<'_>,
        cache: &mut FrameCache,
        scratch: &mut Scratch,
        out: &mut Text,
    ) {
        let (sample, fields) =
            (Sample { layout: columns.layout, payload: event.payload }, columns.fields);
        let start = Start {
            fields,
            pads_comm: !columns.has_chain,
            kind: record::SAMPLE,
            cpu: sample.cpu(),
            shown_time: note.time,
        };
        self.head.write(event, sample, start, out);
        if fields.has(field::PERIOD) {
            let mut room = out.room();
            room.decimal_right(sample.period(), 10);
            room.push(b' ');
        }
        out.put(&columns.label);
        if columns.is_branch {
            return self.write_branch(sample, columns, cache, out);
        }
        if fields.has(field::TRACE) {
            let start = out.len();
            let written = match &columns.message {
                Some(message) if !note.skips_plugin => message.write(sample.data(), scratch, out),
                _ => self.write_without_plugins(sample, scratch, out),
            };
            if written.is_none() {
                // The native message has the bytes, or says what the event lacks.
                out.truncate(start);
                self.timeline.event_type(event.type_id).message.write(event.payload, scratch, out);
            }
        }
        if fields.has(BEFORE_IP) {
            self.write_before_ip(sample, note, columns, out);
        }
        if fields.has(field::IP) {
            self.write_ip(sample, fields, columns.has_chain, cache, out);
        }
        if fields.has(AFTER_IP) {
            self.write_after_ip(sample, columns, out);
        }
    }

    #[cold]
    fn write_without_plugins(
        &self,
        sample: Sample<'_>,
        scratch: &mut Scratch,
        out: &mut Text,
    ) -> Option<()> {
        let trace = self.script.trace;
        let message = Message::without_plugins(&trace.format(sample.attr_index())?, trace.kernel());
        message.write(sample.data(), scratch, out)
    }

    #[inline(never)]
    fn write_ip(
        &self,
        sample: Sample<'_>,
        fields: Fields,
        has_chain: bool,
        cache: &mut FrameCache,
        out: &mut Text,
    ) {
        let Script { places, trace, flags, .. } = self.script;
        let has_forgotten = self.script.has_forgotten_mappings(sample);
        if !has_chain {
            cache.write(places, as_known(sample.ip(), has_forgotten), fields, false, out);
            return;
        }
        out.push(b'\n');
        let start = out.len();
        for frame in sample.frames().take(flags.max_stack) {
            // perf takes a chain with any other mode for a corrupt one.
            if !matches!(frame.mode, misc::KERNEL | misc::USER | misc::HYPERVISOR) {
                out.truncate(start);
                break;
            } else if cache.write(places, as_known(frame, has_forgotten), fields, true, out) {
                return;
            }
        }
        if !has_forgotten && !sample.list(Slot::UserStack).rest.is_empty() {
            let mut has_stopped = false;
            trace.unwind(sample, flags.max_stack, &mut |frame| {
                has_stopped = has_stopped || cache.write(places, frame, fields, true, out);
            });
        }
    }

    #[inline(never)]
    fn write_branch(
        &self,
        sample: Sample<'_>,
        columns: &Columns<'_>,
        cache: &mut FrameCache,
        out: &mut Text,
    ) {
        let Columns { fields, has_chain, .. } = *columns;
        if fields.has(field::IP) {
            let own = if has_chain { fields } else { fields.without(field::SRCLINE) };
            self.write_ip(sample, own, has_chain, cache, out);
        }
        if fields.has(field::ADDR) {
            out.extend(b" => ");
            self.write_data_address(sample, columns, out);
        }
        if !has_chain {
            self.script.places.write_source(sample.ip(), fields, out);
        }
    }

    fn write_data_address(&self, sample: Sample<'_>, columns: &Columns<'_>, out: &mut Text) {
        let (address, attr) = (sample.address().unwrap_or_default(), columns.attr);
        write_address(address.address, &mut out.room());
        if columns.is_branch || attr.kind == Attr::SOFTWARE && PAGE_FAULTS.contains(&attr.config) {
            let address = as_known(address, self.script.has_forgotten_mappings(sample));
            self.script.places.write_names(address, columns.fields, out);
        }
    }

    #[inline(never)]
    fn write_before_ip(
        &self,
        sample: Sample<'_>,
        note: &Note,
        columns: &Columns<'_>,
        out: &mut Text,
    ) {
        let fields = columns.fields;
        if fields.has(field::ADDR) {
            self.write_data_address(sample, columns, out);
        }
        if fields.has(field::DATA_SRC) {
            let start = out.len();
            data_source::write(sample.number(Slot::DataSource).unwrap_or(0), out);
            out.align_left(start, note.data_source_width.into());
        }
        let weights = match sample.number(Slot::Weight).unwrap_or(0) {
            all if columns.attr.has(sample_bit::WEIGHT_STRUCT) => {
                [all & 0xffff_ffff, all >> 32 & 0xffff, all >> 48]
            }
            weight => [weight, 0, 0],
        };
        for (field, weight) in
            [field::WEIGHT, field::INS_LAT, field::RETIRE_LAT].into_iter().zip(weights)
        {
            if fields.has(field) {
                out.room().decimal_right(weight, 16);
            }
        }
        if fields.has(field::CGROUP) {
            out.push(b' ');
            if note.has_cgroup {
                self.script.cgroups.with_path(sample, |path| out.extend(path));
            } else {
                out.extend(b"unknown");
            }
        }
    }

    #[inline(never)]
    fn write_after_ip(&self, sample: Sample<'_>, columns: &Columns<'_>, out: &mut Text) {
        let Columns { fields, attr, .. } = *columns;
        let number = |slot| sample.number(slot).unwrap_or(0);
        for (field, abi, values, mask) in [
            (field::IREGS, Slot::InterruptAbi, Slot::InterruptRegisters, attr.interrupt_registers),
            (field::UREGS, Slot::UserAbi, Slot::UserRegisters, attr.user_registers),
        ] {
            if fields.has(field) {
                self.registers.write(number(abi), mask, sample.list(values).u64s(), out);
            }
        }
        if fields.has(BRANCHES) {
            branches::write(self.script, sample, fields, out);
        }
        if fields.has(field::BPF_OUTPUT) {
            bpf_output::write(sample.data(), out);
        }
        if fields.has(field::PHYS_ADDR) {
            write_address(number(Slot::PhysicalAddress), &mut out.room());
        }
        for (field, slot) in [
            (field::DATA_PAGE_SIZE, Slot::DataPageSize),
            (field::CODE_PAGE_SIZE, Slot::CodePageSize),
        ] {
            if fields.has(field) {
                data_source::write_page_size(number(slot), out);
            }
        }
    }

    #[inline(never)]
    fn write_record(&self, event: &Event<'_>, note: &Note, out: &mut Text) {
        let (trace, description) = (self.script.trace, self.script.trace.description());
        let sample = Sample { layout: trace.layout(event.type_id), payload: event.payload };
        let Some(record) = Record::first(sample.data(), description.header.order) else { return };
        let attr = &description.attrs[sample.attr_index()];
        let fields = self.script.request(attr).fields;
        let start = Start {
            fields,
            pads_comm: !fields.has(field::IP)
                || !attr.has(sample_bit::CALLCHAIN)
                || self.script.flags.hide_call_graph,
            kind: record.kind,
            cpu: cpu_of(sample, attr),
            shown_time: note.time,
        };
        self.head.write(event, sample, start, out);
        side_band::write(&record, out);
    }
}

impl Renderer<Note> for Lines<'_> {
    fn render(&self, batch: &Batch<Note>, scratch: &mut Scratch, out: &mut Text) {
        let caches = || self.caches.lock().unwrap_or_else(PoisonError::into_inner);
        let thread = thread::current().id();
        let mut cache = caches().remove(&thread).unwrap_or_default();
        for (item, note) in batch.items() {
            let Item::Event(event) = item else { continue };
            match self.types.get(event.type_id, || self.columns(event.type_id)) {
                Some(columns) => self.write_sample(&event, note, columns, &mut cache, scratch, out),
                None => self.write_record(&event, note, out),
            }
            out.push(b'\n');
        }
        caches().insert(thread, cache);
        if self.is_terminal {
            out.make_printable(0, b"\n");
        }
    }
}
