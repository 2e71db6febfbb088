"""What makes a process of our own start sooner."""

import sys

import pyarrow as pa


def spare_pandas() -> None:
    """Arrow imports pandas with its first array, only to ask whether it was given a Series.

    It asks once. Afterwards it takes no DataFrame for one, so this is not for a user's code.
    """
    sys.meta_path.insert(0, refusal := _NoPandas())
    try:
        pa.array([0])
    finally:
        sys.meta_path.remove(refusal)


class _NoPandas:
    def find_spec(self, name: str, *_: object) -> None:
        if name == "pandas":
            raise ImportError(name)
