//! Records the events and spans of the `tracing` crate.

mod values;

use std::cell::RefCell;
use std::collections::HashMap;
use std::rc::Rc;
use std::sync::atomic::AtomicU64;

use tracemill_probe_buffer::{Description, Level};
use tracing_core::callsite::Identifier;
use tracing_core::span::{Attributes, Id, Record};
use tracing_core::{Event, Interest, LevelFilter, Metadata, Subscriber};
use tracing_subscriber::Layer;
use tracing_subscriber::layer::{Context, Filter};
use tracing_subscriber::registry::LookupSpan;
use values::Values;

use crate::recording::Recording;
use crate::site::{self, RawScope};
use crate::start;

/// A layer that records `tracing`'s events, and a scope for each time that a span is entered.
///
/// A span is named `TARGET:NAME` and an event `TARGET:event_LINE`, with dots for the target's `::`.
/// The layer's selection does not affect other layers.
///
/// ```
/// use tracing_subscriber::prelude::*;
///
/// tracing_subscriber::registry().with(tracemill_probe::layer()).init();
/// ```
pub fn layer<S>() -> impl Layer<S> + Send + Sync + 'static
where
    S: Subscriber + for<'a> LookupSpan<'a>,
{
    Recorder.with_filter(Selected)
}

struct Recorder;

struct Selected;

/// What a thread keeps, so that it shares nothing with others.
#[derive(Default)]
struct Thread {
    /// The state of each call site, for each set of fields that it was seen with.
    sites: HashMap<(Identifier, u64), Rc<AtomicU64>>,
    selected: HashMap<Identifier, bool>,
    entered: Vec<(Id, RawScope)>,
    spare: Values,
}

thread_local! {
    static THREAD: RefCell<Thread> = RefCell::default();
}

/// A thread that is exiting, or was interrupted in here, gets one for the moment.
fn with_thread<T>(mut work: impl FnMut(&mut Thread) -> T) -> T {
    let done = THREAD.try_with(|thread| thread.try_borrow_mut().ok().map(|mut it| work(&mut it)));
    done.ok().flatten().unwrap_or_else(|| work(&mut Thread::default()))
}

fn name(metadata: &Metadata<'_>) -> String {
    let target = metadata.target().replace("::", ".");
    match metadata.name().strip_prefix("event ").and(metadata.line()) {
        Some(line) if metadata.is_event() => format!("{target}:event_{line}"),
        _ => format!("{target}:{}", metadata.name()),
    }
}

const LEVELS: [(tracing_core::Level, Level); 5] = [
    (tracing_core::Level::ERROR, Level::Error),
    (tracing_core::Level::WARN, Level::Warn),
    (tracing_core::Level::INFO, Level::Info),
    (tracing_core::Level::DEBUG, Level::Debug),
    (tracing_core::Level::TRACE, Level::Trace),
];

fn level(metadata: &Metadata<'_>) -> Level {
    LEVELS.iter().find(|(theirs, _)| theirs == metadata.level()).map_or(Level::Trace, |it| it.1)
}

fn is_selected(metadata: &Metadata<'_>) -> bool {
    let takes =
        |it: &Recording| it.buffer.selection().takes(name(metadata).as_bytes(), level(metadata));
    start::recording().is_some_and(takes)
}

impl<S> Filter<S> for Selected {
    fn enabled(&self, metadata: &Metadata<'_>, _: &Context<'_, S>) -> bool {
        // The records of the `log` crate share a few call sites.
        let is_shared = metadata.name() == "log record";
        start::recording().is_some()
            && with_thread(|thread| match is_shared {
                true => is_selected(metadata),
                false => *thread
                    .selected
                    .entry(metadata.callsite())
                    .or_insert_with(|| is_selected(metadata)),
            })
    }

    fn callsite_enabled(&self, metadata: &'static Metadata<'static>) -> Interest {
        if is_selected(metadata) { Interest::always() } else { Interest::never() }
    }

    fn max_level_hint(&self) -> Option<LevelFilter> {
        let level = start::recording().map(|recording| recording.buffer.selection().level);
        Some(LEVELS.iter().find(|it| Some(it.1) == level).map(|it| it.0).into())
    }
}

fn type_id(recording: &Recording, metadata: &Metadata<'_>, values: &Values) -> Option<u16> {
    let key = (metadata.callsite(), values.shape());
    let state = with_thread(|thread| thread.sites.entry(key.clone()).or_default().clone());
    let owned_name = std::cell::OnceCell::new();
    site::type_id(recording, &state, site::signature(std::iter::empty()), || Description {
        name: owned_name.get_or_init(|| name(metadata)).as_bytes(),
        level: level(metadata),
        is_scope: metadata.is_span(),
        fields: values.fields(),
    })
}

impl<S: Subscriber + for<'a> LookupSpan<'a>> Layer<S> for Recorder {
    fn on_event(&self, event: &Event<'_>, _: Context<'_, S>) {
        let Some(recording) = start::recording() else { return };
        // It is taken out, as a value's `Debug` may record events too.
        let mut values = with_thread(|thread| std::mem::take(&mut thread.spare));
        values.clear();
        event.record(&mut values);
        if let Some(type_id) = type_id(recording, event.metadata(), &values) {
            site::event(recording, type_id, values.payload());
        }
        with_thread(|thread| std::mem::swap(&mut thread.spare, &mut values));
    }

    fn on_new_span(&self, attributes: &Attributes<'_>, id: &Id, context: Context<'_, S>) {
        if let Some(span) = context.span(id).filter(|_| !attributes.fields().is_empty()) {
            let mut values = Values::default();
            attributes.record(&mut values);
            span.extensions_mut().replace(values);
        }
    }

    fn on_record(&self, id: &Id, record: &Record<'_>, context: Context<'_, S>) {
        let mut later = Values::default();
        record.record(&mut later);
        if let Some(span) = context.span(id)
            && let Some(values) = span.extensions_mut().get_mut::<Values>()
        {
            values.update(later);
        }
    }

    fn on_enter(&self, id: &Id, context: Context<'_, S>) {
        let Some((recording, span)) = start::recording().zip(context.span(id)) else { return };
        let (extensions, none) = (span.extensions(), Values::default());
        let values = extensions.get::<Values>().unwrap_or(&none);
        let begin = |type_id| RawScope::begin(recording, type_id, values.payload());
        let scope =
            type_id(recording, span.metadata(), values).map_or(RawScope::UNDESCRIBED, begin);
        with_thread(|thread| thread.entered.push((id.clone(), scope)));
    }

    fn on_exit(&self, id: &Id, _: Context<'_, S>) {
        with_thread(|thread| {
            let place = thread.entered.iter().rposition(|(entered, _)| entered == id);
            place.inspect(|place| thread.entered.remove(*place).1.end());
        });
    }
}
