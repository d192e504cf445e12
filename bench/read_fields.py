"""Reads every field of a trace's events in one way, and prints how many events, and the seconds."""

import importlib
import itertools
import sys
import time
import warnings
from typing import Any


def with_bt2(bt2: Any, path: str, most: int | None) -> int:
    count = 0
    # A field of bt2 is only a handle, until it is turned into a value.
    readers: dict[type, Any] = {}

    def value(field: Any) -> Any:
        if type(field) not in readers:
            readers[type(field)] = next(it for kind, it in kinds if isinstance(field, kind))
        return readers[type(field)](field)

    kinds: list[tuple[Any, Any]] = [
        (bt2._IntegerFieldConst, int),
        (bt2._RealFieldConst, float),
        (bt2._ArrayFieldConst, lambda array: [value(element) for element in array]),
        (object, str),
    ]
    messages = bt2.TraceCollectionMessageIterator(path)
    for message in itertools.islice(messages, most):
        if type(message) is bt2._EventMessageConst:
            count, event = count + 1, message.event
            _ = message.default_clock_snapshot.ns_from_origin, event.name
            contexts = event.common_context_field, event.packet.context_field
            for scope in (event.payload_field, event.specific_context_field, *contexts):
                if scope is not None:
                    for name in scope:
                        value(scope[name])
    return count


def with_iterator(trace: Any) -> int:
    count = 0
    for event in trace.events():
        count += 1
        _ = event.time, event.name, event.cpu, event.tid, event.comm, event.fields, event.context
    return count


def main() -> None:
    way, path, most, *names = sys.argv[1:]
    warnings.simplefilter("ignore")
    package = importlib.import_module(way if way.endswith("bt2") else "tracemill")
    start = time.perf_counter()
    if way.endswith("bt2"):
        count = with_bt2(package, path, int(most) or None)
    elif way == "events":
        count = with_iterator(package.open(path))
    else:
        trace = package.open(path)
        count = sum(map(len, [trace.table(name) for name in names]))
    print(count, time.perf_counter() - start)


if __name__ == "__main__":
    main()
