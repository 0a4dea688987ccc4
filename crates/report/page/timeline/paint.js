// Draws the timeline. A row is worked out one column of pixels at a time, so a frame costs about
// the same however many events it shows.

const SLICE_INK = "#10151f";
/** Slices that are this wide get an edge, and those that are wider still, a label. */
const EDGED = 4;
const LABELLED = 26;
const MOST_ARROWS = 200;

/** @param {HTMLCanvasElement} canvas */
function contextOf(canvas) {
  return /** @type {CanvasRenderingContext2D} */ (canvas.getContext("2d"));
}

/** The style sheet's colours, in the present theme. */
function themeColours() {
  const probe = document.body.appendChild(el("i", {}));
  const read = (/** @type {string} */ name) => {
    probe.style.color = `var(--${name})`;
    return getComputedStyle(probe).color;
  };
  const [ink, muted, line, wash, card] = ["ink", "muted", "line", "wash", "card"].map(read);
  const accent = read("compute");
  probe.remove();
  return { ink, muted, line, wash, card, accent };
}

function hatching() {
  const tile = contextOf(el("canvas", { width: "6", height: "6" }));
  tile.strokeStyle = `${SLICE_INK}30`;
  tile.stroke(new Path2D("M-1 7L7 -1"));
  return /** @type {CanvasPattern} */ (tile.createPattern(tile.canvas, "repeat"));
}

class Painter {
  /**
   * @param {HTMLCanvasElement} canvas
   * @param {View} view
   * @param {Names} names
   */
  constructor(canvas, view, names) {
    this.view = view;
    this.names = names;
    this.pen = contextOf(canvas);
    /** One line of pixels for each row, which is then stretched to its height. */
    this.strips = contextOf(el("canvas", {}));
    this.colours = themeColours();
    this.hatching = hatching();
    this.font = `12px ${getComputedStyle(document.body).fontFamily}`;
    /** Each name's shade as a pixel with no alpha, or 0 until it is first needed. */
    this.shades = new Uint32Array(names.texts.length);
    /** @type {string[]} */
    this.labels = [];
    /** How busy the GPUs are, at each pixel of the map. */
    this.load = new Float32Array(0);
  }

  paint() {
    const { pen, view } = this;
    pen.setTransform(devicePixelRatio, 0, 0, devicePixelRatio, 0, 0);
    pen.clearRect(0, 0, GUTTER + view.width + 1, view.height);
    [pen.font, pen.textBaseline] = [this.font, "middle"];
    this.map();
    this.ruler();
    const lines = view.visibleLines();
    this.within(0, HEAD, GUTTER + view.width, view.height, () => {
      lines.forEach((line) => this.heading(line));
    });
    this.within(GUTTER, HEAD, view.width, view.height, () => {
      this.slices(lines);
      lines.forEach((line) => line.row && this.wideSlices(line.row, view.y(line)));
      this.selection();
    });
  }

  /** @type {(x: number, y: number, width: number, height: number, draw: () => void) => void} */
  within(x, y, width, height, draw) {
    this.pen.save();
    this.pen.beginPath();
    this.pen.rect(x, y, width, height);
    this.pen.clip();
    draw();
    this.pen.restore();
  }

  /** @type {(text: string, x: number, y: number, room: number, colour: string) => void} */
  write(text, x, y, room, colour) {
    let shown = text.slice(0, room / 4);
    const width = this.pen.measureText(shown).width;
    if (width > room || shown !== text) {
      shown = `${shown.slice(0, Math.max(1, shown.length * Math.min(1, room / width) - 2))}…`;
    }
    this.pen.fillStyle = colour;
    this.pen.fillText(shown, x, y + ROW_HEIGHT / 2, room);
  }

  map() {
    const { pen, view, colours } = this;
    if (this.load.length !== view.width) {
      const load = (this.load = new Float32Array(view.width));
      const rows = view.rows.filter((row) => !row.track.is_thread);
      const gpus = new Set(rows.map((row) => `${row.group.process} ${row.track.owner}`)).size;
      for (const row of rows) {
        row.sweep(0, view.end / view.width, view.width, (x, _, __, it) => (load[x] += it / gpus));
      }
    }
    pen.fillStyle = colours.accent;
    const [left, width] = [view.start, view.span].map((time) => (time / view.end) * view.width);
    this.load.forEach((share, x) => {
      const height = Math.ceil(Math.min(share, 1) * (MAP_HEIGHT - 8));
      pen.globalAlpha = x >= left - 1 && x <= left + width ? 0.85 : 0.3;
      pen.fillRect(GUTTER + x, MAP_HEIGHT - 1 - height, 1, height);
    });
    pen.globalAlpha = 0.1;
    pen.fillRect(GUTTER + left, 3, width, MAP_HEIGHT - 4);
    [pen.globalAlpha, pen.strokeStyle] = [1, colours.accent];
    pen.strokeRect(GUTTER + Math.floor(left) + 0.5, 3.5, Math.max(width - 1, 1), MAP_HEIGHT - 4);
    this.write("GPU load, whole trace", 14, 7, GUTTER - 20, colours.muted);
  }

  ruler() {
    const { pen, view, colours } = this;
    const least = view.scale * 130;
    const power = 10 ** Math.floor(Math.log10(least));
    const step = Math.max(1, power * ([1, 2, 5].find((it) => it * power >= least) ?? 10));
    for (let nth = Math.ceil(view.start / step); nth * step < view.start + view.span; nth++) {
      const x = Math.round(view.x(nth * step));
      pen.fillStyle = colours.line;
      pen.fillRect(x, MAP_HEIGHT + 6, 1, view.height);
      const label = moment(nth * step, step, view.start + view.span);
      const fits = x + 5 + pen.measureText(label).width < GUTTER + view.width;
      if (fits) this.write(label, x + 5, MAP_HEIGHT + 4, 125, colours.muted);
    }
    this.write(`${duration(view.span)} in view`, 14, MAP_HEIGHT + 4, GUTTER - 20, colours.muted);
  }

  /** @param {Line} line */
  heading(line) {
    const { pen, view, colours } = this;
    const [{ row, group, isNewOwner }, y] = [line, view.y(line)];
    if (isNewOwner && (!row || !view.hasHeadings)) {
      pen.fillStyle = row ? colours.line : colours.wash;
      pen.fillRect(0, y - (row ? 5 : 0), GUTTER + view.width, row ? 1 : ROW_HEIGHT);
    }
    if (!row) return this.write(group.label, 14, y, view.width, colours.ink);
    pen.textAlign = "right";
    if (row.level === 1 && view.canFold(row.track)) {
      const mark = view.folded.has(row.track) ? "▸" : "▾";
      this.write(`${mark} ${view.levels.get(row.track)} levels`, GUTTER - 8, y, 90, colours.accent);
    }
    if (row.level === 0) this.write(row.track.name, GUTTER - 8, y, 110, colours.muted);
    pen.textAlign = "left";
    const room = GUTTER - 28 - Math.min(110, pen.measureText(row.track.name).width);
    if (isNewOwner) this.write(row.track.owner, 14, y, room, colours.ink);
  }

  /** @param {Line[]} lines */
  slices(lines) {
    const { pen, strips, view } = this;
    const columns = Math.ceil(view.width * devicePixelRatio);
    const image = new ImageData(columns, lines.length + 1);
    const pixels = new Uint32Array(image.data.buffer);
    const step = view.span / columns;
    // Columns that keep their edges while the view pans do not flicker.
    const start = Math.round(view.start / step) * step;
    lines.forEach(({ row }, nth) => {
      row?.sweep(start, step, columns, (column, first, end, share) => {
        pixels[nth * columns + column] = this.pixel(row, first, end, share);
      });
    });
    if (strips.canvas.width !== columns || strips.canvas.height < image.height) {
      [strips.canvas.width, strips.canvas.height] = [columns, image.height];
    }
    strips.putImageData(image, 0, 0);
    pen.imageSmoothingEnabled = false;
    lines.forEach((line, nth) => {
      const y = view.y(line);
      pen.drawImage(strips.canvas, 0, nth, columns, 1, GUTTER, y, view.width, ROW_HEIGHT - 1);
    });
  }

  /**
   * The shade of a long slice among some, the stronger the more of the column they fill.
   * @type {(row: Row, first: number, end: number, share: number) => number}
   */
  pixel(row, first, end, share) {
    let [chosen, alpha] = [first, Math.round(165 + 90 * Math.min(share, 1))];
    for (let at = first + 1; at < end; at += 1 + ((end - first) >> 3)) {
      if (row.nanos(at) > row.nanos(chosen)) chosen = at;
    }
    if (row.matchesBefore) {
      const hasMatch = row.matchesBefore[end] > row.matchesBefore[first];
      if (hasMatch && end > first + 1) chosen = row.match(first, 1);
      alpha = hasMatch ? 255 : 36;
    }
    const name = row.names[chosen];
    if (this.shades[name] === 0) {
      const rgb = parseInt(shadeOf(this.names, name).slice(1), 16);
      this.shades[name] = (rgb >> 16) | (rgb & 0xff00) | ((rgb & 0xff) << 16);
    }
    return this.shades[name] | (alpha << 24);
  }

  /**
   * @param {Row} row
   * @param {number} y
   */
  wideSlices(row, y) {
    const { pen, view } = this;
    let last = -1;
    row.sweep(view.start, view.scale * EDGED, view.width / EDGED + 1, (_, at) => {
      if (at === last || row.nanos(at) < view.scale * EDGED) return;
      last = at;
      const left = Math.max(view.x(row.starts[at]), GUTTER - 1);
      const width = Math.min(view.x(row.ends[at]), GUTTER + view.width) - left;
      const [name, count] = [row.names[at], row.counts[at]];
      pen.fillStyle = this.colours.card;
      pen.fillRect(Math.round(left) - 0.5, y, 1, ROW_HEIGHT - 1);
      if (count > 1) {
        pen.fillStyle = this.hatching;
        pen.fillRect(left, y, width, ROW_HEIGHT - 1);
      }
      const isDimmed = row.matchesBefore && row.matchesBefore[at] === row.matchesBefore[at + 1];
      if (width < LABELLED * (count > 1 ? 2 : 1) || isDimmed) return;
      this.labels[name] ??= shortName(this.names, name).join("");
      const text = count > 1 ? counted(count, "event") : this.labels[name];
      this.write(text, left + 4, y, width - 7, SLICE_INK);
    });
  }

  selection() {
    const { pen, view } = this;
    /** Draws a box around a slice, and gives the middle of its left side. */
    const outline = (/** @type {Slice} */ { row, at }) => {
      const line = view.lineOf.get(row);
      if (!line) return null;
      const onCanvas = (/** @type {number} */ time) => Math.max(-1e4, Math.min(view.x(time), 2e4));
      const [x, y] = [onCanvas(row.starts[at]), view.y(line)];
      pen.strokeRect(x, y, Math.max(onCanvas(row.ends[at]) - x, 1), ROW_HEIGHT - 1);
      return { x, y: y + ROW_HEIGHT / 2 };
    };
    [pen.strokeStyle, pen.fillStyle, pen.lineWidth] = [this.colours.ink, this.colours.ink, 2];
    const own = view.selected && outline(view.selected);
    pen.lineWidth = 1.25;
    for (const other of view.linked.slice(0, MOST_ARROWS).map(outline)) {
      if (!own || !other) continue;
      const [call, work] = view.selected?.row.track.is_thread ? [own, other] : [other, own];
      const bend = `C${call.x} ${work.y} ${work.x - 24} ${work.y} ${work.x - 2} ${work.y}`;
      pen.stroke(new Path2D(`M${call.x} ${call.y}${bend}`));
      pen.fill(new Path2D(`M${work.x} ${work.y}l-7 -4v8z`));
    }
  }
}
