import numpy as np
import pytest

import streamscope
from tests.triton.launches import random


@pytest.mark.parametrize("programs", [2, 3, 7])
def test_a_masked_last_program_stands_only_for_itself(simulated, programs):
    x = np.ones(256 * 100 + 1, "f4")
    with simulated(sample_programs=programs) as run:
        assert np.count_nonzero(run.kernels.add(x, x)) == (programs - 1) * 256 + 1
    assert run.launches[0]["bytes stored"] == x.nbytes
    assert "outputs are incomplete" in run.told


def test_a_sample_has_the_figures_of_the_whole_grid_with_edges_on_two_axes(simulated):
    a, b, runs = random(130, 16, kind="f2"), random(16, 70, kind="f2"), []
    for programs in (None, 4):
        with simulated(sample_programs=programs) as run:
            run.kernels.matmul(a, b, BM=16, BN=16, BK=16)
        runs += run.launches
    for figure in ("duration_ns", "bytes loaded", "bytes stored", "multiply-adds"):
        assert runs[0][figure] == runs[1][figure]


def test_trials_see_the_one_long_row_of_a_ragged_array(simulated):
    lengths = np.full(100, 8)
    lengths[37] = 20_000
    starts, x, sums = (
        np.append(0, lengths.cumsum()),
        np.ones(lengths.sum(), "f4"),
        np.zeros(100, "f4"),
    )
    with simulated() as run:
        configs = [run.triton.Config({"BLOCK": block}) for block in (8, 4096)]
        run.triton.autotune(configs, key=[])(run.oddities.ragged_sums)[(100,)](x, starts, sums)
    winner, _ = streamscope.analyse(run.profile, "tuning").to_pylist()
    assert winner["config"].startswith("BLOCK: 4096")
    assert winner["time_ns"] == pytest.approx(run.launches[0]["duration_ns"], abs=1)
    assert sums.tolist() == lengths.tolist()


def test_a_program_may_wait_for_an_earlier_one_but_not_for_a_later(simulated):
    turn = np.zeros(1, "i4")
    with simulated(sample_programs=2) as run:
        run.oddities.in_turn[(5,)](turn, 0)
        assert turn[0] == 5
        with pytest.raises(
            streamscope.StreamscopeError, match=r"oddities.py:\d+: .* seems to wait"
        ):
            run.oddities.in_turn[(2,)](turn, 6)
    assert "incomplete" not in run.told
