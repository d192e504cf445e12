"""The Perfetto export, decoded with Perfetto's own definitions and held against `print` and `spans`."""

import random
from collections import Counter, defaultdict
from itertools import pairwise
from types import SimpleNamespace

import pytest
from perfetto.protos.perfetto.trace.perfetto_trace_pb2 import Trace, TracePacket, TrackEvent
from traces import RECORDED, SCOPES, Script, export, lines

UNKNOWN = "[unknown]"


def value(note):
    if note.dict_entries:
        return arguments(note.dict_entries)
    if note.array_values:
        return list(map(value, note.array_values))
    return getattr(note, note.WhichOneof("value"))


def arguments(notes):
    return {note.name: value(note) for note in notes}


class Decoded:
    """Reads packets as Perfetto does: by time, and those of one time in the file's order."""

    def __init__(self, trace, *flags):
        data = export("perfetto", trace, *flags)
        message = Trace.FromString(data)
        message.DiscardUnknownFields()
        assert message.ByteSize() == len(data), "a field is not Perfetto's"
        self.tracks, self.samples, self.switches, self.wakings = {}, [], defaultdict(list), []
        self.slices, self.instants, self.counters = [], [], defaultdict(list)
        tables, events = {}, []
        for packet in message.packet:
            sequence = packet.trusted_packet_sequence_id
            assert sequence
            if packet.sequence_flags & TracePacket.SEQ_INCREMENTAL_STATE_CLEARED:
                tables[sequence] = packet
            match packet.WhichOneof("data"):
                case "track_descriptor":
                    track = packet.track_descriptor
                    assert track.parent_uuid == 0 or track.parent_uuid in self.tracks
                    self.tracks[track.uuid] = track
                case "track_event":
                    assert packet.track_event.track_uuid in self.tracks
                    events.append((packet.timestamp, packet.track_event))
                case "perf_sample":
                    self.take_sample(packet, tables[sequence])
                case "ftrace_events":
                    self.take_bundle(packet.ftrace_events)
        self.take_events(sorted(events, key=lambda event: event[0]))

    def take_sample(self, packet, head):
        data, sample = head.interned_data, packet.perf_sample
        names = {name.iid: name.str.decode() for name in data.function_names}
        frames = {frame.iid: frame for frame in data.frames}
        assert {it.mapping_id for it in data.frames} <= {it.iid for it in data.mappings}
        (ids,) = (stack.frame_ids for stack in data.callstacks if stack.iid == sample.callstack_iid)
        event = head.trace_packet_defaults.perf_sample_defaults.timebase.name
        stack = [names[frames[frame].function_name_id] for frame in ids]
        self.samples.append((packet.timestamp, event, sample.tid, stack))

    def take_bundle(self, bundle):
        for event in bundle.event:
            if event.HasField("sched_switch"):
                self.switches[bundle.cpu].append((event.timestamp, event.sched_switch))
            else:
                self.wakings.append((event.timestamp, event.sched_waking.pid))

    def take_events(self, events):
        stacks = defaultdict(list)
        for time, event in events:
            track, stack = self.tracks[event.track_uuid], stacks[event.track_uuid]
            assert track.HasField("counter") == (event.type == TrackEvent.TYPE_COUNTER)
            if event.type == TrackEvent.TYPE_COUNTER:
                number = getattr(event, event.WhichOneof("counter_value_field"))
                self.counters[track.name].append((time, number))
            elif event.type == TrackEvent.TYPE_SLICE_END:
                stack.pop().end = time
            else:
                parent = self.tracks.get(track.parent_uuid)
                shown = SimpleNamespace(
                    name=event.name,
                    kind="".join(event.categories),
                    begin=time,
                    end=None,
                    depth=len(stack),
                    track=track.name,
                    tid=parent.thread.tid if parent and parent.HasField("thread") else None,
                    args=arguments(event.debug_annotations),
                )
                if event.type == TrackEvent.TYPE_INSTANT:
                    self.instants.append(shown)
                else:
                    self.slices.append(shown)
                    stack.append(shown)

    def runs(self, cpu):
        """Each task that has had the CPU for some time, as its name and its times."""
        switches = sorted(self.switches[cpu], key=lambda switch: switch[0])
        assert all(a.next_pid == b.prev_pid for (_, a), (_, b) in pairwise(switches))
        return [(it.next_comm, at, end) for (at, it), (end, _) in pairwise(switches) if at < end]


def check_spans(trace, *flags):
    decoded, spans = Decoded(trace, *flags), lines("spans", trace, *flags)
    complete = [span for span in spans if span["status"] == "complete"]
    ended = [it for it in decoded.slices if it.kind != "gap" and it.end is not None]
    assert complete
    assert Counter((it.kind, it.name, it.begin, it.end) for it in ended) == Counter(
        (span["kind"], span["name"] or span["kind"], span["begin"], span["end"])
        for span in complete
    )
    unpaired = [it for it in decoded.slices + decoded.instants if "status" in it.args]
    assert all(it.end is None for it in unpaired)
    assert Counter((it.args["status"], it.begin) for it in unpaired) == Counter(
        (span["status"], span["begin"] or span["end"])
        for span in spans
        if span["status"] != "complete"
    )
    return ended, complete


@pytest.mark.parametrize(
    "name, flags",
    [
        ("spans-6.12.dat", []),
        ("spans-6.12.dat", ["--comm", "dd"]),
        ("graph-7.3.dat", []),
        ("lttng-snapshot", SCOPES),
        ("lttng-snapshot", [*SCOPES, "--intersect"]),
        ("lttng-discarded", [*SCOPES, "--key", "id", "--unique-keys"]),
        ("perf-tracepoints.data", ["--begin", "hrtimer_start", "--end", "sched_switch"]),
    ],
)
def test_complete_spans_are_slices_and_no_others_have_a_length(name, flags):
    check_spans(RECORDED / name, *flags)


def test_slices_nest_as_their_spans_do_when_times_are_equal(tmp_path):
    dice, script, stacks, time = random.Random(1), Script(), {1: [], 2: []}, 1
    for number in range(6000):
        tid, time = dice.choice([1, 2]), time + (dice.random() < 0.2)
        stack = stacks[tid]
        if len(stack) < dice.randint(1, 5):
            stack.append(f"n{number}")
            script.event(time, "app:begin", task=(tid, "app"), name=stack[-1])
        else:
            script.event(time, "app:end", task=(tid, "app"), name=stack.pop())
    slices, spans = check_spans(script.write(tmp_path), *SCOPES)
    assert {it.name: (it.tid, it.depth, it.args["end"]["name"]) for it in slices} == {
        span["name"]: (span["tid"], span["depth"], span["name"]) for span in spans
    }


@pytest.mark.parametrize("name", ["spans-6.12.dat", "perf-tracepoints.data"])
def test_switches_and_wakings_are_on_their_cpus(name):
    decoded, events = Decoded(RECORDED / name), lines("print", RECORDED / name)
    named = defaultdict(list)
    for event in events:
        named[event.get("event", "").removeprefix("sched:")].append(event)

    expected = [(it["cpu"], it["time"], it["fields"]["next_pid"]) for it in named["sched_switch"]]
    assert expected
    assert sorted(expected) == sorted(
        (cpu, time, switch.next_pid)
        for cpu, switches in decoded.switches.items()
        for time, switch in switches
        if UNKNOWN not in (switch.prev_comm, switch.next_comm)
    )
    assert sorted(decoded.wakings) == [
        (it["time"], it["fields"]["pid"]) for it in named["sched_waking"]
    ]
    assert sum(len(decoded.runs(cpu)) for cpu in decoded.switches) > 0


def test_no_task_runs_through_a_gap_or_through_what_is_not_selected(tmp_path):
    script = Script()

    def switch(time, previous, following):
        fields = {}
        for side, tid in [("prev", previous), ("next", following)]:
            fields |= {f"{side}_comm": f"t{tid}", f"{side}_tid": tid, f"{side}_prio": 20}
        script.event(time, "sched_switch", task=(previous, f"t{previous}"), prev_state=1, **fields)

    switch(10, 1, 2)
    switch(20, 2, 3)
    script.lose(7, 25, 40)
    for time, previous, following in [(50, 3, 1), (60, 1, 2), (70, 2, 3), (80, 3, 1), (90, 1, 2)]:
        switch(time, previous, following)
    decoded = Decoded(script.write(tmp_path))
    assert decoded.runs(0)[:4] == [
        ("t2", 10, 20),
        ("t3", 20, 25),
        (UNKNOWN, 25, 50),
        ("t1", 50, 60),
    ]
    assert decoded.switches[0][0][1].next_prio == 120
    (gap,) = decoded.slices
    assert (gap.name, gap.track, gap.begin, gap.end) == ("gap: 7 events dropped", "CPU 0", 25, 40)
    assert Decoded(tmp_path, "--tid", "1").runs(0)[-4:] == [
        ("t1", 50, 60),
        ("t2", 60, 70),
        (UNKNOWN, 70, 80),
        ("t1", 80, 90),
    ]


@pytest.mark.parametrize("name", ["lttng-snapshot", "lttng-discarded"])
def test_every_gap_is_a_slice_whatever_is_selected(name):
    flags = ["--event", "app:end"]
    gaps = [it for it in lines("print", RECORDED / name, *flags) if "gap" in it]
    shown = Decoded(RECORDED / name, *flags).slices
    assert gaps
    assert Counter((f"CPU {it['cpu']}", it["gap"]["cause"], it["gap"]["count"]) for it in gaps) == (
        Counter(
            (it.track, it.args["cause"], it.args.get("count"))
            for it in shown
            if it.args["cause"] != "uncovered"
        )
    )


@pytest.mark.parametrize("name", ["perf-callchains.data", "perf-group.data", "builtin-6.12.dat"])
def test_samples_have_their_stacks(name):
    flags = ["--kallsyms", RECORDED / "perf-kallsyms"] if name.startswith("perf") else []
    decoded = Decoded(RECORDED / name, *flags)
    samples = [it for it in lines("print", RECORDED / name, *flags) if "stack" in it]
    shown = {sample[:3]: sample[3] for sample in decoded.samples}
    assert len(decoded.samples) == len(samples) > 0
    periods = Counter()
    for sample in samples:
        stack = shown[sample["time"], sample["event"], sample["tid"]]
        for frame, function in zip(sample["stack"], reversed(stack), strict=True):
            assert frame["symbol"] in (function, None)
        periods[sample["event"]] += sample["fields"].get("period", 0)
    for event, total in (+periods).items():
        assert decoded.counters[f"{event}, sampled so far"][-1][1] == total


def test_a_task_has_its_last_name():
    tracks = Decoded(RECORDED / "spans-6.12.dat").tracks.values()
    assert "guest" in {it.process.process_name for it in tracks} & {
        it.thread.thread_name for it in tracks
    }


def test_other_events_are_instants_with_their_fields():
    trace, flags = RECORDED / "perf-tracepoints.data", ["--event", "timer,sched_process_exec"]
    events, instants = lines("print", trace, *flags), Decoded(trace, *flags).instants
    assert len(events) > 10
    for event, shown in zip(events, instants, strict=True):
        assert (shown.name, shown.begin) == (event["event"], event["time"])
        assert shown.tid == (event["tid"] or None)
        extra = {"common_cpu": event["cpu"], "common_message": event["message"]}
        assert shown.args == event["fields"] | extra


def test_a_context_that_no_track_shows_is_an_argument(tmp_path):
    script = Script()
    script.event(1, "work", task=(7, "login"), size=3)
    metadata = script.write(tmp_path) / "metadata"
    metadata.write_text(metadata.read_text().replace("procname", "request"))
    (shown,) = Decoded(tmp_path).instants
    assert shown.args == {"size": 3, "common_cpu": 0, "context": {"request": "login"}}


def test_counters_and_recorded_chains_of_ctf(tmp_path):
    script = Script()
    script.event(1, "ftrace:print", buf="C|1|queue|-3\n")
    script.event(2, "ftrace:print", buf="C|1|queue|0.5\n")
    script.event(3, "power_cpu_frequency", state=800_000, cpu_id=0)
    script.event(4, "ftrace:print", buf="C|1|no number")
    script.event(20_000_001, "call", callstack_user=[0x20, 0x10, 2**64 - 1])
    decoded = Decoded(script.write(tmp_path))
    assert decoded.counters == {
        "queue": [(1, -3), (2, 0.5)],
        "frequency (kHz)": [(3, 800_000)],
        "Events a second": [(1, 200)],
    }
    assert [instant.begin for instant in decoded.instants] == [3, 4, 20_000_001]
    assert decoded.samples == [(20_000_001, "call", 1, ["0x10", "0x20"])]
    assert export("folded", tmp_path) == b"app;0x10;0x20 1\n"
