//! Profiles of nested spans, such as a call graph's: each one's own time, under those around it.

use std::collections::BTreeMap;

use tracemill_engine::{Item, Queue, Run, Sequencer, Sieve};
use tracemill_model::{Memo, Scratch, Text, TimeUnit};

use super::tree::{NodeId, Origin, Tree, UNKNOWN};
use super::{Profile, Profiles, Weight};
use crate::check::Loss;
use crate::spans::{Found, Kind, LateGaps, Pairing, Plan};

impl Profiles {
    /// One for each wanted kind of span, with function calls first. Interrupts and softirqs share one.
    pub fn of_spans<'a>(
        plan: &'a Plan<'a>,
        run: &Run<'_>,
        is_wanted: impl Fn(Kind) -> bool,
    ) -> Self {
        let mut job = Job {
            pairing: Pairing::new(plan, Some(LateGaps::read(plan.timeline))),
            sieve: Sieve::new(plan.selector),
            loss: Loss::default(),
            profiles: BTreeMap::new(),
            paths: Paths {
                plan,
                tree: Tree::new(),
                scratch: Scratch { memo: Memo::with_room(), ..Scratch::default() },
                name: Text::default(),
            },
        };
        let faults = plan.with_run(run, |run| run.feed(&mut job));
        let Job { pairing, loss, mut profiles, mut paths, .. } = job;
        pairing.finish(&mut |found| paths.add(found, &mut profiles));
        profiles.retain(|(_, kind, _), _| is_wanted(*kind));
        Self::new(profiles.into_values().collect(), paths.tree, loss, faults)
    }
}

/// By whether they are not of functions, their kind, and whether they are in ticks.
type ByKind = BTreeMap<(bool, Kind, bool), Profile>;

struct Job<'a> {
    pairing: Pairing<'a>,
    /// Only for gaps.
    sieve: Sieve<'a>,
    loss: Loss,
    profiles: ByKind,
    paths: Paths<'a>,
}

impl Sequencer for Job<'_> {
    type Note = ();

    #[inline(always)]
    fn take(&mut self, item: Item<'_>, _: &mut Queue<()>) {
        if let Item::Gap { stream, gap } = item
            && self.sieve.admit_gap(stream, gap)
        {
            self.loss = self.loss.plus(Loss::of(gap));
        }
        self.pairing.take(item, &mut |found| self.paths.add(found, &mut self.profiles));
    }
}

struct Paths<'a> {
    plan: &'a Plan<'a>,
    tree: Tree,
    scratch: Scratch,
    name: Text,
}

impl Paths<'_> {
    fn add(&mut self, found: Found<'_>, profiles: &mut ByKind) {
        let (kind, unit) = (found.span.kind.outermost(), self.plan.unit(found.span));
        let key = (kind != Kind::Function, kind, unit == TimeUnit::Ticks);
        let profile = profiles.entry(key).or_insert_with(|| {
            Profile::new(kind.name().to_owned(), Weight::SelfTime(unit), &mut self.tree)
        });
        let Some(time) = found.span.self_time else { return profile.left_out += 1 };
        let caller = self.caller(found, profile.root);
        let node = self.node(caller, found, profile.root);
        self.tree.add(node, time);
        profile.count += 1;
    }

    /// Each open span keeps its node, so that a deep stack costs no more than a shallow one.
    fn caller(&mut self, found: Found<'_>, root: NodeId) -> Option<NodeId> {
        let (mut caller, mut new) = (None, Vec::new());
        for outer in found.outer.spans().take_while(|outer| !outer.is_in_doubt()) {
            caller = outer.memo().get();
            if caller.is_some() {
                break;
            }
            new.push(outer);
        }
        for outer in new.into_iter().rev() {
            caller = Some(outer.show(|outer| self.node(caller, outer, root)));
            outer.memo().set(caller);
        }
        caller
    }

    fn node(&mut self, caller: Option<NodeId>, found: Found<'_>, root: NodeId) -> NodeId {
        let (span, tree) = (found.span, &mut self.tree);
        let caller = caller.unwrap_or_else(|| {
            let task = tree.child(root, span.comm.get().unwrap_or_default(), Origin::Task);
            if span.depth > 0 { tree.child(task, UNKNOWN, Origin::Unknown) } else { task }
        });
        self.name.clear();
        self.plan.write_name(found, &mut self.scratch, &mut self.name);
        let is_own = matches!(span.kind, Kind::Custom | Kind::Scope | Kind::Marker);
        tree.child(caller, self.name.as_bytes(), if is_own { Origin::User } else { Origin::Kernel })
    }
}
