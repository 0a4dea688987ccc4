// Builds elements. Strings always become text, and only `drawing` takes markup.

/** @typedef {Node | string | null | false} Child */

/** @param {string} id */
function byId(id) {
  return /** @type {HTMLElement} */ (document.getElementById(id));
}

/**
 * @param {Element} parent
 * @param {Child[]} children
 */
function fill(parent, ...children) {
  parent.replaceChildren(...children.filter((child) => child !== null && child !== false));
}

/**
 * @template {keyof HTMLElementTagNameMap} Tag
 * @param {Tag} tag
 * @param {Record<string, string>} attributes
 * @param {Child[]} children
 */
function el(tag, attributes, ...children) {
  const element = document.createElement(tag);
  for (const [name, value] of Object.entries(attributes)) element.setAttribute(name, value);
  fill(element, ...children);
  return element;
}

/**
 * @param {Record<string, string>} attributes
 * @param {() => void} act
 * @param {Child[]} children
 */
function button(attributes, act, ...children) {
  const element = el("button", attributes, ...children);
  element.addEventListener("click", act);
  return element;
}

/** @param {string} svg One of the Rust side's plots, which hold no text of the trace's. */
function drawing(svg) {
  const holder = el("div", { class: "plot" });
  holder.innerHTML = svg;
  return holder;
}

/**
 * A sentence in which backticks mark code.
 * @param {string} text
 */
function prose(text) {
  return text.split("`").map((part, at) => (at % 2 ? el("code", {}, part) : part));
}

/** @param {string} text */
function note(text) {
  return el("p", { class: "note" }, ...prose(text));
}

/**
 * What stands in place of a section that has no data.
 * @param {string} reason
 */
function absence(reason) {
  return el("p", { class: "absence" }, ...prose(reason));
}

/** @param {Child[]} children */
function card(...children) {
  return el("div", { class: "card" }, ...children);
}

/** @param {string} colour */
function swatch(colour) {
  return el("i", { class: "swatch", style: `background: ${colour}` });
}

/** @param {string[][]} entries Each a colour and its meaning. */
function legend(entries) {
  const items = entries.map(([colour, meaning]) => el("span", {}, swatch(colour), meaning));
  return el("div", { class: "legend" }, ...items);
}

/**
 * @param {Names} names
 * @param {number} name
 */
function nameLabel(names, name) {
  const [main, rest] = shortName(names, name);
  return el("span", { class: "name" }, swatch(shadeOf(names, name)), main, el("small", {}, rest));
}

/** @param {string} text */
function wholeName(text) {
  return el("pre", { class: "whole", tabindex: "0" }, text);
}

/** @param {[string, Child][]} facts Those with no value are left out. */
function factList(facts) {
  const known = facts.filter(([, value]) => value);
  const pairs = known.map(([key, value]) => el("div", {}, el("dt", {}, key), el("dd", {}, value)));
  return el("dl", {}, ...pairs);
}

/**
 * Shows a tip beside the pointer while that is over `target`.
 * @param {HTMLElement} target
 * @param {(event: PointerEvent) => Child[]} describe Gives nothing where there is no tip.
 */
function addTip(target, describe) {
  const tip = document.body.appendChild(el("div", { class: "tip", hidden: "" }));
  target.addEventListener("pointerleave", () => (tip.hidden = true));
  target.addEventListener("pointermove", (event) => {
    fill(tip, ...(event.buttons ? [] : describe(event)));
    tip.hidden = !tip.firstChild;
    const left = Math.min(event.clientX + 14, innerWidth - tip.offsetWidth - 20);
    const isLow = event.clientY + tip.offsetHeight + 24 > innerHeight;
    tip.style.translate = `${left}px ${event.clientY + (isLow ? -tip.offsetHeight - 10 : 18)}px`;
  });
}
