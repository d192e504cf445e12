//! Try it: `tracemill record --app -- target/debug/examples/requests && tracemill spans trace.ctf`

use std::thread;

use tracemill_probe::{Bytes, Hex, event, scope};

fn serve(id: u32, path: &str) {
    let _request = scope!("app:request", id, path);
    {
        let _parse = scope!(Debug, "app:parse");
        event!(
            Debug,
            "app:parsed",
            head = Bytes(b"GET"),
            sizes = [1_i16, -2, 3],
            flags = Hex(0x80)
        );
    }
    event!("app:reply", status = 200_u16, load = 0.25, is_cached = id > 0);
}

fn main() {
    let _main = scope!("app:main");
    thread::scope(|threads| {
        for path in ["/", "/naïve"] {
            threads.spawn(move || (0..3).for_each(|id| serve(id, path)));
        }
    });
    // A program can also save its own history.
    if let Some(folder) = std::env::args_os().nth(1)
        && let Err(error) = tracemill_probe::snapshot(folder)
    {
        eprintln!("no snapshot: {error}");
    }
}
