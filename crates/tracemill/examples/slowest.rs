//! Finds the longest span of each name: `slowest TRACE [BEGIN END NAME_FIELD]`.

use std::collections::BTreeMap;
use std::error::Error;
use std::ops::ControlFlow;

use tracemill::{Pairing, Query, Time, Trace};

fn main() -> Result<(), Box<dyn Error>> {
    let arguments: Vec<_> = std::env::args().skip(1).collect();
    let (path, pairing) = match &arguments[..] {
        [path] => (path, Pairing::new()),
        [path, begin, end, name] => (path, Pairing::new().between(begin, end).named_by(name)),
        _ => return Err("usage: slowest TRACE [BEGIN END NAME_FIELD]".into()),
    };
    let (mut longest, mut unpaired) = (BTreeMap::new(), 0);
    let faults = Trace::open(path)?.spans(&Query::new(), &pairing, |span| {
        match span.duration().and_then(Time::nanoseconds) {
            Some(duration) if span.is_complete() => {
                let most = longest.entry(span.name().unwrap_or_default()).or_insert(duration);
                *most = duration.max(*most);
            }
            _ => unpaired += u64::from(!span.is_complete()),
        }
        ControlFlow::Continue(())
    })?;
    for (name, duration) in longest {
        println!("{duration:>12} ns {}", name.escape_debug());
    }
    println!("{unpaired} begins or ends have no partner");
    faults.iter().for_each(|fault| eprintln!("{fault}"));
    Ok(())
}
