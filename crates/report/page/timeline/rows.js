// The timeline's slices. Times are nanoseconds from the first event.

/** @typedef {{row: Row, at: number}} Slice */

/** Slices in order of time, which do not overlap. Each is one event, or several merged. */
class Row {
  /**
   * @param {PackedRow} packed
   * @param {Group} group
   * @param {Track} track
   * @param {number} level
   */
  constructor(packed, group, track, level) {
    this.group = group;
    this.track = track;
    this.level = level;
    const length = (this.length = packed.gaps.length);
    this.names = packed.names;
    this.counts = packed.counts;
    this.ids = packed.ids;
    this.starts = new Float64Array(length);
    this.ends = new Float64Array(length);
    this.details = new Uint16Array(length);
    this.links = new Uint32Array(length);
    /** The time in events before each slice, and before the end. */
    this.busyBefore = new Float64Array(length + 1);
    /** @type {?Uint32Array} During a search, how many matches come before each slice. */
    this.matchesBefore = null;

    let [end, link, singles] = [0, 0, 0];
    for (let at = 0; at < length; at++) {
      this.starts[at] = end + packed.gaps[at];
      this.ends[at] = end = this.starts[at] + packed.lengths[at];
      const isMerged = packed.counts[at] > 1;
      const busy = isMerged ? packed.busy[at - singles] : packed.lengths[at];
      this.busyBefore[at + 1] = this.busyBefore[at] + busy;
      if (isMerged) continue;
      const change = packed.links[singles];
      if (change !== 0) this.links[at] = link += change > 0 ? change - 1 : change;
      this.details[at] = packed.details[singles++];
    }
  }

  /** @param {number} at */
  nanos(at) {
    return this.ends[at] - this.starts[at];
  }

  /** @param {number} at */
  busy(at) {
    return this.busyBefore[at + 1] - this.busyBefore[at];
  }

  /**
   * The slice nearest to a moment, and how far off it is.
   * @param {number} time
   */
  nearest(time) {
    const next = Math.min(firstFrom(this.ends, time, 0), this.length - 1);
    const away = (/** @type {number} */ at) =>
      Math.max(0, this.starts[at] - time, time - this.ends[at]);
    const at = next > 0 && away(next - 1) < away(next) ? next - 1 : next;
    return { at, away: away(at) };
  }

  /**
   * Visits each of `count` equal stretches of time that has slices in it. The work depends on
   * `count`, and hardly on the number of slices.
   * @param {number} start
   * @param {number} step
   * @param {number} count
   * @param {(column: number, first: number, end: number, share: number) => void} visit
   */
  sweep(start, step, count, visit) {
    let [first, end] = [0, 0];
    for (let column = 0; column < count; column++) {
      const left = start + column * step;
      first = firstFrom(this.ends, left, first);
      if (first === this.length) return;
      end = firstFrom(this.starts, left + step, Math.max(first, end));
      if (end === first) continue;
      const outside =
        this.busyIn(first, left - this.starts[first]) +
        this.busyIn(end - 1, this.ends[end - 1] - left - step);
      visit(column, first, end, (this.busyBefore[end] - this.busyBefore[first] - outside) / step);
    }
  }

  /**
   * The events in a merged slice are taken to be evenly spread.
   * @param {number} at
   * @param {number} nanos A part of the slice.
   */
  busyIn(at, nanos) {
    return nanos > 0 ? (this.busy(at) * nanos) / this.nanos(at) : 0;
  }

  /**
   * Gives the number of matches.
   * @param {?boolean[]} isWanted For each name, or null to end the search.
   */
  search(isWanted) {
    this.matchesBefore = null;
    if (!isWanted) return 0;
    const before = (this.matchesBefore = new Uint32Array(this.length + 1));
    this.names.forEach((name, at) => (before[at + 1] = before[at] + Number(isWanted[name])));
    return before[this.length];
  }

  /**
   * The first match from `at` on, or with a `direction` of -1, the last before it. Else -1.
   * @param {number} at
   * @param {number} direction
   */
  match(at, direction) {
    const before = this.matchesBefore;
    if (!before) return -1;
    const found = firstFrom(before, before[at] + Number(direction > 0), 0) - 1;
    return found < this.length ? found : -1;
  }
}

/**
 * The first position from `low` on whose value is `least` or more. It is usually near.
 * @param {Float64Array | Uint32Array} sorted
 * @param {number} least
 * @param {number} low
 */
function firstFrom(sorted, least, low) {
  let high = low;
  for (let stride = 1; high < sorted.length && sorted[high] < least; stride *= 2) {
    low = high + 1;
    high = Math.min(high + stride, sorted.length);
  }
  while (low < high) {
    const middle = (low + high) >>> 1;
    if (sorted[middle] < least) low = middle + 1;
    else high = middle;
  }
  return low;
}

/** @param {Group[]} groups They are left without their packed rows, to free the memory. */
function unpackRows(groups) {
  return groups.flatMap((group) =>
    group.tracks.flatMap((track) =>
      track.rows.splice(0).map((packed, level) => new Row(packed, group, track, level)),
    ),
  );
}

/**
 * A call's work, or the call of a piece of work.
 * @param {Row[]} rows
 * @param {Slice} slice
 * @returns {Slice[]}
 */
function linkedTo(rows, { row: own, at }) {
  const [link, found] = [own.links[at], /** @type {Slice[]} */ ([])];
  for (const row of link ? rows : []) {
    if (row.group !== own.group || row.track.is_thread === own.track.is_thread) continue;
    for (let at = -1; (at = row.links.indexOf(link, at + 1)) >= 0; ) found.push({ row, at });
  }
  return found.sort((a, b) => a.row.starts[a.at] - b.row.starts[b.at]);
}

/**
 * The match that follows a slice in time, or precedes it. Of those that start together, the upper
 * comes first.
 * @param {Row[]} rows
 * @param {number} time When the slice starts.
 * @param {?Slice} from Null to go by the time alone.
 * @param {number} direction
 */
function nextMatch(rows, time, from, direction) {
  const own = from ? rows.indexOf(from.row) : -1;
  /** @type {?Slice} */
  let best = null;
  for (const [nth, row] of rows.entries()) {
    const edge = firstFrom(row.starts, nth < own ? time + 0.5 : time, 0);
    const at = row.match(row === from?.row ? from.at + Number(direction > 0) : edge, direction);
    if (at < 0) continue;
    const isSooner = best && row.starts[at] < best.row.starts[best.at];
    if (!best || isSooner === direction > 0) best = { row, at };
  }
  return best;
}
