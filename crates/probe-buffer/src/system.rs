//! The calls to the kernel and the C library.

#![expect(unsafe_code, reason = "system calls and shared memory")]

use std::ffi::CStr;
use std::fs::File;
use std::hash::{BuildHasher, RandomState};
use std::mem::MaybeUninit;
use std::os::fd::AsRawFd;
use std::ptr::{self, NonNull};
use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicBool, AtomicIsize, AtomicU64};
use std::{fs, io, slice};

/// From the thread pointer to where the kernel keeps a thread's CPU, or 0.
static RSEQ_OFFSET: AtomicIsize = AtomicIsize::new(0);

/// Nanoseconds on the kernel's monotonic clock.
#[inline(always)]
pub fn now() -> u64 {
    let mut time = MaybeUninit::uninit();
    // SAFETY: every kernel has this clock, so the call fills `time`.
    let time = unsafe {
        libc::clock_gettime(libc::CLOCK_MONOTONIC, time.as_mut_ptr());
        time.assume_init()
    };
    (time.tv_sec as u64).wrapping_mul(1_000_000_000).wrapping_add(time.tv_nsec as u64)
}

static HAS_STEADY_TICKS: AtomicBool = AtomicBool::new(false);

/// Finds out whether the processor has a counter that keeps its rate in every power state.
pub fn examine_ticks() {
    #[cfg(target_arch = "x86_64")]
    {
        use std::arch::x86_64::__cpuid;
        const POWER_LEAF: u32 = 0x8000_0007;
        let is_invariant =
            __cpuid(0x8000_0000).eax >= POWER_LEAF && __cpuid(POWER_LEAF).edx & 1 << 8 != 0;
        HAS_STEADY_TICKS.store(is_invariant, Relaxed);
    }
}

pub(crate) fn has_steady_ticks() -> bool {
    HAS_STEADY_TICKS.load(Relaxed)
}

#[inline(always)]
pub(crate) fn ticks() -> u64 {
    #[cfg(target_arch = "x86_64")]
    // SAFETY: every such processor has the instruction.
    return unsafe { std::arch::x86_64::_rdtsc() };
    #[cfg(not(target_arch = "x86_64"))]
    0
}

#[inline(always)]
pub(crate) fn cpu() -> u16 {
    #[cfg(target_arch = "x86_64")]
    if let Some(offset) = Some(RSEQ_OFFSET.load(Relaxed)).filter(|offset| *offset != 0) {
        let cpu: u32;
        // SAFETY: every thread has the C library's `struct rseq` there, with `cpu_id` at 4.
        unsafe {
            std::arch::asm!(
                "mov {:e}, dword ptr fs:[{} + 4]",
                lateout(reg) cpu,
                in(reg) offset,
                options(nostack, readonly, preserves_flags),
            );
        }
        // It is negative if the kernel does not keep it.
        if let Ok(cpu) = u16::try_from(cpu) {
            return cpu;
        }
    }
    // SAFETY: it has no arguments.
    u16::try_from(unsafe { libc::sched_getcpu() }).unwrap_or(u16::MAX)
}

/// Spares each event the call of `sched_getcpu`, where glibc says what that would read.
pub fn find_cpu_number() {
    // SAFETY: the name ends with a NUL, and the symbol is a constant `ptrdiff_t`.
    let offset = unsafe {
        libc::dlsym(libc::RTLD_DEFAULT, c"__rseq_offset".as_ptr()).cast::<isize>().as_ref()
    };
    RSEQ_OFFSET.store(offset.copied().unwrap_or(0), Relaxed);
}

pub fn user() -> u32 {
    // SAFETY: it has no arguments.
    unsafe { libc::geteuid() }
}

pub(crate) fn thread_id() -> u32 {
    // SAFETY: it has no arguments.
    u32::try_from(unsafe { libc::syscall(libc::SYS_gettid) }).unwrap_or(0)
}

pub(crate) fn thread_name() -> [u8; 16] {
    let mut name = [0; 16];
    // SAFETY: the kernel writes at most 16 bytes.
    unsafe { libc::prctl(libc::PR_GET_NAME, name.as_mut_ptr()) };
    name
}

/// In doubt, it is not.
pub(crate) fn is_thread_gone(pid: u32, tid: u32) -> bool {
    // SAFETY: the signal 0 is never sent.
    let result = unsafe { libc::syscall(libc::SYS_tgkill, pid, tid, 0) };
    result != 0 && io::Error::last_os_error().raw_os_error() == Some(libc::ESRCH)
}

/// The number of the namespace that this process's ids belong to.
pub(crate) fn pid_namespace() -> Option<u64> {
    let mut status = MaybeUninit::<libc::stat>::uninit();
    // SAFETY: the path ends with a NUL, and a call that succeeds fills `status`.
    unsafe {
        let is_found = libc::stat(c"/proc/self/ns/pid".as_ptr(), status.as_mut_ptr()) == 0;
        is_found.then(|| status.assume_init().st_ino as _)
    }
}

/// A number that `fork` keeps and `exec` changes.
pub(crate) fn image() -> u64 {
    // SAFETY: the kernel gives every program the address of 16 random bytes, which stay.
    let random = unsafe { (libc::getauxval(libc::AT_RANDOM) as *const [u64; 2]).read_unaligned() };
    // The C library makes its secrets of these bytes, so they must not be told.
    (random[0].wrapping_mul(0x9e37_79b9_7f4a_7c15) ^ random[1]) >> 32
}

pub(crate) fn random() -> u64 {
    RandomState::new().hash_one((now(), std::process::id()))
}

/// Is empty if /proc is missing.
pub(crate) fn boot_id() -> String {
    fs::read_to_string("/proc/sys/kernel/random/boot_id").unwrap_or_default().trim().to_owned()
}

pub(crate) fn host_and_kernel() -> [String; 2] {
    // SAFETY: zeros are a valid `utsname`, and its strings end with a NUL before and after the call.
    unsafe {
        let mut names: libc::utsname = std::mem::zeroed();
        libc::uname(&mut names);
        [&names.nodename, &names.release]
            .map(|name| CStr::from_ptr(name.as_ptr()).to_string_lossy().into_owned())
    }
}

pub(crate) fn free_space(file: &File) -> io::Result<u64> {
    let mut status = MaybeUninit::<libc::statvfs>::uninit();
    // SAFETY: a call that succeeds fills `status`.
    let status = unsafe {
        if libc::fstatvfs(file.as_raw_fd(), status.as_mut_ptr()) != 0 {
            return Err(io::Error::last_os_error());
        }
        status.assume_init()
    };
    // A tmpfs with no limit has no blocks at all.
    let free = (status.f_bavail as u64).saturating_mul(status.f_frsize as u64);
    Ok(if status.f_blocks == 0 { u64::MAX } else { free })
}

/// A process that makes a larger file is killed.
pub(crate) fn largest_file() -> u64 {
    let mut limit = libc::rlimit { rlim_cur: libc::RLIM_INFINITY, rlim_max: 0 };
    // SAFETY: `limit` is valid.
    unsafe { libc::getrlimit(libc::RLIMIT_FSIZE, &mut limit) };
    if limit.rlim_cur == libc::RLIM_INFINITY { u64::MAX } else { limit.rlim_cur as _ }
}

pub(crate) fn allocate(file: &File, size: u64) -> io::Result<()> {
    let size = size.try_into().map_err(io::Error::other)?;
    loop {
        // SAFETY: it takes no pointer.
        match unsafe { libc::posix_fallocate(file.as_raw_fd(), 0, size) } {
            0 => return Ok(()),
            libc::EINTR => {}
            errno => return Err(io::Error::from_raw_os_error(errno)),
        }
    }
}

/// Gives memory to unused words of a mapping, which start a page. A store would raise SIGBUS if the
/// file system has none; a system call just fails.
pub(crate) fn populate(words: &[AtomicU64]) -> bool {
    let start = words.as_ptr().cast_mut().cast();
    // SAFETY: the advice changes no contents.
    if unsafe { libc::madvise(start, size_of_val(words), libc::MADV_POPULATE_WRITE) } == 0 {
        return true;
    }
    // Before Linux 5.14, any call that writes to each page will do.
    io::Error::last_os_error().raw_os_error() == Some(libc::EINVAL)
        && words.iter().step_by(512).all(|word| {
            // SAFETY: it writes 4 bytes of a word that nobody reads yet.
            unsafe { libc::syscall(libc::SYS_getcpu, word.as_ptr(), 0_usize, 0_usize) == 0 }
        })
}

/// Memory as words. That of a file keeps the file's lock, with no descriptor that a program could close.
pub struct Mapping {
    start: NonNull<AtomicU64>,
    len: usize,
}

// SAFETY: it is reached only as atomic words.
unsafe impl Send for Mapping {}
// SAFETY: as above.
unsafe impl Sync for Mapping {}

impl Mapping {
    pub(crate) fn of_file(file: &File, size: u64, is_writable: bool) -> io::Result<Self> {
        let size = usize::try_from(size).map_err(|_| io::ErrorKind::OutOfMemory)?;
        let access = libc::PROT_READ | if is_writable { libc::PROT_WRITE } else { 0 };
        Self::new(size, access, libc::MAP_SHARED, file.as_raw_fd())
    }

    /// Zeros, which take memory only once they are written.
    pub fn private(size: usize) -> io::Result<Self> {
        let flags = libc::MAP_PRIVATE | libc::MAP_ANONYMOUS | libc::MAP_NORESERVE;
        Self::new(size, libc::PROT_READ | libc::PROT_WRITE, flags, -1)
    }

    /// Zeros, which are zeros again in a child, however it is made.
    pub fn wiped_on_fork(size: usize) -> io::Result<Self> {
        let mapping = Self::private(size)?;
        // SAFETY: the range is this mapping, and zeros are valid words.
        match unsafe { libc::madvise(mapping.start.as_ptr().cast(), size, libc::MADV_WIPEONFORK) } {
            0 => Ok(mapping),
            _ => Err(io::Error::new(io::ErrorKind::Unsupported, "it takes Linux 4.14 or later")),
        }
    }

    fn new(size: usize, access: i32, flags: i32, descriptor: i32) -> io::Result<Self> {
        // SAFETY: the kernel chooses a place that is free.
        let start = unsafe { libc::mmap(ptr::null_mut(), size, access, flags, descriptor, 0) };
        let start = NonNull::new(start.cast()).filter(|_| start != libc::MAP_FAILED);
        Ok(Self { start: start.ok_or_else(io::Error::last_os_error)?, len: size / 8 })
    }

    #[inline(always)]
    pub fn words(&self) -> &[AtomicU64] {
        // SAFETY: the memory is aligned and stays until the drop, and any bits are a valid word.
        unsafe { slice::from_raw_parts(self.start.as_ptr(), self.len) }
    }
}

impl Drop for Mapping {
    fn drop(&mut self) {
        // SAFETY: no borrow of the words is left.
        unsafe { libc::munmap(self.start.as_ptr().cast(), 8 * self.len) };
    }
}
