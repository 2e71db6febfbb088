"""Streamscope's Python API. These names, and no others, are kept in every release."""

import sys

import _streamscope_names

with _streamscope_names.ours_first():
    from collectors import mskpp
    from collectors.recorder import record
    from profiler.analysis.catalogue import analyse
    from profiler.analysis.comparison import compare
    from profiler.analysis.summary import summary
    from profiler.errors import StreamscopeError
    from profiler.formats.loading import load
    from profiler.runtime import api as runtime
    from profiler.tables.profile import Profile
    from profiler.tables.saved import save
_streamscope_names.give_way()

# So that `from streamscope.mskpp import Chip` works, though this is no package.
sys.modules.update({f"{__name__}.runtime": runtime, f"{__name__}.mskpp": mskpp})

__all__ = [
    "Profile",
    "StreamscopeError",
    "analyse",
    "compare",
    "load",
    "mskpp",
    "record",
    "runtime",
    "save",
    "summary",
]
