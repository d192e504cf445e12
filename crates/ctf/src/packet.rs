//! A packet's header and context.

use std::cmp::Reverse;

use tracemill_ctf_metadata::{FieldClass, Meaning, Role};
use tracemill_input::Input;
use tracemill_model::{Fault, FaultKind};

use crate::catalog::Catalog;
use crate::clock::Counter;
use crate::machine::{Bits, Machine, Records, State, Stop};
use crate::program::LARGEST_RECORD;
use crate::window::{Place, Window, is_zeros};

pub(crate) const MAGIC: u32 = 0xc1fc_1fc1;
/// Enough for the header of any tracer's packets.
pub(crate) const HEADER_SIZE: usize = 512;

#[derive(Clone, Debug)]
pub(crate) struct Packet {
    pub place: Place,
    /// An index into [`Catalog::streams`].
    pub class: usize,
    /// In bits from the packet's start.
    pub events: std::ops::Range<u64>,
    /// Where the next packet is said to start.
    pub next_offset: u64,
    /// The file ends before the content does.
    pub is_cut: bool,
    /// A rule that it breaks without keeping it from being read.
    pub oddity: Option<String>,
    /// What each of its events' records starts with, and the heap of that.
    pub context: Vec<u8>,
    pub state: State,
}

/// The order in which the packets of one stream were written. Of two copies, the fuller is first.
pub(crate) type Rank = (Option<u64>, Option<u64>, bool, Reverse<u64>);

impl Packet {
    /// Reads at least `size` bytes, unless `window` has what is needed.
    pub fn read(
        catalog: &Catalog,
        input: &Input,
        place: Place,
        window: &mut Window,
        size: usize,
    ) -> Result<Self, Fault> {
        let damaged = |cause| input.damaged(place.offset, cause);
        loop {
            let held = window.at(place).len();
            match Self::parse(catalog, place, window.bits(place, 0, u64::MAX), input.size()) {
                Ok(packet) => return Ok(packet),
                Err(Flaw::Rule(cause)) => return Err(damaged(cause)),
                Err(Flaw::Stop(Stop::Short)) if held < LARGEST_RECORD => {
                    if !window.load(input, place, size.max(2 * held))? {
                        return Err(input.cut_off("a packet's header"));
                    }
                }
                Err(Flaw::Stop(stop)) => {
                    let stop = if stop == Stop::Short { Stop::TooLarge } else { stop };
                    return Err(damaged(format!("a packet's header {}", stop.cause())));
                }
            }
        }
    }

    fn parse(
        catalog: &Catalog,
        place: Place,
        bits: Bits<'_>,
        file_size: u64,
    ) -> Result<Self, Flaw> {
        let (mut state, mut context) = (State::default(), Vec::new());
        let mut machine =
            Machine::new(bits, Records { bytes: &mut context, len: 0, start: 0 }, &mut state);
        machine.begin(&catalog.packet_header, 0)?;
        let header = machine.fill(&catalog.packet_header);
        let oddity = oddity(catalog, machine.state)?;
        header?;
        let id = machine.state.note(Role::StreamClassId).map(|id| id.value);
        let class = catalog.stream_index(id).ok_or_else(|| {
            format!("a packet is of the stream class {}, which the metadata lacks", id.unwrap_or(0))
        })?;
        let program = &catalog.streams[class].packet_context;
        machine.begin(program, 0)?;
        machine.fill(program)?;
        let (start, len) = (machine.input.position(), machine.out.len);
        context.truncate(len);

        let rest = file_size.saturating_sub(place.offset).saturating_mul(8);
        let [total, content] = [Role::TotalLength, Role::ContentLength]
            .map(|role| state.note(role).map(|bits| bits.value));
        let end = content.or(total).unwrap_or(rest);
        let total = total.unwrap_or(end.div_ceil(8).saturating_mul(8));
        if end > total || end < start || total == 0 || !total.is_multiple_of(8) {
            return Err(Flaw::Rule(format!(
                "a packet must be whole bytes, and hold its content, which must hold its header; \
                this one has {total}, {end} and {start} bits"
            )));
        }
        let next_offset = place.offset.saturating_add(total / 8);
        Ok(Self {
            place,
            class,
            events: start..end,
            next_offset,
            is_cut: end > rest,
            oddity,
            context,
            state,
        })
    }

    /// The first sound packet that starts from `place` on, before `end`. Only a magic number shows one.
    pub fn search(
        catalog: &Catalog,
        input: &Input,
        mut place: Place,
        end: u64,
        window: &mut Window,
    ) -> Option<Self> {
        let first = &catalog.class.packet_header.as_ref()?.members.first()?.class;
        let FieldClass::Fixed(fixed) = first else { return None };
        let Meaning::Integer(integer) = &fixed.meaning else { return None };
        let magic = if fixed.is_big_endian { MAGIC.to_be_bytes() } else { MAGIC.to_le_bytes() };
        while integer.roles.contains(&Role::Magic) {
            place.offset = input.find(&magic, place.offset, end)?;
            if let Ok(packet) = Self::read(catalog, input, place, window, HEADER_SIZE) {
                return Some(packet);
            }
            place.offset += 1;
        }
        None
    }

    pub fn note(&self, role: Role) -> Option<Counter> {
        self.state.note(role)
    }

    pub fn value(&self, role: Role) -> Option<u64> {
        self.note(role).map(|counter| counter.value)
    }

    /// Its first time, if that does not depend on the packets before it.
    pub fn absolute_begin(&self) -> Option<u64> {
        self.note(Role::Timestamp).filter(|begin| begin.bits == 64).map(|begin| begin.value)
    }

    /// Its last time, given its first. A tracer that crashed has left that zero.
    pub fn end(&self, begin: u64) -> Option<u64> {
        let end = self.note(Role::EndTimestamp).filter(|end| end.value != 0 || begin == 0)?;
        Some(end.after(begin)).filter(|end| *end >= begin)
    }

    pub fn rank(&self) -> Rank {
        let number = self.value(Role::SequenceNumber);
        // Without a number, two packets of one time and different sizes are not copies.
        let size = if number.is_some() { self.events.end } else { 0 };
        (self.absolute_begin(), number, self.is_cut, Reverse(size))
    }

    /// The offset in the file of the first whole byte at or after one of its bits.
    pub fn offset_of(&self, bit: u64) -> u64 {
        self.place.offset.saturating_add(bit.div_ceil(8))
    }

    /// Whether its content's end is stated, as opposed to being the file's.
    pub fn is_sized(&self) -> bool {
        self.note(Role::ContentLength).or(self.note(Role::TotalLength)).is_some()
    }
}

enum Flaw {
    Stop(Stop),
    Rule(String),
}

impl From<Stop> for Flaw {
    fn from(stop: Stop) -> Self {
        Self::Stop(stop)
    }
}

impl From<String> for Flaw {
    fn from(rule: String) -> Self {
        Self::Rule(rule)
    }
}

/// Either of a magic number and a UUID is enough to tell a packet from other bytes.
fn oddity(catalog: &Catalog, state: &State) -> Result<Option<String>, String> {
    let uuids = state
        .uuid
        .zip(catalog.class.uuid)
        .map(|(found, wanted)| [found, wanted].map(u128::from_be_bytes));
    if let Some(magic) =
        state.note(Role::Magic).map(|magic| magic.value).filter(|magic| *magic != u64::from(MAGIC))
    {
        let rule = format!("a packet's magic number must be {MAGIC:#x}, and is {magic:#x}");
        let is_packet = magic == u64::from(MAGIC.swap_bytes())
            || uuids.is_some_and(|[found, wanted]| found == wanted && found != 0);
        return if is_packet { Ok(Some(rule)) } else { Err(rule) };
    }
    let differing = uuids.filter(|[found, wanted]| found != wanted);
    Ok(differing.map(|[found, wanted]| {
        format!("a packet's UUID must be the metadata's, {wanted:032x}, and is {found:032x}")
    }))
}

/// A crash, or a buffer that was never filled, leaves zeros to the end of the file.
pub(crate) fn ends_in_zeros(input: &Input, offset: u64) -> Option<Fault> {
    (offset < input.size() && is_zeros(input, offset, input.size()))
        .then(|| input.fault(FaultKind::CutOff, offset, "from here on the file holds only zeros"))
}
