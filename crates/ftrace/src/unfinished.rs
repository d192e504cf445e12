//! A recording whose recorder was killed.
//!
//! trace-cmd writes each CPU's pages to `trace.dat.cpuN`, or `trace.dat.INSTANCE.cpuN`, and joins
//! them with the kernel's metadata only at the very end. `trace-cmd restore -c` saves that metadata
//! alone, as a header.

use std::collections::BTreeSet;
use std::fs;
use std::path::{Path, PathBuf};

use tracemill_input::Input;

use crate::feed::Feed;
use crate::layout::{Buffer, Layout, MAX_CPUS, MAX_STREAMS};
use crate::{MAGIC, OpenError};

pub(crate) const DEFAULT_NAME: &str = "trace.dat";
/// The kernel's sub-buffers have up to 2⁷ pages.
const LARGEST_ORDER: u32 = 7;

pub(crate) struct CpuFile {
    pub input: Input,
    pub instance: String,
    pub cpu: u32,
}

impl CpuFile {
    fn open(path: &Path, instance: &str, cpu: u32) -> Result<Self, OpenError> {
        let input = Input::open_for_each_read(path).map_err(OpenError::of_file(path))?;
        Ok(Self { input, instance: instance.to_owned(), cpu })
    }

    /// The header was made afterwards, and may not know that the sub-buffers were larger than pages.
    /// A larger size is taken if the first sub-buffers make sense in it, and one of them needs it.
    pub fn page_size(&self, layout: &Layout) -> u32 {
        let is_proven = |size: &u32| {
            let format = layout.page_format(*size);
            let offsets = (0..self.input.size()).step_by(format.size).take(16);
            let end_of_events = |offset| {
                let mut head = [0; 16];
                self.input.read_at(offset, &mut head).ok()?;
                format.header(&head).ok().map(|header| header.end)
            };
            let ends: Option<Vec<_>> = offsets.map(end_of_events).collect();
            ends.is_some_and(|ends| ends.iter().any(|end| *end > format.size / 2))
        };
        let stated = layout.header.page_size;
        (0..=LARGEST_ORDER)
            .map_while(|order| stated.checked_mul(1 << order))
            .find(is_proven)
            .unwrap_or(stated)
    }
}

/// A file with metadata, and the files that hold its events if it does not.
pub(crate) struct Found {
    pub input: Input,
    pub layout: Layout,
    pub cpu_files: Vec<CpuFile>,
}

/// `path` may be a whole recording; or of an unfinished one the name that it was to get, its
/// header, one of its CPU files, or its folder. `header` saves the search for one.
pub(crate) fn find(path: &Path, header: Option<&Path>) -> Result<Found, OpenError> {
    let in_folder = path.is_dir().then(|| path.join(DEFAULT_NAME));
    let path = in_folder.as_deref().unwrap_or(path);
    let opened = match open(path) {
        Ok(found) if is_whole(&found) => return Ok(found),
        other => other,
    };
    let files = siblings(path);
    let name = file_name(path);
    let name = split_cpu(name).filter(|_| opened.is_err()).map_or(name, |(stem, _)| stem);
    let stems: BTreeSet<_> =
        files.iter().filter_map(|file| Some(split_cpu(file_name(file))?.0)).collect();
    let is_header = opened.as_ref().is_ok_and(is_only_metadata);
    let stem = match stems.first() {
        _ if stems.iter().any(|stem| instance_of(stem, name).is_some()) => name,
        // A header or a folder has no name to go by, so there must be one recording only.
        Some(first)
            if (is_header || in_folder.is_some())
                && stems.iter().all(|stem| instance_of(stem, first).is_some()) =>
        {
            first
        }
        _ => return opened,
    };
    let mut found = match (opened, header) {
        (Ok(found), _) if has_events(&found) && !found.layout.formats.is_empty() => found,
        (_, Some(header)) => open(header)?,
        (Ok(found), _) if !found.layout.formats.is_empty() => found,
        _ => find_header(path, stem, &files)?,
    };
    for file in &files {
        let Some((own_stem, cpu)) = split_cpu(file_name(file)) else { continue };
        if let Some(instance) = instance_of(own_stem, stem) {
            found.cpu_files.push(CpuFile::open(file, instance, cpu)?);
        }
    }
    if !is_joined_from_cpu_files(&found) {
        found.cpu_files.clear();
    }
    put_in_order(&mut found.cpu_files)?;
    Ok(found)
}

/// The files' names tell their CPUs and instances if all can. If not, their order tells the CPUs.
pub(crate) fn join(input: Input, files: &[PathBuf]) -> Result<Found, OpenError> {
    let layout = Layout::read(&input)?;
    if let Some(fault) = layout.faults.first().filter(|_| layout.formats.is_empty()) {
        return Err(fault.clone().into());
    }
    let names: Option<Vec<_>> = files.iter().map(|file| split_cpu(file_name(file))).collect();
    let recording = names.iter().flatten().map(|(stem, _)| *stem).min().unwrap_or_default();
    let place = |(stem, cpu)| Some((instance_of(stem, recording)?, cpu));
    let places: Option<Vec<_>> = names.and_then(|names| names.into_iter().map(place).collect());
    let mut cpu_files = Vec::new();
    for (index, file) in (0..MAX_CPUS).zip(files) {
        let (instance, cpu) = places.as_ref().map_or(("", index), |places| places[index as usize]);
        cpu_files.push(CpuFile::open(file, instance, cpu)?);
        if !is_bare_pages(file) {
            let cause = "this is a trace or a header, not a CPU's pages. Name only the CPU files";
            return Err(OpenError::Incomplete { path: file.clone(), cause: cause.to_owned() });
        }
    }
    if let Some(file) = files.get(MAX_CPUS as usize) {
        let cause = format!("there are more than {MAX_CPUS} CPU files");
        return Err(OpenError::Incomplete { path: file.clone(), cause });
    }
    put_in_order(&mut cpu_files)?;
    Ok(Found { input, layout, cpu_files })
}

/// The recorder makes a file for every CPU, so one that is missing is lost, not idle.
fn put_in_order(files: &mut Vec<CpuFile>) -> Result<(), OpenError> {
    files.sort_by(|a, b| (&a.instance, a.cpu).cmp(&(&b.instance, b.cpu)));
    let mut all: Vec<CpuFile> = Vec::new();
    for file in files.drain(..) {
        let before = all.last().filter(|last| last.instance == file.instance);
        if let Some(other) = before.filter(|other| other.cpu == file.cpu) {
            let cause = format!("it is for the same CPU as {}. Keep one", other.input.name());
            return Err(OpenError::Incomplete { path: file.input.path().to_owned(), cause });
        }
        let stem = split_cpu(file.input.name()).map_or("", |(stem, _)| stem);
        for cpu in before.map_or(0, |before| before.cpu + 1)..file.cpu {
            let input = Input::from_bytes(&format!("{stem}.cpu{cpu}"), Vec::new());
            all.push(CpuFile { input, instance: file.instance.clone(), cpu });
        }
        all.push(file);
        if all.len() > MAX_STREAMS {
            let cause = format!("the CPU files' numbers make more than {MAX_STREAMS} CPU buffers");
            return Err(OpenError::Incomplete { path: all[0].input.path().to_owned(), cause });
        }
    }
    *files = all;
    Ok(())
}

/// Whether it is a plain file with metadata and no events.
pub(crate) fn is_header(path: &Path) -> bool {
    path.is_file() && open(path).is_ok_and(|found| is_only_metadata(&found))
}

fn is_only_metadata(found: &Found) -> bool {
    !has_events(found) && found.layout.faults.is_empty()
}

/// Whether it is a plain file that does not start as a trace.dat or a perf.data does.
pub(crate) fn is_bare_pages(path: &Path) -> bool {
    let mut start = [0; 16];
    path.is_file()
        && Input::open(path).is_ok_and(|input| input.read_at(0, &mut start).is_ok())
        && ![MAGIC, b"PERFILE2", b"2ELIFREP"].iter().any(|magic| start.starts_with(magic))
}

/// Whether the events in the file, if it has any, begin as those of a CPU file do. If not, the CPU
/// files are left from another recording.
fn is_joined_from_cpu_files(Found { input, layout, cpu_files }: &Found) -> bool {
    let first_page = |input, page_size, compression, range| {
        let (format, mut bytes) = (layout.page_format(page_size), Vec::new());
        let len = Feed::new(input, format, compression, range).fill(&mut bytes, 0, 1).len;
        bytes[..len].get(..format.header_size()).map(<[u8]>::to_vec)
    };
    let joined = layout.buffers.iter().find_map(|buffer| {
        let Buffer { page_size, compression, cpus, .. } = buffer;
        cpus.iter().find_map(|cpu| first_page(input, *page_size, *compression, cpu.range.clone()))
    });
    joined.is_none()
        || cpu_files.iter().any(|CpuFile { input, .. }| {
            first_page(input, layout.header.page_size, None, 0..input.size()) == joined
        })
}

fn open(path: &Path) -> Result<Found, OpenError> {
    let input = Input::open(path).map_err(OpenError::of_file(path))?;
    Ok(Found { layout: Layout::read(&input)?, input, cpu_files: Vec::new() })
}

fn has_events(found: &Found) -> bool {
    !found.layout.buffers.is_empty()
}

fn is_whole(found: &Found) -> bool {
    let mut regions = found.layout.buffers.iter().flat_map(|buffer| &buffer.cpus);
    has_events(found)
        && found.layout.faults.is_empty()
        && regions.all(|region| region.range.is_empty() || region.range.end <= found.input.size())
}

fn find_header(path: &Path, stem: &str, files: &[PathBuf]) -> Result<Found, OpenError> {
    let opened = files.iter().filter_map(|file| open(file).ok());
    let mut headers = opened.filter(|found| !has_events(found) && !found.layout.formats.is_empty());
    let advice = match (headers.next(), headers.next()) {
        (Some(header), None) => return Ok(header),
        (Some(one), Some(other)) => {
            format!(
                "Both {} and {} could be its header; pass the right one",
                one.input.name(),
                other.input.name()
            )
        }
        (None, _) => {
            "They lack the kernel's event formats. On the traced machine, before it reboots, run \
            `trace-cmd restore -c -o head.dat`, and put that file beside them"
                .to_owned()
        }
    };
    let cause =
        format!("the recorder did not finish, and left its events in {stem}.cpu*. {advice}");
    Err(OpenError::Incomplete { path: path.to_owned(), cause })
}

/// The plain files in the folder of `path`.
fn siblings(path: &Path) -> Vec<PathBuf> {
    let entries = fs::read_dir(folder_of(path)).into_iter().flatten().flatten();
    let files = entries.map(|entry| path.with_file_name(entry.file_name()));
    let mut files: Vec<_> = files.filter(|file| file.is_file() && path != Path::new("-")).collect();
    files.sort();
    files
}

pub(crate) fn folder_of(path: &Path) -> &Path {
    path.parent().filter(|folder| *folder != Path::new("")).unwrap_or(Path::new("."))
}

pub(crate) fn file_name(path: &Path) -> &str {
    path.file_name().and_then(|name| name.to_str()).unwrap_or_default()
}

pub(crate) fn split_cpu(name: &str) -> Option<(&str, u32)> {
    let (stem, cpu) = name.rsplit_once(".cpu")?;
    Some((stem, cpu.parse().ok().filter(|cpu| *cpu < MAX_CPUS)?))
}

/// The instance that `stem` stands for in the recording called `recording`; the top one is empty.
pub(crate) fn instance_of<'a>(stem: &'a str, recording: &str) -> Option<&'a str> {
    let rest = stem.strip_prefix(recording)?;
    if rest.is_empty() { Some(rest) } else { rest.strip_prefix('.') }
}
