//! A frame's registers, by their DWARF numbers, and the copy of the stack.

#[derive(Clone, Copy, Debug, Hash, PartialEq, Eq)]
pub enum Architecture {
    X86_64,
    Aarch64,
}

impl Architecture {
    pub fn from_name(name: &str) -> Option<Self> {
        match name {
            "x86_64" => Some(Self::X86_64),
            "aarch64" | "arm64" => Some(Self::Aarch64),
            _ => None,
        }
    }

    pub(super) fn abi(self) -> &'static Abi {
        match self {
            Self::X86_64 => &X86_64,
            Self::Aarch64 => &AARCH64,
        }
    }
}

pub(super) struct Abi {
    /// Perf's number for each of DWARF's.
    pub perf_numbers: &'static [u32],
    pub perf_instruction_pointer: u32,
    pub stack_pointer: u16,
    pub frame_pointer: u16,
    pub return_address: u16,
    /// A bit for each register that the caller still has if no rule says otherwise.
    pub preserved: u32,
}

const X86_64: Abi = Abi {
    perf_numbers: &[0, 3, 2, 1, 4, 5, 6, 7, 16, 17, 18, 19, 20, 21, 22, 23, 8],
    perf_instruction_pointer: 8,
    stack_pointer: 7,
    frame_pointer: 6,
    return_address: 16,
    preserved: 1 << 3 | 1 << 6 | 0xf << 12,
};

const AARCH64: Abi = Abi {
    perf_numbers: &[
        0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15, 16, 17, 18, 19, 20, 21, 22, 23, 24,
        25, 26, 27, 28, 29, 30, 31,
    ],
    perf_instruction_pointer: 32,
    stack_pointer: 31,
    frame_pointer: 29,
    return_address: 30,
    preserved: 0xfff << 19,
};

#[derive(Clone, Copy, Default)]
pub(super) struct Registers {
    values: [u64; 32],
    known: u32,
}

impl Registers {
    #[inline]
    pub fn get(&self, number: u16) -> Option<u64> {
        self.values.get(usize::from(number)).copied().filter(|_| self.known >> number & 1 != 0)
    }

    #[inline]
    pub fn set(&mut self, number: u16, value: Option<u64>) {
        if let Some(slot) = self.values.get_mut(usize::from(number)) {
            *slot = value.unwrap_or(0);
            self.known = self.known & !(1 << number) | u32::from(value.is_some()) << number;
        }
    }

    #[inline]
    pub fn only(mut self, kept: u32) -> Self {
        self.known &= kept;
        self
    }
}

#[derive(Clone, Copy)]
pub(super) struct Stack<'a> {
    pub start: u64,
    pub bytes: &'a [u8],
}

impl Stack<'_> {
    #[inline]
    pub fn word(self, address: u64) -> Option<u64> {
        let offset = usize::try_from(address.checked_sub(self.start)?).ok()?;
        Some(u64::from_le_bytes(*self.bytes.get(offset..)?.first_chunk()?))
    }
}
