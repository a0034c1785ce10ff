// History: choose pieces, see their totals and charts, look at each, and take them away as CSV or a report.

import { get, withQuery } from "./api.js";
import { gradeShares, pareto, timeline, yields } from "./charts.js";
import { ask, button, card, empty, field, fill, h, options, table, valuesOf } from "./dom.js";
import { jobCard } from "./job.js";
import { openPiece } from "./piece.js";
import { VERDICTS, badge, capital, counted, figure, number, percent, size, spoken, when } from "./words.js";

const hoursAgo = (hours) => new Date(Date.now() - hours * 36e5);
const PERIODS = {
  all: ["All time", () => null],
  hour: ["Last hour", () => hoursAgo(1)],
  shift: ["Last 8 hours", () => hoursAgo(8)],
  today: ["Today", () => new Date(new Date().setHours(0, 0, 0, 0))],
  week: ["Last 7 days", () => hoursAgo(7 * 24)],
  month: ["Last 30 days", () => hoursAgo(30 * 24)],
  between: ["From … to …", () => null],
};
const MENUS = { lot: ["Lot", "lots"], supplier: ["Supplier", "suppliers"], grade: ["Grade", "grades"], label: ["Defect", "labels"] };
let remembered = { period: "all" };

export function history(signal) {
  const results = h("div.stack");
  const dates = [["since", "From"], ["until", "To"]].map(([name, label]) =>
    field(label, h("input", { name, type: "datetime-local", value: remembered[name] })));
  const menu = (name, choices) => h("select", { name }, options(choices, remembered[name]));
  const filters = h("form.fields", { onchange: load, onsubmit: (event) => event.preventDefault() },
    field("Time", menu("period", Object.entries(PERIODS).map(([key, [label]]) => [key, label]))),
    dates,
    Object.entries(MENUS).map(([name, [label]]) => field(label, menu(name, [["", "All"], [remembered[name] ?? "", ""]]))),
    field("Verdict", menu("verdict", [["", "All"], ...Object.entries(VERDICTS)])));
  const report = h("a.button", { target: "_blank" }, "Shift report");
  let query = {};

  async function load() {
    remembered = valuesOf(filters);
    for (const date of dates) date.hidden = remembered.period !== "between";
    const asked = (query = queryOf(remembered));
    report.href = withQuery("api/history/report", asked);
    try {
      const found = await get("history", asked);
      if (asked !== query) return;
      for (const [name, [, key]] of Object.entries(MENUS)) showChoices(filters.elements[name], found.choices[key]);
      fill(results, found.totals.pieces ? drawResults(found, asked) : h("section.card", empty("No piece matches.")), drawAlarms(found.alarms));
    } catch (error) {
      fill(results, h("p.note.reject", error.message));
    }
  }

  load();
  const tools = h("div.row", button("Refresh", load), button("Download CSV", () => askForCsv(query)), report);
  return h("div.stack", jobCard(signal), h("section.card", filters, tools), results);
}

function queryOf({ period, since, until, ...others }) {
  const times = period === "between" ? [since && new Date(since), until && new Date(until)] : [PERIODS[period][1]()];
  return { since: times[0]?.toISOString(), until: times[1]?.toISOString(), ...others };
}

function showChoices(menu, names) {
  const all = [...new Set([...names, menu.value])].filter(Boolean);
  const label = (name) => (menu.name === "label" ? capital(spoken(name)) : name);
  fill(menu, options([["", "All"], ...all.map((name) => [name, label(name)])], menu.value));
}

function askForCsv(query) {
  const separators = [[",", "Commas, and decimal points"], [";", "Semicolons, and decimal commas"]];
  ask("Download CSV", "Download", (values) => h("a", { href: withQuery("api/history/export.csv", { ...query, ...values }), download: true }).click(),
    field("One row for each", h("select", { name: "rows" }, options([["pieces", "Piece"], ["defects", "Defect"]]))),
    field("My spreadsheet uses", h("select", { name: "separator" }, options(separators, number(1.5, 1).includes(",") ? ";" : ","))));
}

function drawResults(found, query) {
  const { totals } = found;
  const isNamed = (groups) => groups.some(([name]) => name);
  const titled = (title, groups) => (groups.length < found.most_groups ? title : `${title}: the latest ${groups.length}`);
  return [
    h("section.card", h("div.figures",
      figure(number(totals.pieces), "pieces"),
      figure(percent(totals.passed / totals.pieces), "passed", "pass"),
      figure(number(totals.rejected), "rejected", "reject"),
      figure(number(totals.uninspected), "not inspected", "uninspected"),
      figure(number(totals.length_m, totals.length_m < 100 ? 1 : 0), "metres"),
      totals.cut_yield != null && [figure(percent(totals.cut_yield), "cut yield"), figure(number(totals.value), "value of parts")])),
    h("div.columns",
      card("Pieces over time", timeline(found.timeline)),
      card("Most frequent defects", pareto(found.pareto)),
      Object.keys(totals.grades).length > 0 && card("Grades", gradeShares(totals, found.grade_order))),
    (isNamed(found.lots) || isNamed(found.suppliers)) &&
      h("div.columns", card(titled("Yield by supplier", found.suppliers), yields(found.suppliers)), card(titled("Yield by lot", found.lots), yields(found.lots))),
    found.dirt.length > 0 && card(titled("Dirt by lot", found.dirt), h("div.dirt", drawDirt(found.dirt))),
    card("Pieces", drawPieces(found, query)),
  ];
}

function drawDirt(lots) {
  const amount = (value) => (value == null ? "–" : number(value, 1));
  return table(["Lot", "Inspected, m²", "Specks", "mm²/m²", "95% interval", "mm²/kg"], lots.map(([lot, dirt]) => [
    lot || "Not given",
    number(dirt.inspected_m2, 3),
    Object.entries(dirt.counts).map(([name, count]) => `${name} ${number(count)}`).join(", "),
    amount(dirt.mm2_per_m2),
    dirt.mm2_per_m2_interval?.map(amount).join(" to "),
    amount(dirt.mm2_per_kg),
  ]));
}

function drawPieces(first, query) {
  const list = h("div.pieces");
  const more = button("Show older pieces", async () => add(await get("history/pieces", { ...query, before })));
  let before;

  function add({ pieces, has_more }) {
    list.append(...pieces.map(drawPiece));
    before = pieces.at(-1)?.seq;
    more.hidden = !has_more;
  }

  add(first);
  return [list, more];
}

const drawPiece = (piece) =>
  h("button.piece", { type: "button", onclick: () => openPiece(piece.id) },
    h("span.row", badge(piece.verdict), piece.grade && h("b", piece.grade)),
    h("span.faint.when", `${piece.seq} · ${when(piece.time)}`),
    h("span.why", piece.reason && capital(piece.reason)),
    h("span.faint.about", [counted(piece.defect_count, "defect"), size(piece), piece.lot && `lot ${piece.lot}`].filter(Boolean).join(" · ")));

const drawAlarms = (alarms) =>
  alarms.length > 0 &&
  card("Latest alarms", table(["When", "", "Alarm"], alarms.map((alarm) => [when(alarm.time), alarm.active ? "Raised" : "Cleared", alarm.message])));
