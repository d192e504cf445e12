"""Runs the guide's commands and code, and the examples of the package's manual."""

import re
import shutil
import subprocess
import sys

from support import KERNEL, ROOT, SNAPSHOT


def blocks(page):
    text = (ROOT / "docs" / page).read_text()
    return re.findall(r"^```(\w+)\n(.*?)^```$", text, re.DOTALL | re.MULTILINE)


def run_python(page, folder):
    script = "".join(code for language, code in blocks(page) if language == "python")
    return subprocess.check_output([sys.executable, "-c", script], cwd=folder, text=True)


def assert_shows(shown, output):
    """A line of `...` stands for any lines."""
    lines = iter(line.rstrip() for line in output.splitlines())
    for line in shown.splitlines():
        assert line == "..." or line in lines, f"{line!r} is not in:\n{output}"


def test_the_guide_leads_to_a_plot(tmp_path):
    shutil.copytree(SNAPSHOT, tmp_path / SNAPSHOT.relative_to(ROOT))
    sessions = [code for language, code in blocks("guide.md") if language == "console"]
    for line, shown in re.findall(r"^\$ (.*)\n((?:[^$].*\n|\n)*)", "".join(sessions), re.MULTILINE):
        done = subprocess.run(
            line, shell=True, cwd=tmp_path, capture_output=True, text=True, check=False
        )
        assert done.returncode == ("tracemill check snapshot" == line), done.stderr
        assert_shows(shown, done.stdout)
    output = run_python("guide.md", tmp_path)
    assert_shows("".join(text for kind, text in blocks("guide.md") if kind == "text"), output)
    assert (tmp_path / "latency.png").read_bytes().startswith(b"\x89PNG")


def test_the_examples_run(tmp_path):
    shutil.copy(KERNEL, tmp_path / "trace.dat")
    shutil.copytree(SNAPSHOT, tmp_path / "snapshot")
    assert "app:begin" in run_python("python.md", tmp_path)
