"""Reads one field of some slices from their arguments, under the keys of the profile's producer."""

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from streamscope.profiler.readers.producers import PRODUCERS
from streamscope.profiler.readers.producers.producer import Field
from streamscope.profiler.tables import arguments
from streamscope.profiler.tables.columns import Array, parse_integers, take_known
from streamscope.profiler.tables.profile import Profile, column


def keys_of(profile: Profile, field: Field) -> list[str]:
    """Return the keys that may hold the field. A merged profile names several producers."""
    producers = [producer for producer in PRODUCERS if producer.name in profile.metadata.producer]
    return list(
        dict.fromkeys(key for producer in producers for key in producer.keys.get(field, ()))
    )


def texts(profile: Profile, ids: Array, *fields: Field) -> list[pa.Array]:
    """Return each field of the slices as text, which is empty where a slice lacks it."""
    keys = list(dict.fromkeys(key for field in fields for key in keys_of(profile, field)))
    rows = take_known(column(profile, "arguments"), ids)
    picked = arguments.pick(profile, rows, *keys) if keys else []
    values = dict(zip(keys, picked, strict=True))

    def first_present(field: Field) -> pa.Array:
        text = pa.repeat("", len(ids))
        for key in reversed(keys_of(profile, field)):
            text = pc.if_else(pc.equal(values[key], ""), text, values[key])
        return text

    return [first_present(field) for field in fields]


def integers(profile: Profile, ids: Array, field: Field) -> Array:
    """Return a field that counts something, with NONE where a slice lacks it."""
    rows, first, at = np.unique(
        column(profile, "arguments")[ids], return_index=True, return_inverse=True
    )
    return parse_integers(texts(profile, ids[first], field)[0])[at] if len(rows) else ids


def or_null(text: pa.Array) -> pa.Array:
    return pc.if_else(pc.equal(text, ""), None, text)
