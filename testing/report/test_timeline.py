"""The timeline, by keyboard and by pointer."""

import re
from collections.abc import Callable

import pytest
from playwright.sync_api import Locator, Page, expect

Show = Callable[[str], None]

# These are those of crates/report/tests/report/job.rs, and of page/timeline/view.js.
START = 12_345_678_901_234_567
GUTTER = 190
FIRST_ROW = 73


def canvas(page: Page) -> Locator:
    return page.locator("#timeline canvas")


def fact(page: Page, name: str) -> Locator:
    return page.locator(f"#timeline dt:text-is('{name}') + dd")


def press(page: Page, keys: str) -> None:
    for key in keys.split():
        canvas(page).press(key)


def window(page: Page) -> tuple[int, int]:
    """The start and length of what is in view, from the flags that a merged timeline offers."""
    page.evaluate("new Promise(requestAnimationFrame)")
    start, end = re.findall(r"\d+", page.locator("#timeline .note code").inner_text())
    return int(start) - START, int(end) - int(start)


def pixel(page: Page, x: int, y: int) -> list[int]:
    read = """async (canvas, [x, y]) => {
      await new Promise(requestAnimationFrame);
      const copy = new OffscreenCanvas(1, 1).getContext("2d");
      copy.drawImage(canvas, -x, -y);
      return [...copy.getImageData(0, 0, 1, 1).data];
    }"""
    return list(canvas(page).evaluate(read, [x, y]))


def test_a_kernel_and_its_call_lead_to_each_other(page: Page, show: Show) -> None:
    show("one")
    press(page, "0 ArrowRight ArrowRight")
    expect(page.locator("#timeline summary")).to_have_text("gemm")
    expect(fact(page, "Workgroups")).to_have_text("4096 × 1 × 1")
    expect(fact(page, "Launched by")).to_have_text("hipLaunchKernel")
    press(page, "Enter")
    expect(fact(page, "Start")).to_have_text("101.000 µs")
    fact(page, "Launched").get_by_role("button", name="gemm").click()
    expect(fact(page, "Track")).to_have_text("Rank 0, GPU 0, Stream 7")


def test_a_kernel_with_no_call_says_so(page: Page, show: Show) -> None:
    show("work")
    press(page, "ArrowRight Enter")
    expect(fact(page, "Launched by")).to_have_text("A call that is not in the trace")


def test_search_goes_through_the_matches_in_order(page: Page, show: Show) -> None:
    show("one")
    press(page, "0 /")
    page.keyboard.type("STEP")
    expect(page.locator("#timeline [role=status]")).to_contain_text("10 matches")
    for key, step in [("Enter", 0), ("Enter", 1), ("Shift+Enter", 0), ("Shift+Enter", 9)]:
        page.keyboard.press(key)
        expect(page.locator("#timeline summary")).to_have_text(f"step {step}")


def test_what_is_drawn_can_be_clicked_and_is_dimmed_by_a_search(page: Page, show: Show) -> None:
    show("one")
    press(page, "ArrowRight ArrowRight f Escape")
    assert pixel(page, 800, FIRST_ROW)[3] == 255
    assert pixel(page, GUTTER + 20, FIRST_ROW)[3] == 0
    canvas(page).click(position={"x": 800, "y": FIRST_ROW})
    expect(page.locator("#timeline summary")).to_have_text("gemm")
    page.locator("#timeline input").fill("reduce")
    assert pixel(page, 800, FIRST_ROW)[3] < 64


def test_keys_zoom_and_pan(page: Page, show: Show) -> None:
    show("merged")
    press(page, "0")
    assert window(page) == (0, 20_000_000)
    page.get_by_role("button", name="Zoom in").press("Enter")
    assert window(page) == (5_000_000, 10_000_000)
    press(page, "d d a")
    assert window(page) == (6_250_000, 10_000_000)
    press(page, "s s")
    assert window(page) == (0, 20_000_000)


def test_the_pointer_zooms_and_pans(page: Page, show: Show) -> None:
    show("merged")
    press(page, "0")
    canvas(page).hover(position={"x": GUTTER, "y": FIRST_ROW})
    page.keyboard.down("Control")
    page.mouse.wheel(0, -100)
    page.keyboard.up("Control")
    expect(page.locator("#timeline .note code")).not_to_contain_text(str(START + 20_000_000))
    start, length = window(page)
    assert start < 20_000
    box = canvas(page).bounding_box()
    assert box
    canvas(page).hover(position={"x": 900, "y": FIRST_ROW})
    page.mouse.down()
    page.mouse.move(box["x"] + 700, box["y"] + FIRST_ROW)
    page.mouse.up()
    assert window(page)[0] - start == pytest.approx(200 * length / (box["width"] - GUTTER), 0.02)


def test_merging_is_stated(page: Page, show: Show) -> None:
    show("one")
    expect(page.locator("#timeline")).not_to_contain_text("Summarised")
    show("merged")
    expect(page.locator("#timeline")).to_contain_text(re.compile(r"Summarised: \d+ of 510 events"))
    press(page, "0 ArrowRight ArrowDown")
    expect(fact(page, "Merged")).to_contain_text("events, which took")


def test_a_gap_leads_to_its_place(page: Page, show: Show) -> None:
    show("merged")
    page.locator("#gpus td button").press("Enter")
    page.locator("#gpus .link").first.press("Enter")
    start, length = window(page)
    # The longest gaps are those after a step's all-reduce, and are shown with a margin.
    assert (start + length / 6) % 2_000_000 == pytest.approx(1_400_000, abs=2)
    expect(canvas(page)).to_be_focused()


def test_the_heat_map_leads_to_its_rank(page: Page, show: Show) -> None:
    show("ranks")
    page.locator(".heat").click()
    expect(canvas(page)).to_be_in_viewport()
    page.evaluate("new Promise(requestAnimationFrame)")
    assert page.locator(".tracks").evaluate("tracks => tracks.scrollTop") > 1000


def test_so_does_the_table_of_ranks_by_keyboard(page: Page, show: Show) -> None:
    show("ranks")
    page.locator("#ranks").get_by_role("button", name="Rank 69").press("Enter")
    expect(page.locator("#ranks .opened")).to_have_text("It is not in the timeline.")
    page.locator("#ranks th button").first.press("Enter")
    page.locator("#ranks").get_by_role("button", name="Rank 10").press("Enter")
    page.locator("#ranks").get_by_role("button", name="Show in the timeline").press("Enter")
    expect(canvas(page)).to_be_focused()
    assert page.locator(".tracks").evaluate("tracks => tracks.scrollTop") > 400
