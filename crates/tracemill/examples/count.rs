//! Counts events by task, and shows each gap: `count TRACE [EVENT]`.

use std::collections::BTreeMap;
use std::error::Error;
use std::ops::ControlFlow;

use tracemill::{Item, Query, Trace};

fn main() -> Result<(), Box<dyn Error>> {
    let mut arguments = std::env::args().skip(1);
    let trace = Trace::open(arguments.next().ok_or("usage: count TRACE [EVENT]")?)?;
    let query = arguments.fold(Query::new(), |query, glob| query.event(&glob));
    let mut counts = BTreeMap::<_, u64>::new();
    let faults = trace.read(&query, |item| {
        match item {
            Item::Event(event) => *counts.entry(event.comm().map(Vec::from)).or_default() += 1,
            Item::Gap(gap) => println!("{}: events are missing ({})", gap.stream(), gap.cause()),
            _ => {}
        }
        ControlFlow::Continue(())
    })?;
    for (comm, count) in counts {
        println!("{count:>8} {}", comm.as_deref().unwrap_or(b"?").escape_ascii());
    }
    faults.iter().for_each(|fault| eprintln!("{fault}"));
    Ok(())
}
