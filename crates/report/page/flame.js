// GPU time by the stack that launched it, with the outermost frames on top.

const FRAME_HEIGHT = 22;
/** Narrower frames, as a share of the width, wait for a zoom. */
const NARROWEST_FRAME = 0.001;

/** @typedef {Frame & {start: number, parent: ?Branch, children: Branch[]}} Branch */

/** @param {Sections} sections */
function flameSection({ flame, names }) {
  if (flame.total === 0) return [absence(NO_WORK)];
  const hasCode = flame.rows.some((frame) => names.sorts[frame.name] === "python");
  const kept = `${grouped(flame.rows.length)} of ${counted(flame.count, "frame")}`;
  return [
    new FlameGraph(flame, names).element,
    flame.rows.length < flame.count && note(`The page holds the widest ${kept}.`),
    !hasCode && note("`wavetap record --python` adds the Python frames behind each launch."),
  ];
}

/**
 * @param {Flame} flame
 * @returns {Branch} A root, which has no name. Children are from the widest.
 */
function growTree({ rows, total }) {
  const count = rows.reduce((sum, frame) => sum + (frame.depth ? 0 : frame.count), 0);
  /** @type {Branch[]} */
  const path = [{ depth: -1, name: -1, total, count, start: 0, parent: null, children: [] }];
  for (const frame of rows) {
    path.length = frame.depth + 1;
    const parent = path[frame.depth];
    path.push({ ...frame, start: 0, parent, children: [] });
    parent.children.push(path[frame.depth + 1]);
  }
  const all = [path[0]];
  for (let { start, children } of all) {
    for (const child of children.sort((a, b) => b.total - a.total)) {
      [child.start, start] = [start, start + child.total];
      all.push(child);
    }
  }
  return path[0];
}

class FlameGraph {
  /**
   * @param {Flame} flame
   * @param {Names} names
   */
  constructor(flame, names) {
    this.names = names;
    this.root = growTree(flame);
    this.current = this.root;
    /** @type {Map<Branch, HTMLElement>} */
    this.boxes = new Map();
    this.area = el("div", { class: "frames" });
    this.about = el("div", { class: "about", "aria-live": "polite" });
    this.element = card(el("div", { class: "tall" }, this.area), this.about);
    this.area.addEventListener("keydown", (event) => this.press(event));
    addTip(this.area, (event) => {
      const [branch] = [...this.boxes].find(([, box]) => box === event.target) ?? [];
      return branch ? [el("b", {}, this.label(branch)), this.figures(branch)] : [];
    });
    this.zoom(this.root);
  }

  /** @param {Branch} branch */
  label(branch) {
    return branch.parent ? shortName(this.names, branch.name).join("") : "All GPU work";
  }

  /** @param {Branch} branch */
  figures({ total, count }) {
    const share = percent(total / this.root.total);
    return `${duration(total)}, ${share} of all, in ${counted(count, "launch")}`;
  }

  /** @param {Branch} widest */
  zoom(widest) {
    const shown = [widest];
    for (const { children } of shown) {
      shown.push(...children.filter((child) => child.total > widest.total * NARROWEST_FRAME));
    }
    for (let above = widest.parent; above; above = above.parent) shown.push(above);
    this.boxes = new Map(shown.map((branch) => [branch, this.box(branch, widest)]));
    fill(this.area, ...this.boxes.values());
    const levels = Math.max(...shown.map((branch) => branch.depth)) + 2;
    this.area.style.height = `${levels * FRAME_HEIGHT}px`;
    this.choose(widest);
  }

  /**
   * @param {Branch} branch
   * @param {Branch} widest
   */
  box(branch, widest) {
    const left = Math.max(0, (branch.start - widest.start) / widest.total) * 100;
    const width = Math.min(1, branch.total / widest.total) * 100;
    const shade = branch.parent ? shadeOf(this.names, branch.name) : SHADES.call[1];
    const place = `left: ${left}%; width: ${width}%; top: ${(branch.depth + 1) * FRAME_HEIGHT}px`;
    const zoom = () => {
      this.zoom(branch);
      this.boxes.get(branch)?.focus();
    };
    const attributes = { tabindex: "-1", style: `${place}; background: ${shade}` };
    const box = button(attributes, zoom, this.label(branch));
    box.classList.toggle("above", branch.depth < widest.depth);
    box.classList.toggle("narrow", width < 3.5);
    return box;
  }

  /**
   * Only the chosen frame is a stop for Tab.
   * @param {Branch} branch
   */
  choose(branch) {
    this.boxes.get(this.current)?.setAttribute("tabindex", "-1");
    this.boxes.get(branch)?.setAttribute("tabindex", "0");
    this.current = branch;
    const help = "Click a frame to zoom, or use the arrow keys, Enter and Escape.";
    const name = branch.parent ? wholeName(this.names.texts[branch.name]) : note(help);
    fill(this.about, el("b", {}, this.figures(branch)), name);
  }

  /** @param {KeyboardEvent} event */
  press(event) {
    const { current } = this;
    if (event.key === "Escape") return this.boxes.get(this.root)?.click();
    const level = [...this.boxes.keys()].filter((branch) => branch.depth === current.depth);
    /** @type {Record<string, Branch | null | undefined>} */
    const moves = {
      ArrowUp: current.parent,
      ArrowDown: current.children.find((child) => this.boxes.has(child)),
      ArrowLeft: level[level.indexOf(current) - 1],
      ArrowRight: level[level.indexOf(current) + 1],
    };
    if (!(event.key in moves)) return;
    event.preventDefault();
    this.choose(moves[event.key] ?? current);
    this.boxes.get(this.current)?.focus();
  }
}
