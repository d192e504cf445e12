//! Saves a recording as metadata, stream files and their indexes.

use std::fs::{self, File};
use std::io::{self, BufWriter, Write};
use std::path::Path;

use super::{Packet, Recording};

/// A magic number, the version 1.1, and the size of an entry.
const INDEX_HEADER: [u32; 4] = [0xc1f1_dcc1, 1, 1, 72];

impl Recording {
    pub fn write(&self, folder: &Path) -> io::Result<()> {
        self.write_part(folder, |_| true)
    }

    /// Only some packets, as in a snapshot or a rotated chunk.
    pub fn write_part(&self, folder: &Path, keeps: impl Fn(&Packet) -> bool) -> io::Result<()> {
        fs::create_dir_all(folder)?;
        fs::write(folder.join("metadata"), self.metadata())?;
        for (id, channel) in self.channels.iter().enumerate() {
            for cpu in 0..channel.cpus.len() {
                let mut packets = self.packets(id, cpu).filter(&keeps).peekable();
                let mut part = 0;
                while packets.peek().is_some() {
                    let (suffix, count) = match self.shape.packets_per_file {
                        Some(count) => (format!("_{part}"), count),
                        None => (String::new(), usize::MAX),
                    };
                    let name = format!("{}_{cpu}{suffix}", channel.name);
                    self.write_file(folder, &name, [id, cpu], packets.by_ref().take(count))?;
                    part += 1;
                }
            }
        }
        Ok(())
    }

    fn write_file(
        &self,
        folder: &Path,
        name: &str,
        ids: [usize; 2],
        packets: impl Iterator<Item = Packet>,
    ) -> io::Result<()> {
        let mut file = BufWriter::new(File::create(folder.join(name))?);
        let (mut index, mut offset) = (INDEX_HEADER.map(u32::to_be_bytes).concat(), 0);
        let [channel, cpu] = ids.map(|id| id as u64);
        for packet in packets {
            file.write_all(&packet.bytes)?;
            let [total, content] =
                [packet.bytes.len(), packet.content_size()].map(|len| len as u64);
            let Packet { begin, end, discarded, sequence, .. } = packet;
            let entry =
                [offset, 8 * total, 8 * content, begin, end, discarded, channel, cpu, sequence];
            index.extend(entry.into_iter().flat_map(u64::to_be_bytes));
            offset += total;
        }
        if self.shape.has_index {
            fs::create_dir_all(folder.join("index"))?;
            fs::write(folder.join(format!("index/{name}.idx")), index)?;
        }
        file.flush()
    }
}
