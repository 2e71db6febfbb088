"""Reads a file's events into columns. A large file is read in chunks, on several cores.

A cut between two chunks is a guess. It was right if the chunk before it ends with a whole event.
Otherwise the rest of the file is read in one piece. A large compressed file is first
decompressed to the disk, while the workers start.
"""

import re
import shutil
from contextlib import closing
from dataclasses import dataclass, replace
from itertools import pairwise
from pathlib import Path
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc

from streamscope.profiler import limits, workers
from streamscope.profiler.errors import StreamscopeError
from streamscope.profiler.process_setup import keep_freed_memory
from streamscope.profiler.readers.chrome import times
from streamscope.profiler.readers.chrome.batches import Batch
from streamscope.profiler.readers.chrome.nesting import flatten_deep_values
from streamscope.profiler.readers.chrome.tokenizer import CUT, Tokenizer
from streamscope.profiler.readers.text import (
    BLOCK_SIZE,
    Progress,
    TextStream,
    decompress_sound_file,
    is_compressed,
    likely_text_size,
    no_progress,
)
from streamscope.profiler.tables.argument_store import ArgumentFile, ArgumentStore
from streamscope.profiler.tables.columns import Array
from streamscope.profiler.tables.notices import NoticeLog

CHUNK_SIZE = 4 * BLOCK_SIZE
MAX_CHUNKS = 64  # each leaves a file of arguments
# The fields that mostly repeat together, and those that most events lack.
REPEATED_FIELDS = ("ph", "cat", "name", "pid", "tid", "bp")
OPTIONAL_FIELDS = ("id", "id2", "bind_id", "scope", "flow_in", "flow_out", "streamscope")

_CUT = re.compile(CUT.encode())


@dataclass(frozen=True)
class Chunk:
    """Names a range of bytes of a trace file, which one process reads."""

    path: Path
    arguments: Path  # where to write them
    start: int = 0
    end: int | None = None
    first_event: int = 0
    name: Path | None = None  # of the compressed file whose content `path` holds


@dataclass
class ChunkResult:
    """Holds the events of one chunk as columns, with its arguments, header keys and notices."""

    batches: list[pa.Table]
    arguments: ArgumentFile
    header: dict[str, Any]
    log: NoticeLog


def read_file(path: Path, store: ArgumentStore, progress: Progress) -> list[ChunkResult]:
    """Return the events of a file, as one result for each chunk."""
    processes = workers.process_count(1 + likely_text_size(path) // workers.BYTES_PER_PROCESS)
    if processes == 1:
        return [_read_chunk(Chunk(path, store.new_file()), progress)]
    workers.start_pool(processes - 1, __name__)
    if is_compressed(path):
        return _read_compressed(path, store, progress)
    return _read_in_chunks(path, path, store, progress)


def _read_compressed(path: Path, store: ArgumentStore, progress: Progress) -> list[ChunkResult]:
    """Read a decompressed copy in chunks. With damage or little room, read the file as a stream."""
    keep_freed_memory(likely_text_size(path))
    size, plain = path.stat().st_size, store.new_file()
    has_room = shutil.disk_usage(plain.parent).free > 4 * likely_text_size(path)
    try:
        # Decompressing is the first quarter of the progress.
        if has_room and decompress_sound_file(path, plain, lambda count: progress(count // 4)):
            share = 0.75 * size / max(plain.stat().st_size, 1)
            return _read_in_chunks(plain, path, store, lambda count: progress(int(share * count)))
    finally:
        plain.unlink(missing_ok=True)
    return [_read_chunk(Chunk(path, store.new_file()), lambda count: progress(3 * count // 4))]


def _read_in_chunks(
    path: Path, name: Path, store: ArgumentStore, progress: Progress
) -> list[ChunkResult]:
    size = path.stat().st_size
    cuts = pairwise([0, *_find_cuts(path, size), None])
    chunks = [Chunk(path, store.new_file(), start or 0, end, name=name) for start, end in cuts]
    attempts = []
    with closing(workers.parallel_map(_try_read_chunk, chunks, work_here=True)) as results:
        for chunk, read in zip(chunks, results, strict=True):
            attempts.append(read)
            progress((chunk.end or size) - chunk.start)
    complete: list[ChunkResult] = []
    for at, read in enumerate(attempts):
        if read is None:
            for chunk in chunks[at:]:
                chunk.arguments.unlink(missing_ok=True)
            before = sum(earlier.arguments.count for earlier in complete)
            rest = replace(chunks[at], end=None, first_event=before)
            return [*complete, _read_chunk(rest, lambda _: progress(0))]
        complete.append(read)
    return complete


def _find_cuts(path: Path, size: int) -> list[int]:
    """Return evenly spaced offsets at which an event seems to start."""
    cuts = set()
    with path.open("rb") as file:
        for offset in range(step := max(CHUNK_SIZE, size // MAX_CHUNKS + 1), size, step):
            file.seek(offset)
            text = file.read(BLOCK_SIZE // 16)
            likely = pairwise(cut.end() for cut in _CUT.finditer(text))
            cuts.add(next((offset + a for a, b in likely if b'"ph"' in text[a:b]), 0))
    return sorted(cuts - {0})


def _try_read_chunk(chunk: Chunk) -> ChunkResult | None:
    try:
        return _read_chunk(chunk, no_progress)
    except StreamscopeError:  # if it is no fault of the cut, it will come again
        return None


def _read_chunk(chunk: Chunk, progress: Progress) -> ChunkResult:
    keep_freed_memory(likely_text_size(chunk.path))
    text = TextStream(chunk.path, progress, chunk.start, chunk.end, chunk.name)
    tokenizer = Tokenizer(text, chunk.first_event)
    with ArgumentFile(chunk.arguments) as arguments:
        batches = [_columns(events, arguments, tokenizer.log) for events in tokenizer.batches()]
    joined = [join_batches(batches).unify_dictionaries().combine_chunks()] if batches else []
    return ChunkResult(joined, arguments, tokenizer.header.keys, tokenizer.log)


def join_batches(batches: list[pa.Table]) -> pa.Table:
    """Return the batches as one table. A field that a batch lacks is null there."""
    return pa.concat_tables(batches, promote_options="default")


def _columns(batch: Batch, arguments: ArgumentFile, log: NoticeLog) -> pa.Table:
    """Return a batch of events as a table, and write their arguments to the file."""
    _write_arguments(batch, arguments, log)
    columns = {"head": batch.heads(len(REPEATED_FIELDS))}
    for key in filter(batch.has, OPTIONAL_FIELDS):
        columns[key] = batch[key].dictionary_encode()
    for key in ("ts", "dur"):
        columns[key], columns[f"{key}_fraction"] = times.parse(batch[key])
    return pa.table(columns)


def _write_arguments(batch: Batch, file: ArgumentFile, log: NoticeLog) -> None:
    """Write the arguments of each event as a JSON object."""
    texts, templates = batch["args"], batch.argument_templates
    texts = pc.if_else(pc.equal(texts, ""), "{}", texts)
    # What holds for a template holds for all its objects.
    if templates and _as_flat_objects(templates.texts)[0].equals(templates.texts):
        file.append(texts, templates)
        return
    texts, deep = _as_flat_objects(texts)
    log.about(deep + file.count, "warning", "arguments-too-deep", limit=limits.NESTING)
    file.append(texts)


def _as_flat_objects(texts: pa.Array) -> tuple[pa.Array, Array]:
    """Return JSON values as objects that do not nest too deeply, and which of them did."""
    is_object = pc.starts_with(texts, "{")
    if not pc.all(is_object).as_py():
        wrapped = pc.binary_join_element_wise('{"value":', texts, "}", "")
        texts = pc.if_else(is_object, texts, pc.if_else(pc.equal(texts, "null"), "{}", wrapped))
    return flatten_deep_values(texts)
