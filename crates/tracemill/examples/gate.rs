//! Fails unless the traces are whole, as a test of a recording might: `gate TRACE...`.

use std::process::ExitCode;

use tracemill::{Error, Query, Trace};

fn main() -> Result<ExitCode, Error> {
    let verdict = Trace::open_all(std::env::args_os().skip(1))?.check(&Query::new())?;
    if verdict.is_whole() {
        println!("all {} events are there", verdict.events());
        return Ok(ExitCode::SUCCESS);
    }
    println!("{verdict}");
    Ok(ExitCode::FAILURE)
}
