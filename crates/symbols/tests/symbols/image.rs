//! Writes small 64-bit ELF files, whose addresses are `BASE` above their offsets.

pub const BASE: u64 = 0x40_0000;
/// The offset of `.text`, which is as long again.
pub const TEXT: u64 = 0x1000;

pub const X86_64: u16 = 62;
pub const AARCH64: u16 = 183;

pub const LOCAL: u8 = 0x02;
pub const GLOBAL: u8 = 0x12;
pub const WEAK: u8 = 0x22;
pub const LABEL: u8 = 0x10;

const PROGBITS: u64 = 1;
const ALLOC: u64 = 2;
const CODE: u64 = 6;

#[derive(Clone)]
pub struct Image {
    machine: u16,
    /// Name, type, flags, link and contents.
    sections: Vec<(&'static str, u64, u64, u64, Vec<u8>)>,
}

/// Little-endian numbers, each with its size.
pub fn pack(fields: &[(u64, usize)]) -> Vec<u8> {
    fields.iter().flat_map(|(value, size)| value.to_le_bytes().into_iter().take(*size)).collect()
}

impl Image {
    pub fn new(machine: u16) -> Self {
        Self { machine, sections: vec![(".text", PROGBITS, CODE, 0, vec![0; TEXT as usize])] }
    }

    pub fn section(mut self, name: &'static str, contents: Vec<u8>) -> Self {
        let kind = if name.starts_with(".rela") { 4 } else { PROGBITS };
        self.sections.push((name, kind, ALLOC, 0, contents));
        self
    }

    pub fn build_id(mut self, id: &[u8]) -> Self {
        let note = [&pack(&[(4, 4), (id.len() as u64, 4), (3, 4)]), &b"GNU\0"[..], id].concat();
        self.sections.push((".note.gnu.build-id", 7, ALLOC, 0, note));
        self
    }

    /// Each is a name, its binding and type, its value and its size; all are in `.text`.
    pub fn symbols(mut self, table: &'static str, symbols: &[(&str, u8, u64, u64)]) -> Self {
        let (mut records, mut strings) = (vec![0; 24], vec![0]);
        for (name, info, value, size) in symbols {
            let name_at = strings.len() as u64;
            records.extend(pack(&[
                (name_at, 4),
                ((*info).into(), 2),
                (1, 2),
                (*value, 8),
                (*size, 8),
            ]));
            strings.extend(name.bytes().chain([0]));
        }
        self.sections.push((".strtab", 3, 0, 0, strings));
        let kind = if table == ".symtab" { 2 } else { 11 };
        self.sections.push((table, kind, 0, self.sections.len() as u64, records));
        self
    }

    /// With one symbol that covers `.text`.
    pub fn named(table: &'static str, name: &str) -> Self {
        Self::new(X86_64).symbols(table, &[(name, GLOBAL, BASE + TEXT, TEXT)])
    }

    pub fn bytes(mut self) -> Vec<u8> {
        let names = self.sections.iter().map(|it| it.0).chain([".shstrtab"]);
        let names = names.flat_map(|name| name.bytes().chain([0])).collect();
        self.sections.push((".shstrtab", 3, 0, 0, names));
        let (mut file, mut headers, mut name_at) = (vec![0; TEXT as usize], vec![0; 64], 0);
        for (name, kind, flags, link, contents) in &self.sections {
            let (offset, size) = (file.len() as u64, contents.len() as u64);
            headers.extend(pack(&[(name_at, 4), (*kind, 4), (*flags, 8), (BASE + offset, 8)]));
            headers.extend(pack(&[(offset, 8), (size, 8), (*link, 8), (4, 8), (0, 8)]));
            name_at += name.len() as u64 + 1;
            file.extend(contents);
        }
        let (end, count) = (file.len() as u64, self.sections.len() as u64);
        let start = [
            b"\x7fELF\x02\x01\x01\0\0\0\0\0\0\0\0\0".to_vec(),
            pack(&[(2, 2), (self.machine.into(), 2), (1, 4), (0, 8), (64, 8), (end, 8), (0, 4)]),
            pack(&[(64, 2), (56, 2), (1, 2), (64, 2), (count + 1, 2), (count, 2)]),
            pack(&[(1, 4), (5, 4), (0, 8), (BASE, 8), (BASE, 8), (end, 8), (end, 8), (4096, 8)]),
        ];
        file.splice(..120, start.concat());
        [file, headers].concat()
    }
}
