import pytest
from hypothesis import given
from hypothesis import strategies as st

import streamscope
from streamscope import analyse
from tests.timelines import all_reduce, host, kernel, run, step, upload

PARTS = ("compute_ns", "exposed_communication_ns", "exposed_copies_ns", "idle_ns")


def microseconds(table, *columns):
    return [tuple(row[name] / 1000 for name in columns) for row in table.to_pylist()]


@pytest.fixture
def mixed(load):
    work = [kernel("gemm", 10, 30), all_reduce(30, 20), upload(45, 15, stream=9)]
    return load(run(*work, kernel("relu", 100, 10)))


def test_each_part_is_what_those_before_it_leave(mixed):
    assert microseconds(analyse(mixed, "breakdown"), *PARTS, "span_ns") == [(40, 10, 10, 40, 100)]


def test_a_range_trims_the_parts(mixed):
    found = analyse(mixed, "breakdown", start=10_000, end=45_000)  # from the first event
    assert microseconds(found, *PARTS) == [(20, 10, 5, 0)]


def test_a_streams_use_is_over_the_devices_span(mixed):
    rows = analyse(mixed, "streams").to_pylist()
    assert {row["stream"]: row["use"] for row in rows} == {
        "Stream 7": 0.4,
        "Stream 9": 0.15,
        "Stream 20": 0.2,
    }


def test_work_belongs_to_the_step_that_launched_it(load):
    steps = [step(1, 0, 20), step(2, 20, 20)]
    profile = load(run(*steps, kernel("a", 25, 10, launched=15), kernel("b", 35, 4, launched=22)))
    assert microseconds(analyse(profile, "steps"), "compute_ns") == [(10,), (4,)]
    assert analyse(profile, "kernels", step=1)["name"].to_pylist() == ["a"]
    with pytest.raises(streamscope.StreamscopeError, match="ProfilerStep#1, ProfilerStep#2"):
        analyse(profile, "kernels", step=3)


def test_kernel_figures_and_groupings(load):
    calls = [kernel("a", 100 * at, dur) for at, dur in enumerate((10, 20, 30, 80))]
    operator = host("aten::mm", 500, 9, **{"Input Dims": [[2, 3]], "Input type": ["float"]})
    profile = load(run(*calls, operator, kernel("a", 510, 60, stream=9, launched=502)))
    (row,) = analyse(profile, "kernels").to_pylist()
    figures = ("total_ns", "mean_ns", "min_ns", "median_ns", "p99_ns", "max_ns")
    assert [row[name] / 1000 for name in figures] == [200, 40, 10, 30, 79.2, 80]
    assert profile.slices["duration_ns"][row["slice"]].as_py() == 80_000
    for by in ("shape", "operator", "stream"):
        assert analyse(profile, "kernels", by=by)["share"].to_pylist() == [0.7, 0.3]


def test_transfers_keep_pinned_and_pageable_apart(load):
    copies = [upload(0, 10, stream=9), upload(40, 40, memory="Pageable", stream=9)]
    rows = analyse(load(run(*copies, kernel("gemm", 5, 45))), "transfers").to_pylist()
    assert [(row["host_memory"], row["bytes_per_s"], row["hidden_share"]) for row in rows] == [
        ("pinned", 100e9, 0.5),
        ("pageable", 25e9, 0.25),
    ]


pieces = st.lists(st.tuples(st.integers(1, 60), st.integers(1, 15)), max_size=8)


@given(compute=pieces.filter(bool), collectives=pieces, copies=pieces)
def test_the_parts_and_hidden_time_match_a_count_of_microseconds(
    load, compute, collectives, copies
):
    work = [kernel("k", *each) for each in compute] + [all_reduce(*each) for each in collectives]
    profile = load(run(*work, *(upload(*each, stream=9) for each in copies)))
    one, two, three = (
        {at for start, length in own for at in range(start, start + length)}
        for own in (compute, collectives, copies)
    )
    every = one | two | three
    idle = max(every) + 1 - min(every) - len(every)
    expected = (len(one), len(two - one), len(three - two - one), idle)
    assert microseconds(analyse(profile, "breakdown"), *PARTS) == [expected]
    assert sum(row["device_idle_ns"] for row in analyse(profile, "gaps").to_pylist()) == idle * 1000
    if copies:
        hidden = sum(len(one & {*range(start, start + length)}) for start, length in copies)
        share = hidden / sum(length for _, length in copies)
        assert analyse(profile, "transfers")["hidden_share"][0].as_py() == pytest.approx(share)


def test_an_idle_range_is_idle_and_has_its_gap(mixed):
    within = {"start": 60_000, "end": 70_000}
    assert microseconds(analyse(mixed, "breakdown", **within), *PARTS) == [(0, 0, 0, 10)]
    assert microseconds(analyse(mixed, "gaps", **within), "duration_ns", "device_idle_ns") == [
        (10, 10)
    ]


def test_work_without_a_launch_stays_in_its_streams_step(load):
    work = [kernel("a", 25, 10, launched=15), kernel("b", 35, 4), kernel("c", 39, 1, launched=22)]
    old_style = host("ProfilerStep#2", 20, 20, "Operator")
    profile = load(run(step(1, 0, 20), old_style, *work))
    assert microseconds(analyse(profile, "steps"), "compute_ns") == [(14,), (1,)]
