//! `perf_event_open`, and what can be asked of an open event.

#![expect(unsafe_code, reason = "these system calls have no safe form")]

use std::ffi::{CStr, c_int};
use std::io;
use std::os::fd::{AsFd, AsRawFd, BorrowedFd, FromRawFd, OwnedFd};

use perf_event_open_sys::bindings::{PERF_FLAG_FD_CLOEXEC, perf_event_attr};
use perf_event_open_sys::{ioctls, perf_event_open};

/// One event, on one CPU or task or both.
pub(super) struct Descriptor(OwnedFd);

/// As many as its `size` says.
pub(super) fn bytes_of(attr: &perf_event_attr) -> &[u8] {
    let size = size_of_val(attr).min(attr.size as usize);
    // SAFETY: the structure is integers with no padding between them, and starts out as zeros.
    unsafe { std::slice::from_raw_parts(std::ptr::from_ref(attr).cast(), size) }
}

fn checked(result: c_int) -> io::Result<c_int> {
    if result < 0 { Err(io::Error::last_os_error()) } else { Ok(result) }
}

impl Descriptor {
    /// `None` is any. Thread 0 is the caller.
    pub fn open(attr: &perf_event_attr, thread: Option<u32>, cpu: Option<u32>) -> io::Result<Self> {
        let [thread, cpu] = [thread, cpu].map(|number| number.map_or(-1, u32::cast_signed));
        let (mut attr, flags) = (*attr, PERF_FLAG_FD_CLOEXEC.into());
        attr.size = attr.size.min(size_of_val(&attr).try_into().unwrap_or(0));
        // SAFETY: the kernel reads `size` bytes of the copy, and may write to that field.
        let number = checked(unsafe { perf_event_open(&raw mut attr, thread, cpu, -1, flags) })?;
        // SAFETY: the descriptor is new, so nothing else owns it.
        Ok(Self(unsafe { OwnedFd::from_raw_fd(number) }))
    }

    /// What its records are marked with.
    pub fn id(&self) -> io::Result<u64> {
        let mut id = 0;
        // SAFETY: the kernel writes eight bytes.
        checked(unsafe { ioctls::ID(self.0.as_raw_fd(), &raw mut id) }).map(|_| id)
    }

    /// Also for the copies that tasks have inherited.
    pub fn set_enabled(&self, is_enabled: bool) -> io::Result<()> {
        let request = if is_enabled { ioctls::ENABLE } else { ioctls::DISABLE };
        // SAFETY: no memory is passed.
        checked(unsafe { request(self.0.as_raw_fd(), 0) }).map(drop)
    }

    /// Sends its records to the buffer of another event of the same CPU.
    pub fn share_buffer_of(&self, owner: &Self) -> io::Result<()> {
        // SAFETY: no memory is passed.
        checked(unsafe { ioctls::SET_OUTPUT(self.0.as_raw_fd(), owner.0.as_raw_fd()) }).map(drop)
    }

    pub fn set_filter(&self, filter: &CStr) -> io::Result<()> {
        let text = filter.as_ptr().cast_mut();
        // SAFETY: the kernel only reads the text, up to its NUL.
        checked(unsafe { ioctls::SET_FILTER(self.0.as_raw_fd(), text) }).map(drop)
    }

    /// How many of its records have found the buffer full. Linux tells since 6.0.
    pub fn lost(&self) -> Option<u64> {
        let mut numbers = [[0; 8]; 2];
        let size = rustix::io::read(&self.0, numbers.as_flattened_mut()).ok()?;
        (size == size_of_val(&numbers)).then(|| u64::from_ne_bytes(numbers[1]))
    }
}

impl AsFd for Descriptor {
    fn as_fd(&self) -> BorrowedFd<'_> {
        self.0.as_fd()
    }
}
