//! The kernel, tasks and mappings that were there before the recording, of which it gets no records.

use std::collections::BTreeSet;
use std::ffi::OsStr;
use std::fs::{self, File};
use std::io::{BufRead, BufReader};
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use rustc_hash::FxHashMap;
use tracemill_record::host::threads_of;
use tracemill_symbols::BuildId;

use super::records::{Mapping, Records};
use crate::Warn;

pub(super) struct Existing {
    pub records: Records,
    has_build_ids: bool,
    has_data_mappings: bool,
    /// By device and inode.
    build_ids: FxHashMap<([u32; 2], u64), Option<BuildId>>,
}

impl Existing {
    pub fn new(records: Records, has_build_ids: bool, has_data_mappings: bool) -> Self {
        Self { records, has_build_ids, has_data_mappings, build_ids: FxHashMap::default() }
    }

    pub fn add_kernel(&mut self, warn: Warn<'_>) {
        let text = File::open("/proc/kallsyms").ok().map(BufReader::new).and_then(kernel_text);
        let (symbol, start, end) = text.unwrap_or(("_text".to_owned(), 0, 0));
        if start == 0 {
            warn(
                "the kernel hides its addresses, so its samples may have no symbols. Run as root, \
                 or: sysctl kernel.kptr_restrict=0",
            );
        }
        let mut add = |name: &str, start, end: u64, file_offset, notes: &str| {
            let (path, protection) = (name.as_bytes(), Mapping::EXECUTABLE);
            let len = end.saturating_sub(start);
            let mapping =
                Mapping { start, len, file_offset, protection, path, ..Mapping::default() };
            let build_id = self.has_build_ids.then(|| BuildId::of_notes(Path::new(notes)));
            self.records.mapping(None, &mapping, build_id.flatten());
        };
        // The symbol's address tells a reader how far the kernel was moved at boot.
        add(&format!("[kernel.kallsyms]{symbol}"), start, end, start, "/sys/kernel/notes");
        for (start, end, name) in modules(&fs::read_to_string("/proc/modules").unwrap_or_default())
        {
            let notes = format!("/sys/module/{name}/notes/.note.gnu.build-id");
            add(&format!("[{name}]"), start, end, 0, &notes);
        }
    }

    pub fn add_all_processes(&mut self) {
        let entries = fs::read_dir("/proc").into_iter().flatten().flatten();
        self.add_processes_of(entries.filter_map(|entry| entry.file_name().to_str()?.parse().ok()));
    }

    /// A task that ends meanwhile is left out.
    pub fn add_processes_of(&mut self, threads: impl Iterator<Item = u32>) {
        let processes: BTreeSet<_> = threads.filter_map(process_and_parent).collect();
        for (pid, parent) in processes {
            let threads = threads_of(pid);
            let read = |tid: &u32, file| fs::read(format!("/proc/{pid}/task/{tid}/{file}")).ok();
            for tid in &threads {
                let Some(name) = read(tid, "comm") else { continue };
                self.records.fork(pid, *tid, if *tid == pid { parent } else { pid });
                self.records.name(pid, *tid, name.strip_suffix(b"\n").unwrap_or(&name));
            }
            // If the first thread has ended, only the others show the mappings.
            let maps = |tid| Some((tid, read(tid, "maps").filter(|text| !text.is_empty())?));
            if let Some((tid, text)) = threads.iter().find_map(maps) {
                self.add_mappings(pid, *tid, &text);
            }
        }
    }

    fn add_mappings(&mut self, pid: u32, tid: u32, maps: &[u8]) {
        let mappings: Vec<_> = maps.split(|byte| *byte == b'\n').filter_map(mapping).collect();
        for code in mappings.iter().filter(|it| self.has_build_ids && it.is_code() && it.inode != 0)
        {
            self.build_ids.entry((code.device, code.inode)).or_insert_with(|| build_id(tid, code));
        }
        for mapping in mappings.iter().filter(|it| self.has_data_mappings || it.is_code()) {
            let build_id = self.build_ids.get(&(mapping.device, mapping.inode)).copied();
            self.records.mapping(Some(pid), mapping, build_id.flatten());
        }
    }
}

fn process_and_parent(tid: u32) -> Option<(u32, u32)> {
    let status = fs::read(format!("/proc/{tid}/status")).ok()?;
    let status = String::from_utf8_lossy(&status);
    let number = |key| status.lines().find_map(|line| line.strip_prefix(key))?.trim().parse().ok();
    number("Tgid:").zip(number("PPid:"))
}

/// Root can open the very file that is mapped, even if it was replaced. Others go by its path.
fn build_id(tid: u32, code: &Mapping<'_>) -> Option<BuildId> {
    let mapped = format!("/proc/{tid}/map_files/{:x}-{:x}", code.start, code.start + code.len);
    let named = [format!("/proc/{tid}/root").as_bytes(), code.path].concat();
    let paths = [PathBuf::from(mapped), OsStr::from_bytes(&named).into()];
    paths.iter().filter(|path| path.is_file()).find_map(|path| BuildId::of_file(path))
}

fn hexadecimal(text: &str) -> Option<u64> {
    u64::from_str_radix(text.trim_start_matches("0x"), 16).ok()
}

/// A line of `/proc/PID/maps`.
fn mapping(line: &[u8]) -> Option<Mapping<'_>> {
    let mut parts = line.splitn(6, |byte| *byte == b' ');
    let mut word = || str::from_utf8(parts.next()?).ok();
    let ((start, end), access, offset) = (word()?.split_once('-')?, word()?, word()?);
    let ((major, minor), inode) = (word()?.split_once(':')?, word()?.parse().ok()?);
    let path = parts.next().unwrap_or_default().trim_ascii_start();
    let bit = |letter, value| if access.contains(letter) { value } else { 0 };
    Some(Mapping {
        start: hexadecimal(start)?,
        len: hexadecimal(end)?.checked_sub(hexadecimal(start)?)?,
        file_offset: hexadecimal(offset)?,
        device: [u32::from_str_radix(major, 16).ok()?, u32::from_str_radix(minor, 16).ok()?],
        inode,
        protection: bit('r', 1) | bit('w', 2) | bit('x', Mapping::EXECUTABLE),
        flags: bit('s', 1) | bit('p', 2),
        path: if path.is_empty() || path.starts_with(b"[anon:") { b"//anon" } else { path },
    })
}

/// The symbol that the kernel's code starts with, its address, and the end of the code.
fn kernel_text(kallsyms: impl BufRead) -> Option<(String, u64, u64)> {
    let mut first = None;
    for line in kallsyms.lines().map_while(Result::ok) {
        let address = || hexadecimal(line.split(' ').next()?);
        match line.rsplit(' ').next()? {
            name @ "_text" => first = Some((name.to_owned(), address()?)),
            name @ "_stext" if first.is_none() => first = Some((name.to_owned(), address()?)),
            "_etext" => return first.zip(address()).map(|((name, start), end)| (name, start, end)),
            _ => {}
        }
    }
    None
}

/// The start, end and name of each in `/proc/modules`, unless the addresses are hidden.
fn modules(text: &str) -> Vec<(u64, u64, &str)> {
    let module = |line| {
        let mut words = str::split(line, ' ');
        let (name, size) = (words.next()?, words.next()?.parse().ok()?);
        let start = hexadecimal(words.nth(3)?).filter(|start| *start != 0)?;
        Some((start, start.saturating_add(size), name))
    };
    let mut modules: Vec<_> = text.lines().filter_map(module).collect();
    modules.sort_unstable();
    // The size includes the data, which since Linux 6.4 lies apart from the code.
    for index in 1..modules.len() {
        modules[index - 1].1 = modules[index - 1].1.min(modules[index].0);
    }
    modules
}

#[cfg(test)]
mod tests {
    use std::process;

    use tracemill_perf::record::{self, Mmap, Record};

    use super::*;
    use crate::linux::ORDER;

    #[test]
    fn a_path_may_have_spaces_or_be_missing() {
        let named = mapping(b"1000-3000 r-xp 00002000 fe:0a 77      /a b/c (deleted)").unwrap();
        let (device, path) = ([0xfe, 10], &b"/a b/c (deleted)"[..]);
        let (start, len, file_offset) = (0x1000, 0x2000, 0x2000);
        let expected =
            Mapping { start, len, file_offset, device, inode: 77, protection: 5, flags: 2, path };
        assert_eq!(named, expected);
        assert_eq!(mapping(b"1000-2000 rwxp 00000000 00:00 0 ").unwrap().path, b"//anon");
    }

    #[test]
    fn the_kernel_and_its_modules_do_not_overlap() {
        let kallsyms = b"00 A x\nf100 T _stext\nf000 T _text\nf200 t y\nf900 T _etext\n";
        assert_eq!(kernel_text(&kallsyms[..]), Some(("_text".to_owned(), 0xf000, 0xf900)));
        let list = "b 4096 0 - Live 0x3000 (OE)\na 16384 1 b, Live 0x1000\nc 1 0 - Live 0x0000\n";
        assert_eq!(modules(list), [(0x1000, 0x3000, "a"), (0x3000, 0x4000, "b")]);
    }

    #[test]
    fn this_process_has_its_code_mapped_with_its_build_id() {
        let mut existing = Existing::new(Records::new(true), true, false);
        existing.add_processes_of([process::id(); 2].into_iter());
        let records = || Record::all(&existing.records.bytes, ORDER).map(|(_, record)| record);
        assert!(records().take(2).map(|it| it.kind).eq([record::FORK, record::COMM]));
        let here = (mapping as *const ()).addr() as u64;
        let mmaps =
            records().filter(|it| it.kind == record::MMAP2).filter_map(|it| Mmap::parse(&it));
        let found: Vec<_> =
            mmaps.filter(|it| (it.start..it.start + it.len).contains(&here)).collect();
        let program = std::env::current_exe().unwrap();
        assert_eq!((found.len(), found[0].path), (1, program.as_os_str().as_bytes()));
        assert_eq!(found[0].build_id.and_then(BuildId::new), BuildId::of_file(&program));
    }
}
