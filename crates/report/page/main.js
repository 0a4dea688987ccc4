// Fills the page.

/**
 * @param {string} id
 * @param {Child[]} children
 */
function fillSection(id, children) {
  fill(byId(id), ...byId(id).children, ...children);
}

/** Buttons rather than links, since in an iframe's `srcdoc` a link would load the outer page. */
function listSections() {
  const entries = [...document.querySelectorAll("section")].map((section) => {
    const go = () => {
      section.scrollIntoView();
      section.tabIndex = -1;
      section.focus({ preventScroll: true });
    };
    return button({}, go, section.querySelector("h2")?.textContent ?? "");
  });
  fill(byId("contents"), ...entries);
}

/** @param {() => void} changed */
function offerThemes(changed) {
  const system = matchMedia("(prefers-color-scheme: dark)");
  const { style } = document.documentElement;
  system.addEventListener("change", changed);
  byId("theme").addEventListener("click", () => {
    const isDark = style.colorScheme ? style.colorScheme === "dark" : system.matches;
    style.colorScheme = isDark ? "light" : "dark";
    changed();
  });
}

async function main() {
  /** @type {Sections} */
  const sections = await unpack("sections-data");
  const { overview } = sections;
  document.title = `${overview.title} · wavetap`;
  listSections();
  fillSection("summary", summarySection(overview));
  fillSection("findings", findingsSection(overview));

  const timeline = new Timeline(await unpack("timeline-data"), sections);
  fillSection("gpus", gpuSection(overview, timeline));
  fillSection("timeline", timeline.section());
  fillSection("kernels", kernelSection(sections, timeline));
  fillSection("ranges", rangeSection(sections, timeline));
  fillSection("flame", flameSection(sections));
  fillSection("ranks", rankSection(sections, timeline));
  fillSection("roofline", rooflineSection(sections));
  timeline.layOut();
  offerThemes(() => timeline.retheme());
  document.querySelector("main")?.removeAttribute("aria-busy");
}

main().catch((error) => {
  const text = `This page can't be shown (${error}). The file may be damaged, or the browser old.`;
  fillSection("summary", [el("p", { class: "warning" }, text)]);
  throw error;
});
