"""The event list of a selection: filtered and sorted whole, then read a page at a time."""

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from profiler.tables.columns import Array, numbers, whole
from profiler.tables.profile import Profile, column

TEXT_COLUMNS = ("name", "kind", "direction", "lane")


def _texts(profile: Profile, name: str) -> tuple[pa.Array, Array]:
    """A text column's distinct values, and each slice's code. The last value stands for null."""
    if name == "lane":
        texts = pc.binary_join_element_wise(profile.tracks["group"], profile.tracks["name"], " › ")
        return whole(texts), column(profile, "track")
    texts = whole(profile.slices[name]).dictionary
    return pa.concat_arrays([texts, pa.array([""])]), column(profile, name)


def containing(
    profile: Profile, ids: Array, text: str, columns: tuple[str, ...] = TEXT_COLUMNS
) -> Array:
    """Which of the slices have `text` in one of these columns, in any letter case."""
    found = np.zeros(len(ids), bool)
    for name in columns:
        texts, codes = _texts(profile, name)
        found |= numbers(pc.match_substring(texts, text, ignore_case=True))[codes[ids]]
    return found


def ordered(profile: Profile, ids: Array, by: str, descending: bool = False) -> Array:
    if by in TEXT_COLUMNS and by != "lane":
        texts, codes = _texts(profile, by)
        key = numbers(pc.rank(pc.utf8_lower(texts))).astype(np.int64)[codes[ids]]
    else:
        key = column(profile, "track" if by == "lane" else by)[ids]
    return ids[np.lexsort((column(profile, "start_ns")[ids], -key if descending else key))]
