//! The kernel's own description of its types and enum constants.

mod blob;
mod bundle;
mod host;
mod lookup;

use std::hash::BuildHasher;
use std::path::{Path, PathBuf};
use std::sync::{Arc, OnceLock};
use std::{fs, io};

use blob::{Blob, RawType, kind};
pub use host::Host;
pub(crate) use lookup::{Parameter, ParameterKind};
use rustc_hash::FxBuildHasher;

/// A kernel's BTF is about 6 MiB.
pub const MAX_BTF_SIZE: u64 = 256 << 20;

#[derive(Debug, thiserror::Error)]
pub enum BtfError {
    #[error("{}: {source}. Pass a BTF file, or a folder such as /sys/kernel/btf", .path.display())]
    Io { path: PathBuf, source: io::Error },
    #[error(
        "{file}: at offset {offset}: {cause}. Copy /sys/kernel/btf from the machine that was traced"
    )]
    Invalid { file: String, offset: usize, cause: &'static str },
    #[error(
        "{}: the types of vmlinux, which a module's build on, are not there. Pass a folder with both",
        .0.display()
    )]
    NoBase(PathBuf),
}

/// The types of a kernel and its modules. Clones share them.
#[derive(Clone)]
pub struct Btf(Arc<Files>);

struct Files {
    /// `vmlinux` first.
    blobs: Vec<Blob>,
    /// Every name, sorted by its hash.
    index: OnceLock<Vec<Entry>>,
}

/// A type id as one of the files sees it: each module numbers its types on from `vmlinux`'s last.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct TypeRef {
    blob: u32,
    id: u32,
}

#[derive(Clone, Copy)]
struct Entry {
    hash: u64,
    name_offset: u32,
    ty: TypeRef,
}

impl Btf {
    /// One file, or a [`bundle`](Self::bundle).
    pub fn from_bytes(name: &str, bytes: Vec<u8>) -> Result<Self, BtfError> {
        let base = Blob::parse(name, bytes)?;
        let mut blobs = bundle::modules(base.trailer())?;
        blobs.push(base);
        Self::from_blobs(Path::new(name), blobs)
    }

    /// Loads a file, or each BTF file of a folder. A module's file takes the `vmlinux` beside it.
    pub fn load(path: &Path) -> Result<Self, BtfError> {
        if !path.is_dir() {
            let mut blobs = vec![read_blob(path)?];
            let base = path.with_file_name("vmlinux");
            if blobs[0].is_split() && base.is_file() {
                blobs.push(read_blob(&base)?);
            }
            return Self::from_blobs(path, blobs);
        }
        let failed = |source| BtfError::Io { path: path.to_owned(), source };
        let mut blobs = Vec::new();
        for entry in fs::read_dir(path).map_err(failed)? {
            let file = entry.map_err(failed)?.path();
            match file.is_file().then(|| read_blob(&file)) {
                // Not BTF at all: a README, say, or the trace itself.
                None | Some(Err(BtfError::Invalid { offset: 0, .. })) => {}
                Some(blob) => blobs.push(blob?),
            }
        }
        Self::from_blobs(path, blobs)
    }

    fn from_blobs(path: &Path, mut blobs: Vec<Blob>) -> Result<Self, BtfError> {
        blobs.sort_by_cached_key(|blob| (blob.is_split(), blob.name.clone()));
        if blobs.first().is_none_or(Blob::is_split) {
            return Err(BtfError::NoBase(path.to_owned()));
        }
        Ok(Self(Arc::new(Files { blobs, index: OnceLock::new() })))
    }

    /// The file that `ty` is seen from, and the file that it goes on from, if any.
    fn blobs_of(&self, ty: TypeRef) -> Option<(&Blob, Option<&Blob>)> {
        let blob = self.0.blobs.get(ty.blob as usize)?;
        Some((blob, self.0.blobs.first().filter(|_| blob.is_split())))
    }

    fn raw(&self, ty: TypeRef) -> Option<RawType<'_>> {
        let index = ty.id.checked_sub(1)?;
        match self.blobs_of(ty)? {
            (_, Some(base)) if index < base.type_count() => base.raw(index),
            (blob, base) => blob.raw(index - base.map_or(0, Blob::type_count)),
        }
    }

    fn string(&self, seen_from: TypeRef, offset: u32) -> &[u8] {
        let offset = offset as usize;
        match self.blobs_of(seen_from) {
            Some((_, Some(base))) if offset < base.strings_len() => base.string(offset),
            Some((blob, base)) => blob.string(offset - base.map_or(0, Blob::strings_len)),
            None => b"",
        }
    }

    /// The types of this name, and the enums that have an enumerator of this name.
    fn named<'a>(&'a self, name: &'a [u8]) -> impl Iterator<Item = (TypeRef, RawType<'a>)> {
        let index = self.0.index.get_or_init(|| self.build_index());
        let hash = FxBuildHasher.hash_one(name);
        index[index.partition_point(|entry| entry.hash < hash)..]
            .iter()
            .take_while(move |entry| entry.hash == hash)
            .filter(move |entry| self.string(entry.ty, entry.name_offset) == name)
            .filter_map(|entry| Some((entry.ty, self.raw(entry.ty)?)))
    }

    fn build_index(&self) -> Vec<Entry> {
        let mut index = Vec::new();
        for (number, blob) in (0..).zip(&self.0.blobs) {
            let first = if blob.is_split() { self.0.blobs[0].type_count() } else { 0 };
            for (id, raw) in (first + 1..).zip((0..).map_while(|index| blob.raw(index))) {
                let ty = TypeRef { blob: number, id };
                let mut add = |name_offset| {
                    let hash = FxBuildHasher.hash_one(self.string(ty, name_offset));
                    index.push(Entry { hash, name_offset, ty });
                };
                match raw.kind() {
                    kind::ENUM => raw.items().for_each(|[name, _]| add(name)),
                    kind::ENUM64 => raw.items().for_each(|[name, _, _]| add(name)),
                    kind::STRUCT | kind::UNION | kind::TYPEDEF | kind::FUNC => {}
                    _ => continue,
                }
                if raw.name_offset() != 0 {
                    add(raw.name_offset());
                }
            }
        }
        index.sort_unstable_by_key(|entry| (entry.hash, entry.ty.blob, entry.ty.id));
        index
    }
}

fn read_blob(path: &Path) -> Result<Blob, BtfError> {
    use io::Read;
    let mut bytes = Vec::new();
    let read = fs::File::open(path).and_then(|file| {
        // A folder may hold a large trace too, so look at the magic number before reading it all.
        (&file).take(2).read_to_end(&mut bytes)?;
        let is_btf = matches!(bytes[..], [0x9f, 0xeb] | [0xeb, 0x9f]);
        file.take(if is_btf { MAX_BTF_SIZE } else { 0 }).read_to_end(&mut bytes)
    });
    read.map_err(|source| BtfError::Io { path: path.to_owned(), source })?;
    let mut blob = Blob::parse(&path.display().to_string(), bytes)?;
    blob.name = path.file_name().unwrap_or_default().to_string_lossy().into_owned();
    Ok(blob)
}
