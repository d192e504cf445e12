//! A buffer: the one file that holds the rings of all threads of a recording.

use std::fs::{self, File, OpenOptions, TryLockError};
use std::io::{self, ErrorKind};
use std::ops::Range;
use std::os::unix::fs::{FileExt, MetadataExt, OpenOptionsExt};
use std::path::{Path, PathBuf};
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};
use std::time::SystemTime;

use crate::field::{bytes_of, words_of};
use crate::layout::{self, Geometry, control, header};
use crate::ring::{Ring, Word};
use crate::system::{self, Mapping};
use crate::{Level, Mode, Selection, Settings, folder};

pub struct Buffer {
    mapping: Mapping,
    path: PathBuf,
    /// These are copies, as any traced process can write over the file.
    geometry: Geometry,
    mode: Mode,
    selection: Selection,
    origin: Origin,
}

/// Where and when a buffer was made.
#[derive(Clone, Debug)]
pub struct Origin {
    pub pid: u32,
    pub program: String,
    pub host: String,
    pub kernel: String,
    pub boot: String,
    /// On the monotonic clock.
    pub created: u64,
    /// What to add to that clock for nanoseconds since 1970.
    pub to_epoch: u64,
}

/// Why an event reached no ring.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Stray {
    /// The memory limit, or the file system, had none left for its thread.
    Ringless,
    /// The table of types had no room for its type.
    Undescribed,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Strays {
    pub ringless: u64,
    pub undescribed: u64,
    pub first_time: u64,
    pub last_time: u64,
}

impl Strays {
    pub fn count(&self) -> u64 {
        self.ringless.saturating_add(self.undescribed)
    }
}

impl Buffer {
    /// Makes one under a new name in `folder`.
    pub fn create(folder: &Path, program: &str, settings: &Settings) -> io::Result<Self> {
        settings.selection.check()?;
        let path = std::path::absolute(folder.join(folder::new_name()))?;
        let file =
            OpenOptions::new().read(true).write(true).create_new(true).mode(0o600).open(&path)?;
        let made = format(&file, program, settings).and_then(|()| Self::map(&file, &path, true));
        made.inspect_err(|_| _ = fs::remove_file(&path))
    }

    /// Joins the one at `path`, which is made if there is none.
    pub fn create_or_join(path: &Path, program: &str, settings: &Settings) -> io::Result<Self> {
        if path.symlink_metadata().is_err() {
            // It gets its name when it is whole. Of processes that start at once, one wins.
            let draft = Self::create(&path.with_file_name(""), program, settings)?;
            let linked = fs::hard_link(&draft.path, path);
            fs::remove_file(&draft.path)?;
            linked.or_else(
                |it| if it.kind() == ErrorKind::AlreadyExists { Ok(()) } else { Err(it) },
            )?;
        }
        Self::join(path)
    }

    /// Opens one to write to it.
    pub fn join(path: &Path) -> io::Result<Self> {
        let flags = libc::O_NOFOLLOW | libc::O_NONBLOCK;
        let file = OpenOptions::new().read(true).write(true).custom_flags(flags).open(path)?;
        let status = file.metadata()?;
        if status.uid() != system::user() || status.mode() & 0o077 != 0 {
            return Err(io::Error::new(
                ErrorKind::PermissionDenied,
                "it is not private to this user",
            ));
        }
        let buffer = Self::map(&file, &std::path::absolute(path)?, true)?;
        if !buffer.is_of_this_boot() {
            return Err(invalid("it is from before this machine last started. Remove it"));
        }
        match status.len() < buffer.geometry.file_size() {
            true => Err(invalid(&format!("it is cut off at offset {}. Remove it", status.len()))),
            false => Ok(buffer),
        }
    }

    /// Opens one to read it.
    pub fn open(path: &Path) -> io::Result<Self> {
        Self::map(&open_to_read(path)?, path, false)
    }

    fn map(file: &File, path: &Path, is_writable: bool) -> io::Result<Self> {
        let status = file.metadata()?;
        let mut bytes = [0; 8 * header::SIZE];
        let len = if status.is_file() { file.read_at(&mut bytes, 0)? } else { 0 };
        let words: Vec<_> = words_of(&bytes).collect();
        let geometry = check_header(&words, len)?;
        if status.len() < geometry.ring_offset(0) {
            let cause = format!("it is cut off at offset {}, before any event", status.len());
            return Err(invalid(&format!("{cause}. If it is a copy, copy it again")));
        }
        if is_writable {
            // It tells others that the buffer is in use. Recording works without it.
            _ = file.try_lock_shared();
        }
        let text = |range: Range<usize>| {
            let text = bytes_of(&words[range]).split(|byte| *byte == 0).next();
            String::from_utf8_lossy(text.unwrap_or_default()).into_owned()
        };
        let level = Level::from_number(words[header::LEVEL]).unwrap_or(Level::Trace);
        Ok(Self {
            mapping: Mapping::of_file(file, geometry.file_size().min(status.len()), is_writable)?,
            path: path.to_owned(),
            geometry,
            mode: if words[header::MODE] == 0 { Mode::Overwrite } else { Mode::Discard },
            selection: Selection { globs: text(header::GLOBS), level },
            origin: Origin {
                pid: u32::try_from(words[header::PID]).unwrap_or(0),
                program: text(header::PROGRAM),
                host: text(header::HOST),
                kernel: text(header::KERNEL),
                boot: text(header::BOOT),
                created: words[header::CREATED],
                to_epoch: words[header::TO_EPOCH],
            },
        })
    }

    pub fn path(&self) -> &Path {
        &self.path
    }

    pub fn mode(&self) -> Mode {
        self.mode
    }

    pub fn selection(&self) -> &Selection {
        &self.selection
    }

    pub fn origin(&self) -> &Origin {
        &self.origin
    }

    /// How many threads can write at once.
    pub fn rings(&self) -> usize {
        usize::try_from(self.geometry.rings).unwrap_or(0)
    }

    /// No ring from this one on has had an owner.
    pub fn rings_used(&self) -> usize {
        let used = usize::try_from(self.word(header::RINGS_USED).get());
        used.unwrap_or(usize::MAX).min(self.rings())
    }

    /// In bytes.
    pub fn ring_size(&self) -> u64 {
        self.geometry.ring_size
    }

    /// How many bytes it takes by now.
    pub fn memory(&self) -> u64 {
        self.ring_offset(self.rings_used())
    }

    /// Whether its times are those of this machine's clock.
    pub fn is_of_this_boot(&self) -> bool {
        let boot = system::boot_id();
        boot == self.origin.boot || boot.is_empty() || self.origin.boot.is_empty()
    }

    /// Whether a process has it open to write.
    pub fn is_in_use(&self) -> bool {
        let is_locked = |file: File| matches!(file.try_lock(), Err(TryLockError::WouldBlock));
        open_to_read(&self.path).map_or(true, is_locked)
    }

    /// Whether its maker has ended by `exit`, and so has any process that wrote after that.
    pub fn has_exited(&self) -> bool {
        let note = self.word(header::LAST_EXIT).get();
        note != 0 && note == self.exit_note((note >> 32) as u32)
    }

    pub fn note_exit(&self) {
        let (pid, note) = (std::process::id(), self.word(header::LAST_EXIT));
        if pid == self.origin.pid || note.get() != 0 {
            note.set(self.exit_note(pid));
        }
    }

    fn exit_note(&self, pid: u32) -> u64 {
        u64::from(pid) << 32 | self.written_by_others(pid) & 0xffff_ffff
    }

    /// How often programs have asked the recorder for a snapshot.
    pub fn requests(&self) -> u64 {
        self.word(header::REQUESTS).get()
    }

    pub fn request_snapshot(&self) {
        self.word(header::REQUESTS).increment();
    }

    /// All events that were dropped so far, in a ring or for lack of one.
    pub fn dropped(&self) -> u64 {
        let rings = (0..self.rings_used()).map(|ring| self.control(ring)[control::DROPPED].get());
        rings.fold(self.strays().count(), u64::saturating_add)
    }

    pub fn strays(&self) -> Strays {
        let counts = [header::RINGLESS, header::UNDESCRIBED].map(|at| self.word(at).get());
        AtomicU64::fence(Acquire);
        let times = [header::FIRST_STRAY, header::LAST_STRAY].map(|at| self.word(at).get());
        Strays {
            ringless: counts[0],
            undescribed: counts[1],
            first_time: times[0],
            last_time: times[1],
        }
    }

    pub fn count_stray(&self, why: Stray) {
        let (now, first) = (system::now(), self.word(header::FIRST_STRAY));
        _ = first
            .fetch_update(Relaxed, Relaxed, |first| (first == 0 || now < first).then_some(now));
        self.word(header::LAST_STRAY).fetch_max(now, Relaxed);
        let count = if why == Stray::Ringless { header::RINGLESS } else { header::UNDESCRIBED };
        self.word(count).fetch_add(1, Release);
    }

    pub(crate) fn word(&self, at: usize) -> &AtomicU64 {
        &self.mapping.words()[at]
    }

    pub(crate) fn words(&self, range: Range<usize>) -> &[AtomicU64] {
        &self.mapping.words()[range]
    }

    pub(crate) fn control(&self, ring: usize) -> &[AtomicU64] {
        &self.mapping.words()[layout::DESCRIPTIONS.end + ring * control::SIZE..][..control::SIZE]
    }

    /// In bytes.
    pub(crate) fn ring_offset(&self, ring: usize) -> u64 {
        self.geometry.ring_offset(ring as u64)
    }

    /// `None` if the file ends before the ring does.
    pub(crate) fn ring(&self, ring: usize) -> Option<Ring<'_, AtomicU64>> {
        let in_words = |bytes: u64| usize::try_from(bytes / 8).ok();
        let range = in_words(self.ring_offset(ring))?..in_words(self.ring_offset(ring + 1))?;
        let words = self.mapping.words().get(range)?;
        let control = self.control(ring);
        Some(Ring {
            head: &control[control::HEAD],
            tail: &control[control::TAIL],
            dropped: &control[control::DROPPED],
            words,
            sub_buffer: in_words(self.geometry.sub_buffer_size)?,
            mode: self.mode,
        })
    }
}

/// Does not wait for a pipe.
fn open_to_read(path: &Path) -> io::Result<File> {
    OpenOptions::new().read(true).custom_flags(libc::O_NONBLOCK).open(path)
}

fn invalid(cause: &str) -> io::Error {
    io::Error::new(ErrorKind::InvalidData, cause)
}

/// `len` is how many of the header's bytes the file has.
fn check_header(words: &[u64], len: usize) -> io::Result<Geometry> {
    let geometry = Geometry {
        rings: words[header::RINGS],
        ring_size: words[header::RING_SIZE],
        sub_buffer_size: words[header::SUB_BUFFER_SIZE],
    };
    let cause = match words[header::VERSION] {
        _ if words[header::MAGIC] != layout::MAGIC => {
            "it is not a file that starts with TMILLBUF, as a buffer of tracemill-probe does"
                .to_owned()
        }
        _ if len < 8 * header::SIZE => {
            format!("it is cut off at offset {len}, in its header. If it is a copy, copy it again")
        }
        version if version.swap_bytes() == layout::VERSION => {
            "it has the other byte order. Take the snapshot on a machine like its own".to_owned()
        }
        version if version != layout::VERSION => format!(
            "its layout has version {version}, and only version {} is known here. \
            Use a tracemill and a tracemill-probe of the same age",
            layout::VERSION
        ),
        _ if !geometry.is_sound() => {
            format!(
                "the sizes at offset {} are damaged, so no ring can be found",
                8 * header::RINGS
            )
        }
        _ => return Ok(geometry),
    };
    Err(invalid(&cause))
}

fn format(file: &File, program: &str, settings: &Settings) -> io::Result<()> {
    _ = file.try_lock_shared();
    let largest = system::largest_file();
    let geometry = Geometry::choose(settings, system::free_space(file)?.min(largest))?;
    if geometry.file_size() > largest {
        return Err(io::Error::new(ErrorKind::FileTooLarge, "it would be larger than `ulimit -f`"));
    }
    system::allocate(file, geometry.ring_offset(0))?;
    file.set_len(geometry.file_size())?;

    let (created, day) = (system::now(), SystemTime::UNIX_EPOCH.elapsed().unwrap_or_default());
    let mut words = [0; header::SIZE];
    words[header::MAGIC] = layout::MAGIC;
    words[header::VERSION] = layout::VERSION;
    words[header::MODE] = settings.mode as u64;
    words[header::LEVEL] = settings.selection.level as u64;
    words[header::RINGS] = geometry.rings;
    words[header::RING_SIZE] = geometry.ring_size;
    words[header::SUB_BUFFER_SIZE] = geometry.sub_buffer_size;
    words[header::PID] = std::process::id().into();
    words[header::CREATED] = created;
    words[header::TO_EPOCH] = u64::try_from(day.as_nanos()).unwrap_or(0).saturating_sub(created);
    let [host, kernel] = system::host_and_kernel();
    for (range, text) in [
        (header::BOOT, system::boot_id().as_str()),
        (header::HOST, &host),
        (header::KERNEL, &kernel),
        (header::PROGRAM, program),
        (header::GLOBS, &settings.selection.globs),
    ] {
        words[range].iter_mut().zip(words_of(text.as_bytes())).for_each(|(word, it)| *word = it);
    }
    file.write_all_at(bytes_of(&words), 0)
}
