"""Opens reports in the Chromium that is on PATH."""

import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from playwright.sync_api import Browser, Page, sync_playwright


@contextmanager
def launch() -> Iterator[Browser]:
    path = shutil.which("chromium")
    assert path, "chromium is not on PATH. testing/setup installs it."
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=path)
        yield browser
        browser.close()


def new_page(browser: Browser) -> Page:
    return browser.new_page(viewport={"width": 1400, "height": 900})


def load(page: Page, report: Path) -> None:
    page.goto(report.resolve().as_uri())
    page.wait_for_selector("main:not([aria-busy])")
