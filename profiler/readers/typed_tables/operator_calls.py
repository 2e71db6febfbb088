"""Finds the operator calls behind a profile's kernels, and what each had to compute and move.

A call counts once, however many kernels it launched. Each distinct call is decoded once.
"""

from collections.abc import Callable
from enum import IntEnum
from functools import partial
from itertools import pairwise
from typing import NamedTuple, cast

import msgspec
import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from streamscope.profiler import operators
from streamscope.profiler.operators import MATRIX_KINDS, Call, Cost, Tensor, convolutions, costs
from streamscope.profiler.readers.producers import operator_arguments
from streamscope.profiler.readers.typed_tables.costed_operators import costed_operators
from streamscope.profiler.readers.typed_tables.fields import keys_of, texts
from streamscope.profiler.readers.typed_tables.kernels import kernel_column
from streamscope.profiler.tables.columns import (
    NONE,
    Array,
    group_positions,
    run_edges,
    take_known,
    to_numpy,
)
from streamscope.profiler.tables.profile import (
    Profile,
    cached,
    column,
    ends,
    linked_from,
    names,
    of_kind,
    sources,
)
from streamscope.profiler.tables.schemas import OPERATOR, Kind
from streamscope.profiler.tables.text_column import TextColumn

_FOLLOWERS = 8  # how many later operators are searched for a convolution's result


class Missing(IntEnum):
    """Why a kernel's work is not known."""

    NOTHING = 0
    OPERATOR = 1
    FORMULA = 2
    SHAPES = 3
    ARGUMENTS = 4


class Case(NamedTuple):
    """One distinct call."""

    call: Call
    cost: Cost


class OperatorCalls(NamedTuple):
    """The calls with a known cost. Kernels that communicate are left out."""

    cases: list[Case]
    # For each call:
    case: Array
    duration_ns: Array  # of its kernels together
    longest_kernel: Array
    # For each kernel:
    kernels: Array  # slice ids, ascending
    call: Array  # NONE if its cost is not known
    missing: Array


class _Stated(msgspec.Struct):
    flops: float = 0
    bytes: float = 0
    precision: str = ""


class _Cases:
    """Collects the distinct calls."""

    def __init__(self) -> None:
        self.numbers: dict[Case, int] = {}

    def add(self, decode: Callable[..., Case | Missing], *fields: pa.Array) -> Array:
        """Decode each distinct row of texts. Return each row's case, or its `Missing`, negated."""
        joined = pc.binary_join_element_wise(*fields, "\0").dictionary_encode()
        _, first = np.unique(to_numpy(joined), return_index=True)
        rows = zip(*(field.take(first).to_pylist() for field in fields), strict=True)
        numbers = [
            -case if isinstance(case, Missing) else self.numbers.setdefault(case, len(self.numbers))
            for case in (decode(*row) for row in rows)
        ]
        return np.array(numbers, np.int32)[to_numpy(joined)]


@cached
def operator_calls(profile: Profile) -> OperatorCalls:
    arrays, communicates = profile.arrays, column(profile, "communication")
    kernels = arrays.filter(lambda ids: ~communicates[ids], of_kind(profile, Kind.KERNEL))
    cases, parts, calls = _Cases(), [], 0
    for ids in _whole_traces(profile, kernels):
        part = _calls_of(profile, ids, cases)
        part.call[part.call != NONE] += calls
        calls += len(part.case)
        parts.append(arrays.keep(part[1:]))
    return OperatorCalls(list(cases.numbers), *map(arrays.concatenate, zip(*parts, strict=True)))


def _whole_traces(profile: Profile, kernels: Array) -> list[Array]:
    """Divide kernels into batches of whole traces, since a call's kernels must stay together."""
    source = profile.arrays.take(sources(profile), kernels)
    edges = run_edges(source)
    if np.any(np.diff(source[edges[:-1]]) < 0):
        return [kernels]
    cuts = edges[edges.searchsorted([rows.start for rows in profile.arrays.batches(len(kernels))])]
    return [kernels[a:b] for a, b in pairwise(sorted({*cuts, len(kernels)}))] or [kernels]


def _calls_of(profile: Profile, kernels: Array, cases: _Cases) -> OperatorCalls:
    owner = kernels.copy()  # a call goes by its operator, or its only kernel
    case, source = np.full(len(kernels), -Missing.SHAPES, np.int32), sources(profile)[kernels]
    # Where kernels state their own tensors, their operators would count the same work again.
    own = np.zeros(len(kernels), bool)
    if keys_of(profile, "output_shapes"):
        case = _from_kernels(profile, kernels, cases)
        own = np.isin(source, source[case != -Missing.SHAPES])
    owner[~own], case[~own] = _from_operators(profile, kernels[~own], cases)
    if keys_of(profile, "stated_cost"):
        rest = np.flatnonzero(case < 0)
        stated = _from_statements(profile, kernels[rest], cases)
        rest, stated = rest[stated >= 0], stated[stated >= 0]
        owner[rest], case[rest] = kernels[rest], stated
    return _joined(profile, list(cases.numbers), kernels, owner, case)


def _joined(
    profile: Profile, cases: list[Case], kernels: Array, owner: Array, case: Array
) -> OperatorCalls:
    known, length = np.flatnonzero(case >= 0), column(profile, "duration_ns")[kernels]
    call = np.full(len(kernels), NONE, np.int32)
    owners, call[known] = np.unique(owner[known], return_inverse=True)
    duration, longest = np.zeros((2, len(owners)), np.int64)
    np.add.at(duration, call[known], length[known].clip(min=0))
    by_length = known[np.argsort(length[known], kind="stable")]
    longest[call[by_length]] = by_length
    missing = (-case).clip(min=0)
    return OperatorCalls(cases, case[longest], duration, kernels[longest], kernels, call, missing)


def _case(call: Call | None, precision: str = "") -> Case | Missing:
    """Cost a call. `precision` is what a product in fp32 really computes in, if it differs."""
    if call is None:
        return Missing.SHAPES
    cost = operators.cost(call)
    if cost is None or cost.operations is None:
        return Missing.ARGUMENTS if operators.has_formula(call.name) else Missing.FORMULA
    if precision and cost.precision == "fp32" and cost.kind in MATRIX_KINDS:
        cost = cost._replace(precision=precision)
    return Case(call, cost)


def _assuming(assumption: costs.Assumption, case: Case | Missing) -> Case | Missing:
    if isinstance(case, Missing):
        return case
    return case._replace(cost=case.cost._replace(assumption=assumption))


def _names_of(profile: Profile, ids: Array) -> pa.Array:
    return names(profile).take(column(profile, "name")[ids])


def _from_kernels(profile: Profile, kernels: Array, cases: _Cases) -> Array:
    fields = texts(
        profile,
        kernels,
        *("operator_type", "uses_hf32", "shapes", "dtypes", "formats"),
        *("output_shapes", "output_dtypes", "output_formats"),
    )
    is_padded = to_numpy(pc.match_substring(pc.binary_join_element_wise(*fields, ""), "FRACTAL"))
    operator = np.where(is_padded, linked_from(profile, OPERATOR)[kernels], NONE)
    originals = pa.repeat("", len(kernels))
    while (is_open := operator != NONE).any():  # the nearest operator that has shapes
        (shapes,) = texts(profile, operator[is_open], "operator_shapes")
        originals = pc.replace_with_mask(originals, is_open, shapes)
        operator = take_known(column(profile, "parent"), operator)
        operator[to_numpy(pc.not_equal(originals, ""))] = NONE

    def decode(original_shapes: str, name: str, uses_hf32: str, *tensors: str) -> Case | Missing:
        call = operator_arguments.kernel_call(name, [*tensors[:3]], [*tensors[3:]], original_shapes)
        return _case(call, "hf32" * (uses_hf32.upper() in ("YES", "1", "TRUE")))

    return cases.add(decode, originals, *fields)


def _from_operators(profile: Profile, kernels: Array, cases: _Cases) -> tuple[Array, Array]:
    """Return the operator that each kernel counts for, and its case."""
    owner = costed_operators(profile, kernels)
    has_operator = linked_from(profile, OPERATOR)[kernels] != NONE
    case = np.where(has_operator, -Missing.FORMULA, -Missing.OPERATOR)
    owned = np.flatnonzero(owner != NONE)
    if not len(owned):
        return owner, case
    # The name of a call's longest kernel shows TF32, and the type of a list of tensors.
    owned = owned[np.argsort(-column(profile, "duration_ns")[kernels[owned]], kind="stable")]
    calls, first, call = np.unique(owner[owned], return_index=True, return_inverse=True)
    codes, code = np.unique(column(profile, "name")[kernels[owned[first]]], return_inverse=True)
    kernel_names = names(profile).take(codes).to_pylist()
    fields = [
        _names_of(profile, calls),
        *texts(
            profile,
            calls,
            *("operator_shapes", "operator_dtypes", "operator_strides", "operator_values"),
        ),
        pa.array(map(operator_arguments.dtype_in_name, kernel_names)).take(code),
        pa.array("tf32" * operator_arguments.is_tf32(name) for name in kernel_names).take(code),
    ]
    of_call = cases.add(
        lambda *row: _case(operator_arguments.operator_call(*row[:-1]), row[-1]), *fields
    )
    _complete_convolutions(profile, calls, fields, of_call, cases)
    _complete_lists(profile, kernels[owned], call, fields, of_call, cases)
    case[owned] = of_call[call]
    return owner, case


def _complete_convolutions(
    profile: Profile, calls: Array, fields: list[pa.Array], case: Array, cases: _Cases
) -> None:
    """Cost convolutions whose strides were not recorded, by the input of a later operator."""
    is_convolution = to_numpy(pc.is_in(fields[0], pa.array(convolutions.FORWARD)))
    waiting = np.flatnonzero(is_convolution & (case == -Missing.ARGUMENTS))
    if not len(waiting):
        return
    track, start = column(profile, "track"), column(profile, "start_ns")
    following = np.full((len(waiting), _FOLLOWERS), NONE)
    all_operators = of_kind(profile, Kind.OPERATOR)
    for thread in np.unique(track[calls[waiting]]):
        ids = all_operators[track[all_operators] == thread]
        ids = np.append(ids[np.argsort(start[ids], kind="stable")], NONE)
        here = track[calls[waiting]] == thread
        after = np.searchsorted(start[ids[:-1]], ends(profile)[calls[waiting[here]]])
        following[here] = ids[(after[:, None] + np.arange(_FOLLOWERS)).clip(max=len(ids) - 1)]

    def decode(later_shapes: str, later_dtypes: str, *row: str) -> Case | Missing:
        call = operator_arguments.operator_call(*row[:-1])
        later = operator_arguments.operator_call("", later_shapes, later_dtypes)
        result = later and later.at(0)
        if not call or not isinstance(result, Tensor) or not convolutions.result_fits(call, result):
            return Missing.ARGUMENTS
        return _assuming("output-shape", _case(call._replace(outputs=(result,)), row[-1]))

    for follower in following.T:
        is_open = case[waiting] < 0
        later = texts(profile, follower[is_open], "operator_shapes", "operator_dtypes")
        at = waiting[is_open]
        case[at] = cases.add(decode, *later, *(field.take(at) for field in fields))


def _complete_lists(
    profile: Profile,
    kernels: Array,
    call: Array,
    fields: list[pa.Array],
    case: Array,
    cases: _Cases,
) -> None:
    """Cost calls whose lists of tensors were too long to be recorded, by their kernels' grids."""
    at = np.flatnonzero(case[call] == -Missing.ARGUMENTS)
    at = at[
        to_numpy(
            pc.match_substring(_names_of(profile, kernels[at]), operator_arguments.LIST_KERNEL)
        )
    ]
    if not len(at):
        return
    at = at[np.argsort(column(profile, "start_ns")[kernels[at]], kind="stable")]
    grids = np.array(texts(profile, kernels[at], "grid")[0].to_pylist(), object)
    by_call = group_positions(call[at])
    waiting = call[at[[same[0] for same in by_call]]]
    sizes = [str(operator_arguments.list_elements(grids[same].tolist())) for same in by_call]

    def decode(size: str, name: str, shapes: str, dtypes: str, *row: str) -> Case | Missing:
        strides, values, dtype, _ = row
        found = operator_arguments.operator_call(
            name, shapes, dtypes, strides, values, dtype, list_elements=int(size)
        )
        return _assuming("blocks", _case(found))

    case[waiting] = cases.add(decode, pa.array(sizes), *(field.take(waiting) for field in fields))


def _from_statements(profile: Profile, kernels: Array, cases: _Cases) -> Array:
    """Return the cases of simulated kernels that were launched with operations and bytes."""

    def decode(name: str, kernel_class: str, text: str) -> Case | Missing:
        try:
            stated = msgspec.json.decode(text, type=_Stated)
        except msgspec.DecodeError:
            return Missing.SHAPES
        if not stated.flops and not stated.bytes:
            return Missing.SHAPES
        kind = cast(costs.Kind, kernel_class)
        return Case(
            Call(name), Cost(kind, round(stated.flops), round(stated.bytes), 0, stated.precision)
        )

    classes = kernel_column(profile, "class", kernels).cast(pa.string())
    statements = texts(profile, kernels, "stated_cost")
    return cases.add(decode, _names_of(profile, kernels), classes, *statements)


@cached
def cube_cycles_per_us(profile: Profile) -> float | None:
    """Return the clock times the number of cube cores, as the widest Ascend kernel shows it."""
    if not keys_of(profile, "cube_cycles"):
        return None
    rates = profile.arrays.map(partial(_cube_rates, profile), of_kind(profile, Kind.KERNEL))
    return float(rates.max()) if len(rates) else None


def _cube_rates(profile: Profile, kernels: Array) -> Array:
    fields = texts(profile, kernels, "cube_cycles", "cube_time", "core_type")
    is_number = (pc.match_substring_regex(text, r"^[0-9]+(\.[0-9]*)?$") for text in fields[:2])
    usable = to_numpy(pc.and_(*is_number)) & TextColumn.of(fields[2]).matching("AI_?CORE|AIC")
    cycles, time = (to_numpy(text.filter(usable).cast(pa.float64())) for text in fields[:2])
    is_long = time >= 10  # the times are rounded
    return cycles[is_long] / time[is_long]
