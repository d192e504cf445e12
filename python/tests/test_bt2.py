"""`tracemill.bt2`, by one script under both packages."""

import hashlib
import subprocess
import sys
from pathlib import Path

import pytest
from support import DISCARDED, KERNEL, ROOT, SNAPSHOT, TRACEPOINTS, printed, write_nested

from tracemill import bt2

LAB = ROOT.parent / "shared/lab/lab"
SCRIPT = Path(__file__).with_name("bt2_script.py")
# The start of the SHA-256 of what the script prints under Babeltrace 2.1's own bindings.
DIGESTS = {
    (SNAPSHOT, "all"): "b20651770fcc2324",
    (SNAPSHOT, "intersection"): "7675c42d2d6d9c5e",
    (SNAPSHOT, "window"): "04b9dc19d7df9912",
    (DISCARDED, "all"): "38ed9dd9d2cd4641",
    (DISCARDED, "intersection"): "02e9d530134f7600",
    (DISCARDED, "window"): "e941535d8700020f",
}


def ours(trace, mode):
    return subprocess.check_output([sys.executable, "-Xutf8", SCRIPT, "tracemill.bt2", mode, trace])


def digest(output):
    return hashlib.sha256(output).hexdigest()[:16]


@pytest.mark.parametrize(("trace", "mode"), DIGESTS)
def test_the_script_prints_what_it_did_under_bt2(trace, mode):
    assert digest(ours(trace, mode)) == DIGESTS[trace, mode]


@pytest.fixture(scope="module")
def theirs():
    if (
        not LAB.exists()
        or subprocess.run([LAB, "ref", "python3", "-c", "import bt2"], check=False).returncode
    ):
        pytest.skip("there is no lab with bt2")
    return lambda trace, mode: subprocess.check_output(
        [LAB, "ref", "python3", SCRIPT, "bt2", mode, trace]
    )


@pytest.mark.parametrize(("trace", "mode"), DIGESTS)
def test_the_script_prints_the_same_under_both(theirs, trace, mode):
    expected = theirs(trace, mode)
    assert ours(trace, mode).splitlines() == expected.splitlines()
    assert digest(expected) == DIGESTS[trace, mode]


def test_variants_and_nested_fields_are_the_same_under_both(theirs, tmp_path):
    trace = write_nested(tmp_path / "in")
    # bt2 gives a byte that is not UTF-8 as a lone surrogate, which the script cannot print.
    (trace / "stream0").write_bytes((trace / "stream0").read_bytes().replace(b"\xe9", b"e"))
    assert ours(trace, "all").splitlines() == theirs(trace, "all").splitlines()


@pytest.mark.parametrize("path", [KERNEL, TRACEPOINTS])
def test_it_reads_the_other_formats_too(path):
    messages = list(bt2.TraceCollectionMessageIterator(str(path)))
    assert type(messages[0]) is bt2._StreamBeginningMessageConst
    assert [
        (
            it.default_clock_snapshot.ns_from_origin,
            it.event.name,
            it.event["cpu_id"],
            it.event.payload_field,
        )
        for it in messages
        if type(it) is bt2._EventMessageConst
    ] == [(line["time"], line["event"], line["cpu"], line["fields"]) for line in printed(path)]


def test_what_is_not_supported_is_refused():
    for arguments, message in [
        (["nowhere"], "nowhere: there is no such"),
        ([str(SNAPSHOT), [object()]], "filter components"),
        ([bt2.AutoSourceComponentSpec(str(SNAPSHOT), {"trace-name": "x"})], "trace-name"),
    ]:
        with pytest.raises(bt2._Error, match=message):
            bt2.TraceCollectionMessageIterator(*arguments)
