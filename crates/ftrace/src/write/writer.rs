//! Writes the events after the head, one instance and one CPU at a time.

use std::io::{self, BufWriter, Read, Seek, SeekFrom, Write};

use tracemill_model::ByteOrder;

use super::bytes::{Bytes, number};
use super::head::{BUFFER, BUFFER_TEXT, Head, OPTIONS, PlannedBuffer, section_header};
use super::{Encoding, FileOption, Metadata, Packer, invalid};
use crate::feed::{could_pack_to, largest_chunk};
use crate::layout::MAX_CPUS;

/// A reader holds a chunk of each CPU, and larger ones pack little better.
const CHUNK_SIZE: usize = 64 << 10;

/// Call [`buffer`](Self::buffer), then [`cpu`](Self::cpu), then [`pages`](Self::pages) or
/// [`chunk`](Self::chunk), each as often as needed, and last [`finish`](Self::finish).
///
/// Instances and CPUs come in rising order. Those that are passed over have no events.
pub struct Writer<W: Write + Seek> {
    out: Output<W>,
    encoding: Encoding,
    cpu_count: u32,
    buffers: Vec<PlannedBuffer>,
    /// 1 if the top instance was added to those of the metadata.
    added: usize,
    /// How many of `buffers` have been begun.
    begun: usize,
    open: Option<OpenBuffer>,
    options: Vec<(u16, u64, usize)>,
    names_its_clock: bool,
    next_options: u64,
    packer: Option<Packer>,
    /// Less than a chunk.
    waiting: Vec<u8>,
    packed: Vec<u8>,
}

struct OpenBuffer {
    plan: PlannedBuffer,
    start: u64,
    cpus: Vec<Region>,
}

#[derive(Default)]
struct Region {
    cpu: u32,
    /// 0 until it has data.
    offset: u64,
    size: u64,
    chunks: u64,
}

impl<W: Write + Seek> Writer<W> {
    /// Writes the metadata at the start of `out`, which must be empty and needs no buffering.
    pub fn new(out: W, metadata: &Metadata, encoding: Encoding) -> io::Result<Self> {
        let head = Head::new(metadata, encoding, true)?;
        let file = BufWriter::with_capacity(256 << 10, out);
        let mut out = Output { file, order: metadata.order, position: 0 };
        out.append(&head.out.bytes)?;
        Ok(Self {
            out,
            encoding,
            cpu_count: metadata.cpu_count,
            added: head.buffers.len() - metadata.buffers.len(),
            buffers: head.buffers,
            begun: 0,
            open: None,
            options: head.options,
            names_its_clock: head.names_its_clock,
            next_options: head.next_options,
            packer: encoding.compression.map(Packer::new).transpose()?,
            waiting: Vec::new(),
            packed: Vec::new(),
        })
    }

    /// Begins the instance at `index` of [`Metadata::buffers`]. One of text needs no `cpu`.
    pub fn buffer(&mut self, index: usize) -> io::Result<()> {
        if !(self.begun..self.buffers.len()).contains(&(index + self.added)) {
            return Err(invalid(format!("instance {index} is unknown or out of order")));
        }
        self.begin_buffers(index + self.added + 1)
    }

    pub fn cpu(&mut self, cpu: u32) -> io::Result<()> {
        self.end_cpu()?;
        let limit = if self.encoding.version == 6 { self.cpu_count } else { MAX_CPUS };
        let open = self.open.as_mut().filter(|open| !open.plan.info.is_text);
        let cpus = &mut open.ok_or_else(|| invalid("a CPU needs an instance of pages"))?.cpus;
        if cpu >= limit || cpus.last().is_some_and(|last| last.cpu >= cpu) {
            return Err(invalid(format!("CPU {cpu} is out of order, or not below {limit}")));
        }
        cpus.push(Region { cpu, ..Region::default() });
        Ok(())
    }

    /// Adds sub-buffers as the kernel gives them, or text. They may be split anywhere.
    pub fn pages(&mut self, mut bytes: &[u8]) -> io::Result<()> {
        if self.packer.is_none() && !bytes.is_empty() {
            return self.append_data(&[bytes], 0);
        }
        let size = self.chunk_size();
        while !bytes.is_empty() {
            let (now, later) = bytes.split_at(bytes.len().min(size - self.waiting.len()));
            self.waiting.extend_from_slice(now);
            if self.waiting.len() == size {
                self.pack_waiting()?;
            }
            bytes = later;
        }
        Ok(())
    }

    /// Adds whole sub-buffers, `size` bytes in all, that are packed with the file's algorithm.
    pub fn chunk(&mut self, packed: &[u8], size: u64) -> io::Result<()> {
        let is_sound = size <= largest_chunk(self.page_size().into())
            && could_pack_to(size, packed.len() as u64);
        if self.packer.is_none() || !is_sound {
            let len = packed.len();
            return Err(invalid(format!("this file cannot hold {size} bytes packed to {len}")));
        }
        self.pack_waiting()?;
        self.append_chunk(packed, size)
    }

    /// A good size for the chunks of the current instance.
    pub fn chunk_size(&self) -> usize {
        CHUNK_SIZE.max(self.page_size() as usize)
    }

    /// Replaces the metadata's last option of this id. Says whether that one was large enough; the
    /// rest of it becomes zeros.
    pub fn amend(&mut self, option: &FileOption) -> io::Result<bool> {
        match self.options.iter().rfind(|(id, ..)| *id == option.id) {
            Some(&(_, offset, size)) if option.data.len() <= size => {
                let mut data = option.data.clone();
                data.resize(size, 0);
                self.out.patch(offset, &data).map(|()| true)
            }
            _ => Ok(false),
        }
    }

    /// The size of the file so far.
    pub fn position(&self) -> u64 {
        self.out.position
    }

    /// Hands all data that was added to the output, which may then be synced.
    pub fn flush(&mut self) -> io::Result<&W> {
        self.pack_waiting()?;
        self.out.file.flush()?;
        Ok(self.out.file.get_ref())
    }

    /// Does not sync.
    pub fn finish(mut self) -> io::Result<W> {
        self.begin_buffers(self.buffers.len())?;
        self.end_buffer()?;
        self.out.file.into_inner().map_err(io::IntoInnerError::into_error)
    }

    fn page_size(&self) -> u32 {
        self.open.as_ref().map_or(1, |open| open.plan.info.page_size)
    }

    fn pack_waiting(&mut self) -> io::Result<()> {
        let Some(packer) = self.packer.as_mut().filter(|_| !self.waiting.is_empty()) else {
            return Ok(());
        };
        let mut packed = std::mem::take(&mut self.packed);
        packer.pack(&self.waiting, &mut packed)?;
        self.append_chunk(&packed, self.waiting.len() as u64)?;
        self.waiting.clear();
        self.packed = packed;
        Ok(())
    }

    fn append_chunk(&mut self, packed: &[u8], size: u64) -> io::Result<()> {
        let mut sizes = Bytes::new(self.out.order);
        sizes.number(4, packed.len() as u64)?.number(4, size)?;
        self.append_data(&[&sizes.bytes, packed], 1)
    }

    fn append_data(&mut self, pieces: &[&[u8]], chunks: u64) -> io::Result<()> {
        let page_size = self.page_size().into();
        let region = self.open.as_mut().and_then(|open| open.cpus.last_mut());
        let region = region.ok_or_else(|| invalid("events need an instance and a CPU"))?;
        if region.offset == 0 {
            let padding = self.out.position.next_multiple_of(page_size) - self.out.position;
            self.out.position += io::copy(&mut io::repeat(0).take(padding), &mut self.out.file)?;
            region.offset = self.out.position;
            if self.packer.is_some() {
                self.out.append(&[0; 4])?;
            }
        }
        pieces.iter().try_for_each(|piece| self.out.append(piece))?;
        (region.size, region.chunks) = (self.out.position - region.offset, region.chunks + chunks);
        Ok(())
    }

    fn end_cpu(&mut self) -> io::Result<()> {
        self.pack_waiting()?;
        match self.open.as_ref().and_then(|open| open.cpus.last()) {
            Some(last) if last.chunks > 0 => self.out.patch_number(last.offset, 4, last.chunks),
            _ => Ok(()),
        }
    }

    fn begin_buffers(&mut self, count: usize) -> io::Result<()> {
        while self.begun < count {
            self.end_buffer()?;
            let (plan, start) = (self.buffers[self.begun].clone(), self.out.position);
            let (info, mut out) = (&plan.info, Bytes::new(self.out.order));
            if self.encoding.version == 7 {
                let id = if info.is_text { BUFFER_TEXT } else { BUFFER };
                section_header(&mut out, id, self.packer.is_some(), plan.description)?
                    .number(8, 0)?;
            } else if info.is_text {
                out.name("latency  ");
            } else {
                out.name("flyrecord").raw(&vec![0; 16 * self.cpu_count as usize]);
                if self.names_its_clock {
                    let clock = format!("[{}]", info.clock);
                    out.counted(8, if info.clock.is_empty() { &[] } else { clock.as_bytes() })?;
                }
            }
            plan.pointer.map_or(Ok(()), |pointer| self.out.patch_number(pointer, 8, start))?;
            self.out.append(&out.bytes)?;
            // Text starts at once, not on a page boundary.
            let text =
                info.is_text.then(|| Region { offset: self.out.position, ..Region::default() });
            if info.is_text && self.packer.is_some() {
                self.out.append(&[0; 4])?;
            }
            self.open = Some(OpenBuffer { plan, start, cpus: text.into_iter().collect() });
            self.begun += 1;
        }
        Ok(())
    }

    fn end_buffer(&mut self) -> io::Result<()> {
        self.end_cpu()?;
        match self.open.take() {
            Some(open) if self.encoding.version == 7 => self.describe_section(open),
            Some(open) if !open.plan.info.is_text => self.fill_table(open),
            _ => Ok(()),
        }
    }

    fn fill_table(&mut self, open: OpenBuffer) -> io::Result<()> {
        let (mut table, mut regions) = (Bytes::new(self.out.order), open.cpus.iter().peekable());
        for cpu in 0..self.cpu_count {
            let region = regions.next_if(|region| region.cpu == cpu);
            let (offset, size) = region.map_or((0, 0), |region| (region.offset, region.size));
            table.number(8, offset)?.number(8, size)?;
        }
        self.out.patch(open.start + "flyrecord\0".len() as u64, &table.bytes)
    }

    fn describe_section(&mut self, OpenBuffer { plan, start, cpus }: OpenBuffer) -> io::Result<()> {
        let [mut option, mut options, mut section] = [(); 3].map(|()| Bytes::new(self.out.order));
        option.number(8, start)?.name(&plan.info.name).name(&plan.info.clock);
        if !plan.info.is_text {
            option.number(4, plan.info.page_size.into())?.number(4, cpus.len() as u64)?;
            for Region { cpu, offset, size, .. } in cpus {
                option.number(4, cpu.into())?.number(8, offset)?.number(8, size)?;
            }
        }
        options.option(if plan.info.is_text { BUFFER_TEXT } else { BUFFER }, &option.bytes)?;
        options.option(OPTIONS, &[0; 8])?;
        section_header(&mut section, OPTIONS, false, 0)?.counted(8, &options.bytes)?;
        let end = self.out.position;
        self.out.append(&section.bytes)?;
        self.out.patch_number(start + 8, 8, end - start - 16)?;
        self.out.patch_number(self.next_options, 8, end)?;
        self.next_options = self.out.position - 8;
        Ok(())
    }
}

struct Output<W: Write> {
    file: BufWriter<W>,
    order: ByteOrder,
    position: u64,
}

impl<W: Write + Seek> Output<W> {
    fn append(&mut self, bytes: &[u8]) -> io::Result<()> {
        self.position += bytes.len() as u64;
        self.file.write_all(bytes)
    }

    fn patch(&mut self, offset: u64, bytes: &[u8]) -> io::Result<()> {
        self.file.seek(SeekFrom::Start(offset))?;
        self.file.write_all(bytes)?;
        self.file.seek(SeekFrom::Start(self.position)).map(drop)
    }

    fn patch_number(&mut self, offset: u64, size: usize, value: u64) -> io::Result<()> {
        self.patch(offset, &number(self.order, size, value)?)
    }
}
