//! A sample's parts as the model's fields, by the names that `perf_event.h` gives them.

use tracemill_model::{ByteOrder, Extent, Field, FieldKind, IntField, IntType, List};

use crate::payload::{self, BRANCH_SIZE};
use crate::sample_bit as bit;
use crate::{Attr, Layout, Location, Slot};

/// A number in a payload's head or slots.
pub(crate) fn int(offset: usize, int: IntType) -> IntField {
    IntField::new(u32::try_from(offset).unwrap_or(u32::MAX), int, ByteOrder::Little)
}

pub(crate) fn field(name: &str, kind: FieldKind) -> Field {
    Field { name: name.to_owned(), kind }
}

fn number(name: &str, offset: usize, kind: IntType) -> Field {
    field(name, FieldKind::Int(int(offset, kind)))
}

/// From `offset` in the data to its end.
pub(crate) fn rest_of_data(layout: &Layout, offset: u32) -> Extent {
    let offset = offset.saturating_add(u32::try_from(layout.data).unwrap_or(u32::MAX));
    Extent::Until { offset, end: int(payload::DATA_END, IntType::U32) }
}

/// Makes a field of the data one of the payload.
pub(crate) fn in_payload(layout: &Layout, field: Field) -> Field {
    let (start, end) =
        (u32::try_from(layout.data).unwrap_or(u32::MAX), int(payload::DATA_END, IntType::U32));
    Field { kind: field.kind.moved(start, end), ..field }
}

/// Those of a tracepoint's sample are its context, and leave out what says nothing there.
pub(crate) fn sample_fields(attr: &Attr, layout: &Layout) -> Vec<Field> {
    let is_counter = attr.kind != Attr::TRACEPOINT;
    let mut fields = Vec::new();
    fields
        .extend((is_counter && attr.has(bit::IP)).then(|| number("ip", payload::IP, IntType::U64)));
    fields.extend(has_period(attr).then(|| number("period", payload::PERIOD, IntType::U64)));
    let mut add = |name, slot, skip, kind| {
        fields.extend(layout.offset(slot).map(|at| number(name, at + skip, kind)))
    };
    if attr.has(bit::WEIGHT_STRUCT) {
        add("weight", Slot::Weight, 0, IntType::U32);
        add("weight2", Slot::Weight, 4, IntType::U16);
        add("weight3", Slot::Weight, 6, IntType::U16);
    } else {
        add("weight", Slot::Weight, 0, IntType::U64);
    }
    for (name, slot) in [
        ("addr", Slot::Address),
        ("stream_id", Slot::StreamId),
        ("data_src", Slot::DataSource),
        ("transaction", Slot::Transaction),
        ("phys_addr", Slot::PhysicalAddress),
        ("cgroup", Slot::Cgroup),
        ("data_page_size", Slot::DataPageSize),
        ("code_page_size", Slot::CodePageSize),
    ] {
        add(name, slot, 0, IntType::U64);
    }
    for (format_bit, name, slot) in
        [(1, "time_enabled", Slot::TimeEnabled), (2, "time_running", Slot::TimeRunning)]
    {
        if attr.read_format & format_bit != 0 {
            add(name, slot, 0, IntType::U64);
        }
    }
    let extent = |slot| layout.offset(slot).map(|at| Extent::Spanned(int(at, IntType::U64)));
    for (name, slot) in
        [("user_regs", Slot::UserRegisters), ("intr_regs", Slot::InterruptRegisters)]
    {
        fields.extend(
            extent(slot).map(|extent| {
                field(name, FieldKind::Ints(extent, IntType::U64, ByteOrder::Little))
            }),
        );
    }
    fields.extend(extent(Slot::Branches).map(|extent| {
        let flags = 2 * Location::SIZE;
        let members = [("from", 0), ("to", Location::SIZE), ("flags", flags)]
            .map(|(name, at)| number(name, at, IntType::U64));
        let stride = u32::try_from(BRANCH_SIZE).unwrap_or(u32::MAX);
        field(
            "branches",
            FieldKind::List(Box::new(List {
                extent,
                stride,
                element: FieldKind::Record(members.into()),
            })),
        )
    }));
    fields.extend(
        (is_counter && attr.has(bit::RAW))
            .then(|| field("raw", FieldKind::Bytes(rest_of_data(layout, 0)))),
    );
    fields
}

/// Without one in the sample, the attribute's is a period only if it is not a frequency.
fn has_period(attr: &Attr) -> bool {
    attr.has(bit::PERIOD | bit::READ) || !attr.is(crate::attr_flag::FREQ)
}

pub(crate) fn pid() -> Field {
    number("pid", payload::PID, IntType::I32)
}
