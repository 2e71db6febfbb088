"""Does what must come before the command's imports: it starts workers, and limits BLAS.

The workers for a large trace then import while the command does. Nothing is parsed yet, so this
is a guess from the words of the command line. A wrong guess costs only idle processes. Importing
this module must not import NumPy or Arrow, which takes long.
"""

import os
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from itertools import islice, takewhile
from pathlib import Path

from streamscope.profiler import workers
from streamscope.profiler.cache_folder import has_entry_for

READING_COMMANDS = ("import", "open", "summary", "export", "what-if")
OTHER_COMMANDS = ("run", "demo", "compare", "calibrate")
_COMPUTING_COMMANDS = ("run", "demo", "calibrate")  # they, or a script, may need BLAS
_READER = "streamscope.profiler.readers.chrome.chunks"
_SEARCHED_FOLDERS = 16


def start_workers(words: Sequence[str]) -> None:
    """Start workers if the command is about to read one large trace."""
    if count := workers_needed(words):
        # If Ctrl+C ends the command during its imports, the workers' helpers clean up in silence.
        with _variable("PYTHONWARNINGS", "ignore"):
            workers.start_early(count, _READER)


def import_numpy(words: Sequence[str]) -> None:
    """Import NumPy without BLAS threads, which keep every core busy for a while as they start."""
    if not set(words[:1]) & set(_COMPUTING_COMMANDS):
        with _variable("OPENBLAS_NUM_THREADS", "1"):
            import numpy  # noqa: F401


def workers_needed(words: Sequence[str]) -> int:
    """Return how many workers the trace that these words name will be read with."""
    names = list(takewhile(lambda word: not word.startswith("-"), words))
    if names and names[0] in OTHER_COMMANDS:
        return 0
    if names and names[0] in READING_COMMANDS:
        del names[0]
    with suppress(OSError, RuntimeError):  # the command will report what is wrong with the path
        if len(names) == 1:
            path = Path(names[0]).resolve()
            large = [size for size in _json_sizes(path) if size >= workers.BYTES_PER_PROCESS]
            if len(large) == 1 and not has_entry_for([str(path)]):
                return workers.process_count(1 + large[0] // workers.BYTES_PER_PROCESS) - 1
    return 0


def _json_sizes(path: Path) -> Iterator[int]:
    """Yield the likely size of the text of a JSON file, or of those near the top of a folder."""
    folders = islice(os.walk(path), _SEARCHED_FOLDERS)
    files = [path, *(Path(folder, name) for folder, _, names in folders for name in names)]
    for file in files:
        if file.name.endswith((".json", ".json.gz")):
            yield file.stat().st_size * (workers.USUAL_COMPRESSION if file.suffix == ".gz" else 1)


@contextmanager
def _variable(name: str, value: str) -> Iterator[None]:
    """Set an environment variable during the block, unless the user has set it."""
    is_ours = name not in os.environ
    os.environ.setdefault(name, value)
    try:
        yield
    finally:
        if is_ours:
            del os.environ[name]
