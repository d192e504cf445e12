//! The values that fields can have.

#![expect(unsafe_code, reason = "C programs pass the same structure")]

use std::borrow::Cow;
use std::ffi::{CStr, CString, OsStr, OsString, c_char};
use std::marker::PhantomData;
use std::path::{Path, PathBuf};
use std::rc::Rc;
use std::sync::Arc;
use std::{ptr, slice};

use tracemill_probe_buffer::{Kind, Value};

/// A value that an event can carry.
///
/// These are integers of up to 64 bits, floats and `bool`; slices, arrays and vectors of them; strings
/// and paths; and [`Bytes`] and [`Hex`]. The trait cannot be implemented elsewhere.
pub trait Field {
    #[doc(hidden)]
    fn raw(&self) -> RawField<'_>;
}

/// Bytes, which are shown in hexadecimal. A plain `&[u8]` is an array of numbers.
#[derive(Clone, Copy, Debug)]
pub struct Bytes<'a>(pub &'a [u8]);

/// An address or a mask, which is shown in hexadecimal.
#[derive(Clone, Copy, Debug)]
pub struct Hex(pub u64);

/// The C header's `struct tracemill_field`.
#[doc(hidden)]
#[derive(Clone, Copy)]
#[repr(C)]
pub struct RawField<'a> {
    /// A number, or how many bytes `data` has.
    word: u64,
    data: *const u8,
    /// Ends with a NUL.
    name: *const c_char,
    pub(crate) kind: Kind,
    borrow: PhantomData<&'a [u8]>,
}

impl<'a> RawField<'a> {
    #[inline(always)]
    pub fn new(name: &'static str, value: &'a (impl Field + ?Sized)) -> Self {
        let name = if name.ends_with('\0') { name.as_ptr().cast() } else { c"".as_ptr() };
        Self { name, ..value.raw() }
    }

    #[inline(always)]
    fn number(kind: Kind, word: u64) -> Self {
        Self { word, data: ptr::null(), name: c"".as_ptr(), kind, borrow: PhantomData }
    }

    /// `T` must have no padding.
    #[inline(always)]
    fn array<T>(kind: Kind, elements: &'a [T]) -> Self {
        let size = size_of_val(elements) as u64;
        Self { data: elements.as_ptr().cast(), ..Self::number(kind.array(), size) }
    }

    pub(crate) fn name(&self) -> &'a [u8] {
        // SAFETY: `new` and the C header's contract give a string that lasts through the call.
        let name = unsafe { CStr::from_ptr(self.name) }.to_bytes();
        name.strip_prefix(b"r#").unwrap_or(name)
    }

    #[expect(clippy::cast_possible_truncation, reason = "it was a `usize`")]
    #[inline(always)]
    pub(crate) fn value(&self) -> Value<'a> {
        match self.kind.is_array() {
            // SAFETY: `array` took them from a slice. The C header never passes a null pointer.
            true => Value::Bytes(unsafe { slice::from_raw_parts(self.data, self.word as usize) }),
            false => Value::Word(self.word),
        }
    }
}

macro_rules! numbers {
    ($($type:ty: $kind:expr, $bits:expr;)*) => {$(
        impl Field for $type {
            #[inline(always)]
            fn raw(&self) -> RawField<'_> {
                RawField::number($kind, $bits(*self))
            }
        }

        impl Field for [$type] {
            #[inline(always)]
            fn raw(&self) -> RawField<'_> {
                RawField::array($kind, self)
            }
        }
    )*};
}

const IS_WIDE: bool = usize::BITS == 64;

numbers! {
    u8: Kind::U8, u64::from;
    u16: Kind::U16, u64::from;
    u32: Kind::U32, u64::from;
    u64: Kind::U64, u64::from;
    usize: if IS_WIDE { Kind::U64 } else { Kind::U32 }, |it| it as u64;
    i8: Kind::I8, |it| it as u64;
    i16: Kind::I16, |it| it as u64;
    i32: Kind::I32, |it| it as u64;
    i64: Kind::I64, |it| it as u64;
    isize: if IS_WIDE { Kind::I64 } else { Kind::I32 }, |it| it as u64;
    f32: Kind::F32, |it| u64::from(f32::to_bits(it));
    f64: Kind::F64, f64::to_bits;
    bool: Kind::BOOL, u64::from;
}

macro_rules! others {
    ($([$($generics:tt)*] $type:ty: |$it:ident| $raw:expr;)*) => {$(
        impl<$($generics)*> Field for $type {
            #[inline(always)]
            fn raw(&self) -> RawField<'_> {
                let $it = self;
                $raw
            }
        }
    )*};
}

others! {
    [] Hex: |it| RawField::number(Kind::HEX, it.0);
    [] Bytes<'_>: |it| RawField::array(Kind::BYTES, it.0);
    [] str: |it| RawField::array(Kind::STRING, it.as_bytes());
    [] CStr: |it| RawField::array(Kind::STRING, it.to_bytes());
    [] OsStr: |it| RawField::array(Kind::STRING, it.as_encoded_bytes());
    [] Path: |it| it.as_os_str().raw();
    [] String: |it| (**it).raw();
    [] CString: |it| (**it).raw();
    [] OsString: |it| (**it).raw();
    [] PathBuf: |it| (**it).raw();
    [T: Field + ?Sized] &T: |it| (**it).raw();
    [T: Field + ?Sized] &mut T: |it| (**it).raw();
    [T: Field + ?Sized] Box<T>: |it| (**it).raw();
    [T: Field + ?Sized] Rc<T>: |it| (**it).raw();
    [T: Field + ?Sized] Arc<T>: |it| (**it).raw();
    [T: Field + ToOwned + ?Sized] Cow<'_, T>: |it| (**it).raw();
}

impl<T, const N: usize> Field for [T; N]
where
    [T]: Field,
{
    #[inline(always)]
    fn raw(&self) -> RawField<'_> {
        self.as_slice().raw()
    }
}

impl<T> Field for Vec<T>
where
    [T]: Field,
{
    #[inline(always)]
    fn raw(&self) -> RawField<'_> {
        self.as_slice().raw()
    }
}
