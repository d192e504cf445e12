"""bt2's messages. That of an event is native, as it is by far the most frequent."""

from abc import ABCMeta
from dataclasses import dataclass

from .._native import _ClockSnapshotConst, _EventMessageConst
from .metadata import _PacketConst, _StreamConst


class _UnknownClockSnapshot:
    """The time of a stream's beginning or end, unless it is trimmed there."""


def _known(snapshot: _ClockSnapshotConst | None) -> _ClockSnapshotConst:
    if snapshot is None:
        raise ValueError("the message has no clock snapshot, as its stream records none for it")
    return snapshot


@dataclass(eq=False)
class _StreamMessageConst:
    stream: _StreamConst
    _at: _ClockSnapshotConst | None

    @property
    def default_clock_snapshot(self) -> _ClockSnapshotConst | _UnknownClockSnapshot:
        if self._at is None and self.stream.cls.default_clock_class is not None:
            return _UnknownClockSnapshot()
        return _known(self._at)


class _StreamBeginningMessageConst(_StreamMessageConst):
    pass


class _StreamEndMessageConst(_StreamMessageConst):
    pass


@dataclass(eq=False)
class _PacketMessageConst:
    packet: _PacketConst
    _at: _ClockSnapshotConst | None

    @property
    def default_clock_snapshot(self) -> _ClockSnapshotConst:
        return _known(self._at)


class _PacketBeginningMessageConst(_PacketMessageConst):
    pass


class _PacketEndMessageConst(_PacketMessageConst):
    pass


@dataclass(eq=False)
class _DiscardedMessageConst:
    stream: _StreamConst
    count: int | None
    _begin: _ClockSnapshotConst | None
    _end: _ClockSnapshotConst | None

    @property
    def beginning_default_clock_snapshot(self) -> _ClockSnapshotConst:
        return _known(self._begin)

    @property
    def end_default_clock_snapshot(self) -> _ClockSnapshotConst:
        return _known(self._end)


class _DiscardedEventsMessageConst(_DiscardedMessageConst):
    pass


class _DiscardedPacketsMessageConst(_DiscardedMessageConst):
    pass


class _MessageIteratorInactivityMessageConst:
    """Only a live source gives these, so none comes."""


class _MessageConst(metaclass=ABCMeta):
    """Any message."""


for _each in (_EventMessageConst, _StreamMessageConst, _PacketMessageConst, _DiscardedMessageConst):
    _MessageConst.register(_each)
