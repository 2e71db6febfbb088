"""Imported first by each worker process."""

import signal

from profiler.startup import spare_pandas

signal.signal(signal.SIGINT, signal.SIG_IGN)  # its parent hears Ctrl+C too, and ends it
spare_pandas()
