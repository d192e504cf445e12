"""An open trace."""

from __future__ import annotations

import json
import os
from collections.abc import Iterable, Iterator, Mapping
from functools import cached_property
from typing import TYPE_CHECKING, Any, Literal, overload

from . import _native
from ._errors import OpenError
from ._native import Event
from ._records import Gap, Verdict
from ._selection import Globs, Selection, chosen, integer, pairing
from ._tables import Batches, Spans, Table, collected

if TYPE_CHECKING:
    from typing_extensions import Unpack

Path = str | os.PathLike[str]

BATCH_ROWS = 32768
# So many stay in the processor's cache while they become columns.
TABLE_CHUNK_ROWS = 4096
# Each becomes a Python object at once.
SPAN_ROWS = 8192


def path_list(paths: Path | Iterable[Path]) -> list[str]:
    each = [paths] if isinstance(paths, str | bytes | os.PathLike) else paths
    if names := [os.path.expanduser(os.fsdecode(path)) for path in each]:
        return names
    raise OpenError("no trace is named: the list of paths is empty")


def open(
    paths: Path | Iterable[Path],
    intersect: bool = False,
    *,
    offsets: Mapping[Path, int | str] | None = None,
    btf: Path | None = None,
    symfs: Path | None = None,
    kallsyms: Path | None = None,
    threads: int | None = None,
) -> Trace:
    """Opens a trace.dat, a perf.data or a folder of CTF traces. Several are merged by time.

    intersect: keep to the time in which every stream's record is whole at both ends.
    offsets: move traces in time, by nanoseconds or as in {"perf.data": "-1.5ms"}.
    btf: the traced kernel's types, as a file or a folder.
    symfs, kallsyms: where to seek a perf.data's programs and kernel symbols.
    threads: how many a reading may use; by default one for each core.

    Raises an `OSError` for a path that is not there, and `OpenError` for one that is no trace.
    """
    names = path_list(paths)
    for path in (*names, btf, symfs, kallsyms):
        if path is not None and path != "-":
            os.stat(path)
    moves = [
        (*path_list(path), offset if isinstance(offset, str) else f"{offset}ns")
        for path, offset in (offsets or {}).items()
    ]
    if threads is not None:
        threads = integer("threads", threads, range(1, 2**16), "a positive number")
    places = {"paths": names, "btf": btf, "symfs": symfs, "kallsyms": kallsyms}
    return Trace(_native.Trace({**places, "offsets": moves, "threads": threads}), names, intersect)


class Trace:
    """An open trace, from `open`. It can be read many times, also by several threads at once.

    `event` is a glob for "system:name" or for either part. `Selection` lists the other arguments
    that select. A reading that passes gaps or damage ends with a `GapWarning` or `DamageWarning`.
    """

    def __init__(self, native: _native.Trace, paths: list[str], intersect: bool) -> None:
        self._native, self._paths, self._intersect = native, paths, bool(intersect)

    def _chosen(self, event: Globs | None, selection: Mapping[str, Any]) -> dict[str, Any]:
        return chosen(event, selection, self._intersect)

    @overload
    def events(
        self,
        event: Globs | None = None,
        *,
        gaps: Literal[False] = False,
        **selection: Unpack[Selection],
    ) -> Iterator[Event]: ...

    @overload
    def events(
        self, event: Globs | None = None, *, gaps: bool, **selection: Unpack[Selection]
    ) -> Iterator[Event | Gap]: ...

    def events(
        self, event: Globs | None = None, *, gaps: bool = False, **selection: Unpack[Selection]
    ) -> Iterator[Event | Gap]:
        """The selected events in order of time, and with `gaps` each `Gap` in its place."""
        return self._native.events(self._chosen(event, selection), True, Gap if gaps else None)

    def table(self, event: str, **selection: Unpack[Selection]) -> Table:
        """The selected events of one name, in memory."""
        return collected(
            self._native.batches(self._chosen(event, selection), TABLE_CHUNK_ROWS, None)
        )

    def tables(
        self, event: Globs | None = None, **selection: Unpack[Selection]
    ) -> dict[str, Table]:
        """A table for each name that a selected event has, from one reading."""
        reading = self._native.all_batches(self._chosen(event, selection), TABLE_CHUNK_ROWS)
        return {table.name or "": Table(table) for table in reading.collect()}

    def batches(
        self, event: str, *, rows: int = BATCH_ROWS, **selection: Unpack[Selection]
    ) -> Batches:
        """The same rows as `table`, at most `rows` at a time."""
        wanted = self._chosen(event, selection)
        rows = integer("rows", rows, range(1, 2**63), "a positive number")
        return Batches(lambda: self._native.batches(wanted, rows, None))

    def spans(
        self,
        kind: Globs | None = None,
        *,
        begin: Globs | None = None,
        end: Globs | None = None,
        name: str | None = None,
        key: Globs | None = None,
        unique_keys: bool = False,
        event: Globs | None = None,
        **selection: Unpack[Selection],
    ) -> Spans:
        """Pairs begins with ends, as `tracemill spans` does.

        kind: only these built-in kinds, such as "syscall" or "wakeup".
        begin, end: pair your own events instead, by task.
        name: the field that names such a span.
        key: pair by these fields and not by task.
        unique_keys: no key is used twice for one name, so a pair holds even across a gap.

        `since` and `until` act as the trace's start and end. The others keep a span if they
        select its begin or its end.
        """
        wanted = self._chosen(event, selection)
        request = pairing(kind, begin, end, name, key, unique_keys)
        return Spans(lambda: self._native.spans(wanted, request, SPAN_ROWS))

    @cached_property
    def gaps(self) -> list[Gap]:
        """Every gap. The first use reads the whole trace."""
        return list(self._native.events(self._chosen(None, {}), False, Gap))

    def check(self, event: Globs | None = None, **selection: Unpack[Selection]) -> Verdict:
        """Says whether the record is whole, what it lacks, and what to do about it."""
        facts, report = self._native.check(self._chosen(event, selection))
        return Verdict(json.loads(facts), report)

    def __repr__(self) -> str:
        return f"<Trace {', '.join(map(repr, self._paths))}>"
