"""Finds the Python stack behind device work. Backward work has its forward operator's."""

import json
import re
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from streamscope.profiler.readers.producers.gpu_databases import NSIGHT, ROCPROF
from streamscope.profiler.readers.typed_tables import fields
from streamscope.profiler.readers.typed_tables.callers import forward_callers
from streamscope.profiler.tables import arguments
from streamscope.profiler.tables.columns import (
    NONE,
    Array,
    dictionary_array,
    distinct,
    take_known,
    to_numpy,
)
from streamscope.profiler.tables.profile import Profile, cached, column, names, of_kind
from streamscope.profiler.tables.schemas import Kind
from streamscope.profiler.tables.stacks import BUILT_IN, Frame, frames_of, stack_text
from streamscope.profiler.tables.trees import Tree, innermost, merge_paths

_FRAME = re.compile(r"(.+)\((-?\d{1,9})\): (.*)")
_BUILT_IN = re.compile(r"<built-in (?:function|method) ([^ >]+)")
_SAMPLED_OPERATORS = 200


def frame_of(name: str) -> Frame | None:
    """Return the frame that a Python slice stands for. A built-in function or a module has none."""
    match = _FRAME.fullmatch(name.strip())
    return Frame(match[1], int(match[2]), match[3]) if match else None


def _frame_or_built_in(name: str) -> Frame | None:
    match = _BUILT_IN.match(name)
    return Frame(BUILT_IN, 0, match[1]) if match else frame_of(name)


class FrameTree(NamedTuple):
    tree: Tree
    frames: dict[int, Frame]  # by the tree's labels
    members: Array  # the ids of the slices that are frames

    def stacks(self, nodes: Array) -> Iterator[list[Frame]]:
        """Yield the stack of each node, with its innermost frame first."""
        parents, labels = self.tree.parent.tolist(), self.tree.label.tolist()
        for node in nodes.tolist():
            stack = []
            while node != NONE:
                stack.append(self.frames[labels[node]])
                node = parents[node]
            yield stack


@cached
def frame_tree(profile: Profile, of_host: bool = False) -> FrameTree:
    """Return the tree of Python frames.

    The host's tree has the frames as they ran, with built-in functions. The other is for device
    work, and places the backward pass within the forward pass.
    """
    name, ids = column(profile, "name"), of_kind(profile, Kind.PYTHON)
    codes = distinct(profile.arrays.take(name, ids))
    parsed = map(
        _frame_or_built_in if of_host else frame_of, names(profile).take(codes).to_pylist()
    )
    frames = {code: frame for code, frame in zip(codes.tolist(), parsed, strict=True) if frame}
    ids = profile.arrays.filter(lambda some: np.isin(name[some], list(frames)), ids)
    labels = profile.arrays.full(len(name), NONE, np.int32)
    if not frames:
        return FrameTree(Tree(ids, ids, labels), frames, ids)
    labels[ids] = profile.arrays.take(name, ids)
    parent = column(profile, "parent") if of_host else forward_callers(profile)
    return FrameTree(merge_paths(parent, labels), frames, ids)


def stacks_of(profile: Profile, work: Array) -> pa.DictionaryArray:
    """Return the stack of each piece of work, as `stacks.py` writes it, or null."""
    codes, texts = np.full(len(work), NONE, np.int32), dict[str, int]()
    # An operator's own stack is first, since it has the lines of the calls. A Python slice has
    # only the line on which its function begins.
    for find in (_stated_by_operators, _from_python_slices, _from_source_arguments):
        if len(missing := np.flatnonzero(codes == NONE)):
            stacks, at = find(profile, work[missing])
            numbers = [texts.setdefault(text, len(texts)) if text else NONE for text in stacks]
            codes[missing] = take_known(np.array(numbers, np.int32), at)
    return dictionary_array(codes, list(texts))


def _from_python_slices(profile: Profile, work: Array) -> tuple[list[str | None], Array]:
    frames = frame_tree(profile)
    nodes, at = np.unique(frames.tree.node_of[work], return_inverse=True)
    return list(map(stack_text, frames.stacks(nodes))), at


def _stated_by_operators(profile: Profile, work: Array) -> tuple[list[str | None], Array]:
    operators = of_kind(profile, Kind.OPERATOR)
    # Stacks are recorded for all operators or for none, and reading every argument takes long.
    sample = operators[:: len(operators) // _SAMPLED_OPERATORS + 1]
    if not len(sample) or not any(fields.texts(profile, sample, "call_stack")[0].to_pylist()):
        return [], np.full(len(work), NONE)
    stated = fields.or_null(fields.texts(profile, operators, "call_stack")[0]).dictionary_encode()
    codes = np.full(len(profile.slices), NONE, np.int32)
    codes[operators] = to_numpy(stated)
    nearest = innermost(forward_callers(profile), codes != NONE)[work]
    lines = (re.split(r"[;\r\n]+", _unescaped(text)) for text in stated.dictionary.to_pylist())
    stacks = [stack_text(filter(None, map(frame_of, frames))) for frames in lines]
    return stacks, take_known(codes, nearest)


def _from_source_arguments(profile: Profile, work: Array) -> tuple[list[str | None], Array]:
    """Return the one line that the simulated runtime notes on its work."""
    if profile.metadata.evidence == "measured":
        return [], np.full(len(work), NONE)
    rows, at = np.unique(column(profile, "arguments")[work], return_inverse=True)
    sources = arguments.pick(profile, rows, "source")[0].dictionary_encode()
    stacks = [stack_text(frames_of(_unescaped(text))) for text in sources.dictionary.to_pylist()]
    return stacks, to_numpy(sources)[at]


def _unescaped(text: str) -> str:
    try:
        return str(json.loads(f'"{text}"'))
    except ValueError:
        return text


def can_record_stacks(profile: Profile) -> bool:
    """Return False if the capture's tool has no option that records modules and Python stacks."""
    return profile.metadata.producer not in (NSIGHT.name, ROCPROF.name)
