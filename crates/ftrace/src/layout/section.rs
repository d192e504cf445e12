//! A stretch of metadata, which is loaded whole.

use tracemill_input::{Input, Reader, as_index};
use tracemill_model::{ByteOrder, Fault};

use crate::compression::Compression;

/// The largest real one, the symbol table, has about 20 MiB.
pub(super) const MAX_SECTION_SIZE: u64 = 256 << 20;

#[derive(Clone, Copy, Debug)]
pub(crate) struct Section {
    pub offset: u64,
    pub size: u64,
    pub order: ByteOrder,
    pub compression: Option<Compression>,
    /// What it holds, for messages.
    pub subject: &'static str,
}

impl Section {
    /// As much of the contents as can be read, and why that is not all.
    pub fn load(self, input: &Input) -> (Vec<u8>, Option<Fault>) {
        let mut bytes = Vec::new();
        let fault = self.load_into(input, &mut bytes).err();
        (bytes, fault)
    }

    /// The same, for contents that follow their own length, which takes `prefix` bytes.
    pub fn load_text(self, input: &Input, prefix: usize) -> (Vec<u8>, Option<Fault>) {
        let (mut bytes, fault) = self.load(input);
        let len = self.order.read(bytes.drain(..prefix.min(bytes.len())).as_slice());
        let is_short = len > bytes.len() as u64;
        bytes.truncate(as_index(len));
        (
            bytes,
            fault.or_else(|| {
                is_short.then(|| self.damaged(input, "the stated length is too large"))
            }),
        )
    }

    /// Runs `parse` on the contents, and places its fault in the file.
    pub fn parse<T>(
        self,
        input: &Input,
        parse: impl FnOnce(&mut Reader<'_>) -> Result<T, Fault>,
    ) -> Result<T, Fault> {
        let (bytes, fault) = self.load(input);
        let contents = Input::from_bytes(input.name(), bytes);
        let parsed = parse(&mut Reader::new(&contents, self.order, 0, self.subject));
        match (fault, parsed) {
            (Some(fault), _) => Err(fault),
            (None, Ok(value)) => Ok(value),
            (None, Err(inner)) if inner.offset >= contents.size() => {
                Err(self.damaged(input, "it ends early"))
            }
            (None, Err(inner)) if self.compression.is_some() => {
                Err(input.damaged(self.offset, inner.cause))
            }
            (None, Err(inner)) => Err(input.damaged(self.offset + inner.offset, inner.cause)),
        }
    }

    fn damaged(self, input: &Input, cause: impl std::fmt::Display) -> Fault {
        input.damaged(self.offset, format!("cannot read {}: {cause}", self.subject))
    }

    fn load_into(self, input: &Input, bytes: &mut Vec<u8>) -> Result<(), Fault> {
        let Some(compression) = self.compression else {
            return self.load_plain(input, bytes);
        };
        let mut reader = Reader::new(input, self.order, self.offset, self.subject);
        let (packed_size, size) = (reader.number(4)?, reader.number(4)?);
        let mut packed = Vec::new();
        let loaded = Self { offset: reader.position, size: packed_size, ..self }
            .load_plain(input, &mut packed);
        // Text packs to a tenth or so. A larger claim must prove itself before it gets memory.
        if size <= MAX_SECTION_SIZE.min(32 * packed.len() as u64) {
            *bytes = vec![0; as_index(size)];
            if compression.unpack(&packed, bytes).is_ok() {
                return loaded;
            }
            bytes.clear();
        }
        let unpacked = compression.unpack_prefix(&packed, size.min(MAX_SECTION_SIZE), bytes);
        loaded?;
        match unpacked.map_err(|error| self.damaged(input, error))? as u64 {
            len if len == size => Ok(()),
            len => Err(self.damaged(input, format_args!("it unpacks to {len} bytes, not {size}"))),
        }
    }

    fn load_plain(self, input: &Input, bytes: &mut Vec<u8>) -> Result<(), Fault> {
        if self.size > MAX_SECTION_SIZE {
            let cause =
                format_args!("its size, {}, is over the limit of {MAX_SECTION_SIZE}", self.size);
            return Err(self.damaged(input, cause));
        }
        *bytes = vec![0; as_index(self.size.min(input.size().saturating_sub(self.offset)))];
        let len = input.read_at(self.offset, bytes).inspect_err(|_| bytes.clear())?;
        bytes.truncate(len);
        if len as u64 == self.size { Ok(()) } else { Err(input.cut_off(self.subject)) }
    }
}
