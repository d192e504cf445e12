"""Answers the native part with bt2's objects."""

from collections import Counter
from typing import Any

from .._native import Collection, _ClockSnapshotConst
from . import field, message
from .metadata import (
    ClockClassOffset,
    EventClassLogLevel,
    _ClockClassConst,
    _EventClassConst,
    _PacketConst,
    _StreamClassConst,
    _StreamConst,
    _TraceConst,
)

_Snapshot = _ClockSnapshotConst | None

_MESSAGES = {
    "stream_beginning": message._StreamBeginningMessageConst,
    "stream_end": message._StreamEndMessageConst,
    "packet_beginning": message._PacketBeginningMessageConst,
    "packet_end": message._PacketEndMessageConst,
}


def _stream_class(trace: _TraceConst, id: int, clock: dict[str, Any] | None) -> _StreamClassConst:
    if id not in trace.cls:
        clock_class = None
        if clock:
            offset = ClockClassOffset(clock.pop("offset_seconds"), clock.pop("offset_cycles"))
            clock_class = _ClockClassConst(**clock, offset=offset)
        trace.cls._members[id] = _StreamClassConst(id, clock_class)
    return trace.cls[id]


class Host:
    wrapper = staticmethod(field.wrapper)

    def __init__(self, opened: Collection) -> None:
        traces = [_TraceConst(it["name"], it["uid"], it["environment"]) for it in opened.traces()]
        self._streams: list[_StreamConst] = []
        self._classes: list[_EventClassConst] = []
        nameless = Counter[int]()
        for facts in opened.streams():
            trace, id = traces[facts["trace"]], facts["id"]
            if id is None:
                id = nameless[facts["trace"]]
                nameless[facts["trace"]] += 1
            cls = _stream_class(trace, facts["class_id"], facts["clock"])
            self._streams.append(_StreamConst(id, facts["name"], cls, trace))
            trace._members.setdefault(id, self._streams[-1])
        for facts in opened.event_classes():
            cls = _stream_class(traces[facts.pop("trace")], facts.pop("stream_class_id"), None)
            if facts["log_level"] is not None:
                facts["log_level"] = EventClassLogLevel(facts["log_level"])
            self._classes.append(_EventClassConst(**facts, stream_class=cls))
            cls._members[facts["id"]] = self._classes[-1]

    def lane(self, index: int) -> tuple[_StreamConst, _ClockClassConst | None]:
        return self._streams[index], self._streams[index].cls.default_clock_class

    def event_class(self, index: int) -> _EventClassConst:
        return self._classes[index]

    def packet(
        self, stream: _StreamConst, context: field._StructureFieldConst | None, _: object
    ) -> _PacketConst:
        return _PacketConst(stream, context)

    def task(self, cpu: int | None, tid: int | None, comm: str | None) -> object:
        """The common context of an event that is not CTF's, by LTTng's names."""
        members = [
            ("cpu_id", field._UnsignedIntegerFieldConst, cpu),
            ("tid", field._SignedIntegerFieldConst, tid),
            ("procname", field._StringFieldConst, comm),
        ]
        known = {name: cls(value) for name, cls, value in members if value is not None}
        return field._StructureFieldConst(known)

    def message(self, name: str, subject: Any, at: _Snapshot) -> object:
        return _MESSAGES[name](subject, at)

    def discarded(
        self,
        stream: _StreamConst,
        are_packets: bool,
        count: int | None,
        begin: _Snapshot,
        end: _Snapshot,
    ) -> object:
        if are_packets:
            return message._DiscardedPacketsMessageConst(stream, count, begin, end)
        return message._DiscardedEventsMessageConst(stream, count, begin, end)
