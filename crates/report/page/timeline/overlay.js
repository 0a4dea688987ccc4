// Draws all of the timeline but its slices: the map, the ruler, series, the mark and the selection.

/** Of the work that one call launched, so many are outlined one by one. More get one outline. */
const MOST_OUTLINES = 8;
/** As in `src/index/slices.rs`: the `number` of a reading that is the mean since the one before. */
const MEAN = 1;

/** @type {(view: View, colour: string) => HTMLCanvasElement} How busy the GPUs are, all along. */
function loadPicture({ trace: { mapRows: rows }, width, end }, colour) {
  const shares = new Float32Array(width);
  const gpus = new Set(rows.map((row) => `${row.process} ${row.track.owner}`)).size;
  for (const row of rows)
    row.sweep(0, end / width, width, (x, _, __, it) => (shares[x] += it / gpus));
  const pen = contextOf(el("canvas", { width: String(width), height: String(MAP_HEIGHT) }));
  pen.fillStyle = colour;
  shares.forEach((share, x) => {
    const height = Math.ceil(Math.min(share, 1) * (MAP_HEIGHT - 8));
    pen.fillRect(x, MAP_HEIGHT - 1 - height, 1, height);
  });
  return pen.canvas;
}

/** @param {Painter} painter */
function paintMap(painter) {
  const { pen, view, colours } = painter;
  const rows = view.trace.mapRows;
  if (painter.load.width !== view.width || painter.load.rows !== rows) {
    painter.load = { rows, width: view.width, picture: loadPicture(view, colours.accent) };
  }
  const [left, width] = [view.start, view.span].map((time) => (time / view.end) * view.width);
  const draw = () => pen.drawImage(painter.load.picture, GUTTER, 0);
  pen.globalAlpha = 0.3;
  draw();
  pen.globalAlpha = 0.8;
  painter.within(GUTTER + left - 1, 0, width + 2, MAP_HEIGHT, draw);
  pen.fillStyle = colours.accent;
  pen.globalAlpha = 0.1;
  pen.fillRect(GUTTER + left, 3, width, MAP_HEIGHT - 4);
  [pen.globalAlpha, pen.strokeStyle] = [1, colours.accent];
  pen.strokeRect(GUTTER + Math.floor(left) + 0.5, 3.5, Math.max(width - 1, 1), MAP_HEIGHT - 4);
  painter.write("GPU load, whole trace", 14, 7, GUTTER - 20, colours.muted);
}

/** @param {Painter} painter */
function paintRuler(painter) {
  const { pen, view, colours } = painter;
  const tag = markTag(painter);
  const least = view.scale * 130;
  const power = 10 ** Math.floor(Math.log10(least));
  const step = Math.max(1, power * ([1, 2, 5].find((it) => it * power >= least) ?? 10));
  for (let nth = Math.ceil(view.start / step); nth * step < view.start + view.span; nth++) {
    const x = Math.round(view.x(nth * step));
    pen.fillStyle = colours.line;
    pen.fillRect(x, MAP_HEIGHT + 6, 1, view.height);
    const label = moment(nth * step, step, view.start + view.span);
    const right = x + 5 + pen.measureText(label).width;
    const isCovered = tag && right > tag.x && x < tag.x + tag.width;
    if (right < GUTTER + view.width && !isCovered)
      painter.write(label, x + 5, MAP_HEIGHT + 4, 125, colours.muted);
  }
  painter.write(`${duration(view.span)} in view`, 14, MAP_HEIGHT + 4, GUTTER - 20, colours.muted);
}

/**
 * The value of a series at a moment. Undefined where it has none.
 * @type {(row: Row, time: number) => number | undefined}
 */
function valueAt(row, time) {
  const next = firstFrom(row.starts, time + 0.5, 0);
  const at = row.number(0) === MEAN ? next : next - 1;
  const value = row.packed.values[at];
  return next === 0 || at === row.length || value === null ? undefined : (value ?? 0);
}

/**
 * Each column is as high as the highest value in it, and is blank if it has none. Memory that comes
 * near the GPU's capacity is drawn against that.
 * @type {(painter: Painter, row: Row, y: number) => void}
 */
function paintSeries(painter, row, y) {
  const { pen, view, colours } = painter;
  const { highest, capacity, unit } = row.track;
  const top = (capacity && highest * 2 > capacity ? Math.max(capacity, highest) : highest) || 1;
  const heights = new Float32Array(view.width).fill(-1);
  const { values, highs } = row.packed;
  row.sweep(view.start, view.scale, view.width, (x, first, end) => {
    for (let at = first; at < end; at++)
      heights[x] = Math.max(heights[x], highs[at] || (values[at] ?? 0));
  });
  const last = Math.min(view.width, view.x(view.trace.groups.get(row.process)?.end ?? 0) - GUTTER);
  const [known, outline] = [new Path2D(), new Path2D()];
  const bottom = y + SERIES_HEIGHT - 2;
  /** @type {(path: Path2D, x: number, share: number) => void} */
  const addColumn = (path, x, share) => {
    const level = bottom - share * (SERIES_HEIGHT - 3);
    path.lineTo(GUTTER + x, level);
    path.lineTo(GUTTER + x + 1, level);
  };
  for (const path of [known, outline]) addColumn(path, -1, 0);
  for (let x = 0; x < last; x++) {
    const value = valueAt(row, view.start + x * view.scale);
    addColumn(known, x, Number(value !== undefined || heights[x] >= 0));
    addColumn(outline, x, Math.max(heights[x], value ?? 0, 0) / top);
  }
  for (const path of [known, outline]) addColumn(path, Math.max(Math.ceil(last), 0), 0);
  pen.fillStyle = colours.wash;
  pen.fill(known);
  [pen.fillStyle, pen.globalAlpha] = [colours.accent, 0.35];
  pen.fill(outline);
  pen.globalAlpha = 1;
  const scale = `up to ${quantity(highest, unit)}${capacity ? ` of ${byteSize(capacity)}` : ""}`;
  painter.write(scale, GUTTER + 4, y + 3, 200, colours.muted);
}

/**
 * The mark's edges, and the tag on the ruler that has its length. Null unless it is in view.
 * @param {Painter} painter
 */
function markTag({ pen, view, timeline: { mark } }) {
  if (!mark) return null;
  const [left, right] = mark.map((time) => Math.max(-10, Math.min(view.x(time), 2e4)));
  if (right < GUTTER || left > GUTTER + view.width) return null;
  const label = duration(mark[1] - mark[0]);
  const width = pen.measureText(label).width + 14;
  const middle = (Math.max(left, GUTTER) + Math.min(right, GUTTER + view.width)) / 2;
  const x = Math.max(GUTTER, Math.min(middle - width / 2, GUTTER + view.width - width));
  return { left, right, label, x, width };
}

/** @param {Painter} painter */
function paintMark(painter) {
  const { pen, view, colours } = painter;
  const tag = markTag(painter);
  if (!tag) return;
  const { left, right, label, x, width } = tag;
  [pen.fillStyle, pen.globalAlpha] = [colours.accent, 0.09];
  pen.fillRect(left, MAP_HEIGHT + 4, right - left, view.height);
  pen.globalAlpha = 1;
  [left, right - 1].forEach((x) => pen.fillRect(x, MAP_HEIGHT + 4, 1, view.height));
  pen.fillRect(left, HEAD - 3, right - left, 2);
  pen.beginPath();
  pen.roundRect(x, MAP_HEIGHT + 4, width, 18, 4);
  pen.fill();
  pen.fillStyle = colours.card;
  pen.fillText(label, x + 7, MAP_HEIGHT + 13.5);
}

/**
 * One arrow joins a call and its work, however many kernels a graph has.
 * @param {Painter} painter
 * @param {Line[]} visible
 */
function paintSelection({ pen, view, colours, timeline: { selection } }, visible) {
  const { slice, linked, partner } = selection;
  if (!slice) return;
  const onCanvas = (/** @type {number} */ time) => Math.max(-1e4, Math.min(view.x(time), 2e4));
  /** Draws a box around a slice, and gives the middle of its left side. */
  const outline = (/** @type {Slice} */ slice) => {
    const line = view.lineOf(slice);
    if (!line) return null;
    const [x, y] = [onCanvas(slice.start), view.y(line)];
    const width = Math.max(onCanvas(endOf(slice)) - x, 1);
    const isClear = view.isFixed(line) || y >= view.fixedHeight - 4;
    if (visible.includes(line) && isClear) pen.strokeRect(x, y, width, ROW_HEIGHT - 1);
    return { x, y: y + ROW_HEIGHT / 2 };
  };
  [pen.strokeStyle, pen.fillStyle, pen.lineWidth] = [colours.ink, colours.ink, 2];
  const own = outline(slice);
  pen.lineWidth = 1.25;
  for (const some of Map.groupBy(linked, (it) => `${it.level} ${it.track}`).values()) {
    const whole = { ...some[0], nanos: endOf(some[some.length - 1]) - some[0].start };
    (linked.length > MOST_OUTLINES ? [whole] : some).forEach(outline);
  }
  const other = partner && outline(partner);
  if (!own || !other) return;
  const [call, work] = selection.track?.is_thread ? [own, other] : [other, own];
  const bend = `C${call.x} ${work.y} ${work.x - 24} ${work.y} ${work.x - 2} ${work.y}`;
  pen.stroke(new Path2D(`M${call.x} ${call.y}${bend}`));
  pen.fill(new Path2D(`M${work.x} ${work.y}l-7 -4v8z`));
}
