//! Builds an event: its format file and a payload to match.

use std::fmt::Write;
use std::sync::Arc;

use tracemill_model::{ByteOrder, EventType, IntType, Message, Scratch, Text};
use tracemill_symbols::Kallsyms;
use tracemill_tracefmt::{
    Abi, Format, Kernel, PrintkFormats, Release, Understanding, event_type, lazy, understanding,
};

pub const LE64: Abi = Abi { order: ByteOrder::Little, word: IntType::U64 };
pub const BE64: Abi = Abi { order: ByteOrder::Big, word: IntType::U64 };
pub const LE32: Abi = Abi { order: ByteOrder::Little, word: IntType::U32 };
pub const BE32: Abi = Abi { order: ByteOrder::Big, word: IntType::U32 };
pub const ABIS: [Abi; 4] = [LE64, BE64, LE32, BE32];

const SYMBOLS: &str = "\
c0001000 T alpha
c0001040 t beta
c0001100 T _etext
d0000000 t gamma\t[demo]
d0000020 t delta\t[demo]";

const STRINGS: &str = r#"
0xc0100000 : "constant"
0xc0100010 : "say \"hi\"\tnow\n"
0xc0100020 : "%c %hd %s %llx %*ld %ps\n"
0xc0100030 : "%pI4 %d"
"#;

pub fn kernel(abi: Abi) -> Kernel {
    Kernel {
        symbols: lazy(|| Kallsyms::parse(SYMBOLS.into())),
        printk: lazy(|| PrintkFormats::parse(STRINGS.as_bytes())),
        ..Kernel::new(abi)
    }
}

pub fn release(abi: Abi, release: &str) -> Kernel {
    Kernel { release: Release::parse(release), ..kernel(abi) }
}

pub fn encode(abi: Abi, size: usize, values: &[u64]) -> Vec<u8> {
    let bytes = |value: &u64| match abi.order {
        ByteOrder::Little => value.to_le_bytes()[..size].to_vec(),
        ByteOrder::Big => value.to_be_bytes()[8 - size..].to_vec(),
    };
    values.iter().flat_map(bytes).collect()
}

pub fn words(abi: Abi, values: &[u64]) -> Vec<u8> {
    encode(abi, abi.word.size().into(), values)
}

pub fn text(write: impl FnOnce(&mut Text)) -> String {
    let mut out = Text::default();
    write(&mut out);
    String::from_utf8_lossy(out.as_bytes()).into_owned()
}

pub fn render(message: &dyn Message, payload: &[u8]) -> String {
    text(|out| message.write(payload, &mut Scratch::default(), out))
}

#[derive(Clone)]
pub struct Event {
    pub kernel: Arc<Kernel>,
    name: &'static str,
    lines: String,
    fixed: Vec<u8>,
    located: Vec<Located>,
}

#[derive(Clone)]
struct Located {
    descriptor: usize,
    base: usize,
    data: Vec<u8>,
}

impl Event {
    pub fn new(abi: Abi) -> Self {
        Self::of(kernel(abi))
    }

    pub fn of(kernel: Kernel) -> Self {
        let (lines, fixed, located) = Default::default();
        Self { kernel: Arc::new(kernel), name: "demo:sample", lines, fixed, located }
            .unsigned("unsigned short common_type", 2, 7)
            .unsigned("unsigned char common_flags", 1, 1)
            .unsigned("unsigned char common_preempt_count", 1, 2)
            .signed("int common_pid", 4, 1234)
    }

    /// Takes `system:name`.
    pub fn named(self, name: &'static str) -> Self {
        Self { name, ..self }
    }

    fn field(mut self, declaration: &str, size: usize, signed: bool, bytes: &[u8]) -> Self {
        let (offset, signed) = (self.fixed.len(), u8::from(signed));
        writeln!(
            self.lines,
            "\tfield:{declaration};\toffset:{offset};\tsize:{size};\tsigned:{signed};"
        )
        .unwrap();
        self.fixed.extend(bytes);
        self
    }

    pub fn signed(self, declaration: &str, size: usize, value: i64) -> Self {
        let bytes = encode(self.kernel.abi, size, &[value.cast_unsigned()]);
        self.field(declaration, size, true, &bytes)
    }

    pub fn unsigned(self, declaration: &str, size: usize, value: u64) -> Self {
        self.array(declaration, size, &[value])
    }

    pub fn word(self, declaration: &str, value: u64) -> Self {
        let bytes = words(self.kernel.abi, &[value]);
        self.bytes(declaration, &bytes)
    }

    pub fn array(self, declaration: &str, element_size: usize, values: &[u64]) -> Self {
        let bytes = encode(self.kernel.abi, element_size, values);
        self.bytes(declaration, &bytes)
    }

    pub fn bytes(self, declaration: &str, bytes: &[u8]) -> Self {
        self.field(declaration, bytes.len(), false, bytes)
    }

    /// A last field that holds `bytes`, though its format says `size`.
    pub fn open(self, declaration: &str, size: usize, bytes: &[u8]) -> Self {
        self.field(declaration, size, false, bytes)
    }

    pub fn located(self, declaration: &str, data: &[u8]) -> Self {
        self.descriptors(declaration, 4, &[data])
    }

    /// A located field of `size` bytes, with a descriptor for each of `items`.
    pub fn descriptors(mut self, declaration: &str, size: usize, items: &[&[u8]]) -> Self {
        for (index, data) in items.iter().enumerate() {
            let descriptor = self.fixed.len() + 4 * index;
            let base = if declaration.starts_with("__rel_loc") { descriptor + 4 } else { 0 };
            self.located.push(Located { descriptor, base, data: data.to_vec() });
        }
        self.bytes(declaration, &vec![0; size])
    }

    pub fn payload(&self) -> Vec<u8> {
        let mut payload = self.fixed.clone();
        for Located { descriptor, base, data } in &self.located {
            let value = (data.len() << 16 | (payload.len() - base)) as u64;
            payload[*descriptor..][..4].copy_from_slice(&encode(self.kernel.abi, 4, &[value]));
            payload.extend(data);
        }
        payload
    }

    pub fn file(&self, print_format: &str) -> String {
        let name = self.name.split_once(':').unwrap().1;
        format!("name: {name}\nID: 7\nformat:\n{}\nprint fmt: {print_format}\n", self.lines)
    }

    pub fn format(&self, print_format: &str) -> Format {
        Format::parse(self.name.split_once(':').unwrap().0, self.file(print_format).as_bytes())
    }

    pub fn event_type(&self, print_format: &str) -> EventType {
        event_type(self.format(print_format), &self.kernel)
    }

    pub fn understanding(&self, print_format: &str) -> Understanding {
        understanding(&self.format(print_format), &self.kernel)
    }

    pub fn print(&self, print_format: &str) -> String {
        render(&*self.event_type(print_format).message, &self.payload())
    }

    /// Each case is a print format, which must be fully understood, and its text.
    #[track_caller]
    pub fn check(&self, cases: &[(&str, &str)]) {
        for (print_format, expected) in cases {
            let abi = self.kernel.abi;
            assert_eq!(self.print(print_format), *expected, "{print_format} on {abi:?}");
            assert_eq!(self.understanding(print_format), Understanding::Full, "{print_format}");
        }
    }

    /// Each case is an expression and its value.
    #[track_caller]
    pub fn check_values(&self, cases: &[(&str, i64)]) {
        for (expression, value) in cases {
            self.check(&[(&format!(r#""%lld", (s64)({expression})"#), &value.to_string())]);
        }
    }

    /// Each case is an expression and the string that it points to.
    #[track_caller]
    pub fn check_strings(&self, cases: &[(&str, &str)]) {
        for (expression, string) in cases {
            self.check(&[(&format!(r#""%s", {expression}"#), string)]);
        }
    }
}
