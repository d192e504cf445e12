//! The programs that are traced.

use std::fs::{self, File};
use std::os::unix::fs::FileExt;
use std::path::Path;
use std::sync::Barrier;
use std::time::Duration;
use std::{env, process, thread};

use rustix::process::{Signal, getpid, kill_process};
use rustix::thread::{CpuSet, gettid, sched_getaffinity, sched_setaffinity};
use tracemill_probe::{Bytes, Field, Hex, event, scope};
use tracing_subscriber::prelude::*;

#[test]
#[ignore = "other tests run it"]
fn main() {
    match env::var("SUBJECT").as_deref() {
        Ok("fields") => fields(),
        Ok("levels") => levels(),
        Ok("tracing") => tracing(),
        Ok("oversized") => oversized(),
        Ok("long-scope") => long_scope(),
        Ok("overlap") => overlap(),
        Ok("flood") => flood(),
        Ok("short-threads") => {
            (0..3000).for_each(|it| thread::spawn(move || count(it..it + 1)).join().unwrap())
        }
        Ok("crowd") => crowd(),
        Ok("slow-request") => slow_request(),
        Ok("asks") => asks(),
        Ok("waits") => waits(),
        Ok("stress") => stress(),
        _ => {}
    }
}

fn count(numbers: std::ops::Range<u64>) {
    numbers.for_each(|number| event!("test:count", number));
}

fn die() {
    kill_process(getpid(), Signal::KILL).unwrap();
}

/// Gives up after a minute, so that a test that fails leaves no process.
fn wait_for(file: &str) {
    (0..6000)
        .take_while(|_| !Path::new(file).exists())
        .for_each(|_| thread::sleep(Duration::from_millis(10)));
}

fn fields() {
    fn generic(value: impl Field) {
        event!("test:generic", value);
    }
    event!("test:empty");
    event!(
        "test:integers",
        a = u8::MAX,
        b = i8::MIN,
        c = u16::MAX,
        d = -2_i16,
        e = u32::MAX,
        f = -3,
        g = u64::MAX,
        h = i64::MIN
    );
    event!(
        "test:others",
        single = 0.1_f32,
        double = -2.5e300,
        yes = true,
        mask = Hex(0xff),
        r#struct = "keyword"
    );
    event!(
        "test:texts",
        empty = "",
        owned = format!("\"{}\"\n", "日本語"),
        nul = "a\0b",
        path = Path::new("/tmp")
    );
    event!(
        "test:arrays",
        bytes = Bytes(b"\0\xff"),
        shorts = [1_i16, -2, 3],
        none = Vec::<f64>::new()
    );
    for _ in 0..2 {
        generic(1_u8);
        generic("one");
    }
}

fn levels() {
    event!(Error, "app:error");
    event!("app:info");
    event!(Trace, "app:trace");
    event!("db:info", side_effect = fs::write("evaluated", "").is_ok());
}

fn tracing() {
    tracing_subscriber::registry().with(tracemill_probe::layer()).init();
    for id in 0..2_u64 {
        let span =
            tracing::info_span!(target: "app::http", "request", id, user = tracing::field::Empty);
        span.record("user", (id > 0).then_some("guest"));
        span.in_scope(|| tracing::warn!(name: "slow", target: "db", { rows = ?[1, 2], db.load = 0.5 }, "query {id}"));
        tracing::debug!(name: "detail", target: "db", change = -1);
    }
}

fn oversized() {
    count(0..1);
    event!("test:large", number = 1_u64, short = "kept", long = "x".repeat(10 << 20));
    count(2..3);
}

fn long_scope() {
    let _outer = scope!("test:outer");
    let middle = scope!("test:middle");
    for number in 0..20_000_u64 {
        let _inner = scope!("test:inner", number);
    }
    drop(middle);
    die();
}

fn overlap() {
    let (first, second) = (scope!("test:first"), scope!("test:second"));
    drop(first);
    drop(scope!("test:third"));
    drop(second);
}

/// Overflows its ring while the recorder is stopped, and goes on once there is room.
fn flood() {
    let recorder = rustix::process::getppid().unwrap();
    let (_outer, doomed) = (scope!("test:outer"), scope!("test:ends_in_gap"));
    kill_process(recorder, Signal::STOP).unwrap();
    count(0..50_000);
    drop(doomed);
    let _late = scope!("test:begins_in_gap");
    kill_process(recorder, Signal::CONT).unwrap();
    wait_for("trace.ctf/ring_0");
    for number in 50_000..50_200 {
        count(number..number + 1);
        thread::sleep(Duration::from_millis(5));
    }
}

fn crowd() {
    let together = Barrier::new(6);
    thread::scope(|threads| {
        for _ in 0..6 {
            threads.spawn(|| (count(0..1), together.wait(), count(1..10), together.wait()));
        }
    });
}

fn slow_request() {
    for number in 0..1200_u64 {
        let _request =
            scope!("app:request", number, path = if number == 3 { "/slow" } else { "/" });
        thread::sleep(Duration::from_millis(if number == 3 { 200 } else { 50 }));
    }
}

fn asks() {
    count(0..3);
    fs::write("answer", format!("{:?}", tracemill_probe::snapshot("own").map_err(|it| it.kind())))
        .unwrap();
    count(3..5);
    tracemill_probe::request_snapshot();
    if env::var_os("TRACEMILL_PROBE_FILE").is_some() {
        wait_for("trace.ctf.1");
    }
    count(5..6);
}

fn waits() {
    count(0..3);
    fs::write(format!("ready-{}", env::var("NAME").unwrap_or_default()), "").unwrap();
    wait_for("go");
    count(3..5);
}

pub const FILLER: &str =
    "abcdefghijklmnopqrstuvwxyz0123456789ABCDEFGHIJKLMNOPQRSTUVWXYZ-abcdefghijklmnopqrstuvwxyz";

/// The other fields of a numbered event, by which a torn one would show.
pub fn contents(tid: i32, number: u64) -> (&'static str, u32) {
    let mixed = (number ^ u64::from(tid.cast_unsigned()) << 40).wrapping_mul(0x9e37_79b9_7f4a_7c15);
    (&FILLER[(mixed >> 61) as usize..][..(mixed >> 50 & 63) as usize], (mixed >> 32) as u32)
}

/// Threads move from CPU to CPU until they are killed. The first notes each event that it has written.
fn stress() {
    let allowed = sched_getaffinity(None).unwrap();
    let cpus: Vec<_> = (0..CpuSet::MAX_CPU).filter(|cpu| allowed.is_set(*cpu)).collect();
    let work = |witness: Option<File>| {
        let tid = gettid().as_raw_nonzero().get();
        let _life = scope!("stress:life");
        for number in 0_u64.. {
            let (text, check) = contents(tid, number);
            let _scope = (number % 8 == 0).then(|| scope!("stress:step"));
            event!("stress:count", number, text, check);
            if let Some(file) = &witness {
                file.write_all_at(
                    [tid.cast_unsigned().into(), number].map(u64::to_ne_bytes).as_flattened(),
                    0,
                )
                .unwrap();
            }
            if number % 512 == 0 {
                let mut only = CpuSet::new();
                only.set(cpus[fastrand::usize(..cpus.len())]);
                sched_setaffinity(None, &only).unwrap();
            }
        }
    };
    // It must not outlive a test that fails.
    rustix::process::set_parent_process_death_signal(Some(Signal::KILL)).unwrap();
    rustix::process::nice(5).unwrap();
    // So that both threads have their rings once there is a note.
    event!("stress:start");
    thread::scope(|threads| {
        threads.spawn(|| work(File::create(format!("witness-{}", process::id())).ok()));
        work(None);
    });
}
