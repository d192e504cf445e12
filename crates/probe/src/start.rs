//! Reads the environment when the program is loaded, and makes or joins a buffer.

#![expect(unsafe_code, reason = "the loader and the C library")]

use std::mem::MaybeUninit;
use std::path::{Path, PathBuf};
use std::sync::OnceLock;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;
use std::{env, fs, io};

use tracemill_probe_buffer::{Buffer, Settings, folder, variables};

use crate::recording::{Recording, undisturbed};

static HAS_BEGUN: AtomicBool = AtomicBool::new(false);
static RECORDING: OnceLock<Option<Recording>> = OnceLock::new();

/// Before the program's own constructors, and so before any thread, signal handler or sandbox.
#[used]
#[unsafe(link_section = ".init_array.00100")]
static CONSTRUCTOR: extern "C" fn() = start;

#[inline(always)]
pub fn recording() -> Option<&'static Recording> {
    settled()?
}

/// `None` while it is being decided, which nobody waits for.
#[inline(always)]
pub fn settled() -> Option<Option<&'static Recording>> {
    // The constructor of another library may come first.
    let settled = RECORDING.get().or_else(|| {
        start();
        RECORDING.get()
    });
    settled.map(Option::as_ref)
}

#[cold]
extern "C" fn start() {
    // This also has the linker take the constructor from a static library.
    std::hint::black_box(&CONSTRUCTOR);
    if HAS_BEGUN.swap(true, Relaxed) {
        return;
    }
    // SAFETY: it takes no pointer.
    let is_privileged = unsafe { libc::getauxval(libc::AT_SECURE) } != 0;
    let globs = variable(variables::EVENTS).filter(|globs| globs != "0");
    let file = env::var_os(variables::FILE).filter(|it| !it.is_empty()).map(PathBuf::from);
    if is_privileged || (globs.is_none() && file.is_none()) {
        _ = RECORDING.set(None);
        return;
    }
    undisturbed(|| {
        let place = file.clone().unwrap_or_else(folder::path);
        let recording =
            match open(globs.as_deref(), file.is_some(), &place).and_then(Recording::new) {
                Ok(recording) => Some(recording),
                // The recorder has ended, and this process has outlived it.
                Err(error) if error.kind() == io::ErrorKind::NotFound && globs.is_none() => None,
                Err(error) => {
                    warn(&format!("this process is not recorded: {}: {error}", place.display()));
                    None
                }
            };
        if recording.is_some() {
            stay_loaded();
            // SAFETY: the function stays loaded.
            unsafe { libc::atexit(note_exit) };
        }
        _ = RECORDING.set(recording);
    });
}

fn open(globs: Option<&str>, is_file: bool, place: &Path) -> io::Result<Buffer> {
    let Some(globs) = globs else { return Buffer::join(place) };
    let size = |text: &str| parse_size::Config::new().with_binary().parse_size(text);
    let mut settings = Settings {
        ring_size: parsed(variables::BUFFER, size),
        memory: parsed(variables::MEMORY, size),
        ..Settings::default()
    };
    if globs != "1" {
        settings.selection.globs = globs.to_owned();
    }
    settings.selection.level =
        parsed(variables::LEVEL, str::parse).unwrap_or(settings.selection.level);
    let program = fs::read_to_string("/proc/self/comm").unwrap_or_default();
    if is_file {
        return Buffer::create_or_join(place, program.trim_end(), &settings);
    }
    folder::prune(place);
    Buffer::create(place, program.trim_end(), &settings)
}

fn variable(name: &str) -> Option<String> {
    Some(env::var_os(name)?.to_string_lossy().trim().to_owned()).filter(|text| !text.is_empty())
}

fn parsed<T, E: ToString>(name: &str, parse: impl Fn(&str) -> Result<T, E>) -> Option<T> {
    let text = variable(name)?;
    let ignored = |error: &E| warn(&format!("{name}={text:?} is ignored: {}", error.to_string()));
    parse(&text).inspect_err(ignored).ok()
}

/// Says nothing if that would block the program, or raise SIGPIPE.
fn warn(message: &str) {
    let line = format!("tracemill-probe: {message}\n");
    let mut errors = libc::pollfd { fd: libc::STDERR_FILENO, events: libc::POLLOUT, revents: 0 };
    // SAFETY: both pointers are valid for their lengths.
    unsafe {
        if libc::poll(&mut errors, 1, 0) == 1 && errors.revents == libc::POLLOUT {
            libc::write(errors.fd, line.as_ptr().cast(), line.len());
        }
    }
}

extern "C" fn note_exit() {
    recording().inspect(|recording| recording.buffer.note_exit());
}

/// Keeps `dlclose` from unloading this code. Each new load would take more rings, which live threads
/// never give back.
fn stay_loaded() {
    if cfg!(target_feature = "crt-static") {
        return;
    }
    let object_at = |address| {
        let mut object = MaybeUninit::<libc::Dl_info>::uninit();
        // SAFETY: a call that succeeds fills `object`.
        unsafe { (libc::dladdr(address, object.as_mut_ptr()) != 0).then(|| object.assume_init()) }
    };
    // SAFETY: it takes no pointer.
    let program = object_at(unsafe { libc::getauxval(libc::AT_PHDR) } as *const _);
    if let Some((own, program)) = object_at(start as *const _).zip(program)
        && own.dli_fbase != program.dli_fbase
    {
        // SAFETY: the name is the loader's own, and nothing is loaded.
        unsafe {
            libc::dlopen(own.dli_fname, libc::RTLD_LAZY | libc::RTLD_NOLOAD | libc::RTLD_NODELETE)
        };
    }
}
