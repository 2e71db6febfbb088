"""Finished kernel models, and the run that gathers them."""

import os
from contextvars import ContextVar
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path

import pyarrow as pa

from profiler.analysis.pipes import pipe_table
from profiler.formats.memory_plans import write_plans
from profiler.kernels.instructions import Model, ModelError, global_bytes
from profiler.kernels.planner import Plan, plan
from profiler.kernels.prediction import predicted
from profiler.tables.profile import Profile
from profiler.tables.schemas import SCHEMAS


class KernelModel:
    """The prediction for one block of a kernel. `runtime.launch` takes it as its `model`."""

    _model: Model | None = None

    def _finish(self, model: Model) -> None:
        for remembered in ("plans", "profile", "global_bytes"):
            vars(self).pop(remembered, None)
        self._model = model

    @property
    def model(self) -> Model:
        if self._model is None:
            raise ModelError("A model has results only after its `with` block has ended.")
        return self._model

    @property
    def cycles(self) -> int:
        return self.model.cycles

    @property
    def time_ns(self) -> float:
        return self.model.time_ns

    @cached_property
    def plans(self) -> list[Plan]:
        return plan(self.model)

    @property
    def fits(self) -> bool:
        return not any(each.overflows for each in self.plans)

    @cached_property
    def profile(self) -> Profile:
        return predicted(self.model, self.plans)

    @property
    def pipes(self) -> pa.Table:
        return pipe_table(self.profile)

    @property
    def arguments(self) -> dict[str, object]:
        """What the argument panel shows of its launches, beside their own."""
        return {}

    @cached_property
    def global_bytes(self) -> int:
        return sum(map(global_bytes, self.model.instructions))

    def display_memory(self) -> None:
        """Writes the plans as the compiler would, if its variable asks for them."""
        if os.environ.get("TRITON_MEMORY_DISPLAY", "").lower() in ("1", "true"):
            write_plans(self.profile, Path.cwd())

    def block_cost(self) -> tuple[float, float]:
        return self.time_ns, self.global_bytes


@dataclass(eq=False)
class Trial:
    """One configuration that an autotuner tried."""

    kernel: str
    key: str
    config: str
    model: KernelModel | None = None
    time_ns: float | None = None
    rejected: str | None = None
    is_winner: bool = False


@dataclass
class ModelRun:
    """What the models of one recorded run share."""

    mskpp_exact: bool = False
    last_hit_ratio: float = 0
    models: dict[KernelModel, int] = field(default_factory=dict)
    trials: list[Trial] = field(default_factory=list)

    def add(self, model: KernelModel) -> int:
        return self.models.setdefault(model, len(self.models))

    def trial_table(self) -> pa.Table:
        rows = [vars(each) | {"model": each.model and self.add(each.model)} for each in self.trials]
        return pa.Table.from_pylist(rows, SCHEMAS["trials"])


RUN: ContextVar[ModelRun | None] = ContextVar("run", default=None)


def current_run() -> ModelRun | None:
    return RUN.get()
