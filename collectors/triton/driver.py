"""What scripts ask of Triton's driver, answered for the simulated card."""

from collections.abc import Callable, Sequence
from importlib import import_module
from types import SimpleNamespace
from typing import Any

from collectors.triton.estimate import VECTOR_CORES
from collectors.triton.options import Backend
from profiler.devices.description import Device
from profiler.runtime import api as rt


class Driver:
    def __init__(self, device: Device, backend: Backend) -> None:
        self._device, self._backend, self.utils = device, backend, self

    def get_active_torch_device(self) -> Any:
        return import_module("torch").device("cpu")

    def get_current_device(self) -> int:
        return 0

    def get_current_stream(self, device: object = None) -> int:
        return 0

    def get_current_target(self) -> SimpleNamespace:
        backend = {"ascend": "npu", "metax": "maca"}.get(self._backend, "simulated")
        warp = 64 if self._backend == "metax" else 32
        return SimpleNamespace(backend=backend, arch=self._device.name, warp_size=warp)

    def get_device_properties(self, device: object = None) -> dict[str, int]:
        cores = self._device.cores
        if self._backend == "ascend":
            return {"num_aicore": cores, "num_vectorcore": VECTOR_CORES * cores}
        return {"multiprocessor_count": cores, "max_shared_mem": self._device.shared_memory_bytes}


def do_bench(
    fn: Callable[[], object],
    warmup: float = 0,
    rep: float = 0,
    grad_to_none: object = None,
    quantiles: Sequence[float] | None = None,
    return_mode: str = "mean",
) -> float | list[float]:
    """`triton.testing.do_bench`, in simulated milliseconds. One call will do, as all are alike."""
    start = rt.Event().record()
    fn()
    end = rt.Event().record()
    end.synchronize()
    time = end.ns_since(start) / 1e6
    if quantiles and len(quantiles) > 1:
        return [time] * len(quantiles)
    return [time] if return_mode == "all" else time
