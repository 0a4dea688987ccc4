// What the Rust side writes. Durations are nanoseconds. A `name` that is a number is a position in
// `Names`, and a `process` is one in `Overview.labels`. Moments are text, for `BigInt`.

/**
 * @typedef {object} Sections
 * @property {Overview} overview
 * @property {Names} names
 * @property {Listed<Timed>} kernels
 * @property {Listed<Timed>} ranges
 * @property {Flame} flame
 * @property {?Heat} heat
 * @property {?(Listed<Counted> & {svg: ?string})} roofline
 */

/**
 * The first of `count` rows.
 * @template T
 * @typedef {{rows: T[], count: number}} Listed
 */

/**
 * A name's family is `step N` for `step 17`, and otherwise the name itself.
 * @typedef {{texts: string[], sorts: Sort[], families: number[], overflowed: boolean}} Names
 * @typedef {"compute" | "communication" | "copy" | "call" | "operator" | "python" | "range"
 *   | "numbered"} Sort
 */

/**
 * @typedef {object} Overview
 * @property {string} title
 * @property {?string} command
 * @property {Listed<string>} warnings
 * @property {string[]} notes
 * @property {Finding[]} findings
 * @property {string[]} labels
 * @property {Listed<Gpu>} gpus
 * @property {Listed<RankTime>} ranks
 * @property {?number} busy A share of all the GPUs' time.
 * @property {?{count: number, total_ns: number}} kernel_time
 * @property {?number} unattributed
 */

/**
 * @typedef {{fault: string, at_stake_ns: number, share: ?number, in_steady_loop: boolean,
 *   title: string, evidence: string, next_step: string, processes: number[]}} Finding
 * @typedef {{process: number, host: ?string, compute_ns: number, collective_count: number,
 *   transfer_ns: ?number, wait_ns: ?number, last_count: ?number, delay_ns: ?number}} RankTime
 */

/**
 * @typedef {{process: number, index: number, name: ?string, span: number, compute: number,
 *   communication: number, copy: number, idle: number, hidden: number, loop_idle: ?number,
 *   peak_memory: ?number, steps: ?Steps, is_explained: boolean, activities: Doing[],
 *   gaps: (Stretch & {host: Doing})[]}} Gpu The last two are of the steady loop, if there is one.
 * @typedef {{name: string, source: "ranges" | "optimizer" | "kernels", count: number, median: number,
 *   slowest: (Stretch & {index: number})[]}} Steps
 * @typedef {{cause: string, name: ?string, nanos: number}} Doing
 * @typedef {{start: string, nanos: number}} Stretch On its process's clock.
 */

/**
 * @typedef {{name: number, count: number, total: number, nested: number, min: number, max: number,
 *   deviation: number, inclusive: ?number, exclusive: ?number, sparkline: ?string,
 *   histogram: ?string}} Timed
 * @typedef {{name: number, total: ?number, bound: ?string, unit: ?string, compute: ?number, memory: ?number,
 *   bandwidth: ?number, occupancy: ?number, cache_hits: ?number, point: ?number}} Counted
 */

/**
 * Each frame is followed by those below it.
 * @typedef {Listed<Frame> & {total: number}} Flame
 * @typedef {{depth: number, name: number, total: number, count: number}} Frame
 */

/**
 * A row is its first and last process. The layers are compute and communication, and their `area`
 * is the left, top, right and bottom of the cells.
 * @typedef {{start: string, column_nanos: number, rows: [number, number][],
 *   layers: {svg: string, area: number[], percents: number[][]}[]}} Heat
 */

/**
 * `src/timeline/drawing.rs` explains these.
 * @typedef {{groups: Group[], details: (?Detail)[], grain: ?number, left_out: number,
 *   clock_note: ?string, origin: string}} Drawing
 * @typedef {{process: number, label: string, origin: string, tracks: Track[]}} Group
 * @typedef {{owner: string, name: string, is_thread: boolean, sharers: ?string,
 *   rows: PackedRow[]}} Track
 * @typedef {Record<"gaps" | "lengths" | "names" | "counts" | "ids" | "busy" | "details" | "links",
 *   number[]>} PackedRow
 * @typedef {"unfinished" | {shape: [number[], number[]]} | {bytes: number}} Detail
 */

/**
 * @param {string} id Of an element that holds JSON, gzipped and in base64.
 * @returns {Promise<any>}
 */
function unpack(id) {
  const letters = atob(byId(id).textContent ?? "");
  const bytes = new Uint8Array(letters.length);
  for (let at = 0; at < bytes.length; at++) bytes[at] = letters.charCodeAt(at);
  const unzipped = new Blob([bytes]).stream().pipeThrough(new DecompressionStream("gzip"));
  return new Response(unzipped).json();
}
