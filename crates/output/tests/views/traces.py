"""Traces to export, and the program that does it."""

import json
import os
import struct
import subprocess
from collections import defaultdict
from pathlib import Path

RECORDED = Path(__file__).parents[3] / "tracemill/tests/traces"
SCOPES = ["--begin", "app:begin", "--end", "app:end", "--name", "name"]
METADATA = """/* CTF 1.8 */
typealias integer { size = 64; align = 8; signed = false; } := u64;
trace { major = 1; minor = 8; byte_order = le; };
clock { name = c; freq = 1000000000; };
typealias integer { size = 64; align = 8; map = clock.c.value; } := time;
stream {
  packet.context := struct {
    time timestamp_begin; time timestamp_end; u64 packet_size; u64 events_discarded; u64 cpu_id;
  };
  event.header := struct { u64 id; time timestamp; };
  event.context := struct { u64 tid; string procname; };
};
"""


def run(*words, statuses=(0,)):
    done = subprocess.run(
        [os.environ["TRACEMILL"], *map(str, words)], capture_output=True, check=False
    )
    assert done.returncode in statuses, done.stderr
    return done.stdout


def lines(command, trace, *flags):
    return list(map(json.loads, run(command, "--format", "json", trace, *flags).splitlines()))


def export(form, trace, *flags):
    return run("export", trace, "--to", form, "-o", "-", *flags)


def declared(name, value):
    if isinstance(value, list):
        return f"u64 _{name}_length; u64 _{name}[_{name}_length];"
    return f"{'string' if isinstance(value, str) else 'u64'} _{name};"


def encoded(value):
    if isinstance(value, list):
        return b"".join(map(encoded, [len(value), *value]))
    return value.encode() + b"\0" if isinstance(value, str) else struct.pack("<Q", value)


class Script:
    """Writes a CTF trace, event by event in order of time."""

    def __init__(self):
        self.types = {}
        # For each CPU its packets: when each begins, the events lost by its end, and its bytes.
        self.cpus = defaultdict(lambda: [(0, 0, bytearray())])
        self.end = 0

    def event(self, time, event, /, cpu=0, task=(1, "app"), **fields):
        kinds = " ".join(declared(*field) for field in fields.items())
        number, _ = self.types.setdefault(event, (len(self.types), kinds))
        values = [number, time, *task, *fields.values()]
        self.cpus[cpu][-1][2].extend(b"".join(map(encoded, values)))
        self.end = max(self.end, time)

    def lose(self, count, begin, end, cpu=0):
        lost = self.cpus[cpu][-1][1] + count
        self.cpus[cpu] += [(begin, lost, bytearray()), (end, lost, bytearray())]

    def write(self, folder):
        folder.mkdir(exist_ok=True)
        events = (
            f'event {{ name = "{name}"; id = {number}; fields := struct {{ {fields} }}; }};\n'
            for name, (number, fields) in self.types.items()
        )
        (folder / "metadata").write_text(METADATA + "".join(events))
        for cpu, packets in self.cpus.items():
            ends = [begin for begin, _, _ in packets[1:]] + [self.end]
            with open(folder / f"cpu{cpu}", "wb") as file:
                for (begin, lost, data), end in zip(packets, ends, strict=True):
                    file.write(struct.pack("<5Q", begin, end, 8 * (40 + len(data)), lost, cpu))
                    file.write(data)
        return folder
