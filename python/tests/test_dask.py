"""`tracemill.dask`, held against one process."""

import os
import re
import signal
import struct
from pathlib import Path

import distributed
import pandas
import pytest
from pandas.testing import assert_frame_equal
from support import (
    DISCARDED,
    KERNEL,
    SNAPSHOT,
    TRACEPOINTS,
    TRACES,
    write_counter,
    write_ctf,
)

import tracemill
import tracemill.dask


def in_one_process(paths, event, intersect=False, **selection):
    tables = [tracemill.open(path, intersect).table(event, **selection) for path in paths]
    return pandas.concat([table.to_pandas() for table in tables], ignore_index=True)


def computed(frame):
    return frame.compute(scheduler="sync").reset_index(drop=True)


def write_turns(folder):
    """Only a rare switch in one channel says who runs, and only a rare exec what that is called."""
    classes = [
        ("sched_switch", "string prev_comm; i32 prev_tid; string next_comm; i32 next_tid;"),
        ("sched_process_exec", "string filename; i32 tid;"),
    ]
    scheduler = []
    for turn in range(8):
        tasks = [struct.pack("<i", 100 + it % 2) for it in (turn, turn + 1)]
        scheduler.append((5000 * turn + 1, 0, b"old\0" + tasks[0] + b"new\0" + tasks[1]))
        scheduler.append((5000 * turn + 2, 1, b"/bin/p%d\0" % turn + tasks[1]))
    work = [(5 + 10 * n, 0, struct.pack("<Q", n)) for n in range(4000)]
    return write_ctf(folder, (classes, scheduler), ([("work", "u64 n;")], work), per_packet=2)


@pytest.mark.parametrize(
    ("paths", "event", "options"),
    [
        ([KERNEL], "sys_enter_mmap", {}),
        ([KERNEL, TRACES / "builtin-7.3.dat"], "sched_switch", {}),
        ([KERNEL], "sys_enter_close", {"comm": "*sh", "since": "+10ms"}),
        ([TRACEPOINTS], "sched_switch", {}),
        ([DISCARDED, SNAPSHOT], "app:sample", {"where": "negative < -3"}),
        ([SNAPSHOT], "app:end", {"intersect": True}),
        ([DISCARDED], "app:end", {"since": "+7ms", "until": "-7ms"}),
    ],
)
def test_the_parts_make_the_table(paths, event, options):
    frame = tracemill.dask.read(paths, event=event, blocksize=2000, **options)
    expected = in_one_process(paths, event, **options)
    assert frame.npartitions > 3 and len(expected) > 0
    assert_frame_equal(computed(frame), expected)


def test_tasks_and_their_names_are_known_at_every_edge(tmp_path):
    trace = write_turns(tmp_path / "in")
    frame = tracemill.dask.read(trace, event="work", blocksize=4000)
    assert frame.npartitions > 24
    assert list(computed(frame)["comm"]) == [f"p{n // 500}" for n in range(4000)]


def test_a_trace_whose_clock_steps_back_is_not_cut(tmp_path):
    times = [*range(1000, 2000), *range(1100, 1200), *range(2000, 3000)]
    trace = write_ctf(tmp_path / "in", ([("tick", "u8 n;")], [(it, 0, b"1") for it in times]))
    with pytest.raises(tracemill.SelectionError, match="^blocksize: the clock steps back"):
        computed(tracemill.dask.read(trace, event="tick", blocksize=8000))


def test_a_trace_that_lacks_the_event_is_left_out_and_a_column_names_the_others():
    frame = tracemill.dask.read([SNAPSHOT, KERNEL, DISCARDED], "app:end", path_column="path")
    assert list(computed(frame)["path"].unique()) == [str(SNAPSHOT), str(DISCARDED)]
    with pytest.raises(tracemill.SelectionError, match="app:end"):
        tracemill.dask.read([SNAPSHOT, KERNEL], "app:ends")


def test_gaps_come_too():
    gaps = computed(tracemill.dask.gaps([DISCARDED, KERNEL]))
    assert list(gaps["count"]) == [gap.count for gap in tracemill.open(DISCARDED).gaps]


def test_a_worker_reads_only_its_part(tmp_path):
    def bytes_read():
        return int(re.search(r"rchar: (\d+)", Path("/proc/self/io").read_text())[1])

    trace = write_counter(tmp_path / "in", 800_000, per_packet=4096)
    size = (trace / "stream0").stat().st_size
    file = tracemill.dask._File(trace, tracemill._selection.chosen("tick", {}, False), {})
    extent = tracemill.dask._extent(file)
    layout = tracemill.dask._Layout(tracemill.open(trace).table("tick").to_pyarrow().schema, None)
    layout.empty()
    for task in (tracemill.dask._survey, lambda *part: tracemill.dask._rows(*part, None, layout)):
        before = bytes_read()
        task(file, extent, 5, 10)
        assert size / 10 < bytes_read() - before < size / 5


def test_a_cluster_gets_the_same_though_a_worker_is_killed(tmp_path):
    trace, mark = write_turns(tmp_path / "in"), tmp_path / "killed"

    def die_once(part):
        if len(part) and part["n"].iloc[0] > 2000:
            try:
                mark.touch(exist_ok=False)
            except FileExistsError:
                return part
            os.kill(os.getpid(), signal.SIGKILL)
        return part

    options = {"host": "127.0.0.1", "dashboard_address": None, "local_directory": tmp_path}
    with (
        distributed.LocalCluster(n_workers=2, threads_per_worker=1, **options) as cluster,
        distributed.Client(cluster) as client,
    ):
        client.wait_for_workers(2)
        before = set(client.run(os.getpid).values())
        frame = tracemill.dask.read(trace, event="work", blocksize=8000)
        result = frame.map_partitions(die_once, meta=frame._meta).compute()
        assert len(before - set(client.run(os.getpid, on_error="ignore").values())) == 1
    assert_frame_equal(result.reset_index(drop=True), in_one_process([trace], "work"))
