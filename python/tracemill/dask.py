"""Traces as Dask frames. This needs the extra `tracemill[dask]`.

A file is cut into parts by time. A part's task names and sequence numbers depend on all before it,
so each part is read twice: a survey notes what it teaches, the notes are joined in order, and then
its rows are made. Surveys run side by side, and so do the rows.
"""

from __future__ import annotations

import math
import os
from collections.abc import Iterable, Mapping
from dataclasses import asdict, dataclass, field
from typing import TYPE_CHECKING, Any

try:
    import dask
    import dask.dataframe
    import dask.utils
    import pandas
    import pyarrow
except ImportError as missing:
    raise ImportError(f"{missing}. To read with Dask: pip install 'tracemill[dask]'") from missing

from ._errors import SelectionError
from ._selection import Selection, chosen
from ._tables import Table, collected
from ._trace import TABLE_CHUNK_ROWS, Path, Trace, open, path_list

if TYPE_CHECKING:
    from typing_extensions import Unpack

__all__ = ["gaps", "read"]

_LAST_TIME = 2**64 - 1

_Extent = tuple[int, int] | None


class _File:
    """What a worker needs to read one trace. Dask would take a dataclass apart."""

    def __init__(self, path: str, wanted: Mapping[str, Any], places: Mapping[str, Any]) -> None:
        self.path, self.wanted = path, wanted
        # The workers may be in other folders.
        self.full_path = os.path.abspath(path)
        self.places = {name: os.path.abspath(it) for name, it in places.items() if it is not None}

    def open(self) -> Trace:
        return open(self.full_path, self.wanted["intersect"], threads=1, **self.places)


@dataclass
class _Notes:
    """Of a task's names, only the last of each kind of evidence counts, and their order."""

    events: int = 0
    names: dict[tuple[int, int, int], bytes] = field(default_factory=dict)
    running: dict[int, int] = field(default_factory=dict)


def _extent(file: _File) -> _Extent:
    return file.open()._native.extent(file.wanted)


def _times(extent: _Extent, index: int, count: int) -> tuple[int, int] | None:
    """The first time of a part and its last; None if it has none."""
    if extent is None:
        return None if index else (0, _LAST_TIME)
    first, last = extent
    start, stop = (first + (last + 1 - first) * edge // count for edge in (index, index + 1))
    start, stop = (start if index else 0), (stop if index + 1 < count else _LAST_TIME + 1)
    return (start, stop - 1) if start < stop else None


def _survey(file: _File, extent: _Extent, index: int, count: int) -> _Notes:
    if extent is None or (times := _times(extent, index, count)) is None:
        return _Notes()
    events, (names, running) = file.open()._native.survey(file.wanted, *times)
    return _Notes(events, dict(names), dict(running))


def _joined(earlier: _Notes | None, later: _Notes) -> _Notes:
    earlier = earlier or _Notes()
    kept = {subject: name for subject, name in earlier.names.items() if subject not in later.names}
    return _Notes(
        earlier.events + later.events, kept | later.names, earlier.running | later.running
    )


def _rows(
    file: _File, extent: _Extent, index: int, count: int, notes: _Notes | None, layout: _Layout
) -> pandas.DataFrame:
    if (times := _times(extent, index, count)) is None:
        return layout.empty()
    notes = notes or _Notes()
    part = (*times, notes.events, (list(notes.names.items()), list(notes.running.items())))
    table = collected(file.open()._native.batches(file.wanted, TABLE_CHUNK_ROWS, part))
    return layout.frame(table.to_pyarrow(), file.path)


class _Layout:
    """The columns that all parts have."""

    def __init__(self, schema: pyarrow.Schema, path_column: str | None) -> None:
        if path_column in schema.names:
            raise SelectionError(f"path_column: the table has a column {path_column!r} already")
        self.schema, self.path_column = schema, path_column

    def frame(self, table: pyarrow.Table, path: str) -> pandas.DataFrame:
        columns = {
            column.name: table[column.name].cast(column.type)
            if column.name in table.column_names
            else pyarrow.nulls(len(table), column.type)
            for column in self.schema
        }
        if self.path_column is not None:
            columns[self.path_column] = pyarrow.repeat(path, len(table))
        return pyarrow.table(columns).to_pandas(types_mapper=pandas.ArrowDtype)

    def empty(self) -> pandas.DataFrame:
        return self.frame(self.schema.empty_table(), "")

    def join(self, parts: list[Any]) -> dask.dataframe.DataFrame:
        with dask.config.set({"dataframe.convert-string": False}):
            return dask.dataframe.from_delayed(parts, meta=self.empty())


def _parts(file: _File, count: int, layout: _Layout) -> list[Any]:
    extent = dask.delayed(_extent)(file) if count > 1 else None
    parts, notes = [], None
    for index in range(count):
        parts.append(dask.delayed(_rows)(file, extent, index, count, notes, layout))
        notes = dask.delayed(_joined)(notes, dask.delayed(_survey)(file, extent, index, count))
    return parts


def read(
    paths: Path | Iterable[Path],
    event: str,
    *,
    blocksize: int | str = "32 MiB",
    path_column: str | None = None,
    intersect: bool = False,
    btf: Path | None = None,
    symfs: Path | None = None,
    kallsyms: Path | None = None,
    **selection: Unpack[Selection],
) -> dask.dataframe.DataFrame:
    """The rows of `tracemill.open(path).table(event)` for each path in turn, as one lazy frame.

    blocksize: a trace gets a partition for each so many of its bytes, all of equal time.
    path_column: add a column of this name, which says which trace a row is from.

    Each trace keeps its own clock, and one that lacks the event is left out. The workers must see
    the traces under the same paths.
    """
    if (part_size := dask.utils.parse_bytes(blocksize)) < 1:
        raise SelectionError("blocksize: it must be at least one byte")
    wanted = chosen(event, selection, intersect)
    counts, schemas, refusals = {}, [], []
    for path in path_list(paths):
        file = _File(path, wanted, {"btf": btf, "symfs": symfs, "kallsyms": kallsyms})
        trace = file.open()._native
        try:
            schemas.append(pyarrow.schema(Table(trace.batches(wanted, 1, None).empty())))
            counts[file] = max(1, math.ceil(trace.size / part_size))
        except SelectionError as refusal:
            refusals.append(refusal)
            if not str(refusal).startswith("event: the trace has no event"):
                raise
    if not schemas:
        raise refusals[0]
    try:
        schema = pyarrow.unify_schemas(schemas, promote_options="permissive")
    except pyarrow.ArrowException as clash:
        raise SelectionError(f"event: the traces disagree on a field: {clash}") from None
    layout = _Layout(schema, path_column)
    return layout.join([part for it in counts.items() for part in _parts(*it, layout)])


def _gaps(file: _File, layout: _Layout) -> pandas.DataFrame:
    rows = [asdict(gap) for gap in file.open().gaps]
    return layout.frame(pyarrow.Table.from_pylist(rows, layout.schema), file.path)


def gaps(paths: Path | Iterable[Path], *, intersect: bool = False) -> dask.dataframe.DataFrame:
    """Each trace's `gaps`, with a column `path`, as a lazy frame with a partition for each trace."""
    columns = {"cause": "string", "begin": "int64", "end": "int64", "count": "uint64"}
    columns |= {"packets": "uint64", "cpu": "uint32", "stream": "string"}
    columns |= {"begin_ticks": "uint64", "end_ticks": "uint64"}
    layout = _Layout(pyarrow.schema(columns.items()), "path")
    files = [_File(path, {"intersect": intersect}, {}) for path in path_list(paths)]
    return layout.join([dask.delayed(_gaps)(file, layout) for file in files])
