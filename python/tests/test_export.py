"""`export --to parquet` and `--to arrow`, as other programs read them."""

import resource
import struct

import duckdb
import pandas
import polars
import pyarrow.ipc
import pyarrow.parquet
import pytest
from support import (
    DISCARDED,
    KERNEL,
    SAMPLES,
    SNAPSHOT,
    as_row,
    command,
    json_lines,
    printed,
    rounded,
    write_counter,
    write_ctf,
    write_nested,
)


def with_duckdb(path):
    return duckdb.read_parquet(str(path)).to_arrow_table().to_pylist()


def with_pandas(read):
    return lambda path: pyarrow.table(read(path, dtype_backend="pyarrow")).to_pylist()


READERS = [
    pytest.param("parquet", with_duckdb, id="duckdb"),
    pytest.param("parquet", lambda path: polars.read_parquet(path).to_dicts(), id="polars"),
    pytest.param("parquet", with_pandas(pandas.read_parquet), id="pandas"),
    pytest.param("arrow", lambda path: polars.read_ipc(path).to_dicts(), id="polars-arrow"),
    pytest.param("arrow", with_pandas(pandas.read_feather), id="pandas-arrow"),
    pytest.param(
        "arrow",
        lambda path: (
            duckdb.from_arrow(pyarrow.ipc.open_file(path).read_all()).to_arrow_table().to_pylist()
        ),
        id="duckdb-arrow",
    ),
]


def export(folder, *words, to="parquet", **options):
    done = command("export", *words, "--to", to, "-o", folder / "out", **options)
    assert (done.returncode, done.stderr) == (0, "")
    return {path.stem: path for path in (folder / "out").iterdir()}


def events_in(files, read=with_duckdb):
    stems = files.keys() - {"gaps", "spans"}
    return sorted(
        ((row, it) for it in stems for row in read(files[it])), key=lambda it: it[0]["seq"]
    )


@pytest.mark.parametrize(("to", "read"), READERS)
def test_the_tables_in_order_are_the_printed_events(tmp_path, recorded, to, read):
    lines, rows = printed(recorded), events_in(export(tmp_path, recorded, to=to), read)
    assert [row.pop("seq") for row, _ in rows] == list(range(len(lines)))
    for (row, stem), line in zip(rows, lines, strict=True):
        if "stack" in line:
            del row["stack"]
        elif stem.startswith("ftrace."):
            assert row.pop("message") == line["message"]
        row = {name: value for name, value in row.items() if not name.startswith("common_")}
        # A string that the trace lacks is its address: a number in JSON, and text in a table.
        expected = {
            name: hex(value) if isinstance(value, int) and isinstance(row[name], str) else value
            for name, value in as_row(line).items()
        }
        assert (stem, rounded(row)) == (line["event"].replace(":", "."), rounded(expected))


@pytest.mark.parametrize(("to", "read"), READERS)
def test_lists_structures_and_variants_keep_their_shape(tmp_path, to, read):
    rows = read(export(tmp_path, write_nested(tmp_path / "in"), to=to)["nested"])
    absent = {"number": None, "text": None, "nothing": None}
    assert [row["choice"] for row in rows] == [
        absent | {"number": -7},
        absent | {"text": "caf\ufffd"},
        absent | {"nothing": True},
    ]
    assert [row["points"] for row in rows] == [[{"x": 5, "pair": [-1, 2]}], [], []]
    assert [(row["time"], row["field_time"], row["field_TID"]) for row in rows] == [
        (10, "a", 1),
        (20, "b", 2),
        (30, "", 3),
    ]


def test_columns_have_the_types_of_their_fields(tmp_path):
    schema = pyarrow.parquet.read_schema(export(tmp_path, DISCARDED)["app.sample"])
    types = [str(schema.field(name).type) for name in ("time", "mask", "port", "tiny", "text")]
    assert types == ["int64", "uint32", "int16", "float", "string"]
    assert schema.metadata[b"tracemill.event"] == b"app:sample"


def test_the_kernels_common_fields_are_columns(tmp_path):
    rows = with_duckdb(export(tmp_path, KERNEL)["sched.sched_switch"])
    count = rows[0]["common_preempt_count"]
    flags = ["--event", "sched_switch", "--where", f"common_preempt_count == {count}"]
    times = [row["time"] for row in rows if row["common_preempt_count"] == count]
    assert count > 0 and times == [line["time"] for line in printed(KERNEL, *flags)]


def test_a_stack_is_a_list_of_frames(tmp_path):
    flags = ["--kallsyms", SAMPLES.with_name("perf-kallsyms")]
    rows = with_duckdb(export(tmp_path, SAMPLES, *flags)["cpu-clock"])
    absent = {"offset": None, "file": None, "line": None, "inlined": False, "unresolved": None}
    stacks = [[absent | frame for frame in line["stack"]] for line in printed(SAMPLES, *flags)]
    assert [row["stack"] for row in rows] == stacks
    assert any(frame["symbol"] for stack in stacks for frame in stack)


@pytest.mark.parametrize("trace", [DISCARDED, SNAPSHOT])
def test_gaps_keep_their_place(tmp_path, trace):
    expected, seq = [], 0
    for line in json_lines("print", trace):
        if "gap" in line:
            place = {"seq": seq, "cpu": line["cpu"], "stream": line["stream"], "packets": None}
            expected.append(place | line["gap"])
        seq += "gap" not in line
    assert expected
    assert with_duckdb(export(tmp_path, trace, "--event", "app:end")["gaps"]) == expected


@pytest.mark.parametrize(
    "words", [[KERNEL], [SNAPSHOT, "--begin", "app:begin", "--end", "app:end", "--name", "name"]]
)
def test_the_spans_are_those_of_the_command(tmp_path, words):
    rows = with_duckdb(export(tmp_path, *words)["spans"])
    lines = json_lines("spans", *words)
    assert {line["status"] for line in lines} > {"complete"}
    assert rows == [{name: line.get(name) for name in rows[0]} for line in lines]
    assert ("begin_fields" in rows[0]) == ("--begin" in words)


def test_to_is_also_the_latest_time(tmp_path):
    flags = ["--cpu", "1,2", "--comm", "scopes", "--from", "+5ms", "--to", "+20ms"]
    times = [row["time"] for row, _ in events_in(export(tmp_path, DISCARDED, *flags))]
    assert times == [line["time"] for line in printed(DISCARDED, *flags)]
    assert 0 < len(times) < 1000


def test_types_of_one_name_share_a_table(tmp_path):
    first = ([("e", "u32 a; string b;")], [(1, 0, struct.pack("<I", 2**32 - 1) + b"x\0")])
    second = ([("e", "u8 b; i16 a;")], [(2, 0, struct.pack("<Bh", 9, -1))])
    rows = with_duckdb(export(tmp_path, write_ctf(tmp_path / "in", first, second))["e"])
    assert [(row["a"], row["b"], row["b_2"]) for row in rows] == [
        (2**32 - 1, "x", None),
        (-1, None, 9),
    ]


def test_no_event_takes_the_file_of_another(tmp_path):
    classes = [(name, "u8 n;") for name in ("gaps", "../up", "a:b", "a.b", "A.B")]
    events = [(index, index, b"\0") for index in range(len(classes))]
    files = export(tmp_path, write_ctf(tmp_path / "in", (classes, events)))
    assert files.keys() == {"gaps", "spans", "gaps_2", "event.._up", "A.B", "a.b_2", "a.b_3"}


def test_tables_that_wait_on_disk_lose_nothing_and_need_few_descriptors(tmp_path):
    classes, count = [(f"e{index}", "u32 n; string text;") for index in range(200)], 20_000
    events = [(n, n % 200, struct.pack("<I", n) + b"%4000d\0" % n) for n in range(count)]
    trace = write_ctf(tmp_path / "in", (classes, events))
    export(tmp_path, trace, preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_NOFILE, (32, 32)))
    rows = duckdb.sql(f"select n, seq, text::int from '{tmp_path}/out/e*.parquet' order by seq")
    assert rows.fetchall() == [(n, n, n) for n in range(count)]


def test_threads_change_no_byte(tmp_path):
    trace, copies = write_counter(tmp_path / "in", 260_000), []
    for threads in (1, 4):
        (tmp_path / str(threads)).mkdir()
        copies.append(export(tmp_path / str(threads), trace, f"-j{threads}")["tick"])
    assert copies[0].read_bytes() == copies[1].read_bytes()
    assert pyarrow.parquet.read_metadata(copies[0]).num_row_groups == 3
    assert polars.read_parquet(copies[0])["n"].to_list() == list(range(260_000))


def test_a_cut_trace_gives_what_it_has(tmp_path):
    trace = write_counter(tmp_path / "in", 1000)
    (trace / "stream0").write_bytes((trace / "stream0").read_bytes()[: 44 + 20 * 100 + 7])
    done = command("export", trace, "--to", "parquet", "-o", tmp_path / "out")
    assert done.returncode == 1 and "stream0" in done.stderr
    assert len(with_duckdb(tmp_path / "out/tick.parquet")) == 100
    assert [row["cause"] for row in with_duckdb(tmp_path / "out/gaps.parquet")] == ["cut_off"]


def test_a_failed_run_leaves_nothing_and_replaces_nothing(tmp_path):
    def limit_size():
        resource.setrlimit(resource.RLIMIT_FSIZE, (4096, 4096))

    words = ["export", DISCARDED, "--to", "arrow", "-o", tmp_path / "out"]
    # Python ignores the signal of a file that is too large, and so then does the command.
    done = command(*words, preexec_fn=limit_size, restore_signals=False)
    assert done.returncode == 2 and "cannot be written" in done.stderr
    assert list(tmp_path.iterdir()) == []
    (tmp_path / "out").mkdir()
    (tmp_path / "out/mine").touch()
    assert command(*words).returncode == 2
    assert [path.name for path in tmp_path.rglob("*")] == ["out", "mine"]
