"""`tracemill.babeltrace`, held against the command."""

import shutil

import pytest
from support import DISCARDED, KERNEL, SNAPSHOT, command, printed, rounded, write_nested

import tracemill
from tracemill import babeltrace


def collection(path, **options):
    traces = babeltrace.TraceCollection(**options)
    assert traces.add_trace(str(path), "ctf") is not None
    return traces


def test_events_have_plain_values_and_an_enumeration_is_its_label():
    for event, line in zip(collection(SNAPSHOT).events, printed(SNAPSHOT), strict=True):
        expected = line["fields"] | line["context"]
        if "phase" in expected:
            expected["phase"] = ["IDLE", "BUSY", "BUSY", None][expected["phase"]]
        assert (event.name, event.timestamp) == (line["event"], line["time"])
        assert rounded(dict(event)).items() >= rounded(expected).items()
        assert event["timestamp_begin"] <= event.cycles <= event["timestamp_end"]


def test_intersect_mode_keeps_what_babeltrace_keeps():
    text = command("babeltrace2", "--stream-intersection", "--clock-seconds", SNAPSHOT).stdout
    times = [int(line[1 : line.index("]")].replace(".", "")) for line in text.splitlines()]
    traces = collection(SNAPSHOT, intersect_mode=True)
    assert [event.timestamp for event in traces.events] == times
    assert (traces.timestamp_begin, traces.timestamp_end) == (times[0], times[-1])
    assert 0 < len(times) < len(printed(SNAPSHOT))


def test_a_range_has_both_its_ends():
    times = [line["time"] for line in printed(DISCARDED)][100:200]
    events = collection(DISCARDED).events_timestamps(times[0], times[-1])
    assert [event.timestamp for event in events] == times


def test_scopes_and_variants(tmp_path):
    event, scope = next(collection(DISCARDED).events), babeltrace.CTFScope
    assert event.field_list_with_scope(scope.EVENT_FIELDS) == ["name", "id"]
    assert event.field_with_scope("procname", scope.STREAM_EVENT_CONTEXT) == "scopes"
    assert event.field_with_scope("cpu_id", scope.STREAM_PACKET_CONTEXT) == 1
    assert event.field_with_scope("cpu_id", scope.EVENT_FIELDS) is event.get("nope") is None
    nested = collection(write_nested(tmp_path / "in")).events
    assert [event["choice"] for event in nested] == [-7, "caf\ufffd", {}]


def test_traces_are_added_from_below_a_folder_and_removed(tmp_path):
    for trace in (SNAPSHOT, DISCARDED):
        shutil.copytree(trace, tmp_path / "ust" / trace.name)
    traces = babeltrace.TraceCollection()
    handles = traces.add_traces_recursive(str(tmp_path), "ctf")
    assert {event.handle for event in traces.events} == set(handles.values())
    handle = handles[str(tmp_path / "ust" / DISCARDED.name)]
    assert {it.name for it in handle.events} == {"app:begin", "app:end", "app:sample"}
    assert handle.timestamp_begin <= printed(DISCARDED)[0]["time"] <= handle.timestamp_end
    traces.remove_trace(handle)
    assert len(list(traces.events)) == len(printed(SNAPSHOT))


def test_loss_and_refusal_are_warned_of():
    with pytest.warns(tracemill.GapWarning, match="5 gaps"):
        list(collection(DISCARDED).events)
    with pytest.warns(tracemill.TraceWarning, match="nowhere"):
        assert babeltrace.TraceCollection().add_trace("nowhere", "ctf") is None


def test_it_reads_a_trace_dat_too():
    assert [(it.timestamp, it["cpu_id"]) for it in collection(KERNEL).events] == [
        (it["time"], it["cpu"]) for it in printed(KERNEL)
    ]
