import pytest

from streamscope import runtime as rt
from tests.runtime.programs import kernel, of_kind


def diamond(stream):
    side, graph = rt.Stream(), rt.Graph('a "graph"')
    with graph.capture(stream):
        kernel("first", 10, stream)
        side.wait(stream.record())
        kernel("left", 10, stream), kernel("right", 30, side)
        stream.wait(side.record())
        kernel("last", 10, stream)
    return graph


def test_captured_work_runs_only_at_each_replay_with_its_branches_side_by_side(simulate):
    def program():
        graph = diamond(stream := rt.Stream())
        rt.work(100_000)
        graph.launch(stream), graph.launch(stream)

    found = of_kind(simulate(program), "kernel")
    assert [row["start_ns"] // 1000 for row in found] == [100, 110, 110, 140, 150, 160, 160, 190]
    assert len({row["correlation"] for row in found}) == 2


def test_dot_has_the_nodes_and_edges(simulate):
    def program():
        text = diamond(rt.Stream()).dot()
        assert text.startswith('digraph "a \\"graph\\"" {')
        edges = [line.strip(" ;") for line in text.splitlines() if "->" in line]
        assert edges == ["n0 -> n1", "n0 -> n2", "n1 -> n3", "n2 -> n3"]

    simulate(program)


@pytest.mark.parametrize(
    "spoil",
    [
        lambda stream: stream.synchronize(),
        lambda stream: rt.synchronize(),
        lambda stream: kernel("on the default stream", 1),
        lambda stream: stream.record().synchronize(),
        lambda stream: rt.copy(rt.malloc(4), b"1234", stream=stream),
    ],
)
def test_synchronising_invalidates_a_capture(simulate, spoil):
    def program():
        with rt.Graph().capture(stream := rt.Stream()), pytest.raises(rt.StreamCaptureError):
            spoil(stream)

    with pytest.raises(rt.StreamCaptureError, match="invalidated"):
        simulate(program)


def test_a_branch_must_be_joined(simulate):
    def program():
        stream, side = rt.Stream(), rt.Stream()
        with rt.Graph().capture(stream):
            side.wait(stream.record())
            kernel("stray", 1, side)

    with pytest.raises(rt.StreamCaptureError, match=r"stray .* is not joined"):
        simulate(program)
