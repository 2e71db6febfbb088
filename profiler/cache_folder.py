"""Says where the user's cache is, and how its entries are named."""

import hashlib
import os
from collections.abc import Sequence
from pathlib import Path

import platformdirs

PROFILES = "profiles"
DIGEST_LENGTH = 10


def cache_folder() -> Path:
    root = os.environ.get("STREAMSCOPE_CACHE_DIR") or platformdirs.user_cache_dir("streamscope")
    return Path(root).expanduser()


def digest(value: object) -> str:
    return hashlib.sha256(ascii(value).encode()).hexdigest()[:DIGEST_LENGTH]


def has_entry_for(source: Sequence[str]) -> bool:
    """Return whether these resolved paths have a cached profile, which may be out of date."""
    return any((cache_folder() / PROFILES).glob(f"{digest(tuple(source))}*"))
