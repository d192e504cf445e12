//! A folder that stands for the traced machine.

use std::path::PathBuf;
use std::process::Command;

use tempfile::TempDir;
use tracemill_symbols::{Binaries, BinaryId, BuildId, Kind, Origin, Search};

pub struct Root(TempDir);

impl Root {
    pub fn new() -> Self {
        Self(TempDir::new().unwrap())
    }

    pub fn path(&self, path: &str) -> PathBuf {
        self.0.path().join(path.trim_start_matches('/'))
    }

    pub fn write(&self, path: &str, contents: impl AsRef<[u8]>) -> PathBuf {
        let path = self.path(path);
        std::fs::create_dir_all(path.parent().unwrap()).unwrap();
        std::fs::write(&path, contents).unwrap();
        path
    }

    /// The output of a shell command, if it succeeds.
    pub fn run(&self, command: &str) -> Option<Vec<u8>> {
        let output =
            Command::new("sh").args(["-c", command]).current_dir(&self.0).output().unwrap();
        eprint!("{}", String::from_utf8_lossy(&output.stderr));
        output.status.success().then_some(output.stdout)
    }

    pub fn search(&self) -> Search {
        Search { symfs: Some(self.0.path().into()), ..Search::default() }
    }

    pub fn binaries(&self) -> Binaries {
        Binaries::new(self.search())
    }
}

pub fn origin(path: &str, build_id: &[u8], kind: Kind) -> Origin {
    Origin { path: path.as_bytes().into(), build_id: BuildId::new(build_id), kind }
}

/// `name+offset/size`, or why there is none.
pub fn describe(binaries: &Binaries, id: BinaryId, place: u64) -> String {
    match binaries.get(id).unwrap().symbol(place) {
        Ok(it) => format!("{}+{:x}/{:x}", String::from_utf8_lossy(it.name), it.offset, it.size),
        Err(why) => why.reason().into(),
    }
}
