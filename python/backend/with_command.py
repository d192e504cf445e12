"""maturin's build backend, and the `tracemill` command.

maturin builds either a library or a program. It does take ready scripts from a folder, so the
command is built first and put there.
"""

import argparse
import json
import shutil
import subprocess
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import maturin

Settings = Mapping[str, Any] | None

# Where maturin looks, by the name of the module.
DATA = Path("tracemill._native.data")

build_sdist = maturin.build_sdist
get_requires_for_build_editable = maturin.get_requires_for_build_editable
get_requires_for_build_sdist = maturin.get_requires_for_build_sdist
get_requires_for_build_wheel = maturin.get_requires_for_build_wheel
prepare_metadata_for_build_editable = maturin.prepare_metadata_for_build_editable
prepare_metadata_for_build_wheel = maturin.prepare_metadata_for_build_wheel


def build_command(settings: Settings) -> str:
    """Builds it with the profile and the target that maturin is given, and returns its path."""
    parser = argparse.ArgumentParser(allow_abbrev=False)
    parser.add_argument("--profile", default="release")
    parser.add_argument("--target")
    flags, _ = parser.parse_known_args(maturin.get_maturin_pep517_args(settings))
    cargo = ["cargo", "build", "--message-format=json-render-diagnostics", "--bin=tracemill"]
    # With both packages, the parts get the features that the library will ask of them.
    cargo += ["--package=tracemill", "--package=tracemill-python", f"--profile={flags.profile}"]
    cargo += [f"--target={flags.target}"] if flags.target else []
    messages = map(json.loads, subprocess.check_output(cargo).splitlines())
    return next(str(each["executable"]) for each in messages if each.get("executable"))


@contextmanager
def command_in_place(settings: Settings) -> Iterator[None]:
    command = build_command(settings)
    (DATA / "scripts").mkdir(parents=True, exist_ok=True)
    try:
        shutil.copy(command, DATA / "scripts")
        yield
    finally:
        shutil.rmtree(DATA)


def build_wheel(
    wheel_directory: str, config_settings: Settings = None, metadata_directory: str | None = None
) -> str:
    with command_in_place(config_settings):
        return str(maturin.build_wheel(wheel_directory, config_settings, metadata_directory))


def build_editable(
    wheel_directory: str, config_settings: Settings = None, metadata_directory: str | None = None
) -> str:
    with command_in_place(config_settings):
        return str(maturin.build_editable(wheel_directory, config_settings, metadata_directory))
