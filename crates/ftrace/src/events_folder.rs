//! The event formats in tracefs, or in a copy of its `events` folder.

use std::fs::{self, File};
use std::io::Read;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use tracemill_model::{ByteOrder, IntType};
use tracemill_tracefmt::{Abi, Btf, Format, Kernel, MAX_FORMAT_SIZE, Storage, lazy};

use crate::{OpenError, Settings};

pub struct EventsFolder {
    pub formats: Vec<Format>,
    pub kernel: Arc<Kernel>,
}

impl EventsFolder {
    /// `path` may also be tracefs itself, one system or one event. `None` if it has no formats.
    pub fn open(path: &Path, settings: &Settings) -> Result<Option<Self>, OpenError> {
        let root =
            Some(path.join("events")).filter(|events| events.is_dir()).unwrap_or(path.to_owned());
        let (mut formats, mut is_live) = (Vec::new(), false);
        if root.is_dir() {
            let root = root.canonicalize().map_err(OpenError::of_file(&root))?;
            is_live = root.starts_with("/sys/kernel");
            collect(&root, 2, &mut formats)?;
        }
        // The formats do not say which machine they are from, but a pointer's size gives its word's.
        let fields = formats.iter().flat_map(|format| &format.fields);
        let mut pointers =
            fields.filter(|field| field.is_pointer() && field.storage == Storage::Scalar);
        let word =
            if pointers.any(|pointer| pointer.size == 4) { IntType::U32 } else { IntType::U64 };
        let live_btf = move || is_live.then(|| Btf::load(Path::new("/sys/kernel/btf")).ok())?;
        let btf = settings.btf.clone();
        let kernel = Kernel {
            btf: lazy(move || btf.or_else(live_btf)),
            ..Kernel::new(Abi { order: ByteOrder::Little, word })
        };
        Ok((!formats.is_empty()).then(|| Self { formats, kernel: Arc::new(kernel) }))
    }
}

/// Finds the `format` files up to `depth` folders down.
fn collect(folder: &Path, depth: u8, formats: &mut Vec<Format>) -> Result<(), OpenError> {
    for entry in fs::read_dir(folder).map_err(OpenError::of_file(folder))? {
        let path: PathBuf = entry.map_err(OpenError::of_file(folder))?.path();
        if path.is_dir() && depth > 0 {
            collect(&path, depth - 1, formats)?;
        } else if path.is_file() && path.ends_with("format") {
            let mut text = Vec::new();
            File::open(&path)
                .and_then(|file| file.take(MAX_FORMAT_SIZE + 1).read_to_end(&mut text))
                .map_err(OpenError::of_file(&path))?;
            let name = |folder: Option<&Path>| {
                folder.and_then(Path::file_name).unwrap_or_default().to_string_lossy().into_owned()
            };
            formats.push(Format {
                name: name(Some(folder)),
                ..Format::parse(&name(folder.parent()), &text)
            });
        }
    }
    Ok(())
}
