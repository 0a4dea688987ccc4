// The timeline: what the pointer, the keys and the other sections can ask of it.

const TALLEST = 560;

class Timeline {
  /**
   * @param {Drawing} drawn
   * @param {Sections} sections
   */
  constructor(drawn, sections) {
    this.drawn = drawn;
    this.sections = sections;
    this.view = new View(unpackRows(drawn.groups));
    this.canvas = el("canvas", { tabindex: "0", role: "application", "aria-label": "Timeline" });
    this.painter = new Painter(this.canvas, this.view, sections.names);
    this.spacer = el("div", {}, this.canvas);
    this.scroller = el("div", { class: "tracks", style: `max-height: ${TALLEST}px` }, this.spacer);
    this.about = el("div", { class: "about", "aria-live": "polite" }, timelineHelp());
    this.query = el("input", { type: "search", placeholder: "Search", "aria-label": "Search" });
    this.matches = el("span", { role: "status" });
    this.flags = el("code", {});
    this.threads = button({}, () => this.showThreads(!this.view.showsThreads), "Threads");
    this.isStale = false;
  }

  section() {
    const { view, drawn } = this;
    if (view.rows.length === 0) return [absence("The trace has no events with times.")];
    /** @type {(label: string, title: string, act: () => void) => Child} */
    const tool = (label, title, act) => {
      return button({ title, "aria-label": title }, () => this.change(act), label);
    };
    const tools = [
      tool("−", "Zoom out", () => this.zoom(2)),
      tool("+", "Zoom in", () => this.zoom(0.5)),
      tool("All", "Show all", () => view.move(0, view.end)),
    ];
    const badge = drawn.grain && `Summarised below ${duration(drawn.grain)}`;
    const mark = !!badge && el("span", { class: "badge" }, badge);
    const bar = [this.query, this.matches, mark, timelineLegend(), this.threads, ...tools];
    view.frameWork();
    this.threads.hidden = new Set(view.rows.map((row) => row.track.is_thread)).size < 2;
    listenToTimeline(this);
    this.showThreads(view.showsThreads);
    const remedy = "For more detail of what is in view, make the report again with ";
    return [
      card(el("div", { class: "bar" }, ...bar), this.scroller, this.about),
      ...timelineNotes(drawn, view.rows, this.sections),
      drawn.grain !== null && el("p", { class: "note" }, remedy, this.flags),
    ];
  }

  /**
   * Does something to the view, and paints it in the next frame.
   * @param {() => void} act
   */
  change(act) {
    act();
    if (this.isStale) return;
    this.isStale = true;
    requestAnimationFrame(() => {
      this.isStale = false;
      this.view.scroll = this.scroller.scrollTop;
      this.painter.paint();
      const [line] = this.view.visibleLines();
      if (line && this.drawn.grain) fill(this.flags, windowFlags(this.view, line.group));
    });
  }

  layOut() {
    const { view, canvas } = this;
    view.layOut();
    this.spacer.style.height = `${view.fullHeight}px`;
    view.width = Math.max(1, this.scroller.clientWidth - GUTTER - 12);
    view.height = Math.min(view.fullHeight, TALLEST);
    canvas.width = Math.round((GUTTER + view.width) * devicePixelRatio);
    canvas.height = Math.round(view.height * devicePixelRatio);
    canvas.style.cssText = `width: ${GUTTER + view.width}px; height: ${view.height}px`;
    this.painter.paint();
  }

  retheme() {
    this.change(() => (this.painter.colours = themeColours()));
  }

  /** @param {boolean} isShown */
  showThreads(isShown) {
    this.view.showsThreads = isShown;
    this.threads.ariaPressed = String(isShown);
    this.layOut();
  }

  /**
   * About the selection if that is in view, and otherwise about the middle.
   * @param {number} factor
   */
  zoom(factor) {
    const { selected, start, span } = this.view;
    const time = selected ? selected.row.starts[selected.at] : -1;
    this.view.zoom(factor, time >= start && time <= start + span ? time : start + span / 2);
  }

  /** @param {?Slice} slice */
  select(slice) {
    const { view } = this;
    [view.selected, view.linked] = [slice, slice ? linkedTo(view.rows, slice) : []];
    if (!slice) return fill(this.about, timelineHelp());
    const follow = () => this.change(() => this.followLink());
    fill(this.about, ...describeSlice(slice, view.linked, this.drawn, this.sections.names, follow));
  }

  /**
   * Selects a slice, and brings it into view.
   * @param {?Slice} slice
   */
  reveal(slice) {
    if (!slice) return;
    const [{ view }, { row, at }] = [this, slice];
    this.select(slice);
    if (!view.lineOf.has(row)) {
      if (row.level >= FOLDED_LEVELS) view.folded.delete(row.track);
      this.showThreads(view.showsThreads || row.track.is_thread);
    }
    const y = view.lineOf.get(row)?.y ?? 0;
    const lowest = y + HEAD + 2 * ROW_HEIGHT - view.height;
    this.scroller.scrollTop = Math.min(Math.max(this.scroller.scrollTop, lowest), y - ROW_HEIGHT);
    if (row.ends[at] < view.start || row.starts[at] > view.start + view.span) {
      view.move(row.starts[at] - view.span / 2, view.span);
    }
  }

  followLink() {
    this.reveal(this.view.linked[0] ?? null);
    this.canvas.focus({ preventScroll: true });
  }

  frameSelection() {
    const slice = this.view.selected;
    if (slice) this.view.frame(slice.row.starts[slice.at], slice.row.ends[slice.at], 0.25);
  }

  /**
   * Moves the selection along its row, or to the nearest slice of another.
   * @param {number} across
   * @param {number} down
   */
  step(across, down) {
    const { selected, start, lineOf } = this.view;
    const rows = [...lineOf.keys()];
    if (!selected) return this.reveal({ row: rows[0], at: rows[0].nearest(start).at });
    const { row: own, at: from } = selected;
    const row = rows[rows.indexOf(own) + down] ?? own;
    const at = row === own ? from + across : row.nearest(own.starts[from] + 1).at;
    if (at >= 0 && at < row.length) this.reveal({ row, at });
  }

  /** @param {?((name: number) => boolean)} isWanted Null ends the search. */
  search(isWanted) {
    const wanted = isWanted && this.sections.names.texts.map((_, name) => isWanted(name));
    const count = this.view.rows.reduce((sum, row) => sum + row.search(wanted), 0);
    fill(this.matches, wanted && counted(count, "match"), count > 0 && ", Enter for the next");
  }

  /** @param {number} direction */
  goToMatch(direction) {
    const { rows, selected, start } = this.view;
    const time = selected ? selected.row.starts[selected.at] : start;
    const found =
      nextMatch(rows, time, selected, direction) ??
      nextMatch(rows, direction > 0 ? 0 : Infinity, null, direction);
    this.reveal(found);
    if (found && found.row.nanos(found.at) < this.view.scale * EDGED) {
      this.view.frame(found.row.starts[found.at], found.row.ends[found.at], 10);
    }
  }

  /** @param {number} process */
  has(process) {
    return this.drawn.groups.some((group) => group.process === process);
  }

  /** @param {string} time */
  fromPageClock(time) {
    return Number(BigInt(time) - BigInt(this.drawn.origin));
  }

  /** @param {() => void} act What another section wants to be seen. */
  present(act) {
    this.change(act);
    byId("timeline").scrollIntoView();
    this.canvas.focus({ preventScroll: true });
  }

  /** @param {number} family */
  showName(family) {
    const { names } = this.sections;
    this.query.value = shortName(names, family)[0];
    this.present(() => {
      this.search((name) => names.families[name] === family);
      this.goToMatch(1);
    });
  }

  /** @param {number} process */
  scrollTo(process) {
    const line = this.view.lines.find((line) => line.group.process === process);
    this.scroller.scrollTop = line?.y ?? 0;
  }

  /** @type {(process: number, start: number, end: number) => void} */
  showProcess(process, start, end) {
    this.present(() => {
      this.scrollTo(process);
      this.view.frame(start, end, 0.25);
    });
  }

  /** @type {(process: number, stretch: Stretch) => void} */
  showStretch(process, { start, nanos }) {
    const group = this.drawn.groups.find((group) => group.process === process);
    const time = Number(BigInt(start) - BigInt(group?.origin ?? 0));
    this.showThreads(true);
    this.showProcess(process, time, time + nanos);
  }
}
