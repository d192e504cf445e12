//! How to get from a frame's registers to its caller's, at one place.

use gimli::{Encoding, EndianSlice, EvaluationResult, Expression, LittleEndian, Location, Value};

use super::registers::{Abi, Registers, Stack};

pub(super) struct Rule {
    /// The canonical frame address: the stack pointer before the call.
    pub frame: FrameAddress,
    pub saved: Box<[(u16, Saved)]>,
    pub return_address: u16,
    /// The frame is a signal's trampoline, so its caller made no call but was interrupted.
    pub is_signal: bool,
    /// The return address carries an authentication code.
    pub is_signed: bool,
}

pub(super) enum FrameAddress {
    Relative { register: u16, offset: i64 },
    Computed(Program),
}

pub(super) enum Saved {
    Lost,
    InRegister(u16),
    AtOffset(i64),
    IsOffset(i64),
    AtComputed(Program),
    IsComputed(Program),
}

/// A DWARF expression.
pub(super) struct Program(pub Box<[u8]>);

impl Rule {
    /// For code that has moved the stack by `offset` since before the call, and saved nothing.
    pub fn frameless(abi: &Abi, offset: i64) -> Self {
        let pushed = (offset > 0).then_some((abi.return_address, Saved::AtOffset(-8)));
        Self {
            frame: FrameAddress::Relative { register: abi.stack_pointer, offset },
            saved: pushed.into_iter().collect(),
            return_address: abi.return_address,
            is_signal: false,
            is_signed: false,
        }
    }

    /// A register that cannot be read is only unknown: the caller's rule may not need it.
    ///
    /// Compilers leave the rule for a register in force after they have popped it, when its slot
    /// is below the copy of the stack. With `trusts_popped`, the register itself is taken then.
    #[inline]
    pub fn apply(
        &self,
        abi: &Abi,
        own: &Registers,
        stack: Stack,
        trusts_popped: bool,
    ) -> Option<Registers> {
        let frame = match &self.frame {
            FrameAddress::Relative { register, offset } => {
                own.get(*register)?.wrapping_add_signed(*offset)
            }
            FrameAddress::Computed(program) => program.run(None, own, stack)?,
        };
        let mut caller = own.only(abi.preserved);
        caller.set(abi.stack_pointer, Some(frame));
        for (register, saved) in &self.saved {
            let value = match saved {
                Saved::Lost => None,
                Saved::InRegister(other) => own.get(*other),
                Saved::AtOffset(offset) => match frame.wrapping_add_signed(*offset) {
                    slot if trusts_popped && slot < stack.start => caller.get(*register),
                    slot => stack.word(slot),
                },
                Saved::IsOffset(offset) => Some(frame.wrapping_add_signed(*offset)),
                Saved::AtComputed(program) => {
                    program.run(Some(frame), own, stack).and_then(|it| stack.word(it))
                }
                Saved::IsComputed(program) => program.run(Some(frame), own, stack),
            };
            caller.set(*register, value);
        }
        Some(caller)
    }
}

impl Program {
    const MOST_STEPS: u32 = 256;

    fn run(&self, frame: Option<u64>, registers: &Registers, stack: Stack) -> Option<u64> {
        let encoding = Encoding { address_size: 8, format: gimli::Format::Dwarf32, version: 4 };
        let mut evaluation =
            Expression(EndianSlice::new(&self.0, LittleEndian)).evaluation(encoding);
        evaluation.set_max_iterations(Self::MOST_STEPS);
        if let Some(frame) = frame {
            evaluation.set_initial_value(frame);
        }
        let mut state = evaluation.evaluate();
        loop {
            state = match state.ok()? {
                EvaluationResult::Complete => break,
                EvaluationResult::RequiresRegister { register, .. } => {
                    evaluation.resume_with_register(Value::Generic(registers.get(register.0)?))
                }
                EvaluationResult::RequiresMemory { address, size: size @ 1..=8, .. } => {
                    let value = stack.word(address)? & u64::MAX >> (64 - 8 * size);
                    evaluation.resume_with_memory(Value::Generic(value))
                }
                _ => return None,
            };
        }
        match evaluation.as_result().first()?.location {
            Location::Address { address } => Some(address),
            _ => None,
        }
    }
}
