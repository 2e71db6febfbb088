"""Fills the table of steps, from the ranges and ids with which frameworks mark their iterations."""

import re
from collections import Counter

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from streamscope.profiler.readers.typed_tables.fields import integers, keys_of
from streamscope.profiler.tables.columns import NONE, Array, group_positions, nullable, to_numpy
from streamscope.profiler.tables.packing import outermost_first
from streamscope.profiler.tables.profile import (
    Profile,
    cached,
    column,
    ends,
    names,
    of_kind,
    on_tracks,
    sources,
    tracks,
    with_timestamps,
)
from streamscope.profiler.tables.schemas import DEVICE_WORK, STEPS, Kind

_PROFILER_STEP = r"^Profiler?Step#\d+"  # PyTorch's spelling, and PaddlePaddle's
_NUMBERED = re.compile(r"(\D+?)[ #_:-]*(\d{1,12})")
_STEP_WORDS = re.compile(r"step|iter|batch|token", re.I)
_NO_STEP_ID = 2**32 - 1

# vLLM counts the requests of each phase in a step's name. Its first spelling does not tell them.
_REQUESTS = r"execute_(?:\d+_)?context_(\d+)(?:\(.*\))?_generation_(\d+)"
_NEW_REQUESTS = r"execute_new_(\d+)_cached_(\d+)"
# SGLang names the mode of the forward pass. Speculative decoding drafts and verifies.
_MODE = r"step\[(\w+)[ \]]"
_MODE_PHASES = {"MIXED": "mixed", "DECODE|VERIFY|DRAFT": "decode", "EXTEND|PREFILL": "prefill"}
_SERVING_STEP = f"^({_REQUESTS}|{_NEW_REQUESTS}|{_MODE})"


@cached
def step_table(profile: Profile) -> pa.Table:
    """Return a row of `schemas.STEPS` for each step of each process, in the order of time."""
    if profile.step_range:
        return _from_ranges(profile, ranges_named(profile, profile.step_range))
    for pattern in (_SERVING_STEP, _PROFILER_STEP):
        if len(ids := _on_host(profile, pc.match_substring_regex(names(profile), pattern))):
            return _from_ranges(profile, ids)
    if len(stated := _from_step_ids(profile)):
        return stated
    return _from_ranges(profile, _numbered_ranges(profile))


@cached
def process_of_tracks(profile: Profile) -> Array:
    """Return a number for the process of each track. A merged trace holds several processes."""
    numbers: dict[tuple[int, str], int] = {}
    keys = [(track.source, track.group) for track in tracks(profile)]
    return np.array([numbers.setdefault(key, len(numbers)) for key in keys], np.int32)


def step_ids(profile: Profile, ids: Array) -> Array:
    """Return the number of the step that the producer states for each slice, or NONE."""
    if not keys_of(profile, "step"):
        return np.full(len(ids), NONE)
    numbers = integers(profile, ids, "step")
    return np.where(numbers == _NO_STEP_ID, NONE, numbers)


def ranges_named(profile: Profile, name: str) -> Array:
    """Return the host's slices that have this name, or else this name and a number."""
    ids = _on_host(profile, pc.equal(names(profile), name))
    if len(ids):
        return ids
    codes = to_numpy(pc.starts_with(names(profile), name.rstrip(" #_:-"))).copy()
    for code in np.flatnonzero(codes):
        codes[code] = _family(names(profile)[code].as_py()) == name.rstrip(" #_:-")
    return _on_host(profile, pa.array(codes))


@cached
def range_names(profile: Profile) -> list[str]:
    """Return the names of the host's ranges, without their numbers, the longest in total first."""
    totals: Counter[str] = Counter()
    for name, ids in _ranges_by_name(profile).items():
        totals[_family(name) or name] += int(column(profile, "duration_ns")[ids].sum())
    return [name for name, _ in totals.most_common()]


def _family(name: str) -> str | None:
    numbered = _NUMBERED.fullmatch(name)
    return numbered[1] if numbered else None


def _on_host(profile: Profile, is_wanted_name: pa.Array) -> Array:
    if not pc.any(is_wanted_name).as_py():
        return np.arange(0)
    ids = np.flatnonzero(to_numpy(is_wanted_name)[column(profile, "name")])
    return with_timestamps(profile, ids[on_tracks(profile, lambda t: t.role == "thread")[ids]])


def _ranges_by_name(profile: Profile) -> dict[str, Array]:
    ids = with_timestamps(profile, of_kind(profile, Kind.RANGE))
    ids = ids[on_tracks(profile, lambda track: track.role == "thread")[ids]]
    codes, texts = column(profile, "name")[ids], names(profile)
    return {texts[codes[same[0]]].as_py(): ids[same] for same in group_positions(codes)}


def _numbered_ranges(profile: Profile) -> Array:
    """Return the family of ranges, such as `step 0` and `step 1`, that is most like steps."""
    families: dict[str, list[Array]] = {}
    for name, ids in _ranges_by_name(profile).items():
        if family := _family(name):
            families.setdefault(family, []).append(ids)

    def is_once_in_a_process(ids: Array) -> bool:
        return len(np.unique(process_of_tracks(profile)[column(profile, "track")[ids]])) == len(ids)

    def merit(family: str) -> tuple[bool, int]:
        total = column(profile, "duration_ns")[np.concatenate(families[family])].sum()
        return bool(_STEP_WORDS.search(family)), int(total)

    # Layers are numbered too, but come round again in every step.
    candidates = [name for name in families if all(map(is_once_in_a_process, families[name]))]
    best = max(candidates, key=merit, default="")
    if not best or not (merit(best)[0] or len(families[best]) > 1):
        return np.arange(0)
    return np.concatenate(families[best])


def _from_ranges(profile: Profile, ids: Array) -> pa.Table:
    """Return a step for each range that does not lie inside another of its process."""
    starts, stops, track = column(profile, "start_ns"), ends(profile), column(profile, "track")
    ids = outermost_first(ids, starts, stops)
    is_outermost = np.ones(len(ids), bool)
    for same in group_positions(process_of_tracks(profile)[track[ids]]):
        is_outermost[same[1:]] = stops[ids[same[1:]]] > np.maximum.accumulate(stops[ids[same]])[:-1]
    ids = ids[is_outermost]
    texts = names(profile).take(column(profile, "name")[ids]).to_pylist()
    texts = [step[0] if (step := re.match(_PROFILER_STEP, text)) else text for text in texts]
    numbered = [_NUMBERED.fullmatch(text) for text in texts]
    return _table(
        profile,
        track[ids],
        slice=ids,
        name=texts,
        number=[match and int(match[2]) for match in numbered],
        phase=list(map(_phase, texts)),
        start_ns=starts[ids],
        end_ns=stops[ids],
    )


def _from_step_ids(profile: Profile) -> pa.Table:
    """Return a step for each id that the work of a device states. Such a step has no range."""
    if not keys_of(profile, "step"):
        return STEPS.empty_table()
    ids = with_timestamps(profile, of_kind(profile, *DEVICE_WORK))
    numbers, starts = step_ids(profile, ids), column(profile, "start_ns")
    ids, numbers = ids[numbers != NONE], numbers[numbers != NONE]
    groups = group_positions(sources(profile)[ids], numbers)
    groups.sort(key=lambda group: starts[ids[group]].min())
    first = np.array([group[0] for group in groups], int)
    return _table(
        profile,
        column(profile, "track")[ids[first]],
        slice=nullable(np.full(len(groups), NONE)),
        name=[f"Step {number}" for number in numbers[first]],
        number=numbers[first],
        phase=[None] * len(groups),
        start_ns=[starts[ids[group]].min() for group in groups],
        end_ns=[ends(profile)[ids[group]].max() for group in groups],
    )


def _table(profile: Profile, track: Array, **columns: object) -> pa.Table:
    columns["source"] = [tracks(profile)[number].source for number in track]
    columns["track"] = track
    return pa.table(columns).select(STEPS.names).cast(STEPS)


def _phase(name: str) -> str | None:
    """Return what a serving step does: prefill, decode or both. None if its name does not say."""
    if requests := re.match(_REQUESTS, name):
        has_prefill, has_decode = (int(count) > 0 for count in requests.groups())
        return (None, "prefill", "decode", "mixed")[has_prefill + 2 * has_decode]
    if requests := re.match(_NEW_REQUESTS, name):  # a cached request may still be in its prefill
        return "prefill" if int(requests[1]) and not int(requests[2]) else None
    if mode := re.match(_MODE, name):
        matches = (
            phase for words, phase in _MODE_PHASES.items() if re.search(words, mode[1], re.I)
        )
        return next(matches, None)
    return None
