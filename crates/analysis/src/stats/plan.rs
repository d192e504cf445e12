//! How the events of one type give their labels, and the raw words that those depend on.

use tracemill_engine::{Event, TaskName, Timeline};
use tracemill_model::{
    EventType, FieldKind, IntField, Message, Scratch, Source, Stack, Stub, Text, TypeId, until_nul,
};

use super::{Key, Label};

/// An unsigned number from here on is more likely an address or a set of flags than an amount.
const LEAST_BITS: u64 = 1 << 40;

/// Writes a field's value as JSON.
pub type Spell = fn(&FieldKind, &[u8], &dyn Source, &mut Text);

pub(super) struct Workspace {
    /// Events with equal words have equal labels.
    pub words: Vec<u64>,
    spell: Spell,
    text: Text,
    scratch: Scratch,
}

impl Workspace {
    pub fn new(spell: Spell) -> Self {
        Self { words: Vec::new(), spell, text: Text::default(), scratch: Scratch::default() }
    }

    fn spelt(&mut self, kind: &FieldKind, payload: &[u8], source: &dyn Source) {
        self.text.clear();
        (self.spell)(kind, payload, source, &mut self.text);
    }
}

enum Column<'a> {
    Event,
    Cpu,
    Tid,
    Comm,
    Symbol(&'a dyn Stack),
    Binary(&'a dyn Stack),
    Field(&'a FieldKind, Option<Box<dyn Message>>),
}

enum Input<'a> {
    Cpu,
    Tid,
    Comm,
    Place(&'a dyn Stack),
    Int(IntField),
    Field(&'a FieldKind),
}

pub(super) struct Plan<'a> {
    timeline: &'a Timeline,
    event_type: &'a EventType,
    columns: Vec<Column<'a>>,
    inputs: Vec<Input<'a>>,
    period: Option<IntField>,
}

impl<'a> Plan<'a> {
    /// `None` if the type lacks what a key needs.
    pub fn new(timeline: &'a Timeline, id: TypeId, keys: &[Key]) -> Option<Self> {
        let event_type = timeline.event_type(id);
        let stack = event_type.context.stack.as_deref();
        let input = |kind: &'a FieldKind| kind.as_int().map_or(Input::Field(kind), Input::Int);
        let (mut columns, mut inputs, mut period) = (Vec::new(), Vec::new(), None);
        for key in keys {
            let (column, own) = match key {
                Key::Event => (Column::Event, None),
                Key::Cpu => (Column::Cpu, Some(Input::Cpu)),
                Key::Tid => (Column::Tid, Some(Input::Tid)),
                Key::Comm => (Column::Comm, Some(Input::Comm)),
                Key::Symbol => (Column::Symbol(stack?), None),
                Key::Binary => (Column::Binary(stack?), None),
                Key::Field(_) => {
                    let name = key.field()?;
                    let (kind, naming) =
                        (&event_type.field(name)?.kind, event_type.message.naming(name));
                    let others = naming.iter().flat_map(|naming| &naming.inputs);
                    let others = others.filter(|other| *other != name);
                    inputs.extend(
                        others.filter_map(|other| Some(input(&event_type.field(other)?.kind))),
                    );
                    (Column::Field(kind, naming.map(|naming| naming.message)), Some(input(kind)))
                }
            };
            columns.push(column);
            inputs.extend(own);
        }
        if keys.iter().any(Key::is_of_samples) {
            inputs.push(Input::Place(stack?));
            // A tracepoint, which has common fields, may have a `period` that means something else.
            let own = event_type.fields.iter().filter(|_| event_type.common_fields.is_empty());
            let mut fields = event_type.context.fields.iter().chain(own);
            period =
                fields.find(|field| field.name == "period").and_then(|field| field.kind.as_int());
        }
        Some(Self { timeline, event_type, columns, inputs, period })
    }

    #[inline(always)]
    pub fn weight(&self, payload: &[u8]) -> u64 {
        self.period.and_then(|period| period.read(payload)).unwrap_or(1)
    }

    #[inline(always)]
    fn cpu(&self, event: Event<'_>) -> Option<u32> {
        let context = &self.event_type.context;
        let of_stream = || self.timeline.stream(event.stream).cpu;
        if context.cpu.is_some() { context.cpu(event.payload, None) } else { of_stream() }
    }

    #[inline(always)]
    pub fn gather(&self, event: Event<'_>, comm: &TaskName, workspace: &mut Workspace) {
        workspace.words.clear();
        workspace.words.push(event.type_id.0.into());
        for (index, input) in self.inputs.iter().enumerate() {
            let words = &mut workspace.words;
            match input {
                Input::Cpu => words.push(self.cpu(event).map_or(u64::MAX, u64::from)),
                Input::Tid => words.push(event.tid.cast_unsigned().into()),
                Input::Comm => {
                    let bytes = comm.padded().map_or(&[0; 32], |(bytes, _)| bytes);
                    words.extend(bytes.as_chunks().0.iter().map(|word| u64::from_le_bytes(*word)));
                }
                Input::Place(stack) => words.extend(stack.place(event.payload)),
                Input::Int(field) => match field.read(event.payload) {
                    Some(value) => words.push(value),
                    // No event that has the field gives the same first word.
                    None => words[0] |= 1 << (32 + index % 32),
                },
                Input::Field(FieldKind::Text(extent))
                    if let Some(text) = extent.read(event.payload) =>
                {
                    push_bytes(until_nul(text), words);
                }
                Input::Field(kind) => {
                    words.push(u64::MAX);
                    workspace.spelt(kind, event.payload, self.timeline.source_of(event.stream));
                    push_bytes(workspace.text.as_bytes(), &mut workspace.words);
                }
            }
        }
    }

    #[inline(never)]
    pub fn labels(
        &self,
        event: Event<'_>,
        comm: &TaskName,
        workspace: &mut Workspace,
    ) -> Box<[Label]> {
        let number = |number: Option<i128>| number.map_or(Label::Unknown(None), Label::Number);
        let label = |column: &Column<'_>| match column {
            Column::Event => {
                Label::Text(self.timeline.event_name(event.type_id).to_string().into())
            }
            Column::Cpu => number(self.cpu(event).map(Into::into)),
            Column::Tid => number((event.tid != Stub::NO_TID).then_some(event.tid.into())),
            Column::Comm => Label::of_text(comm.get()),
            Column::Symbol(stack) | Column::Binary(stack) => {
                let mut label = Label::Unknown(None);
                stack.function(event.payload, &mut |frame| {
                    label = match (column, frame.symbol) {
                        (Column::Binary(_), _) => Label::of_text(frame.binary),
                        (_, Some((name, _))) => Label::of_text(Some(name)),
                        (_, None) => Label::Unknown(frame.unresolved),
                    }
                });
                label
            }
            Column::Field(kind, naming) => {
                let source = self.timeline.source_of(event.stream);
                field_label(kind, naming.as_deref(), event.payload, source, workspace)
            }
        };
        self.columns.iter().map(label).collect()
    }
}

#[inline(always)]
fn push_bytes(bytes: &[u8], words: &mut Vec<u64>) {
    let (whole, rest) = bytes.as_chunks();
    words.push(bytes.len() as u64);
    words.extend(whole.iter().map(|word| u64::from_le_bytes(*word)));
    words.push(rest.iter().fold(0, |word, byte| word << 8 | u64::from(*byte)));
}

fn field_label(
    kind: &FieldKind,
    naming: Option<&dyn Message>,
    payload: &[u8],
    source: &dyn Source,
    workspace: &mut Workspace,
) -> Label {
    let field = match kind {
        FieldKind::Text(extent) => return Label::of_text(extent.read(payload).map(until_nul)),
        FieldKind::Int(field) | FieldKind::Styled(field, _) | FieldKind::StringAddress(field) => {
            field
        }
        _ => {
            workspace.spelt(kind, payload, source);
            return Label::Other(String::from_utf8_lossy(workspace.text.as_bytes()).into());
        }
    };
    let Some(bits) = field.read(payload) else { return Label::Unknown(None) };
    let (number, mut is_hex) = (field.int_type().widen(bits), bits >= LEAST_BITS);
    let name = match (kind, naming) {
        (FieldKind::StringAddress(_), _) if let Some(text) = source.string_at(bits) => {
            return Label::of_text(Some(text));
        }
        (FieldKind::Styled(_, style), _) => {
            is_hex = style.base == 16;
            let labels = style.labels_of(number).map(|index| &*style.labels[index].text);
            labels.collect::<Vec<_>>().join("|")
        }
        (_, Some(naming)) => {
            workspace.text.clear();
            naming.write(payload, &mut workspace.scratch, &mut workspace.text);
            String::from_utf8_lossy(workspace.text.as_bytes()).trim().to_owned()
        }
        _ => String::new(),
    };
    match name.is_empty() {
        false => Label::Named(number, name.into()),
        true if is_hex && number >= 0 => Label::Bits(bits),
        true => Label::Number(number),
    }
}
