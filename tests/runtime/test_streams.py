import pytest

from streamscope import runtime as rt
from tests.reading import links, named, rows
from tests.runtime.programs import kernel, of_kind


def test_a_stream_runs_in_order_and_streams_overlap(times):
    def program():
        one, two = rt.Stream(), rt.Stream()
        kernel("a", 10, one), kernel("b", 10, one), kernel("c", 10, two)

    assert times(program) == {"a": (0, 10), "b": (10, 20), "c": (0, 10)}


def test_the_default_stream_and_blocking_streams_wait_for_each_other(times):
    def program():
        blocking, free = rt.Stream(), rt.Stream(non_blocking=True)
        kernel("a", 10, blocking), kernel("long", 50, free), kernel("null", 10)
        kernel("b", 10, blocking)
        rt.default_stream().synchronize()
        assert rt.now() // 1000 == 50

    assert times(program) == {"a": (0, 10), "long": (0, 50), "null": (10, 20), "b": (20, 30)}


def test_any_number_of_streams_wait_for_the_recording_current_at_their_call(times, simulate):
    def program():
        first, *others = (rt.Stream() for _ in range(4))
        kernel("a", 10, first)
        event = first.record()
        for stream in others:
            stream.wait(event)
        kernel("later", 90, first)
        event.record(first)
        for name, stream in zip("xyz", others, strict=True):
            kernel(name, 5, stream)

    assert [times(program)[name] for name in "xyz"] == [(10, 15)] * 3
    assert ("a", "wait", "y") in links(simulate(program))


def test_events_time_the_work_between_them(simulate):
    def program():
        stream, never = rt.Stream(), rt.Event()
        assert never.is_done()
        start = stream.record()
        kernel("a", 10, stream)
        end = stream.record()
        with pytest.raises(rt.NotReady):
            end.ns_since(start)
        with pytest.raises(rt.InvalidHandle):
            end.ns_since(never)
        assert not stream.is_done()
        end.synchronize()
        assert end.ns_since(start) == 10_001

    simulate(program)


def test_a_callback_runs_once_in_order_and_holds_later_work(times):
    seen = []

    def program():
        stream = rt.Stream()
        kernel("a", 10, stream)
        stream.callback(lambda: (seen.append(rt.now() // 1000), rt.work(5000)))
        kernel("b", 10, stream)

    assert (times(program)["b"], seen) == ((15, 25), [10])


def test_each_thread_has_its_own_clock_and_card(simulate):
    def drive(card):
        rt.set_card(card)
        rt.work(10_000 * (card + 1))
        kernel(f"on {card}", 1)

    def program():
        for thread in [rt.Thread(drive, card) for card in (0, 1)]:
            thread.join()
        assert rt.now() // 1000 == 20

    found = of_kind(simulate(program), "kernel")
    assert [(r["lane"]["device"], r["start_ns"] // 1000) for r in found] == [(0, 10), (1, 20)]


def test_an_error_in_a_thread_ends_the_run(simulate):
    with pytest.raises(ZeroDivisionError):
        simulate(lambda: rt.Thread(lambda: 1 / 0).join())


def test_a_wait_that_can_never_end_names_every_line(simulate):
    def program():
        stream = rt.Stream()
        stream.wait(rt.Signal())
        stream.synchronize()

    line = program.__code__.co_firstlineno
    with pytest.raises(rt.Deadlock, match=rf"py:{line + 3}: Deadlock.*signal at \S+py:{line + 2}"):
        simulate(program)


def test_a_callback_that_waits_for_its_own_stream_is_a_deadlock(simulate):
    def program():
        stream = rt.Stream()
        stream.callback(stream.synchronize)

    with pytest.raises(rt.Deadlock, match="Callbacks of stream 1"):
        simulate(program)


def test_ranges_nest_overlap_and_end_with_the_run(simulate):
    def program():
        left_open = rt.Range("open")
        with rt.Range("outer", domain="mine", payload=7):
            crossing = rt.Range("crossing")
            rt.work(10)
            rt.mark("here")
        rt.work(5)
        crossing.end()
        assert left_open

    profile = simulate(program)
    lengths = {row["name"]: row["duration_ns"] for row in rows(profile)}
    assert lengths == {"open": 15, "outer": 10, "crossing": 15}
    assert named(profile, "outer")["arguments"]["payload"] == 7
    assert [row["time_ns"] for row in rows(profile, "instants")] == [10]
    assert simulate(program, domains="mine").slices["name"].to_pylist() == ["outer"]


def test_a_call_outside_a_run_says_how_to_start_one():
    with pytest.raises(rt.InvalidHandle, match="streamscope run"):
        rt.malloc(1)
