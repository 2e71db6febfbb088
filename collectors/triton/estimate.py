"""Runs a launch's programs, and adds their models up to the kernel's time."""

import heapq
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from math import ceil, prod
from typing import Any

import numpy as np

from collectors.models import KernelModel
from collectors.triton import ascend, gpu, hooks, tape
from collectors.triton.arrays import Span, spans
from collectors.triton.options import Options, Rejected
from collectors.triton.tape import Op
from profiler.devices.description import Device
from profiler.kernels.instructions import Model
from profiler.kernels.planner import blamed, overflow
from profiler.kernels.scheduler import schedule
from profiler.wording import counted

MOST_ASCEND_PROGRAMS = 65_535
VECTOR_CORES = 2  # in an AI Core
ESTIMATE = "An estimate made before compilation; docs/triton.md says what it leaves out."


@dataclass
class Launch:
    """A launch, with its arguments bound to their names."""

    kernel: Any
    arguments: Mapping[str, Any]
    grid: tuple[int, ...]
    options: Options

    @property
    def name(self) -> str:
        return str(self.kernel.fn.__name__)

    @property
    def constants(self) -> dict[str, Any]:
        return {name: self.arguments[name] for name in hooks.constants(self.kernel)}


@dataclass
class Recorded:
    """The programs that were run. Most are alike, and share a tape."""

    tapes: dict[tuple[object, ...], list[Op]]
    order: list[int]  # each program's place among the tapes
    memory_bytes: float  # that cross the link to device memory, for the whole grid


def check_grid(launch: Launch) -> None:
    count, options = prod(launch.grid), launch.options
    is_limited = options.backend == "ascend" and not options.is_on("TRITON_ALL_BLOCKS_PARALLEL")
    if is_limited and count > MOST_ASCEND_PROGRAMS:
        raise Rejected(
            f"coreDim={count} can't be greater than UINT16_MAX ({MOST_ASCEND_PROGRAMS}). Use a "
            "larger block, a loop inside the kernel, or TRITON_ALL_BLOCKS_PARALLEL=1."
        )


def record(launch: Launch, device: Device, most: int | None, undone: bool) -> Recorded:
    """Runs `most` programs, evenly spread from the first to the last; or all."""
    count = prod(launch.grid)
    known = [span for name, value in launch.arguments.items() for span in spans(name, value)]
    chosen = np.linspace(0, count - 1, min(most or count, count)).round().astype(int)
    tapes: dict[tuple[object, ...], list[Op]] = {}
    places: dict[tuple[object, ...], int] = {}
    order = []
    with hooks.programs(launch.kernel, launch.arguments, launch.grid, known, undone) as run:
        for program in zip(*np.unravel_index(chosen, launch.grid, order="F"), strict=True):
            ops = run([int(index) for index in program])
            tapes.setdefault(look := tape.signature(ops), ops)
            order.append(places.setdefault(look, len(places)))
    return Recorded(tapes, order, _memory_bytes(known, count / len(chosen), device))


def _memory_bytes(known: Sequence[Span], scale: float, device: Device) -> float:
    """An array that fits in L2 crosses the link at most once in each direction."""
    return sum(
        min(
            size * scale,
            span.end - span.start if span.end - span.start <= device.l2_bytes else np.inf,
        )
        for span in known
        for size in (span.loaded, span.stored)
    )


class TritonModel(KernelModel):
    """A launch's longest program, and the time of them all."""

    def __init__(self, launch: Launch, recorded: Recorded, device: Device) -> None:
        options, self.programs = launch.options, prod(launch.grid)
        self._device, self._memory_bytes = device, recorded.memory_bytes
        is_folded = options.is_on("TRITON_ALL_BLOCKS_PARALLEL")
        together = min(options["auto_blockify_size"], self.programs) if is_folded else 1
        tapes = list(recorded.tapes.values())
        models = [self._lowered(launch, ops, together) for ops in tapes]
        longest = max(models, key=lambda model: model.cycles)
        super().__init__(longest)
        for model in models:
            if model is not longest:
                longest.troubles.take_new(model.troubles)

        # A sample stands for the programs around it.
        order = np.array(recorded.order)[
            np.arange(self.programs) * len(recorded.order) // self.programs
        ]
        times = np.array([model.time_ns for model in models])[order]
        times = np.maximum.reduceat(times, np.arange(0, self.programs, together))
        has_dot = any(op.name == "dot" for ops in tapes for op in ops)
        is_ascend = options.backend == "ascend"
        cores = device.cores * (VECTOR_CORES if is_ascend and not has_dot else 1)
        start_up = device.kernel_start_ns if is_ascend and not is_folded else 0
        self.core_ns = _last_end(times.tolist(), cores, start_up)

        totals: Counter[str] = Counter()
        for ops, count in zip(
            tapes, np.bincount(order, minlength=len(tapes)).tolist(), strict=True
        ):
            totals.update({name: count * amount for name, amount in tape.totals(ops).items()})
        self.arguments = {**totals, "options": options.listed()}
        if len(recorded.order) < self.programs:
            self.arguments["programs recorded"] = len(recorded.order)
        if options.is_on("ENABLE_PRINT_UB_BITS"):
            self.arguments["required_ub_bits"] = 8 * self.needed("UB")
        settings = launch.constants | {k: v for k, v in options.given.items() if k != "stream"}
        longest.facts |= {
            "Estimate": ESTIMATE,
            "Shown": f"the longest of {counted(self.programs, 'program')}, on {cores} cores",
            "Settings": ", ".join(f"{name}={value}" for name, value in settings.items()),
        } | {each["name"]: f"{each['value']} ({each['use']})" for each in options.listed()}

    def _lowered(self, launch: Launch, ops: list[Op], together: int) -> Model:
        if launch.options.backend == "ascend":
            model = ascend.lower(launch.name, ops, launch.options, together)
        else:
            model = gpu.lower(launch.name, ops, launch.options, self._device)
        schedule(model)
        return model

    def block_cost(self) -> tuple[float, float]:
        """The runtime deals blocks out in equal waves, so each gets its share of the whole."""
        waves = ceil(self.programs / self._device.cores)
        return self.core_ns / waves, self._memory_bytes / self.programs

    @property
    def kernel_ns(self) -> float:
        """With the card to itself."""
        waiting = self._memory_bytes / self._device.memory_gb_s
        return self._device.kernel_start_ns + max(self.core_ns, waiting)

    def needed(self, memory: str) -> int:
        return max((each.high_water for each in self.plans if each.memory == memory), default=0)

    @property
    def rejection(self) -> str | None:
        """In the compiler's words, and with the buffers to blame."""
        found = next((each for each in self.plans if each.overflows), None)
        if found and found.memory == gpu.SHARED:
            return (
                f"out of resource: shared memory, Required: {found.high_water}, Hardware limit: "
                f"{found.capacity}. {blamed(found)} Use smaller blocks or fewer stages."
            )
        advice = "Use smaller blocks, a loop over sub-blocks, or multibuffer=False."
        return f"{overflow(found)} {advice}" if found else None


def _last_end(times: list[float], cores: int, start_up: float) -> float:
    """Each program goes to the core that is free first. The runtime adds the first start-up."""
    free = [-start_up] * min(cores, len(times))
    for time in times:
        heapq.heapreplace(free, free[0] + start_up + time)
    return max(free)
