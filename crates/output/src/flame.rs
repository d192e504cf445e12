//! A profile as folded stacks, and as a flame graph in SVG.

use std::io::{self, Write};

use inferno::flamegraph::color::BackgroundColor;
use inferno::flamegraph::{self, Options, TextTruncateDirection};
use tracemill_analysis::profile::{Origin, Profile, Profiles, Visit, Weight};
use tracemill_model::{TimeUnit, printable};

use crate::check::loss;
use crate::words::count;

/// More are too narrow to see, and make a browser slow.
pub(crate) const MOST_DRAWN: usize = 20_000;

pub struct Flame<'a> {
    pub profiles: &'a Profiles,
    pub profile: &'a Profile,
}

/// The format has no escapes. `;` parts frames, a line that begins with `# ` is a comment, and a
/// number after a space is a weight.
fn folded_name(frame: &Visit<'_>) -> String {
    let mut name = printable(frame.name).replace(';', ":").replace(['\u{fffe}', '\u{ffff}'], "?");
    if frame.origin == Origin::Task {
        return name.replace(char::is_whitespace, "_");
    }
    let last_space = name.char_indices().rfind(|(_, it)| it.is_whitespace());
    if let Some((at, space)) = last_space
        && name[at + space.len_utf8()..].chars().all(|it| it.is_ascii_digit() || it == '.')
    {
        name.replace_range(at..at + space.len_utf8(), "_");
    }
    name
}

impl Flame<'_> {
    /// What the weights count.
    pub(crate) fn unit(&self) -> &'static str {
        match self.profile.weight {
            Weight::Stacks => "stacks",
            Weight::Periods if self.profile.name.contains("-clock") => "ns",
            Weight::Periods => "events",
            Weight::SelfTime(TimeUnit::Ticks) => "ticks",
            Weight::SelfTime(_) => "ns",
        }
    }

    pub(crate) fn subject(&self) -> String {
        let noun = match self.profile.weight {
            Weight::Stacks => "stack",
            Weight::Periods => "sample",
            Weight::SelfTime(_) => "span",
        };
        format!("{}: {}", printable(&self.profile.name), count(self.profile.count, noun))
    }

    /// What the profile lacks, as sentences.
    pub fn shortfall(&self) -> Option<String> {
        let (lost, left_out) = (&self.profiles.loss, self.profile.left_out);
        let lost = (lost.gaps > 0).then(|| format!("The trace lacks {}.", loss(lost)));
        let left_out = (left_out > 0).then(|| {
            format!("Left out for want of a begin or an end: {}.", count(left_out, "span"))
        });
        lost.into_iter().chain(left_out).reduce(|one, other| format!("{one} {other}"))
    }

    pub fn write_folded(&self, out: &mut dyn Write) -> io::Result<()> {
        self.write_lines(usize::MAX, out)
    }

    fn write_lines(&self, most_frames: usize, out: &mut dyn Write) -> io::Result<()> {
        let (mut stack, mut ends) = (String::new(), Vec::new());
        for frame in self.profiles.frames(self.profile, most_frames) {
            ends.truncate(frame.depth);
            stack.truncate(ends.last().copied().unwrap_or(0));
            stack.extend((frame.depth > 0).then_some(';'));
            stack += &folded_name(&frame);
            ends.push(stack.len());
            if frame.own > 0 {
                writeln!(out, "{stack} {}", frame.own)?;
            }
        }
        Ok(())
    }

    pub fn write_svg(&self, out: &mut dyn Write) -> io::Result<()> {
        let mut lines = Vec::new();
        self.write_lines(MOST_DRAWN, &mut lines)?;
        let mut options = Options::default();
        options.title = self.subject().replace(['\u{fffe}', '\u{ffff}'], "?");
        options.subtitle = self.shortfall();
        options.count_name = self.unit().to_owned();
        options.bgcolors = Some(BackgroundColor::Grey);
        options.text_truncate_direction = TextTruncateDirection::Right;
        options.deterministic = true;
        flamegraph::from_lines(&mut options, String::from_utf8_lossy(&lines).lines(), out)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn no_name_poses_as_a_frame_a_weight_or_a_comment() {
        let name = |name: &str, origin| {
            folded_name(&Visit { depth: 0, name: name.as_bytes(), origin, total: 1, own: 1 })
        };
        assert_eq!(name("# CPU 0/KVM", Origin::Task), "#_CPU_0/KVM");
        assert_eq!(name("f([u8; 4], int)\n", Origin::User), r"f([u8: 4], int)\n");
        assert_eq!(name("syscall 471", Origin::Kernel), "syscall_471");
        assert_eq!(name("step 2.5", Origin::User), "step_2.5");
    }
}
