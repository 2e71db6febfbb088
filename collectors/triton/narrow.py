"""Bfloat16 and the 8-bit floats. The interpreter would compute on their bits, or round wrongly."""

import ctypes
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from importlib import import_module
from typing import Any

import numpy as np

from profiler.tables.columns import Array

_TYPES = {
    "bf16": "bfloat16",
    "fp8e4nv": "float8_e4m3fn",
    "fp8e5": "float8_e5m2",
    "fp8e4b8": "float8_e4m3fnuz",
    "fp8e5b16": "float8_e5m2fnuz",
}


def _numpy_type(kind: Any) -> Any:
    name = _TYPES.get(getattr(kind.scalar, "name", ""))
    return np.dtype(getattr(import_module("ml_dtypes"), name)) if name else None


@dataclass
class Narrow:
    """Widens to float32, lets the interpreter work, and rounds the result back."""

    handle: Any
    tl: Any

    def cast(self, method: Callable[..., Any], value: Any, kind: Any, *rounding: Any) -> Any:
        wide, to_narrow = self._widened(value), _numpy_type(kind) is not None
        target = self.tl.float32 if to_narrow else kind
        is_done = wide.dtype.scalar == target.scalar == self.tl.float32
        made = self.handle(wide.data, target.scalar) if is_done else method(wide, target, *rounding)
        return self._rounded(made, kind, "RTZ" in str(rounding)) if to_narrow else made

    def computed(self, method: Callable[..., Any], args: Sequence[Any], is_rounded: bool) -> Any:
        made, narrow = method(*map(self._widened, args)), next(filter(self.holds, args), None)
        is_rounded = is_rounded and narrow is not None and made.data.dtype != bool
        return self._rounded(made, narrow.dtype) if narrow and is_rounded else made

    def reduced(self, method: Callable[..., Any], tensors: Sequence[Any]) -> list[Any]:
        """Each tensor has a result: `argmax` reduces the values and their indices."""
        made = method(tuple(self._retyped(each, self._widened(each.handle)) for each in tensors))
        results = made if isinstance(made, list | tuple) else [made]
        return [
            self._retyped(result, self._rounded(result.handle, given.dtype))
            if self.holds(given.handle)
            else result
            for given, result in zip(tensors, results, strict=True)
        ]

    def added_atomically(self, pointers: Array, value: Any, active: Array) -> Any:
        """In bfloat16, the one narrow type that has an atomic. Returns the old values."""
        old, kind = np.zeros_like(value.data), _numpy_type(value.dtype)
        for at in zip(*np.nonzero(active), strict=True):
            cell = ctypes.c_uint16.from_address(int(pointers[at]))
            old[at] = cell.value
            cell.value = (old[at].view(kind) + value.data[at].view(kind)).view(np.uint16)
        return self.handle(old, value.dtype)

    def holds(self, value: Any) -> bool:
        return isinstance(value, self.handle) and _numpy_type(value.dtype) is not None

    def _retyped(self, tensor: Any, handle: Any) -> Any:
        if handle is tensor.handle:
            return tensor
        is_block = tensor.type.is_block()
        kind = tensor.type.with_element_ty(handle.dtype) if is_block else handle.dtype
        return self.tl.tensor(handle, kind)

    def _widened(self, value: Any) -> Any:
        if not self.holds(value):
            return value
        wide = value.data.view(_numpy_type(value.dtype)).astype(np.float32)
        return self.handle(wide, self.tl.float32)

    def _rounded(self, value: Any, kind: Any, towards_zero: bool = False) -> Any:
        own, wide = _numpy_type(kind), np.asarray(value.data, np.float32)
        if own.itemsize == 1:  # a card saturates
            most = float(import_module("ml_dtypes").finfo(own).max)
            wide = wide.clip(-most, most)
        nearest = wide.astype(own)
        bits = nearest.view(f"u{own.itemsize}")
        is_past = towards_zero & (np.abs(nearest.astype(np.float32)) > np.abs(wide))
        return self.handle(bits - is_past.astype(bits.dtype), kind.scalar)
