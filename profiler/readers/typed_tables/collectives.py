"""Fills the table of collectives: the operation, group, sequence number, peers and size of each."""

from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from streamscope.profiler.readers.producers.producer import Field
from streamscope.profiler.readers.typed_tables import collective_names as decode
from streamscope.profiler.readers.typed_tables.collective_steps import StepFacts, step_facts
from streamscope.profiler.readers.typed_tables.fields import texts
from streamscope.profiler.tables.columns import NONE, Array, take_known, to_numpy
from streamscope.profiler.tables.long_tables import concatenate
from streamscope.profiler.tables.profile import Profile, cached, column, linked_from, names, tracks
from streamscope.profiler.tables.schemas import COLLECTIVES, LAUNCH, OPERATOR

_FIELDS: tuple[Field, ...] = (
    "collective", "group", "group_ranks", "group_size", "sequence", "source_rank",
    "destination_rank", "elements", "output_elements", "shard_elements", "dtype", "algorithm",
    "operator_shapes", "operator_dtypes",
)  # fmt: skip
_LINKS_IN_A_SERVER = {"HCCS", "HCCS_SW", "SIO"}
_BATCH = 5_000  # rows that are Python objects at one time
_CALLERS_SEARCHED = 3


@cached
def collectives(profile: Profile) -> pa.Table:
    """Return a row for each slice that communicates, in the order of the slices."""
    arrays, batches = profile.arrays, []
    ids = arrays.flatnonzero(column(profile, "communication"))
    facts, codes = step_facts(profile, ids)
    for first in range(0, len(ids), _BATCH):
        batch = slice(first, first + _BATCH)
        rows = map(_row, _recorded(profile, ids[batch]), map(facts.__getitem__, codes[batch]))
        batches.append(arrays.keep(pa.Table.from_pylist(list(rows), COLLECTIVES)))
    return concatenate(arrays, batches) if batches else COLLECTIVES.empty_table()


def rows_of(profile: Profile, ids: Array) -> pa.Table:
    """Return the rows of these slices, which must communicate."""
    table = collectives(profile)
    return table.take(np.searchsorted(to_numpy(table["slice"]), ids.astype(np.int32)))


def collective_column(profile: Profile, name: str, ids: Array) -> Array:
    """Return a column of `rows_of` as numbers or codes. Here the slices may span the ranks."""
    return profile.arrays.map(lambda some: to_numpy(rows_of(profile, some)[name]), ids)


def _recorded(profile: Profile, ids: Array) -> list[dict[str, Any]]:
    """Return each collective's fields as text: its own, or else those of its operator."""
    operators = linked_from(profile, OPERATOR)[ids]
    has_operator = operators != NONE
    inherited = texts(profile, np.where(has_operator, operators, ids), *_FIELDS)
    columns: dict[str, Any] = {
        field: pc.if_else(pc.equal(text, ""), fallback, text)
        for field, text, fallback in zip(
            _FIELDS, texts(profile, ids, *_FIELDS), inherited, strict=True
        )
    }
    ranks = pa.array([track.rank for track in tracks(profile)], pa.int64())
    launches = take_known(column(profile, "parent"), linked_from(profile, LAUNCH)[ids])
    columns |= {
        "slice": ids,
        "rank": ranks.take(column(profile, "track")[ids]),
        "name": names(profile).take(column(profile, "name")[ids]),
        "called_as": _called_as(profile, np.where(has_operator, operators, launches)),
    }
    return list(pa.table(columns).to_pylist())


def _called_as(profile: Profile, callers: Array) -> pa.Array:
    """Return the operation that these host slices name, or else those just around them."""
    operations: list[str | None] = [None] * len(callers)
    for _ in range(_CALLERS_SEARCHED):
        codes = take_known(column(profile, "name"), callers)
        titles = names(profile).take(pa.array(codes, mask=codes == NONE)).to_pylist()
        # A Python frame such as `torch/_ops.py(9): dispatch` names no operation.
        operations = [
            known or (decode.operation_of(title) if title and " " not in title else None)
            for known, title in zip(operations, titles, strict=True)
        ]
        callers = take_known(column(profile, "parent"), callers)
    return pa.array(operations, pa.string())


def _row(recorded: dict[str, Any], steps: StepFacts) -> dict[str, Any]:
    operation = _operation(recorded)
    group, sequence = decode.group_and_sequence(recorded["name"])
    size = _count(recorded["group_size"]) or _mesh_size(recorded["algorithm"], steps)
    ranks = decode.group_ranks(recorded["group_ranks"], size)
    size = size or (ranks.count(",") + 1 if ranks else None)
    sender, receiver = _peers(operation, recorded, steps)
    return {
        "slice": recorded["slice"],
        "operation": operation,
        "group": recorded["group"] or group,
        "group_ranks": ranks,
        "group_size": size,
        "sequence": _count(recorded["sequence"]) if sequence is None else sequence,
        "sender": sender,
        "receiver": receiver,
        "bytes": _bytes(operation, recorded, size),
        "link": ", ".join(sorted(steps.links)) or None,
    }


def _count(text: str) -> int | None:
    return int(text) if text.isascii() and text.isdecimal() and len(text) < 16 else None


def _operation(recorded: dict[str, Any]) -> str | None:
    if stated := decode.operation_of(recorded["collective"]):
        return stated
    named = decode.operation_of(recorded["name"])
    # NCCL runs sends, receives and all-to-alls with one kernel, and RCCL runs everything with one.
    return (recorded["called_as"] or named) if named in (None, "send_recv") else named


def _mesh_size(algorithm: str, steps: StepFacts) -> int | None:
    """Return the size of a group within one server, where a mesh has each rank reach all others."""
    if "MESH" not in algorithm or not steps.peers or not steps.links <= _LINKS_IN_A_SERVER:
        return None
    size = len(steps.peers) + 1
    return size if {steps.rank, *steps.peers} == set(range(size)) else None


def _peers(
    operation: str | None, recorded: dict[str, Any], steps: StepFacts
) -> tuple[int | None, int | None]:
    """Return the sender and the receiver of a send or a receive, if both are known."""
    if operation not in ("send", "recv"):
        return None, None
    stated = recorded["destination_rank" if operation == "send" else "source_rank"]
    rank, peer = recorded["rank"], _count(stated)
    if len(steps.peers) == 1:
        rank, peer = steps.rank, min(steps.peers)
    if rank is None or peer is None:
        return None, None
    return (rank, peer) if operation == "send" else (peer, rank)


def _bytes(operation: str | None, recorded: dict[str, Any], group_size: int | None) -> int | None:
    """Return the size as NCCL's tests give it: the whole tensor, not one rank's shard."""
    inputs, outputs, shard = (
        _count(recorded[field]) for field in ("elements", "output_elements", "shard_elements")
    )
    if operation == "all_gather":
        is_whole = outputs and outputs != inputs
        shard = inputs or shard
        elements = outputs if is_whole else shard and group_size and shard * group_size
    elif operation in ("reduce_scatter", "all_to_all") and shard:
        is_even = "alltoallv" not in recorded["name"].lower()
        elements = shard * group_size if group_size and is_even else None
    else:
        elements = inputs or outputs or shard
    width = decode.width_of(recorded["dtype"])
    if elements is not None and width:
        return elements * width if elements < 2**58 else None
    if operation == "all_reduce":
        return decode.first_tensor_bytes(recorded["operator_shapes"], recorded["operator_dtypes"])
    return None
