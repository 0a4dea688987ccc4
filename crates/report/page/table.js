// A table that can be sorted and filtered, and whose rows open to show more.

const FIRST_ROWS = 12;

/**
 * @template T
 * @typedef {object} Column
 * @property {string} title
 * @property {(row: T) => number | string | null} [value] What to sort by. Null is unknown.
 * @property {(row: T) => Child} show
 * @property {string} [style] A class for its cells.
 */

/**
 * A column of figures, with a dash for those that are unknown.
 * @template T
 * @param {string} title
 * @param {(value: number) => Child} format
 * @param {(row: T) => ?number} value
 * @returns {Column<T>}
 */
function figures(title, format, value) {
  const show = (/** @type {T} */ row) => {
    const figure = value(row);
    return figure === null || Number.isNaN(figure) ? "–" : format(figure);
  };
  return { title, value, show };
}

/**
 * @template {{name: number}} T
 * @param {string} title
 * @param {Names} names
 * @returns {Column<T>}
 */
function nameColumn(title, names) {
  return {
    title,
    value: (row) => shortName(names, row.name).join(""),
    show: (row) => nameLabel(names, row.name),
    style: "subject",
  };
}

/** @param {number} share */
function meter(share) {
  const bar = el("i", { style: `width: ${percent(Math.min(share, 1))}` });
  return el("span", { class: "meter" }, percent(share), el("span", {}, bar));
}

/** @template T */
class Table {
  /**
   * @param {object} plan
   * @param {string} plan.noun What a row is.
   * @param {Listed<T>} plan.listed
   * @param {Column<T>[]} plan.columns
   * @param {number} plan.sortedBy A column.
   * @param {(row: T) => Child[]} [plan.explain] What an open row shows.
   * @param {(row: T) => string} [plan.searched] The text that the filter looks in.
   */
  constructor(plan) {
    this.plan = plan;
    this.rows = [...plan.listed.rows];
    this.limit = FIRST_ROWS;
    this.body = el("tbody", {});
    this.status = el("span", { role: "status" });
    this.more = button({}, () => this.showMore(), "Show more");
    this.filter = el("input", { type: "search", placeholder: "Filter", "aria-label": "Filter" });
    this.filter.addEventListener("input", () => this.draw());
    this.headers = plan.columns.map(({ title, value, style = "" }, at) => {
      const label = value ? button({}, () => this.sort(at), title) : title;
      return el("th", { scope: "col", class: style }, label);
    });
    const table = el("table", {}, el("thead", {}, el("tr", {}, ...this.headers)), this.body);
    this.foot = el("div", { class: "bar" }, !!plan.searched && this.filter, this.status, this.more);
    this.element = card(el("div", { class: "wide" }, table), this.foot);
    this.sort(plan.sortedBy);
  }

  /**
   * Figures go from the greatest at first, and names from the least.
   * @param {number} column
   */
  sort(column) {
    const { value = () => null, style } = this.plan.columns[column];
    const now = this.headers[column].ariaSort;
    const isRising = now ? now === "descending" : style === "subject";
    this.headers.forEach((header) => (header.ariaSort = null));
    this.headers[column].ariaSort = isRising ? "ascending" : "descending";
    const keys = new Map(this.rows.map((row) => [row, value(row)]));
    this.rows.sort((first, second) => {
      const [a, b] = [keys.get(first) ?? null, keys.get(second) ?? null];
      if (a === null || b === null) return Number(a === null) - Number(b === null);
      return (Number(a > b) - Number(a < b)) * (isRising ? 1 : -1);
    });
    this.draw();
  }

  showMore() {
    const first = this.limit;
    this.limit *= 5;
    this.draw();
    // The button may be gone, and the focus with it.
    this.body.rows[first]?.querySelector("button")?.focus();
  }

  draw() {
    const { noun, listed, searched } = this.plan;
    const wanted = this.filter.value.trim().toLowerCase();
    const rows = this.rows.filter((it) => !wanted || searched?.(it).toLowerCase().includes(wanted));
    const shown = rows.slice(0, this.limit);
    fill(this.body, ...shown.map((row) => this.line(row)));
    const isCut = listed.rows.length < listed.count;
    const cut = isCut ? `. The page holds the ${grouped(listed.rows.length)} with most time` : "";
    fill(this.status, `${grouped(shown.length)} of ${counted(listed.count, noun)}${cut}`);
    this.more.hidden = shown.length === rows.length;
    this.foot.hidden = listed.count <= FIRST_ROWS && !searched;
  }

  /** @param {T} row */
  line(row) {
    const { columns, explain } = this.plan;
    const cells = columns.map(({ show, style = "" }) => el("td", { class: style }, show(row)));
    const line = el("tr", {}, ...cells);
    if (!explain) return line;
    const opener = el("button", { "aria-expanded": "false" }, ...cells[0].childNodes);
    fill(cells[0], opener);
    line.addEventListener("click", () => {
      const wasOpen = opener.ariaExpanded === "true";
      opener.ariaExpanded = String(!wasOpen);
      if (wasOpen) return line.nextElementSibling?.remove();
      const cell = el("td", { colspan: String(columns.length) }, el("div", {}, ...explain(row)));
      line.after(el("tr", { class: "opened" }, cell));
    });
    return line;
  }
}
