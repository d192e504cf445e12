"""The recorded traces, the command as a witness, and a writer of small CTF traces."""

import json
import struct
import subprocess
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
TRACES = ROOT / "crates/tracemill/tests/traces"
KERNEL = TRACES / "builtin-6.12.dat"
SNAPSHOT = TRACES / "lttng-snapshot"
DISCARDED = TRACES / "lttng-discarded"
SAMPLES = TRACES / "perf-callchains.data"
TRACEPOINTS = TRACES / "perf-tracepoints.data"
RECORDED = [KERNEL, TRACES / "graph-7.3.dat", SNAPSHOT, DISCARDED, SAMPLES, TRACEPOINTS]


def command(*words, **options):
    return subprocess.run(
        ["tracemill", *map(str, words)], capture_output=True, text=True, check=False, **options
    )


def json_lines(*words):
    done = command(*words, "--format", "json")
    assert done.returncode == 0, done.stderr
    return [json.loads(line) for line in done.stdout.split("\n") if line]


def printed(path, *flags):
    return [line for line in json_lines("print", path, *flags) if "gap" not in line]


def as_row(line):
    """An event of `print` as its table has it, without `seq` and `stack`."""
    row = {name: line[name] for name in ("time", "cpu", "tid", "comm", "stream")}
    for prefix, fields in (("field_", line["fields"]), ("context_", line.get("context", {}))):
        taken = {*row, "seq"}
        row |= {prefix * (name in taken) + name: value for name, value in fields.items()}
    return row


def rounded(value):
    """JSON has a single-precision number's shortest digits, and a table has its exact value."""
    if isinstance(value, dict):
        return {name: rounded(each) for name, each in value.items()}
    return struct.pack("f", value) if isinstance(value, float) else value


PREAMBLE = """/* CTF 1.8 */
typealias integer { size = 8; align = 8; } := u8;
typealias integer { size = 16; align = 8; signed = true; } := i16;
typealias integer { size = 32; align = 8; } := u32;
typealias integer { size = 32; align = 8; signed = true; } := i32;
typealias integer { size = 64; align = 8; } := u64;
trace {
    major = 1; minor = 8; byte_order = le;
    packet.header := struct { u32 magic; u32 stream_id; };
};
clock { name = c; freq = 1000000000; };
typealias integer { size = 64; align = 8; map = clock.c.value; } := stamp;
"""
STREAM = """stream {
    id = %d;
    packet.context := struct {
        stamp timestamp_begin; stamp timestamp_end; u64 content_size; u64 packet_size; u32 cpu_id;
    };
    event.header := struct { u32 id; stamp timestamp; };
};
"""


def write_ctf(folder, *channels, per_packet=256):
    """A channel is one stream on CPU 0: its (name, fields), and its (time, index, payload)."""
    folder.mkdir()
    metadata = PREAMBLE
    for number, (classes, events) in enumerate(channels):
        metadata += STREAM % number
        for index, (name, fields) in enumerate(classes):
            metadata += f'event {{ name = "{name}"; id = {index}; stream_id = {number}; '
            metadata += f"fields := struct {{ {fields} }}; }};\n"
        with open(folder / f"stream{number}", "wb") as file:
            for start in range(0, len(events), per_packet):
                some = events[start : start + per_packet]
                body = b"".join(struct.pack("<IQ", id, time) + data for time, id, data in some)
                bits = 8 * (44 + len(body))
                head = (0xC1FC1FC1, number, some[0][0], some[-1][0], bits, bits, 0)
                file.write(struct.pack("<IIQQQQI", *head) + body)
    (folder / "metadata").write_text(metadata)
    return folder


def write_counter(folder, count, **options):
    events = [(1000 + 10 * n, 0, struct.pack("<Q", n)) for n in range(count)]
    return write_ctf(folder, ([("tick", "u64 n;")], events), **options)


def write_nested(folder):
    fields = """
        enum : u8 { number, text, nothing } tag;
        variant <tag> { i16 number; string text; struct { } nothing; } choice;
        u8 count; struct { u8 x; i16 pair[2]; } points[count];
        string time; u8 TID;
    """
    events = [
        (10, 0, b"\0" + struct.pack("<hBBhh", -7, 1, 5, -1, 2) + b"a\0\1"),
        (20, 0, b"\1caf\xe9\0" + b"\0" + b"b\0\2"),
        (30, 0, b"\2" + b"\0" + b"\0\3"),
    ]
    return write_ctf(folder, ([("nested", fields)], events))
