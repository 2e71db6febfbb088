"""The one exception type for failures a user can act on."""


class StreamscopeError(Exception):
    """An expected failure. The message names the file or line, and the cause."""
