// The timeline's keys and gestures.

/** @param {Timeline} timeline */
function listenToTimeline(timeline) {
  const { scroller, canvas, view, sections } = timeline;
  // Laying out changes sizes, which an observer may not do.
  new ResizeObserver(() => requestAnimationFrame(() => timeline.layOut())).observe(scroller);
  scroller.addEventListener("scroll", () => timeline.change(() => {}));
  addTip(canvas, (event) => {
    const slice = view.sliceAt(event.offsetX, event.offsetY);
    return slice ? sliceTip(slice, sections.names) : [];
  });
  listenToKeys(timeline);
  listenToPointer(timeline);
  listenToSearch(timeline);
}

/** @param {Timeline} timeline */
function listenToKeys(timeline) {
  const { view } = timeline;
  /** @type {[string[], (event: KeyboardEvent) => void][]} */
  const bindings = [
    [["w", "+", "="], () => timeline.zoom(2 / 3)],
    [["s", "-"], () => timeline.zoom(3 / 2)],
    [["a"], () => view.move(view.start - view.span / 8, view.span)],
    [["d"], () => view.move(view.start + view.span / 8, view.span)],
    [["0"], () => view.move(0, view.end)],
    [["f"], () => timeline.frameSelection()],
    [["n"], (event) => timeline.goToMatch(event.shiftKey ? -1 : 1)],
    [["/"], () => timeline.query.select()],
    [["arrowleft"], () => timeline.step(-1, 0)],
    [["arrowright"], () => timeline.step(1, 0)],
    [["arrowup"], () => timeline.step(0, -1)],
    [["arrowdown"], () => timeline.step(0, 1)],
    [["enter"], () => timeline.followLink()],
    [["escape"], () => timeline.select(null)],
    [[" "], () => toggleFold(timeline, view.selected?.row ?? null)],
  ];
  timeline.canvas.addEventListener("keydown", (event) => {
    const [, act] = bindings.find(([keys]) => keys.includes(event.key.toLowerCase())) ?? [];
    if (!act || event.ctrlKey || event.metaKey || event.altKey) return;
    event.preventDefault();
    timeline.change(() => act(event));
  });
}

/**
 * @param {Timeline} timeline
 * @param {?Row} row
 */
function toggleFold(timeline, row) {
  const { view } = timeline;
  if (!row || !view.canFold(row.track)) return;
  if (!view.folded.delete(row.track)) view.folded.add(row.track);
  timeline.layOut();
}

/** @param {Timeline} timeline */
function listenToPointer(timeline) {
  const { canvas, view } = timeline;
  /** @type {?{x: number, y: number, start: number, hasMoved: boolean}} */
  let drag = null;
  const onMap = (/** @type {number} */ x) => ((x - GUTTER) / view.width) * view.end;
  canvas.addEventListener("pointerdown", (event) => {
    if (event.button !== 0) return;
    drag = { x: event.offsetX, y: event.offsetY, start: view.start, hasMoved: false };
    canvas.setPointerCapture(event.pointerId);
  });
  canvas.addEventListener("pointermove", ({ offsetX }) => {
    if (!drag || !(drag.hasMoved ||= Math.abs(offsetX - drag.x) > 3)) return;
    const { x, y, start } = drag;
    timeline.change(() => {
      if (y < MAP_HEIGHT) view.frame(onMap(Math.min(x, offsetX)), onMap(Math.max(x, offsetX)), 0);
      else view.move(start + (x - offsetX) * view.scale, view.span);
    });
  });
  canvas.addEventListener("pointerup", ({ offsetX: x, offsetY: y }) => {
    if (!drag || drag.hasMoved) return;
    timeline.change(() => {
      if (x < GUTTER) toggleFold(timeline, view.rowAt(y));
      else if (y < MAP_HEIGHT) view.move(onMap(x) - view.span / 2, view.span);
      else timeline.select(view.sliceAt(x, y));
    });
  });
  canvas.addEventListener("lostpointercapture", () => (drag = null));
  canvas.addEventListener("dblclick", () => timeline.change(() => timeline.frameSelection()));
  canvas.addEventListener("wheel", (event) => {
    const { deltaX, deltaY, offsetX } = event;
    // A pinch comes as Ctrl and the wheel. The wheel alone is left to scroll.
    const zooms = event.ctrlKey || event.metaKey;
    if (!zooms && !event.shiftKey && Math.abs(deltaX) <= Math.abs(deltaY)) return;
    event.preventDefault();
    timeline.change(() => {
      if (zooms) view.zoom(Math.exp(Math.max(-50, Math.min(deltaY, 50)) / 120), view.time(offsetX));
      else view.move(view.start + (deltaX || deltaY) * view.scale, view.span);
    });
  });
}

/** @param {Timeline} timeline */
function listenToSearch(timeline) {
  const { query, sections } = timeline;
  query.addEventListener("input", () => {
    const wanted = query.value.trim().toLowerCase();
    const isWanted = (/** @type {number} */ name) =>
      sections.names.texts[name].toLowerCase().includes(wanted);
    timeline.change(() => timeline.search(wanted ? isWanted : null));
  });
  query.addEventListener("keydown", ({ key, shiftKey }) => {
    if (key === "Enter") timeline.change(() => timeline.goToMatch(shiftKey ? -1 : 1));
    if (key === "Escape") timeline.canvas.focus();
  });
}
