//! Finds the traces in a folder, and joins those that are parts of one.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::{fs, io};

use rustc_hash::FxHashMap;
use tracemill_ctf_metadata::{self as metadata, StreamClass, TraceClass};
use tracemill_input::Input;
use tracemill_model::{Fault, FaultKind};
use walkdir::WalkDir;

use crate::catalog::Catalog;
use crate::packet::{HEADER_SIZE, Packet, ends_in_zeros};
use crate::stream::StreamFile;
use crate::window::{Place, Window};
use crate::{CtfTrace, Settings, index, notes};

pub(crate) const METADATA: &str = "metadata";
/// That of LTTng's kernel tracer, with every event enabled, has a few MiB.
const LARGEST_METADATA: u64 = 256 << 20;

#[derive(Debug, thiserror::Error)]
pub enum OpenError {
    #[error("{}: {source}", .path.display())]
    Io { path: PathBuf, source: io::Error },
    #[error("{}: no folder here or below has a file named `metadata`, as each CTF trace does", .0.display())]
    NoTrace(PathBuf),
    #[error("{}: at offset {}: {}. No event can be read; {advice}", .fault.file, .fault.offset, .fault.cause)]
    Refused { fault: Fault, advice: &'static str },
}

/// The folders with a metadata file, at or below `path`; or its own, if it is that file.
pub fn find(path: &Path) -> Vec<PathBuf> {
    search(path, &mut Vec::new())
}

fn search(path: &Path, faults: &mut Vec<Fault>) -> Vec<PathBuf> {
    let mut folders = Vec::new();
    for entry in WalkDir::new(path).follow_links(true).sort_by_file_name() {
        match entry {
            Ok(entry) if entry.file_name() == METADATA && entry.file_type().is_file() => {
                folders.push(folder_of(entry.path()).to_owned());
            }
            Ok(_) => {}
            // A link that leads nowhere, or to a folder above it, hides nothing.
            Err(error) => faults.extend(
                (error.io_error().filter(|cause| cause.kind() != io::ErrorKind::NotFound))
                    .map(|cause| unreadable(error.path().unwrap_or(path), cause)),
            ),
        }
    }
    folders
}

fn folder_of(file: &Path) -> &Path {
    file.parent().filter(|folder| !folder.as_os_str().is_empty()).unwrap_or(Path::new("."))
}

/// `tracemill record --app` marks its trace until the last event is in it.
fn unfinished_fault(folder: &Path) -> Option<Fault> {
    let cause = "the recorder did not finish, so the latest events are missing. If it is dead, \
                 `tracemill snapshot` saves them";
    folder.join(".unfinished").exists().then(|| Fault {
        file: folder.display().to_string(),
        offset: 0,
        kind: FaultKind::Unfinished,
        cause: cause.to_owned(),
    })
}

pub(crate) fn unreadable(path: &Path, cause: &io::Error) -> Fault {
    Fault {
        file: path.display().to_string(),
        offset: 0,
        kind: FaultKind::Unreadable,
        cause: cause.to_string(),
    }
}

/// The folders of one trace: its rotated chunks, or its snapshots.
struct Group {
    /// That of the folder which knows the most classes, as a tracer only ever adds to them.
    class: Arc<TraceClass>,
    /// The file that says so.
    metadata: PathBuf,
    folders: Vec<PathBuf>,
}

/// Opens all traces at or below `roots`. What cannot be read beside what can becomes a fault.
pub fn open(roots: &[PathBuf], settings: &Settings) -> Result<Vec<CtfTrace>, OpenError> {
    let (mut folders, mut faults) = (BTreeMap::new(), Vec::new());
    for root in roots {
        fs::metadata(root).map_err(|source| OpenError::Io { path: root.clone(), source })?;
        let found = search(root, &mut faults);
        if found.is_empty() && faults.is_empty() {
            return Err(OpenError::NoTrace(root.clone()));
        }
        for folder in found {
            folders.entry(fs::canonicalize(&folder).unwrap_or(folder.clone())).or_insert(folder);
        }
    }
    let (groups, undescribed) = group(folders.into_values(), &mut faults);
    let compile = |Group { class, metadata, folders }| {
        (Catalog::new(class, folders.iter().any(|it| notes::are_in(it))), metadata, folders)
    };
    let mut groups: Vec<_> = groups.into_iter().map(compile).collect();
    for folder in undescribed {
        // Its packets name their trace, of which another chunk may have the metadata.
        let is_part_of = |catalog: &Catalog| {
            let files = stream_files(catalog, &folder, false, &mut Vec::new());
            files
                .iter()
                .filter_map(|file| file.first.as_ref())
                .any(|packet| packet.state.uuid == catalog.class.uuid)
        };
        if let Some((.., folders)) = groups.iter_mut().find(|(catalog, ..)| {
            catalog.class.uuid.is_some() && !catalog.has_notes && is_part_of(catalog)
        }) {
            folders.push(folder);
        }
    }
    let root = match roots {
        [only] if only.is_dir() => only,
        [only] => folder_of(only),
        _ => Path::new(""),
    };
    let (mut traces, mut unfinished) = (Vec::new(), Vec::new());
    let mut first_refusal = None;
    for (catalog, metadata, mut folders) in groups {
        folders.sort();
        let files: Vec<_> = folders
            .iter()
            .flat_map(|folder| stream_files(&catalog, folder, true, &mut faults))
            .collect();
        let first = files.iter().find(|file| file.input.size() > 0);
        first_refusal = first_refusal.or_else(|| first_packet(&catalog, &first?.input).err());
        let omissions = catalog.has_notes.then(|| notes::omissions(&folders[0], &mut faults));
        unfinished.extend(folders.iter().filter_map(|folder| unfinished_fault(folder)));
        let mut trace = CtfTrace::new(catalog, folders, files, root, settings);
        (trace.metadata, trace.omissions) = (metadata, omissions);
        traces.push(trace);
    }
    if !traces.iter().any(CtfTrace::has_packets) {
        if let Some(fault) = faults.first().cloned() {
            return Err(OpenError::Refused {
                fault,
                advice: "copy the trace again, or have the tracer write its metadata again",
            });
        } else if let Some(fault) = first_refusal {
            return Err(OpenError::Refused {
                fault,
                advice: "check that this file and the metadata are from one recording",
            });
        }
    }
    faults.extend(unfinished);
    traces.iter_mut().take(1).for_each(|trace| trace.faults = std::mem::take(&mut faults));
    Ok(traces)
}

/// Also returns the folders whose metadata is of no use.
fn group(
    folders: impl Iterator<Item = PathBuf>,
    faults: &mut Vec<Fault>,
) -> (Vec<Group>, Vec<PathBuf>) {
    let (mut groups, mut undescribed) = (Vec::<Group>::new(), Vec::new());
    let (mut parsed, mut by_identity) =
        (FxHashMap::default(), FxHashMap::<_, Vec<usize>>::default());
    for folder in folders {
        let metadata = folder.join(METADATA);
        let Some(class) = load(&metadata, &mut parsed, faults) else {
            undescribed.push(folder);
            continue;
        };
        // Its packets are numbered anew, and so fit no others.
        if notes::are_in(&folder) {
            groups.push(Group { class, metadata, folders: vec![folder] });
            continue;
        }
        let named = class.uid.clone().map(|uid| (class.namespace.clone(), class.name.clone(), uid));
        let has_identity = class.uuid.is_some() || named.is_some();
        let namesakes = by_identity.entry((class.uuid, named)).or_default();
        let is_same = |other: &TraceClass| is_within(other, &class) || is_within(&class, other);
        match namesakes.iter().find(|index| is_same(&groups[**index].class)) {
            Some(index) => {
                let group = &mut groups[*index];
                if !is_within(&class, &group.class) {
                    (group.class, group.metadata) = (class, metadata);
                }
                group.folders.push(folder);
            }
            None => {
                namesakes.extend(has_identity.then_some(groups.len()));
                groups.push(Group { class, metadata, folders: vec![folder] });
            }
        }
    }
    (groups, undescribed)
}

/// Whether `whole` has all the classes of `part`. Firmware gives every run the same UUID.
fn is_within(part: &TraceClass, whole: &TraceClass) -> bool {
    let has_stream = |(id, part): (_, &StreamClass)| {
        whole.streams.get(id).is_some_and(|whole| {
            part.clock == whole.clock
                && part.packet_context == whole.packet_context
                && part.event_header == whole.event_header
                && part.common_context == whole.common_context
                && part.events.iter().all(|(id, event)| whole.events.get(id) == Some(event))
        })
    };
    std::ptr::eq(part, whole)
        || part.packet_header == whole.packet_header && part.streams.iter().all(has_stream)
}

type Loaded = (Option<Arc<TraceClass>>, Vec<metadata::Error>);

/// `known` spares parsing the same text for each of a thousand chunks.
fn load(
    path: &Path,
    known: &mut FxHashMap<Vec<u8>, Loaded>,
    faults: &mut Vec<Fault>,
) -> Option<Arc<TraceClass>> {
    let read = || match fs::metadata(path)?.len() {
        ..=LARGEST_METADATA => fs::read(path),
        _ => Err(io::Error::other(format!(
            "it is larger than the limit of {} MiB",
            LARGEST_METADATA >> 20
        ))),
    };
    let bytes = read().inspect_err(|cause| faults.push(unreadable(path, cause))).ok()?;
    let (class, errors) = known.entry(bytes).or_insert_with_key(|bytes| {
        let parsed = metadata::parse(bytes);
        let complete = |mut class: TraceClass| {
            if class.streams.is_empty() {
                class.streams.insert(0, StreamClass::default());
            }
            Arc::new(class)
        };
        (parsed.class.map(complete), parsed.errors)
    });
    faults.extend(errors.iter().map(|error| Fault {
        file: path.display().to_string(),
        offset: error.offset,
        kind: FaultKind::Metadata,
        cause: match error.line_and_column {
            Some((line, column)) => format!("line {line}, column {column}: {}", error.cause),
            None => error.cause.clone(),
        },
    }));
    class.clone()
}

fn first_packet(catalog: &Catalog, input: &Input) -> Result<Packet, Fault> {
    Packet::read(catalog, input, Place { file: 0, offset: 0 }, &mut Window::default(), HEADER_SIZE)
        .map_err(|fault| ends_in_zeros(input, 0).unwrap_or(fault))
}

/// Every file that is not hidden or empty, and those that are lost. None stays open, as there may be
/// thousands.
fn stream_files(
    catalog: &Catalog,
    folder: &Path,
    searches: bool,
    faults: &mut Vec<Fault>,
) -> Vec<StreamFile> {
    let entries =
        WalkDir::new(folder).min_depth(1).max_depth(1).follow_links(true).sort_by_file_name();
    let is_stream = |entry: &walkdir::DirEntry| {
        let name = entry.file_name();
        entry.file_type().is_file()
            && name != METADATA
            && !name.as_encoded_bytes().starts_with(b".")
    };
    let files = entries.into_iter().flatten().filter(is_stream).filter_map(|entry| {
        let path = entry.into_path();
        let input = Input::open_for_each_read(&path)
            .inspect_err(|cause| faults.push(unreadable(&path, cause)));
        // Notes may tell what an empty stream lacks.
        let input = input.ok().filter(|input| input.size() > 0 || catalog.has_notes)?;
        let search = || {
            let start = Place { file: 0, offset: 1 };
            Packet::search(catalog, &input, start, input.size(), &mut Window::default())
        };
        let first = first_packet(catalog, &input).ok().or_else(|| searches.then(search).flatten());
        Some(StreamFile { path, input, first })
    });
    let mut files: Vec<_> = files.collect();
    if !catalog.has_notes {
        files.extend(lost_files(folder, &files));
    }
    files
}

/// Stand-ins for the files that are empty or gone, though their indexes list packets.
fn lost_files(folder: &Path, files: &[StreamFile]) -> Vec<StreamFile> {
    let indexed: BTreeSet<_> = index::files_with_packets(folder).collect();
    let may_be_renamed = files.iter().any(|file| !indexed.contains(&file.path));
    let split_streams: BTreeSet<_> = files.iter().filter_map(|it| split_stream(&it.path)).collect();
    let is_gone = |error: io::Error| error.kind() == io::ErrorKind::NotFound && !may_be_renamed;
    let is_lost = |path: &PathBuf| {
        // The packets of a stream's other files tell what lies between them.
        split_stream(path).is_none_or(|stream| !split_streams.contains(&stream))
            && path.metadata().map_or_else(is_gone, |file| file.len() == 0)
    };
    let stand_in = |path: PathBuf| {
        let input = Input::from_bytes(&path.display().to_string(), Vec::new());
        StreamFile { path, input, first: None }
    };
    indexed.into_iter().filter(is_lost).map(stand_in).collect()
}

/// LTTng names the files of a split stream `CHANNEL_CPU_NUMBER`.
fn split_stream(file: &Path) -> Option<String> {
    let (stream, _) = file.file_name()?.to_str()?.rsplit_once('_')?;
    stream.rsplit_once('_')?.1.parse::<u32>().ok().map(|_| stream.to_owned())
}
