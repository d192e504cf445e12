//! A recording's event types: one for each attribute, and then one for each kind of side-band record.

use std::sync::{Arc, OnceLock};

use tracemill_model::{
    Context, EventName, EventType, Extent, Field, FieldKind, IntType, Message, Naming, Role,
    Scratch, Shortfall, Text, TypeId,
};
use tracemill_symbols::{Architecture, Binaries};
use tracemill_tracefmt::{
    Format, Kernel, event_type, field_list, name_and_id, undescribed_message,
};

use crate::fields::{self, field, in_payload, int};
use crate::stack::SampleStack;
use crate::tracing_data::{FormatFile, TracingData};
use crate::{
    Attr, Description, Layout, Sample, feature, payload, sample_bit, side_band, simpleperf,
};

/// What the events of a type are.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Subject {
    /// Samples of the attribute with this index.
    Samples(usize),
    /// Records of this type.
    SideBand(u32),
}

pub(crate) struct Catalog {
    pub names: Vec<EventName>,
    pub kernel: Arc<Kernel>,
    /// For each attribute.
    pub stacks: Vec<SampleStack>,
    pub side_band_layout: Layout,
    /// For each attribute.
    formats: Vec<Option<Arc<FormatFile>>>,
    types: Vec<OnceLock<EventType>>,
}

impl Catalog {
    pub fn new(
        description: &Description,
        tracing: &TracingData<'_>,
        kernel: Kernel,
        binaries: &Arc<Binaries>,
    ) -> Self {
        let attrs = &description.attrs;
        let format = |attr: &Attr| {
            tracing.formats.get(&attr.config).filter(|_| attr.kind == Attr::TRACEPOINT).cloned()
        };
        let formats: Vec<_> = attrs.iter().map(format).collect();
        let own_names = description.features.get(&simpleperf::META_INFO);
        let own_names = own_names
            .and_then(|section| simpleperf::meta_value(section, "event_type_info"))
            .unwrap_or_default();
        let names = attrs
            .iter()
            .zip(&formats)
            .map(|(attr, format)| name(attr, format.as_deref(), &own_names));
        let side_band = side_band::RECORDS
            .iter()
            .map(|(_, name, _)| EventName { system: "perf".to_owned(), name: (*name).to_owned() });
        let names: Vec<_> = names.chain(side_band).collect();
        let architecture =
            description.text(feature::ARCH).and_then(|name| Architecture::from_name(&name));
        let stack = |attr: &Attr| SampleStack {
            binaries: binaries.clone(),
            architecture,
            layout: Layout::new(attr.sample_type),
            register_mask: attr.user_registers,
        };
        Self {
            types: names.iter().map(|_| OnceLock::new()).collect(),
            names,
            kernel: Arc::new(kernel),
            stacks: attrs.iter().map(stack).collect(),
            side_band_layout: Layout::new(0),
            formats,
        }
    }

    pub fn subject(&self, id: TypeId) -> Subject {
        match id.index().checked_sub(self.stacks.len()) {
            Some(index) => Subject::SideBand(side_band::RECORDS[index].0),
            None => Subject::Samples(id.index()),
        }
    }

    pub fn side_band_type(&self, kind: u32) -> Option<usize> {
        Some(self.stacks.len() + side_band::RECORDS.iter().position(|(known, ..)| *known == kind)?)
    }

    pub fn layout(&self, id: TypeId) -> &Layout {
        self.stacks.get(id.index()).map_or(&self.side_band_layout, |stack| &stack.layout)
    }

    pub fn format(&self, attr_index: usize) -> Option<Format> {
        self.formats.get(attr_index)?.as_deref().map(|(system, text)| Format::parse(system, text))
    }

    pub fn event_type(&self, id: TypeId, description: &Description) -> &EventType {
        self.types[id.index()].get_or_init(|| {
            let (layout, order) = (self.layout(id), description.header.order);
            let mut event_type = match description.attrs.get(id.index()) {
                Some(attr) => self.sample_type(id.index(), attr),
                None => {
                    let (kind, _, fields) = side_band::RECORDS[id.index() - self.stacks.len()];
                    let fields = side_band::fields(fields, order)
                        .into_iter()
                        .map(|field| in_payload(layout, field));
                    listed(side_band::flags(kind).chain(fields).collect())
                }
            };
            let has_cpu = description.attrs.iter().any(|attr| attr.has(sample_bit::CPU));
            event_type.context.cpu = has_cpu.then(|| int(payload::CPU, IntType::I32));
            event_type.context.comm = Some(Extent::Fixed { offset: 0, len: 16 });
            event_type
        })
    }

    fn sample_type(&self, index: usize, attr: &Attr) -> EventType {
        let stack = &self.stacks[index];
        let (layout, sampled) = (&stack.layout, fields::sample_fields(attr, &stack.layout));
        let pid = attr.has(sample_bit::TID).then(fields::pid);
        let (mut event_type, context) = match self.format(index) {
            Some(format) => (tracepoint(event_type(format, &self.kernel), layout), sampled),
            None if attr.kind == Attr::TRACEPOINT => {
                let bytes = FieldKind::Ints(
                    fields::rest_of_data(layout, 0),
                    IntType::U8,
                    self.kernel.abi.order,
                );
                let fields = vec![field("bytes", bytes)];
                // One that is only counted has no data to decode.
                let message =
                    if attr.has(sample_bit::RAW) { undescribed_message } else { field_list };
                (EventType { message: message(fields.clone()), ..listed(fields) }, sampled)
            }
            None if attr.has(sample_bit::IP) => {
                (EventType { message: Box::new(stack.clone()), ..listed(sampled) }, Vec::new())
            }
            None => (listed(sampled), Vec::new()),
        };
        event_type.context.fields = pid.into_iter().chain(context).collect();
        if attr.has(sample_bit::CALLCHAIN)
            || attr.has(sample_bit::IP) && attr.kind != Attr::TRACEPOINT
        {
            event_type.context.stack = Some(Box::new(stack.clone()));
        }
        event_type
    }
}

fn name(attr: &Attr, format: Option<&FormatFile>, own_names: &str) -> EventName {
    let of_format =
        format.and_then(|(system, text)| Some(format!("{system}:{}", name_and_id(text).0?)));
    let name = of_format
        .or(attr.name.clone())
        .or(simpleperf::event_name(own_names, attr))
        .or(attr.standard_name());
    let (system, name) = match &name {
        Some(name) if attr.kind == Attr::TRACEPOINT => name.split_once(':').unwrap_or(("", name)),
        Some(name) => ("", &**name),
        None if attr.kind == Attr::TRACEPOINT => ("tracepoint", &*attr.config.to_string()),
        None => ("", &*format!("pmu{}/{:#x}/", attr.kind, attr.config)),
    };
    EventName { system: system.to_owned(), name: name.to_owned() }
}

fn listed(fields: Vec<Field>) -> EventType {
    EventType {
        message: field_list(fields.clone()),
        fields,
        common_fields: Vec::new(),
        context: Context::default(),
        role: Role::Plain,
    }
}

/// Makes a type that describes the raw data one that describes the payload.
fn tracepoint(raw: EventType, layout: &Layout) -> EventType {
    struct OfData(Box<dyn Message>, Layout);

    impl Message for OfData {
        fn write(&self, payload: &[u8], scratch: &mut Scratch, out: &mut Text) {
            self.0.write(Sample { layout: &self.1, payload }.data(), scratch, out);
        }

        fn naming(&self, field: &str) -> Option<Naming> {
            let Naming { inputs, message } = self.0.naming(field)?;
            Some(Naming { inputs, message: Box::new(Self(message, self.1.clone())) })
        }

        fn shortfall(&self) -> Option<Shortfall> {
            self.0.shortfall()
        }
    }

    let [fields, common_fields] = [raw.fields, raw.common_fields]
        .map(|fields| fields.into_iter().map(|field| in_payload(layout, field)).collect());
    // The recording has records of its own for the names of tasks.
    EventType {
        fields,
        common_fields,
        context: Context::default(),
        role: Role::Plain,
        message: Box::new(OfData(raw.message, layout.clone())),
    }
}
