"""Keeps Streamscope's packages and a user's modules of the same names apart.

`app`, `views`, `profiler` and `collectors` are common names. Our modules keep hold of one
another once imported, so a name can then be given back to the user.
"""

import sys
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from importlib import import_module
from importlib.machinery import ModuleSpec, PathFinder
from pathlib import Path
from types import ModuleType

NAMES = ("app", "collectors", "profiler", "views")
ROOT = Path(__file__).parent


_given_up: dict[str, ModuleType] = {}


def _is_ours(name: str, module: ModuleType | None) -> bool:
    own = (ROOT.resolve() / f"{name}.py", ROOT.resolve() / name / "__init__.py")
    return Path(getattr(module, "__file__", None) or "").resolve() in own


def _take(names: Iterable[str]) -> dict[str, ModuleType]:
    wanted = set(names)
    return {key: sys.modules.pop(key) for key in list(sys.modules) if key.split(".")[0] in wanted}


def _elsewhere() -> list[str]:
    return [entry for entry in sys.path if Path(entry).resolve() != ROOT.resolve()]


def _folders(name: str) -> list[str]:
    return [str(Path(entry, name)) for entry in _elsewhere() if any(Path(entry, name).glob("*.py"))]


def _users_own() -> dict[str, ModuleSpec]:
    """A folder with no Python in it, such as one of traces called `profiler`, is no module."""
    found = {name: PathFinder.find_spec(name, _elsewhere()) for name in NAMES}
    return {name: spec for name, spec in found.items() if spec and (spec.origin or _folders(name))}


@contextmanager
def ours_first() -> Iterator[None]:
    """Imports in this block get our packages, and a user's imported ones are put back after."""
    theirs = _take(name for name in NAMES if not _is_ours(name, sys.modules.get(name)))
    sys.path.insert(0, str(ROOT))
    try:
        yield
    finally:
        sys.path.remove(str(ROOT))
        _take(key for key in theirs if key in NAMES)
        sys.modules.update(theirs)


def import_ours(module: str) -> None:
    """Imports one of our modules, and keeps our packages under their names."""
    with ours_first():
        import_module(module)
    sys.modules.update(_given_up)


def give_way() -> dict[str, ModuleType]:
    """Frees each name of which the user has a module too, and returns ours of those names."""
    theirs = _users_own()
    ours = _take(name for name in theirs if _is_ours(name, sys.modules.get(name)))
    _given_up.update(ours)
    for name, spec in theirs.items():
        # Ours would win over a folder that has no __init__.py, wherever that stood on the path.
        if spec.origin is None and name not in sys.modules:
            sys.modules[name] = ModuleType(name)
            sys.modules[name].__path__ = _folders(name)
    return ours


@contextmanager
def left_to_the_user() -> Iterator[None]:
    """Imports in this block get the user's modules, and ours are put back after."""
    ours = give_way()
    try:
        yield
    finally:
        _take(key for key in ours if key in NAMES)
        sys.modules.update(ours)
