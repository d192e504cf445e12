"""Tests the installed C library and the examples, and that babeltrace2 reads every trace alike.

`.ci/probe` runs it, with `tracemill` on the path, the library known to pkg-config, and the Rust
examples in $EXAMPLES.
"""

import json
import os
import re
import resource
import shlex
import signal
import subprocess
import tempfile
import unittest
from collections import Counter, defaultdict
from pathlib import Path

CRATE = Path(__file__).resolve().parent.parent
BUILT = tempfile.TemporaryDirectory()
STRICT = "-O2 -Wall -Wextra -Wshadow -Werror -pthread"


def build(name, compiler, source, package="tracemill-probe"):
    library = f"$(pkg-config --cflags --libs {package})" if package else "-ldl"
    line = f"{compiler} {STRICT} {shlex.quote(str(CRATE / source))} {library} -o {name}"
    subprocess.run(line, shell=True, check=True, cwd=BUILT.name)
    return f"{BUILT.name}/{name}"


def numbers_by_thread(items, event="count"):
    threads = defaultdict(list)
    for item in items:
        if item.get("event") == f"test:{event}":
            threads[item["tid"]].append(item["fields"]["number"])
    return list(threads.values())


def lost(items):
    return sum(item["gap"]["count"] or 0 for item in items if "gap" in item)


class Case(unittest.TestCase):
    def setUp(self):
        self.folder = self.enterContext(tempfile.TemporaryDirectory())

    def sh(self, line, status=0):
        environment = os.environ | {"TRACEMILL_PROBE_FOLDER": self.folder}
        done = subprocess.run(
            ["bash", "-c", line],
            cwd=self.folder,
            env=environment,
            capture_output=True,
            text=True,
            timeout=100,
            check=False,
        )
        self.assertEqual(done.returncode, status, f"{line}: {done.stderr}")
        return done

    def lines(self, line):
        return [json.loads(line) for line in self.sh(line).stdout.splitlines()]

    def read(self, trace="trace.ctf"):
        """The trace's items, of which babeltrace2 must see the same names, times and losses."""
        items = self.lines(f"tracemill print --format json {trace}")
        theirs = self.sh(f"babeltrace2 --clock-seconds --no-delta {trace}")
        heads = re.findall(r"^\[(\d+)\.(\d+)\] \S+ (\S+): ", theirs.stdout, re.MULTILINE)
        ours = [(item["time"], item["event"]) for item in items if "event" in item]
        self.assertTrue(sorted((int(s + ns), name) for s, ns, name in heads) == sorted(ours))
        discarded = re.findall(r"discarded (\d+) events?", theirs.stderr)
        self.assertEqual(sum(map(int, discarded)), lost(items))
        return items

    def spans(self, trace="trace.ctf"):
        spans = self.lines(f"tracemill spans --format json {trace}")
        return Counter((span["name"], span["status"]) for span in spans)


class Examples(Case):
    def test_all_languages_write_the_same_events(self):
        c, cpp = "cc -std=c99 -pedantic", "c++ -std=c++11 -pedantic -Wold-style-cast"
        for program in [
            os.environ["EXAMPLES"] + "/requests",
            build("c-shared", c, "examples/requests.c"),
            build("c-static", c, "examples/requests.c", "tracemill-probe-static"),
            build("cpp-shared", cpp, "examples/requests.cpp"),
        ]:
            with self.subTest(program):
                self.sh(f"{program} && tracemill record --app -- {program}")
                self.assertEqual(len(self.read()), 38)
                counts = {"app:main": 1, "app:request": 6, "app:parse": 6}
                self.assertEqual(self.spans(), {(k, "complete"): v for k, v in counts.items()})
                text = self.sh("babeltrace2 --fields loglevel trace.ctf").stdout
                for part in [
                    '{ id = 2, path = "/naïve" }',
                    "head = [ [0] = 0x47, [1] = 0x45, [2] = 0x54 ]",
                    "sizes = [ [0] = 1, [1] = -2, [2] = 3 ], flags = 0x80 }",
                    '{ status = 200, load = 0.25, is_cached = ( "true" : container = 1 ) }',
                    "TRACE_DEBUG_LINE (13) app:parsed",
                ]:
                    self.assertIn(part, text)
        self.assertNotIn("tracemill", self.sh(f"ldd {BUILT.name}/c-static").stdout)
        self.sh(f"TRACEMILL_PROBE=app:reply {BUILT.name}/c-static own")
        self.assertEqual(len(self.read("own")), 6)

    def test_tracing(self):
        self.sh("tracemill record --app -- $EXAMPLES/tracing")
        self.assertEqual(len(self.read()), 12)
        self.assertEqual(self.spans(), {("app.http:request", "complete"): 3})


class Hazards(Case):
    @classmethod
    def setUpClass(cls):
        cls.program = build("hazards", "cc", "tests/hazards.c")
        resource.setrlimit(resource.RLIMIT_CORE, (0, 0))

    def record(self, name, flags=""):
        out = self.sh(f"tracemill record --app {flags} -- {self.program} {name}").stdout
        return [int(word) for word in out.split()], self.read()

    def test_a_child_has_its_own_ring_and_ends_no_scope_of_its_parent(self):
        _, items = self.record("forks")
        self.assertEqual(numbers_by_thread(items), [list(range(1000))] * 3)
        expected = {("test:parent", "complete"): 1, ("test:child", "complete"): 2}
        self.assertEqual(self.spans(), expected)

    def test_a_thread_keeps_its_ring_through_exec(self):
        _, items = self.record("execs", "--snapshot -b 64K --app-memory 64K")
        self.assertEqual(numbers_by_thread(items), [list(range(200))])

    def test_signal_handlers_lose_nothing(self):
        (steps, handled), items = self.record("signals", "--snapshot -b 2M")
        for event, count in [("count", steps), ("handler_begin", handled)]:
            (numbers,) = numbers_by_thread(items, event)
            self.assertTrue(numbers == list(range(numbers[0], count)), event)
        self.assertEqual((lost(items), {status for _, status in self.spans()}), (0, {"complete"}))

    def test_a_handler_may_jump_out_of_an_event(self):
        (handled,), items = self.record("jumps", "--snapshot -b 1M")
        (numbers,) = numbers_by_thread(items, "handler_begin")
        self.assertEqual(numbers, list(range(numbers[0], handled)))
        self.assertEqual(numbers_by_thread(items), [list(range(1000))])
        texts = {item["fields"]["text"] for item in items if item.get("event") == "test:spin"}
        self.assertEqual(texts, {"the same text each time"})

    def test_a_thread_writes_until_its_last_destructor(self):
        _, items = self.record("destructors", "-b 64K --app-memory 64K")
        self.assertEqual(numbers_by_thread(items), [list(range(10))])
        self.assertEqual(self.spans(), {("test:life", "complete"): 1})

    def test_a_destructor_may_end_a_scope(self):
        self.record("ends-last")
        self.assertEqual(self.spans(), {("test:life", "complete"): 1})

    def test_the_first_event_fits_a_small_signal_stack(self):
        self.sh(f"LD_BIND_NOW=1 tracemill record --app -- {self.program} small-stack")
        self.assertEqual(numbers_by_thread(self.read()), [[0]])

    def test_a_child_of_vfork_leaves_its_parent_no_ring(self):
        (pid,), items = self.record("borrows")
        self.assertEqual({item["tid"] for item in items if "event" in item}, {pid})
        self.assertEqual((numbers_by_thread(items), lost(items)), ([list(range(10))], 1))

    def test_scopes_that_overlap_leave_room_for_later_ones(self):
        self.sh(f"TRACEMILL_PROBE=1 exec {self.program} overlaps", -signal.SIGKILL)
        self.sh("tracemill snapshot -o trace.ctf")
        expected = {("test:tile", "open_at_end"): 1, ("test:long", "open_at_end"): 1}
        self.assertEqual(self.spans(), expected)

    def test_both_ends_of_a_scope_with_no_ring_are_counted(self):
        _, items = self.record("crowds", "-b 64K --app-memory 64K")
        self.assertEqual((sum("event" in item for item in items), lost(items)), (20, 20))

    def test_the_last_process_to_write_says_how_a_program_ended(self):
        for flag, state in [("", "exited"), ("killed", "killed")]:
            self.sh(f"TRACEMILL_PROBE=1 {self.program} detaches {flag} | cat")
            waits = "while tracemill snapshot --list | grep -q running; do sleep 0.1; done"
            self.assertIn(state, self.sh(f"{waits}; tracemill snapshot --list").stdout)
            self.sh("tracemill snapshot --remove")

    def test_babeltrace_takes_names_that_differ_by_an_underscore(self):
        _, (item,) = self.record("underscores")
        self.assertEqual(item["fields"], {"_a": 1, "a_": 2})

    def test_writing_takes_no_system_call_and_no_allocation(self):
        _, items = self.record("sandboxed", "-b 64K")
        self.assertEqual(
            sum("event" in item and item["event"][-4:] != "open" for item in items) + lost(items),
            100003,
        )

    def test_a_crash_keeps_the_last_event_and_the_open_scopes(self):
        self.sh(f"TRACEMILL_PROBE=1 exec {self.program} crashes", -signal.SIGSEGV)
        self.sh("tracemill snapshot -o trace.ctf")
        (numbers,) = numbers_by_thread(self.read())
        self.assertTrue(0 < numbers[0] and numbers == list(range(numbers[0], 50000)))
        self.assertEqual(self.spans(), {("recurse", "open_at_end"): 256})

    def test_a_full_file_system_costs_only_counted_events(self):
        small = "mkdir small && mount -t tmpfs -o size=8M tmpfs small && export TRACEMILL_PROBE_FOLDER=small"
        record = (
            f"tracemill record --app -b 1M --app-memory 64M -- {self.program} fills small/filler"
        )
        again = f"cat /dev/zero >>small/filler; TRACEMILL_PROBE=1 {self.program} forks"
        done = self.sh(
            f"unshare --map-root-user --mount sh -c '{small} && {record} && {{ {again}; }}'"
        )
        self.assertIn("this process is not recorded", done.stderr)
        items = self.read()
        self.assertEqual((numbers_by_thread(items), lost(items)), ([list(range(200))], 800))

    def test_a_plugin_may_be_unloaded(self):
        host = build("host", "cc -DHOST", "tests/plugin.c", None)
        for package, state in [
            ("tracemill-probe", "unloaded"),
            ("tracemill-probe-static", "loaded"),
        ]:
            plugin = build(f"{package}.so", "cc -shared -fPIC", "tests/plugin.c", package)
            self.assertEqual(self.sh(f"{host} {plugin}").stdout, "unloaded\n")
            done = self.sh(f"tracemill record --app -b 256K --app-memory 512K -- {host} {plugin}")
            self.assertEqual((done.stdout.strip(), len(self.read())), (state, 1200))


if __name__ == "__main__":
    unittest.main()
