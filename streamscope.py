"""Streamscope's Python API. These names, and no others, are kept in every release."""

from profiler.analysis.summary import summary
from profiler.errors import StreamscopeError
from profiler.formats.loading import load
from profiler.tables.profile import Profile

__all__ = ["Profile", "StreamscopeError", "load", "summary"]
