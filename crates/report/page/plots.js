// The heat map of ranks and the roofline. The Rust side draws them, and this makes them respond.

/**
 * @param {Sections} sections
 * @param {Timeline} timeline
 */
function rankSection({ heat, overview }, timeline) {
  const { ranks, labels, gpus } = overview;
  if (!heat) {
    const remedy = "Give the traces of all ranks to compare them.";
    return [absence(gpus.count ? `Only one process used a GPU. ${remedy}` : NO_WORK)];
  }
  /** @type {Column<RankTime>[]} */
  const columns = [
    {
      title: "Rank",
      value: (rank) => rank.process,
      show: ({ process, host }) => {
        return el("span", { class: "name" }, labels[process], el("small", {}, ` ${host ?? ""}`));
      },
      style: "subject",
    },
    figures("Compute", duration, (rank) => rank.compute_ns),
  ];
  /** @type {Column<RankTime>[]} */
  const ofCollectives = [
    figures("Collectives", grouped, (rank) => rank.collective_count || null),
    figures("Transfer", duration, (rank) => rank.transfer_ns),
    figures("Waiting", duration, (rank) => rank.wait_ns),
    figures("Came last", grouped, (rank) => rank.last_count),
    figures("Delayed others", duration, (rank) => rank.delay_ns),
  ];
  const isMatched = ranks.rows.some((rank) => rank.collective_count > 0);
  if (isMatched) columns.push(...ofCollectives);
  const sortedBy = ranks.rows.some((rank) => rank.delay_ns) ? 6 : 1;
  const explain = (/** @type {RankTime} */ { process }) => {
    if (!timeline.has(process)) return [note("It is not in the timeline.")];
    const show = () => timeline.present(() => timeline.scrollTo(process));
    return [el("div", {}, button({}, show, "Show in the timeline"))];
  };
  const table = new Table({ noun: "rank", listed: ranks, columns, sortedBy, explain });
  const isShared = heat.rows.some(([first, last]) => first !== last);
  return [
    heatMap(heat, labels, timeline),
    isShared && note("There are too many ranks for a row each, so neighbours are averaged."),
    ranks.count > 0 && table.element,
    ranks.count > 0 && !isMatched && note("No collectives were matched, so waiting is unknown."),
  ];
}

/**
 * @param {Heat} heat
 * @param {string[]} labels
 * @param {Timeline} timeline
 */
function heatMap({ layers, rows, start, column_nanos }, labels, timeline) {
  const [holder, scale] = [el("div", { class: "heat" }), el("i", {})];
  const choose = (/** @type {number} */ chosen) => {
    fill(holder, drawing(layers[chosen].svg));
    choices.forEach((choice, at) => (choice.ariaPressed = String(at === chosen)));
    scale.className = `scale ${SHARES[chosen][0]}`;
  };
  const choices = layers.map((_, at) => button({}, () => choose(at), SHARES[at][1]));
  choose(0);

  const cellAt = (/** @type {MouseEvent} */ event) => {
    const toPlot = holder.querySelector("svg")?.getScreenCTM()?.inverse();
    const { x, y } = new DOMPoint(event.clientX, event.clientY).matrixTransform(toPlot);
    const [[left, top, right, bottom], columns] = [layers[0].area, layers[0].percents[0].length];
    const row = Math.floor(((y - top) / (bottom - top)) * rows.length);
    const column = Math.floor(((x - left) / (right - left)) * columns);
    return layers[0].percents[row]?.[column] === undefined ? null : { row, column };
  };
  addTip(holder, (event) => {
    const cell = cellAt(event);
    if (!cell) return [];
    const who = [...new Set(rows[cell.row])].map((process) => labels[process]).join(" to ");
    const [compute, comms] = layers.map((layer) => layer.percents[cell.row][cell.column]);
    const when = duration(cell.column * column_nanos);
    const absent = !timeline.has(rows[cell.row][0]) && ". It is not in the timeline.";
    return [el("b", {}, `${who}, after ${when}`), `${compute}% compute, ${comms}% comms`, absent];
  });
  holder.addEventListener("click", (event) => {
    const cell = cellAt(event);
    if (!cell || !timeline.has(rows[cell.row][0])) return;
    const from = timeline.fromPageClock(start) + cell.column * column_nanos;
    timeline.showProcess(rows[cell.row][0], from, from + column_nanos);
  });
  const axes = el("span", {}, "Ranks, against the time since the first GPU work");
  const meaning = el("span", {}, "Idle", scale, "Busy");
  return card(el("div", { class: "bar" }, ...choices, axes, meaning), holder);
}

/** @param {Sections} sections */
function rooflineSection({ roofline, names }) {
  const remedy = "`wavetap record --pmc overview` collects what a roofline needs.";
  if (!roofline) return [absence(`The trace has no hardware counters. ${remedy}`)];
  if (!roofline.count) return [absence(`The trace's counters are of other things. ${remedy}`)];
  const share = (/** @type {number} */ value) => percent(value / 100);
  /** @type {Column<Counted>[]} */
  const columns = [
    nameColumn("Kernel", names),
    { title: "Bound by", value: (row) => row.bound, show: (row) => row.bound ?? "–" },
    { title: "Busiest unit", value: (row) => row.unit, show: (row) => row.unit ?? "–" },
    figures("Total", duration, (row) => row.total),
    figures("Arithmetic", (value) => meter(value / 100), (row) => row.compute),
    figures("Memory", (value) => meter(value / 100), (row) => row.memory),
    figures("Bandwidth", (rate) => `${threeDigits(rate / 1e9)} GB/s`, (row) => row.bandwidth),
    figures("Occupancy", share, (row) => row.occupancy),
    figures("L2 hits", share, (row) => row.cache_hits),
  ];
  const explain = (/** @type {Counted} */ row) => [wholeName(names.texts[row.name])];
  const table = new Table({ noun: "kernel", listed: roofline, columns, sortedBy: 2, explain });
  const unplaced = roofline.rows.filter((row) => row.point === null).length;
  const reason =
    `The plot lacks ${counted(unplaced, "kernel")} whose share of one of the peaks is unknown. ` +
    `${remedy} For a GPU whose memory wavetap does not know, give \`--peak-bandwidth\`.`;
  const plot = roofline.svg && rooflinePlot(roofline.svg, roofline.rows, names);
  return [plot, table.element, unplaced > 0 && note(reason)];
}

/**
 * @param {string} svg
 * @param {Counted[]} rows
 * @param {Names} names
 */
function rooflinePlot(svg, rows, names) {
  const plot = drawing(svg);
  const circles = [...plot.querySelectorAll("circle")];
  addTip(plot, (event) => {
    const row = rows.find(({ point }) => point !== null && circles[point] === event.target);
    if (!row) return [];
    const [compute, memory] = [row.compute, row.memory].map((it) => percent(Number(it) / 100));
    return [el("b", {}, nameLabel(names, row.name)), `${compute} arithmetic, ${memory} memory`];
  });
  const key = legend([
    ["var(--copy)", "Bound by memory"],
    ["var(--compute)", "Bound by compute"],
    ["var(--communication)", "Bound by latency"],
  ]);
  return card(el("div", { class: "bar" }, key, el("span", {}, "Larger dots took more time")), plot);
}
