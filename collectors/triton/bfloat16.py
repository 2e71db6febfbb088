"""Arithmetic in bfloat16, which the interpreter would do on its bits, as integers."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from profiler.tables.columns import Array


@dataclass
class Bfloat16:
    """Widens to float32, lets the interpreter work, and rounds the result back."""

    handle: Any
    tl: Any

    def cast(self, method: Callable[..., Any], value: Any, kind: Any, *more: Any) -> Any:
        wide, to_narrow = self._widened(value), kind.scalar == self.tl.bfloat16
        kind = self.tl.float32 if to_narrow else kind
        is_done = wide.dtype.scalar == kind.scalar == self.tl.float32
        made = self.handle(wide.data, kind.scalar) if is_done else method(wide, kind, *more)
        return self._rounded(made) if to_narrow else made

    def computed(self, method: Callable[..., Any], args: Sequence[Any], is_rounded: bool) -> Any:
        made = method(*map(self._widened, args))
        is_rounded = is_rounded and any(map(self._is_narrow, args)) and made.data.dtype != bool
        return self._rounded(made) if is_rounded else made

    def reduced(self, method: Callable[..., Any], tensors: Sequence[Any]) -> list[Any]:
        """Each tensor has a result: `argmax` reduces the values and their indices."""
        made = method(tuple(self._retyped(each, self._widened(each.handle)) for each in tensors))
        results = made if isinstance(made, list | tuple) else [made]
        return [
            self._retyped(result, self._rounded(result.handle))
            if self._is_narrow(given.handle)
            else result
            for given, result in zip(tensors, results, strict=True)
        ]

    def _retyped(self, tensor: Any, handle: Any) -> Any:
        if handle is tensor.handle:
            return tensor
        is_block = tensor.type.is_block()
        kind = tensor.type.with_element_ty(handle.dtype) if is_block else handle.dtype
        return self.tl.tensor(handle, kind)

    def _is_narrow(self, value: Any) -> bool:
        return isinstance(value, self.handle) and value.dtype.scalar == self.tl.bfloat16

    def _widened(self, value: Any) -> Any:
        if not self._is_narrow(value):
            return value
        return self.handle(_from_bits(value.data), self.tl.float32)

    def _rounded(self, value: Any) -> Any:
        return self.handle(_to_bits(value.data), self.tl.bfloat16)


def _from_bits(bits: Array) -> Array:
    return (bits.astype(np.uint32) << 16).view(np.float32)


def _to_bits(values: Array) -> Array:
    """Rounds to the nearest, and a tie to even."""
    bits = np.asarray(values, np.float32).view(np.uint32)
    rounded = (bits + 0x7FFF + ((bits >> 16) & 1)) >> 16
    return np.where(np.isnan(values), 0x7FC0, rounded).astype(np.uint16)
