//! Evaluates compiled expressions against one event.

use std::mem;

use tracemill_model::{Memo, Scratch, Text, until_nul};

use crate::helpers::{Argument, Call, Helper, MAX_ARGUMENTS, Output};
use crate::node::{Node, Slot, Space, Value};
use crate::{Kernel, Spelling};

/// How many nodes the loops of one event may evaluate: a few dozen for each byte of a large event.
const MAX_LOOP_WORK: usize = 500_000;
/// The kernel's own `trace_seq` holds two pages.
const MAX_SEQ_LEN: usize = 1 << 16;

pub(crate) struct Machine<'a> {
    pub kernel: &'a Kernel,
    pub spelling: &'a dyn Spelling,
    pub payload: &'a [u8],
    literals: &'a [u8],
    /// Its `text` is the `trace_seq`, and its `words` are the local variables.
    scratch: &'a mut Scratch,
    work_left: usize,
}

impl<'a> Machine<'a> {
    #[inline(always)]
    pub fn new(
        kernel: &'a Kernel,
        spelling: &'a dyn Spelling,
        literals: &'a [u8],
        payload: &'a [u8],
        scratch: &'a mut Scratch,
    ) -> Self {
        scratch.text.clear();
        scratch.words.clear();
        Self { kernel, spelling, payload, literals, scratch, work_left: MAX_LOOP_WORK }
    }

    #[inline(always)]
    pub fn memo(&mut self) -> &mut Memo {
        &mut self.scratch.memo
    }

    /// Nearly all arguments are a bare field, which this handles without a call.
    #[inline(always)]
    pub fn value(&mut self, node: &Node) -> Value {
        match node {
            Node::Field(field) => field.read(self.payload).map_or(Value::UNKNOWN, Value::number),
            Node::Const(value) => *value,
            _ => self.compute(node),
        }
    }

    #[inline(always)]
    pub fn number(&mut self, node: &Node) -> Option<u64> {
        self.value(node).as_number()
    }

    fn compute(&mut self, node: &Node) -> Value {
        match node {
            Node::Binary(operator, int, sides) => {
                let left = self.value(&sides[0]);
                left.apply(*operator, *int, self.value(&sides[1]))
            }
            Node::Cast(int, operand) => self.value(operand).cast(*int),
            Node::Choose(parts) => match self.branch(parts) {
                Some(branch) => self.value(branch),
                None => Value::UNKNOWN,
            },
            _ => self.compute_rare(node).unwrap_or(Value::UNKNOWN),
        }
    }

    #[inline(always)]
    fn branch<'n>(&mut self, [test, then, otherwise]: &'n [Node; 3]) -> Option<&'n Node> {
        Some(if self.value(test).truth()? { then } else { otherwise })
    }

    #[inline(never)]
    fn compute_rare(&mut self, node: &Node) -> Option<Value> {
        Some(match node {
            Node::Unknown(_) => Value::UNKNOWN,
            Node::Bytes(extent) => {
                let offset =
                    extent.read(self.payload)?.as_ptr().addr() - self.payload.as_ptr().addr();
                Value::at(Space::Payload, offset)
            }
            Node::Load(int, pointer) => {
                let pointer = self.value(pointer);
                let bytes = self.memory(pointer)?.get(..int.size().into())?;
                Value::number(int.wrap(self.kernel.abi.order.read(bytes)))
            }
            Node::Call(helper @ Helper { output: Output::Int(int, compute), .. }, arguments) => {
                Value::number(int.wrap(self.call(helper, arguments, *compute)?))
            }
            Node::Call(..) | Node::Names(..) => self.append_to_seq(|machine, out| {
                machine.write_string(node, out)?;
                out.push(0);
                Some(())
            })?,
            Node::Printf(template) => {
                self.append_to_seq(|machine, out| {
                    template.write(machine, out);
                    Some(())
                })?;
                Value::ZERO
            }
            Node::SeqLen => Value::number(self.scratch.text.len() as u64),
            Node::Local(slot) => {
                let index = self.slot_index(slot)?;
                let [bits, space] = *self.scratch.words.get(index)?;
                Value { bits, space: *STORED_SPACES.get(usize::try_from(space).ok()?)? }
            }
            Node::Store(slot, value) => {
                let value = self.value(value);
                let Some(index) = self.slot_index(slot) else {
                    // Any element may be the one that changed.
                    let words = self.scratch.words.iter_mut();
                    words.skip(slot.first).take(slot.len).for_each(|word| *word = [0, 0]);
                    return None;
                };
                let space = STORED_SPACES.iter().position(|space| *space == value.space);
                if self.scratch.words.len() <= index {
                    self.scratch.words.resize(index + 1, [0, 0]);
                }
                self.scratch.words[index] = [value.bits, space.unwrap_or(0) as u64];
                value
            }
            Node::Discard(operand) => {
                self.value(operand);
                Value::ZERO
            }
            Node::Sequence(nodes) => self.run(nodes),
            Node::Loop { parts, tests_first, cost } => self.repeat(parts, *tests_first, *cost)?,
            Node::Switch { value, labels, body } => {
                let value = self.number(value)?;
                let label = |wanted| labels.iter().find(|(label, _)| *label == wanted);
                let start = label(Some(value)).or(label(None)).map_or(body.len(), |label| label.1);
                let result = self.run(body.get(start..)?);
                if result.space == Space::Break { Value::ZERO } else { result }
            }
            Node::Field(_)
            | Node::Const(_)
            | Node::Binary(..)
            | Node::Cast(..)
            | Node::Choose(_) => self.value(node),
        })
    }

    fn slot_index(&mut self, slot: &Slot) -> Option<usize> {
        let Some(index) = &slot.index else { return Some(slot.first) };
        let index = usize::try_from(self.number(index)?).ok()?;
        (index < slot.len).then(|| slot.first + index)
    }

    fn run(&mut self, nodes: &[Node]) -> Value {
        let mut result = Value::ZERO;
        for node in nodes {
            result = self.value(node);
            if result.space != Space::Number {
                break;
            }
        }
        result
    }

    fn repeat(
        &mut self,
        [test, body, step]: &[Node; 3],
        mut tests: bool,
        cost: usize,
    ) -> Option<Value> {
        while !mem::replace(&mut tests, true) || self.value(test).truth()? {
            self.work_left = self.work_left.checked_sub(cost)?;
            match self.value(body).space {
                Space::Break => break,
                Space::Unknown => return None,
                _ => self.number(step)?,
            };
        }
        Some(Value::ZERO)
    }

    /// Appends what `write` writes to the `trace_seq`, and returns a pointer to it.
    fn append_to_seq(
        &mut self,
        write: impl FnOnce(&mut Self, &mut Text) -> Option<()>,
    ) -> Option<Value> {
        // Arguments may point into the `trace_seq`, so the text is put together elsewhere first.
        let mut text = mem::take(&mut self.scratch.spare_text);
        text.clear();
        let written = write(self, &mut text);
        let start = self.scratch.text.len();
        let fits = written.filter(|()| start + text.len() <= MAX_SEQ_LEN);
        if fits.is_some() {
            self.scratch.text.extend(text.as_bytes());
        }
        self.scratch.spare_text = text;
        fits.map(|()| Value::at(Space::Seq, start))
    }

    /// The bytes from a pointer on, if it points into memory that we have.
    #[inline]
    pub fn memory(&self, pointer: Value) -> Option<&[u8]> {
        let bytes = match pointer.space {
            Space::Payload => self.payload,
            Space::Literals => self.literals,
            Space::Seq => self.scratch.text.as_bytes(),
            _ => return None,
        };
        bytes.get(usize::try_from(pointer.bits).ok()?..)
    }

    fn call<T>(
        &mut self,
        helper: &Helper,
        nodes: &[Node],
        run: impl FnOnce(&Call<'_>) -> Option<T>,
    ) -> Option<T> {
        let mut values = [Value::UNKNOWN; MAX_ARGUMENTS];
        for (value, node) in values.iter_mut().zip(nodes) {
            *value = self.value(node);
        }
        let arguments = values.map(|value| match self.memory(value) {
            Some(bytes) => Argument::Memory(bytes),
            None => value.as_number().map_or(Argument::Unknown, Argument::Number),
        });
        let arguments = arguments.get(..nodes.len())?;
        run(&Call { name: helper.name, arguments, kernel: self.kernel, spelling: self.spelling })
    }

    /// Writes the string that `node` points to. Helpers write straight to `out`, not by way of the
    /// `trace_seq`. After `None`, part of it may have been written.
    pub fn write_string(&mut self, mut node: &Node, out: &mut Text) -> Option<()> {
        while let Node::Choose(parts) = node {
            node = self.branch(parts)?;
        }
        match node {
            Node::Bytes(extent) => {
                let bytes = extent.read(self.payload)?;
                match bytes.try_into() {
                    Ok(name) => out.put_prefix::<16>(name, until_nul(bytes).len()),
                    Err(_) => out.extend(until_nul(bytes)),
                }
            }
            Node::Names(names, value) => names.write(self.number(value)?, self.spelling, out),
            Node::Call(helper @ Helper { output: Output::Text(write), .. }, arguments) => {
                self.call(helper, arguments, |call| write(call, out))?;
            }
            _ => {
                let pointer = self.value(node);
                match self.memory(pointer) {
                    Some(bytes) => {
                        let short = bytes.get(..16).map(until_nul).filter(|text| text.len() < 16);
                        out.extend_prefix(bytes, short.unwrap_or_else(|| until_nul(bytes)).len());
                    }
                    None => self.spelling.string_at(self.kernel, pointer.as_number()?, out)?,
                }
            }
        }
        Some(())
    }
}

/// A local variable's space is stored as its index here; the first is that of one never set.
const STORED_SPACES: [Space; 5] =
    [Space::Unknown, Space::Number, Space::Payload, Space::Literals, Space::Seq];
