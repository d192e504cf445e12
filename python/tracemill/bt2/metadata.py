"""bt2's traces, streams, packets and classes."""

import enum
import uuid
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from typing import Any, Generic, TypeVar

from .field import _StructureFieldConst

_Member = TypeVar("_Member")


class EventClassLogLevel(enum.Enum):
    EMERGENCY = 0
    ALERT = 1
    CRITICAL = 2
    ERROR = 3
    WARNING = 4
    NOTICE = 5
    INFO = 6
    DEBUG_SYSTEM = 7
    DEBUG_PROGRAM = 8
    DEBUG_PROCESS = 9
    DEBUG_MODULE = 10
    DEBUG_UNIT = 11
    DEBUG_FUNCTION = 12
    DEBUG_LINE = 13
    DEBUG = 14


class _Shared:
    """There is one object for each thing, so that it is equal only to itself."""

    __eq__ = object.__eq__
    __hash__ = object.__hash__

    @property
    def addr(self) -> int:
        return id(self)


class _Identified:
    uid: str | None

    @property
    def uuid(self) -> uuid.UUID | None:
        try:
            return uuid.UUID(self.uid or "")
        except ValueError:
            return None


class _ById(_Shared, Mapping[int, _Member], Generic[_Member]):
    _members: dict[int, _Member]

    def __getitem__(self, id: int) -> _Member:
        return self._members[id]

    def __iter__(self) -> Iterator[int]:
        return iter(self._members)

    def __len__(self) -> int:
        return len(self._members)


@dataclass(frozen=True)
class ClockClassOffset:
    seconds: int = 0
    cycles: int = 0


@dataclass(eq=False)
class _ClockClassConst(_Shared, _Identified):
    name: str | None
    uid: str | None
    frequency: int
    offset: ClockClassOffset
    origin_is_unix_epoch: bool

    def cycles_to_ns_from_origin(self, cycles: int) -> int:
        return self.offset.seconds * 10**9 + (self.offset.cycles + cycles) * 10**9 // self.frequency


@dataclass(eq=False)
class _StreamClassConst(_ById["_EventClassConst"]):
    id: int
    default_clock_class: _ClockClassConst | None
    name: str | None = None
    _members: dict[int, "_EventClassConst"] = field(default_factory=dict, repr=False)


@dataclass(eq=False)
class _EventClassConst(_Shared):
    id: int
    name: str | None
    log_level: EventClassLogLevel | None
    emf_uri: str | None
    stream_class: _StreamClassConst


@dataclass(eq=False)
class _TraceClassConst(_ById[_StreamClassConst]):
    _members: dict[int, _StreamClassConst] = field(default_factory=dict, repr=False)


@dataclass(eq=False)
class _TraceConst(_ById["_StreamConst"], _Identified):
    name: str | None
    uid: str | None
    environment: Mapping[str, Any]
    cls: _TraceClassConst = field(default_factory=_TraceClassConst)
    _members: dict[int, "_StreamConst"] = field(default_factory=dict, repr=False)


@dataclass(eq=False)
class _StreamConst(_Shared):
    id: int
    name: str
    cls: _StreamClassConst
    trace: _TraceConst


@dataclass(eq=False)
class _PacketConst(_Shared):
    stream: _StreamConst
    context_field: _StructureFieldConst | None
