"""Decodes the arguments of events, which are kept as JSON text, on request."""

import json
from collections.abc import Callable, Iterable, Iterator, Sequence
from itertools import chain
from pathlib import Path
from typing import Any, NamedTuple

import msgspec
import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from streamscope.profiler.tables import json_templates
from streamscope.profiler.tables.columns import NONE, Array, contiguous
from streamscope.profiler.tables.profile import Profile, cached
from streamscope.profiler.tables.raw_fields import raw_columns, text_and_edges
from streamscope.profiler.tables.row_order import split_rows
from streamscope.profiler.tables.text_column import TextColumn

_DECODED_AT_ONCE = 2**16  # rows
_LEAST_REMEMBERED = 2**13  # rows
_LEAST_REPEATS = 8  # objects for each remembered template, on average


def mapped(files: Iterable[Path]) -> pa.Table:
    """Return these Arrow files as one memory-mapped table."""
    return pa.concat_tables(pa.ipc.open_file(pa.memory_map(str(file))).read_all() for file in files)


class BatchRows(NamedTuple):
    """Names some rows of one batch of arguments."""

    objects: pa.Array
    rows: Array
    templates: TextColumn | None = None  # of all the objects, if they are known
    is_varied: bool = False  # it is known that templates would not help


def _batches_with(arguments: pa.Table, rows: Array) -> Iterator[BatchRows]:
    # Arrow's own `take` would first join all batches, which reads the whole file.
    batches = arguments["json"].chunks
    for at, in_batch in split_rows(rows, list(map(len, batches))):
        yield BatchRows(batches[at], in_batch)


def _unknown(rows: Array) -> list[BatchRows]:
    """Return a batch with an empty object for each of the rows that is NONE, if any is."""
    count = np.count_nonzero(rows == NONE)
    return [BatchRows(pa.array(["{}"]), np.zeros(count, np.int32))] if count else []


def _by_batch(arguments: pa.Table, rows: Array) -> Iterator[pa.Array]:
    """Yield the texts of ascending rows, one array for each batch of the table."""
    batches = chain(_unknown(rows), _batches_with(arguments, rows))
    return (batch.objects.take(batch.rows) for batch in batches)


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
    for first in range(0, len(rows), _DECODED_AT_ONCE):
        parts = list(_by_batch(arguments, rows[first : first + _DECODED_AT_ONCE]))
        encoded = contiguous(pa.chunked_array(parts).dictionary_encode())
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


def pick(profile: Profile, rows: Array, *keys: str) -> list[pa.Array]:
    """Return, for each key, its value in each row as unquoted text; empty where it is absent.

    Where most rows of a batch are wanted, as in a kernel table, its templates are found only once.
    """
    batches = profile.arguments["json"].chunks

    def batches_with(rows: Array) -> Iterator[BatchRows]:
        for at, own in split_rows(rows, list(map(len, batches))):
            if 2 * len(own) < max(len(batches[at]), _LEAST_REMEMBERED):
                yield BatchRows(batches[at], own)
            else:
                templates = _templates(profile, at)
                yield BatchRows(batches[at], own, templates, is_varied=not templates)

    return pick_from_batches(batches_with, rows, keys)


@cached
def _templates(profile: Profile, batch: int) -> TextColumn | None:
    """Return a batch's templates, if they are few enough to keep."""
    templates = json_templates.find(profile.arguments["json"].chunk(batch))
    is_few = templates and _LEAST_REPEATS * len(templates.texts) <= len(templates.codes)
    return templates if is_few else None


def pick_from_batches(
    batches: Callable[[Array], Iterable[BatchRows]], rows: Array, keys: Sequence[str]
) -> list[pa.Array]:
    """Return what `pick` does, given a function that finds the batches of ascending rows."""
    rows, places = _distinct(rows)
    parts = [_values(batch, keys) for batch in chain(_unknown(rows), batches(rows))]
    joined = (_in_places((part[at] for part in parts), places) for at in range(len(keys)))
    return [pc.ascii_trim(values, '"') for values in joined]


def _values(batch: BatchRows, keys: Sequence[str]) -> list[pa.Array]:
    """Return, for each key, its value in the batch's rows as JSON text."""
    objects, rows, templates, is_varied = batch
    if templates:
        templates = templates[rows].compact()
    elif not is_varied and all(map(json_templates.can_find, keys)):
        objects, rows = objects.take(rows), np.arange(len(rows))
        templates = json_templates.find(objects)
    values = _by_template(objects, rows, templates, keys) if templates else {}
    if others := [key for key in keys if key not in values]:
        # msgspec needs nothing between the objects.
        text, _ = text_and_edges(objects.take(rows) if len(rows) < len(objects) else objects)
        structs = json_templates.picking_decoder(*others).decode_lines(text.data)
        values |= zip(others, raw_columns(structs, others), strict=True)
    return [values[key] for key in keys]


def _by_template(
    objects: pa.Array, rows: Array, templates: TextColumn, keys: Sequence[str]
) -> dict[str, pa.Array]:
    """Return the values of those keys that the templates of these rows can locate."""
    keys = list(filter(json_templates.can_find, keys))
    if not keys or (offsets := json_templates.value_offsets(templates.texts, keys)) is None:
        return {}
    starts = text_and_edges(objects)[1][rows, None]
    return {
        key: json_templates.values_at(objects, of_key.take(templates.codes, axis=0) + starts)
        if of_key.any()
        else pa.repeat("", len(rows))
        for key, of_key in zip(keys, offsets.swapaxes(0, 1), strict=True)
    }


def _as_list(objects: pa.Array) -> bytes:
    """Return JSON objects as the text of one JSON list."""
    joined = pc.binary_join(pa.ListArray.from_arrays([0, len(objects)], objects), ",")
    return b"[%b]" % joined[0].as_buffer()
