"""Where the dashboard's files lie, in a checkout and once installed."""

from importlib.util import find_spec
from pathlib import Path

ASSETS = Path(__file__).parents[2] / "assets"


def bootstrap() -> Path:
    """Bootstrap-Flask ships Bootstrap and its icons, so the page asks nothing of the internet."""
    package = find_spec("flask_bootstrap")
    assert package and package.origin
    return Path(package.origin).parent / "static" / "bootstrap5"
