"""Merges the tables of several profiles into one, on a common timeline."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from streamscope.profiler.tables.columns import concat_tables, contiguous, to_numpy, with_columns
from streamscope.profiler.tables.mapped_columns import mapped_column
from streamscope.profiler.tables.profile import Metadata, Profile, count_timed, tables
from streamscope.profiler.tables.schemas import COMMUNICATION_TABLES, SCHEMAS, TIME_COLUMNS

Change = Callable[[pa.Array], pa.Array]


class _Part(NamedTuple):
    """One profile's rows of a table, and how their columns change in the merged table."""

    rows: pa.Table
    changes: dict[str, Change]

    def column(self, name: str) -> pa.Array:
        values = contiguous(self.rows[name])
        return self.changes[name](values).cast(values.type) if name in self.changes else values

    def table(self) -> pa.Table:
        return with_columns(self.rows, **{name: self.column(name) for name in self.changes})


def merge(
    metadata: Metadata, profiles: Sequence[Profile], shifts: Sequence[int], folder: Path
) -> Profile:
    """Return profiles of different sources as one, each moved by its shift.

    The tables are built in temporary files in `folder`, one column of one profile at a time.
    """
    parts = _parts(profiles, shifts, is_one_capture=False)
    joined = {name: _mapped_table(of_table, folder) for name, of_table in parts.items()}
    arguments = pa.concat_tables(profile.arguments for profile in profiles)
    return Profile(metadata, arguments=arguments, **joined)


def with_part(profile: Profile, part: Profile) -> Profile:
    """Return the profile with another part of the same capture, aligned by the capture's clock.

    The two must share one arguments table.
    """
    origins = [side.metadata.origin_ns for side in (profile, part if len(part.tracks) else profile)]
    shifts = [origin - min(origins) for origin in origins]
    joined = {
        name: concat_tables([rows.table() for rows in of_table])
        for name, of_table in _parts([profile, part], shifts, is_one_capture=True).items()
    }
    # A profile without arguments has an empty table, and one built earlier has a shorter one.
    arguments = max(profile.arguments, part.arguments, key=len)
    return Profile(replace(profile.metadata, origin_ns=min(origins)), arguments=arguments, **joined)


def _parts(
    profiles: Sequence[Profile], shifts: Sequence[int], is_one_capture: bool
) -> dict[str, list[_Part]]:
    """Return the parts of each merged table but the arguments, in their order."""
    parts: dict[str, list[_Part]] = {name: [] for name in SCHEMAS if name != "arguments"}
    untimed = []  # `Profile` requires that slices without a usable time come last
    first = dict.fromkeys(("source", "track", "timed", "plan", "buffer", "arguments"), 0)
    first["untimed"] = sum(map(count_timed, profiles))
    for profile, shift, label in zip(profiles, shifts, _call_labels(profiles), strict=True):
        timed, changes = count_timed(profile), _changes(profile, first, shift, label)
        untimed.append(_Part(profile.slices[timed:], changes["slices"]))
        rows = tables(profile) | {"slices": profile.slices[:timed]}
        for name, collected in parts.items():
            collected.append(_Part(rows[name], changes[name]))
        first["track"] += len(profile.tracks)
        first["timed"] += timed
        first["untimed"] += len(profile.slices) - timed
        first["plan"] += len(profile.plans)
        first["buffer"] += len(profile.buffers)
        if not is_one_capture:  # a file of several processes has a source for each
            first["source"] += int(to_numpy(profile.tracks["source"]).max(initial=0)) + 1
            first["arguments"] += len(profile.arguments)
    parts["slices"] += [part for part in untimed if len(part.rows)]
    return parts


def _changes(
    profile: Profile, first: dict[str, int], shift: int, call_label: str
) -> dict[str, dict[str, Change]]:
    """Return how each table's columns change, given the first ids that the profile gets."""
    new_id = partial(_slice_ids, count_timed(profile), first["timed"], first["untimed"])
    changes: dict[str, dict[str, Change]] = {name: {} for name in SCHEMAS}
    for name in ("tracks", "devices", *COMMUNICATION_TABLES):
        changes[name] = {"source": _adding(first["source"])}
    for name, time in TIME_COLUMNS.items():
        changes[name] = {"track": _adding(first["track"]), time: _adding(shift)}
        if "arguments" in SCHEMAS[name].names:
            changes[name]["arguments"] = _adding(first["arguments"])
    changes["slices"] |= {"parent": new_id, "fine_start_ns": _adding(float(shift))}
    changes["links"] = {"source": new_id, "target": new_id}
    changes["buffers"] = {"plan": _adding(first["plan"])}
    changes["accesses"] = {"buffer": _adding(first["buffer"]), "slice": new_id}
    if call_label:
        changes["pipe_totals"] = {"core": partial(_labelled, call_label, profile.pipe_totals)}
    return changes


def _adding(offset: float) -> Change:
    return lambda values: pc.add(values, offset) if offset else values


def _slice_ids(timed: int, first_timed: int, first_untimed: int, ids: pa.Array) -> pa.Array:
    if (first_timed, first_untimed) == (0, timed):
        return ids
    return pc.add(ids, pc.if_else(pc.less(ids, timed), first_timed, first_untimed - timed))


def _call_labels(profiles: Sequence[Profile]) -> list[str]:
    """Return the rank or position that each profile's calls get in their names, if any.

    Every capture has a "row 1". Under one name, the times of those calls would be added up.
    """
    labels = [""] * len(profiles)
    with_calls = [at for at, p in enumerate(profiles) if pc.any(p.pipe_totals["is_call"]).as_py()]
    if len(with_calls) < 2:
        return labels
    ranks = [pc.min(profiles[at].tracks["rank"]).as_py() for at in with_calls]
    has_ranks = None not in ranks and len(set(ranks)) == len(ranks)
    for number, (at, rank) in enumerate(zip(with_calls, ranks, strict=True), 1):
        labels[at] = f"rank {rank}" if has_ranks else f"capture {number}"
    return labels


def _labelled(label: str, pipe_totals: pa.Table, cores: pa.Array) -> pa.Array:
    is_call = contiguous(pipe_totals["is_call"]).fill_null(False)
    return pc.if_else(is_call, pc.binary_join_element_wise(label, cores, ", "), cores)


def _mapped_table(parts: list[_Part], folder: Path) -> pa.Table:
    schema = parts[0].rows.schema
    if not (filled := [part for part in parts if len(part.rows)]):
        return parts[0].rows
    columns = [
        _mapped_texts([part.column(field.name) for part in filled], folder)
        if pa.types.is_dictionary(field.type)
        else mapped_column((part.column(field.name) for part in filled), field.type, folder)
        for field in schema
    ]
    return pa.Table.from_arrays(columns, schema=schema)


def _mapped_texts(parts: list[pa.DictionaryArray], folder: Path) -> pa.DictionaryArray:
    """Return text columns as one, with one dictionary."""
    code_type = parts[0].type.index_type
    unified = pa.chunked_array([part.dictionary for part in parts]).combine_chunks()
    unified = unified.dictionary_encode()
    firsts = np.cumsum([0, *(len(part.dictionary) for part in parts)])

    def codes() -> Iterator[pa.Array]:
        for part, first in zip(parts, firsts, strict=False):
            yield unified.indices[first:].take(part.indices).cast(code_type)

    joined = mapped_column(codes(), code_type, folder)
    return pa.DictionaryArray.from_arrays(joined, unified.dictionary, safe=False)
