"""Prints all that bt2 says of a trace: bt2_script.py PACKAGE MODE TRACE...

MODE is `all`, `intersection`, or `window` for the events in the middle third of the time.
"""

import importlib
import sys

bt2 = importlib.import_module(sys.argv[1])


def field(value):
    name = type(value).__name__
    if value is None:
        return "None"
    if isinstance(value, bt2._StructureFieldConst):
        return "{" + ", ".join(f"{key}={field(member)}" for key, member in value.items()) + "}"
    if isinstance(value, bt2._ArrayFieldConst):
        return f"{name}[{value.length}: {', '.join(map(field, value))}]"
    if isinstance(value, bt2._VariantFieldConst):
        return f"variant {value.selected_option_index}: {field(value.selected_option)}"
    if isinstance(value, bt2._OptionFieldConst):
        return f"option {value.has_field}: {field(value.field)}"
    if isinstance(value, bt2._EnumerationFieldConst):
        return f"{name}({value}, {value.labels}, {value + 1})"
    if isinstance(value, bt2._BlobFieldConst):
        return f"{name}({value.data.hex()})"
    if isinstance(value, bt2._BitArrayFieldConst):
        return f"{name}({value}, {len(value)}, {value.active_flag_labels})"
    return f"{name}({value!r})"


def time(message, attribute="default_clock_snapshot"):
    try:
        at = getattr(message, attribute)
    except ValueError:
        return "no clock"
    if type(at) is bt2._UnknownClockSnapshot:
        return "unknown"
    return f"{at.value}/{at.ns_from_origin}/{at == at.value}/{at.clock_class.frequency}"


def stream(it):
    return f"{it.name.rpartition('/')[2]}#{it.id}/{it.cls.id}"


def describe(message):
    assert isinstance(message, bt2._MessageConst)
    if type(message) is bt2._EventMessageConst:
        event = message.event
        scopes = (event.payload_field, event.specific_context_field, event.common_context_field)
        found = [str(event[name]) for name in event if name in event]
        head = (time(message), event.name, event.id, event.cls.log_level, stream(event.stream))
        return (*head, *map(field, scopes), list(event), len(event), found)
    if type(message) in (bt2._StreamBeginningMessageConst, bt2._StreamEndMessageConst):
        trace = message.stream.trace
        environment = sorted((name, str(value)) for name, value in trace.environment.items())
        return time(message), stream(message.stream), trace.uid, environment
    if type(message) in (bt2._PacketBeginningMessageConst, bt2._PacketEndMessageConst):
        return time(message), stream(message.packet.stream), field(message.packet.context_field)
    ends = [time(message, f"{end}_default_clock_snapshot") for end in ("beginning", "end")]
    return *ends, stream(message.stream), message.count


def events(messages):
    return (message for message in messages if type(message) is bt2._EventMessageConst)


mode, paths = sys.argv[2], sys.argv[3:]
source = bt2.find_plugin("ctf").source_component_classes["fs"]
messages = bt2.TraceCollectionMessageIterator(
    paths, stream_intersection_mode=mode == "intersection"
)
if mode == "window":
    times = [message.default_clock_snapshot.ns_from_origin / 1e9 for message in events(messages)]
    begin, end = times[len(times) // 3], times[2 * len(times) // 3]
    spec = bt2.ComponentSpec(source, {"inputs": paths})
    messages = events(bt2.TraceCollectionMessageIterator(spec, begin=begin, end=end))
for message in messages:
    print(type(message).__name__, *describe(message))
