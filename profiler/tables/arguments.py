"""Stores the arguments of events as JSON text on disk, and decodes them on request."""

import json
from collections.abc import Iterable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from itertools import chain, islice, pairwise
from pathlib import Path
from queue import SimpleQueue
from typing import Any

import msgspec
import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from streamscope.profiler.tables import json_templates
from streamscope.profiler.tables.columns import NONE, Array, make_table, run_edges
from streamscope.profiler.tables.raw_fields import raw_columns, text_and_edges
from streamscope.profiler.tables.schemas import SCHEMAS
from streamscope.profiler.tables.text_column import TextColumn

# One file is in memory at a time. Later files are larger, so that there are few.
_FILE_BYTES = 2**25


class ArgumentFile:
    """Writes arguments to one Arrow file, which is open within its `with` block."""

    def __init__(self, path: Path) -> None:
        self.path, self.count, self.size = path, 0, 0
        self.templates: list[TextColumn | None] = []  # of each batch, if its writer knew them
        self._writer = pa.ipc.new_file(str(path), SCHEMAS["arguments"])

    def append(self, texts: pa.Array, templates: TextColumn | None = None) -> None:
        self.templates.append(templates)
        self._writer.write_batch(pa.record_batch([texts], schema=SCHEMAS["arguments"]))
        self.count += len(texts)
        self.size += texts.nbytes

    def close(self) -> None:
        self._writer.close()
        self._writer = None

    def __enter__(self) -> "ArgumentFile":
        return self

    def __exit__(self, *_: object) -> None:
        self.close()


class ArgumentStore:
    """Writes arguments into a folder as they arrive, and maps them back into memory."""

    def __init__(self, folder: Path) -> None:
        self._folder, self._named = folder, 0
        self._files: list[ArgumentFile] = []
        self._open: ArgumentFile | None = None
        self._mapped: list[pa.Table] = []  # the first files, as far as `table` has seen them
        self._finished: SimpleQueue[Path | None] = SimpleQueue()  # for `joined_into`

    @property
    def count(self) -> int:
        return sum(file.count for file in self._files)

    @property
    def files(self) -> list[Path]:
        """Finish the open file and return all files. A later `append` starts a new one."""
        self._close()
        return [file.path for file in self._files]

    def new_file(self) -> Path:
        """Return an unused path for a file of arguments."""
        self._named += 1
        return self._folder / f"arguments.{self._named}.arrow"

    def add(self, file: ArgumentFile) -> None:
        """Add a file that was written elsewhere, under a path from `new_file`."""
        self._close()
        self._files.append(file)
        self._finished.put(file.path)

    def append(self, texts: pa.Array) -> Array:
        """Store JSON objects and return their rows."""
        if self._open and self._open.size > _FILE_BYTES * (1 + len(self._files) / 4):
            self._close()
        if self._open is None:
            self._open = ArgumentFile(self.new_file())
            self._files.append(self._open)
        self._open.append(texts)
        return np.arange(self.count - len(texts), self.count, dtype=np.int32)

    def extend(self, batches: Iterable[pa.Array]) -> Array:
        """Store batches of JSON objects and return their rows. One file saves joining later."""
        first = self.count
        with ArgumentFile(self.new_file()) as file:
            for texts in batches:
                file.append(texts)
        self.add(file)
        return np.arange(first, self.count, dtype=np.int32)

    def table(self) -> pa.Table:
        """Return all arguments that were stored so far."""
        self._mapped += [mapped([file]) for file in self.files[len(self._mapped) :]]
        return pa.concat_tables(self._mapped or [make_table("arguments")])

    def pick(self, rows: Array, *keys: str) -> list[pa.Array]:
        """Return what the function `pick` does, with only one file in memory at a time."""
        edges = np.cumsum([0, *(file.count for file in self._files)])
        rows, places = _distinct(rows)
        of_files = np.split(rows, np.searchsorted(rows, edges[1:-1]))
        self._close()
        parts = [
            _values(texts, in_batch, keys, None if at == NONE else file.templates[at])
            for file, in_file, first in zip(self._files, of_files, edges, strict=False)
            if len(in_file)
            for at, texts, in_batch in _batches_with(mapped([file.path]), in_file - first)
        ]
        return _join_picked(parts, places, keys)

    @contextmanager
    def joined_into(self, target: Path) -> Iterator[None]:
        """Join all arguments into one file during the block, on a thread. That uses the store up.

        There is no such file if the store stays empty, or if the joining fails.
        """
        with ThreadPoolExecutor(1) as thread:
            joining = thread.submit(_join_files, iter(self._finished.get, None), target)
            try:
                yield
                self._close()
            finally:
                self._finished.put(None)
        if joining.exception():
            target.unlink(missing_ok=True)

    def _close(self) -> None:
        if self._open:
            self._open.close()
            self._finished.put(self._open.path)
            self._open = None


def _join_files(files: Iterator[Path], target: Path) -> None:
    """Copy files of arguments into one, a batch at a time. A lone file is only moved."""
    first_two = list(islice(files, 2))
    if len(first_two) == 1:
        first_two[0].rename(target)
    elif first_two:
        with ArgumentFile(target) as joined:
            for file in chain(first_two, files):
                with pa.OSFile(str(file)) as source:
                    reader = pa.ipc.open_file(source)
                    for at in range(reader.num_record_batches):
                        joined.append(reader.get_batch(at)["json"])


def mapped(files: Iterable[Path]) -> pa.Table:
    """Return these Arrow files as one memory-mapped table."""
    return pa.concat_tables(pa.ipc.open_file(pa.memory_map(str(file))).read_all() for file in files)


def _batches_with(arguments: pa.Table, rows: Array) -> Iterator[tuple[int, pa.Array, Array]]:
    """Yield each batch that has some of these ascending rows: its number, texts and those rows.

    Rows that are NONE come first, in a batch of one empty object whose number is NONE.
    """
    # Arrow's own `take` would first join all batches, which reads the whole file.
    batches = arguments["json"].chunks
    first = np.cumsum([0, *map(len, batches)])
    batch = np.searchsorted(first, rows, side="right") - 1
    for low, high in pairwise(run_edges(batch)):
        if rows[low] == NONE:
            yield NONE, pa.array(["{}"]), np.zeros(high - low, np.int32)
        else:
            yield batch[low], batches[batch[low]], rows[low:high] - first[batch[low]]


def _by_batch(arguments: pa.Table, rows: Array) -> Iterator[pa.Array]:
    """Yield the texts of ascending rows, one array for each batch of the table."""
    return (texts.take(in_batch) for _, texts, in_batch in _batches_with(arguments, rows))


def _distinct(rows: Array) -> tuple[Array, Array | None]:
    """Return the distinct rows in ascending order, and the place of each row if that differs."""
    return (rows, None) if np.all(rows[1:] > rows[:-1]) else np.unique(rows, return_inverse=True)


def _in_places(parts: Iterable[pa.Array], places: Array | None) -> pa.Array:
    joined = pa.concat_arrays([pa.array([], pa.string()), *parts])
    return joined if places is None else joined.take(places)


def texts(arguments: pa.Table, rows: Array) -> pa.Array:
    """Return the JSON text of these rows, each on one line."""
    rows, places = _distinct(rows)
    trimmed = pc.ascii_trim_whitespace(_in_places(_by_batch(arguments, rows), places))
    return pc.replace_substring_regex(trimmed, r"[\r\n]\s*", "")


def decoded(arguments: pa.Table, rows: Array) -> Iterator[dict[str, Any]]:
    """Yield the decoded arguments of ascending rows, with one batch in memory at a time."""
    for part in _by_batch(arguments, rows):
        yield from _decode(part)


def decoded_once(arguments: pa.Table, rows: Array) -> Iterator[tuple[list[dict[str, Any]], Array]]:
    """Yield the distinct arguments of each batch of ascending rows, and which each row has."""
    for part in _by_batch(arguments, rows):
        encoded = part.dictionary_encode()
        yield _decode(encoded.dictionary), encoded.indices.to_numpy()


def _decode(objects: pa.Array) -> list[dict[str, Any]]:
    try:
        return _OBJECTS.decode(_as_list(objects))
    except msgspec.ValidationError:  # an integer of thousands of digits
        return list(
            json.loads(_as_list(objects), parse_int=lambda n: (int if len(n) < 99 else str)(n))
        )


# With a hook, a number beyond float's range becomes infinity instead of an error.
_OBJECTS = msgspec.json.Decoder(list[dict[str, Any]], float_hook=float)


def of_row(arguments: pa.Table, row: int | None) -> dict[str, Any]:
    """Return the decoded arguments of one row; an empty dictionary for None."""
    return next(decoded(arguments, np.array([NONE if row is None else row])))


def pick(arguments: pa.Table, rows: Array, *keys: str) -> list[pa.Array]:
    """Return, for each key, its value in each row as unquoted text; empty where it is absent."""
    rows, places = _distinct(rows)
    batches = _batches_with(arguments, rows)
    return _join_picked([_values(texts, some, keys) for _, texts, some in batches], places, keys)


def _values(
    objects: pa.Array, rows: Array, keys: Sequence[str], known: TextColumn | None = None
) -> list[pa.Array]:
    """Return, for each key, its value in these rows as JSON text. `known` are the templates."""
    if known:
        templates: TextColumn | None = known[rows].compact()
    else:
        objects, rows = objects.take(rows), np.arange(len(rows))
        templates = json_templates.find(objects)
    if templates and (offsets := json_templates.value_offsets(templates.texts, keys)) is not None:
        starts = text_and_edges(objects)[1][rows, None]
        return [
            json_templates.values_at(objects, of_key.take(templates.codes, axis=0) + starts)
            if of_key.any()
            else pa.repeat("", len(rows))
            for of_key in offsets.swapaxes(0, 1)
        ]
    text, _ = text_and_edges(objects.take(rows) if known else objects)
    # msgspec needs nothing between the objects.
    return raw_columns(json_templates.picking_decoder(*keys).decode_lines(text.data), keys)


def _join_picked(
    parts: list[list[pa.Array]], places: Array | None, keys: Sequence[str]
) -> list[pa.Array]:
    joined = (_in_places((part[at] for part in parts), places) for at in range(len(keys)))
    return [pc.ascii_trim(values, '"') for values in joined]


def _as_list(objects: pa.Array) -> bytes:
    """Return JSON objects as the text of one JSON list."""
    joined = pc.binary_join(pa.ListArray.from_arrays([0, len(objects)], objects), ",")
    return b"[%b]" % joined[0].as_buffer()
