"""Reads Linux traces: ftrace's trace.dat, perf.data and LTTng's CTF.

    trace = tracemill.open("trace.dat")
    for event in trace.events("sched_switch"):
        print(event.time, event.comm, event["next_comm"])
    switches = trace.table("sched_switch").to_pandas()

`tracemill.bt2` and `tracemill.babeltrace` stand in for babeltrace's bindings, and
`tracemill.dask` reads on a cluster.
"""

import importlib
from types import ModuleType

from ._errors import DamageWarning, Error, GapWarning, OpenError, SelectionError, TraceWarning
from ._native import Event, __version__
from ._records import Gap, Span, Verdict
from ._selection import Selection
from ._tables import Batch, Batches, Spans, Table
from ._trace import Trace, open

__all__ = [
    "Batch",
    "Batches",
    "DamageWarning",
    "Error",
    "Event",
    "Gap",
    "GapWarning",
    "OpenError",
    "Selection",
    "SelectionError",
    "Span",
    "Spans",
    "Table",
    "Trace",
    "TraceWarning",
    "Verdict",
    "__version__",
    "open",
]


def __getattr__(name: str) -> ModuleType:
    if name in ("babeltrace", "bt2", "dask"):
        return importlib.import_module(f"{__name__}.{name}")
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
