"""Streamscope's Python API. These names, and no others, are kept in every release."""

import sys

import _streamscope_names

with _streamscope_names.ours_first():
    from collectors.recorder import record
    from profiler.analysis.summary import summary
    from profiler.errors import StreamscopeError
    from profiler.formats.loading import load
    from profiler.runtime import api as runtime
    from profiler.tables.profile import Profile
    from profiler.tables.saved import save
_streamscope_names.give_way()

sys.modules[f"{__name__}.runtime"] = runtime  # for `import streamscope.runtime`

__all__ = ["Profile", "StreamscopeError", "load", "record", "runtime", "save", "summary"]
