"""`tracemill.open`, held against the command."""

import json
import os
import signal
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from dataclasses import asdict

import duckdb
import pandas
import polars
import pyarrow
import pytest
from support import (
    DISCARDED,
    KERNEL,
    SAMPLES,
    SNAPSHOT,
    TRACES,
    as_row,
    command,
    json_lines,
    printed,
    rounded,
    write_counter,
    write_nested,
)

import tracemill


def as_line(event):
    line = {name: getattr(event, name) for name in ("time", "cpu", "tid", "comm", "stream")}
    line |= {"event": event.name, "fields": event.fields, "message": event.message}
    return line | ({"context": event.context} if event.context else {})


def test_the_events_are_the_printed_ones(recorded):
    events, lines = list(tracemill.open(recorded).events()), printed(recorded)
    for event, line in zip(events, lines, strict=True):
        addresses = [frame["address"] for frame in line.pop("stack", [])]
        assert rounded(as_line(event)) == rounded(line)
        assert [frame["address"] for frame in event.stack] == addresses
        assert {name: event[name] for name in event} == dict(event) == event.fields


def test_a_field_is_found_in_the_context_too():
    event = next(tracemill.open(DISCARDED).events("app:begin"))
    assert (event["procname"], "vtid" in event, event.get("nope", 7)) == ("scopes", True, 7)
    with pytest.raises(KeyError, match="app:begin has no field `nam`.*`name`"):
        event["nam"]


def test_nested_fields_are_lists_and_dictionaries(tmp_path):
    first, second, _ = tracemill.open(write_nested(tmp_path / "in")).events()
    assert (first["choice"], first["points"]) == ({"number": -7}, [{"x": 5, "pair": [-1, 2]}])
    assert second["choice"] == {"text": "caf\ufffd"}


@pytest.mark.parametrize(
    ("arguments", "flags"),
    [
        ({"cpu": [1, 3]}, ["--cpu", "1,3"]),
        ({"cpu": "0-1", "tid": 231}, ["--cpu", "0-1", "--tid", "231"]),
        ({"since": "+5ms", "until": "-9ms"}, ["--from", "+5ms", "--to", "-9ms"]),
        ({"since": 1798279841153668891}, ["--from", "1798279841153668891ns"]),
        ({"where": "id < 30", "comm": "sco*"}, ["--where", "id < 30", "--comm", "sco*"]),
    ],
)
def test_arguments_select_as_flags_do(arguments, flags):
    trace = tracemill.open(DISCARDED)
    times = [line["time"] for line in printed(DISCARDED, "-e", "app:begin", *flags)]
    assert 0 < len(times) < len(trace.table("app:begin"))
    assert [event.time for event in trace.events("app:begin", **arguments)] == times
    assert [row["time"] for row in trace.table("begin", **arguments).to_pylist()] == times


def test_intersect_keeps_to_the_common_time():
    times = [event.time for event in tracemill.open(SNAPSHOT, intersect=True).events()]
    assert times == [line["time"] for line in printed(SNAPSHOT, "--intersect")]
    assert len(times) < len(printed(SNAPSHOT))


def test_several_traces_are_merged():
    paths = [TRACES / "together/lttng", TRACES / "together/default-clock.data"]
    trace = tracemill.open(paths, offsets={paths[1]: "-1ms"})
    lines = printed(*paths, f"--offset={paths[1]}=-1ms")
    assert [(it.time, it.stream) for it in trace.events()] == [
        (it["time"], it["stream"]) for it in lines
    ]


@pytest.mark.parametrize("method", ["table", "batches"])
def test_other_libraries_take_a_table_as_it_is(method):
    switches = getattr(tracemill.open(KERNEL), method)("sched:sched_switch")
    expected = [as_row(line) for line in printed(KERNEL, "-e", "sched_switch")]
    for rows in (
        switches.to_pylist(),
        pyarrow.table(switches).to_pylist(),
        polars.DataFrame(switches).to_dicts(),
        switches.to_polars().to_dicts(),
        switches.to_pandas().to_dict("records"),
        duckdb.sql("from switches").to_arrow_table().to_pylist(),
    ):
        assert [{name: row[name] for name in expected[0]} for row in rows] == expected
    assert list(pandas.DataFrame.from_arrow(switches)["time"]) == [it["time"] for it in expected]


def test_a_table_is_not_copied():
    table = tracemill.open(KERNEL).table("sched_switch")
    takers = [pyarrow.table(table), table.to_polars().to_arrow(), pyarrow.table(table.to_pandas())]
    assert len({taker["time"].chunk(0).buffers()[1].address for taker in takers}) == 1


def test_separate_tables_go_back_into_one_order():
    trace = tracemill.open(DISCARDED)
    tables = {name: table.to_pylist() for name, table in trace.tables().items()}
    assert tables == {name: trace.table(name).to_pylist() for name in tables}
    rows = sorted((row["seq"], name) for name, rows in tables.items() for row in rows)
    assert rows == list(enumerate(event.name for event in trace.events()))


def test_batches_have_the_rows_of_the_table():
    trace = tracemill.open(DISCARDED)
    batches = [pyarrow.record_batch(batch) for batch in trace.batches("app:end", rows=100)]
    assert {len(batch) for batch in batches[:-1]} == {100}
    assert pyarrow.Table.from_batches(batches) == trace.table("app:end").to_pyarrow()
    assert len(empty := trace.table("app:end", tid=1)) == 0 and "id" in empty.to_pandas()


def test_gaps_are_listed_or_given_in_place_or_warned_of():
    trace, lines = tracemill.open(DISCARDED), json_lines("print", DISCARDED)
    items = list(trace.events(gaps=True))
    assert [isinstance(item, tracemill.Gap) for item in items] == ["gap" in it for it in lines]
    assert trace.gaps == [item for item in items if isinstance(item, tracemill.Gap)]
    for gap, line in zip(trace.gaps, (it for it in lines if "gap" in it), strict=True):
        assert asdict(gap).items() >= (line["gap"] | {"cpu": line["cpu"]}).items()
    spans = trace.spans(begin="app:begin", end="app:end")
    for read in (lambda: list(trace.events()), lambda: trace.table("app:end"), spans.to_pylist):
        with pytest.warns(tracemill.GapWarning, match="in 5 gaps") as caught:
            read()
        assert caught[0].filename == __file__


def test_the_spans_are_those_of_the_command():
    spans = tracemill.open(SNAPSHOT).spans(begin="app:begin", end="app:end", name="name", key="id")
    flags = ["--begin", "app:begin", "--end", "app:end", "--name", "name", "--key", "id"]
    lines = json_lines("spans", SNAPSHOT, *flags)
    for span, line in zip(spans, lines, strict=True):
        assert asdict(span).items() >= line.items()
    assert polars.DataFrame(spans)["duration"].to_list() == [line["duration"] for line in lines]
    calls = tracemill.open(KERNEL).spans("syscall")
    assert len(list(calls)) == len(json_lines("spans", KERNEL, "--kind", "syscall"))


def test_the_verdict_is_that_of_the_command(recorded):
    verdict, done = tracemill.open(recorded).check(), command("check", "--json", recorded)
    assert dict(verdict) == json.loads(done.stdout)
    assert verdict.whole == bool(verdict) == (done.returncode == 0)
    assert str(verdict) == command("check", recorded).stdout.rstrip()


def test_damage_is_warned_of_after_all_that_is_readable(tmp_path):
    folder = write_counter(tmp_path / "in", 1000)
    (folder / "stream0").write_bytes((folder / "stream0").read_bytes()[: 44 + 20 * 100 + 7])
    with pytest.warns(tracemill.DamageWarning, match="stream0: at offset"):
        assert len(tracemill.open(folder).table("tick")) == 100


def test_an_exception_names_its_cause():
    with pytest.raises(FileNotFoundError, match="nowhere"):
        tracemill.open([KERNEL, "nowhere"])
    with pytest.raises(tracemill.OpenError, match=r"test_trace\.py.*Pass a trace\.dat"):
        tracemill.open(__file__)
    trace = tracemill.open(KERNEL)
    for call, message in [
        (lambda: trace.events("sched_swich"), "^event: .*sched_switch"),
        (lambda: trace.table("sched:*"), "^event: a table is of one event"),
        (lambda: trace.table(["sched:sched_switch", "ftrace:print"]), "^event: a table is of one"),
        (lambda: trace.batches("sched_switch", where="nope == 1"), "^where: .*nope"),
        (lambda: trace.events(since="soon"), "^since: "),
        (lambda: trace.events(since=-1), "^since: -1 is out of range"),
        (lambda: trace.events(tid=[]), "^tid: the list is empty"),
        (lambda: trace.check(cpu="x"), "^cpu: "),
        (lambda: trace.spans("syscal"), "^kind: .*syscall"),
        (lambda: trace.spans(begin="a"), "^begin and end"),
    ]:
        with pytest.raises(tracemill.SelectionError, match=message):
            call()
    for arguments, message in [({"since": 1.5}, "since takes whole"), ({"pid": 1}, "'pid'")]:
        with pytest.raises(TypeError, match=message):
            trace.events(**arguments)


def test_threads_share_a_trace():
    trace = tracemill.open(SAMPLES)
    with ThreadPoolExecutor(4) as pool:
        tables = list(pool.map(lambda _: trace.table("cpu-clock").to_pylist(), range(8)))
    assert tables[0] and tables == tables[:1] * 8


def test_python_runs_while_a_call_waits(tmp_path):
    """The call can only end if another thread gets the interpreter to feed its pipe."""
    os.mkfifo(pipe := tmp_path / "pipe")

    def feed():
        with open(pipe, "wb", buffering=0) as out, open(KERNEL, "rb") as trace:
            while some := trace.read(512):
                out.write(some)

    threading.Thread(target=feed, daemon=True).start()
    assert len(list(tracemill.open(pipe).events())) == len(printed(KERNEL))


def test_ctrl_c_ends_a_call_that_would_never_return(tmp_path):
    os.mkfifo(pipe := tmp_path / "pipe")
    script = f"""if True:
        import signal, tracemill
        signal.signal(signal.SIGINT, signal.default_int_handler)
        tracemill.open({str(pipe)!r})
    """
    child = subprocess.Popen([sys.executable, "-c", script], stderr=subprocess.PIPE, text=True)
    # This returns once the native part has the other end.
    with open(pipe, "wb"):
        child.send_signal(signal.SIGINT)
        assert "KeyboardInterrupt" in child.communicate(timeout=120)[1]


def test_a_reading_that_is_dropped_stops(tmp_path):
    folder = write_counter(tmp_path / "in", 100_000)
    script = f"""if True:
        import os, time, tracemill
        trace = tracemill.open({str(folder)!r})
        readings = [trace.events(), iter(trace.batches("tick", rows=10))]
        assert all(map(next, readings)) and len(os.listdir("/proc/self/task")) > 2
        del readings
        while len(os.listdir("/proc/self/task")) > 1:
            time.sleep(0.01)
    """
    subprocess.run([sys.executable, "-c", script], check=True, timeout=120)
