// The tables of kernels and of ranges.

/**
 * @param {Sections} sections
 * @param {Timeline} timeline
 */
function kernelSection({ kernels, names, overview }, timeline) {
  if (kernels.count === 0) return [absence("The trace has no timed kernels.")];
  const all = overview.kernel_time?.total_ns ?? NaN;
  /** @type {Column<Timed>[]} */
  const columns = [
    nameColumn("Kernel", names),
    figures("Share", meter, (row) => row.total / all),
    figures("Total", duration, (row) => row.total),
  ];
  return timedTable("kernel", kernels, columns, 2, names, timeline);
}

/**
 * @param {Sections} sections
 * @param {Timeline} timeline
 */
function rangeSection({ ranges, names, overview }, timeline) {
  if (ranges.count === 0) {
    const remedy = "Add ROCTx or NVTX ranges, or PyTorch's `record_function`.";
    return [absence(`The trace has no marker ranges. ${remedy}`)];
  }
  /** @type {Column<Timed>[]} */
  const columns = [
    nameColumn("Range", names),
    figures("GPU inclusive", duration, (row) => row.inclusive),
    figures("GPU exclusive", duration, (row) => row.exclusive),
    figures("Host total", duration, (row) => row.total - row.nested),
  ];
  const { kernel_time, unattributed } = overview;
  const outside = unattributed && kernel_time && percent(unattributed / kernel_time.total_ns);
  return [
    ...timedTable("range", ranges, columns, 1, names, timeline),
    note(
      "GPU time is that of the kernels launched in a range. The other times are the host's." +
        (outside ? ` ${outside} of all kernel time was launched in no range.` : ""),
    ),
  ];
}

/**
 * @param {string} noun
 * @param {Listed<Timed>} listed
 * @param {Column<Timed>[]} first The columns that are not common to both tables.
 * @param {number} sortedBy
 * @param {Names} names
 * @param {Timeline} timeline
 */
function timedTable(noun, listed, first, sortedBy, names, timeline) {
  /** @type {Column<Timed>[]} */
  const columns = [
    ...first,
    figures("Count", grouped, (row) => row.count),
    figures("Mean", duration, (row) => row.total / row.count),
    figures("Min", duration, (row) => row.min),
    {
      title: "Spread",
      value: (row) => (row.total ? (row.deviation * row.count) / row.total : null),
      show: (row) => row.sparkline && drawing(row.sparkline),
      style: "spread",
    },
    figures("Max", duration, (row) => row.max),
  ];
  const explain = (/** @type {Timed} */ row) => [
    el(
      "div",
      {},
      wholeName(names.texts[row.name]),
      row.count > 1 && note(`The standard deviation is ${duration(row.deviation)}.`),
      button({}, () => timeline.showName(row.name), "Find in the timeline"),
    ),
    row.histogram && drawing(row.histogram),
  ];
  const searched = (/** @type {Timed} */ row) => names.texts[row.name];
  const table = new Table({ noun, listed, columns, sortedBy, explain, searched });
  const hasOthers = listed.rows.some((row) => searched(row) === "(other names)");
  const reason = "The trace has more names than a page can hold. The rest are `(other names)`.";
  return [table.element, hasOthers && note(reason)];
}
