"""Exceptions and warnings."""

import inspect
import warnings

SHOWN_FAULTS = 10


class Error(Exception):
    """The base of this package's exceptions. The text names the cause, and says what to do."""


class OpenError(Error):
    """A file is no trace, or nothing of it can be read."""


class SelectionError(Error, ValueError):
    """An argument makes no sense for the trace. The text starts with its name."""


class TraceWarning(UserWarning):
    """The result is all that can be had, but may not be what it seems."""


class GapWarning(TraceWarning):
    """The recording lacks events among those that were read."""


class DamageWarning(TraceWarning):
    """A file is cut or damaged. All that is readable was given."""


def warn_of(gaps: int, faults: list[str], omitted: int, doubts: list[str]) -> None:
    """Is called at the end of each reading."""
    level, frame = 1, inspect.currentframe()
    while frame and frame.f_globals.get("__name__", "").partition(".")[0] == "tracemill":
        level, frame = level + 1, frame.f_back
    for doubt in doubts[:SHOWN_FAULTS]:
        warnings.warn(doubt, TraceWarning, level)
    if faults:
        more = len(faults[SHOWN_FAULTS:]) + omitted
        lines = faults[:SHOWN_FAULTS] + ([f"and {more} more faults"] if more else [])
        warnings.warn("\n".join(lines), DamageWarning, level)
    if gaps:
        text = f"events are missing in {gaps} gap{'s' * (gaps > 1)}: see `gaps` and `check()`"
        warnings.warn(text, GapWarning, level)
