"""Finds the captures that a path stands for, or says why there are none."""

import os
import re
from collections import defaultdict
from pathlib import Path

from profiler.errors import StreamscopeError
from profiler.formats.captures import COMPANIONS, KERNEL_TABLES, Capture
from profiler.formats.recognise import advice, is_other_json, kind_of, why_not
from profiler.formats.repeats import without_repeats
from profiler.formats.sheets.kinds import SUFFIXES
from profiler.tables import saved
from profiler.tables.troubles import Troubles
from profiler.wording import natural_key

MOST_FILES = 200_000
_JSON_NAME = re.compile(r".*\.(jsonl?|chrome_trace|trace)(\.gz|\.xz)?", re.I)
_ASCEND_TRACE = re.compile(r"trace_view\.json.*|msprof_.*")


def find_captures(path: Path, troubles: Troubles) -> list[Capture]:
    if not path.exists():
        raise StreamscopeError(f"{path} does not exist.")
    if path.is_dir():
        return _in_folder(path, troubles)
    if not path.is_file():
        raise StreamscopeError(f"{path} is a pipe or a device. Save the trace to a file first.")
    kind = kind_of(path)
    if kind is None:
        raise StreamscopeError(f"{path} {why_not(path)}")
    if kind in COMPANIONS:
        raise StreamscopeError(
            f"{path} has no pipe times. Open its folder, or PipeUtilization.csv."
        )
    # Some files say little without those that their tool writes beside them.
    wanted = {"pipe_utilization": COMPANIONS, "pipe_statistic": ("instruction_statistic",)}.get(
        kind, ()
    )
    if kind == "trace" and _ASCEND_TRACE.fullmatch(path.name):
        wanted = KERNEL_TABLES
    beside = [file for file in path.parent.glob("*.csv") if file.is_file()] if wanted else []
    files = {other: own for other, own in _by_kind(sorted(beside), []).items() if other in wanted}
    return [Capture({kind: [path]} | _latest_kernel_table(files))]


def _by_kind(files: list[Path], failures: list[str]) -> dict[str, list[Path]]:
    found = defaultdict(list)
    for file in files:
        is_json = _JSON_NAME.fullmatch(file.name)
        try:
            if (is_json or file.suffix.lower() in SUFFIXES) and (kind := kind_of(file)):
                found[kind].append(file)
            elif is_json and not is_other_json(file):
                failures.append(f"{file} {why_not(file)}")
        except StreamscopeError as error:
            failures.append(str(error))
    return found


def _latest_kernel_table(files: dict[str, list[Path]]) -> dict[str, list[Path]]:
    """kernel_details repeats op_summary, and a later export an earlier one."""
    kind = next((kind for kind in KERNEL_TABLES if kind in files), None)
    others = {other: own for other, own in files.items() if other not in KERNEL_TABLES}
    if kind is None:
        return others
    sliced = [file for file in files[kind] if "_slice_" in file.name]
    return others | {kind: sliced or files[kind][-1:]}


def _in_folder(folder: Path, troubles: Troubles) -> list[Capture]:
    files = _files_below(folder)
    failures: list[str] = []
    found = _by_kind(files, failures)
    captures = _grouped(found, troubles)
    # A rank is a folder just below this one; it may hold a database beside its trace.
    with_text = {path.relative_to(folder).parts[0] for each in captures for path in each.paths}
    without = {
        top: f"{folder / top} holds no trace, only {told}"
        for file in reversed(files)
        if (top := file.relative_to(folder).parts[0]) not in with_text
        and file.parent != folder
        and (told := advice(file.name))
    }
    if captures:
        for failure in (*failures, *without.values()):
            troubles.warn(f"Left out: {failure}")
        return captures
    failures += (f"{folder} holds no trace, only {told}" for f in files if (told := advice(f.name)))
    failures.append(f"{folder} holds no trace, memory plan or table of pipes or kernels.")
    raise StreamscopeError(failures[0])


def _grouped(found: dict[str, list[Path]], troubles: Troubles) -> list[Capture]:
    traces = without_repeats(found.pop("trace", []), troubles)
    captures = [Capture({"trace": trace}) for trace in traces]
    if tunings := found.pop("tuning", None):  # a cache has a folder for each kernel
        captures.append(Capture({"tuning": tunings}))
    torch_npu = {
        trace[0].parent.parent for trace in traces if trace[0].name.startswith("trace_view")
    }
    folders: dict[Path, dict[str, list[Path]]] = defaultdict(dict)
    for kind, files in found.items():
        for file in files:
            if not any(
                up.name.startswith("PROF_") and up.parent in torch_npu for up in file.parents
            ):
                folders[file.parent].setdefault(kind, []).append(file)
    for folder, own in folders.items():
        beside = [c for c in captures if "trace" in c.files and c.paths[0].parent == folder]
        measured = own.pop("pipe_utilization", [])
        companions = {kind: own.pop(kind) for kind in COMPANIONS if kind in own}
        rest = _latest_kernel_table(own)
        if len(beside) == 1:
            beside[0].files |= rest
        elif rest:
            captures.append(Capture(rest))
        shared = companions if len(measured) == 1 else {}
        captures += (Capture({"pipe_utilization": [file]} | shared) for file in measured)
    return captures


def _files_below(folder: Path) -> list[Path]:
    files: list[Path] = []
    for parent, folders, names in os.walk(folder):
        folders[:] = [name for name in folders if not name.startswith(".")]
        if saved.is_saved(Path(parent)):
            folders.clear()
        else:
            files += (Path(parent, name) for name in names if not name.startswith("."))
        if len(files) > MOST_FILES:
            raise StreamscopeError(f"{folder} holds too many files. Choose the capture's folder.")
    return sorted(filter(Path.is_file, files), key=lambda file: natural_key(str(file)))
