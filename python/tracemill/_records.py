"""Gaps, spans and the verdict. Times are nanoseconds, and None if they are not known."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import Any


@dataclass(frozen=True, slots=True, kw_only=True)
class Gap:
    """A stretch of one stream whose events are missing."""

    cause: str
    """Such as "dropped", "overwritten", "cut_off" or "damaged"."""
    begin: int | None
    """The last time known to be recorded before it; None if it may reach back to the start."""
    end: int | None
    """The first time known to be recorded after it; None if it may reach to the end."""
    count: int | None
    """How many events are missing, if the trace says."""
    packets: int | None
    """How many whole packets, if it says that instead."""
    cpu: int | None
    stream: str
    begin_ticks: int | None = None
    """On a clock that only counts, this stands in for `begin`."""
    end_ticks: int | None = None


@dataclass(frozen=True, slots=True, kw_only=True)
class Span:
    """A begin with its end, or one of the two with the reason why it has no partner."""

    name: str | None
    kind: str
    """Such as "syscall", "wakeup" or "custom"."""
    status: str
    """Is "complete", or says why not, such as "gap", "uncovered" or "open_at_end"."""
    tid: int | None
    comm: str | None
    begin: int | None
    end: int | None
    duration: int | None
    self_time: int | None
    """The duration less that of the spans directly inside."""
    begin_cpu: int | None
    end_cpu: int | None
    depth: int
    gap: dict[str, Any] | None
    """Where the partner may lie: `cause`, `count`, `begin`, `end`, `cpu` and `stream`."""
    begin_fields: dict[str, Any] | None = None
    """Those of the event, for spans of your own events."""
    end_fields: dict[str, Any] | None = None
    begin_ticks: int | None = None
    """On a clock that only counts, these stand in for the times."""
    end_ticks: int | None = None
    duration_ticks: int | None = None
    self_time_ticks: int | None = None


class Verdict(Mapping[str, Any]):
    """What `tracemill check` says: its JSON as a mapping, and its report as `str()`.

    It is true if the record is whole.
    """

    def __init__(self, facts: dict[str, Any], report: str) -> None:
        self._facts, self._report = facts, report

    @property
    def whole(self) -> bool:
        """Whether the record shows no loss and no damage."""
        return bool(self._facts["whole"])

    def __getitem__(self, key: str) -> Any:
        return self._facts[key]

    def __iter__(self) -> Iterator[str]:
        return iter(self._facts)

    def __len__(self) -> int:
        return len(self._facts)

    def __bool__(self) -> bool:
        return self.whole

    def __repr__(self) -> str:
        return self._report.rstrip()
