// The top of the page: what the trace is, the findings, and where each GPU's time went.

const NO_WORK = "The trace has no timed GPU work.";

/** @type {["compute" | "communication" | "copy" | "idle", string][]} */
const SHARES = [
  ["compute", "Compute"],
  ["communication", "Comms"],
  ["copy", "Copies"],
  ["idle", "Idle"],
];

/** @type {Record<string, string>} */
const STEP_SOURCES = {
  ranges: "Ranges named",
  optimizer: "Each ended by",
  kernels: "Inferred from repeats of",
};

/** @type {Record<string, string>} */
const CAUSES = {
  host_code: "In its own code",
  launch: "Launching",
  copy: "Copying",
  synchronization: "Waiting",
  allocation: "Allocating",
  other_call: "In another call",
  queued: "Had already launched the work",
  unknown: "Unknown",
};

/** @param {Overview} overview */
function summarySection({ title, command, labels, gpus, busy, kernel_time, warnings }) {
  const models = [...new Set(gpus.rows.flatMap((gpu) => gpu.name ?? []))].slice(0, 3);
  const most = (/** @type {(gpu: Gpu) => ?number} */ of) =>
    Math.max(0, ...gpus.rows.map((gpu) => of(gpu) ?? 0));
  const [span, peak] = [most((gpu) => gpu.span), most((gpu) => gpu.peak_memory)];
  const step = most((gpu) => (gpu.steps && gpu.steps.count > 2 ? gpu.steps.median : null));
  const size = labels.length > 1 ? counted(labels.length, "process") : counted(gpus.count, "GPU");
  const line = [size, ...models].join(" · ");
  const about = command
    ? el("details", {}, el("summary", { title: "Show the command" }, line), wholeName(command))
    : gpus.count > 0 && el("p", {}, line);
  const facts = factList([
    ["GPU span", span > 0 && duration(span)],
    ["GPU busy", busy !== null && percent(busy)],
    ["Kernels", kernel_time && grouped(kernel_time.count)],
    ["Median step", step > 0 && duration(step)],
    ["Peak memory", peak > 0 && byteSize(peak)],
  ]);
  return [el("div", {}, el("h1", {}, title), about), facts, ...warningList(warnings)];
}

/** @param {Listed<string>} warnings */
function warningList({ rows, count }) {
  const lines = rows.map((text) => el("p", { class: "warning" }, text));
  if (count <= 3) return lines;
  const more = el("summary", {}, counted(count - 2, "more warning"));
  const cut = count > rows.length && note("`wavetap info` lists the rest.");
  return [...lines.slice(0, 2), el("details", {}, more, ...lines.slice(2), cut)];
}

/** @param {Overview} overview */
function findingsSection(overview) {
  const cards = overview.findings.map((finding) => findingCard(finding, overview));
  if (cards.length === 0 && overview.gpus.count > 0) {
    cards.push(el("p", { class: "card healthy" }, "No known fault costs much here."));
  }
  if (overview.gpus.count === 0) return [...cards, ...overview.notes.map(absence)];
  return [...cards, overview.notes.length > 0 && el("div", {}, ...overview.notes.map(note))];
}

/**
 * @param {Finding} finding
 * @param {Overview} overview
 */
function findingCard(finding, { labels, gpus }) {
  const { share, processes, fault } = finding;
  const time = duration(finding.at_stake_ns);
  const whole = finding.in_steady_loop ? "steady loop" : "GPU's time";
  const stake = el(
    "div",
    { class: "stake" },
    el("strong", {}, share === null ? time : `${Math.round(share * 100)}%`),
    share === null ? "of waiting" : `of the ${whole}`,
    share !== null && el("span", {}, `${time} at stake`),
  );
  const isPlaced = gpus.count > 1 && processes.length > 0 && !["crash", "hang", "straggler"].includes(fault);
  const others = processes.length > 1 ? ` (and ${processes.length - 1} more)` : "";
  const text = el(
    "div",
    {},
    el("h3", {}, ...prose(finding.title)),
    el("p", {}, isPlaced && `${labels[processes[0]]}${others}: `, ...prose(finding.evidence)),
    el("p", { class: "next" }, el("b", {}, "Next "), ...prose(finding.next_step)),
  );
  return el("article", { class: "card finding" }, stake, text);
}

/**
 * @param {Overview} overview
 * @param {Timeline} timeline
 */
function gpuSection({ gpus, labels }, timeline) {
  if (gpus.count === 0) return [absence(NO_WORK)];
  /** @type {Column<Gpu>[]} */
  const columns = [
    {
      title: "GPU",
      value: (gpu) => gpu.process * 1e4 + gpu.index,
      show: (gpu) => el("span", { class: "name" }, `${labels[gpu.process]}, GPU ${gpu.index}`),
      style: "subject",
    },
    { title: "From first work to last", show: shareBar, style: "shares" },
    ...SHARES.map(([key, title]) => ({
      ...figures(title, percent, (/** @type {Gpu} */ gpu) => gpu[key] / gpu.span),
      style: `keyed ${key}`,
    })),
    figures("Idle in loop", percent, (gpu) => gpu.loop_idle),
    figures("Comms hidden", percent, ({ hidden, communication }) => {
      return hidden + communication > 0 ? hidden / (hidden + communication) : null;
    }),
    figures("Span", duration, (gpu) => gpu.span),
    figures("Peak memory", byteSize, (gpu) => gpu.peak_memory),
  ];
  const explain = (/** @type {Gpu} */ gpu) => explainGpu(gpu, timeline);
  return [new Table({ noun: "GPU", listed: gpus, columns, sortedBy: 0, explain }).element];
}

/** @param {Gpu} gpu */
function shareBar(gpu) {
  const parts = SHARES.map(([key]) => {
    return el("i", { class: key, style: `width: ${(100 * gpu[key]) / gpu.span}%` });
  });
  return el("div", {}, ...parts);
}

/**
 * @param {Gpu} gpu
 * @param {Timeline} timeline
 */
function explainGpu({ process, steps, activities, gaps, loop_idle, is_explained }, timeline) {
  const doing = (/** @type {Doing} */ it) => CAUSES[it.cause] + (it.name ? `: ${it.name}` : "");
  /** @type {(stretch: Stretch, text: string) => Child[]} */
  const linked = (stretch, text) => {
    const [time, show] = [duration(stretch.nanos), () => timeline.showStretch(process, stretch)];
    const attributes = { class: "link", title: "Show in the timeline" };
    return [timeline.has(process) ? button(attributes, show, time) : time, text];
  };
  /** @type {(title: string, lines: Child[][]) => Child} */
  const list = (title, lines) => {
    const items = lines.map(([time, text]) => {
      return el("li", {}, el("span", {}, time), el("span", { title: String(text) }, text));
    });
    return items.length > 0 && el("div", {}, el("h4", {}, title), el("ul", {}, ...items));
  };
  const source = STEP_SOURCES[steps?.source ?? "ranges"];
  const stepLines = steps && [
    [grouped(steps.count), `${source} ${steps.name}`],
    [duration(steps.median), "The median"],
    ...steps.slowest.map((step) => linked(step, `Step ${step.index}, an outlier`)),
  ];
  const when = loop_idle === null ? "" : " in the loop";
  const shares = activities.map((it) => [duration(it.nanos), doing(it)]);
  return [
    !is_explained && note("`wavetap analyze --json` explains its idle time."),
    list(`The host, while the GPU idled${when}`, shares),
    list(`Longest gaps${when}`, gaps.map((gap) => linked(gap, doing(gap.host)))),
    stepLines ? list("Steps", stepLines) : note("No steps were found."),
  ];
}
