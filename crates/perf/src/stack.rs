//! A sample's stack: the chain that the kernel recorded, and then what unwinding its user stack gives.

use std::cell::RefCell;
use std::sync::Arc;

use tracemill_model::{ByteOrder, Frame, Message, Scratch, Stack, Text};
use tracemill_symbols::{Architecture, Binaries, BinaryId, Unwinder};

use crate::payload::MAPPING_SIZE;
use crate::record::misc;
use crate::{Bytes, Layout, Location, Sample, Slot};

/// A sample holds at most 64 KiB of stack.
const DEEPEST: usize = 4096;
const ABI_64: u64 = 2;

thread_local! {
    /// One that stops where perf does, one that is thorough, and room for their results.
    static UNWINDERS: RefCell<([Unwinder; 2], Vec<u64>)> = RefCell::new(([Unwinder::default(), Unwinder::thorough()], Vec::new()));
}

#[derive(Clone)]
pub(crate) struct SampleStack {
    pub binaries: Arc<Binaries>,
    pub architecture: Option<Architecture>,
    pub layout: Layout,
    pub register_mask: u64,
}

impl SampleStack {
    /// Gives up to `most` frames to `visit`, innermost first.
    pub fn unwind(
        &self,
        sample: Sample<'_>,
        most: usize,
        is_thorough: bool,
        visit: &mut dyn FnMut(Location),
    ) {
        let (stack, registers) =
            (sample.list(Slot::UserStack).rest, sample.list(Slot::UserRegisters));
        let Some(architecture) = self
            .architecture
            .filter(|_| !stack.is_empty() && sample.number(Slot::UserAbi) == Some(ABI_64))
        else {
            return;
        };
        let register = |number: u32| {
            let bit = 1u64.checked_shl(number).filter(|bit| self.register_mask & bit != 0)?;
            registers.u64s().nth((self.register_mask & (bit - 1)).count_ones() as usize)
        };
        let mappings = sample.list(Slot::Mappings).rest.as_chunks::<MAPPING_SIZE>().0;
        let locate = |address: u64| {
            let after = mappings
                .partition_point(|mapping| ByteOrder::Little.read(&mapping[..8]) <= address);
            let mut mapping = Bytes::new(&mappings[after.checked_sub(1)?][8..], ByteOrder::Little);
            let (end, shift, binary) = (mapping.u64()?, mapping.u64()?, BinaryId(mapping.u32()?));
            (address < end).then_some((binary, address.wrapping_add(shift)))
        };
        UNWINDERS.with_borrow_mut(|(unwinders, addresses)| {
            addresses.clear();
            unwinders[usize::from(is_thorough)].unwind(
                &self.binaries,
                architecture,
                &register,
                stack,
                &locate,
                most.min(DEEPEST),
                addresses,
            );
            for &address in addresses.iter() {
                let (binary, place) = locate(address).unzip();
                visit(Location {
                    address,
                    place: place.unwrap_or(address),
                    binary,
                    mode: misc::USER,
                    is_mapped: binary.is_some(),
                });
            }
        });
    }

    /// The real function's frame.
    fn resolve(&self, location: Location) -> Frame<'_> {
        let frame = Frame { address: location.address, ..Frame::default() };
        let binary = location.binary.and_then(|id| self.binaries.get(id));
        let path = binary.map(|binary| &*binary.origin().path);
        match binary.map(|binary| binary.symbol(location.place)) {
            Some(Ok(symbol)) => {
                Frame { symbol: Some((symbol.name, symbol.offset)), binary: path, ..frame }
            }
            Some(Err(why)) if location.is_mapped => {
                Frame { binary: path, unresolved: Some(why.reason()), ..frame }
            }
            _ if matches!(location.mode, misc::KERNEL | misc::USER) => {
                Frame { unresolved: Some("nothing is known to be mapped there"), ..frame }
            }
            _ => Frame { unresolved: Some("it is in a guest or the hypervisor"), ..frame },
        }
    }

    /// Those of the inlined functions too. A return address is sought at its call, just before it.
    fn expand(&self, location: Location, is_return: bool, visit: &mut dyn FnMut(Frame<'_>)) {
        let real = self.resolve(location);
        let binary =
            location.binary.and_then(|id| self.binaries.get(id)).filter(|_| real.symbol.is_some());
        let sources = binary
            .map_or(&[][..], |binary| binary.source(location.place.wrapping_sub(is_return.into())));
        if sources.is_empty() {
            return visit(real);
        }
        for (depth, source) in (0..sources.len()).rev().zip(sources) {
            let (file, line) =
                Some((&*source.file, source.line)).filter(|(_, line)| *line != 0).unzip();
            let symbol = if depth > 0 { Some((&*source.name, 0)) } else { real.symbol };
            visit(Frame { symbol, file, line, is_inlined: depth > 0, ..real });
        }
    }
}

impl Stack for SampleStack {
    fn frames(&self, payload: &[u8], visit: &mut dyn FnMut(Frame<'_>)) {
        let (sample, mut mode) = (Sample { layout: &self.layout, payload }, None);
        for location in sample.frames() {
            self.expand(location, mode.replace(location.mode) == Some(location.mode), visit);
        }
        self.unwind(sample, DEEPEST, true, &mut |location| {
            mode = Some(location.mode);
            self.expand(location, false, visit);
        });
        if mode.is_none() {
            self.expand(sample.ip(), false, visit);
        }
    }

    fn is_in_message(&self) -> bool {
        self.layout.offset(Slot::Frames).is_none()
    }

    fn place(&self, payload: &[u8]) -> [u64; 2] {
        let [_, place, binary] = Sample { layout: &self.layout, payload }.ip().to_words();
        [place, binary]
    }

    fn function(&self, payload: &[u8], visit: &mut dyn FnMut(Frame<'_>)) {
        visit(self.resolve(Sample { layout: &self.layout, payload }.ip()));
    }
}

/// The message of a sample that is not a tracepoint's: its period, and where it was taken.
impl Message for SampleStack {
    fn write(&self, payload: &[u8], _: &mut Scratch, out: &mut Text) {
        let sample = Sample { layout: &self.layout, payload };
        out.extend(b"period=");
        out.decimal(sample.period());
        if let Some(address) = sample.number(Slot::Address) {
            out.extend(b" addr=");
            out.prefixed_hex(address);
        }
        out.push(b' ');
        self.resolve(sample.ip()).write(out);
    }
}
