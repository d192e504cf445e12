//! The stack that an event has, however its tracer recorded it.

use tracemill_model::{EventType, FieldKind, Frame, IntField, Stack, Text};

/// Lists of addresses in CTF, the innermost first: LTTng's contexts, and that of `perf data convert`.
const CHAINS: [&str; 3] = ["callstack_kernel", "callstack_user", "perf_callchain"];
/// From here on, a chain's entries are marks and not addresses.
const FIRST_MARK: u64 = 4095u64.wrapping_neg();

pub struct Callers<'a> {
    stack: Option<&'a dyn Stack>,
    chains: Vec<&'a FieldKind>,
    period: Option<IntField>,
}

impl<'a> Callers<'a> {
    pub fn of(event_type: &'a EventType) -> Option<Self> {
        let stack = event_type.context.stack.as_deref();
        let chains: Vec<_> =
            CHAINS.iter().filter_map(|name| Some(&event_type.field(name)?.kind)).collect();
        // An event that is no sample may have a `period` that means something else.
        let is_sample = stack.is_some() && event_type.common_fields.is_empty();
        let own = event_type.fields.iter().filter(|_| is_sample);
        let period = event_type.context.fields.iter().chain(own).find(|it| it.name == "period");
        let period = period.or(event_type.field("perf_period")).and_then(|it| it.kind.as_int());
        (stack.is_some() || !chains.is_empty()).then_some(Self { stack, chains, period })
    }

    pub fn period(&self, payload: &[u8]) -> Option<u64> {
        self.period?.read(payload)
    }

    /// The innermost first.
    pub fn frames(&self, payload: &[u8], visit: &mut dyn FnMut(Frame<'_>)) {
        if let Some(stack) = self.stack {
            return stack.frames(payload, visit);
        }
        let mut give = |address| {
            if address < FIRST_MARK {
                visit(Frame { address, ..Frame::default() });
            }
        };
        for chain in &self.chains {
            if let FieldKind::List(list) = chain
                && let Some(address) = list.element.as_int()
            {
                list.elements(payload).filter_map(|it| address.read(it)).for_each(&mut give);
            } else if let tracemill_model::Value::Ints(list) = chain.read(payload) {
                list.iter().for_each(&mut give);
            }
        }
    }
}

/// Without a symbol, that is its binary's name in brackets, or else its address.
pub fn write_function(frame: &Frame<'_>, out: &mut Text) {
    match (frame.symbol, frame.binary) {
        (Some((name, _)), _) | (None, Some(name @ [b'[', ..])) => out.extend(name),
        (None, Some(path)) => {
            out.push(b'[');
            out.extend(path.rsplit(|byte| *byte == b'/').next().unwrap_or(path));
            out.push(b']');
        }
        (None, None) => out.prefixed_hex(frame.address),
    }
}
