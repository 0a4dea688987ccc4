"""The pages come from `cargo test -p wavetap-report`, which runs these tests."""

import os
from collections.abc import Callable, Iterator
from pathlib import Path

import pytest
from chromium import launch, load, new_page
from playwright.sync_api import Page, expect

expect.set_options(timeout=30_000)


@pytest.fixture(scope="session")
def pages() -> Path:
    return Path(os.environ["WAVETAP_PAGES"])


@pytest.fixture(scope="session")
def watched() -> Iterator[tuple[Page, list[str]]]:
    """A tab, and the console's messages, errors and requests that it has had."""
    faults: list[str] = []
    with launch() as browser:
        page = new_page(browser)
        page.on("console", lambda message: faults.append(message.text))
        page.on("pageerror", lambda error: faults.append(str(error)))
        page.on("request", lambda it: None if it.is_navigation_request() else faults.append(it.url))
        yield page, faults


@pytest.fixture
def page(watched: tuple[Page, list[str]]) -> Iterator[Page]:
    page, faults = watched
    faults.clear()
    yield page
    assert faults == []


@pytest.fixture
def show(page: Page, pages: Path) -> Callable[[str], None]:
    def open_page(name: str) -> None:
        if not (pages / f"{name}.html").exists():
            pytest.skip("there is no corpus")
        load(page, pages / f"{name}.html")

    return open_page
