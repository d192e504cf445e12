//! The message of an event that has no usable print format: `name=value` for each field.

use tracemill_model::{Field, IntType, Message, Scratch, Text, Value};

use crate::printf::write_bit_list;
use crate::raw;

pub(crate) struct FieldList(pub Vec<Field>);

impl Message for FieldList {
    fn write(&self, payload: &[u8], _: &mut Scratch, out: &mut Text) {
        for (index, field) in self.0.iter().enumerate() {
            out.put_prefix(b" ", index.min(1));
            out.extend(field.name.as_bytes());
            out.push(b'=');
            match field.kind.read(payload) {
                Value::Signed(value) => out.signed(value),
                Value::Unsigned(value) => out.decimal(value),
                Value::Bool(value) => out.decimal(value.into()),
                Value::Text(text) => out.extend(text),
                Value::Bytes(bytes) => out.hex_bytes(bytes, b""),
                Value::Texts(texts) => out.extend(&texts.join(&b',')),
                Value::Ints(list) if list.int == IntType::U8 => out.hex_bytes(list.bytes, b""),
                Value::Ints(list) => {
                    out.push(b'{');
                    for (index, element) in list.iter().enumerate() {
                        out.put_prefix(b",", index.min(1));
                        out.prefixed_hex(list.int.with_sign(false).wrap(element));
                    }
                    out.push(b'}');
                }
                Value::Cpus(cpus) => write_bit_list(cpus.iter(), out),
                _ => raw::write_absent(out),
            }
        }
    }
}
