"""A kernel's array arguments: NumPy arrays or CPU tensors, and the memory that they span."""

import ctypes
from dataclasses import dataclass
from typing import Any

import numpy as np

from profiler.errors import StreamscopeError
from profiler.tables.columns import Array


class AsTensor(np.ndarray[Any, Any]):
    """A NumPy array with the few methods that Triton and its autotuner ask of a tensor."""

    def data_ptr(self) -> int:
        return int(self.ctypes.data)

    def numel(self) -> int:
        return self.size

    def zero_(self) -> None:
        self.fill(0)

    def clone(self) -> "AsTensor":
        return self.copy()

    def copy_(self, other: Array) -> None:
        self[...] = other


def as_argument(value: object) -> object:
    if isinstance(value, np.ndarray):
        return value.view(AsTensor)
    if type(value) is tuple:
        return tuple(map(as_argument, value))
    return value.item() if isinstance(value, np.generic) else value


@dataclass(eq=False)
class Span:
    """From an array's lowest address to past its highest."""

    name: str
    start: int
    end: int
    shape: tuple[int, ...]
    type: str
    is_writable: bool
    loaded: int = 0  # bytes, by all programs so far
    stored: int = 0
    _before: bytes | None = None

    def remember(self) -> None:
        """So that a trial run can be undone."""
        if self._before is None:
            self._before = ctypes.string_at(self.start, self.end - self.start)

    def restore(self) -> None:
        if self._before is not None:
            ctypes.memmove(self.start, self._before, len(self._before))


def spans(name: str, value: Any) -> list[Span]:
    """Of the arrays in an argument."""
    if isinstance(value, tuple):
        return [span for at, each in enumerate(value) for span in spans(f"{name}[{at}]", each)]
    if isinstance(value, np.ndarray):
        if not value.dtype.isnative or value.dtype.kind not in "biufV":
            raise StreamscopeError(f"Triton cannot take `{name}`, an array of {value.dtype}.")
        low, high = np.lib.array_utils.byte_bounds(value) if value.size else (0, 0)
        return [Span(name, low, high, value.shape, str(value.dtype), value.flags.writeable)]
    if hasattr(value, "base") and not hasattr(value, "storage_offset"):  # a descriptor or wrapper
        return spans(name, value.base)
    if not hasattr(value, "data_ptr"):
        return []
    if getattr(value.device, "type", "cpu") != "cpu":
        raise StreamscopeError(f"`{name}` is on {value.device}. A simulation takes CPU tensors.")
    last = sum(
        (length - 1) * step for length, step in zip(value.shape, value.stride(), strict=True)
    )
    size = (last + 1) * value.element_size() if value.numel() else 0
    kind = str(value.dtype).removeprefix("torch.")
    return [Span(name, value.data_ptr(), value.data_ptr() + size, tuple(value.shape), kind, True)]


def from_bfloat16(bits: Array) -> Array:
    return (bits.astype(np.uint32) << 16).view(np.float32)


def to_bfloat16(values: Array) -> Array:
    """Rounds to the nearest, and a tie to even."""
    bits = np.asarray(values, np.float32).view(np.uint32)
    rounded = (bits + 0x7FFF + ((bits >> 16) & 1)) >> 16
    return np.where(np.isnan(values), 0x7FC0, rounded).astype(np.uint16)
