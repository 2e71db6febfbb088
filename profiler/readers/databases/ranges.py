"""Tells PyTorch's operators from the user's own ranges, in NVTX and ROCTx alike."""

from dataclasses import replace

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from streamscope.profiler.readers.typed_tables.host_activities import iteration_names
from streamscope.profiler.tables.assemble import links
from streamscope.profiler.tables.columns import NONE, Array, concat_tables, parse_integers, to_numpy
from streamscope.profiler.tables.json_text import Column, Json
from streamscope.profiler.tables.packing import nearest_ancestor
from streamscope.profiler.tables.profile import Profile, column, linked_from
from streamscope.profiler.tables.schemas import LAUNCH, OPERATOR, Kind
from streamscope.profiler.tables.text_column import TextColumn

# `emit_nvtx` writes `aten::mm, seq = 7, op_id = 12, sizes = [[2, 3], [3, 4]]`.
_DETAILS = r"(?s), (stashed seq|seq|op_id|sizes) = [\d\[].*"
# It gives `record_function` the same details, so only the name tells an operator.
_OPERATOR_NAME = r"^\w+(::\w+)+$|^autograd::engine::|Backward\d*$|^record_param_comms$|^triton_\w+$"
_SIZES = r"\[(\d+(, \d+)*)?\]"
_INPUT = rf"({_SIZES}|\[{_SIZES}(, {_SIZES})*\])"  # a tensor, or a list of tensors


def split_ranges(texts: pa.Array) -> tuple[TextColumn, Array, dict[str, Column]]:
    """Return the name, the kind and the arguments of each range."""
    plain = pc.replace_substring_regex(texts, _DETAILS, "")
    name = TextColumn.of(plain)
    sequence = parse_integers(_found(texts, r" seq = (?P<value>\d+)"))
    has_details = to_numpy(pc.not_equal(plain, texts))
    is_operator = (has_details & name.matching(_OPERATOR_NAME)) | name.matching("^aten::")
    is_operator |= (sequence != NONE) & name.matching(r"^\w+$")  # an autograd.Function
    sizes = _found(texts, r", sizes = (?P<value>\[[\[\]\d, ]*\])")
    is_list = pc.match_substring_regex(sizes, rf"^\[{_INPUT}(, {_INPUT})*\]$")
    arguments: dict[str, Column] = {
        "Sequence number": sequence,
        "op_id": parse_integers(_found(texts, r", op_id = (?P<value>\d+)")),
        "Input Dims": Json(pc.if_else(is_list, sizes, None)),
    }
    return name, np.where(is_operator, Kind.OPERATOR, Kind.RANGE), arguments


def _found(texts: pa.Array, pattern: str) -> pa.Array:
    return pc.struct_field(pc.extract_regex(texts, pattern), "value").fill_null("")


def with_ranges_as_operators(profile: Profile) -> Profile:
    """Link work that has no operator to the innermost range around its launch, if not a step."""
    launch = linked_from(profile, LAUNCH)
    is_work = column(profile, "kind") != Kind.WAIT
    work = np.flatnonzero(is_work & (launch != NONE) & (linked_from(profile, OPERATOR) == NONE))
    is_range = column(profile, "kind") == Kind.RANGE
    is_range &= ~iteration_names(profile)[column(profile, "name")]
    ranges = nearest_ancestor(column(profile, "parent"), launch[work], is_range)
    return replace(profile, links=concat_tables([profile.links, links(OPERATOR, ranges, work)]))
