//! Writes BTF files. Each method that adds a type returns its id.

use tracemill_tracefmt::{Abi, Btf};

use crate::event::encode;

const FLAG: u64 = 1 << 31;

pub struct BtfBuilder {
    abi: Abi,
    words: Vec<u64>,
    strings: Vec<u8>,
    first_string: usize,
    last_id: u64,
}

impl BtfBuilder {
    pub fn new(abi: Abi) -> Self {
        Self { abi, words: Vec::new(), strings: vec![0], first_string: 0, last_id: 0 }
    }

    /// A module's file, whose ids and string offsets go on from this one's.
    pub fn module(&self) -> Self {
        Self { words: Vec::new(), strings: Vec::new(), first_string: self.strings.len(), ..*self }
    }

    fn string(&mut self, text: &str) -> u64 {
        if text.is_empty() {
            return 0;
        }
        let offset = self.first_string + self.strings.len();
        self.strings.extend(text.bytes().chain([0]));
        offset as u64
    }

    fn add(&mut self, name: &str, info: u64, size_or_type: u64, rest: &[u64]) -> u64 {
        let name = self.string(name);
        self.words.extend([name, info, size_or_type].iter().chain(rest));
        self.last_id += 1;
        self.last_id
    }

    pub fn int(&mut self, size: u64, signed: bool) -> u64 {
        self.add("integer", 1 << 24, size, &[u64::from(signed) << 24 | (size * 8)])
    }

    pub fn pointer(&mut self, target: u64) -> u64 {
        self.add("", 2 << 24, target, &[])
    }

    pub fn array(&mut self, element: u64, len: u64) -> u64 {
        self.add("", 3 << 24, 0, &[element, element, len])
    }

    /// A member is a name, a type, a bit offset, and a width if it is a bit-field.
    pub fn record(&mut self, name: &str, size: u64, members: &[(&str, u64, u64, u64)]) -> u64 {
        let (keyword, name) = name.split_once(' ').unwrap_or((name, ""));
        let kind = if keyword == "union" { 5 } else { 4 };
        let words: Vec<_> = members
            .iter()
            .flat_map(|(name, ty, offset, width)| [self.string(name), *ty, width << 24 | offset])
            .collect();
        self.add(name, FLAG | kind << 24 | members.len() as u64, size, &words)
    }

    pub fn enumeration(&mut self, name: &str, size: u64, values: &[(&str, i64)]) -> u64 {
        let sign = if values.iter().any(|(_, value)| *value < 0) { FLAG } else { 0 };
        let (kind, words_each) = if size == 8 { (19, 3) } else { (6, 2) };
        let mut words = Vec::new();
        for (name, value) in values {
            let value = value.cast_unsigned();
            words.extend(&[self.string(name), value, value >> 32][..words_each]);
        }
        self.add(name, sign | kind << 24 | values.len() as u64, size, &words)
    }

    pub fn typedef(&mut self, name: &str, target: u64) -> u64 {
        self.add(name, 8 << 24, target, &[])
    }

    pub fn function(&mut self, name: &str, parameters: &[(&str, u64)]) -> u64 {
        let words: Vec<_> =
            parameters.iter().flat_map(|(name, ty)| [self.string(name), *ty]).collect();
        let prototype = self.add("", 13 << 24 | parameters.len() as u64, 0, &words);
        self.add(name, 12 << 24, prototype, &[])
    }

    pub fn bytes(&self) -> Vec<u8> {
        let (types_len, strings_len) = (4 * self.words.len() as u64, self.strings.len() as u64);
        let header = encode(self.abi, 4, &[24, 0, types_len, types_len, strings_len]);
        let (magic, types) = (encode(self.abi, 2, &[0xeb9f]), encode(self.abi, 4, &self.words));
        [&magic[..], &[1, 0], &header, &types, &self.strings].concat()
    }

    pub fn build(&self) -> Btf {
        Btf::from_bytes("vmlinux", self.bytes()).unwrap()
    }
}
