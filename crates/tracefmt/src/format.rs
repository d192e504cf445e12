//! An event's `format` file: its name, its id, where its fields are, and its print format.

use memchr::memmem;
use tracemill_model::{Extent, Field, FieldKind, IntField, IntType};

use crate::syntax::tree::{BaseType, Rank, Tag};
use crate::syntax::{Escapes, PrintFormat, parse_type};
use crate::types::{Type, integer, kernel_typedef};
use crate::{Abi, SyntaxError};

/// Real format files stay below 100 KiB.
pub const MAX_FORMAT_SIZE: u64 = 1 << 20;
/// The kernel's limit for a probe is 128.
pub(crate) const MAX_FIELDS: usize = 1024;
/// The longest real declarations have a formula for an array's length.
const MAX_FIELD_LINE_LEN: usize = 1024;

#[derive(Clone, Debug, Default)]
pub struct Format {
    pub system: String,
    pub name: String,
    pub common_fields: Vec<FieldDecl>,
    pub fields: Vec<FieldDecl>,
    /// What follows `print fmt: `.
    pub print_format: Option<Vec<u8>>,
    /// Why the list of fields is not whole.
    pub defect: Option<String>,
}

/// One `field:` line.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct FieldDecl {
    pub name: String,
    /// The C type, of an element if this is an array.
    pub type_name: String,
    pub storage: Storage,
    pub offset: u32,
    pub size: u32,
    pub signed: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Storage {
    Scalar,
    /// In place, with its length if that is a plain number. A size of 0 means up to the event's end.
    Array(Option<u32>),
    /// `__data_loc`, or `__rel_loc` if `relative`: the field holds descriptors of where the data is.
    Located {
        relative: bool,
    },
}

/// The name and id, which is all that opening a trace needs of a format.
pub fn name_and_id(text: &[u8]) -> (Option<&str>, Option<u32>) {
    let mut lines = text.split(|byte| *byte == b'\n').filter_map(|line| {
        str::from_utf8(line).ok().map(str::trim).filter(|line| !line.is_empty())
    });
    let mut value = |key| lines.next()?.strip_prefix(key).map(str::trim);
    (value("name:"), value("ID:").and_then(|id| id.parse().ok()))
}

impl Format {
    /// Takes what it can understand; [`Format::defect`] says if that is not all.
    pub fn parse(system: &str, text: &[u8]) -> Self {
        const PRINT_FORMAT: &[u8] = b"print fmt:";
        let mut format = Self {
            system: system.to_owned(),
            name: name_and_id(text).0.unwrap_or_default().to_owned(),
            ..Self::default()
        };
        if text.len() as u64 > MAX_FORMAT_SIZE {
            format.defect = Some(format!("it is larger than {MAX_FORMAT_SIZE} bytes"));
            return format;
        }
        let (head, tail) = text.split_at(memmem::find(text, PRINT_FORMAT).unwrap_or(text.len()));
        format.print_format = tail.get(PRINT_FORMAT.len()..).map(|text| text.trim_ascii().to_vec());
        for line in String::from_utf8_lossy(head).lines().map(str::trim) {
            if line == "FORMAT TOO BIG" {
                format.defect = Some("the kernel wrote only \"FORMAT TOO BIG\"".to_owned());
            } else if line.starts_with("field") {
                format.add_field(line);
            }
        }
        format
    }

    fn add_field(&mut self, line: &str) {
        match FieldDecl::parse(line) {
            _ if line.len() > MAX_FIELD_LINE_LEN => {
                self.defect = Some(format!("a field takes more than {MAX_FIELD_LINE_LEN} bytes"));
            }
            _ if self.fields.len() + self.common_fields.len() >= MAX_FIELDS => {
                self.defect = Some(format!("it has more than {MAX_FIELDS} fields"));
            }
            Some(field) if self.fields.is_empty() && field.name.starts_with("common_") => {
                self.common_fields.push(field);
            }
            Some(field) => self.fields.push(field),
            None => self.defect = Some(format!("cannot parse `{line}`")),
        }
    }

    pub fn field(&self, name: &str) -> Option<&FieldDecl> {
        self.fields.iter().chain(&self.common_fields).find(|field| field.name == name)
    }

    /// The field of this name, if it is an integer.
    pub fn int(&self, name: &str, abi: Abi) -> Option<IntField> {
        self.field(name)?.int(abi)
    }

    /// Whether the print format contains `text`.
    pub fn mentions(&self, text: &str) -> bool {
        self.print_format.as_ref().is_some_and(|all| memmem::find(all, text.as_bytes()).is_some())
    }

    pub(crate) fn parse_print_format(&self) -> Result<PrintFormat, SyntaxError> {
        let escapes = if self.system == "ftrace" { Escapes::C } else { Escapes::None };
        let text = self.print_format.as_ref().ok_or(SyntaxError("there is none".to_owned()))?;
        PrintFormat::parse(text, escapes)
    }

    /// The field as the model has it.
    pub fn typed(&self, field: &FieldDecl, abi: Abi) -> Field {
        let (extent, element) = (field.extent(abi), field.element(abi));
        let is_char = matches!(field.type_name.as_str(), "char" | "const char");
        let kind = match field.int(abi) {
            Some(int) if field.type_name == "bool" => FieldKind::Bool(int),
            Some(int) if field.type_name.ends_with("char *") && field.is_printed_as_text(self) => {
                FieldKind::StringAddress(int)
            }
            Some(int) => FieldKind::Int(int),
            None if field.descriptor_count() > 1 => FieldKind::Texts(
                (0..field.descriptor_count()).filter_map(|n| field.located(n, abi)).collect(),
            ),
            None if field.type_name == "cpumask_t" || self.passes(field, "__get_cpumask") => {
                FieldKind::Cpus(extent, abi.word, abi.order)
            }
            None if self.passes(field, "__get_str") || is_char && !self.prints_as_bytes(field) => {
                FieldKind::Text(extent)
            }
            None if is_char => FieldKind::Ints(extent, IntType::U8, abi.order),
            None => FieldKind::Ints(extent, element.unwrap_or(IntType::U8), abi.order),
        };
        Field { name: field.name.clone(), kind }
    }

    fn passes(&self, field: &FieldDecl, helper: &str) -> bool {
        let name = &field.name;
        [format!("{helper}({name})"), format!("{helper}({name},"), format!("{helper}(REC->{name},")]
            .iter()
            .any(|call| self.mentions(call))
    }

    /// Some `char` arrays hold binary data, which a string would cut at the first zero.
    fn prints_as_bytes(&self, field: &FieldDecl) -> bool {
        let helpers =
            ["__get_dynamic_array", "__print_dynamic_array", "__print_hex", "__print_array"];
        (self.system == "ftrace" && self.name == "raw_data")
            || helpers.iter().any(|helper| self.passes(field, helper))
    }
}

impl FieldDecl {
    /// Parses `field:DECLARATION; offset:N; size:N; signed:N;`, the last of which old kernels omit.
    fn parse(line: &str) -> Option<Self> {
        let (declaration, numbers) = line.split_once(':')?.1.split_once(';')?;
        let number = |key: &str| -> Option<u32> {
            numbers.split(';').find_map(|part| part.trim().strip_prefix(key))?.trim().parse().ok()
        };
        let (offset, size) = (number("offset:")?, number("size:")?);

        let declaration = declaration.trim();
        let located =
            ["__data_loc", "__rel_loc"].iter().find(|word| declaration.starts_with(**word));
        // A located field is `char[] name`, or `char[][2] name` if it has two descriptors. A
        // synthetic event pads its one descriptor to eight bytes.
        let (declaration, size) = match located.map(|word| &declaration[word.len()..]) {
            Some(rest) => match rest.split_once("[][") {
                Some((element, rest)) => (format!("{element} {}", rest.split_once(']')?.1), size),
                None => (rest.replacen("[]", " ", 1), size.min(4)),
            },
            None => (declaration.to_owned(), size),
        };
        let (head, dimensions) =
            declaration.split_at(declaration.find('[').unwrap_or(declaration.len()));
        let head = head.trim();
        let name = head.rsplit([' ', '*']).next().filter(|name| !name.is_empty())?;
        let storage = match located {
            Some(word) => Storage::Located { relative: *word == "__rel_loc" },
            None if dimensions.is_empty() && size > 0 => Storage::Scalar,
            None => Storage::Array(dimensions.trim_matches(['[', ']']).parse().ok()),
        };
        Some(Self {
            name: name.to_owned(),
            type_name: head[..head.len() - name.len()].trim().to_owned(),
            storage,
            offset,
            size,
            signed: number("signed:").is_some_and(|signed| signed != 0),
        })
    }

    /// The field as an integer, if it is a scalar that fits one.
    pub fn int(&self, abi: Abi) -> Option<IntField> {
        let int = IntType::new(self.size.into(), self.signed && !self.is_pointer())?;
        (self.storage == Storage::Scalar).then(|| abi.field(self.offset, int))
    }

    pub fn is_pointer(&self) -> bool {
        self.type_name.contains('*')
    }

    fn is_printed_as_text(&self, format: &Format) -> bool {
        format.system != "syscalls" && format.mentions("%s") && format.mentions(&self.name)
    }

    /// The bytes of the field, or those that it locates.
    pub fn extent(&self, abi: Abi) -> Extent {
        self.located(0, abi).unwrap_or(match self.size {
            0 => Extent::Rest { offset: self.offset },
            len => Extent::Fixed { offset: self.offset, len },
        })
    }

    /// A probe's array of strings has a descriptor for each.
    fn descriptor_count(&self) -> u32 {
        const MOST: u32 = 64;
        if matches!(self.storage, Storage::Located { .. }) {
            (self.size / 4).clamp(1, MOST)
        } else {
            0
        }
    }

    pub(crate) fn located(&self, index: u32, abi: Abi) -> Option<Extent> {
        let Storage::Located { relative } = self.storage else { return None };
        let offset =
            self.offset.checked_add(4 * (index < self.descriptor_count()).then_some(index)?)?;
        let base = if relative { offset.checked_add(4)? } else { 0 };
        Some(Extent::Located { descriptor: abi.field(offset, IntType::U32), base })
    }

    /// The type of an array's elements, if they are integers and no BTF is needed to say so.
    pub(crate) fn element(&self, abi: Abi) -> Option<IntType> {
        let declared = parse_type(&self.type_name).ok().and_then(|name| match name.base {
            _ if name.declarator.pointers > 0 => Some(abi.word),
            BaseType::Integer { rank: Rank::Char, signed: None } => {
                Some(IntType::U8.with_sign(self.signed))
            }
            BaseType::Integer { rank, signed } => Some(integer(rank, signed != Some(false), abi)),
            BaseType::Named(Tag::Typedef, name) => Type::storage(&kernel_typedef(&name, abi)?, abi),
            _ => None,
        });
        match self.storage {
            Storage::Array(Some(len)) if len > 0 && self.size > 0 => {
                let signed = declared.map_or(self.signed, |int| int.signed);
                IntType::new((self.size / len).into(), signed).or(declared)
            }
            _ => declared,
        }
    }
}
