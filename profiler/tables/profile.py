"""Defines `Profile`, the model that every file and every simulated run becomes."""

import functools
import weakref
from collections.abc import Callable, Hashable, Sequence
from dataclasses import dataclass, field
from typing import Any, Concatenate, ParamSpec, TypeVar, cast

import numpy as np
import pyarrow as pa

from streamscope.profiler.tables.columns import NONE, Array, contiguous, distinct, to_numpy
from streamscope.profiler.tables.long_arrays import Arrays, ArraysInFiles
from streamscope.profiler.tables.long_tables import long_column
from streamscope.profiler.tables.schemas import SCHEMAS, Evidence, Kind, Notice, Track

P = ParamSpec("P")
T = TypeVar("T")
LRU_SIZE = 24
LARGE_JOB = 2**16  # slices


@dataclass(frozen=True)
class Metadata:
    name: str
    producer: str
    evidence: Evidence = "measured"
    origin_ns: int = 0  # the capture's own clock at the profile's time zero
    sources: tuple[str, ...] = ()
    facts: dict[str, str] = field(default_factory=dict)  # as the producer states them
    clock_mhz: float | None = None


@dataclass(frozen=True, eq=False, repr=False)
class Profile:
    """Holds Arrow tables and their metadata. A row's number is its id; see `docs/tables.md`.

    Slices are ordered by track, depth and start; those without a usable time come last.
    """

    metadata: Metadata
    tracks: pa.Table
    slices: pa.Table
    instants: pa.Table
    counters: pa.Table
    links: pa.Table
    allocations: pa.Table
    arguments: pa.Table
    notices: pa.Table
    pipe_totals: pa.Table
    metrics: pa.Table
    plans: pa.Table
    buffers: pa.Table
    accesses: pa.Table
    trials: pa.Table
    models: tuple["Profile", ...] = ()  # the inside of each modelled kernel
    # Tables added after the first release come last and have a default, so older calls still work.
    devices: pa.Table = field(default_factory=SCHEMAS["devices"].empty_table)
    memory_states: pa.Table = field(default_factory=SCHEMAS["memory_states"].empty_table)
    transits: pa.Table = field(default_factory=SCHEMAS["transits"].empty_table)
    link_traffic: pa.Table = field(default_factory=SCHEMAS["link_traffic"].empty_table)
    step_range: str = ""  # the name of the ranges that the user chose as steps; it is not saved
    _remembered: dict[Hashable, Any] = field(default_factory=dict, init=False)

    def __repr__(self) -> str:
        metadata = self.metadata
        return f"<Profile {metadata.name!r}: {metadata.evidence}, {len(self.slices):,} slices>"

    @functools.cached_property
    def arrays(self) -> Arrays:
        """Return what makes long arrays. Those of a large job of several traces are in files."""
        is_large = len(self.slices) > LARGE_JOB
        return ArraysInFiles() if is_large and len(self.tracks["source"].unique()) > 1 else Arrays()


def cached(compute: Callable[Concatenate[Profile, P], T]) -> Callable[..., T]:
    """Cache a function's results for as long as their profile lives."""

    @functools.wraps(compute)
    def wrapper(profile: Profile, /, *args: P.args, **kwargs: P.kwargs) -> T:
        key = (compute, args, tuple(kwargs.items()))
        if key not in profile._remembered:
            profile._remembered[key] = profile.arrays.keep(compute(profile, *args, **kwargs))
        return cast(T, profile._remembered[key])

    return wrapper


def lru_cached(compute: Callable[Concatenate[Profile, P], T]) -> Callable[..., T]:
    """Cache only a function's latest results, for arguments without a limit, such as a range."""

    @cached
    def of_profile(profile: Profile) -> Callable[..., T]:
        # A weak reference, or the profile would keep itself alive until a garbage collection.
        reference, keep = weakref.ref(profile), profile.arrays.keep
        return functools.lru_cache(LRU_SIZE)(
            lambda *a, **k: keep(compute(cast(Profile, reference()), *a, **k))
        )

    @functools.wraps(compute)
    def wrapper(profile: Profile, /, *args: P.args, **kwargs: P.kwargs) -> T:
        return of_profile(profile)(*args, **kwargs)

    return wrapper


def tables(profile: Profile) -> dict[str, pa.Table]:
    return {name: getattr(profile, name) for name in SCHEMAS}


def from_records(name: str, rows: Sequence[Track] | Sequence[Notice]) -> pa.Table:
    return pa.Table.from_pylist([vars(row) for row in rows], schema=SCHEMAS[name])


@cached
def tracks(profile: Profile) -> list[Track]:
    return [Track(**row) for row in profile.tracks.to_pylist()]


@cached
def column(profile: Profile, name: str) -> Array:
    """Return a column of the slices as a NumPy array."""
    return long_column(profile.arrays, profile.slices[name])


def names(profile: Profile) -> pa.Array:
    """Return the texts that the slices' name codes stand for."""
    return contiguous(profile.slices["name"]).dictionary.cast(pa.string())


def count_timed(profile: Profile) -> int:
    """Return the number of slices that have a usable time. They come first in the table."""
    return int(len(profile.slices) - profile.slices["start_ns"].null_count)


@cached
def ends(profile: Profile) -> Array:
    return profile.arrays.map(np.add, column(profile, "start_ns"), column(profile, "duration_ns"))


@cached
def sources(profile: Profile) -> Array:
    """Return which trace each slice came from."""
    of_track = np.array([track.source for track in tracks(profile)], np.int32)
    return profile.arrays.take(of_track, column(profile, "track"))


def of_kind(profile: Profile, *kinds: Kind) -> Array:
    """Return the ids of the slices of these kinds."""
    return profile.arrays.positions(lambda kind: np.isin(kind, kinds), column(profile, "kind"))


def with_name(profile: Profile, ids: Array, test: Callable[[str], object]) -> Array:
    """Return those of `ids` whose name passes a test. Each distinct name is tested once."""
    arrays, name, texts = profile.arrays, column(profile, "name"), names(profile)
    codes, passes = distinct(arrays.take(name, ids)), np.zeros(len(texts), bool)
    passes[codes] = [bool(test(text)) for text in texts.take(codes).to_pylist()]
    return arrays.filter(lambda some: passes[name[some]], ids)


def with_timestamps(profile: Profile, ids: Array) -> Array:
    """Return those of `ids` that have a usable time."""
    return profile.arrays.filter(lambda some: some < count_timed(profile), ids)


@cached
def linked_from(profile: Profile, kind: str) -> Array:
    """Return, for each slice, the source of its incoming link of this kind, or NONE."""
    sources = profile.arrays.full(len(profile.slices), NONE, np.int32)
    code = contiguous(profile.links["kind"]).dictionary.index(kind).as_py()
    kinds, source, target = (to_numpy(profile.links[name]) for name in ("kind", "source", "target"))
    for rows in profile.arrays.batches(len(kinds)):
        chosen = kinds[rows] == code
        sources[target[rows][chosen]] = source[rows][chosen]
    return sources


@cached
def exact_times(profile: Profile) -> tuple[Array, Array]:
    """Return starts and ends as floats, with the fractions of a nanosecond of instructions."""
    fine_starts = profile.slices["fine_start_ns"]

    def exact(name: str, rows: slice) -> Array:
        times = column(profile, name)[rows].astype(float)
        if fine_starts.null_count < len(fine_starts):
            is_fine = to_numpy(fine_starts[rows].is_valid())
            times[is_fine] = to_numpy(profile.slices[f"fine_{name}"][rows])[is_fine]
        return times

    count, in_batches = len(profile.slices), profile.arrays.in_batches
    starts = in_batches(count, lambda rows: exact("start_ns", rows))
    return starts, in_batches(count, lambda rows: starts[rows] + exact("duration_ns", rows))


def on_tracks(profile: Profile, test: Callable[[Track], object]) -> Array:
    """Return which slices lie on a track that passes the test."""
    passes = np.array([bool(test(track)) for track in tracks(profile)], bool)
    return profile.arrays.take(passes, column(profile, "track"))
