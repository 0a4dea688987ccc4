// Which stretch of time is shown, and where each row is. Lengths are CSS pixels.

const GUTTER = 190;
const MAP_HEIGHT = 30;
/** The map of the whole trace, and the ruler. */
const HEAD = MAP_HEIGHT + 24;
const ROW_HEIGHT = 20;
/** A track with more levels starts folded to these. */
const FOLDED_LEVELS = 4;

/**
 * A row of slices, or with no row, the heading of a process.
 * @typedef {{y: number, group: Group, row: ?Row, isNewOwner: boolean}} Line
 */

class View {
  /** @param {Row[]} rows */
  constructor(rows) {
    this.rows = rows;
    this.end = Math.max(1, ...rows.map((row) => row.ends[row.length - 1]));
    this.start = 0;
    this.span = this.end;
    this.width = 1;
    this.height = 1;
    this.scroll = 0;
    /** How many levels each track has. */
    this.levels = new Map(rows.map((row) => [row.track, row.level + 1]));
    this.folded = new Set([...this.levels.keys()].filter((track) => this.canFold(track)));
    const hasWork = rows.some((row) => !row.track.is_thread);
    this.hasHeadings = rows.some((row) => row.group !== rows[0].group);
    this.showsThreads = !hasWork || new Set(rows.map((row) => row.group)).size <= 2;
    /** @type {Line[]} */
    this.lines = [];
    /** @type {Map<Row, Line>} */
    this.lineOf = new Map();
    this.fullHeight = 0;
    /** @type {?Slice} */
    this.selected = null;
    /** @type {Slice[]} */
    this.linked = [];
  }

  /** @param {Track} track */
  canFold(track) {
    return (this.levels.get(track) ?? 0) > FOLDED_LEVELS + 2;
  }

  layOut() {
    [this.lines, this.lineOf] = [[], new Map()];
    let y = 0;
    for (const row of this.rows) {
      const { group, track, level } = row;
      if (track.is_thread && !this.showsThreads) continue;
      if (this.folded.has(track) && level >= FOLDED_LEVELS) continue;
      const last = this.lines.at(-1);
      const isNewOwner = last?.group !== group || last.row?.track.owner !== track.owner;
      if (this.hasHeadings && last?.group !== group) {
        this.lines.push({ y: y + 4, group, row: null, isNewOwner });
        y += ROW_HEIGHT + 2;
      }
      y += level > 0 ? 0 : isNewOwner ? 9 : 4;
      const line = { y, group, row, isNewOwner };
      this.lines.push(line);
      this.lineOf.set(row, line);
      y += ROW_HEIGHT;
    }
    this.fullHeight = HEAD + y + 8;
  }

  /** Nanoseconds for each pixel. */
  get scale() {
    return this.span / this.width;
  }

  /** @param {number} time */
  x(time) {
    return GUTTER + (time - this.start) / this.scale;
  }

  /** @param {number} x */
  time(x) {
    return this.start + (x - GUTTER) * this.scale;
  }

  /** @param {Line} line */
  y(line) {
    return HEAD + line.y - this.scroll;
  }

  visibleLines() {
    return this.lines.filter((it) => this.y(it) > HEAD - ROW_HEIGHT && this.y(it) < this.height);
  }

  /** @param {number} y */
  rowAt(y) {
    const line = this.lines.findLast((line) => this.y(line) <= y);
    return y >= HEAD && line && y < this.y(line) + ROW_HEIGHT ? line.row : null;
  }

  /**
   * @param {number} x
   * @param {number} y
   * @returns {?Slice}
   */
  sliceAt(x, y) {
    const row = this.rowAt(y);
    if (!row || x < GUTTER) return null;
    const { at, away } = row.nearest(this.time(x));
    return away <= 3 * this.scale ? { row, at } : null;
  }

  /**
   * @param {number} start
   * @param {number} span
   */
  move(start, span) {
    this.span = this.allowed(span);
    this.start = Math.max(0, Math.min(start, this.end - this.span));
  }

  /** @param {number} span */
  allowed(span) {
    return Math.min(Math.max(span, 100), this.end);
  }

  /**
   * @param {number} factor Above 1 shows more.
   * @param {number} fixed The moment that stays where it is.
   */
  zoom(factor, fixed) {
    const span = this.allowed(this.span * factor);
    this.move(fixed - ((fixed - this.start) * span) / this.span, span);
  }

  /**
   * Shows a stretch, with a share of its length on each side.
   * @param {number} start
   * @param {number} end
   * @param {number} margin
   */
  frame(start, end, margin) {
    const span = this.allowed((end - start) * (1 + 2 * margin));
    this.move((start + end - span) / 2, span);
  }

  /** Shows where most of the GPUs' work is, since starting up may take most of the time. */
  frameWork() {
    const work = this.rows.filter((row) => !row.track.is_thread);
    const count = work.reduce((sum, row) => sum + row.length, 0);
    if (count < 50) return;
    const stride = Math.ceil(count / 10_000);
    const starts = work.flatMap((row) => [...row.starts.filter((_, at) => at % stride === 0)]);
    starts.sort((a, b) => a - b);
    const [early, late] = [0.1, 0.9].map((share) => starts[Math.floor(share * starts.length)]);
    this.frame(early, late, 0.16);
  }
}
