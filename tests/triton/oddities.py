"""Kernels with something unusual in them."""

import triton
import triton.language as tl
from triton.language.extra import libdevice


@triton.jit
def unmasked(out_ptr, BLOCK: tl.constexpr):
    tl.store(out_ptr + tl.arange(0, BLOCK), 1.0)


@triton.jit
def _wave(x):
    return tl.sin(x) + libdevice.tanh(x)


@triton.jit
def waves(x_ptr, BLOCK: tl.constexpr):
    at = x_ptr + tl.arange(0, BLOCK)
    tl.store(at, tl.cumsum(_wave(tl.load(at)), 0))


@triton.jit
def in_bfloat16(x_ptr, BLOCK: tl.constexpr):
    at = x_ptr + tl.arange(0, BLOCK)
    x = tl.load(at).to(tl.bfloat16)
    tl.store(at, ((x + x) * x).to(tl.float32))


@triton.jit
def gather_sum(x_ptr, index_ptr, total_ptr, n, BLOCK: tl.constexpr):
    tl.static_assert(BLOCK <= 64)
    at = tl.program_id(0) * BLOCK + tl.arange(0, BLOCK)
    index = tl.load(index_ptr + at, mask=at < n, other=0)
    tl.atomic_add(total_ptr, tl.sum(tl.load(x_ptr + index, mask=at < n, other=0.0)))
