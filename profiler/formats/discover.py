"""Finds the traces that a path stands for, or says why there are none."""

import json
import os
import re
from pathlib import Path

from profiler.errors import StreamscopeError
from profiler.formats.chrome.scan import LIST_START, PHASE
from profiler.formats.repeats import Trace, without_repeats
from profiler.formats.text import CHUNK, Text
from profiler.formats.troubles import Troubles
from profiler.tables import saved
from profiler.wording import natural_key

MOST_FILES = 200_000
_TRACE_NAME = re.compile(r".*\.(jsonl?|chrome_trace|trace)(\.gz|\.xz)?", re.I)

_ASCEND_TEXT = (
    "Export it as text with `msprof --export=on --output=PROF_FOLDER`, or for torch_npu with "
    "`export_type=torch_npu.profiler.ExportType.Text` and `torch_npu.profiler.profiler.analyse`."
)
# What else a capture may hold, by file name, and how to get a trace from it.
_NOT_TEXT = {
    r"(ascend_pytorch_profiler|msprof|analysis).*\.db": f"an Ascend database. {_ASCEND_TEXT}",
    r".*\.slice_\d+(\.done)?|torch\.op_(range|mark)": f"raw Ascend data. {_ASCEND_TEXT}",
    r"visualize_data\.bin": "msprof op's binary data. Open the trace.json written beside it.",
    r".*\.(nsys-rep|qdrep|ncu-rep)": (
        "an Nsight report. Capture with torch.profiler and call `export_chrome_trace`."
    ),
    r".*\.vpd": (
        "TopsVisualProfiler data. Capture with torch.profiler on torch_gcu and call "
        "`export_chrome_trace`."
    ),
    r".*\.xplane\.pb": (
        "raw XLA data. Pass `create_perfetto_trace=True` to `jax.profiler.trace` for a JSON trace."
    ),
    r".*\.(pftrace|perfetto-trace)": "a binary Perfetto trace. Convert it with `traceconv json`.",
    r".*\.(db|sqlite3?)": "a database. Export it as Chrome trace JSON with the tool that wrote it.",
    r".*\.(zip|tar|tgz|tar\.gz|7z|rar)": "an archive. Unpack it and open the folder.",
}


def find_traces(path: Path, troubles: Troubles) -> list[Trace]:
    if not path.exists():
        raise StreamscopeError(f"{path} does not exist.")
    if path.is_dir():
        return _in_folder(path, troubles)
    if not path.is_file():
        raise StreamscopeError(f"{path} is a pipe or a device. Save the trace to a file first.")
    head = _head(path)
    if not _is_trace(head):
        raise StreamscopeError(f"{path} {_why_not(path, head)}")
    return [[path]]


def _head(file: Path) -> str:
    """Enough text to hold the start of a list of events."""
    text = Text(file)
    text.fill(CHUNK // 16)
    if text.buffer.lstrip().startswith("{") and not _is_trace(text.buffer):
        text.fill(64 * CHUNK)  # some writers put large tables first
    return text.buffer.lstrip()


def _is_trace(head: str) -> bool:
    return head.startswith(("{", "[")) and bool(LIST_START.search(head) or PHASE.search(head))


def _advice(name: str) -> str | None:
    found = (text for pattern, text in _NOT_TEXT.items() if re.fullmatch(pattern, name, re.I))
    return next(found, None)


def _why_not(file: Path, head: str) -> str:
    if advice := _advice(f"{file.name}.db" if head.startswith("SQLite format") else file.name):
        return f"is {advice}"
    if not head:
        return "is empty."
    if head.startswith(("{", "[")) and not _is_other_json(head):
        return "is not valid JSON, and ends before any trace event."
    if head.startswith(("{", "[")):
        return "is JSON, but not a trace: it has no `traceEvents` and no events with a `ph`."
    return f"is not a trace: it starts with {head[:24]!r}, where JSON was expected."


def _in_folder(folder: Path, troubles: Troubles) -> list[Trace]:
    files = _files_below(folder)
    found, failures = [], []
    for file in filter(lambda file: _TRACE_NAME.fullmatch(file.name), files):
        try:
            if _is_trace(head := _head(file)):
                found.append(file)
            elif not _is_other_json(head):
                raise StreamscopeError(f"{file} {_why_not(file, head)}")
        except StreamscopeError as error:
            failures.append(str(error))
    # A capture is a folder just below this one; it may hold a database beside its trace.
    with_text = {file.relative_to(folder).parts[0] for file in found}
    without = {
        top: f"{folder / top} holds no trace, only {advice}"
        for file in reversed(files)
        if (top := file.relative_to(folder).parts[0]) not in with_text
        and file.parent != folder
        and (advice := _advice(file.name))
    }
    if found:
        for failure in (*failures, *without.values()):
            troubles.warn(f"Left out: {failure}")
        return without_repeats(found, troubles)
    for file in files:
        if advice := _advice(file.name):
            failures.append(f"{folder} holds no trace, only {advice}")
    failures.append(f"{folder} holds no trace: no JSON file in it has trace events.")
    raise StreamscopeError(failures[0])


def _is_other_json(head: str) -> bool:
    """A whole document that is no trace, such as a configuration."""
    try:
        json.JSONDecoder().raw_decode(head)
    except (ValueError, RecursionError):
        return len(head) >= CHUNK // 16 and head.startswith(("{", "["))  # only its start was read
    return True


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
