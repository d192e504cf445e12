//! The buffer that events are rendered into.
//!
//! A line is a dozen short pieces, and a call to `memcpy` for each would cost more than decoding
//! the event. So the buffer keeps initialised room past its end: a piece is stored with one copy of
//! fixed size, and the end then moves by the piece's real length.

use std::{fmt, io};

use crate::Room;
use crate::room::{WIDEST, Window};

/// The size of that one copy.
const STRIDE: usize = 32;

#[derive(Clone, Default)]
pub struct Text {
    bytes: Vec<u8>,
    len: usize,
}

/// Constant text, laid out for [`Text::put`]. It is quick if it has at most `N <= 64` bytes.
#[derive(Clone, Debug)]
pub struct Piece<const N: usize = STRIDE> {
    head: [u8; N],
    len: usize,
    /// All of the text, if it is longer than `head`.
    long: Box<[u8]>,
}

impl Default for Piece {
    fn default() -> Self {
        Self::new("")
    }
}

impl Piece {
    pub fn new(text: impl AsRef<[u8]>) -> Self {
        Self::sized(text)
    }
}

impl<const N: usize> Piece<N> {
    pub fn sized(text: impl AsRef<[u8]>) -> Self {
        let text = text.as_ref();
        let mut piece = Self { head: [0; N], len: text.len(), long: Box::default() };
        match piece.head.get_mut(..text.len()) {
            Some(head) => head.copy_from_slice(text),
            None => piece.long = text.into(),
        }
        piece
    }

    pub fn as_bytes(&self) -> &[u8] {
        self.head.get(..self.len).unwrap_or(&self.long)
    }
}

impl Text {
    #[inline(always)]
    pub fn len(&self) -> usize {
        self.len
    }

    pub fn is_empty(&self) -> bool {
        self.len == 0
    }

    #[inline(always)]
    pub fn as_bytes(&self) -> &[u8] {
        &self.bytes[..self.len]
    }

    /// What was written since the length was `start`.
    #[inline(always)]
    pub fn since(&self, start: usize) -> &[u8] {
        self.bytes.get(start..self.len).unwrap_or_default()
    }

    pub fn clear(&mut self) {
        self.len = 0;
    }

    #[inline(always)]
    pub fn truncate(&mut self, len: usize) {
        self.len = self.len.min(len);
    }

    /// Removes and returns what was written since the length was `start`.
    pub fn split_off(&mut self, start: usize) -> Vec<u8> {
        let tail = self.since(start).to_vec();
        self.truncate(start);
        tail
    }

    /// Removes one newline from the end of what was written since `start`.
    #[inline(always)]
    pub fn trim_newline(&mut self, start: usize) {
        if self.since(start).last() == Some(&b'\n') {
            self.len -= 1;
        }
    }

    /// Starts a run of short pieces.
    #[inline(always)]
    pub fn room(&mut self) -> Room<'_> {
        let Ok(window) = after(&mut self.bytes, self.len, size_of::<Window>()).try_into() else {
            unreachable!("it has the size that was asked for")
        };
        Room::new(window, &mut self.len)
    }

    /// The same, with `piece` as the first.
    #[inline(always)]
    pub fn room_after<const N: usize>(&mut self, piece: &Piece<N>) -> Room<'_> {
        let short_len = if piece.len <= N {
            piece.len
        } else {
            self.put_long(&piece.long);
            0
        };
        let mut room = self.room();
        room.put_prefix(&piece.head, short_len);
        room
    }

    #[cold]
    fn put_long(&mut self, text: &[u8]) {
        self.extend(text);
    }

    /// Appends the first `len` of `bytes`, where `len` is at most `N`.
    #[inline(always)]
    pub fn put_prefix<const N: usize>(&mut self, bytes: &[u8; N], len: usize) {
        let start = self.len;
        after(&mut self.bytes, start, N).copy_from_slice(bytes);
        self.len = start + len.min(N);
    }

    #[inline(always)]
    pub fn push(&mut self, byte: u8) {
        self.put_prefix(&[byte], 1);
    }

    #[inline(always)]
    pub fn extend(&mut self, bytes: &[u8]) {
        let start = self.len;
        after(&mut self.bytes, start, bytes.len()).copy_from_slice(bytes);
        self.len = start + bytes.len();
    }

    /// Appends the first `len` of `bytes`, which is quick if they are few and more follow them.
    #[inline(always)]
    pub fn extend_prefix(&mut self, bytes: &[u8], len: usize) {
        match bytes.first_chunk::<STRIDE>() {
            Some(stride) if len <= STRIDE => self.put_prefix(stride, len),
            _ => self.extend(bytes.get(..len).unwrap_or(bytes)),
        }
    }

    #[inline(always)]
    pub fn put<const N: usize>(&mut self, piece: &Piece<N>) {
        if piece.len <= N {
            self.put_prefix(&piece.head, piece.len);
        } else {
            self.put_long(&piece.long);
        }
    }

    #[inline(always)]
    pub fn repeat(&mut self, byte: u8, count: usize) {
        if count <= WIDEST {
            self.put_prefix(&[byte; WIDEST], count);
        } else {
            after(&mut self.bytes, self.len, count).fill(byte);
            self.len += count;
        }
    }

    /// Adds spaces until what was written since `start` is `width` bytes long.
    #[inline(always)]
    pub fn align_left(&mut self, start: usize, width: usize) {
        self.repeat(b' ', (start + width).saturating_sub(self.len));
    }

    /// Moves what was written since `start` to the right end of `width` bytes.
    pub fn align_right(&mut self, start: usize, width: usize) {
        let (end, spaces) = (self.len, (start + width).saturating_sub(self.len));
        if spaces > 0 {
            self.repeat(b' ', spaces);
            self.bytes.copy_within(start..end, start + spaces);
            self.bytes[start..start + spaces].fill(b' ');
        }
    }

    /// Changes the ASCII letters written since `start` to upper case.
    pub fn make_uppercase(&mut self, start: usize) {
        self.bytes[start.min(self.len)..self.len].make_ascii_uppercase();
    }

    /// Lets `write!` be used, with no result to check, where speed does not matter.
    pub fn write_fmt(&mut self, arguments: fmt::Arguments<'_>) {
        self.extend(arguments.to_string().as_bytes());
    }

    pub fn write_to(&self, out: &mut dyn io::Write) -> io::Result<()> {
        out.write_all(self.as_bytes())
    }
}

/// The `size` bytes from `start` on, which are added if they are not there.
#[inline(always)]
fn after(bytes: &mut Vec<u8>, start: usize, size: usize) -> &mut [u8] {
    #[cold]
    fn grow(bytes: &mut Vec<u8>, start: usize, size: usize) -> &mut [u8] {
        // Only the part in use is touched; `Vec` doubles its capacity by itself.
        bytes.resize(start + size + start.clamp(STRIDE, 1 << 14), 0);
        &mut bytes[start..]
    }

    if bytes.get(start..).is_some_and(|rest| rest.len() >= size) {
        &mut bytes[start..][..size]
    } else {
        &mut grow(bytes, start, size)[..size]
    }
}

impl fmt::Debug for Text {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "\"{}\"", self.as_bytes().escape_ascii())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn pieces_of_any_length_are_kept_whole() {
        let (mut text, mut expected) = (Text::default(), Vec::new());
        for len in 0..100u8 {
            let bytes: Vec<u8> = (0..len).collect();
            text.put(&Piece::new(&bytes));
            text.extend_prefix(&bytes, bytes.len() / 2);
            text.repeat(len, len.into());
            expected.extend([&bytes, &bytes[..bytes.len() / 2], &vec![len; len.into()]].concat());
        }
        assert_eq!(text.as_bytes(), expected);
    }

    #[test]
    fn aligns_only_what_follows_the_start() {
        let mut text = Text::default();
        text.extend(b"[ab");
        text.align_right(1, 4);
        text.align_left(1, 6);
        text.align_right(1, 2);
        assert_eq!(text.as_bytes(), b"[  ab  ");
    }
}
