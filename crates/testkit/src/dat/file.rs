//! Writes a recording as the `trace-cmd.dat.v6` and `trace-cmd.dat.v7` manual pages describe.

use std::io::{Result, Seek, SeekFrom, Write};

use super::pages::Pages;
use super::{Compression, Instance, Recording, Records, Shape, events};

const BUFFER: u64 = 3;
const TRACECLOCK: u64 = 4;
const CPUCOUNT: u64 = 8;
const HEADER_INFO: u64 = 16;
const BUFFER_TEXT: u64 = 22;
const SECTION_HEADER_SIZE: u64 = 16;
const PAGES_IN_CHUNK: usize = 10;

impl Recording {
    /// The unused part of a page is skipped, so large pages make a sparse file.
    pub fn write(&self, shape: Shape, out: &mut (impl Write + Seek)) -> Result<()> {
        write!(out, "\x17\x08\x44tracing{}\0", shape.version)?;
        let order = shape.is_big_endian.into();
        out.write_all(&shape.numbers(&[
            (1, order),
            (1, shape.word as u64),
            (4, shape.page_size as u64),
        ]))?;
        let mut writer = Writer { recording: self, shape, out };
        if shape.version == 6 { writer.version_6() } else { writer.version_7() }
    }
}

struct Writer<'a, W> {
    recording: &'a Recording,
    shape: Shape,
    out: &'a mut W,
}

impl<W: Write + Seek> Writer<'_, W> {
    /// Returns where the bytes start.
    fn append(&mut self, bytes: impl AsRef<[u8]>) -> Result<u64> {
        let start = self.out.stream_position()?;
        self.out.write_all(bytes.as_ref())?;
        Ok(start)
    }

    fn patch(&mut self, offset: u64, numbers: &[(usize, u64)]) -> Result<()> {
        let end = self.out.stream_position()?;
        self.out.seek(SeekFrom::Start(offset))?;
        self.out.write_all(&self.shape.numbers(numbers))?;
        self.out.seek(SeekFrom::Start(end)).map(drop)
    }

    /// The six parts, in the order of their ids.
    fn metadata(&self) -> [Vec<u8>; 6] {
        let shape = self.shape;
        let (word, start) = (shape.word, 8 + shape.word);
        let page = format!(
            "\tfield: u64 timestamp;\toffset:0;\tsize:8;\tsigned:0;\n\
            \tfield: local_t commit;\toffset:8;\tsize:{word};\tsigned:1;\n\
            \tfield: int overwrite;\toffset:8;\tsize:1;\tsigned:1;\n\
            \tfield: char data;\toffset:{start};\tsize:{};\tsigned:1;\n",
            shape.page_size - start
        );
        let headers = [
            b"header_page\0",
            &*shape.counted(8, page),
            b"header_event\0",
            &shape.counted(8, "#\n"),
        ];
        let list = |formats: &[String]| {
            let texts = formats.iter().flat_map(|format| shape.counted(8, format));
            shape.numbers(&[(4, formats.len() as u64)]).into_iter().chain(texts).collect::<Vec<_>>()
        };
        let [(_, tracers), others @ ..] = events::systems(shape);
        let mut systems = shape.numbers(&[(4, others.len() as u64)]);
        for (name, formats) in others {
            systems.extend(name.bytes().chain([0]).chain(list(&formats)));
        }
        let names: String =
            self.recording.task_names.iter().map(|(pid, name)| format!("{pid} {name}\n")).collect();
        let (symbols, printk) =
            (shape.counted(4, events::kallsyms(shape)), shape.counted(4, events::PRINTK));
        [headers.concat(), list(&tracers), systems, symbols, printk, shape.counted(8, names)]
    }

    fn option(&self, id: u64, contents: &[u8]) -> Vec<u8> {
        [self.shape.numbers(&[(2, id)]), self.shape.counted(4, contents)].concat()
    }

    fn common_options(&self) -> Vec<u8> {
        let clock = format!("[{}]\0", self.recording.instances[0].clock);
        let own = self
            .recording
            .options
            .iter()
            .flat_map(|(id, contents)| self.option((*id).into(), contents));
        self.option(TRACECLOCK, clock.as_bytes()).into_iter().chain(own).collect()
    }

    fn cpu_count(&self) -> u64 {
        self.recording
            .instances
            .iter()
            .map(|instance| instance.cpus.len() as u64)
            .max()
            .unwrap_or(0)
    }

    fn version_6(&mut self) -> Result<()> {
        self.append(self.metadata().concat())?;
        self.append(self.shape.numbers(&[(4, self.cpu_count())]))?;
        self.append([b"options  \0", &*self.common_options()].concat())?;
        let mut pointers = vec![None];
        for instance in &self.recording.instances[1..] {
            let option = self.option(BUFFER, &[&[0; 8], instance.name.as_bytes(), b"\0"].concat());
            pointers.push(Some(self.append(option)? + 6));
        }
        self.append([0, 0])?;
        for (instance, pointer) in self.recording.instances.iter().zip(pointers) {
            if let Some(text) = &instance.text {
                return self.append(format!("latency  \0{text}")).map(drop);
            }
            let start = self.append("flyrecord\0")?;
            pointer.map(|pointer| self.patch(pointer, &[(8, start)])).transpose()?;
            let table = self.append(vec![0; 16 * usize::try_from(self.cpu_count()).unwrap()])?;
            self.append(self.shape.counted(8, format!("[{}]", instance.clock)))?;
            for (entry, records) in (table..).step_by(16).zip(&instance.cpus) {
                let (offset, size) = self.cpu_data(records)?;
                self.patch(entry, &[(8, offset), (8, size)])?;
            }
        }
        Ok(())
    }

    fn version_7(&mut self) -> Result<()> {
        self.append(format!("{:?}\0\0", self.shape.compression).to_lowercase())?;
        let first_options = self.append([0; 8])?;
        let mut options = self.common_options();
        options.extend(self.option(CPUCOUNT, &self.shape.numbers(&[(4, self.cpu_count())])));
        for (id, contents) in (HEADER_INFO..).zip(self.metadata()) {
            let offset =
                self.section(id, true, |writer| writer.append(writer.shape.pack(&contents)))?.0;
            options.extend(self.option(id, &self.shape.numbers(&[(8, offset)])));
        }
        let next_options = self.options_section(first_options, options)?;
        let buffers = self.recording.instances.iter().map(|instance| self.buffer(instance));
        let buffers = buffers.collect::<Result<Vec<_>>>()?;
        self.options_section(next_options, buffers.concat()).map(drop)
    }

    /// Returns the section's offset, and the result of `write`.
    fn section<T>(
        &mut self,
        id: u64,
        may_pack: bool,
        write: impl FnOnce(&mut Self) -> Result<T>,
    ) -> Result<(u64, T)> {
        let is_packed = may_pack && self.shape.compression != Compression::None;
        let start =
            self.append(self.shape.numbers(&[(2, id), (2, is_packed.into()), (4, 0), (8, 0)]))?;
        let result = write(self)?;
        let size = self.out.stream_position()? - start - SECTION_HEADER_SIZE;
        self.patch(start + 8, &[(8, size)])?;
        Ok((start, result))
    }

    /// Makes `pointer` lead to the section, and returns where its own pointer to the next one is.
    fn options_section(&mut self, pointer: u64, mut options: Vec<u8>) -> Result<u64> {
        options.extend(self.option(0, &[0; 8]));
        let (offset, _) = self.section(0, false, |writer| writer.append(options))?;
        self.patch(pointer, &[(8, offset)])?;
        Ok(self.out.stream_position()? - 8)
    }

    /// Writes an instance's section, and returns the option that describes it.
    fn buffer(&mut self, instance: &Instance) -> Result<Vec<u8>> {
        let (shape, id) = (self.shape, if instance.text.is_some() { BUFFER_TEXT } else { BUFFER });
        let (offset, table) = self.section(id, true, |writer| {
            if let Some(text) = &instance.text {
                writer.chunks([text.as_bytes().to_vec()].into_iter())?;
                return Ok(Vec::new());
            }
            let mut table =
                shape.numbers(&[(4, shape.page_size as u64), (4, instance.cpus.len() as u64)]);
            for (cpu, records) in (0..).zip(&instance.cpus) {
                let (offset, size) = writer.cpu_data(records)?;
                table.extend(shape.numbers(&[(4, cpu), (8, offset), (8, size)]));
            }
            Ok(table)
        })?;
        let names = format!("{}\0{}\0", instance.name, instance.clock);
        Ok(self.option(id, &[shape.numbers(&[(8, offset)]), names.into_bytes(), table].concat()))
    }

    /// Returns the data's offset and size.
    fn cpu_data(&mut self, records: &Records) -> Result<(u64, u64)> {
        let page_size = self.shape.page_size;
        let mut pages = Pages { records: records().peekable(), shape: self.shape }.peekable();
        let start = self.out.stream_position()?.next_multiple_of(page_size as u64);
        if pages.peek().is_none() {
            return Ok((start, 0));
        }
        self.out.seek(SeekFrom::Start(start))?;
        if self.shape.compression == Compression::None {
            for page in pages {
                self.out.write_all(&page)?;
                if let Some(hole) = (page_size - page.len()).checked_sub(1) {
                    self.out.seek_relative(hole.try_into().unwrap())?;
                    self.out.write_all(&[0])?;
                }
            }
        } else {
            self.chunks(std::iter::from_fn(|| {
                let mut chunk = Vec::new();
                for page in pages.by_ref().take(PAGES_IN_CHUNK) {
                    chunk.extend(page);
                    chunk.resize(chunk.len().next_multiple_of(page_size), 0);
                }
                Some(chunk).filter(|chunk| !chunk.is_empty())
            }))?;
        }
        Ok((start, self.out.stream_position()? - start))
    }

    fn chunks(&mut self, chunks: impl Iterator<Item = Vec<u8>>) -> Result<()> {
        let is_packed = self.shape.compression != Compression::None;
        let (count_offset, mut count) = (is_packed.then(|| self.append([0; 4])).transpose()?, 0);
        for chunk in chunks {
            self.append(self.shape.pack(&chunk))?;
            count += 1;
        }
        count_offset.map_or(Ok(()), |offset| self.patch(offset, &[(4, count)]))
    }
}
