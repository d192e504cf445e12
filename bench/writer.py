#!/usr/bin/env python3
"""Drives the recorder's writer with recorded pages, and prints the tables of
docs/recording-layout.md.

Run it after `cargo build --release --workspace`. It needs 6 GiB in $TMPDIR.
"""

import argparse
import json
import os
import resource
import shlex
import signal
import statistics
import subprocess
import tempfile
import time
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from run import RELEASE, print_table

GIB = 1 << 30
CPUS = 128


@dataclass(frozen=True)
class Recording:
    file: Path
    bytes: int
    # By CPU.
    events: list[int]
    recording_seconds: float
    finishing_seconds: float
    # The recorder's, and the collector's if there is one.
    usages: list[resource.struct_rusage]
    peak_disk: int


def disk_use(folder: Path) -> int:
    total = 0
    for path in folder.rglob("*"):
        try:
            total += path.stat().st_blocks * 512
        except FileNotFoundError:
            continue
    return total


def start(command: list[str], core: int) -> subprocess.Popen[str]:
    """All its threads share one core."""
    cores = sorted(os.sched_getaffinity(0))
    pinned = ["taskset", "--cpu-list", str(cores[core % len(cores)]), *command]
    return subprocess.Popen(pinned, stdout=subprocess.PIPE, text=True)


def wait(child: subprocess.Popen[str]) -> resource.struct_rusage:
    _, child.returncode, usage = os.wait4(child.pid, 0)
    if child.returncode:
        raise SystemExit(f"{child.args!r} failed")
    return usage


def record(programs: Path, trace: Path, folder: Path, flags: str, remote: bool) -> Recording:
    local = folder / "local.dat"
    command = [f"{programs}/replay", str(trace), str(local), f"--cpus={CPUS}", *flags.split()]
    if remote:
        collector = start([f"{programs}/tracemill", "listen", "--port=0", f"--dir={folder}"], 1)
        assert collector.stdout
        command.append(f"--to={collector.stdout.readline().split()[2]}")
    try:
        recorder, peak_disk = start(command, 0), 0
        assert recorder.stdout
        is_running = os.WEXITED | os.WNOHANG | os.WNOWAIT
        while not os.waitid(os.P_PID, recorder.pid, is_running) or any(folder.glob("*.parts-*")):
            peak_disk = max(peak_disk, disk_use(folder))
            time.sleep(0.1)
        usages = [wait(recorder)]
    finally:
        if remote:
            os.kill(collector.pid, signal.SIGTERM)
    if remote:
        usages.append(wait(collector))
        if local.exists():
            raise SystemExit("the recorder gave up the collector")
    (file,) = folder.iterdir()
    figures = json.load(recorder.stdout)
    return Recording(file, usages=usages, peak_disk=max(peak_disk, disk_use(folder)), **figures)


def speed(programs: Path, trace: Path, rounds: int) -> Iterator[dict[str, str]]:
    ways = {
        "to a file": ("", False),
        "with `--max-size 32M`": ("--max-size=32MiB", False),
        "through `listen`": ("", True),
    }
    for way, (flags, remote) in ways.items():
        runs = []
        for _ in range(rounds):
            with tempfile.TemporaryDirectory() as folder:
                runs.append(record(programs, trace, Path(folder), f"--busy=1GiB {flags}", remote))
        recording = statistics.median(run.recording_seconds for run in runs)
        both = statistics.median(run.recording_seconds + run.finishing_seconds for run in runs)
        cpu = statistics.median(run.usages[0].ru_utime + run.usages[0].ru_stime for run in runs)
        yield {
            "pages": trace.parent.name,
            "way": way,
            "recording": f"{runs[0].bytes / recording / 1e6:,.0f} MB/s",
            "with finishing": f"{runs[0].bytes / both / 1e6:,.0f} MB/s",
            "by CPU time": f"{runs[0].bytes / cpu / 1e6:,.0f} MB/s",
        }


def read_back(programs: Path, recording: Recording, reference: list[str]) -> str:
    """Fails unless each reader finds as many events as were played."""
    check = [f"{programs}/tracemill", "check", "--json", str(recording.file)]
    streams = json.loads(subprocess.check_output(check))["streams"]
    if [stream["events"] for stream in streams] != recording.events:
        raise SystemExit("tracemill reads other events than were played")
    if not reference:
        return "tracemill"
    report = shlex.join([*reference, "report", "-N", str(recording.file)])
    count = ["bash", "-o", "pipefail", "-c", rf"{report} | LC_ALL=C grep -c '\[[0-9][0-9][0-9]\]'"]
    if (found := int(subprocess.check_output(count))) != sum(recording.events):
        raise SystemExit(f"trace-cmd reads {found} events of {sum(recording.events)}")
    return "both"


def scale(
    programs: Path, trace: Path, reference: list[str], noise: bool
) -> Iterator[dict[str, str]]:
    flags = "--busy=4.5GiB --pad-to=65536" if noise else "--busy=4.5GiB"
    for way, remote in {"to a file": False, "through `listen`": True}.items():
        with tempfile.TemporaryDirectory() as folder:
            run = record(programs, trace, Path(folder), flags, remote)
            size = run.file.stat().st_size
            yield {
                "pages": "with noise" if noise else "as recorded",
                "way": way,
                "events": f"{sum(run.events) / 1e6:.1f} M",
                "file": f"{size / GIB:.2f} GiB",
                "peak disk": f"{run.peak_disk / size:.2f}×",
                "peak memory": " + ".join(f"{it.ru_maxrss >> 10} MiB" for it in run.usages),
                "read whole by": read_back(programs, run, reference),
            }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("table", choices=["speed", "scale"])
    parser.add_argument("traces", nargs="+", type=Path, help="trace.dat files that lost no events")
    parser.add_argument(
        "--reference", type=shlex.split, default=[], help="the command that runs the real trace-cmd"
    )
    parser.add_argument(
        "--noise", action="store_true", help="so that one CPU has over 4 GiB in the file, too"
    )
    parser.add_argument("--programs", type=Path, default=RELEASE, help="where the build is")
    parser.add_argument("--rounds", type=int, default=3)
    options = parser.parse_args()
    print_table(
        row
        for trace in options.traces
        for row in (
            speed(options.programs, trace, options.rounds)
            if options.table == "speed"
            else scale(options.programs, trace, options.reference, options.noise)
        )
    )


if __name__ == "__main__":
    main()
