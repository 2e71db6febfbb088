from itertools import combinations, count

import numpy as np
from hypothesis import given, settings
from hypothesis import strategies as st

from streamscope.profiler.tables.packing import outermost_first, pack
from tests.reading import rows
from tests.traces import span


@settings(max_examples=1000)
@given(st.lists(st.tuples(st.integers(0, 12), st.integers(0, 8)), max_size=8))
def test_no_two_slices_share_a_row_and_a_parent_encloses_its_child(spans):
    spans = sorted(spans, key=lambda each: (each[0], -each[1]))
    starts, ends = np.array([s for s, _ in spans], int), np.array([s + d for s, d in spans], int)
    depth, parent = pack(starts, ends)
    for one, other in combinations(range(len(spans)), 2):
        assert depth[one] != depth[other] or ends[one] <= starts[other]
    for child, above in enumerate(parent):
        if above >= 0:
            assert starts[above] <= starts[child] <= ends[child] <= ends[above]
            assert depth[above] < depth[child]


def packed_by_definition(spans):
    """Return the depths and parents: the latest enclosing slice, and the nearest free row below."""
    depths, parents = [], []
    for at, (start, end) in enumerate(spans):
        still_open = [other for other in range(at) if spans[other][1] > start]
        parents.append(max((other for other in still_open if spans[other][1] >= end), default=-1))
        taken = {depths[other] for other in still_open}
        rows_below = count(depths[parents[-1]] + 1 if parents[-1] >= 0 else 0)
        depths.append(next(row for row in rows_below if row not in taken))
    return [depths, parents]


@settings(max_examples=1000)
@given(
    st.lists(st.tuples(st.integers(0, 40), st.sampled_from([0, 1, 2, 3, 5, 9, 30])), max_size=30)
)
def test_each_slice_takes_the_nearest_free_row_below_its_parent(spans):
    starts, ends = np.array([s for s, _ in spans], int), np.array([s + d for s, d in spans], int)
    order = outermost_first(np.arange(len(spans)), starts, ends)
    assert order.tolist() == sorted(range(len(spans)), key=lambda at: (starts[at], -ends[at]))
    starts, ends = starts[order], ends[order]
    expected = packed_by_definition(list(zip(starts, ends, strict=True)))
    assert [each.tolist() for each in pack(starts, ends)] == expected


def test_a_chain_of_overlapping_kernels_needs_two_rows(load):
    kernels = [span("k", 10 * at, 15, cat="kernel") for at in range(50)]
    found = rows(load([*kernels, span("within", 1, 2, cat="kernel")]))
    assert {row["depth"] for row in found} == {0, 1}
    assert {row["parent"] for row in found} == {None}


def test_overlapping_slices_after_a_deep_stack_find_their_parent():
    stack = [(at, 1000 - at) for at in range(1, 300)]
    spans = [(0, 9000), *stack, *((1000 + 10 * at, 1015 + 10 * at) for at in range(300))]
    starts, ends = np.array(spans).T
    assert [each.tolist() for each in pack(starts, ends)] == packed_by_definition(spans)
