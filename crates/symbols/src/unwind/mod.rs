//! Call stacks from registers and a copy of the stack.

mod call_frames;
mod registers;
mod rule;

use std::sync::{Arc, Weak};

use gimli::UnwindContext;
use rustc_hash::FxHashMap;

pub(crate) use self::call_frames::CallFrames;
pub use self::registers::Architecture;
use self::registers::{Registers, Stack};
use self::rule::Rule;
use crate::binaries::Shared;
use crate::{Binaries, Binary, BinaryId, Kind};

/// About 8 MiB of rules.
const MOST_PLACES: usize = 50_000;

/// Holds caches, so each thread has its own.
///
/// The default stops where perf does.
#[derive(Default)]
pub struct Unwinder {
    is_thorough: bool,
    /// Whose ids the keys of `ways` are.
    owner: Weak<Shared>,
    ways: FxHashMap<(BinaryId, u64), Way>,
    context: UnwindContext<usize>,
}

/// The way out of a frame.
enum Way {
    Rule(Rule),
    FramePointer,
    NoFile,
}

struct Caller {
    registers: Registers,
    address: u64,
    was_interrupted: bool,
    may_be_signed: bool,
}

impl Unwinder {
    /// Goes on where perf gives up: it keeps the frame whose file is missing, and unwinds from
    /// within an epilogue.
    pub fn thorough() -> Self {
        Self { is_thorough: true, ..Self::default() }
    }

    /// Appends at most `most` addresses: the instruction pointer, then each return address less
    /// one, which is within the call. Those on either side of a signal are exact.
    ///
    /// `register` takes perf's numbers, `stack` starts at the stack pointer, and `locate` turns
    /// an address into a binary and a place.
    #[expect(clippy::too_many_arguments)]
    pub fn unwind(
        &mut self,
        binaries: &Binaries,
        architecture: Architecture,
        register: &dyn Fn(u32) -> Option<u64>,
        stack: &[u8],
        locate: &dyn Fn(u64) -> Option<(BinaryId, u64)>,
        most: usize,
        out: &mut Vec<u64>,
    ) {
        if self.owner.as_ptr() != Arc::as_ptr(&binaries.shared) {
            self.owner = Arc::downgrade(&binaries.shared);
            self.ways.clear();
        }
        let abi = architecture.abi();
        let mut registers = Registers::default();
        for (number, perf_number) in (0..).zip(abi.perf_numbers) {
            registers.set(number, register(*perf_number));
        }
        let Some(mut address) = register(abi.perf_instruction_pointer) else { return };
        let stack = Stack { start: registers.get(abi.stack_pointer).unwrap_or(0), bytes: stack };
        let (mut is_exact, is_thorough) = (true, self.is_thorough);

        // Nearly every frame takes a word of the stack, so more than that is a loop.
        for _ in 0..most.min(stack.bytes.len() / 8 + 4) {
            let Some(within) = address.checked_sub(u64::from(!is_exact)).filter(|_| address != 0)
            else {
                return;
            };
            let caller = match self.way(binaries, architecture, locate(within)) {
                Way::Rule(rule) => {
                    rule.apply(abi, &registers, stack, is_thorough).and_then(|registers| {
                        let address = registers.get(rule.return_address)?;
                        Some(Caller {
                            registers,
                            address,
                            was_interrupted: rule.is_signal,
                            may_be_signed: rule.is_signed,
                        })
                    })
                }
                Way::FramePointer => by_frame_pointer(architecture, &registers, stack, is_exact),
                Way::NoFile if is_thorough => None,
                Way::NoFile => return,
            };
            let Some(caller) = caller else { return out.push(within) };
            out.push(if caller.was_interrupted { address } else { within });

            let next = if caller.may_be_signed {
                without_signature(caller.address, locate)
            } else {
                caller.address
            };
            let stack_pointer = |registers: &Registers| registers.get(abi.stack_pointer);
            if next == address && stack_pointer(&caller.registers) == stack_pointer(&registers) {
                return;
            }
            (address, registers, is_exact) = (next, caller.registers, caller.was_interrupted);
        }
    }

    #[inline]
    fn way(
        &mut self,
        binaries: &Binaries,
        architecture: Architecture,
        located: Option<(BinaryId, u64)>,
    ) -> &Way {
        let Some((id, place)) = located else { return &Way::FramePointer };
        if self.ways.len() >= MOST_PLACES {
            self.ways.clear();
        }
        self.ways.entry((id, place)).or_insert_with(|| {
            let binary = binaries.get(id);
            match binary.and_then(Binary::call_frames).filter(|it| it.architecture == architecture)
            {
                Some(frames) => {
                    frames.rule(place, &mut self.context).map_or(Way::FramePointer, Way::Rule)
                }
                None if binary.is_some_and(|it| it.origin().kind == Kind::Jit) => Way::FramePointer,
                None => Way::NoFile,
            }
        })
    }
}

/// On both architectures the frame pointer leads to the caller's, followed by the return address.
fn by_frame_pointer(
    architecture: Architecture,
    own: &Registers,
    stack: Stack,
    is_innermost: bool,
) -> Option<Caller> {
    let abi = architecture.abi();
    let may_be_signed = architecture == Architecture::Aarch64;
    let caller =
        |registers, address| Caller { registers, address, was_interrupted: false, may_be_signed };
    let from_record = || {
        let record = own.get(abi.frame_pointer)?;
        let above =
            record.checked_add(16).filter(|above| Some(*above) > own.get(abi.stack_pointer))?;
        let mut registers = Registers::default();
        registers.set(abi.frame_pointer, stack.word(record));
        registers.set(abi.stack_pointer, Some(above));
        Some(caller(registers, stack.word(record + 8)?))
    };
    let from_record = from_record();
    // A leaf leaves its return address in the link register, and the record is its caller's.
    let link = own.get(abi.return_address).filter(|_| may_be_signed && is_innermost);
    match link {
        Some(link) if from_record.as_ref().is_none_or(|it| it.address != link) => {
            Some(caller(*own, link))
        }
        _ => from_record,
    }
}

/// The signature fills the bits above an address, and traces do not say how many those are.
fn without_signature(address: u64, locate: &dyn Fn(u64) -> Option<(BinaryId, u64)>) -> u64 {
    let low = |bits: u32| address & ((1 << bits) - 1);
    [52, 48, 47, 42, 39].into_iter().map(low).find(|it| locate(*it).is_some()).unwrap_or(low(48))
}
