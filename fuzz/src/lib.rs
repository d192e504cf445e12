//! The ways into the product that several targets share.

use std::io;
use std::num::NonZeroUsize;
use std::sync::Arc;

use clap::{Args, Command, FromArgMatches};
use tracemill_compat::trace_cmd::{self, Console, ReportFlags};
use tracemill_engine::{Census, Listing, Run, Selection, Selector, Timeline};
use tracemill_ftrace::{Settings, TraceDat};
use tracemill_input::Input;
use tracemill_model::{ByteOrder, IntType, Scratch, Text};
use tracemill_output::{Info, JsonLines, TextLines};
use tracemill_tracefmt::{Abi, Format, Kernel, event_type, understanding};

pub fn open(file: &[u8]) -> Option<Timeline> {
    let input = Input::from_bytes("trace.dat", file.to_vec());
    Some(Timeline::new(vec![Arc::new(TraceDat::from_input(input, &Settings::default()).ok()?)]))
}

/// Does what `info`, `print --format json` and `print` do.
pub fn print(timeline: &Timeline, selection: &Selection) {
    let select = || Selector::new(timeline, selection);
    let (Ok(single), Ok(mut paired)) = (select(), select()) else { return };
    let (scope, threads) = (single.scope(None), NonZeroUsize::MIN);
    let (run, out) = (Run { timeline, scope, threads, progress: &|_| {} }, &mut io::sink());

    let mut census = Census::new(&single);
    run.feed(&mut census);
    let info = Info { timeline, census: Some(&census) };
    _ = (info.to_string(), info.to_json());
    run.write(&mut Listing::new(&single), &JsonLines::new(timeline), out).unwrap();
    paired.pair_calls();
    run.write(&mut Listing::new(&paired), &TextLines::new(timeline, true), out).unwrap();
}

/// Does what `trace-cmd report` does.
pub fn report<'a>(arguments: impl IntoIterator<Item = &'a str>) {
    let command = ReportFlags::augment_args(Command::new("report").no_binary_name(true));
    let Ok(matches) = command.try_get_matches_from(arguments) else { return };
    let console = Console {
        threads: NonZeroUsize::MIN,
        is_terminal: true,
        warn: &|_| {},
        start: &|_| {},
        progress: &|_| {},
    };
    let flags = ReportFlags::from_arg_matches(&matches).unwrap();
    _ = trace_cmd::report(&flags, &matches, &console, &mut io::sink());
}

/// The two low bits choose the byte order and the word size.
pub fn kernel(choice: usize) -> Kernel {
    let order = [ByteOrder::Little, ByteOrder::Big][choice & 1];
    Kernel::new(Abi { order, word: [IntType::U64, IntType::U32][choice >> 1 & 1] })
}

/// Compiles a format file and prints one event with it.
pub fn print_event(kernel: Kernel, system: &str, file: &[u8], payload: &[u8]) {
    let (format, kernel) = (Format::parse(system, file), Arc::new(kernel));
    understanding(&format, &kernel);
    let message = event_type(format, &kernel).message;
    message.write(payload, &mut Scratch::default(), &mut Text::default());
}
