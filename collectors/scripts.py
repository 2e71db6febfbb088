"""Finds a user's script or a built-in workload, and runs it as Python would."""

import runpy
import sys
from collections.abc import Sequence
from pathlib import Path

from _streamscope_names import left_to_the_user
from profiler.errors import StreamscopeError

BUILTIN = "builtin:"
WORKLOADS = {
    file.stem.replace("_", "-"): file
    for file in sorted(Path(__file__).with_name("workloads").glob("[!_]*.py"))
}


def find_script(name: str) -> Path:
    if name.startswith(BUILTIN):
        if found := WORKLOADS.get(name.removeprefix(BUILTIN).replace("_", "-").lower()):
            return found
        listed = ", ".join(BUILTIN + each for each in WORKLOADS)
        raise StreamscopeError(f"There is no {name}. Choose from {listed}.")
    if not Path(name).is_file():
        raise StreamscopeError(f"{name} is {'no script' if Path(name).exists() else 'not there'}.")
    return Path(name)


def run_script(script: Path, arguments: Sequence[str]) -> None:
    """A script that exits with status 0 has not failed."""
    saved = sys.argv, sys.path[:]
    sys.argv = [str(script), *arguments]
    if script not in WORKLOADS.values():
        sys.path.insert(0, str(script.resolve().parent))
    try:
        with left_to_the_user():
            runpy.run_path(str(script), run_name="__main__")
    except SystemExit as exit:
        if exit.code:
            raise
    finally:
        sys.argv, sys.path[:] = saved
