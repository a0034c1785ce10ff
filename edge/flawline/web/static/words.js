// How values read on the page.

import { h } from "./dom.js";

export const VERDICTS = { pass: "Pass", reject: "Reject", uninspected: "Not inspected" };
const COLOURS = ["#e6194b", "#00a3ad", "#ff8ad8", "#1f8fe5", "#f56a00", "#9a45e0", "#0e9145", "#4545ff", "#7bd400", "#00d5ff", "#d924b5", "#00e0a0"]; // no grey or brown, which steel and wood would hide
const colourOrder = [];

export const spoken = (name) => (name.length === 1 ? `type ${name}` : name.replaceAll("_", " "));
export const capital = (text) => text.charAt(0).toUpperCase() + text.slice(1);
export const number = (value, digits = 0) => value.toLocaleString(undefined, { maximumFractionDigits: digits });
export const ZONE = Intl.DateTimeFormat().resolvedOptions().timeZone;
export const percent = (share) => (share == null ? "–" : `${number(100 * share, 1)}%`);
export const counted = (count, noun) => `${number(count)} ${noun}${count === 1 ? "" : "s"}`;
export const badge = (verdict) => h(`span.badge.${verdict}`, VERDICTS[verdict]);

export function when(time) {
  const date = new Date(time);
  const isToday = date.toDateString() === new Date().toDateString();
  return isToday ? date.toLocaleTimeString() : date.toLocaleString(undefined, { dateStyle: "medium", timeStyle: "short" });
}

/** Classes get colours in the order in which they are first asked for. */
export function colourOf(label) {
  if (!colourOrder.includes(label)) colourOrder.push(label);
  return COLOURS[colourOrder.indexOf(label) % COLOURS.length];
}

export const classChip = (label, text = spoken(label)) => h("span.chip", h("i", { style: `color:${colourOf(label)}` }), text);

/** A large figure over its caption. */
export const figure = (value, caption, tone) => h(tone ? `div.figure.${tone}` : "div.figure", h("b", value), h("span", caption));
