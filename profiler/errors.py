"""The one exception type for failures a user can act on."""


class StreamscopeError(Exception):
    """An expected failure. The message names the file or line, and the cause."""


def how_to_install(extra: str) -> str:
    return f"In a clone of Streamscope, run `pip install '.[{extra}]'` in its environment."
