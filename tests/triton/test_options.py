import numpy as np
import pytest

import streamscope
from tests.triton.launches import random

Refused = streamscope.StreamscopeError
ROWS, A = random(16, 2048), random(128, 512, kind="f2")
TILE = {"BM": 64, "BN": 64, "BK": 64}


def product(run, **options):
    return run.kernels.matmul(A, A.T.copy(), **TILE | options)


def test_multibuffering_is_faster_and_needs_more_ub_and_barriers_are_slowest(simulated):
    with simulated() as run:
        for options in ({}, {"multibuffer": False}, {"inject_barrier_all": True}):
            run.kernels.softmax(ROWS, **options)
    double, single, barred = run.launches
    assert double["duration_ns"] < single["duration_ns"] < barred["duration_ns"]
    assert double["UB"] - single["UB"] == 2 * 8192  # the loaded row, and the stored one
    pipes = streamscope.analyse(barred["model"], "pipes")
    assert sum(pipes["use"].to_pylist()) == pytest.approx(1)


def test_an_oversized_tile_overflows_and_its_plan_is_kept(simulated, monkeypatch, tmp_path):
    monkeypatch.setenv("TRITON_MEMORY_DISPLAY", "1")
    expected = r"requires 2097152 bits while 1572864 bits .* x \(128 KiB\) at \S*kernels.py:\d+"
    with pytest.raises(Refused, match=expected), simulated() as run:
        run.kernels.add(ROWS, ROWS, block=32768)
    for profile in (run.profile, streamscope.load(tmp_path / "memory_info_aiv.json")):
        assert streamscope.summary(profile)["memory_plans"][0]["status"] == "fail"


def test_the_grid_limit_and_folded_blocks(simulated, monkeypatch):
    x = np.ones(96 * 1024, "f4")
    with simulated(sample_programs=2) as run:
        with pytest.raises(Refused, match="coreDim=98304 can't be greater than UINT16_MAX"):
            run.kernels.add(x, x, block=1)
        run.kernels.add(x, x)
        monkeypatch.setenv("TRITON_ALL_BLOCKS_PARALLEL", "1")
        run.kernels.add(x, x)
        run.kernels.add(x, x, auto_blockify_size=4)
        run.kernels.add(x, x, block=1)
    plain, folded, grouped, _ = run.launches
    assert plain["duration_ns"] - folded["duration_ns"] == pytest.approx(
        7 * 1000, abs=1
    )  # 8 rounds
    assert (grouped["UB"], grouped["duration_ns"] < folded["duration_ns"]) == (
        4 * plain["UB"],
        True,
    )


def test_split_loops_have_smaller_buffers_and_l0c_doubles_only_when_allowed(simulated):
    q = random(128, 64, kind="f2")
    with simulated() as run:
        for options in (
            {},
            {"tile_mix_vector_loop": 4},
            {"tile_mix_cube_loop": 2},
            {"limit_auto_multi_buffer_of_local_buffer": "no-limit"},
        ):
            run.kernels.attention(q, q, q, **options)
    plain, vector, cube, unlimited = run.launches
    assert vector["UB"] < plain["UB"]
    assert cube["L1"] < plain["L1"]
    assert len(vector["model"].slices) > len(plain["model"].slices)
    assert unlimited["L0C"] > plain["L0C"]


@pytest.mark.parametrize(("queue", "overlap"), [("1", True), ("0", False)])
def test_streams_overlap_unless_the_task_queue_is_off(simulated, monkeypatch, queue, overlap):
    monkeypatch.setenv("TRITON_ENABLE_TASKQUEUE", queue)
    with simulated() as run:
        for stream in (1, 2):
            run.kernels.softmax(random(256, 2048), stream=stream)
    first, second = run.launches
    assert first["track"] != second["track"]
    assert (second["start_ns"] < first["start_ns"] + first["duration_ns"]) == overlap


def test_compile_only_checks_and_runs_nothing(simulated, monkeypatch, capsys):
    monkeypatch.setenv("TRITON_COMPILE_ONLY", "1")
    monkeypatch.setenv("ENABLE_PRINT_UB_BITS", "1")
    with simulated() as run:
        assert not run.kernels.add(ROWS, ROWS).any()
    assert (run.launches, capsys.readouterr().out) == ([], "UB size = 16384 bits\n")


def test_each_option_is_kept_with_its_use(simulated, monkeypatch):
    monkeypatch.setenv("TRITON_DEBUG", "1")
    with simulated() as run:
        run.kernels.add(ROWS[0], ROWS[0], sync_solver=True, multibufer=False, pipeline="basic")
        with pytest.raises(Refused, match="must be one of 1, 2, 4, 8, not 3"):
            run.kernels.add(ROWS[0], ROWS[0], tile_mix_cube_loop=3)
    uses = {each["name"]: each["use"] for each in run.launches[0]["options"]}
    assert uses["multibuffer"] == "modelled"
    assert {uses[name] for name in ("sync_solver", "pipeline", "TRITON_DEBUG")} == {"recorded only"}
    assert "Did you mean `multibuffer`?" in run.told


def test_stages_take_shared_memory_until_they_are_rejected(simulated):
    with simulated("c500") as run:
        for pipeline, stages in (("", 4), ("basic", 5), ("cpasync", 2), ("cpasync", 4)):
            product(run, pipeline=pipeline, num_stages=stages)
        with pytest.raises(Refused, match="Required: 81920, Hardware limit: 65536"):
            product(run, pipeline="cpasync", num_stages=5)
    assert [each["shared memory"] // 16384 for each in run.launches] == [1, 2, 2, 4]
    assert run.launches[0]["duration_ns"] > run.launches[1]["duration_ns"]


def test_scenarios_are_checked_and_change_no_time(simulated):
    with simulated("c500") as run:
        for scenario in ("", "unroll;;fullstage; roll;singleshm"):
            product(run, scenario=scenario)
        for scenario in ("roll;unroll", "mla;flashattn-fwd"):
            with pytest.raises(Refused, match="conflict"):
                product(run, scenario=scenario)
    assert run.launches[0]["duration_ns"] == run.launches[1]["duration_ns"]
    assert run.profile.notices["message"].to_pylist() == [
        "matmul_kernel: The scenario item unroll does nothing under pipeline='basic'.",
        "matmul_kernel: The scenario item ' roll' is unknown, and ignored. Did you mean `roll`?",
    ]
