// Figures and names, as people read them.

/** @type {[number, string][]} */
const TIME_UNITS = [[1e9, "s"], [1e6, "ms"], [1e3, "µs"], [1, "ns"]];
const COUNT_FORMAT = new Intl.NumberFormat("en");

/** @param {number} nanos */
function timeUnit(nanos) {
  return TIME_UNITS.find(([size]) => nanos >= size) ?? TIME_UNITS[3];
}

/** @param {number} value */
function threeDigits(value) {
  return value.toFixed(Number(value < 100) + Number(value < 10));
}

/** @param {number} nanos */
function duration(nanos) {
  const [size, unit] = timeUnit(nanos);
  return `${size > 1 ? threeDigits(nanos / size) : Math.round(nanos)} ${unit}`;
}

/**
 * With as many digits as it takes to tell it from a moment `step` away.
 * @param {number} nanos
 * @param {number} step
 * @param {number} latest Of the moments that are to have the same unit.
 */
function moment(nanos, step, latest = nanos) {
  const [size, unit] = timeUnit(latest);
  const decimals = Math.max(0, Math.ceil(Math.log10(size / step) - 1e-9));
  return `${(nanos / size).toFixed(decimals)} ${unit}`;
}

/** @param {number} count */
function byteSize(count) {
  const power = Math.min(4, Math.floor(Math.log2(Math.max(count, 1)) / 10));
  const unit = ["B", "KiB", "MiB", "GiB", "TiB"][power];
  return `${power ? threeDigits(count / 1024 ** power) : count} ${unit}`;
}

/** @param {number} share */
function percent(share) {
  return `${(share * 100).toFixed(1)}%`;
}

/** @param {number} count */
function grouped(count) {
  return COUNT_FORMAT.format(count);
}

/**
 * @param {number} count
 * @param {string} noun
 */
function counted(count, noun) {
  return `${grouped(count)} ${noun}${count === 1 ? "" : /(s|ch)$/.test(noun) ? "es" : "s"}`;
}

/**
 * Where the brackets that end a C++ name open, or its length if none do.
 * @param {string} text
 * @param {string} closer
 */
function openingOf(text, closer) {
  if (!text.endsWith(closer)) return text.length;
  for (let [at, round, angled] = [text.length - 1, 0, 0]; at > 0; at--) {
    round += Number(text[at] === ")") - Number(text[at] === "(");
    // Inside round brackets these may be comparisons.
    if (round === 0) angled += Number(text[at] === ">") - Number(text[at] === "<");
    if (round === 0 && angled === 0) return at;
  }
  return text.length;
}

/**
 * A name in two parts, of which the second matters less. A kernel's loses its type, namespaces and
 * parameters. Its template arguments stay, since they are often all that tells kernels apart.
 * A Python function's loses its folders.
 * @param {Names} names
 * @param {number} name
 * @returns {string[]}
 */
function shortName(names, name) {
  const [text, sort] = [names.texts[name].slice(0, 50_000), names.sorts[name]];
  const isFunction = ["compute", "communication"].includes(sort) && /^void |::|\w\(/.test(text);
  if (sort === "python") return [text.slice(0, 500).replace(/[^\s(]*\/(?=[^\s/]*\.py)/, ""), ""];
  if (!isFunction) return [text.slice(0, 200), ""];
  const bare = text.replace(/ \[clone \.\w+\]$|\(anonymous namespace\)::|\b\w+::/g, "");
  const called = bare.slice(0, openingOf(bare, ")"));
  const split = openingOf(called, ">");
  const main = called.slice(called.lastIndexOf(" ", split) + 1, split);
  return [main.slice(0, 200) || text.slice(0, 200), called.slice(split, split + 200)];
}

/** Shades for each sort of name. Dark text can be read on all of them. */
const SHADES = {
  compute: ["#7fb0ff", "#9aa5ff", "#6cc5f0", "#b39dfa", "#8fc2ff", "#66a3f2", "#7fd3e8"],
  communication: ["#ffa552"],
  copy: ["#5fd0a0"],
  call: ["#aab6c8", "#bcc6d6", "#9eabc0"],
  operator: ["#e6b3e0", "#d9b8f0", "#f0bcd8", "#dcaee8"],
  python: ["#b4d9a6", "#a5d6b8", "#c6dea0", "#a9d0a0"],
  range: ["#f5d97e", "#ead9a2", "#f3e39a", "#e8cc72"],
};
const WAITING_SHADE = "#f59a9a";

/**
 * @param {Names} names
 * @param {number} name
 */
function shadeOf(names, name) {
  const [sort, text] = [names.sorts[name], names.texts[names.families[name]]];
  if (sort === "call" && text.includes("Synchronize")) return WAITING_SHADE;
  let hash = text.length;
  for (const letter of text.slice(0, 100)) hash = (hash * 31 + letter.charCodeAt(0)) % 65521;
  const shades = SHADES[sort === "numbered" ? "range" : sort];
  return shades[hash % shades.length];
}
