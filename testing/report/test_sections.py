"""Everything but the timeline. crates/report/tests/report/job.rs has the traces' figures."""

import html
from collections.abc import Callable
from pathlib import Path

import pytest
from playwright.sync_api import Page, expect

Show = Callable[[str], None]

SCALE = "std::enable_if<((8)>(4)), void>::type at::(anonymous namespace)::scale<4, c10::Half>(int)"
SHORT = "scale<4, Half>"
NCCL = "ncclDevKernel_AllReduce"


def column(page: Page, section: str, title: str) -> list[str]:
    titles = page.locator(f"#{section} th").all_text_contents()
    return page.locator(f"#{section} td:nth-child({titles.index(title) + 1})").all_text_contents()


def test_findings_come_first(page: Page, show: Show) -> None:
    show("one")
    assert page.locator("h2").first.text_content() == "Findings"
    expect(page.locator(".finding").first).to_contain_text("at stake")
    shares = [column(page, "gpus", title)[0] for title in ["Compute", "Comms", "Copies", "Idle"]]
    assert sum(float(share[:-1]) for share in shares) == pytest.approx(100, abs=0.2)


def test_the_loop_leaves_out_the_first_step(page: Page, show: Show) -> None:
    show("one")
    # Nine steps of 2 ms, less the last 0.6 ms. Each has 0.695 ms of kernels, give or take.
    assert float(column(page, "gpus", "Idle in loop")[0][:-1]) == pytest.approx(64.1, abs=0.2)
    page.locator("#gpus td button").press("Enter")
    expect(page.locator("#gpus .opened")).to_contain_text("Longest gaps in the loop")


def test_tables_sort_and_filter(page: Page, show: Show) -> None:
    show("one")
    assert column(page, "kernels", "Kernel") == ["reduce", NCCL, "gemm", SHORT]
    assert column(page, "kernels", "Count") == ["40", "10", "40", "40"]
    mean = page.locator("#kernels th", has_text="Mean").get_by_role("button")
    mean.press("Enter")
    assert column(page, "kernels", "Kernel") == [NCCL, "reduce", "gemm", SHORT]
    mean.press("Enter")
    assert column(page, "kernels", "Kernel") == [SHORT, "gemm", "reduce", NCCL]
    page.locator("#kernels input").fill("C10::half")
    assert column(page, "kernels", "Kernel") == [SHORT]


def test_a_row_opens_to_the_whole_name_and_a_histogram(page: Page, show: Show) -> None:
    show("one")
    page.locator("#kernels").get_by_role("button", name=SHORT).press("Enter")
    expect(page.locator("#kernels .whole")).to_have_text(SCALE)
    expect(page.locator("#kernels .opened svg")).to_contain_text("µs")
    page.get_by_role("button", name="Find in the timeline").click()
    expect(page.locator("#timeline [role=status]")).to_contain_text("40 matches")


def test_numbered_ranges_add_up(page: Page, show: Show) -> None:
    show("one")
    titles = ["Range", "Count", "Host total", "GPU exclusive"]
    first = [column(page, "ranges", title)[0] for title in titles]
    assert first == ["step N", "10", "20.0 ms", "1.90 ms"]


def test_the_flame_graph_zooms_by_keyboard(page: Page, show: Show) -> None:
    show("one")
    frames = page.locator("#flame .frames button")
    expect(frames).to_have_count(9)
    frames.first.focus()
    for key in ["ArrowDown", "ArrowDown", "Enter"]:
        page.keyboard.press(key)
    assert sorted(frames.all_text_contents()) == ["All GPU work", "reduce", "reduce", "step N"]
    expect(page.locator("#flame .about")).to_contain_text("40 launches")
    page.keyboard.press("Escape")
    expect(frames).to_have_count(9)


def test_the_slow_rank_stands_out(page: Page, show: Show) -> None:
    show("ranks")
    expect(page.locator("header")).to_contain_text("Rank 2 (process 102) lost 7 of 137 kernels.")
    assert column(page, "ranks", "Rank")[0].strip() == "Rank 69"
    expect(page.locator("#timeline")).to_contain_text("The timeline has 64 of 70 processes")
    page.locator(".heat rect").last.hover()
    expect(page.locator(".tip:visible")).to_contain_text("Rank 69")


def test_the_roofline_has_each_kernel(page: Page, show: Show) -> None:
    show("counters")
    bounds = zip(column(page, "roofline", "Kernel"), column(page, "roofline", "Bound by"))
    assert dict(bounds) == {
        SHORT: "memory",
        "gemm": "compute",
        "reduce": "latency",
        NCCL: "latency",
    }
    page.locator("#roofline circle").last.hover()
    expect(page.locator(".tip:visible")).to_have_text(f"{SHORT}8.0% arithmetic, 90.0% memory")


@pytest.mark.parametrize(
    ("name", "reasons"),
    [
        ("empty", {"findings": "no timed GPU work", "timeline": "no events"}),
        ("host", {"gpus": "no timed GPU work", "kernels": "no timed kernels", "flame": "no timed"}),
        ("work", {"ranges": "no marker ranges", "ranks": "one process", "roofline": "no hardware"}),
    ],
)
def test_a_section_with_no_data_says_why(
    page: Page, show: Show, name: str, reasons: dict[str, str]
) -> None:
    show(name)
    for section, reason in reasons.items():
        expect(page.locator(f"#{section} .absence")).to_contain_text(reason)
    text = page.locator("main").inner_text()
    assert not any(word in text for word in ["NaN", "undefined", "null", "Infinity"])


def test_names_beyond_the_limit_keep_their_time(page: Page, show: Show) -> None:
    show("names")
    assert column(page, "kernels", "Kernel")[:2] == [NCCL, "(other names)"]
    # Of 31,200 kernels of 20 to 24 µs, those are the shortest 1,200.
    assert column(page, "kernels", "Max")[1] == "20.2 µs"
    for table in ["#kernels", "#ranges"]:
        expect(page.locator(table)).to_contain_text("more names than a page can hold")
    expect(page.locator("#kernels")).to_contain_text("The page holds the 1,000 with most time")


def test_hostile_names_stay_text(page: Page, show: Show) -> None:
    show("hostile")
    page.evaluate("document.querySelectorAll('[aria-expanded]').forEach(it => it.click())")
    page.locator("#timeline input").fill("<img")
    page.keyboard.press("Enter")
    page.locator("#flame .frames button", has_text="<img").first.click()
    for place in ["h1", ".warning", "#timeline .about", "#kernels", "#flame .about", "#ranks"]:
        expect(page.locator(place)).to_contain_text('<img src=x onerror="window.injected = 1">')
    expect(page.locator("#ranges")).to_contain_text("</script><script>window.injected = 1</script>")
    expect(page.locator("#roofline")).to_contain_text("<!--<script>")
    assert page.evaluate("[window.injected, document.images.length]") == [None, 0]
    assert page.locator("script").count() == 3


def test_the_policy_allows_no_source(page: Page, show: Show) -> None:
    show("empty")
    policy = page.locator("meta[http-equiv=Content-Security-Policy]").get_attribute("content") or ""
    sources = {source for rule in policy.split(";") for source in rule.split()[1:]}
    assert policy.startswith("default-src 'none';")
    assert sources == {"'none'", "'unsafe-inline'", "data:"}


def test_the_theme_follows_the_system_until_it_is_switched(page: Page, show: Show) -> None:
    def is_dark() -> bool:
        colour = page.evaluate("getComputedStyle(document.body).backgroundColor")
        return int(colour.removeprefix("rgb(").split(",")[0]) < 128

    show("one")
    assert not is_dark()
    page.emulate_media(color_scheme="dark")
    assert is_dark()
    page.get_by_role("button", name="Theme").press("Enter")
    assert not is_dark()
    page.emulate_media(color_scheme="light")


def test_it_works_in_a_notebooks_iframe(page: Page, pages: Path) -> None:
    source = html.escape((pages / "one.html").read_text())
    page.goto("about:blank")
    page.set_content(
        f'<iframe sandbox="allow-scripts" width=900 height=600 srcdoc="{source}"></iframe>'
    )
    frame = page.frame_locator("iframe")
    expect(frame.locator("main:not([aria-busy])")).to_be_visible()
    frame.locator("nav").get_by_role("button", name="Kernels").click()
    expect(frame.locator("#kernels table")).to_be_in_viewport()


@pytest.mark.parametrize(("name", "kernels"), [("b200-eager", "768"), ("matmul-sys-trace", "1")])
def test_other_tools_traces(page: Page, show: Show, name: str, kernels: str) -> None:
    show(name)
    expect(page.locator("header dt:text-is('Kernels') + dd")).to_have_text(kernels)
    page.locator("#timeline canvas").press("ArrowRight")
    expect(page.locator("#timeline .about")).to_contain_text("Duration")
