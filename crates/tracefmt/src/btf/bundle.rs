//! The BTF of a kernel and some of its modules in one piece, for a trace's one place for it.
//!
//! It starts with `vmlinux` as it is, which is all that other readers see. Each module follows as
//! the tag, its name, a NUL, its size in four little-endian bytes, and its file.

use std::path::Path;
use std::{fs, io};

use tracemill_model::until_nul;

use super::blob::Blob;
use super::{Btf, BtfError};

const TAG: &[u8] = b"module:";

impl Btf {
    /// Of a folder such as `/sys/kernel/btf`.
    pub fn bundle(folder: &Path, is_wanted: impl Fn(&str) -> bool) -> io::Result<Vec<u8>> {
        let mut bundle = fs::read(folder.join("vmlinux"))?;
        for entry in fs::read_dir(folder)? {
            let name = entry?.file_name().to_string_lossy().into_owned();
            // A module may be unloaded at any moment.
            if name != "vmlinux"
                && is_wanted(&name)
                && let Ok(bytes) = fs::read(folder.join(&name))
                && let Ok(size) = u32::try_from(bytes.len())
            {
                bundle.extend([TAG, name.as_bytes(), b"\0", &size.to_le_bytes(), &bytes].concat());
            }
        }
        Ok(bundle)
    }
}

/// `rest` is what follows `vmlinux`.
pub(super) fn modules(mut rest: &[u8]) -> Result<Vec<Blob>, BtfError> {
    let mut blobs = Vec::new();
    while let Some(entry) = rest.strip_prefix(TAG) {
        let name = until_nul(entry);
        let sized = entry.get(name.len() + 1..).and_then(<[u8]>::split_first_chunk);
        let parts = sized
            .and_then(|(size, more)| more.split_at_checked(u32::from_le_bytes(*size) as usize));
        let file = String::from_utf8_lossy(name).into_owned();
        let Some((bytes, more)) = parts else {
            return Err(BtfError::Invalid {
                file,
                offset: entry.len(),
                cause: "the file is cut off",
            });
        };
        blobs.push(Blob::parse(&file, bytes.to_vec())?);
        rest = more;
    }
    Ok(blobs)
}
