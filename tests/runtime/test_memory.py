import pytest

from streamscope import runtime as rt
from streamscope import summary
from tests.runtime.programs import kernel

MIB, GIB = 2**20, 2**30


def reserved():
    info = rt.memory_info()
    return info.total - info.free


def test_small_buffers_share_a_block_and_large_ones_take_whole_blocks(simulate):
    def program():
        small = [rt.malloc(1000) for _ in range(100)]
        assert reserved() == 2 * MIB
        large = rt.malloc(2 * MIB + 1)
        assert reserved() == 6 * MIB
        for buffer in (*small[::2], *small[1::2], large, rt.malloc(0), None):
            rt.free(buffer)
        assert reserved() == 0

    assert summary(simulate(program))["device_peak_allocated_bytes"] == 100_000 + 2 * MIB + 1


def test_out_of_memory_names_the_largest_buffers(simulate):
    def program():
        rt.malloc(40 * GIB, name="weights")
        rt.malloc(64 * MIB, memory="L2")
        with pytest.raises(rt.OutOfMemory, match="in L2"):
            rt.malloc(65 * MIB, memory="L2")
        rt.malloc(9 * GIB)

    with pytest.raises(rt.OutOfMemory, match=r"9 GiB .* 8 GiB of 48 GiB is free.*weights"):
        simulate(program)


def test_the_pool_reuses_within_a_stream_and_releases_at_a_synchronisation(simulate):
    def program():
        one, two = rt.Stream(), rt.Stream()
        kernel("busy", 100, one)
        for _ in range(3):
            rt.free(rt.malloc(30 * GIB, stream=one), stream=one)
        with pytest.raises(rt.OutOfMemory):
            rt.malloc(30 * GIB, stream=two)  # the other stream has not got there yet
        rt.set_release_threshold(GIB)
        rt.synchronize()
        assert rt.memory_info()[3:] == (GIB, 0, 30 * GIB, 30 * GIB)

    simulate(program)


def test_use_after_free_names_both_lines(simulate):
    def program():
        buffer = rt.malloc(8)
        rt.free(buffer)
        rt.fill(buffer)

    line = program.__code__.co_firstlineno
    with pytest.raises(rt.UseAfterFree, match=rf"py:{line + 3}: .*freed at \S+py:{line + 2}"):
        simulate(program)


def test_a_free_that_overtakes_a_use_on_another_stream_is_caught(simulate):
    def program(waits):
        one, two = rt.Stream(), rt.Stream()
        buffer = rt.malloc(8, stream=one)
        kernel("slow", 100, two, args={"x": buffer})
        if waits:
            one.wait(two.record())
        rt.free(buffer, stream=one)

    simulate(lambda: program(waits=True))
    with pytest.raises(rt.UseAfterFree, match="slow on stream 2"):
        simulate(lambda: program(waits=False))
