//! Writes a few short pieces of a line with one check of the buffer's size.
//!
//! A position of one byte cannot lie outside a window of more than 256, so no piece needs a check
//! of its own, and the position stays in a register.

/// The most that one copy stores.
pub(crate) const WIDEST: usize = 64;
pub(crate) type Window = [u8; 256 + WIDEST];

/// The end of a [`crate::Text`], where up to 255 bytes can be added.
pub struct Room<'a> {
    window: &'a mut Window,
    at: u8,
    text_len: &'a mut usize,
}

impl<'a> Room<'a> {
    #[inline(always)]
    pub(crate) fn new(window: &'a mut Window, text_len: &'a mut usize) -> Self {
        Self { window, at: 0, text_len }
    }

    /// How much has been written.
    #[inline(always)]
    pub fn position(&self) -> usize {
        self.at.into()
    }

    /// The next `N` bytes, for [`Room::advance`] to keep some of.
    #[inline(always)]
    pub(crate) fn ahead<const N: usize>(&mut self) -> &mut [u8] {
        const { assert!(N <= WIDEST) };
        &mut self.window[self.at.into()..][..N]
    }

    #[inline(always)]
    pub(crate) fn advance(&mut self, len: usize) {
        debug_assert!(self.position() + len <= u8::MAX.into());
        self.at = self.at.wrapping_add(len.to_le_bytes()[0]);
    }

    /// Appends the first `len` of `bytes`, where `len` is at most `N`.
    #[inline(always)]
    pub fn put_prefix<const N: usize>(&mut self, bytes: &[u8; N], len: usize) {
        self.ahead::<N>().copy_from_slice(bytes);
        self.advance(len);
    }

    #[inline(always)]
    pub fn put<const N: usize>(&mut self, bytes: &[u8; N]) {
        self.put_prefix(bytes, N);
    }

    #[inline(always)]
    pub fn push(&mut self, byte: u8) {
        self.put(&[byte]);
    }

    /// Appends up to 32 spaces.
    #[inline(always)]
    pub fn spaces(&mut self, count: usize) {
        self.put_prefix(&[b' '; 32], count);
    }

    /// Adds spaces until what was written since the position `start` is `width <= 32` bytes long.
    #[inline(always)]
    pub fn align_left(&mut self, start: usize, width: usize) {
        self.spaces((start + width).saturating_sub(self.position()));
    }

    /// Runs `write` as a call of its own, which this room's address does not escape to.
    #[inline(always)]
    pub(crate) fn out_of_line(&mut self, value: u64, write: impl Fn(&mut Room<'_>, u64)) {
        #[inline(never)]
        fn call(window: &mut Window, at: u8, value: u64, write: impl Fn(&mut Room<'_>, u64)) -> u8 {
            let room = &mut Room { window, at, text_len: &mut 0 };
            write(room, value);
            room.at
        }

        self.at = call(self.window, self.at, value, write);
    }
}

impl Drop for Room<'_> {
    #[inline(always)]
    fn drop(&mut self) {
        *self.text_len += self.position();
    }
}

/// Text of up to 47 bytes that travels by value.
#[derive(Clone, Copy, Debug)]
pub struct Phrase([u8; Self::LONGEST + 1]);

impl Phrase {
    const LONGEST: usize = 47;
    pub const EMPTY: Self = Self([0; Self::LONGEST + 1]);

    #[inline]
    pub fn new(text: &[u8]) -> Option<Self> {
        let mut bytes = [0; Self::LONGEST + 1];
        bytes[..Self::LONGEST].get_mut(..text.len())?.copy_from_slice(text);
        bytes[Self::LONGEST] = text.len().try_into().ok()?;
        Some(Self(bytes))
    }

    #[inline(always)]
    pub fn write(&self, room: &mut Room<'_>) {
        room.put_prefix(&self.0, self.0[Self::LONGEST].into());
    }
}
