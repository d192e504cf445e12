//! One web page that shows a whole trace, and needs nothing beside it.
//!
//! The page holds summaries of bounded size, as JSON, and a script that draws them. Text from the
//! trace reaches the document only as that JSON's strings, and the script sets it only as text.

mod spans;
mod timeline;

use std::io::{self, Write};
use std::path::PathBuf;

use serde_json::{Value as Json, json};
use tracemill_analysis::check::Verdict;
use tracemill_analysis::profile::{Origin, Profiles};
use tracemill_analysis::rates::Rates;
use tracemill_analysis::spans::{Kind, Plan, Slowest, Summary};
use tracemill_engine::{Run, Selection};
use tracemill_model::{Fact, printable};

use crate::check::{CheckView, extent};
use crate::flame::{Flame, MOST_DRAWN};
use crate::words;

const MOST_PROFILES: usize = 8;
const SLOWEST: Slowest = Slowest { of_all: 0, of_each_name: 5 };
/// Of a frame's name, in characters.
const LONGEST_NAME: usize = 200;
const DOCUMENT: &str = include_str!("page.html");
const STYLE: &str = include_str!("page.css");
const SCRIPTS: [&str; 5] = [
    include_str!("common.js"),
    include_str!("timeline.js"),
    include_str!("spans.js"),
    include_str!("flame.js"),
    include_str!("main.js"),
];

/// Gives its argument a run over the selection.
type Reader<'a> = dyn Fn(&mut dyn FnMut(Run<'_>)) + 'a;

pub struct Page<'p, 'a> {
    pub plan: &'a Plan<'a>,
    pub selection: &'p Selection,
    /// The traces, as they were named on the command line.
    pub paths: &'p [PathBuf],
    pub verdict: &'p Verdict<'p>,
}

/// Cuts what no view has room for.
fn shown(name: &[u8]) -> String {
    let mut name = printable(name);
    if let Some((end, _)) = name.char_indices().nth(LONGEST_NAME) {
        name.replace_range(end.., "…");
    }
    name
}

impl Page<'_, '_> {
    /// Reads the timeline once for each part that it has something for.
    pub fn write(&self, read: &Reader<'_>, out: &mut dyn Write) -> io::Result<()> {
        let (plan, verdict) = (self.plan, self.verdict);
        let (mut data, mut summary, mut profiles) =
            (self.findings(), Summary::default(), Vec::new());
        read(&mut |run| {
            data["timeline"] = timeline::to_json(verdict, &Rates::of(verdict, plan.selector, &run));
        });
        read(&mut |run| summary = Summary::of(plan, &run, SLOWEST).0);
        if Profiles::may_have_stacks(verdict) {
            read(&mut |run| profiles = flames(&Profiles::of_stacks(plan.selector, run)));
        }
        if summary.rows.iter().any(|row| row.kind.nests()) {
            read(&mut |run| profiles.extend(flames(&Profiles::of_spans(plan, &run, Kind::nests))));
        }
        data["spans"] = spans::to_json(plan, &summary, &verdict.survey);
        data["profiles"] = profiles.into();
        // Without `<`, nothing in it can end its element.
        let data = data.to_string().replace('<', r"\u003c");
        let document =
            DOCUMENT.replace("/* style */", STYLE).replace("/* script */", &SCRIPTS.concat());
        out.write_all(document.replacen("/* data */", &data, 1).as_bytes())
    }

    fn findings(&self) -> Json {
        let (verdict, survey) = (self.verdict, &self.verdict.survey);
        let view = CheckView { verdict, paths: self.paths, has_colour: false };
        let texts = |row: &Vec<String>| row.iter().map(printable).collect::<Json>();
        let findings = view.findings().into_iter().map(|finding| {
            let advice = finding.advice.iter();
            json!({
                "kind": finding.kind,
                "title": finding.title,
                "message": printable(&finding.message),
                "layout": finding.layout,
                "rows": finding.rows.iter().map(texts).collect::<Json>(),
                "unlisted": finding.unlisted,
                "advice": advice
                    .map(|(text, command)| json!([printable(text), command.as_ref().map(printable)]))
                    .collect::<Json>(),
            })
        });
        let paths = self.paths.iter().map(|path| printable(path.as_os_str().as_encoded_bytes()));
        json!({
            "paths": paths.collect::<Json>(),
            "facts": self.facts(),
            "selection": self.selection_flags(),
            "whole": verdict.is_whole(),
            "headline": view.headline(),
            "extent": format!("{}.", extent(survey)),
            "findings": findings.collect::<Json>(),
        })
    }

    fn facts(&self) -> Vec<String> {
        let mut facts = Vec::new();
        for fact in self.plan.timeline.sources().iter().flat_map(|source| source.facts()) {
            let fact = match fact {
                Fact::Text("format" | "host" | "machine", Some(text)) => shown(text.as_bytes()),
                Fact::Text("kernel", Some(release)) => {
                    format!("Linux {}", shown(release.as_bytes()))
                }
                _ => continue,
            };
            facts.extend((!facts.contains(&fact) && facts.len() < 12).then_some(fact));
        }
        facts
    }

    fn selection_flags(&self) -> String {
        let (from, to) = self.plan.selector.times();
        let time = |flag, time| format!("--{flag} {}", words::time(time, self.verdict.survey.unit));
        let cpus = self.selection.cpus.iter().flat_map(|cpus| &cpus.0);
        let cpus = cpus.map(|cpus| match (cpus.start(), cpus.end()) {
            (first, last) if first == last => first.to_string(),
            (first, last) => format!("{first}-{last}"),
        });
        let flags = [
            self.selection.filter_flags(),
            cpus.reduce(|all, more| format!("{all},{more}")).map(|cpus| format!("--cpu {cpus}")),
            self.selection.from.map(|_| time("from", from)),
            self.selection.to.map(|_| time("to", to)),
            self.selection.intersects.then(|| "--intersect".to_owned()),
        ];
        printable(flags.into_iter().flatten().collect::<Vec<_>>().join(" "))
    }
}

/// Each frame is its depth, the index of its name, its origin and its total.
fn flames(profiles: &Profiles) -> Vec<Json> {
    let chosen: Vec<_> = profiles.all.iter().take(MOST_PROFILES).collect();
    let to_json = |profile| {
        let (flame, mut names) = (Flame { profiles, profile }, Vec::new());
        let mut indexes = std::collections::BTreeMap::new();
        let frames = profiles.frames(profile, MOST_DRAWN / chosen.len()).map(|frame| {
            let index = *indexes.entry(frame.name).or_insert_with(|| {
                names.push(shown(frame.name));
                names.len() - 1
            });
            let origin = match frame.origin {
                Origin::Task => "t",
                Origin::User => "u",
                Origin::Kernel => "k",
                Origin::Unknown => "x",
            };
            json!([frame.depth, index, origin, frame.total])
        });
        let frames: Json = frames.collect();
        json!({
            "name": shown(profile.name.as_bytes()),
            "subject": flame.subject(),
            "shortfall": flame.shortfall(),
            "unit": flame.unit(),
            "total": profiles.total(profile),
            "names": names,
            "frames": frames,
        })
    };
    chosen.iter().copied().map(to_json).collect()
}
