#!/usr/bin/env python3
"""Measures `tracemill record` beside `trace-cmd record`, under the same flood and buffer size.

Run it as root on a machine that nothing else is tracing. It prints the medians as a table.
"""

import argparse
import json
import os
import signal
import statistics
import subprocess
import tempfile
import threading
import time
from dataclasses import dataclass, fields
from pathlib import Path

EVENTS = ["-e", "raw_syscalls", "-e", "sched"]
MEGABYTE = 1e6


@dataclass
class Result:
    events_recorded: float
    events_lost: float
    cpu_seconds: float
    peak_disk_mb: float
    file_mb: float
    seconds_to_finished_file: float
    seconds_to_exit: float


class DiskWatch(threading.Thread):
    """Samples the blocks that a folder's files take."""

    def __init__(self, folder: Path) -> None:
        super().__init__(daemon=True)
        self.folder, self.peak, self.done = folder, 0, threading.Event()

    def run(self) -> None:
        while not self.done.wait(0.1):
            try:
                used = sum(path.stat().st_blocks * 512 for path in self.folder.rglob("*"))
            except FileNotFoundError:
                continue
            self.peak = max(self.peak, used)


def flood(calls: int) -> None:
    """Makes so many reads and writes of one byte, on each CPU."""
    copy = ["dd", "if=/dev/zero", "of=/dev/null", "bs=1", f"count={calls}", "status=none"]
    cpus = sorted(os.sched_getaffinity(0))
    for process in [subprocess.Popen(["taskset", "-c", str(cpu), *copy]) for cpu in cpus]:
        process.wait()


def measure(command: list[str], tracemill: str, folder: Path, calls: int) -> Result:
    output, watch = folder / "trace.dat", DiskWatch(folder)
    # trace-cmd would hold its prompt back from a pipe.
    recorder = subprocess.Popen(
        ["stdbuf", "-oL", *command, *EVENTS, "-o", str(output)],
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        text=True,
    )
    assert recorder.stdout
    if not any("Ctrl" in line for line in recorder.stdout):
        raise SystemExit(f"{command[0]} did not start")
    watch.start()
    flood(calls)
    interrupted = time.time()
    recorder.send_signal(signal.SIGINT)
    recorder.stdout.read()
    _, status, usage = os.wait4(recorder.pid, 0)
    ended = time.time()
    watch.done.set()
    watch.join()
    if status:
        raise SystemExit(f"{command[0]} failed")
    check = subprocess.run([tracemill, "check", "--json", output], capture_output=True, check=False)
    verdict, file = json.loads(check.stdout), output.stat()
    return Result(
        events_recorded=verdict["events"],
        events_lost=verdict["lost"],
        cpu_seconds=usage.ru_utime + usage.ru_stime,
        peak_disk_mb=max(watch.peak, file.st_blocks * 512) / MEGABYTE,
        file_mb=file.st_size / MEGABYTE,
        seconds_to_finished_file=file.st_ctime - interrupted,
        seconds_to_exit=ended - interrupted,
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("tracemill")
    parser.add_argument("--calls", type=int, default=300_000, help="the flood's length")
    parser.add_argument("--buffer", type=int, default=1408, help="for each CPU, in KiB")
    parser.add_argument("--clock", default="mono")
    parser.add_argument("--rounds", type=int, default=3)
    parser.add_argument("--folder", default="/tmp", help="where to record")
    flags = parser.parse_args()
    commands = {
        "trace-cmd": f"trace-cmd record --compression zstd -b {flags.buffer} -C".split(),
        "tracemill": [flags.tracemill, "record", "-b", f"{flags.buffer}K", "--clock"],
    }
    results: dict[str, list[Result]] = {name: [] for name in commands}
    for _ in range(flags.rounds):
        for name, command in commands.items():
            with tempfile.TemporaryDirectory(dir=flags.folder) as folder:
                run = measure([*command, flags.clock], flags.tracemill, Path(folder), flags.calls)
            results[name].append(run)
    print("| |", " | ".join(commands), "|\n|---|---|---|")
    for field in fields(Result):
        columns = [[getattr(run, field.name) for run in runs] for runs in results.values()]
        digits = 0 if field.name.startswith("events") else 2
        cells = [f"{statistics.median(column):,.{digits}f}" for column in columns]
        print("|", field.name.replace("_", " "), "|", " | ".join(cells), "|")


if __name__ == "__main__":
    main()
