"""A page in a browser of its own."""

import shutil
from collections.abc import Iterator
from contextlib import contextmanager

from playwright.sync_api import Page, sync_playwright

SETTLING_MS = 3000
_QUIET = ["--disable-background-networking", "--disable-component-update", "--disable-sync"]


@contextmanager
def blank_page() -> Iterator[Page]:
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=shutil.which("chromium"), args=_QUIET)
        page = browser.new_page(viewport={"width": 1600, "height": 900})
        page.set_default_timeout(600_000)
        page.wait_for_timeout(SETTLING_MS)  # a new browser keeps a core busy for a while
        yield page


def wait_until_shown(page: Page, selector: str) -> None:
    """Look for an element in every frame. Playwright's own wait looks only twice a second."""
    page.wait_for_function("selector => document.querySelector(selector)", arg=selector)
