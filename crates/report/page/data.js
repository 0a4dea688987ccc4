// What the Rust side writes. Durations are nanoseconds, and so are moments, from the trace's start.
// A `name` that is a number is a position in the dictionary, and a `process` is one in
// `Outline.labels`.

/**
 * The first of `count` rows.
 * @template T
 * @typedef {{rows: T[], count: number}} Listed
 */

/**
 * A stretch of one process's time. An instance of a fault also has its GPU and its thread.
 * @typedef {{process: number, start: number, nanos: number}} Place
 * @typedef {Place & {device?: ?number, thread?: ?number}} Instance
 */

/**
 * What a dictionary gains after the `known` names, details, frames and sites. A name's family is
 * `step N` for `step 17`. A frame is its parent and its name. A site is its stack's last frame, and
 * the names of its operator, shapes, module, line and phase.
 * @typedef {{known: number[], texts: string[], sorts: Sort[], families: number[],
 *   details: Fact[][], frames: [number, number][], sites: Site[]}} Entries
 * @typedef {[string, string]} Fact
 * @typedef {[number, ?number, ?number, ?number, ?number, ?number]} Site
 * @typedef {"compute" | "communication" | "copy" | "transfer" | "call" | "operator" | "python"
 *   | "range" | "numbered" | "step" | "state" | "stall" | "other"} Sort
 */

/**
 * What is known of a trace before its events are.
 * @typedef {{title: string, command: ?string, warnings: Listed<string>, labels: string[],
 *   endings: {is_clean: boolean, text: string, count: number}[], events: number, end: number,
 *   unobserved: string[], clock_note: ?string}} Outline
 */

/**
 * @typedef {object} Sections
 * @property {Overview} overview
 * @property {Totals} totals
 * @property {?Changes} changes
 * @property {Listed<Operator> & {svg: ?string}} operators
 * @property {SiteTotal[]} idle The host's stacks while a GPU idled, by frame rather than by site.
 * @property {Listed<Memory>} memory
 * @property {?Heat} heat
 * @property {Listed<Counted> & {svg: ?string, has_counters: boolean, has_preset: boolean,
 *   failure: ?string}} roofline
 */

/**
 * @typedef {object} Overview
 * @property {string[]} notes
 * @property {Finding[]} findings
 * @property {Listed<Gpu>} gpus
 * @property {Listed<RankTime>} ranks
 * @property {?number} busy A share of all the GPUs' time.
 * @property {?number} busy_in_loop
 * @property {?Times} kernel_time
 * @property {?number} unattributed
 */

/**
 * @typedef {{count: number, total_ns: number}} Times
 * @typedef {{fault: string, at_stake_ns: number, share: ?number, in_steady_loop: boolean,
 *   title: string, evidence: string, next_step: string, processes: number[],
 *   worst: ?Instance}} Finding
 * @typedef {{process: number, host: ?string, compute_ns: number, collective_count: number,
 *   transfer_ns: ?number, wait_ns: ?number, last_count: ?number, delay_ns: ?number,
 *   mpi_idle_ns: ?number}} RankTime
 */

/**
 * @typedef {{process: number, index: number, name: ?string, span: number,
 *   compute: number, communication: number, copy: number, idle: number, hidden: number,
 *   loop: ?Place, loop_idle: ?number, peak_memory: ?number, capacity: ?number,
 *   throughput: ?{flops_per_second: number, peak_share: ?number}, steps: Steps[],
 *   sensors: ?Sensors, utilisation: ?Utilisation, is_explained: boolean, activities: Doing[], gaps: (Place & {host: Doing})[]}} Gpu
 *   The last two are of the steady loop, if there is one.
 * @typedef {{name: string, source: string, count: number, median: number, steady_mean: ?number,
 *   steady_p95: number, utilisation: ?Utilisation, slowest: (Place & {index: number})[]}} Steps
 * @typedef {{clock_mhz: ?number, full_clock_mhz: ?number, power_watts: ?number,
 *   temperature_celsius: ?number, joules_per_step: ?number,
 *   throttling: ?{duration_ns: number, reason: string}}} Sensors
 * @typedef {{sm_percent: number, tensor_percent: number,
 *   memory_bytes_per_second: number}} Utilisation
 * @typedef {{cause: string, name: ?string, nanos: number}} Doing
 */

/**
 * What ran in a stretch. `merged` counts the events that it had to leave out. A site's total is its
 * number, its time, its count, and the process, start and length of its longest work.
 * @typedef {{kernels: Listed<Timed>, ranges: Listed<Timed>, kernel_time: number,
 *   kernel_count: number, sites: SiteTotal[], merged: number}} Totals
 * @typedef {number[]} SiteTotal
 * @typedef {{name: number, count: number, total: number, nested: number, min: number, max: number,
 *   deviation: number, inclusive: ?number, exclusive: ?number, longest: Place,
 *   utilisation?: ?Utilisation} & Bars} Timed
 * @typedef {{first_bar: number[], bars: number[]}} Bars The edges are powers of two.
 */

/**
 * @typedef {{name: number, shapes: ?string, category: ?string, count: number, total: number,
 *   flops: ?number, bandwidth: ?number, roofline: ?number, point: ?number}} Operator
 * @typedef {{name: number, total: ?number, bound: ?string, unit: ?string, compute: ?number,
 *   memory: ?number, bandwidth: ?number, occupancy: ?number, cache_hits: ?number,
 *   point: ?number}} Counted
 */

/**
 * A plot's `area` is the left, top, right and bottom of what its axes enclose.
 * @typedef {{process: number, index: number, kind: string, capacity: ?number, reserved: ?number,
 *   peak: Place & {bytes: number}, failure: ?(Place & {bytes: number}), is_at_failure: boolean,
 *   holders: ?Record<string, {name: ?string, bytes: number}[]>, levels: [number, number][],
 *   end: number, svg: string, area: number[]}} Memory
 */

/**
 * A row is its first and last process. The layers are percentages of compute and of communication.
 * @typedef {{start: number, column_nanos: number, rows: [number, number][],
 *   layers: number[][][], svg: string, area: number[]}} Heat
 */

/**
 * `faults` are those of the earlier run, and `gone` the titles of those that this one lacks.
 * @typedef {{title: string, warnings: string[], gone: string[], faults: string[],
 *   diff: ?Diff}} Changes
 * @typedef {{step: ?Change, other_steps: (Change & {name: string})[], step_kernel_time: ?Change,
 *   kernel_time: Change, is_gpu_shared: boolean, operators: ChangeTable, kernels: ChangeTable,
 *   ranges: ChangeTable}} Diff
 * @typedef {{verdict: string, before: ?Times, after: ?Times, change_percent: ?number,
 *   noise_percent: ?number}} Change
 * @typedef {Change & {name: number, added: number}} ChangedRow
 * @typedef {Listed<ChangedRow> & {changed: number}} ChangeTable
 */

/**
 * `src/queries/drawing.rs` explains these.
 * @typedef {{groups: PackedGroup[], collectives: Collective[], grain: number,
 *   left_out: number}} Drawing
 * @typedef {{process: number, origin: string, end: number, tracks: PackedTrack[]}} PackedGroup
 * @typedef {{key: string, owner: string, name: string, kind: string, is_thread: boolean,
 *   id: ?number, sharers: ?string, unit: ?string, highest: number, capacity: ?number}} TrackHead
 * @typedef {TrackHead & {rows: PackedRow[]}} PackedTrack
 * @typedef {Record<"gaps" | "lengths" | "names" | "more" | "slack" | "details" | "ids" | "numbers"
 *   | "values" | "highs" | "links" | "sites", number[]>} PackedRow
 */

/**
 * One event, or `count` that are merged. `src/index/slices.rs` explains the rest.
 * @typedef {Place & {track: string, level: number, name: number, count: number, busy: number,
 *   detail: number, id: number, number: number}} Slice
 * @typedef {Place & {device: number, group: string, sequence: ?number, operation: ?string,
 *   bytes: ?number, ranks: ?number}} Collective
 * @typedef {{linked: Slice[], site: number, collective: ?Collective}} Explanation
 */

/**
 * `src/queries/find.rs` explains these.
 * @typedef {{names?: number[], stacks?: number[], lengths?: number[], step?: number}} Filter
 * @typedef {[number, number, string, number]} Position
 * @typedef {Filter & {row?: [number, string, number], from: Position, is_backward: boolean}} Query
 */

/** @typedef {EmbeddedTrace | ServedTrace} Trace */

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
