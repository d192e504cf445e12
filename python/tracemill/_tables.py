"""Tables, which other libraries take through Arrow's C interface."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from typing import TYPE_CHECKING, Any

from . import _native
from ._records import Span

if TYPE_CHECKING:
    import pandas
    import polars
    import pyarrow


class _Columns:
    _table: _native.Table

    @property
    def columns(self) -> list[str]:
        """The columns' names."""
        return self._table.columns

    def __arrow_c_schema__(self) -> object:
        return self._table.schema()

    def __arrow_c_stream__(self, requested_schema: object = None) -> object:
        return self._table.stream()

    def _in_memory(self) -> Table:
        return Table(self._table)

    def to_pyarrow(self) -> pyarrow.Table:
        """All rows as a pyarrow table, with no copy."""
        import pyarrow

        return pyarrow.table(self._in_memory())

    def to_polars(self) -> polars.DataFrame:
        """All rows as a Polars frame."""
        import polars

        return polars.DataFrame(self._in_memory())

    def to_pandas(self) -> pandas.DataFrame:
        """All rows as a pandas frame, with no copy.

        It keeps Arrow's types: with NumPy's, one null would round a column of times to floats.
        """
        import pandas

        return self.to_pyarrow().to_pandas(types_mapper=pandas.ArrowDtype)

    def to_pylist(self) -> list[dict[str, Any]]:
        """A dictionary for each row. This needs no other package."""
        return self._in_memory()._table.rows()


class Table(_Columns):
    """The events of one name, in memory. Pass it to pyarrow, Polars or DuckDB as it is."""

    def __init__(self, table: _native.Table) -> None:
        self._table = table

    def __len__(self) -> int:
        return len(self._table)

    def __repr__(self) -> str:
        name = self._table.name or "spans"
        return f"<{type(self).__name__} {name!r}: {len(self)} rows of {self.columns!r}>"


class Batch(Table):
    """Consecutive rows of a table, as one Arrow record batch."""

    def __arrow_c_array__(self, requested_schema: object = None) -> tuple[object, object]:
        return self._table.schema(), self._table.array()


def collected(reading: _native.Batches) -> Table:
    tables = reading.collect()
    return Table(tables[0] if tables else reading.empty())


class _Lazy(_Columns):
    """Each use reads the trace anew."""

    def __init__(self, start: Callable[[], _native.Batches]) -> None:
        self._start = start
        self._table = start().empty()

    def __arrow_c_stream__(self, requested_schema: object = None) -> object:
        return self._start().stream()

    def _in_memory(self) -> Table:
        return collected(self._start())

    def __repr__(self) -> str:
        return f"<{type(self).__name__} of {self.columns!r}>"


class Batches(_Lazy):
    """A table that is read as it is used, in bounded memory, and anew for each use.

    Iterate it for each `Batch`, or pass it to pyarrow, Polars or DuckDB as a stream.
    """

    def __iter__(self) -> Iterator[Batch]:
        return map(Batch, self._start())


class Spans(_Lazy):
    """Spans that are found as they are used, in bounded memory, and anew for each use.

    Iterate it for each `Span`, or use it as a table. A complete span comes when it ends.
    """

    def __iter__(self) -> Iterator[Span]:
        return (Span(**row) for batch in self._start() for row in batch.rows())
