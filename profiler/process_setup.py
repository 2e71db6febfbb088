"""Tunes how a process imports pandas and reuses memory."""

import numpy as np

from streamscope.profiler.pandas_import import defer_pandas_import

_KEPT_BYTES = 2**23
_MOST_KEPT_BYTES = 31 * 2**20  # glibc takes no notice of a block of 32 MiB or more


def tune_process() -> None:
    """Tune a process that is Streamscope's own: the command or a worker, never a user's script."""
    defer_pandas_import()
    keep_freed_memory(_KEPT_BYTES)


def keep_freed_memory(size: int) -> None:
    """Make glibc reuse freed buffers of up to this size. This is harmless in any process.

    It keeps freed memory up to twice the largest block that it has seen freed. Without a large
    one, it hands each batch's buffers back to the system, and faults them in again.
    """
    np.empty(min(size, _MOST_KEPT_BYTES), np.uint8)
