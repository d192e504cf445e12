//! What perf's profile calls an address.

use tracemill_model::Text;
use tracemill_perf::record::misc;
use tracemill_perf::{Location, PerfData};
use tracemill_symbols::{Binary, Frame, Kind, Origin, Resolved};

/// Where a sample was taken, or one of its callers.
#[derive(Clone, Copy)]
pub(super) struct Spot<'a> {
    pub location: Location,
    pub binary: Option<&'a Binary>,
    pub symbol: Option<Resolved<'a>>,
    /// Is shown if there is no symbol.
    pub number: u64,
    /// The function that is inlined in `symbol` here, if the spot stands for that.
    pub inlined: Option<&'a [u8]>,
    source: Option<&'a Frame>,
}

impl<'a> Spot<'a> {
    pub fn new(trace: &'a PerfData, location: Location) -> Self {
        let binary = location.binary.and_then(|id| trace.binaries().get(id));
        let symbol = binary.and_then(|binary| binary.symbol(location.place).ok());
        let binary = binary.filter(|_| location.is_mapped || symbol.is_some());
        let number = match binary.map(|binary| &binary.origin().kind) {
            Some(Kind::Module { start }) => location.place.wrapping_sub(*start),
            _ => location.place,
        };
        Self { location, binary, symbol, number, inlined: None, source: None }
    }

    /// Gives `visit` the spot as a frame of a call chain, after the functions that are inlined there.
    pub fn as_caller(self, has_inlined: bool, mut visit: impl FnMut(Self)) {
        let real = Self { number: self.location.address, ..self };
        let binary = self.binary.filter(|_| has_inlined && self.symbol.is_some());
        let sources = binary.map_or(&[][..], |binary| binary.source(self.location.place));
        let Some((outermost, inlined)) = sources.split_last() else { return visit(real) };
        for source in inlined {
            visit(Self { inlined: Some(&source.name), source: Some(source), ..real });
        }
        visit(Self { source: Some(outermost), ..real });
    }

    pub fn level(&self) -> u8 {
        match self.location.mode {
            misc::KERNEL => b'k',
            misc::USER => b'.',
            _ => b'H',
        }
    }

    pub fn write_source_line(&self, out: &mut Text) {
        let Some(binary) = self.binary else { return out.extend(b"??:0") };
        let source = self.source.or_else(|| binary.source(self.location.place).first());
        match (source.filter(|source| source.line != 0), self.symbol) {
            (Some(source), _) => {
                out.extend(last_part(&source.file));
                write!(out, ":{}", source.line);
            }
            (None, Some(symbol)) => {
                out.extend(symbol.name);
                write!(out, "+{}", symbol.offset);
            }
            (None, None) => {
                out.extend(&short_name(binary.origin()));
                write!(out, "[{:x}]", self.number);
            }
        }
    }
}

pub(super) fn short_name(origin: &Origin) -> Vec<u8> {
    let name = last_part(&origin.path);
    let text = String::from_utf8_lossy(name);
    match origin.kind {
        Kind::Kernel { .. } if text.contains("vmlinux") => b"[kernel.vmlinux]".to_vec(),
        Kind::Module { .. } if let Some((stem, _)) = text.rsplit_once(".ko") => {
            format!("[{}]", stem.replace('-', "_")).into_bytes()
        }
        Kind::Jit => {
            let pid = text.trim_start_matches("perf-").trim_end_matches(".map");
            format!("[JIT] tid {pid}").into_bytes()
        }
        _ => name.to_vec(),
    }
}

fn last_part(path: &[u8]) -> &[u8] {
    path.rsplit(|byte| *byte == b'/').next().unwrap_or(path)
}
