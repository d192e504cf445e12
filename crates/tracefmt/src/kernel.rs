//! What is known about the kernel that wrote a trace.

use std::sync::LazyLock;

use tracemill_model::{ByteOrder, IntField, IntType};
use tracemill_symbols::Kallsyms;

use crate::{Btf, PrintkFormats};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Abi {
    pub order: ByteOrder,
    /// `unsigned long`.
    pub word: IntType,
}

impl Abi {
    pub(crate) fn field(self, offset: u32, int: IntType) -> IntField {
        IntField::new(offset, int, self.order)
    }
}

/// A kernel's major and minor version.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Release(pub u32, pub u32);

impl Release {
    /// Parses the start of what `uname -r` prints.
    pub fn parse(text: &str) -> Option<Self> {
        let mut numbers = text.split(|c: char| !c.is_ascii_digit()).map(str::parse);
        Some(Self(numbers.next()?.ok()?, numbers.next()?.ok()?))
    }
}

/// A table that is loaded when an event first needs it.
pub type Lazy<T> = LazyLock<T, Box<dyn FnOnce() -> T + Send>>;

pub fn lazy<T>(load: impl FnOnce() -> T + Send + 'static) -> Lazy<T> {
    LazyLock::new(Box::new(load))
}

pub struct Kernel {
    pub abi: Abi,
    pub release: Option<Release>,
    /// What `uname -m` prints.
    pub machine: Option<String>,
    pub symbols: Lazy<Kallsyms>,
    pub printk: Lazy<PrintkFormats>,
    pub btf: Lazy<Option<Btf>>,
}

impl Kernel {
    /// A kernel of which only the ABI is known.
    pub fn new(abi: Abi) -> Self {
        Self {
            abi,
            release: None,
            machine: None,
            symbols: lazy(Kallsyms::default),
            printk: lazy(PrintkFormats::default),
            btf: lazy(|| None),
        }
    }

    /// `None` if the trace does not say which release it is from.
    pub(crate) fn is_at_least(&self, major: u32, minor: u32) -> Option<bool> {
        self.release.map(|release| release >= Release(major, minor))
    }

    pub(crate) fn is_x86(&self) -> bool {
        matches!(self.machine.as_deref(), Some("x86_64" | "i386" | "i586" | "i686"))
    }

    /// Linux 6.2 made `char` unsigned everywhere; before, each architecture chose.
    pub(crate) fn char_is_signed(&self) -> bool {
        self.is_x86() && self.is_at_least(6, 2) == Some(false)
    }
}
