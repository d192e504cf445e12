"""The arguments that select events and spans, made regular for the native part."""

import operator
from collections.abc import Iterable, Mapping
from typing import Any, TypedDict

from ._errors import SelectionError

Globs = str | Iterable[str]


class Selection(TypedDict, total=False):
    """The keyword arguments that select events, as the flags of `tracemill print` do.

    An event must meet each that is given, and of a list any one.
    """

    cpu: int | str | Iterable[int] | None
    """CPUs, also written as "0,2,8-15"."""
    tid: int | Iterable[int] | None
    """Threads by id."""
    comm: Globs | None
    """Threads by a glob for their name at the time."""
    since: int | str | None
    """The earliest time: as events have it, "+1.5s" after the first, or "-200ms" before the last."""
    until: int | str | None
    """The latest time, which is selected too."""
    where: str | Iterable[str] | None
    """A condition in the syntax of the kernel's event filters. Of several, all must hold."""


def listed(name: str, value: Any) -> list[Any]:
    if value is None:
        return []
    values = [value] if isinstance(value, str) or not isinstance(value, Iterable) else list(value)
    # To the native part an empty list is no condition, and would select everything.
    if not values:
        raise SelectionError(f"{name}: the list is empty. Pass None for no condition")
    return values


def texts(name: str, value: Any) -> list[str]:
    values = listed(name, value)
    if not all(isinstance(each, str) for each in values):
        raise TypeError(f"{name} takes a string or several, not {value!r}")
    return values


def integer(name: str, value: Any, bounds: range, expected: str) -> int:
    try:
        number = operator.index(value)
    except TypeError:
        raise TypeError(f"{name} takes {expected}, not {value!r}") from None
    if number not in bounds:
        raise SelectionError(f"{name}: {number} is out of range. It takes {expected}")
    return number


def moment(name: str, value: Any) -> int | str | None:
    if value is None or isinstance(value, str):
        return value
    return integer(name, value, range(2**64), 'whole nanoseconds, or a string such as "+1.5s"')


def chosen(event: Globs | None, selection: Mapping[str, Any], intersect: bool) -> dict[str, Any]:
    known = Selection.__annotations__
    for name in selection.keys() - known.keys():
        raise TypeError(f"unexpected argument {name!r}. These select: {', '.join(known)}")
    tids = listed("tid", selection.get("tid"))
    return {
        "event": texts("event", event),
        "cpu": [str(cpu) for cpu in listed("cpu", selection.get("cpu"))] or None,
        "tid": [integer("tid", tid, range(-(2**31), 2**31), "threads' ids") for tid in tids],
        "comm": texts("comm", selection.get("comm")),
        "since": moment("since", selection.get("since")),
        "until": moment("until", selection.get("until")),
        "conditions": texts("where", selection.get("where")),
        "intersect": intersect,
    }


def pairing(
    kind: Globs | None,
    begin: Globs | None,
    end: Globs | None,
    name: str | None,
    key: Globs | None,
    unique_keys: bool,
) -> dict[str, Any]:
    if (begin is None) != (end is None):
        raise SelectionError("begin and end: give both, or neither")
    if begin is None and (name or key):
        raise SelectionError("name and key: they are for your own events. Give begin and end too")
    if begin is not None and kind is not None:
        raise SelectionError("kind: it chooses among built-in spans, so leave out begin and end")
    if unique_keys and not key:
        raise SelectionError("unique_keys: give the key too")
    return {
        "kind": texts("kind", kind),
        "begin": texts("begin", begin),
        "end": texts("end", end),
        "name": name,
        "key": texts("key", key),
        "unique_keys": bool(unique_keys),
    }
