//! The kinds of field, and their values as words.

/// What a field holds. The numbers are those of the layout and of the C header.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[repr(transparent)]
pub struct Kind(pub u8);

impl Kind {
    pub const U8: Self = Self(1);
    pub const U16: Self = Self(2);
    pub const U32: Self = Self(3);
    pub const U64: Self = Self(4);
    pub const I8: Self = Self(5);
    pub const I16: Self = Self(6);
    pub const I32: Self = Self(7);
    pub const I64: Self = Self(8);
    pub const F32: Self = Self(9);
    pub const F64: Self = Self(10);
    pub const BOOL: Self = Self(11);
    /// 64 bits, shown in hexadecimal.
    pub const HEX: Self = Self(12);
    pub const STRING: Self = Self(13).array();
    pub const BYTES: Self = Self(14).array();

    const ARRAY: u8 = 16;

    pub const fn array(self) -> Self {
        Self(self.0 | Self::ARRAY)
    }

    /// Whether its values are [`Value::Bytes`].
    #[inline(always)]
    pub const fn is_array(self) -> bool {
        self.0 & Self::ARRAY != 0
    }

    #[inline]
    pub const fn element(self) -> Self {
        Self(self.0 & !Self::ARRAY)
    }

    pub fn is_known(self) -> bool {
        matches!(self.element().0, 1..=12) || self == Self::STRING || self == Self::BYTES
    }

    pub fn is_signed(self) -> bool {
        matches!(self.element(), Self::I8 | Self::I16 | Self::I32 | Self::I64)
    }

    /// The bytes of one element.
    #[inline]
    pub fn width(self) -> usize {
        match self.element() {
            Self::U16 | Self::I16 => 2,
            Self::U32 | Self::I32 | Self::F32 => 4,
            Self::U64 | Self::I64 | Self::F64 | Self::HEX => 8,
            _ => 1,
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Value<'a> {
    /// A number's bits, extended by its sign if it has one.
    Word(u64),
    Bytes(&'a [u8]),
}

impl Value<'_> {
    /// How many words it takes in a record.
    #[inline(always)]
    pub fn size(self) -> usize {
        match self {
            Self::Word(_) => 1,
            Self::Bytes(bytes) => (bytes.len() + 15) / 8,
        }
    }
}

/// The words that hold `bytes` in their order. The last is filled up with zeros.
pub(crate) fn words_of(bytes: &[u8]) -> impl Iterator<Item = u64> {
    let (whole, rest) = bytes.as_chunks();
    let last = (!rest.is_empty()).then(|| short_word(rest));
    whole.iter().copied().map(u64::from_ne_bytes).chain(last)
}

/// Of fewer than 8 bytes. Two loads that overlap are faster than a call of `memcpy`.
#[inline(always)]
pub(crate) fn short_word(bytes: &[u8]) -> u64 {
    let little = match (bytes.first_chunk(), bytes.last_chunk()) {
        (Some(low), Some(high)) => {
            let [low, high] = [low, high].map(|half| u64::from(u32::from_le_bytes(*half)));
            low | high << (8 * (bytes.len() - 4))
        }
        _ => {
            let byte = |at: usize| bytes.get(at).map_or(0, |byte| u64::from(*byte) << (8 * at));
            byte(0) | byte(1) | byte(2)
        }
    };
    u64::from_le(little)
}

#[expect(unsafe_code, reason = "a view of memory")]
pub(crate) fn bytes_of(words: &[u64]) -> &[u8] {
    // SAFETY: every byte of a `u64` is initialised, and bytes need no alignment.
    unsafe { std::slice::from_raw_parts(words.as_ptr().cast(), size_of_val(words)) }
}

/// Takes one value off the front of `words`.
#[inline]
pub(crate) fn take<'a>(words: &mut &'a [u64], kind: Kind) -> Option<Value<'a>> {
    let first = *words.split_off_first()?;
    if !kind.is_array() {
        return Some(Value::Word(first));
    }
    let len = usize::try_from(first).ok().filter(|len| len & (kind.width() - 1) == 0)?;
    Some(Value::Bytes(&bytes_of(words.split_off(..len.div_ceil(8))?)[..len]))
}
