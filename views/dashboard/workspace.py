"""Holds the profiles that are open. What a browser tab shows of them is in its URL."""

import re
import threading
from collections.abc import Callable
from dataclasses import replace
from functools import lru_cache
from typing import cast

from flask import current_app

from streamscope.profiler.errors import StreamscopeError
from streamscope.profiler.loading import cache
from streamscope.profiler.loading.open import Opened
from streamscope.profiler.tables.profile import Profile
from streamscope.views.dashboard import recent
from streamscope.views.dashboard.profile_names import Origin, distinct_name, origin_of


class Workspace:
    """The set of open profiles, each of which is given a distinct name."""

    def __init__(self) -> None:
        self.profiles: dict[str, Profile] = {}
        self._origins: dict[str, Origin] = {}
        self._closed_names: dict[str, str] = {}
        self._offered: dict[str, Callable[[], Profile]] = {}
        self._expected: dict[str, threading.Event] = {}
        self._closed = lru_cache(maxsize=2)(self._read_closed)
        self._lock = threading.Lock()  # Imports finish on their own threads.

    def hold(self, opened: Opened) -> None:
        """Open a profile, but leave it out of the recent profiles."""
        with self._lock:
            if opened.key not in self.profiles:
                self._origins[opened.key] = origin_of(opened, self._origins.values())
                profiles = self.profiles | {opened.key: opened.profile}
                self.profiles = {
                    key: _renamed(profiles[key], distinct_name(origin, self._origins.values()))
                    for key, origin in self._origins.items()
                }

    def add(self, opened: Opened) -> None:
        self.hold(opened)
        # The list of recent profiles shows their paths, so only the others need a new name.
        named = self.profiles.get(opened.key, opened.profile)
        recent.remember(opened if opened.paths else replace(opened, profile=named))
        if is_added := self._expected.pop(opened.key, None):
            is_added.set()

    def expect(self, key: str) -> None:
        """Make all who ask for the profile with this key wait until it is added."""
        self._expected[key] = threading.Event()

    def offer(self, key: str, make: Callable[[], Profile]) -> None:
        """Let a key stand for a profile that is made and opened when it is first asked for."""
        self._offered[key] = make

    def with_one_more(self, key: str) -> dict[str, Profile]:
        """Return the open profiles and the one with this key, which may have been closed."""
        run = key.partition("_")[0]
        return dict(self.profiles) | ({run: self.profile(run)} if run else {})

    def close(self, key: str) -> None:
        """Take a profile out of the menus. It can be opened again from the recent profiles."""
        with self._lock:
            if key not in self.profiles:
                return
            profile, origin = self.profiles[key], self._origins[key]
            if not origin.folders:
                _keep_in_cache(key, _renamed(profile, origin.name))
                recent.remember(Opened(key, profile))
            del self.profiles[key], self._origins[key]
            self._closed_names[key] = profile.metadata.name
            self._closed.cache_clear()

    def _read_closed(self, key: str) -> Profile | None:
        profile = cache.find(key)
        return profile and _renamed(profile, self._closed_names.get(key, profile.metadata.name))

    def profile(self, key: str) -> Profile:
        """Return the profile with a key. `KEY_N` is the nth kernel model of a run.

        A closed profile is read from the cache, so closing it does not break other browser tabs.
        """
        if match := re.fullmatch(r"(\w+)_([0-9]{1,9})", key):
            models = self.profile(match[1]).models
            if int(match[2]) >= len(models):
                raise StreamscopeError(f"This profile has no kernel model {match[2]}.")
            return models[int(match[2])]
        if is_added := self._expected.get(key):
            is_added.wait()
        profile = self.profiles.get(key)
        if profile is None and re.fullmatch(r"[0-9a-f]+", key):
            profile = self._closed(key)
        if profile is None and key in self._offered:
            self.add(Opened(key, self._offered[key]()))
            profile = self.profiles[key]
        if profile is None:
            raise StreamscopeError("This profile is no longer open. Open its file again.")
        return profile


def _renamed(profile: Profile, name: str) -> Profile:
    if name == profile.metadata.name:
        return profile  # A copy would lose the cached analyses.
    return replace(profile, metadata=replace(profile.metadata, name=name))


def _keep_in_cache(key: str, profile: Profile) -> None:
    """Write a profile to the cache. An unsaved run has no file to be read from again."""
    if cache.find(key) is None:
        cache.add(key, lambda _: profile)


def workspace() -> Workspace:
    return cast(Workspace, current_app.extensions["workspace"])
