//! Opens each event on every CPU and thread, or something lesser where that will do.

use std::ffi::CString;
use std::io;

use perf_event_open_sys::bindings::perf_event_attr;
use rustix::io::Errno;
use tracemill_model::printable;
use tracemill_perf::Attr;
use tracemill_record::filter::rejection;

use super::attr::{DEFAULT_FREQUENCY, Template};
use super::refusal::{Refusal, Rights};
use super::sys::{self, Descriptor};
use super::target::Target;
use super::{ORDER, kernel_setting, tracepoints};
use crate::{Error, Event, Modifiers, Rate, Source, Warn};

/// An event on one CPU, for one thread or all.
pub(super) struct Instance {
    pub descriptor: Descriptor,
    pub cpu: u32,
    pub id: u64,
    /// Whether it writes the records of tasks and mappings.
    pub tracks: bool,
}

/// The events as a recording describes them, and their instances, which are not enabled yet.
pub(super) fn open(
    mut events: Vec<Event>,
    template: Template<'_>,
    target: &Target,
    tracker: usize,
    warn: Warn<'_>,
) -> Result<(Vec<Attr>, Vec<Instance>), Error> {
    limit_frequencies(&mut events, kernel_setting("perf_event_max_sample_rate"), warn);
    let cpus = |index| if index == tracker { &target.online } else { &target.cpus };
    let files = (0..events.len()).map(|index| cpus(index).len() * target.threads.len()).sum();
    let (rights, mut attrs, mut all) = (Rights::own(), Vec::new(), Vec::new());
    for (index, mut event) in events.into_iter().enumerate() {
        let had_levels = event.modifiers.names_a_level();
        let (attr, instances) = loop {
            let attr = template.attr(&event, index == tracker);
            match open_everywhere(&attr, cpus(index), &target.threads) {
                Ok(instances) => break (attr, instances),
                Err(refusal) if ask_for_less(&mut event, &refusal, rights) => {}
                Err(refusal) => return Err(refusal.explain(&event.name, rights, files)),
            }
        };
        if instances.is_empty() {
            return Err(Error::new("the tasks to record have ended"));
        }
        if event.modifiers.names_a_level() != had_levels {
            warn(&format!(
                "{} leaves out the kernel, as kernel.perf_event_paranoid is {}",
                event.name, rights.paranoia
            ));
        }
        set_filter(&event, &instances)?;
        let ids = instances.iter().map(|instance| instance.id).collect();
        attrs
            .push(Attr { name: Some(event.name), ..Attr::parse(sys::bytes_of(&attr), ORDER, ids) });
        all.extend(instances);
    }
    Ok((attrs, all))
}

fn open_everywhere(
    attr: &perf_event_attr,
    cpus: &[u32],
    threads: &[Option<u32>],
) -> Result<Vec<Instance>, Box<Refusal>> {
    let mut instances = Vec::new();
    for &thread in threads {
        let open = |&cpu: &u32| {
            let descriptor = Descriptor::open(attr, thread, Some(cpu))?;
            Ok(Instance { id: descriptor.id()?, descriptor, cpu, tracks: attr.task() == 1 })
        };
        match cpus.iter().map(open).collect::<io::Result<Vec<_>>>() {
            Ok(opened) => instances.extend(opened),
            // The thread has ended since it was listed.
            Err(error) if Errno::from_io_error(&error) == Some(Errno::SRCH) => {}
            Err(error) => return Err(Box::new(Refusal { attr: *attr, thread, error })),
        }
    }
    Ok(instances)
}

/// Returns whether there is something less to ask for.
fn ask_for_less(event: &mut Event, refusal: &Refusal, rights: Rights) -> bool {
    let Event { name, source, modifiers, .. } = event;
    let is_unsupported = matches!(
        refusal.errno(),
        Some(Errno::NOENT | Errno::NODEV | Errno::NXIO | Errno::OPNOTSUPP | Errno::INVAL)
    );
    // Without the kernel, most tracepoints would give nothing.
    let may_omit_kernel = !modifiers.names_a_level() && refusal.attr.type_ != Attr::TRACEPOINT;
    let is_kept_from_kernel = refusal.errno() == Some(Errno::ACCESS) && rights.paranoia > 1;
    if is_kept_from_kernel && may_omit_kernel && refusal.thread.is_some() && !rights.is_capable {
        modifiers.user = true;
        *name += if name.contains(':') || name.ends_with('/') { "u" } else { ":u" };
    } else if is_unsupported && modifiers.may_be_less_precise && modifiers.precision > 0 {
        modifiers.precision -= 1;
    } else if is_unsupported && *source == Source::BestClock {
        let Modifiers { user, kernel, .. } = *modifiers;
        *source = Source::Numbered { kind: Attr::SOFTWARE, config: 0 };
        *name = format!(
            "cpu-clock{}",
            if user {
                ":u"
            } else if kernel {
                ":k"
            } else {
                ""
            }
        );
    } else {
        return false;
    }
    true
}

/// The kernel lowers its limit by itself when sampling takes too long.
fn limit_frequencies(events: &mut [Event], limit: Option<u64>, warn: Warn<'_>) {
    let (Some(limit), mut is_lowered) = (limit, false) else { return };
    for event in events {
        let frequency = match (event.rate, event.source) {
            (Some(Rate::Frequency(frequency)), _) => frequency,
            (Some(_), _) | (_, Source::Numbered { kind: Attr::TRACEPOINT, .. }) => continue,
            (None, _) => DEFAULT_FREQUENCY,
        };
        event.rate = Some(Rate::Frequency(frequency.min(limit)));
        is_lowered |= frequency > limit && frequency != u64::MAX;
    }
    if is_lowered {
        warn(&format!("sampling at {limit} Hz, which is kernel.perf_event_max_sample_rate"));
    }
}

fn set_filter(event: &Event, instances: &[Instance]) -> Result<(), Error> {
    let Some(filter) = &event.filter else { return Ok(()) };
    let set = |text: CString| instances.iter().try_for_each(|it| it.descriptor.set_filter(&text));
    CString::new(&**filter).map_err(io::Error::from).and_then(set).map_err(|error| {
        // This interface only says that it is bad. ftrace says where and why.
        rejection(&tracepoints::name_of(event), filter).unwrap_or_else(|| {
            Error::new(format!(
                "the kernel rejects the filter `{}` for {}: {error}. The event's format file lists \
                 its fields, and root is told the place of the fault",
                printable(filter),
                event.name
            ))
        })
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    /// The names and precisions that are tried after each of the errors.
    fn attempts(mut event: Event, errors: &[Errno]) -> Vec<String> {
        let mut rights = Rights::default();
        rights.paranoia = 2;
        let attempt = |errno: &Errno| {
            let (attr, error) = (perf_event_attr::default(), (*errno).into());
            ask_for_less(&mut event, &Refusal { attr, thread: Some(1), error }, rights)
                .then(|| format!("{} {}", event.name, event.modifiers.precision))
        };
        errors.iter().map_while(attempt).collect()
    }

    #[test]
    fn the_default_event_gives_way_step_by_step() {
        let modifiers = Modifiers { precision: 1, may_be_less_precise: true, ..Default::default() };
        let event = Event { name: "cycles:P".to_owned(), modifiers, ..Event::default() };
        let errors = [Errno::ACCESS, Errno::OPNOTSUPP, Errno::NOENT, Errno::ACCESS];
        assert_eq!(
            attempts(event.clone(), &errors),
            ["cycles:Pu 1", "cycles:Pu 0", "cpu-clock:u 0"]
        );
        assert!(attempts(event, &[Errno::MFILE]).is_empty());
    }

    #[test]
    fn an_event_that_was_named_is_not_replaced() {
        let source = Source::Numbered { kind: 0, config: 0 };
        assert!(attempts(Event { source, ..Event::default() }, &[Errno::NOENT]).is_empty());
    }

    #[test]
    fn only_frequencies_are_limited() {
        let rates = [None, Some(Rate::Frequency(99)), Some(Rate::Period(5000))];
        let mut events = rates.map(|rate| Event { rate, ..Event::default() });
        limit_frequencies(&mut events, Some(1000), &|_| {});
        assert_eq!(events.map(|it| it.rate), [Some(Rate::Frequency(1000)), rates[1], rates[2]]);
    }
}
