"""`TraceCollectionMessageIterator`, and the ways to tell it what to read."""

import datetime
import numbers
import os
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from typing import Any

from .._collection import open_collection
from .._errors import Error
from .._trace import Path, path_list
from .host import Host

_Time = float | datetime.datetime | None


class _CtfSource:
    """The component class `source.ctf.fs`, which is the only one."""

    name = "fs"


@dataclass(frozen=True)
class _Plugin:
    name: str
    source_component_classes: Mapping[str, _CtfSource]


def find_plugin(name: str, *_: object, **__: object) -> _Plugin | None:
    """Finds "ctf", for its source "fs". There are no other plugins."""
    return _Plugin(name, {"fs": _CtfSource()}) if name == "ctf" else None


class _Spec:
    _inputs: list[str]
    params: Mapping[str, Any]

    def _shift(self) -> int:
        offsets = {"clock-class-offset-s": 10**9, "clock-class-offset-ns": 1}
        for name in self.params.keys() - {"inputs", *offsets}:
            raise Error(f"the parameter {name!r} is not supported. These are: {', '.join(offsets)}")
        return sum(int(self.params.get(name, 0)) * unit for name, unit in offsets.items())


class AutoSourceComponentSpec(_Spec):
    """A path, with the parameters of its source."""

    def __init__(
        self,
        input: Path,
        params: Mapping[str, Any] | None = None,
        obj: object = None,
        logging_level: object = None,
    ) -> None:
        self.input, self.params, self._inputs = input, params or {}, path_list(input)


class ComponentSpec(_Spec):
    """The source `ctf.fs`, with a path or with parameters that have `inputs`."""

    def __init__(
        self,
        component_class: _CtfSource,
        params: Mapping[str, Any] | str | None = None,
        obj: object = None,
        logging_level: object = None,
    ) -> None:
        if not isinstance(component_class, _CtfSource):
            raise TypeError(f"{component_class!r} is not the source ctf.fs, which is the only one")
        self.component_class = component_class
        self.params = {"inputs": [params]} if isinstance(params, str) else params or {}
        self._inputs = path_list(self.params.get("inputs", []))

    @classmethod
    def from_named_plugin_and_component_class(
        cls,
        plugin_name: str,
        component_class_name: str,
        params: Mapping[str, Any] | str | None = None,
        obj: object = None,
        logging_level: object = None,
    ) -> "ComponentSpec":
        if (plugin_name, component_class_name) != ("ctf", "fs"):
            raise ValueError(f"there is no {plugin_name}.{component_class_name}, only ctf.fs")
        return cls(_CtfSource(), params)


def _nanoseconds(name: str, time: _Time) -> int | None:
    seconds: object = time.timestamp() if isinstance(time, datetime.datetime) else time
    if seconds is None:
        return None
    if not isinstance(seconds, numbers.Real):
        raise TypeError(f"{name} takes seconds or a datetime, not {time!r}")
    return int(float(seconds) * 1e9)


class TraceCollectionMessageIterator:
    """The messages of the traces in and below some paths, in order of time.

    stream_intersection_mode: only the time in which all streams of a trace are active.
    begin, end: seconds from the clock's origin, or datetimes.
    """

    def __init__(
        self,
        source_component_specs: Path | _Spec | Iterable[Path | _Spec],
        filter_component_specs: object = None,
        stream_intersection_mode: bool = False,
        begin: _Time = None,
        end: _Time = None,
        plugin_set: object = None,
    ) -> None:
        if filter_component_specs:
            raise Error("filter components are not supported. To trim, pass begin and end")
        given = source_component_specs
        sources = [given] if isinstance(given, str | os.PathLike | _Spec) else given
        specs = [it if isinstance(it, _Spec) else AutoSourceComponentSpec(it) for it in sources]
        paths = path_list(path for spec in specs for path in spec._inputs)
        shift, *others = {spec._shift() for spec in specs}
        if others:
            raise Error("the sources must have one clock offset. `tracemill.open` takes several")
        first, last = _nanoseconds("begin", begin), _nanoseconds("end", end)
        if first is not None and last is not None and first > last:
            raise Error("begin is after end")
        opened = open_collection(paths, bool(stream_intersection_mode), first, last, shift)
        self._messages = opened.messages(Host(opened))

    def __iter__(self) -> Any:
        return self._messages

    def __next__(self) -> Any:
        return next(self._messages)
