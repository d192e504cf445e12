"""Stands in for the reader of Babeltrace 1's bindings: `from tracemill import babeltrace`.

Values are plain Python objects, an enumeration is its label, and events can be kept.
"""

from __future__ import annotations

import datetime
import enum
import os
import sys
import warnings
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from typing import Any

from ._collection import open_collection
from ._errors import Error, TraceWarning, warn_of
from ._native import Collection, _EventMessageConst
from ._trace import Path
from .bt2.field import Labels, labels_of

__all__ = ["CTFScope", "Event", "EventDeclaration", "TraceCollection", "TraceHandle"]

# Later releases had these names in two modules.
common = reader = sys.modules[__name__]

# LTTng's names for a packet's fields, by their role.
_COUNTERS = {
    "Timestamp": "timestamp_begin",
    "EndTimestamp": "timestamp_end",
    "ContentLength": "content_size",
    "TotalLength": "packet_size",
    "SequenceNumber": "packet_seq_num",
    "DiscardedEvents": "events_discarded",
}


class CTFScope(enum.IntEnum):
    """Where a field is recorded. The two headers are not kept, and so have no fields."""

    TRACE_PACKET_HEADER = 0
    STREAM_PACKET_CONTEXT = 1
    STREAM_EVENT_HEADER = 2
    STREAM_EVENT_CONTEXT = 3
    EVENT_CONTEXT = 4
    EVENT_FIELDS = 5


@dataclass(frozen=True)
class FieldDeclaration:
    name: str
    scope: CTFScope = CTFScope.EVENT_FIELDS


@dataclass(frozen=True)
class EventDeclaration:
    """A class of events."""

    name: str | None
    id: int
    fields: tuple[FieldDeclaration, ...] = ()


class TraceHandle:
    """One trace of a collection."""

    def __init__(self, id: int, path: str) -> None:
        self.id, self.path = id, path
        self._opened = open_collection([path], False, None, None)

    @property
    def timestamp_begin(self) -> int | None:
        """When its first packet begins, in nanoseconds."""
        return min((begin for begin, _ in self._opened.spans()), default=None)

    @property
    def timestamp_end(self) -> int | None:
        """When its last packet ends."""
        return max((end for _, end in self._opened.spans()), default=None)

    @property
    def events(self) -> Iterator[EventDeclaration]:
        """The classes of events that it may hold."""
        for index, facts in enumerate(self._opened.event_classes()):
            fields = map(FieldDeclaration, self._opened.field_names(index))
            yield EventDeclaration(facts["name"], facts["id"], tuple(fields))

    def __repr__(self) -> str:
        return f"<TraceHandle {self.id}: {self.path!r}>"


class Event(Mapping[str, Any]):
    """An event. `event[name]` searches its fields, its contexts and its packet's, in that order."""

    __slots__ = ("_event", "_message", "trace_collection")

    def __init__(self, message: _EventMessageConst, collection: TraceCollection) -> None:
        self._message, self._event, self.trace_collection = message, message.event, collection

    @property
    def name(self) -> str | None:
        return self._event.name

    @property
    def timestamp(self) -> int:
        """Nanoseconds from the clock's origin, or -1 if there is no clock."""
        try:
            return self._message.default_clock_snapshot.ns_from_origin
        except ValueError:
            return -1

    @property
    def cycles(self) -> int:
        """The clock's own reading, or -1 if there is no clock."""
        try:
            return self._message.default_clock_snapshot.value
        except ValueError:
            return -1

    @property
    def datetime(self) -> datetime.datetime:
        """The local time, to a microsecond."""
        return datetime.datetime.fromtimestamp(self.timestamp / 1e9)

    @property
    def handle(self) -> TraceHandle | None:
        handle: TraceHandle | None = self._event.stream
        return handle

    def _scope(self, scope: int) -> Mapping[str, Any]:
        attribute = {
            CTFScope.EVENT_FIELDS: "payload_field",
            CTFScope.EVENT_CONTEXT: "specific_context_field",
            CTFScope.STREAM_EVENT_CONTEXT: "common_context_field",
            CTFScope.STREAM_PACKET_CONTEXT: "packet",
        }.get(CTFScope(scope))
        return (attribute and getattr(self._event, attribute)) or {}

    def field_with_scope(self, field_name: str, scope: int) -> Any:
        """None if the scope has no such field."""
        return self._scope(scope).get(field_name)

    def field_list_with_scope(self, scope: int) -> list[str]:
        return list(self._scope(scope))

    def __getitem__(self, field_name: str) -> Any:
        try:
            return self._event[field_name]
        except KeyError:
            return (self._event.packet or {})[field_name]

    def __iter__(self) -> Iterator[str]:
        return iter(dict.fromkeys([*self._event, *(self._event.packet or ())]))

    def __len__(self) -> int:
        return sum(1 for _ in self)


class _Host:
    """Answers the native part, which gives a stream and a packet whatever stands for them here."""

    def __init__(self, opened: Collection, handles: list[TraceHandle]) -> None:
        by_path = {os.path.realpath(handle.path): handle for handle in handles}
        only = handles[0] if len(handles) == 1 else None
        paths = [trace["path"] for trace in opened.traces()]
        of_trace = [by_path.get(path and os.path.realpath(path), only) for path in paths]
        self._handles = [of_trace[stream["trace"]] for stream in opened.streams()]
        self._classes = opened.event_classes()
        self.gaps = 0

    def lane(self, stream: int) -> tuple[TraceHandle | None, None]:
        return self._handles[stream], None

    def event_class(self, index: int) -> EventDeclaration:
        return EventDeclaration(self._classes[index]["name"], self._classes[index]["id"])

    def wrapper(self, sort: str, labels: Labels, bits: int) -> Callable[..., Any] | None:
        if labels and sort != "bits":
            return lambda value: next(iter(labels_of(value, labels)), None)
        return (lambda _, value: value) if sort.endswith("variant") else None

    def packet(
        self, _: object, context: dict[str, Any] | None, counters: dict[str, int | None]
    ) -> dict[str, Any]:
        known = {_COUNTERS[role]: value for role, value in counters.items() if value is not None}
        return known | (context or {})

    def task(self, cpu: int | None, tid: int | None, comm: str | None) -> dict[str, Any]:
        facts = {"cpu_id": cpu, "tid": tid, "procname": comm}
        return {name: value for name, value in facts.items() if value is not None}

    def message(self, *_: object) -> bool:
        return False

    def discarded(self, *_: object) -> bool:
        self.gaps += 1
        return False


class TraceCollection:
    """Traces whose events are read in order of time.

    With `intersect_mode`, only the time in which all streams of a trace are active is read.
    """

    def __init__(self, intersect_mode: bool = False) -> None:
        self.intersect_mode = intersect_mode
        self._handles: list[TraceHandle] = []
        self._next_id = 0

    def add_trace(self, path: Path, format_str: str = "ctf") -> TraceHandle | None:
        """Adds a trace of any format. If it cannot be opened, warns of the cause and gives None."""
        try:
            handle = TraceHandle(self._next_id, os.fspath(path))
        except (Error, OSError) as cause:
            warnings.warn(str(cause), TraceWarning, 2)
            return None
        self._handles.append(handle)
        self._next_id += 1
        return handle

    def add_traces_recursive(
        self, path: Path, format_str: str = "ctf"
    ) -> dict[str, TraceHandle] | None:
        """Adds each CTF trace in and below a folder. Gives None if all that it found were refused."""
        found = [path] if os.path.isfile(path) else Collection.find(os.fspath(path))
        handles = {os.fspath(each): self.add_trace(each, format_str) for each in found}
        added = {each: handle for each, handle in handles.items() if handle}
        return added if added or not found else None

    def remove_trace(self, trace_handle: TraceHandle) -> None:
        self._handles.remove(trace_handle)

    @property
    def events(self) -> Iterator[Event]:
        """All events. If the tracer discarded any, a `GapWarning` follows the last."""
        return self._events(None, None)

    def events_timestamps(self, timestamp_begin: int, timestamp_end: int) -> Iterator[Event]:
        """The events from one time to another, both in nanoseconds and both included."""
        return self._events(timestamp_begin, timestamp_end)

    @property
    def timestamp_begin(self) -> int | None:
        """The time of the first event."""
        return next((event.timestamp for event in self.events), None)

    @property
    def timestamp_end(self) -> int | None:
        """The time of the last event."""
        end = max((handle.timestamp_end or 0 for handle in self._handles), default=0)
        with warnings.catch_warnings():
            warnings.simplefilter("ignore", TraceWarning)
            for begin in (end - 10**7, end - 10**10, None):
                times = (event.timestamp for event in self._events(begin, None))
                if (last := max(times, default=None)) is not None:
                    return last
        return None

    def _events(self, begin: int | None, end: int | None) -> Iterator[Event]:
        if not self._handles:
            return
        paths = [handle.path for handle in self._handles]
        opened = open_collection(paths, bool(self.intersect_mode), begin, end)
        host = _Host(opened, self._handles)
        for message in opened.messages(host):
            if message:
                yield Event(message, self)
        warn_of(host.gaps, [], 0, [])
