"""The timeline, by keyboard and by pointer."""

import re

import pytest
from browsers import load, settle
from parts import (
    GUTTER,
    KERNEL_ROW,
    NCCL,
    RULER,
    SHORT,
    STEP_ROW,
    Show,
    canvas,
    column,
    drag,
    fact,
    find,
    in_address,
    pixel,
    press,
    selected,
    stack,
)
from playwright.sync_api import Page, expect

START = 12_345_678_901_234_567


@pytest.mark.firefox
def test_a_kernel_and_its_call_lead_to_each_other(page: Page, either: Show) -> None:
    either("one")
    press(page, "0 ArrowRight ArrowRight")
    expect(selected(page)).to_have_text("gemm")
    expect(fact(page, "Workgroups")).to_have_text("4096 × 1 × 1")
    expect(fact(page, "Launched by")).to_have_text("hipLaunchKernel")
    press(page, "Enter")
    expect(fact(page, "Start")).to_have_text("101.000 µs")
    assert stack(page) == ["gemm", "step 0"]
    fact(page, "Launched").get_by_role("button", name="gemm").click()
    expect(fact(page, "Track")).to_have_text("GPU 0, Stream 7")


def test_a_kernel_with_no_call_says_so(page: Page, show: Show) -> None:
    show("work")
    press(page, "ArrowRight Enter")
    expect(fact(page, "Launched by")).to_have_text("A call that is not in the trace")


def test_a_kernel_shows_where_it_came_from_even_on_a_small_screen(page: Page, either: Show) -> None:
    page.set_viewport_size({"width": 1024, "height": 768})
    either("training")
    page.locator("#kernels tr", has_text="gemm_down").get_by_label("Show in the timeline").click()
    facts = {
        "Operator": "aten::mm",
        "Shapes": "[8192, 4096] [4096, 8192] BFloat16",
        "Module": "fc1",
        "Line": "main (train.py:12)",
    }
    for name, text in facts.items():
        expect(fact(page, name)).to_have_text(text)
    assert stack(page) == ["aten::mm", "nn.Module: Linear", "main (train.py:12)"]
    for value in page.locator("#timeline dd").all():
        expect(value).to_be_in_viewport(ratio=1)


def test_down_from_a_launch_stays_in_its_stack(page: Page, either: Show) -> None:
    either("training")
    find(page, "relu_kernel")
    press(page, "Enter ArrowDown")
    expect(selected(page)).to_have_text("aten::relu")
    press(page, "ArrowDown")
    expect(selected(page)).to_have_text("main (train.py:12)")
    press(page, "ArrowUp")
    expect(selected(page)).to_have_text("aten::relu")
    press(page, "Shift+ArrowUp")
    expect(selected(page)).to_have_text("cuCtxSetCurrent")


def test_a_graph_leads_back_to_the_kernel_that_led_to_it(page: Page, either: Show) -> None:
    either("training")
    find(page, "node_13")
    press(page, "Enter")
    expect(fact(page, "Launched")).to_have_text("node_13 and 19 more")
    press(page, "Enter")
    expect(selected(page)).to_have_text("node_13")


def test_search_goes_through_the_matches_in_order(page: Page, either: Show) -> None:
    either("one")
    press(page, "0 /")
    page.keyboard.type("NCCL")
    expect(page.locator("#timeline [role=status]")).to_have_text("10 matches, Enter for the next")
    for key, step in [("Enter", 0), ("Enter", 1), ("Shift+Enter", 0), ("Shift+Enter", 9)]:
        page.keyboard.press(key)
        expect(fact(page, "Start")).to_contain_text(f"{2 * step + 1}.21")


@pytest.mark.parametrize(("name", "text"), [("one", SHORT), ("training", "Step 13")])
def test_search_finds_a_name_as_it_is_shown(page: Page, either: Show, name: str, text: str) -> None:
    either(name)
    find(page, text)
    expect(selected(page)).to_have_text(text)


@pytest.mark.firefox
def test_what_is_drawn_can_be_clicked_and_fades_only_while_typing(page: Page, either: Show) -> None:
    either("one")
    press(page, "0 ArrowRight ArrowRight f Escape")
    assert pixel(page, 800, KERNEL_ROW)[3] == 255
    assert pixel(page, GUTTER + 20, KERNEL_ROW)[3] == 0
    canvas(page).click(position={"x": 800, "y": KERNEL_ROW})
    expect(selected(page)).to_have_text("gemm")
    page.locator("#timeline input").fill("reduce")
    assert pixel(page, 800, KERNEL_ROW)[3] < 64
    canvas(page).focus()
    assert pixel(page, 800, KERNEL_ROW)[3] == 255
    expect(page.locator("#timeline [role=status]")).to_contain_text("N for the next")
    press(page, "Escape")
    expect(page.locator("#timeline [role=status]")).to_be_empty()
    expect(page.locator("#timeline input")).to_have_value("")


@pytest.mark.firefox
def test_keys_and_the_pointer_zoom_and_pan(page: Page, either: Show) -> None:
    either("one")
    press(page, "0")
    page.get_by_role("button", name="Zoom in").press("Enter")
    press(page, "d d a")
    assert in_address(page, "view") == [6_250_000, 16_250_000]
    drag(page, 0.5, 0.75, KERNEL_ROW)
    assert in_address(page, "view") == pytest.approx([3_750_000, 13_750_000], abs=20_000)
    page.keyboard.down("Control")
    page.mouse.wheel(0, -100)
    page.keyboard.up("Control")
    expect(page).not_to_have_url(re.compile(r"view=37\d{5}_"))
    start, end = in_address(page, "view")
    assert start + 0.75 * (end - start) == pytest.approx(11_250_000, abs=40_000)
    assert end - start < 7_000_000


@pytest.mark.firefox
def test_the_tables_and_the_flame_graph_follow_the_mark(page: Page, either: Show) -> None:
    either("one")
    press(page, "0")
    # Steps 2 to 4, from within the gap before them to within the gap after.
    drag(page, 0.185, 0.485, RULER)
    expect(page.locator("#timeline .marked")).to_contain_text("39 kernels ran for 2.0")
    expect(page.locator("#mark")).to_contain_text(re.compile(r"Marked (6\.0\d|5\.9\d) ms"))
    assert column(page, "kernels", "Count") == ["12", "3", "12", "12"]
    assert column(page, "ranges", "GPU exclusive")[0].startswith("57")
    expect(page.locator("#flame .about")).to_contain_text("39 launches")

    canvas(page).click(position={"x": GUTTER + 40, "y": STEP_ROW})
    press(page, "m")
    assert in_address(page, "mark") == [0, 2_000_000]
    assert column(page, "kernels", "Count") == ["4", "1", "4", "4"]
    page.get_by_label("Clear the mark").click()
    assert column(page, "kernels", "Count") == ["40", "10", "40", "40"]


def test_a_report_and_a_viewer_add_up_a_mark_alike(page: Page, show: Show, view: Show) -> None:
    texts = []
    for open_page in [show, view]:
        for name, mark in [("one", "3020000_9230000"), ("training", "23000000_62000000")]:
            open_page(name)
            load(page, page.url.split("#")[0] + f"#mark={mark}")
            expect(page.locator("#kernels h2")).to_contain_text("in the marked stretch")
            sections = page.locator("#kernels, #operators, #ranges, #flame")
            texts.append(sorted("\n".join(sections.all_inner_texts()).splitlines()))
    assert texts[:2] == texts[2:]


@pytest.mark.firefox
def test_the_address_keeps_the_view(page: Page, either: Show) -> None:
    either("one")
    press(page, "0 ArrowRight ArrowRight m f")
    view = in_address(page, "view")
    page.locator("#kernels").get_by_title("Show the longest").click()
    assert in_address(page, "view") != view
    page.evaluate("history.back()")
    assert in_address(page, "view") == view
    page.reload()
    settle(page)
    expect(selected(page)).to_have_text("gemm")
    assert column(page, "kernels", "Kernel") == ["gemm"]
    press(page, "Escape Escape")
    assert in_address(page, "view") == view


def test_an_address_that_does_not_fit_is_passed_over(page: Page, either: Show) -> None:
    either("one")
    nonsense = (
        "view=9_1&slice=7_0_1_1&track=x&mark=x&pin=4&deep={&like=9999&kernels-sort=99_1&frame=-5"
    )
    load(page, page.url.split("#")[0] + "#" + nonsense)
    assert len(column(page, "kernels", "Kernel")) == 4
    expect(page.locator("#troubles")).to_be_empty()


@pytest.mark.firefox
def test_a_collective_leads_to_its_peers_and_ranks_pin_and_fold(page: Page, either: Show) -> None:
    either("ranks")
    find(page, NCCL)
    press(page, "p")
    for name, text in {"Operation": "AllReduce", "Size": "64.0 MiB", "Number": "100"}.items():
        expect(fact(page, name)).to_have_text(text)
    peer = page.locator(".peers option", has_text="Rank 60:")
    page.locator(".peers select").select_option(label=peer.text_content())
    expect(fact(page, "Track")).to_have_text("Rank 60, GPU 0, Stream 7")
    expect(fact(page, "Number")).to_have_text("100")
    tracks = page.locator(".tracks")
    assert tracks.evaluate("it => it.scrollTop") > 3000
    # The first heading is still the pinned rank's.
    [pinned] = in_address(page, "pin")
    canvas(page).click(position={"x": 40, "y": 66})
    assert in_address(page, "fold") == [pinned]
    page.get_by_role("button", name="Fold all").click()
    assert tracks.evaluate("it => it.scrollHeight") < 1700


def test_series_and_states_are_drawn(page: Page, either: Show) -> None:
    either("training")
    press(page, "0")
    canvas(page).scroll_into_view_if_needed()
    tips = set()
    for y in range(110, round(canvas(page).evaluate("it => it.clientHeight")), 19):
        canvas(page).hover(position={"x": GUTTER + 310, "y": y})
        tips.add(page.locator("#tip").text_content())
    assert {"Tensor bytes100 GiB", "GPU clock1,980 MHz", "blocked9.00 ms"} <= tips


def test_a_mean_is_drawn_before_its_reading_when_readings_are_merged(
    page: Page, either: Show
) -> None:
    """The nine steps are busy, idle and not sampled in turn, and each begins with a busy moment."""
    either("bursts")
    press(page, "0")
    canvas(page).scroll_into_view_if_needed()
    width, height = canvas(page).evaluate("it => [it.clientWidth, it.clientHeight]")
    middles = [round(GUTTER + (step + 0.5) / 9 * (width - GUTTER)) for step in (3, 4, 5)]

    def tip(x: int, y: int) -> str | None:
        canvas(page).hover(position={"x": x, "y": y})
        return page.locator("#tip").text_content() if page.locator("#tip").is_visible() else None

    y = next(y for y in range(110, height, 9) if "SM active" in (tip(middles[0], y) or "")) + 9
    assert [tip(x, y) for x in middles] == ["SM active80%", "SM active0%", None]
    busy, idle, unknown = (pixel(page, x, y) for x in middles)
    assert busy != idle and idle[3] > 0 and unknown[3] == 0


def test_merging_is_stated(page: Page, show: Show) -> None:
    show("one")
    expect(page.locator("#timeline")).not_to_contain_text("Summarised")
    show("merged")
    expect(page.locator("#timeline")).to_contain_text(re.compile(r"Summarised: \d+ of 520 events"))
    press(page, "0 ArrowRight Shift+ArrowDown")
    expect(fact(page, "Merged")).to_contain_text("events, which took")
    press(page, "Escape m")
    expect(page.locator("#flame")).to_contain_text("short events that the report has merged")
    flags = f"--start {START} --end {START + 20_000_000}"
    expect(page.locator("#timeline .note code").last).to_contain_text(flags)
