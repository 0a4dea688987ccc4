// What changed since an earlier run. The rest of the page is of the later one.

/** @type {Record<string, string>} */
const VERDICTS = {
  slower: "Slower",
  faster: "Faster",
  within_noise: "Within noise",
  added: "Added",
  removed: "Removed",
};

/** @type {(changes: Changes, timeline: Timeline) => Child[]} */
function changesSection({ title, warnings, gone, diff }, timeline) {
  const lacks = warnings.map((text) => el("p", { class: "warning" }, `${title}: ${text}`));
  if (!diff)
    return [...lacks, absence("One of the runs has no timed kernels, so they can't be compared.")];
  const mean = (/** @type {Times} */ times) => times.total_ns / times.count;
  const tiles = [
    diff.step && changeTile("Step time", diff.step, mean),
    ...diff.other_steps.map((it) => changeTile(`Step time of ${it.name}`, it, mean)),
    diff.step_kernel_time && changeTile("Kernel time in a step", diff.step_kernel_time, mean),
    changeTile("All kernel time", diff.kernel_time, (times) => times.total_ns),
  ];
  const tables = /** @type {const} */ (["operators", "kernels", "ranges"]).filter(
    (it) => diff[it].count > 0,
  );
  const labels = tables.map(
    (it) =>
      `${capitalised(it)}: ${grouped(diff[it].changed)} of ${grouped(diff[it].count)} changed`,
  );
  const holder = el("div", {});
  const buttons = choices(labels, address.numbers("changes")[0] ?? 0, (chosen) => {
    address.set({ changes: chosen || null });
    fill(holder, changeTable(tables[chosen], diff[tables[chosen]], timeline));
  });
  return [
    el(
      "p",
      { class: "note" },
      "From ",
      el("b", {}, title),
      " to ",
      el("b", {}, timeline.trace.outline.title),
      ". The rest of the page is of the later run.",
    ),
    ...lacks,
    el("div", { class: "tiles" }, ...tiles),
    !diff.step &&
      note("Step time is not compared. Put a range named `step` around each, in both runs."),
    diff.is_gpu_shared &&
      note("Processes share a GPU, so a kernel has changed only if its quickest run has."),
    ...gone.map((text) => el("p", { class: "card healthy" }, "No longer found: ", ...prose(text))),
    el("div", { class: "tabs" }, ...buttons),
    holder,
  ];
}

/** @param {Change} change */
function changeLabel({ verdict, change_percent }) {
  const sign = Number(change_percent) < 0 ? "−" : "+";
  const text =
    change_percent === null ? VERDICTS[verdict] : sign + percent(Math.abs(change_percent) / 100);
  return el("span", { class: verdict }, text);
}

/** @type {(title: string, change: Change, nanos: (times: Times) => number) => Child} */
function changeTile(title, change, nanos) {
  const sides = [change.before, change.after].map((it) => (it ? duration(nanos(it)) : "–"));
  const noise =
    change.noise_percent !== null && `, with noise of ±${percent(change.noise_percent / 100)}`;
  const figure = el("strong", {}, changeLabel(change));
  const verdict = el("small", {}, VERDICTS[change.verdict], noise);
  return card(
    el("h4", { class: "name" }, title),
    figure,
    el("span", {}, sides.join(" → ")),
    verdict,
  );
}

/** @type {(id: string, listed: ChangeTable, timeline: Timeline) => Child} */
function changeTable(id, listed, timeline) {
  const noun = id.slice(0, -1);
  const mean = (/** @type {?Times} */ times) => times && times.total_ns / times.count;
  const widest = Math.max(...listed.rows.map((row) => Math.abs(row.added)), 1);
  const effect = (/** @type {ChangedRow} */ { added, verdict }) => {
    const bar = el("i", { style: `width: ${percent(Math.abs(added) / widest)}` });
    const kind = verdict === "within_noise" ? verdict : added < 0 ? "faster" : "slower";
    return el("span", { class: `meter ${kind}` }, signedDuration(added), el("span", {}, bar));
  };
  const counts = (/** @type {ChangedRow} */ { before, after }) =>
    [...new Set([before, after].map((it) => grouped(it?.count ?? 0)))].join(" → ");
  /** @type {Column<ChangedRow>[]} */
  const columns = [
    nameColumn(capitalised(noun)),
    { title: "Effect on the total", value: (row) => Math.abs(row.added), show: effect },
    figures("Mean before", duration, (row) => mean(row.before)),
    figures("Mean after", duration, (row) => mean(row.after)),
    { title: "Change", value: (row) => row.change_percent, show: changeLabel },
    figures(
      "Noise",
      (it) => `±${percent(it / 100)}`,
      (row) => row.noise_percent,
    ),
    { title: "Count", value: (row) => row.after?.count ?? 0, show: counts },
    linkColumn((row) => {
      // A range goes by its path here, and an operator by its name and its shapes.
      const text = dictionary.texts[row.name];
      const own =
        id === "ranges"
          ? text.split(" > ").at(-1)
          : id === "operators"
            ? text.split(/ \[| \d+ tensors/)[0]
            : text;
      const name = row.after ? dictionary.texts.indexOf(own ?? "") : -1;
      return name < 0 ? null : () => timeline.links.showName(name);
    }),
  ];
  const table = new Table({
    id: `changed-${id}`,
    noun,
    listed,
    columns,
    sortedBy: 1,
    key: (row) => row.name,
    explain: (row) => [wholeName(dictionary.texts[row.name])],
    has: (row, wanted) => nameHas(row.name, wanted),
  });
  return table.element;
}
