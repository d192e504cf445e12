//! The ring buffers' own counters, which the recorder saved as text.

use super::{MAX_CPUS, Notes};

#[derive(Debug, Default, PartialEq, Eq)]
pub(crate) struct BufferStats {
    /// Empty for the top instance.
    pub name: String,
    pub cpus: Vec<CpuStats>,
    /// Whether the kernel wrote the clock's reading in seconds.
    pub tells_time: Option<bool>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(crate) struct CpuStats {
    pub cpu: u32,
    /// How many events the recorder took out of the buffer.
    pub read: u64,
    /// How many were still in it when the counters were saved.
    pub left: u64,
    /// How many were overwritten. The next page has a mark, and the count if there was room.
    pub overrun: u64,
    /// Events that found the buffer full. Unlike overwritten ones, they leave no mark on a page.
    pub unmarked_losses: u64,
}

impl BufferStats {
    pub fn of(&self, cpu: u32) -> Option<CpuStats> {
        let index = self.cpus.binary_search_by_key(&cpu, |stats| stats.cpu);
        index.ok().map(|index| self.cpus[index])
    }
}

impl Notes {
    /// In the order of the instances' data, the top one first.
    pub(crate) fn buffer_stats(&self) -> Vec<BufferStats> {
        let mut buffers = vec![BufferStats::default()];
        let text = String::from_utf8_lossy(&self.cpu_stats.join(&b'\n')).into_owned();
        for (key, value) in text.lines().filter_map(|line| line.split_once(": ")) {
            if key == "Buffer" {
                buffers.push(BufferStats { name: value.to_owned(), ..BufferStats::default() });
            } else if let ("now ts", Some(buffer)) = (key, buffers.last_mut()) {
                buffer.tells_time = Some(value.contains('.'));
            }
            let (Some(buffer), Ok(number)) = (buffers.last_mut(), value.trim().parse::<u64>())
            else {
                continue;
            };
            match (key, buffer.cpus.last_mut()) {
                ("CPU", _) => {
                    let cpu = u32::try_from(number).ok().filter(|cpu| *cpu < MAX_CPUS);
                    buffer.cpus.extend(cpu.map(|cpu| CpuStats { cpu, ..CpuStats::default() }));
                }
                ("read events", Some(cpu)) => cpu.read = number,
                ("entries", Some(cpu)) => cpu.left = number,
                ("overrun", Some(cpu)) => cpu.overrun = number,
                ("dropped events" | "commit overrun", Some(cpu)) => {
                    cpu.unmarked_losses = cpu.unmarked_losses.saturating_add(number);
                }
                _ => {}
            }
        }
        buffers
    }
}
