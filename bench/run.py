#!/usr/bin/env python3
"""Measures speed and memory, and prints the tables of docs/performance.md.

Run it on a quiet machine, after `cargo build --release --workspace`.
"""

import argparse
import json
import os
import shlex
import statistics
import subprocess
import tempfile
import time
from collections.abc import Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path

RELEASE = Path(__file__).resolve().parent.parent / "target" / "release"
TRACEMILL = str(RELEASE / "tracemill")
MIB = 1 << 20

# For each format: CPUs, events on each, and further flags of `generate`.
GENERATED = {
    "dat": [
        (4, 1_000_000, ""),
        (4, 10_000_000, ""),
        (128, 312_500, ""),
        (1024, 39_000, ""),
        (1, 110_000_000, "--compression=none"),
    ],
    "ctf": [(4, 1_000_000, ""), (4, 10_000_000, ""), (1024, 39_000, ""), (1, 40_000_000, "")],
    "perf": [
        (4, 600_000, "--compression=none"),
        (4, 6_000_000, "--compression=none"),
        (128, 190_000, "--compression=none --no-rounds"),
        (128, 190_000, "--no-rounds"),
    ],
}
# The tool that tracemill stands in for, and the words before the trace.
STAND_INS = {
    "dat": ("trace-cmd", ["report"]),
    "ctf": ("babeltrace2", ["convert"]),
    "perf": ("perf", ["script", "-f", "-i"]),
}


@dataclass(frozen=True)
class Cost:
    seconds: float
    peak_bytes: int
    read_bytes: int


def measure(command: list[str]) -> Cost:
    start = time.perf_counter()
    child = subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)
    # The counts in /proc go when the child is reaped.
    os.waitid(os.P_PID, child.pid, os.WEXITED | os.WNOWAIT)
    seconds = time.perf_counter() - start
    read_bytes = int(Path(f"/proc/{child.pid}/io").read_text().split()[1])
    _, status, usage = os.wait4(child.pid, 0)
    # With status 1, `check` has read all of a trace that is not whole.
    is_check = command[0] == TRACEMILL and "check" in command
    if os.waitstatus_to_exitcode(status) not in (0, 1 if is_check else 0):
        raise SystemExit(f"{shlex.join(command)} failed")
    return Cost(seconds, usage.ru_maxrss * 1024, read_bytes)


def ceiling(command: list[str]) -> float:
    """How much more the machine gets done with two copies of the command than with one."""
    alone = measure(command).seconds
    with ThreadPoolExecutor() as pool:
        return 2 * alone / max(cost.seconds for cost in pool.map(measure, [command, command]))


def seconds_to_first_event(trace: Path) -> float:
    start = time.perf_counter()
    with subprocess.Popen([TRACEMILL, "print", trace], stdout=subprocess.PIPE) as child:
        assert child.stdout
        child.stdout.readline()
        return time.perf_counter() - start


def size(trace: Path) -> int:
    files = trace.rglob("*") if trace.is_dir() else [trace]
    return sum(file.stat().st_size for file in files if file.is_file())


def format_of(trace: Path) -> str:
    info = subprocess.check_output([TRACEMILL, "info", "--json", "--headers-only", trace])
    return {"trace.dat": "dat", "CTF": "ctf", "perf.data": "perf"}[json.loads(info)["format"]]


def share_read_for_window(trace: Path, first: int, last: int) -> float:
    """The part of the trace that is read to print a millisecond from its middle."""
    middle = (first + last) // 2
    window = ["--from", f"{middle}ns", "--to", f"{middle + 1_000_000}ns"]
    return measure([TRACEMILL, "print", *window, str(trace)]).read_bytes / size(trace)


def by_turns(
    ours: dict[str, list[str]], trace: Path, options: argparse.Namespace
) -> list[dict[str, Cost]]:
    """Ours and the real tool take turns, so that a slow spell of the machine falls on all alike."""
    tool, words = stand_in(trace, options.flags)
    commands = ours | ({tool: [*options.reference, *words]} if options.reference else {})
    return [
        {label: measure([*command, str(trace)]) for label, command in commands.items()}
        for _ in range(options.rounds)
    ]


def stand_in(trace: Path, flags: list[str]) -> tuple[str, list[str]]:
    tool, (verb, *words) = STAND_INS[format_of(trace)]
    return tool, [verb, *flags, *words]


def native_row(name: str, trace: Path, options: argparse.Namespace) -> dict[str, str]:
    tool, words = stand_in(trace, options.flags)
    ours = [
        f"{tool} {shlex.join(words)}",
        "check",
        "stats",
        "spans",
        "print",
        "print --format json",
    ]
    commands = {line: [TRACEMILL, "-j2", *shlex.split(line)] for line in ours}
    runs = by_turns(commands, trace, options)
    seconds = {key: statistics.median(run[key].seconds for run in runs) for key in runs[0]}
    return {"trace": name} | {label: f"{median:.3f} s" for label, median in seconds.items()}


def row(name: str, trace: Path, options: argparse.Namespace) -> dict[str, str]:
    info = json.loads(subprocess.check_output([TRACEMILL, "info", "--json", trace]))
    (tool, words), rounds = stand_in(trace, options.flags), options.rounds
    verb = words[0]
    commands = {
        verb: [TRACEMILL, "-j2", tool, *words],
        "one thread": [TRACEMILL, "-j1", tool, *words],
        "text": [TRACEMILL, "-j2", "print"],
        "JSON": [TRACEMILL, "-j2", "print", "--format", "json"],
    }
    runs = by_turns(commands, trace, options)

    def ratio(label: str) -> str:
        ratios = [run[label].seconds / run[verb].seconds for run in runs if label in run]
        return f"{statistics.median(ratios):.2f}×" if ratios else ""

    peak = max(cost.peak_bytes for run in runs for key, cost in run.items() if key != tool)
    first_line = statistics.median(seconds_to_first_event(trace) for _ in range(rounds))
    ceilings = [ceiling([*commands["one thread"], str(trace)]) for _ in range(rounds)]
    return {
        "trace": name,
        "events": f"{info['events'] / 1e6:.1f} M",
        "file": f"{size(trace) / MIB:,.0f} MiB",
        verb: f"{statistics.median(run[verb].seconds for run in runs):.2f} s",
        **{label: ratio(label) for label in (tool, "text", "JSON", "one thread")},
        "ceiling": f"{statistics.median(ceilings):.2f}×",
        "peak": f"{peak / MIB:.0f} MiB",
        "first line": f"{first_line * 1000:.0f} ms",
        "window": f"{share_read_for_window(trace, info['first'], info['last']):.2%}",
    }


def generated_traces(kind: str) -> Iterator[tuple[str, Path]]:
    """Each trace is deleted before the next is made."""
    for cpus, events, flags in GENERATED[kind]:
        with tempfile.TemporaryDirectory() as folder:
            trace = Path(folder) / "trace"
            shape = [f"--cpus={cpus}", f"--events-per-cpu={events}", *flags.split()]
            choice = [] if kind == "dat" else [f"--{kind}"]
            subprocess.run([RELEASE / "generate", trace, *choice, *shape], check=True)
            os.sync()
            yield f"generated, CPUs: {cpus} {flags}".strip(), trace


def print_table(rows: Iterable[dict[str, str]]) -> None:
    for index, cells in enumerate(rows):
        if index == 0:
            print("|", " | ".join(cells), "|")
            print("|---" + "|--:" * (len(cells) - 1) + "|")
        print("|", " | ".join(cells.values()), "|", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument(
        "traces", nargs="*", type=Path, help="default: generated ones, which need 5 GiB in $TMPDIR"
    )
    parser.add_argument("--format", choices=GENERATED, default="dat", help="of generated traces")
    parser.add_argument(
        "--reference",
        type=shlex.split,
        default=[],
        help="the command that runs the real trace-cmd, babeltrace2 or perf",
    )
    parser.add_argument(
        "--flags", type=shlex.split, default=[], help="further flags of that tool's, for both"
    )
    parser.add_argument("--native", action="store_true", help="time `check`, `stats` and `spans`")
    parser.add_argument("--rounds", type=int, default=5)
    options = parser.parse_args()
    if len({format_of(path) for path in options.traces}) > 1:
        parser.error("the traces of one table must have one format")
    traces = [(str(path), path) for path in options.traces] or generated_traces(options.format)
    make_row = native_row if options.native else row
    print_table(make_row(name, path, options) for name, path in traces)


if __name__ == "__main__":
    main()
