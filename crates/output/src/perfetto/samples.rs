//! The stacks of one batch's samples of one event, which Perfetto wants as tables beside them.

use std::borrow::Borrow;
use std::hash::Hash;

use rustc_hash::FxHashMap;
use tracemill_analysis::profile::{Callers, write_function};
use tracemill_model::Text;

use super::proto::{Callstack, Frame, InternedData, InternedString, Mapping};

/// Numbers things from 1, in the order in which they first come.
#[derive(Default)]
struct Table<T>(FxHashMap<T, u64>);

impl<T: Eq + Hash> Table<T> {
    fn id<K: ToOwned<Owned = T> + Eq + Hash + ?Sized>(&mut self, key: &K) -> u64
    where
        T: Borrow<K>,
    {
        let next = self.0.len() as u64 + 1;
        self.0.get(key).copied().unwrap_or_else(|| *self.0.entry(key.to_owned()).or_insert(next))
    }

    fn entries<E>(self, make: impl Fn(u64, T) -> E) -> Vec<E> {
        let mut all: Vec<_> = self.0.into_iter().collect();
        all.sort_unstable_by_key(|(_, id)| *id);
        all.into_iter().map(|(key, id)| make(id, key)).collect()
    }
}

#[derive(Default)]
pub(super) struct Stacks {
    functions: Table<Vec<u8>>,
    binaries: Table<Vec<u8>>,
    /// A function and its binary.
    frames: Table<[u64; 2]>,
    stacks: Table<Vec<u64>>,
}

impl Stacks {
    /// The id of an event's stack, or 0 if that has no frames.
    pub fn id(&mut self, callers: &Callers<'_>, payload: &[u8], name: &mut Text) -> u64 {
        let mut stack = Vec::new();
        callers.frames(payload, &mut |frame| {
            name.clear();
            write_function(&frame, name);
            let binary = frame.binary.unwrap_or(b"[unknown]");
            // Perfetto puts a slash before a path.
            let binary = self.binaries.id(binary.strip_prefix(b"/").unwrap_or(binary));
            stack.push(self.frames.id(&[self.functions.id(name.as_bytes()), binary]));
        });
        stack.reverse();
        if stack.is_empty() { 0 } else { self.stacks.id(&stack[..]) }
    }

    pub fn into_data(self) -> InternedData {
        let string = |iid, str| InternedString { iid, str };
        let mapping_paths = self.binaries.entries(string);
        let mapping =
            |path: &InternedString| Mapping { iid: path.iid, path_string_ids: vec![path.iid] };
        let frame = |iid, [function_name_id, mapping_id]: [u64; 2]| Frame {
            iid,
            function_name_id,
            mapping_id,
        };
        InternedData {
            function_names: self.functions.entries(string),
            frames: self.frames.entries(frame),
            callstacks: self.stacks.entries(|iid, frame_ids| Callstack { iid, frame_ids }),
            mappings: mapping_paths.iter().map(mapping).collect(),
            mapping_paths,
        }
    }
}
