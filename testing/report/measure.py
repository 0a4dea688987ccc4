"""Prints how long a report takes to open, and each frame while its timeline pans."""

import statistics
import sys
from pathlib import Path

from chromium import launch, load, new_page

# Notes when the first frame of the whole page has been drawn.
WATCH = """
window.opened = new Promise(done => {
  const drawn = () => requestAnimationFrame(() => setTimeout(() => done(performance.now())));
  new MutationObserver(drawn).observe(document, { subtree: true, attributeFilter: ["aria-busy"] });
});
"""

# Pans back and forth, once in each frame. Gives the frames' lengths, and the time spent painting.
PAN = """
async canvas => {
  const frame = () => new Promise(requestAnimationFrame);
  const [lengths, paints] = [[], []];
  for (let nth = 0, last = await frame(); nth < 120; nth++) {
    let began = 0;
    requestAnimationFrame(() => (began = performance.now()));
    canvas.dispatchEvent(new WheelEvent("wheel", { deltaX: nth < 60 ? 9 : -9 }));
    const now = await frame();
    lengths.push(now - last);
    paints.push(performance.now() - began);
    last = now;
  }
  return [lengths, paints];
}
"""


def main() -> None:
    with launch() as browser:
        page = new_page(browser)
        page.add_init_script(WATCH)
        load(page, Path(sys.argv[1]))
        print(f"  opens in {page.evaluate('window.opened') / 1000:.2f} s")
        canvas = page.locator("#timeline canvas")
        for zoom, presses in [(1.5, 1), (130, 11), (11_000, 11)]:
            for _ in range(presses):
                canvas.press("w")
            lengths, paints = canvas.evaluate(PAN)
            slow = statistics.quantiles(lengths, n=20)[-1]
            print(
                f"  zoomed {zoom} times: frames of {statistics.median(lengths):.1f} ms, "
                f"95% within {slow:.1f} ms, with {statistics.median(paints):.1f} ms of script"
            )


if __name__ == "__main__":
    main()
