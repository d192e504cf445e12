//! A program that uses `tracing` needs one line.

use tracing_subscriber::prelude::*;

fn main() {
    tracing_subscriber::registry().with(tracemill_probe::layer()).init();

    for id in 0..3_u64 {
        let span =
            tracing::info_span!(target: "app::http", "request", id, user = tracing::field::Empty);
        span.record("user", (id > 0).then_some("guest"));
        let _entered = span.enter();
        tracing::warn!(name: "slow", target: "app::db", seconds = 1.5, rows = ?[1, 2], "query {id}");
        tracing::debug!(target: "app::db", change = -1, is_last = id == 2);
    }
}
