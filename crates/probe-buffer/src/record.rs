//! The first word of a record, and the walk from one record to the next.

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Tag {
    Padding = 1,
    /// The record before this one was never finished.
    Void = 2,
    /// Whose records follow, and which scopes are open.
    State = 3,
    /// An event, or the begin of a scope.
    Event = 4,
    /// The same, after a word that says how many bytes were cut from its fields.
    Cut = 5,
    /// The end of a scope.
    End = 6,
}

/// From the lowest bit: the size in words (16 bits), the CPU (16), the type (16), the depth (12) and
/// the [`Tag`] (4).
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Header(pub u64);

const DEEPEST: u32 = 0xfff;

impl Header {
    #[inline(always)]
    pub fn new(tag: Tag, size: usize) -> Self {
        Self((tag as u64) << 60 | size as u64)
    }

    #[inline(always)]
    pub fn of_type(self, type_id: u16, depth: u32) -> Self {
        Self(self.0 | u64::from(type_id) << 32 | u64::from(depth.min(DEEPEST)) << 48)
    }

    #[inline(always)]
    pub fn on_cpu(self, cpu: u16) -> Self {
        Self(self.0 | u64::from(cpu) << 16)
    }

    #[inline]
    pub fn tag(self) -> Option<Tag> {
        use Tag::*;
        [Event, End, State, Padding, Void, Cut].into_iter().find(|tag| *tag as u64 == self.0 >> 60)
    }

    #[inline(always)]
    pub fn size(self) -> usize {
        (self.0 & 0xffff) as usize
    }

    #[inline]
    pub fn cpu(self) -> u16 {
        (self.0 >> 16 & 0xffff) as u16
    }

    #[inline]
    pub fn type_id(self) -> u16 {
        (self.0 >> 32 & 0xffff) as u16
    }

    #[inline]
    pub fn depth(self) -> u16 {
        (self.0 >> 48 & 0xfff) as u16
    }
}

/// Memory that no writer of this layout has left so.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Damaged;

pub struct Record<'a> {
    pub tag: Tag,
    pub header: Header,
    /// Its words after the header.
    pub body: &'a [u64],
}

/// Takes the next record that counts off the front of `words`.
#[inline]
pub fn take<'a>(words: &mut &'a [u64]) -> Result<Option<Record<'a>>, Damaged> {
    while let Some(header) = words.first().copied().map(Header) {
        let (record, rest) = words.split_at_checked(header.size()).ok_or(Damaged)?;
        let (tag, body) = header.tag().zip(record.get(1..)).ok_or(Damaged)?;
        let is_void = rest.first() == Some(&Header::new(Tag::Void, 1).0);
        *words = &rest[usize::from(is_void)..];
        if !is_void && tag != Tag::Padding {
            return Ok(Some(Record { tag, header, body }));
        }
    }
    Ok(None)
}
