import pytest

from streamscope import runtime as rt
from tests.runtime.programs import MB, kernel, messages, of_kind


@pytest.mark.parametrize(
    ("cost", "end"),
    [
        ({"flops": 240 * MB}, 11),  # 24,000 a nanosecond, after a start-up of 1 µs
        ({"bytes": 2 * MB}, 21),
        ({"flops": 240 * MB, "bytes": 2 * MB}, 21),
        ({"flops": 240 * MB, "grid": 1}, 21),  # one die of two
        ({"flops": 720 * MB, "grid": 3}, 41),  # two waves, the second half empty
        ({"duration_ns": 7000, "grid": 10**9 + 1}, 7),
    ],
)
def test_costs(times, cost, end):
    assert times(lambda: rt.launch("k", **cost)) == {"k": (0, end)}


def test_a_duration_is_kept_to_the_nanosecond(simulate):
    profile = simulate(lambda: rt.launch("k", grid=7, duration_ns=1001))
    assert of_kind(profile, "kernel")[0]["duration_ns"] == 1001


def test_small_kernels_overlap_and_large_ones_queue(times):
    def program(grid):
        for name in "ab":
            kernel(name, 10, rt.Stream(), grid=grid, block=12)

    assert times(lambda: program(1)) == {"a": (0, 10), "b": (0, 10)}
    assert times(lambda: program(2)) == {"a": (0, 10), "b": (10, 20)}


def test_kernels_share_the_memory_bandwidth(times):
    def program():
        for name in "ab":
            rt.launch(name, grid=1, bytes=MB, stream=rt.Stream())

    assert times(program) == {"a": (0, 21), "b": (0, 21)}


def test_launch_limits_hold_blocks_back_and_refuse_large_ones(times):
    def program():
        stream = rt.Stream(max_blocks=2, max_threads=4)
        kernel("limited", 10, stream, grid=6)
        with pytest.raises(rt.InvalidConfiguration, match="launch limit allows 4"):
            kernel("wide", 1, stream, block=5)
        rt.set_launch_limit(max_blocks=1)
        kernel("by thread", 10, rt.Stream(), grid=2)

    assert times(program) == {"limited": (0, 30), "by thread": (0, 20)}


def test_blocks_on_a_die_share_its_shared_memory(times):
    def program():
        for name in "abc":
            kernel(name, 10, rt.Stream(), shared_memory=40 * 2**20)

    assert times(program) == {"a": (0, 10), "b": (0, 10), "c": (10, 20)}


def test_a_cooperative_launch_waits_for_room_for_all_its_blocks(times):
    def program():
        kernel("small", 10, rt.Stream())
        kernel("all", 10, rt.Stream(), grid=24, cooperative=True)
        with pytest.raises(rt.CooperativeLaunchTooLarge):
            kernel("more", 10, grid=25, cooperative=True)

    assert times(program)["all"] == (10, 20)


@pytest.mark.parametrize(
    ("given", "error"),
    [
        ({"block": 13}, rt.InvalidConfiguration),
        ({"grid": 0}, rt.InvalidConfiguration),
        ({"grid": (1, 1, 1, 1)}, rt.InvalidConfiguration),
        ({"grid": 1.5}, rt.InvalidConfiguration),
        ({"flops": 1}, rt.InvalidValue),
        ({"bytes": float("nan")}, rt.InvalidValue),
    ],
)
def test_a_bad_launch_names_the_line(simulate, given, error):
    with pytest.raises(error, match=r"programs.py:\d+: "):
        simulate(lambda: kernel("k", 1, **given))


def test_a_kernel_cannot_reach_another_card_without_peer_access(simulate):
    def program():
        far = rt.malloc(1)
        rt.set_card(1)
        with pytest.raises(rt.IllegalAddress, match="`x` is in card 0"):
            kernel("k", 1, args={"x": far})
        rt.enable_peer_access(0)
        kernel("k", 1, args={"x": far})

    assert len(of_kind(simulate(program), "kernel")) == 1


def test_moves_take_time_on_their_engines_and_flag_partial_writes(simulate):
    moves = [rt.Move("L3", "L2", 100_000), rt.Move("L1", "L3", 100, rows=12, stride=256)]
    profile = simulate(lambda: kernel("k", 10, block=12, moves=moves))
    load, *stores = of_kind(profile, "move")
    assert (load["lane"]["name"], load["duration_ns"], load["bytes"]) == ("CDTE 0", 1000, 100_000)
    assert {(row["start_ns"] - load["start_ns"], row["bytes"]) for row in stores} == {(11_000, 100)}
    assert len(stores) == 12
    assert "12 SDTE moves covered 12 memory lines" in messages(profile)
