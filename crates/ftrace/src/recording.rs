//! Tells which of several paths are parts of one recording, as a shell's glob gives them.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use crate::unfinished::{self, file_name, instance_of, is_header, split_cpu};
use crate::{OpenError, Settings, TraceDat};

/// One trace.
#[derive(Debug, PartialEq, Eq)]
pub struct Recording {
    /// As it was given; or for CPU files the name that they were to be joined under.
    pub path: PathBuf,
    /// What `trace-cmd restore -c` saved, if that was given beside CPU files.
    pub header: Option<PathBuf>,
}

impl Recording {
    /// In the order of their first paths. Any that is no part of a killed recorder's files stands for
    /// itself, whatever it is.
    pub fn among(paths: &[PathBuf]) -> Vec<Self> {
        let stems: Vec<_> =
            paths.iter().map(|path| stem_of(path).filter(|_| paths.len() > 1)).collect();
        // An instance's files have its name after the recording's, which so sorts first.
        let plain = paths.iter().zip(&stems).filter(|(_, stem)| stem.is_none());
        let names = plain.map(|(path, _)| whole_name(path)).chain(stems.iter().flatten().cloned());
        let names: BTreeSet<_> = names.map(|name| place(&name)).collect();
        let recording_of = |stem: &PathBuf| {
            let (folder, name) = place(stem);
            let is_its = |(its_folder, recording): &&(PathBuf, String)| {
                *its_folder == folder && instance_of(&name, recording).is_some()
            };
            names.iter().find(is_its).map_or(stem.clone(), |(_, name)| stem.with_file_name(name))
        };
        let owners: Vec<_> = stems.iter().map(|stem| stem.as_ref().map(recording_of)).collect();
        let unfinished: BTreeSet<_> = owners.iter().flatten().map(|path| place(path)).collect();
        let only = owners.iter().flatten().next().filter(|_| unfinished.len() == 1);

        let (mut all, mut has_header) = (Vec::<Self>::new(), false);
        for (path, owner) in paths.iter().zip(&owners) {
            let stub = || Some(whole_name(path)).filter(|name| unfinished.contains(&place(name)));
            let mut header = None;
            let owner = owner.clone().or_else(stub).or_else(|| {
                header = only.filter(|_| !has_header && is_header(path)).map(|_| path.clone());
                has_header |= header.is_some();
                header.as_ref().and(only.cloned())
            });
            let Some(owner) = owner else {
                all.push(Self { path: path.clone(), header: None });
                continue;
            };
            let wanted = place(&owner);
            match all.iter_mut().find(|known| place(&known.path) == wanted) {
                Some(known) => known.header = known.header.take().or(header),
                None => all.push(Self { path: owner, header }),
            }
        }
        all
    }

    /// As a trace.dat. All its CPU files are read, also those that were not given.
    pub fn open(&self, settings: &Settings) -> Result<TraceDat, OpenError> {
        TraceDat::new(unfinished::find(&self.path, self.header.as_deref())?, settings)
    }
}

/// `trace.dat` for `trace.dat.cpu3`, unless that is a trace of its own with such a name.
fn stem_of(path: &Path) -> Option<PathBuf> {
    let (stem, _) = split_cpu(file_name(path))?;
    unfinished::is_bare_pages(path).then(|| path.with_file_name(stem))
}

fn whole_name(path: &Path) -> PathBuf {
    if path.is_dir() { path.join(unfinished::DEFAULT_NAME) } else { path.to_owned() }
}

/// The folder, however it is spelt, and the name of a file that need not exist.
fn place(path: &Path) -> (PathBuf, String) {
    let folder = unfinished::folder_of(path);
    (folder.canonicalize().unwrap_or_else(|_| folder.to_owned()), file_name(path).to_owned())
}
