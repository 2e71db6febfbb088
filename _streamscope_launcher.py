"""Starts the `streamscope` command with Streamscope's own modules.

Their names are common ones, and a PYTHONPATH may put a user's `app.py` or `views/` first.
"""

import sys
from pathlib import Path


def main() -> None:
    root = str(Path(__file__).parent)
    sys.path.insert(0, root)
    try:
        import app
        import collectors  # noqa: F401
    finally:
        sys.path.remove(root)
    app.main()
