"""Opens traces for the two stand-ins for babeltrace."""

import os

from ._errors import OpenError
from ._native import Collection
from ._selection import chosen
from ._trace import open


def open_collection(
    paths: list[str], intersect: bool, begin: int | None, end: int | None, shift: int = 0
) -> Collection:
    """Times are nanoseconds. CTF traces by themselves are read exactly as babeltrace reads them."""
    if all(Collection.find(path) for path in paths):
        return Collection.of_ctf(paths, shift, intersect, begin, end)
    for path in paths:
        if not os.path.exists(path):
            raise OpenError(f"{path}: there is no such file or folder")
    trace = open(paths, offsets=dict.fromkeys(paths, shift) if shift else None)
    since, until = (time and min(max(time, 0), 2**64 - 1) for time in (begin, end))
    return Collection.of_trace(
        trace._native, chosen(None, {"since": since, "until": until}, intersect)
    )
