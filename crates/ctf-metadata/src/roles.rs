//! Which fields mean something to the decoder. CTF 2 says so; in CTF 1 it follows from names.

use crate::Role;
use crate::declared::{Kind, Scope, Type};

/// Where a field is.
#[derive(Clone, Copy)]
pub struct Position<'a> {
    pub scope: Scope,
    /// As it is shown. An array's element has none.
    pub name: Option<&'a str>,
    /// It is a member of the scope's own structure.
    pub is_outermost: bool,
}

const NAMES: [(&str, Role); 10] = [
    ("packet-magic-number", Role::Magic),
    ("data-stream-class-id", Role::StreamClassId),
    ("data-stream-id", Role::StreamId),
    ("default-clock-timestamp", Role::Timestamp),
    ("packet-end-default-clock-timestamp", Role::EndTimestamp),
    ("packet-total-length", Role::TotalLength),
    ("packet-content-length", Role::ContentLength),
    ("discarded-event-record-counter-snapshot", Role::DiscardedEvents),
    ("packet-sequence-number", Role::SequenceNumber),
    ("event-record-class-id", Role::EventClassId),
];

pub fn from_ctf_2_name(name: &str) -> Option<Role> {
    NAMES.iter().find(|(known, _)| *known == name).map(|&(_, role)| role)
}

pub fn is_time(role: Role) -> bool {
    matches!(role, Role::Timestamp | Role::EndTimestamp)
}

pub fn check_scope(role: Role, scope: Scope) -> Result<(), String> {
    let is_allowed = match role {
        Role::Magic | Role::StreamClassId | Role::StreamId => scope == Scope::PacketHeader,
        Role::Timestamp => matches!(scope, Scope::PacketContext | Scope::EventHeader),
        Role::EventClassId => scope == Scope::EventHeader,
        Role::EndTimestamp
        | Role::TotalLength
        | Role::ContentLength
        | Role::DiscardedEvents
        | Role::SequenceNumber => scope == Scope::PacketContext,
    };
    match NAMES.iter().find(|(_, known)| *known == role) {
        Some((name, _)) if !is_allowed => {
            Err(format!("the role `{name}` is not allowed in the {scope}"))
        }
        _ => Ok(()),
    }
}

/// Those of a CTF 1 field, in a stream whose fields are mapped to `stream_clock` first.
pub fn implied(class: &Type, position: Position, stream_clock: Option<&str>) -> Vec<Role> {
    let Kind::Fixed(fixed, hints) = &class.kind else { return Vec::new() };
    if position.scope > Scope::EventHeader || !class.can_have_role() {
        return Vec::new();
    }
    let name = position.name.unwrap_or_default();
    let by_name = match (position.scope, name, position.is_outermost) {
        (Scope::PacketHeader, "magic", true) if fixed.bits == 32 => Some(Role::Magic),
        (Scope::PacketHeader, "stream_id", _) => Some(Role::StreamClassId),
        (Scope::PacketHeader, "stream_instance_id", true) => Some(Role::StreamId),
        (Scope::PacketContext, "packet_size", true) => Some(Role::TotalLength),
        (Scope::PacketContext, "content_size", true) => Some(Role::ContentLength),
        (Scope::PacketContext, "events_discarded", true) => Some(Role::DiscardedEvents),
        (Scope::PacketContext, "packet_seq_num", true) => Some(Role::SequenceNumber),
        (Scope::EventHeader, "id", _) => Some(Role::EventClassId),
        _ => None,
    };
    let is_time = match hints.clock.as_deref() {
        Some(clock) => Some(clock) == stream_clock,
        None => matches!(
            (position.scope, name),
            (Scope::PacketContext, "timestamp_begin" | "timestamp_end")
                | (Scope::EventHeader, "timestamp")
        ),
    };
    let is_end = position.scope == Scope::PacketContext && name.ends_with("_end");
    let time = is_time.then_some(if is_end { Role::EndTimestamp } else { Role::Timestamp });
    by_name.into_iter().chain(time).collect()
}

/// Whether it is the UUID in a CTF 1 packet header.
pub fn is_implied_uuid(element: &Type, length: u64, position: Position) -> bool {
    let is_byte =
        matches!(&element.kind, Kind::Fixed(fixed, _) if (fixed.bits, fixed.alignment) == (8, 8));
    (position.scope, position.name, position.is_outermost)
        == (Scope::PacketHeader, Some("uuid"), true)
        && length == size_of::<crate::Uuid>() as u64
        && is_byte
        && element.integer().is_some()
}
