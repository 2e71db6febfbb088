"""Whatever a program does, the card keeps its rules."""

import random
from collections import defaultdict
from itertools import pairwise

import pytest

import streamscope
from streamscope import runtime as rt
from tests.reading import rows

SIZE = 2**22


def program(seed, sizes, orders):
    """Notes the bytes that it moves, and which kernels must precede which."""

    def drive(card, chance):
        rt.set_card(card)
        streams = [rt.Stream(non_blocking=chance.random() < 0.5) for _ in range(3)]
        streams += [rt.default_stream(), rt.Stream(max_blocks=2)]
        ends = [rt.malloc(SIZE), rt.malloc(SIZE), far, rt.host_alloc(SIZE), bytearray(SIZE)]
        last, awaited = {}, defaultdict(list)
        for step in range(40):
            stream, what = chance.choice(streams), chance.random()
            if what < 0.45:
                name = f"kernel {card} {chance.random()} {step}"
                rt.launch(
                    name, grid=chance.randint(1, 30), block=chance.randint(1, 4), stream=stream,
                    flops=chance.randint(1, 10**9), bytes=chance.randint(0, 10**7),
                    moves=chance.choice([[], [rt.Move("L3", "L2", 999), rt.Move("L1", "L3", 64)]]),
                )  # fmt: skip
                orders.extend((before, name) for before in awaited.pop(stream, []))
                last[stream] = name
            elif what < 0.8:
                sizes.append(chance.randint(1, SIZE))
                rt.copy(*chance.sample(ends, 2), bytes=sizes[-1], stream=stream)
            elif what < 0.95 and last:
                other = chance.choice(list(last))
                stream.wait(other.record())
                awaited[stream].append(last[other])
            else:
                stream.synchronize()

    rt.set_card(2)
    far = rt.malloc(SIZE)
    for at, card in enumerate((0, 0, 1)):
        rt.Thread(drive, card, random.Random(10 * seed + at))


def recorded(seed, sizes, orders):
    with streamscope.record(("s60", "h100")[seed % 2], activities="all") as run:
        program(seed, sizes, orders)
    return run.profile


@pytest.mark.parametrize("seed", range(10))
def test_invariants(seed):
    sizes, orders = [], []
    profile = recorded(seed, sizes, orders)
    found = [row | {"end": row["start_ns"] + row["duration_ns"]} for row in rows(profile)]
    holders = defaultdict(list)
    for row in sorted(found, key=lambda row: (row["start_ns"], row["end"])):
        holders[row["track"]].append(row)
        if row["kind"] == "copy":
            holders[row["lane"]["device"], row["arguments"]["engine"]].append(row)
    for held in holders.values():  # a stream, core, engine or thread does one thing at a time
        assert all(one["end"] <= other["start_ns"] for one, other in pairwise(held))
        if held[0]["lane"]["role"] == "stream" and held is holders[held[0]["track"]]:
            assert all(a["correlation"] < b["correlation"] for a, b in pairwise(held))

    kernels = {row["name"]: row for row in found if row["kind"] == "kernel"}
    assert orders and all(kernels[a]["end"] <= kernels[b]["start_ns"] for a, b in orders)
    assert sorted(row["bytes"] for row in found if row["kind"] == "copy") == sorted(sizes)
    blocks = defaultdict(int)
    for row in found:
        if row["kind"] == "block":
            blocks[row["name"]] += row["arguments"]["blocks in a row"]
    for name, row in kernels.items():
        cores = 1 if seed % 2 else row["arguments"]["block"][0]
        assert blocks[name] == row["arguments"]["grid"][0] * cores
    assert recorded(seed, [], []).slices == profile.slices
