"""Gives a model's on-chip buffers lifetimes and addresses, as a compiler would.

A buffer lives from the first step of the program that touches it to the last. It takes the
lowest address that is free for that long.
"""

from bisect import insort
from collections import defaultdict
from dataclasses import dataclass, field
from typing import NamedTuple

from profiler.kernels.instructions import Instruction, Model, Value
from profiler.wording import size as in_words

ALIGNMENT = 32


@dataclass(slots=True, eq=False)
class Planned:
    value: Value
    maker: Instruction  # the first to touch it
    bytes: int
    first: int
    last: int
    offsets: list[int] = field(default_factory=list)
    writers: list[Instruction] = field(default_factory=list)
    readers: list[Instruction] = field(default_factory=list)


class Plan(NamedTuple):
    core: str
    memory: str
    capacity: int
    buffers: list[Planned]
    high_water: int

    @property
    def overflows(self) -> bool:
        return self.high_water > self.capacity


def plan(model: Model) -> list[Plan]:
    """One plan for each memory of each core."""
    found: dict[Value, Planned] = {}
    for instruction in model.instructions:
        step = instruction.step
        for at, used in enumerate((instruction.writes, *instruction.reads)):
            if used is None or used.memory not in model.capacities:
                continue
            value = used.home or used
            if (buffer := found.get(value)) is None:
                buffer = found[value] = Planned(value, instruction, value.room[0], step, step)
            buffer.first, buffer.last = min(buffer.first, step), max(buffer.last, step)
            (buffer.readers if at else buffer.writers).append(instruction)
    grouped: dict[tuple[str, str], list[Planned]] = defaultdict(list)
    for value, buffer in found.items():
        if value.slots:
            grouped[buffer.maker.core, value.memory].append(buffer)
    return [
        Plan(core, memory, model.capacities[memory], buffers, place(buffers))
        for (core, memory), buffers in grouped.items()
    ]


def place(buffers: list[Planned]) -> int:
    """Sets each buffer's offsets, and returns the highest address in use."""
    live: list[tuple[int, int, int]] = []  # start, end and last step, by address
    high_water = 0
    for buffer in sorted(buffers, key=lambda buffer: buffer.first):
        live = [slot for slot in live if slot[2] >= buffer.first]
        size = -(-buffer.bytes // ALIGNMENT) * ALIGNMENT
        for _ in range(buffer.value.slots):
            address = 0
            for start, end, _ in live:
                if start - address >= size:
                    break
                address = end
            insort(live, (address, address + size, buffer.last))
            buffer.offsets.append(address)
            high_water = max(high_water, address + buffer.bytes)
    return high_water


def overflow(found: Plan) -> str:
    """In the compiler's unit, bits, and with the buffers to blame."""
    top = max(found.buffers, key=lambda buffer: max(buffer.offsets) + buffer.bytes)
    live = [buffer for buffer in found.buffers if buffer.first <= top.first <= buffer.last]
    blamed = ", ".join(
        f"{in_words(buffer.bytes)}{f' × {buffer.value.slots}' * (buffer.value.slots > 1)} "
        f"at {buffer.maker.line}"
        for buffer in sorted(live, key=lambda buffer: -buffer.bytes * buffer.value.slots)[:4]
    )
    return (
        f"{found.memory.lower()} overflow, requires {8 * found.high_water} bits while "
        f"{8 * found.capacity} bits available! The largest buffers then: {blamed}."
    )
