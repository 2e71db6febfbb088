"""Example programs, which run as `streamscope run builtin:NAME`."""
