//! A file that is open only while it is written, as there may be more tables than descriptors.

use std::fs::File;
use std::io::{self, Write};
use std::path::PathBuf;

pub struct Appender {
    path: PathBuf,
    file: Option<File>,
}

impl Appender {
    pub(crate) fn create(path: PathBuf) -> io::Result<Self> {
        Ok(Self { file: Some(File::create_new(&path)?), path })
    }
}

impl Write for Appender {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        let file = match &mut self.file {
            Some(file) => file,
            closed => closed.insert(File::options().append(true).open(&self.path)?),
        };
        file.write(bytes)
    }

    /// Closes the file.
    fn flush(&mut self) -> io::Result<()> {
        self.file = None;
        Ok(())
    }
}
