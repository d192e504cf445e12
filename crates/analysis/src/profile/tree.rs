//! Stacks that share their callers, in bounded memory.

use std::sync::Arc;

use rustc_hash::FxHashMap;

/// Past any of these limits, the rest of a new stack is one frame, [`MORE`].
const MOST_NODES: usize = 1 << 20;
const MOST_NAME_BYTES: usize = 32 << 20;
const DEEPEST: u16 = 1024;
const MORE: &[u8] = b"[more frames]";
pub(super) const UNKNOWN: &[u8] = b"[unknown]";

pub(super) type NodeId = u32;
type NameId = u32;

/// What kind of code a frame stands for.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Origin {
    Task,
    User,
    Kernel,
    Unknown,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Visit<'a> {
    /// A task's is 0.
    pub depth: usize,
    pub name: &'a [u8],
    pub origin: Origin,
    /// With that of its callees, and without that of those that are given.
    pub total: u64,
    pub own: u64,
}

struct Node {
    /// A root is its own.
    parent: NodeId,
    name: NameId,
    depth: u16,
    origin: Origin,
    /// Once the tree is sealed, with that of its callees.
    weight: u64,
}

pub(super) struct Tree {
    nodes: Vec<Node>,
    children: FxHashMap<(NodeId, NameId), NodeId>,
    /// The first is [`MORE`].
    names: Vec<Arc<[u8]>>,
    name_ids: FxHashMap<Arc<[u8]>, NameId>,
    name_bytes: usize,
    /// What may still be added, so that no sum overflows.
    room: u64,
    /// Once the tree is sealed, all nodes but the roots, by parent and name.
    order: Vec<NodeId>,
}

#[expect(clippy::cast_possible_truncation, reason = "there are few million nodes and names")]
impl Tree {
    pub fn new() -> Self {
        Self {
            nodes: Vec::new(),
            children: FxHashMap::default(),
            names: vec![MORE.into()],
            name_ids: FxHashMap::default(),
            name_bytes: 0,
            room: u64::MAX,
            order: Vec::new(),
        }
    }

    fn node(&self, id: NodeId) -> &Node {
        &self.nodes[id as usize]
    }

    pub fn add_root(&mut self) -> NodeId {
        let id = self.nodes.len() as NodeId;
        self.nodes.push(Node { parent: id, name: 0, depth: 0, origin: Origin::Task, weight: 0 });
        id
    }

    fn name_id(&mut self, name: &[u8]) -> Option<NameId> {
        if let Some(id) = self.name_ids.get(name) {
            return Some(*id);
        }
        if self.name_bytes + name.len() > MOST_NAME_BYTES || self.nodes.len() >= MOST_NODES {
            return None;
        }
        self.name_bytes += name.len();
        let id = self.names.len() as NameId;
        self.name_ids.insert(self.names.push_mut(name.into()).clone(), id);
        Some(id)
    }

    pub fn child(&mut self, parent: NodeId, name: &[u8], origin: Origin) -> NodeId {
        let depth = self.node(parent).depth;
        if depth > 0 && self.node(parent).name == 0 {
            return parent;
        }
        let name = self.name_id(if name.is_empty() { UNKNOWN } else { name });
        if let Some(child) = name.and_then(|name| self.children.get(&(parent, name))) {
            return *child;
        }
        let name = name.filter(|_| self.nodes.len() < MOST_NODES && depth < DEEPEST);
        let (name, origin) = name.map_or((0, Origin::Unknown), |name| (name, origin));
        *self.children.entry((parent, name)).or_insert_with(|| {
            self.nodes.push(Node { parent, name, depth: depth + 1, origin, weight: 0 });
            (self.nodes.len() - 1) as NodeId
        })
    }

    pub fn add(&mut self, node: NodeId, weight: u64) {
        let weight = weight.min(self.room);
        self.room -= weight;
        self.nodes[node as usize].weight += weight;
    }

    /// Nothing is added after this.
    pub fn seal(&mut self) {
        (self.children, self.name_ids) = Default::default();
        let mut order = Vec::new();
        for id in (0..self.nodes.len() as NodeId).rev() {
            if let &Node { parent, depth: 1.., weight: weight @ 1.., .. } = self.node(id) {
                self.nodes[parent as usize].weight += weight;
                order.push(id);
            }
        }
        order.sort_by_key(|id| (self.node(*id).parent, &self.names[self.node(*id).name as usize]));
        self.order = order;
    }

    pub fn total(&self, node: NodeId) -> u64 {
        self.node(node).weight
    }

    fn children(&self, parent: NodeId) -> &[NodeId] {
        let after = |limit| self.order.partition_point(|id| self.node(*id).parent < limit);
        &self.order[after(parent)..after(parent + 1)]
    }

    pub fn walk(&self, root: NodeId, most: usize) -> impl Iterator<Item = Visit<'_>> {
        let mut totals: Vec<_> = self.walk_above(root, 0, 0).map(|visit| visit.total).collect();
        let Some(extra) = totals.len().checked_sub(most).filter(|extra| *extra > 0) else {
            return self.walk_above(root, 0, 0);
        };
        let (_, &mut light, heavier) = totals.select_nth_unstable(extra - 1);
        self.walk_above(root, light, heavier.iter().filter(|total| **total == light).count())
    }

    /// Also visits the first `ties` nodes that weigh exactly `light`.
    fn walk_above(
        &self,
        root: NodeId,
        light: u64,
        mut ties: usize,
    ) -> impl Iterator<Item = Visit<'_>> {
        let mut add_heavy = move |parent, due: &mut Vec<NodeId>| {
            let start = due.len();
            due.extend(self.children(parent).iter().filter(|child| {
                let is_tie = self.total(**child) == light && ties > 0;
                ties -= usize::from(is_tie);
                is_tie || self.total(**child) > light
            }));
            due[start..].reverse();
        };
        let mut due = Vec::new();
        add_heavy(root, &mut due);
        std::iter::from_fn(move || {
            let (id, others) = (due.pop()?, due.len());
            add_heavy(id, &mut due);
            let Node { name, depth, origin, weight: total, .. } = *self.node(id);
            let own = total - due[others..].iter().map(|child| self.total(*child)).sum::<u64>();
            let name = &self.names[name as usize];
            Some(Visit { depth: usize::from(depth) - 1, name, origin, total, own })
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn of(stacks: impl IntoIterator<Item = (String, u64)>) -> (Tree, NodeId) {
        let mut tree = Tree::new();
        let root = tree.add_root();
        for (stack, weight) in stacks {
            let child = |node, name: &str| tree.child(node, name.as_bytes(), Origin::User);
            let leaf = stack.split(';').fold(root, child);
            tree.add(leaf, weight);
        }
        tree.seal();
        (tree, root)
    }

    #[test]
    fn light_frames_count_for_their_callers() {
        let stacks = [("t;z", 5), ("t;a;b", 1), ("t;a", 2), ("t;z", 1), ("t;none", 0)];
        let (tree, root) = of(stacks.map(|(stack, weight)| (stack.to_owned(), weight)));
        let walk = |most| -> Vec<_> {
            tree.walk(root, most).map(|it| (it.depth, it.name[0], it.total, it.own)).collect()
        };
        assert_eq!(walk(9), [(0, b't', 9, 0), (1, b'a', 3, 2), (2, b'b', 1, 1), (1, b'z', 6, 6)]);
        assert_eq!(walk(2), [(0, b't', 9, 3), (1, b'z', 6, 6)]);
    }

    #[test]
    fn frames_of_equal_weight_fill_the_limit() {
        let (tree, root) = of((0..100).map(|leaf| (format!("t;{leaf}"), 1)));
        let own: Vec<_> = tree.walk(root, 4).map(|visit| visit.own).collect();
        assert_eq!(own, [97, 1, 1, 1]);
    }

    #[test]
    fn no_limit_loses_weight() {
        let deep = vec!["f"; 3 * usize::from(DEEPEST)].join(";");
        let many = (0..1100).map(|task| (format!("{task};{deep}"), 1));
        let (tree, root) = of(many);
        assert!(tree.nodes.len() < MOST_NODES + 1100);
        let leaves: Vec<_> = tree.walk(root, usize::MAX).filter(|it| it.own > 0).collect();
        assert!(leaves.iter().all(|leaf| leaf.name == MORE && leaf.depth <= DEEPEST.into()));
        assert_eq!(leaves.iter().map(|leaf| leaf.own).sum::<u64>(), 1100);
    }
}
