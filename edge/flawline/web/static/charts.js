// Charts made of plain elements, so that their text stays sharp and they fit any width.

import { empty, h } from "./dom.js";
import { VERDICTS, capital, colourOf, counted, number, percent, spoken } from "./words.js";

const COUNTS = { pass: "passed", reject: "rejected", uninspected: "uninspected" };
const STEP_MS = { minute: 6e4, hour: 36e5, day: 864e5, week: 7 * 864e5, month: 30.44 * 864e5, year: 365.25 * 864e5 };

const segments = (totals) =>
  Object.entries(COUNTS).map(([verdict, key]) => totals[key] > 0 && h(`i.${verdict}`, { style: `flex:${totals[key]}` }));

const barRow = (label, bar, text) => [h("span", label), h("div.track", bar), h("span.faint", text)];

/** Pieces by verdict over time. Periods without a piece stay empty. */
export function timeline({ step, bars }) {
  if (!bars.length) return empty("No pieces.");
  const format = ["minute", "hour"].includes(step) ? { month: "short", day: "numeric", hour: "2-digit", minute: "2-digit" } : { dateStyle: "medium" };
  const label = (start) => new Date(start).toLocaleString(undefined, format);
  const slot = (start) => Math.round((new Date(start) - new Date(bars[0][0])) / STEP_MS[step]);
  const most = Math.max(...bars.map(([, totals]) => totals.pieces));
  const columns = bars.map(([start, totals]) =>
    h("div", {
      style: `grid-column:${slot(start) + 1};height:${(100 * totals.pieces) / most}%`,
      title: `${label(start)}: ${counted(totals.pieces, "piece")}, ${percent(totals.passed / totals.pieces)} passed`,
    }, segments(totals)));
  return [
    h("div.row.apart", h("span.faint", `Up to ${counted(most, "piece")} per ${step}`),
      h("div.row", Object.keys(COUNTS).map((verdict) => h(`span.chip.solid.${verdict}`, h("i"), VERDICTS[verdict])))),
    h("div",
      h("div.timeline", { style: `grid-template-columns:repeat(${slot(bars.at(-1)[0]) + 1},1fr)` }, columns),
      h("div.row.apart.faint", h("span", label(bars[0][0])), bars.length > 1 && h("span", label(bars.at(-1)[0])))),
  ];
}

/** Classes by their number of defects, with the share of all that each makes together with those above it. */
export function pareto(classes) {
  if (!classes.length) return empty("No defects.");
  const total = classes.reduce((sum, each) => sum + each.defects, 0);
  let running = 0;
  const rows = classes.map(({ label, defects }) => {
    running += defects;
    const bar = h("i", { style: `width:${(100 * defects) / classes[0].defects}%;background:${colourOf(label)}` });
    return barRow(capital(spoken(label)), bar, [h("b", number(defects)), ` · ${number((100 * running) / total)}%`]);
  });
  return [h("div.bars", rows), h("p.faint", "Number found, and the running share of all.")];
}

export function gradeShares({ grades, pieces }, order) {
  const rank = (name) => (order.includes(name) ? order.indexOf(name) : order.length);
  const names = Object.keys(grades).sort((a, b) => rank(a) - rank(b) || a.localeCompare(b));
  return h("div.bars", names.map((name) => {
    const share = grades[name] / pieces;
    return barRow(name, h("i", { style: `width:${100 * share}%` }), [h("b", number(grades[name])), ` · ${percent(share)}`]);
  }));
}

/** `groups` are pairs of a lot's or supplier's name and its totals. */
export function yields(groups) {
  return h("div.bars", groups.map(([name, totals]) => {
    const cut = totals.cut_yield != null && h("small", `cut yield ${percent(totals.cut_yield)}`);
    const label = [name || "Not given", h("small.faint", counted(totals.pieces, "piece"))];
    return barRow(label, segments(totals), [h("b", percent(totals.passed / totals.pieces)), " pass", cut]);
  }));
}
