"""The profiles that are open. What each tab shows of them is in its address, not here."""

import re
from functools import lru_cache
from typing import cast

from flask import current_app

from profiler.errors import StreamscopeError
from profiler.formats.loading import Opened
from profiler.tables import cache
from profiler.tables.profile import Profile
from views.dashboard import recent


class Workspace:
    def __init__(self) -> None:
        self.profiles: dict[str, Profile] = {}
        self._closed = lru_cache(maxsize=2)(cache.find)

    def add(self, opened: Opened) -> None:
        self.profiles.setdefault(opened.key, opened.profile)
        recent.remember(opened)

    def with_one_more(self, key: str) -> dict[str, Profile]:
        """The open profiles, and the one in a tab's address, which another tab may have closed."""
        run = key.partition("_")[0]
        return dict(self.profiles) | ({run: self.profile(run)} if run else {})

    def close(self, key: str) -> None:
        self.profiles.pop(key, None)

    def profile(self, key: str) -> Profile:
        """Falls back on the cache, so a tab outlives another tab's closing of its profile.

        `KEY_N` is the nth kernel model of a run.
        """
        if inside := re.fullmatch(r"(\w+)_([0-9]{1,9})", key):
            models = self.profile(inside[1]).models
            if int(inside[2]) >= len(models):
                raise StreamscopeError(f"This profile has no kernel model {inside[2]}.")
            return models[int(inside[2])]
        found = self.profiles.get(key)
        if found is None and re.fullmatch(r"[0-9a-f]+", key):
            found = self._closed(key)
        if found is None:
            raise StreamscopeError("This profile is no longer open. Open its file again.")
        return found


def workspace() -> Workspace:
    return cast(Workspace, current_app.extensions["workspace"])
