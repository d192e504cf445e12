//! The text for `-o ctf-metadata`.

use std::fs;
use std::path::{Path, PathBuf};

use tracemill_model::{Fault, FaultKind, Text, until_nul};

const TSDL_SIGNATURE: &[u8] = b"/* CTF 1.8";
const RECORD_SEPARATOR: &[u8] = b"\x1e";

/// As much of the text as can be read, and why not the rest.
pub(super) fn read(paths: &[PathBuf]) -> Result<(Text, Option<Fault>), String> {
    let [path] = paths else { return Err("--output-format=ctf-metadata takes one path".into()) };
    let path = only_file(path)?;
    let file = fs::read(&path).map_err(|error| format!("{}: {error}", path.display()))?;
    let (content, error) = tracemill_ctf::metadata::text(&file);
    let mut text = Text::default();
    if !content.starts_with(TSDL_SIGNATURE) && !content.starts_with(RECORD_SEPARATOR) {
        text.extend(TSDL_SIGNATURE);
        text.extend(b" */\n\n");
    }
    text.extend(until_nul(&content));
    text.push(b'\n');
    let fault = error.map(|error| Fault {
        file: path.display().to_string(),
        offset: error.offset,
        kind: FaultKind::Metadata,
        cause: error.cause,
    });
    Ok((text, fault))
}

fn only_file(path: &Path) -> Result<PathBuf, String> {
    let own = path.join("metadata");
    if own.is_file() {
        return Ok(own);
    }
    match &tracemill_ctf::find(path)[..] {
        [] => Ok(own),
        [folder] => Ok(folder.join("metadata")),
        folders @ [first, ..] => Err(format!(
            "{} holds {} metadata files; name the folder of one, such as {}",
            path.display(),
            folders.len(),
            first.display()
        )),
    }
}
