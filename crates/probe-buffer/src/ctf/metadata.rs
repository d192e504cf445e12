//! The TSDL text. It gains an event class when the first event of that class is met.

use std::fmt::Write;

use super::TRACER;
use crate::reader::LATEST;
use crate::{Buffer, Event, EventType, Kind, Level, Part, system};

pub struct Metadata {
    pub uuid: [u8; 16],
    text: String,
    has_changed: bool,
    /// For each type and [`Part`], the id of its class plus one.
    classes: Vec<u32>,
    class_count: u32,
}

const TYPES: &str = "\
typealias integer { size = 8; align = 8; signed = false; } := uint8_t;
typealias integer { size = 16; align = 8; signed = false; } := uint16_t;
typealias integer { size = 32; align = 8; signed = false; } := uint32_t;
typealias integer { size = 64; align = 8; signed = false; } := uint64_t;
typealias integer { size = 8; align = 8; signed = true; } := int8_t;
typealias integer { size = 16; align = 8; signed = true; } := int16_t;
typealias integer { size = 32; align = 8; signed = true; } := int32_t;
typealias integer { size = 64; align = 8; signed = true; } := int64_t;
typealias integer { size = 8; align = 8; signed = false; base = 16; } := byte_t;
typealias integer { size = 64; align = 8; signed = false; base = 16; } := hex_t;
typealias integer { size = 8; align = 8; signed = false; encoding = UTF8; } := letter_t;
typealias floating_point { exp_dig = 8; mant_dig = 24; align = 8; } := float32_t;
typealias floating_point { exp_dig = 11; mant_dig = 53; align = 8; } := float64_t;
typealias enum : uint8_t { \"false\" = 0, \"true\" = 1 } := bool_t;
";

const STREAM: &str = "\
typealias integer { size = 64; align = 8; signed = false; map = clock.monotonic.value; } := time_t;

stream {
	id = 0;
	packet.context := struct {
		time_t timestamp_begin;
		time_t timestamp_end;
		uint64_t content_size;
		uint64_t packet_size;
		uint64_t packet_seq_num;
		uint64_t events_discarded;
		int32_t _vpid;
		int32_t _vtid;
		letter_t _procname[16];
	};
	event.header := struct {
		uint32_t id;
		time_t timestamp;
	};
	event.context := struct {
		uint16_t _cpu_id;
	};
};
";

impl Metadata {
    pub fn new(buffer: &Buffer) -> Self {
        let origin = buffer.origin();
        let random = u128::from(system::random()) << 64 | u128::from(system::random());
        // Version 4, variant 1.
        let uuid = random & !(0xf << 76 | 0x3 << 62) | 0x4 << 76 | 0x2 << 62;
        let boot = u128::from_str_radix(&origin.boot.replace('-', ""), 16).ok();
        let clock_id = boot.map(|boot| format!("\n\tuuid = \"{}\";", uuid_text(boot)));
        let to_epoch = origin.to_epoch.min(2 * LATEST);
        let text = format!(
            "/* CTF 1.8 */

{TYPES}
trace {{
	major = 1;
	minor = 8;
	uuid = \"{uuid}\";
	byte_order = {order};
	packet.header := struct {{
		uint32_t magic;
		uint8_t uuid[16];
		uint32_t stream_id;
		uint64_t stream_instance_id;
	}};
}};

env {{
	domain = \"ust\";
	tracer_name = \"{TRACER}\";
	tracer_major = {major};
	tracer_minor = {minor};
	hostname = {host};
	kernel_release = {kernel};
	procname = {program};
	buffer_size = {ring_size};
}};

clock {{
	name = \"monotonic\";{clock_id}
	freq = 1000000000;
	offset_s = {seconds};
	offset = {nanoseconds};
	absolute = true;
}};

{STREAM}",
            uuid = uuid_text(uuid),
            order = if cfg!(target_endian = "little") { "le" } else { "be" },
            major = env!("CARGO_PKG_VERSION_MAJOR"),
            minor = env!("CARGO_PKG_VERSION_MINOR"),
            host = quoted(&origin.host),
            kernel = quoted(&origin.kernel),
            program = quoted(&origin.program),
            ring_size = buffer.ring_size(),
            clock_id = clock_id.unwrap_or_default(),
            seconds = to_epoch / 1_000_000_000,
            nanoseconds = to_epoch % 1_000_000_000,
        );
        let classes = vec![0; 4 << 16];
        Self { uuid: uuid.to_be_bytes(), text, has_changed: true, classes, class_count: 0 }
    }

    pub fn take_if_changed(&mut self) -> Option<&str> {
        std::mem::take(&mut self.has_changed).then_some(&self.text)
    }

    #[inline]
    pub fn class_of(&mut self, event: &Event<'_>) -> u32 {
        let place = |part: Part| 4 * usize::from(event.type_id) + part as usize;
        if self.classes[place(event.part)] == 0 {
            // Readers should know that a scope has both ends, even if the trace has only one.
            let end = Some(Part::End).filter(|_| event.event_type.is_scope);
            for part in [Some(Part::Whole), end, Some(event.part)].into_iter().flatten() {
                if self.classes[place(part)] == 0 {
                    self.declare(event.event_type, part);
                    self.classes[place(part)] = self.class_count;
                }
            }
        }
        self.classes[place(event.part)] - 1
    }

    #[cold]
    fn declare(&mut self, event_type: &EventType, part: Part) {
        let amount = part.amount_name().map(|name| format!("uint64_t _{name}"));
        let depth = event_type.is_scope.then(|| "uint16_t _scope_depth".to_owned());
        let (context, fields): (Vec<_>, _) = match part.has_fields() {
            true => (depth.into_iter().chain(amount).collect(), declarations(&event_type.fields)),
            false => (depth.into_iter().collect(), amount.into_iter().collect()),
        };
        let (name, id) = (quoted(&event_type.name_of(part)), self.class_count);
        let text = &mut self.text;
        _ = writeln!(text, "\nevent {{\n\tname = {name};\n\tid = {id};\n\tstream_id = 0;");
        _ = writeln!(text, "\tloglevel = {};", log_level(event_type.level));
        for (scope, members) in [("context", context), ("fields", fields)] {
            if !members.is_empty() {
                let members: String = members.iter().map(|it| format!("\t\t{it};\n")).collect();
                _ = writeln!(text, "\t{scope} := struct {{\n{members}\t}};");
            }
        }
        text.push_str("};\n");
        (self.class_count, self.has_changed) = (id + 1, true);
    }
}

/// Readers take one underscore off each name, which keeps it apart from TSDL's keywords.
fn declarations(fields: &[(String, Kind)]) -> Vec<String> {
    let mut taken: Vec<_> = fields.iter().map(|(name, _)| name.clone()).collect();
    let mut lines = Vec::new();
    for (name, kind) in fields {
        let element = match kind.element() {
            _ if *kind == Kind::STRING => "string".to_owned(),
            _ if *kind == Kind::BYTES => "byte_t".to_owned(),
            Kind::BOOL => "bool_t".to_owned(),
            Kind::HEX => "hex_t".to_owned(),
            Kind::F32 | Kind::F64 => format!("float{}_t", 8 * kind.width()),
            _ => format!("{}int{}_t", if kind.is_signed() { "" } else { "u" }, 8 * kind.width()),
        };
        if kind.is_array() && *kind != Kind::STRING {
            let mut length = format!("_{name}_length");
            while taken.contains(&length) {
                length.push('_');
            }
            lines.extend([format!("uint32_t _{length}"), format!("{element} _{name}[_{length}]")]);
            taken.push(length);
        } else {
            lines.push(format!("{element} _{name}"));
        }
    }
    lines
}

/// LTTng's numbers, which babeltrace2 knows by name.
fn log_level(level: Level) -> u8 {
    match level {
        Level::Error => 3,
        Level::Warn => 4,
        Level::Info => 6,
        Level::Debug => 13,
        Level::Trace => 14,
    }
}

fn quoted(text: &str) -> String {
    let text = text.replace(char::is_control, "_").replace('\\', "\\\\").replace('"', "\\\"");
    format!("\"{text}\"")
}

fn uuid_text(uuid: u128) -> String {
    let hex = format!("{uuid:032x}");
    [&hex[..8], &hex[8..12], &hex[12..16], &hex[16..20], &hex[20..]].join("-")
}
