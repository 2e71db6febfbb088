"""Finds the traces that a path stands for, or says why there are none."""

import os
import re
from collections import defaultdict
from pathlib import Path

from profiler.errors import StreamscopeError
from profiler.formats.chrome.scan import LIST_START, PHASE
from profiler.formats.producers.pipes import CORE_FOLDER
from profiler.formats.text import CHUNK, Text
from profiler.formats.troubles import Troubles
from profiler.tables import saved
from profiler.wording import natural_key

Trace = list[Path]  # one trace, which its producer may have split over several files

MOST_FILES = 200_000
_TRACE_NAME = re.compile(r".*\.(jsonl?|chrome_trace|trace)(\.gz|\.xz)?", re.I)
_MSPROF = re.compile(r"msprof_(?:slice_(?P<part>\d+)_)?(?P<time>\d+)(?:_slice_\d+)?\.json.*")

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
    if head.startswith(("{", "[")):
        return "is JSON, but not a trace: it has no `traceEvents` and no events with a `ph`."
    return f"is not a trace: it starts with {head[:24]!r}, where JSON was expected."


def _in_folder(folder: Path, troubles: Troubles) -> list[Trace]:
    files = _files_below(folder)
    found = []
    for file in files:
        try:
            if _TRACE_NAME.fullmatch(file.name) and _is_trace(_head(file)):
                found.append(file)
        except StreamscopeError as error:
            troubles.warn(f"Left out: {error}")
    if found:
        return _joined(_without_repeats(found), troubles)
    if unreadable := troubles.notices():
        raise StreamscopeError(unreadable[0].message.removeprefix("Left out: "))
    for file in files:
        if advice := _advice(file.name):
            raise StreamscopeError(f"{folder} holds no trace, only {advice}")
    raise StreamscopeError(f"{folder} holds no trace: no JSON file in it has trace events.")


def _files_below(folder: Path) -> list[Path]:
    files: list[Path] = []
    for parent, folders, names in os.walk(folder):
        folders[:] = [name for name in folders if not name.startswith(".")]
        if not saved.is_saved(Path(parent)):
            files += (Path(parent, name) for name in names if not name.startswith("."))
        if len(files) > MOST_FILES:
            raise StreamscopeError(f"{folder} holds too many files. Choose the capture's folder.")
    return sorted(filter(Path.is_file, files), key=lambda file: natural_key(str(file)))


def _without_repeats(files: list[Path]) -> list[Path]:
    """Vendors write the same events twice: per layer or per core, and merged."""
    torch_npu = {file.parent.parent for file in files if file.name.startswith("trace_view.json")}
    msprof = {file.parent for file in files if _MSPROF.fullmatch(file.name)}
    listed = set(files)

    def is_repeat(file: Path) -> bool:
        if any(up.name.startswith("PROF_") and up.parent in torch_npu for up in file.parents):
            return True
        if file.parent in msprof and not _MSPROF.fullmatch(file.name):
            return True
        if CORE_FOLDER.fullmatch(file.parent.name):
            return file.parent.parent / "trace.json" in listed
        return file.suffix in (".gz", ".xz") and file.with_suffix("") in listed

    return [file for file in files if not is_repeat(file)]


def _joined(files: list[Path], troubles: Troubles) -> list[Trace]:
    """msprof splits a large export into slices, and keeps earlier exports beside the latest."""
    traces: list[Trace] = []
    exports: dict[Path, dict[str, list[tuple[str, Path]]]] = defaultdict(lambda: defaultdict(list))
    for file in files:
        if name := _MSPROF.fullmatch(file.name):
            exports[file.parent][name["part"] or file.name.partition("_slice_")[2]].append(
                (name["time"], file)
            )
        else:
            traces.append([file])
    for folder, parts in exports.items():
        wanted = [part for part in parts if part] or [""]
        traces.append([max(parts[part])[1] for part in wanted])
        if sum(map(len, parts.values())) > len(wanted):
            troubles.inform(f"{folder.name} holds several exports; the latest was read.")
    return sorted(traces, key=lambda trace: natural_key(str(trace[0])))
