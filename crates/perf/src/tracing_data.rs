//! The formats of a recording's tracepoints, laid out as the start of an early trace.dat.

use std::collections::BTreeMap;
use std::sync::Arc;

use tracemill_model::{ByteOrder, IntType};
use tracemill_tracefmt::{Abi, Format, name_and_id};

use crate::Bytes;
use crate::bytes::text;

pub(crate) const MAGIC: &[u8] = b"\x17\x08\x44tracing";
/// The system of the formats that stand in for lost ones, so that perf reads a recovered file.
pub(crate) const STAND_INS: &str = "undescribed";

/// A tracepoint's system, and the text of its format.
pub(crate) type FormatFile = (String, Vec<u8>);

/// As much as can be read.
#[derive(Default)]
pub(crate) struct TracingData<'a> {
    pub abi: Option<Abi>,
    /// By id.
    pub formats: BTreeMap<u64, Arc<FormatFile>>,
    pub kallsyms: &'a [u8],
    pub printk: &'a [u8],
    pub is_whole: bool,
}

impl<'a> TracingData<'a> {
    pub fn parse(bytes: &'a [u8]) -> Self {
        let mut data = Self::default();
        data.is_whole = data.read(bytes).is_some();
        data
    }

    fn read(&mut self, bytes: &'a [u8]) -> Option<()> {
        let mut bytes = Bytes::new(bytes.strip_prefix(MAGIC)?, ByteOrder::Little);
        let _version = bytes.terminated()?;
        let &[is_big_endian, recorder_word, ..] = bytes.take(6)? else { return None };
        bytes.order = if is_big_endian == 1 { ByteOrder::Big } else { ByteOrder::Little };
        let _label = bytes.terminated()?;
        let page = Format::parse("", sized(&mut bytes)?);
        let word = page.field("commit").map_or(recorder_word.into(), |commit| commit.size);
        self.abi = Some(Abi {
            order: bytes.order,
            word: if word == 4 { IntType::U32 } else { IntType::U64 },
        });
        let _event_header = (bytes.terminated()?, sized(&mut bytes)?);
        self.read_system("ftrace", &mut bytes)?;
        for _ in 0..bytes.u32()? {
            self.read_system(&text(bytes.terminated()?), &mut bytes)?;
        }
        for table in [&mut self.kallsyms, &mut self.printk] {
            let size = bytes.u32()?;
            *table = bytes.take(size.into())?;
        }
        Some(())
    }

    fn read_system(&mut self, system: &str, bytes: &mut Bytes<'a>) -> Option<()> {
        for _ in 0..bytes.u32()? {
            let text = sized(bytes)?;
            self.formats.extend(name_and_id(text).1.filter(|_| system != STAND_INS).map(|id| {
                (id.into(), Arc::new((system.chars().take(256).collect(), text.to_vec())))
            }));
        }
        Some(())
    }
}

fn sized<'a>(bytes: &mut Bytes<'a>) -> Option<&'a [u8]> {
    let size = bytes.u64()?;
    bytes.take(size)
}
