#!/usr/bin/env python3
"""Measures the Python package and the export of tables. Fails if a target is missed.

Run it on a quiet machine, with a Python that has tracemill's wheel and its command on the path.
"""

import argparse
import json
import random
import shlex
import shutil
import statistics
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from pathlib import Path

from run import MIB, measure

READER = str(Path(__file__).resolve().with_name("read_fields.py"))
# How many times as fast as bt2 each way of reading must be.
LEAST_RATIOS = {"events": 20, "tracemill.bt2": 10, "table": 200}
LEAST_EXPORT_RATE = 3e6
MOST_EXPORT_BYTES = 500 * MIB

TYPES = 2048
METADATA = """/* CTF 1.8 */
trace { major = 1; minor = 8; byte_order = le; };
clock { name = c; };
typealias integer { size = 32; } := u32;
stream { event.header := struct {
    integer { size = 16; } id; integer { size = 8; map = clock.c.value; } timestamp;
}; };
"""
FIELDS = """integer { size = 8; encoding = UTF8; } name[5]; u32 a; u32 b; u32 c;
    integer { size = 64; } address;"""
EVENT_SIZE = 28

Row = tuple[str, bool]


def counts(trace: Path) -> dict[str, int]:
    info = json.loads(subprocess.check_output(["tracemill", "info", "--json", trace]))
    return dict(info["event_counts"])


def python_rows(trace: Path, reference: list[str], most: int, rounds: int) -> Iterator[Row]:
    names = list(counts(trace))

    def rate(python: list[str], way: str, most: int) -> float:
        words = [*python, READER, way, str(trace), str(most), *names]
        events, seconds = map(float, subprocess.check_output(words).split())
        return events / seconds

    # The ways take turns, so that a slow spell of the machine falls on all alike.
    runs = [
        {"bt2": rate(reference, "bt2", most)}
        | {way: rate([sys.executable], way, 0) for way in LEAST_RATIOS}
        for _ in range(rounds)
    ]
    yield f"bt2: {statistics.median(run['bt2'] for run in runs):,.0f} events/s", True
    for way, least in LEAST_RATIOS.items():
        own = statistics.median(run[way] for run in runs)
        ratio = statistics.median(run[way] / run["bt2"] for run in runs)
        yield f"{way}: {own:,.0f} events/s, {ratio:.0f} times bt2 (target {least})", ratio >= least


def write_many_types(folder: Path, events: int) -> None:
    """Four streams, in which every type is as likely as any other, and the numbers are noise."""
    folder.mkdir()
    classes = (
        f'event {{ name = "e{id}"; id = {id}; fields := struct {{ {FIELDS} }}; }};\n'
        for id in range(TYPES)
    )
    (folder / "metadata").write_text(METADATA + "".join(classes))
    noise, step = random.Random(0), 1 << 16
    masks = {1: bytes(byte % (TYPES // 256) for byte in range(256))}
    masks |= dict.fromkeys(range(3, 8), b"ab" * 128)
    for stream in range(4):
        with open(folder / f"stream{stream}", "wb") as file:
            for start in range(0, events // 4, step):
                some = bytearray(noise.randbytes(EVENT_SIZE * min(step, events // 4 - start)))
                for offset, mask in masks.items():
                    some[offset::EVENT_SIZE] = some[offset::EVENT_SIZE].translate(mask)
                file.write(some)


def export_rows(trace: Path, scratch: Path, rounds: int) -> Iterator[Row]:
    events = sum(counts(trace).values())
    copies = [scratch / f"copy{index}" for index in range(10)]
    for copy in copies:
        shutil.copytree(trace, copy, copy_function=lambda old, new: Path(new).symlink_to(old))
    write_many_types(scratch / "types", 10 * events)
    for name, paths, count in [
        ("the trace", [trace], events),
        ("ten copies, merged", copies, 10 * events),
        (f"{TYPES} types", [scratch / "types"], 10 * events),
    ]:
        costs, out = [], scratch / "out"
        for _ in range(rounds):
            words = ["tracemill", "-j2", "export", *paths, "--to", "parquet", "-o", out]
            costs.append(measure(list(map(str, words))))
            shutil.rmtree(out)
        rate = count / statistics.median(cost.seconds for cost in costs)
        peak = max(cost.peak_bytes for cost in costs)
        text = f"Parquet of {name}: {count:,} events, {rate:,.0f} a second, {peak / MIB:.0f} MiB"
        yield text, rate >= LEAST_EXPORT_RATE and peak < MOST_EXPORT_BYTES


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("trace", type=Path, help="a folder with a CTF trace")
    parser.add_argument("--only", choices=["python", "export"])
    parser.add_argument("--reference", default="python3", help="the command of a Python with bt2")
    parser.add_argument("--reference-messages", type=int, default=0, help="stop bt2 after so many")
    parser.add_argument("--rounds", type=int, default=3)
    flags = parser.parse_args()
    trace, rows = flags.trace.resolve(), list[Row]()
    if flags.only != "export":
        reference = shlex.split(flags.reference)
        rows += python_rows(trace, reference, flags.reference_messages, flags.rounds)
    if flags.only != "python":
        with tempfile.TemporaryDirectory() as scratch:
            rows += export_rows(trace, Path(scratch), flags.rounds)
    for text, holds in rows:
        print(text, "" if holds else "MISSED")
    sys.exit(not all(holds for _, holds in rows))


if __name__ == "__main__":
    main()
