//! A recording's description, in TSDL.

use std::fmt::Write;

use super::events::CLASSES;
use super::{Header, Recording};

pub(super) const TYPES: &str = "/* CTF 1.8 */
typealias integer { size = 8; align = 8; signed = false; } := u8;
typealias integer { size = 16; align = 8; signed = false; } := u16;
typealias integer { size = 32; align = 8; signed = false; } := u32;
typealias integer { size = 64; align = 8; signed = false; } := u64;
typealias integer { size = 32; align = 8; signed = true; } := i32;
typealias integer { size = 64; align = 8; signed = true; } := i64;
typealias integer { size = 64; align = 8; signed = false; base = 16; } := address;
typealias integer { size = 8; align = 8; signed = false; encoding = UTF8; } := text;
";

const PACKET_CONTEXT: &str = "struct {
    time64 timestamp_begin; time64 timestamp_end; u64 content_size; u64 packet_size;
    u64 packet_seq_num; u64 events_discarded; u32 cpu_id;
  }";

const COMPACT_HEADER: &str = "struct {
    enum : integer { size = 5; align = 1; } { compact = 0 ... 30, extended = 31 } id;
    variant <id> {
      struct { integer { size = 27; align = 1; map = clock.monotonic.value; } timestamp; } compact;
      struct { u32 id; time64 timestamp; } extended;
    } v;
  } align(8)";

const LARGE_HEADER: &str = "struct {
    enum : u16 { compact = 0 ... 65534, extended = 65535 } id;
    variant <id> {
      struct { integer { size = 32; align = 8; map = clock.monotonic.value; } timestamp; } compact;
      struct { u32 id; time64 timestamp; } extended;
    } v;
  } align(8)";

/// The classes of one stream class, which is named by `stream` if there may be several.
pub(super) fn event_classes(stream: &str, has_switches: bool) -> String {
    let classes = CLASSES.iter().filter(|(_, name, _)| has_switches || *name != "sched_switch");
    let describe = |(id, name, fields): &(u64, &str, &str)| {
        format!(
            "event {{ name = \"{name}\"; id = {id}; {stream}fields := struct {{ {fields} }}; }};\n"
        )
    };
    classes.map(describe).collect()
}

impl Recording {
    pub fn metadata(&self) -> String {
        let order = if self.shape.is_big_endian { "be" } else { "le" };
        let uuid = [4, 2, 2, 2, 6].map(|len| format!("{:02x}", self.uuid).repeat(len)).join("-");
        let mut text = format!(
            r#"{TYPES}
trace {{
  major = 1; minor = 8; uuid = "{uuid}"; byte_order = {order};
  packet.header := struct {{ u32 magic; u8 uuid[16]; u32 stream_id; u64 stream_instance_id; }};
}};
env {{
  hostname = "testkit"; domain = "kernel";
  tracer_name = "lttng-modules"; tracer_major = 2; tracer_minor = 13; tracer_patchlevel = 0;
}};
clock {{ name = "monotonic"; freq = 1000000000; offset = {}; absolute = true; }};
typealias integer {{ size = 64; align = 8; map = clock.monotonic.value; }} := time64;
"#,
            self.offset
        );
        let header = match self.shape.header {
            Header::Compact => COMPACT_HEADER,
            Header::Large => LARGE_HEADER,
        };
        let context = match self.shape.has_contexts {
            true => "  event.context := struct { i32 _tid; text _procname[16]; };\n",
            false => "",
        };
        for (id, channel) in self.channels.iter().enumerate() {
            writeln!(text, "stream {{\n  id = {id};\n  event.header := {header};").unwrap();
            writeln!(text, "  packet.context := {PACKET_CONTEXT};\n{context}}};").unwrap();
            text += &event_classes(&format!("stream_id = {id}; "), channel.has_switches);
        }
        text
    }
}
