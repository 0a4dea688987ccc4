// What the timeline says in words: of a slice, and of what it has merged or left out.

const TIMELINE_KEYS = [
  ["W S", "zoom, or Ctrl and the wheel"],
  ["A D", "pan, or drag"],
  ["← → ↑ ↓", "select"],
  ["Enter", "call ↔ kernel"],
  ["F", "zoom to it"],
  ["0", "show all"],
  ["/", "search"],
];

function timelineHelp() {
  const hints = TIMELINE_KEYS.map(([keys, does]) => {
    return el("span", {}, ...keys.split(" ").map((key) => el("kbd", {}, key)), does);
  });
  return el("div", { class: "legend" }, ...hints);
}

function timelineLegend() {
  return legend([
    [SHADES.compute[0], "Compute"],
    [SHADES.communication[0], "Comms"],
    [SHADES.copy[0], "Copy"],
    [SHADES.call[0], "Call"],
    [WAITING_SHADE, "Wait"],
    [SHADES.range[0], "Range"],
  ]);
}

/**
 * @param {Slice} slice
 * @param {Names} names
 */
function sliceTip({ row, at }, names) {
  const count = row.counts[at];
  const merged = count > 1 && ` for ${counted(count, "event")}, of which this is the longest`;
  return [el("b", {}, nameLabel(names, row.names[at])), duration(row.nanos(at)), merged];
}

/**
 * @param {Slice} slice
 * @param {Slice[]} linked
 * @param {Drawing} drawn
 * @param {Names} names
 * @param {() => void} follow
 */
function describeSlice({ row, at }, linked, drawn, names, follow) {
  const { group, track } = row;
  const [name, count] = [row.names[at], row.counts[at]];
  /** @type {[string, Child][]} */
  const facts = [
    ["Duration", duration(row.nanos(at))],
    ["Start", moment(row.starts[at], 1)],
    ["Track", `${group.label}, ${track.owner}, ${track.name}`],
  ];
  if (count > 1) {
    facts.push(["Merged", `${counted(count, "event")}, which took ${duration(row.busy(at))}`]);
  } else {
    if (track.sharers) facts.push([track.sharers, String(row.ids[at])]);
    facts.push(...detailFacts(drawn.details[row.details[at]]));
  }
  if (linked.length > 0) {
    const other = linked[0];
    const label = nameLabel(names, other.row.names[other.at]);
    const more = linked.length > 1 && ` and ${grouped(linked.length - 1)} more`;
    const link = button({ class: "link", title: "Go there (Enter)" }, follow, label, more);
    const delay = duration(Math.abs(other.row.starts[other.at] - row.starts[at]));
    facts.push([track.is_thread ? "Launched" : "Launched by", link], ["Call to start", delay]);
  } else if (!track.is_thread && count === 1) {
    const reason = drawn.grain ? "was merged, or not recorded" : "is not in the trace";
    facts.push(["Launched by", `A call that ${reason}`]);
  }
  const title = el("summary", {}, count > 1 && "Longest: ", nameLabel(names, name));
  return [el("details", {}, title, wholeName(names.texts[name])), factList(facts)];
}

/**
 * @param {?Detail} detail
 * @returns {[string, Child][]}
 */
function detailFacts(detail) {
  if (!detail) return [];
  if (detail === "unfinished") return [["End", "Not recorded"]];
  if ("bytes" in detail) return [["Size", byteSize(detail.bytes)]];
  const [grid, workgroup] = detail.shape;
  const groups = grid.map((items, side) => Math.ceil(items / (workgroup[side] || 1)));
  return [["Workgroups", groups.join(" × ")], ["Threads in each", workgroup.join(" × ")]];
}

/**
 * @param {Drawing} drawn
 * @param {Row[]} rows
 * @param {Sections} sections
 */
function timelineNotes({ groups, grain, left_out, clock_note }, rows, { overview, names }) {
  let [all, merged] = [0, 0];
  for (const row of rows) {
    for (const count of row.counts) {
      all += count;
      if (count > 1) merged += count;
    }
  }
  const processes = overview.labels.length;
  const sentences = [
    grain &&
      `Summarised: ${grouped(merged)} of ${counted(all, "event")} are merged with their ` +
        `neighbours, and hatched. Each is shorter than ${duration(grain)}. A search sees only ` +
        "the longest of each group. The tables count them all.",
    groups.length < processes &&
      `The timeline has ${groups.length} of ${counted(processes, "process")}: those that a ` +
        "finding is about, and the first. For others, make a report of only their files.",
    left_out && `Left out: ${counted(left_out, "event")}, for lack of rows.`,
    names.overflowed && "Some events go by `(other names)`, since there are too many names.",
    clock_note,
  ];
  return sentences.flatMap((sentence) => (sentence ? note(sentence) : []));
}

/**
 * @param {View} view
 * @param {Group} group Whose clock to go by.
 */
function windowFlags(view, group) {
  const [start, end] = [view.start, view.start + view.span].map((time) => {
    return BigInt(group.origin) + BigInt(Math.round(time));
  });
  return `--start ${start} --end ${end} --inclusive false`;
}
