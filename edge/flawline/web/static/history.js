// History: choose pieces, see their totals and charts, look at each, and take them away as CSV or a report.

import { addressValues, replaceValues } from "./address.js";
import { get, withQuery } from "./api.js";
import { gradeShares, pareto, timeline, yields } from "./charts.js";
import { ask, busy, button, card, empty, field, fill, h, options, table, valuesOf } from "./dom.js";
import { distance, inUnits, size } from "./lengths.js";
import { openPiece } from "./piece.js";
import { status, watch } from "./status.js";
import { VERDICTS, ZONE, badge, capital, counted, figure, number, percent, spoken, when } from "./words.js";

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
const MENUS = { station: "Station", product: "Product", lot: "Lot", supplier: "Supplier", grade: "Grade", label: "Defect" };
const GROUPS = ["station", "product", "supplier", "lot"];
const isNarrow = () => matchMedia("(max-width: 820px)").matches;

/** The filter lives in the address, so it outlasts a reload and can be sent as a link. */
export function history(signal) {
  const chosen = addressValues();
  const results = h("div.stack.history");
  const dates = [["since", "From"], ["until", "To"]].map(([name, label]) => field(label, h("input", { name, type: "datetime-local", value: chosen[name] })));
  const menu = (name, choices) => h("select", { name }, options(choices, chosen[name]));
  const filters = h("form.fields", { onchange: load, onsubmit: (event) => event.preventDefault() },
    field("Time", menu("period", Object.entries(PERIODS).map(([key, [label]]) => [key, label]))),
    dates,
    Object.entries(MENUS).map(([name, label]) => field(label, menu(name, [["", "All"], [chosen[name] ?? "", chosen[name]]]))),
    field("Verdict", menu("verdict", [["", "All"], ...Object.entries(VERDICTS)])));
  const [summary, asOf] = [h("summary"), h("span.faint.as-of")];
  const report = h("a.button", { target: "_blank" }, "Shift report");
  let query = {};
  let hasFailed = false;

  async function load() {
    const values = valuesOf(filters);
    for (const date of dates) date.hidden = values.period !== "between";
    replaceValues({ ...values, period: values.period === "all" ? null : values.period, piece: addressValues().piece });
    fill(summary, `Filter: ${filterInWords(values)}`);
    const asked = (query = queryOf(values));
    hasFailed = false;
    try {
      const found = await get("history", asked);
      if (asked !== query) return;
      asked.last_seq = found.last_seq; // files and older pages hold what the screen shows, though the belt runs on
      report.href = withQuery("api/history/report", asked);
      for (const name of Object.keys(MENUS)) showChoices(filters.elements[name], found.choices[`${name}s`]);
      filters.elements.station.parentNode.hidden = found.choices.stations.length < 2;
      fill(asOf, `As of ${when(Date.now())}. Times are in ${ZONE}.`);
      fill(results, found.totals.pieces ? drawResults(found, asked) : h("section.card", empty("No piece matches.")), drawAlarms(found));
    } catch (error) {
      if (asked !== query) return;
      hasFailed = error.status !== 400;
      fill(results, h("p.note.reject", error.message));
    }
  }

  load();
  addEventListener("cutoff", () => (hasFailed = true), { signal });
  watch(() => hasFailed && load(), signal);
  const tools = h("div.row", button("Refresh", load), button("Download CSV", () => askForCsv(query)), report, asOf);
  return h("div.stack", h("section.card", h("details.filters", { open: !isNarrow() }, summary, filters), tools), results);
}

function filterInWords({ period, since, until, verdict, ...others }) {
  const named = Object.entries(others).map(([name, value]) => `${MENUS[name].toLowerCase()} ${name === "label" ? spoken(value) : value}`);
  return [PERIODS[period][0], ...named, VERDICTS[verdict]].filter(Boolean).join(", ");
}

function queryOf({ period, since, until, ...others }) {
  const times = period === "between" ? [since && new Date(since), until && new Date(until)] : [PERIODS[period][1]()];
  return { since: times[0]?.toISOString(), until: times[1]?.toISOString(), zone: ZONE, ...others };
}

function showChoices(menu, names) {
  const all = [...new Set([...names, menu.value])].filter(Boolean);
  const label = (name) => (menu.name === "label" ? capital(spoken(name)) : name);
  fill(menu, options([["", "All"], ...all.map((name) => [name, label(name)])], menu.value));
}

function askForCsv(query) {
  const separators = [[",", "Commas, and decimal points"], [";", "Semicolons, and decimal commas"]];
  ask("Download CSV", "Download", (values) => h("a", { href: withQuery("api/history/export.csv", { ...query, ...values }), download: true }).click(),
    field("One row for each", h("select", { name: "rows" }, options([["pieces", "Piece"], ["defects", "Defect"], ["cuts", "Planned part"]]))),
    field("My spreadsheet uses", h("select", { name: "separator" }, options(separators, number(1.5, 1).includes(",") ? ";" : ","))));
}

function drawResults(found, query) {
  const { totals } = found;
  const isWorthShowing = (name) => (["lot", "supplier"].includes(name) ? found[`${name}s`].some(([each]) => each) : found[`${name}s`].length > 1);
  const titled = (title, groups) => (groups.length < found.most_groups ? title : `${title}: the latest ${groups.length}`);
  return [
    h("section.card", h("div.figures",
      figure(number(totals.pieces), "pieces"),
      figure(percent(totals.passed / totals.pieces), "passed", "pass"),
      figure(number(totals.rejected), "rejected", "reject"),
      figure(number(totals.uninspected), "not inspected", "uninspected"),
      figure(...distance(totals.length_m)),
      totals.cut_yield != null && [figure(percent(totals.cut_yield), "cut yield"), figure(number(totals.value), "value of parts")])),
    card("Pieces", drawPieces(found, query)),
    h("div.columns",
      card("Pieces over time", timeline(found.timeline)),
      card("Most frequent defects", pareto(found.pareto)),
      Object.keys(totals.grades).length > 0 && card("Grades", gradeShares(totals, found.grade_order))),
    h("div.columns", GROUPS.filter(isWorthShowing).map((name) => card(titled(`Yield by ${name}`, found[`${name}s`]), yields(found[`${name}s`])))),
    found.dirt.length > 0 && card(titled("Dirt by lot", found.dirt), h("div.dirt", drawDirt(found.dirt))),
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
  const hasStations = first.choices.stations.length > 1;
  const more = button("Show older pieces", async () => add(await get("history/pieces", { ...query, before })));
  let before;

  function add({ pieces, has_more }) {
    list.append(...pieces.map((piece) => drawPiece(piece, hasStations)));
    before = pieces.at(-1)?.seq;
    more.hidden = !has_more;
  }

  async function show() {
    const found = onlyMarked.checked ? { pieces: await get("review/marked", query), has_more: false } : await get("history/pieces", query);
    fill(list, !found.pieces.length && empty("None of these pieces is marked."));
    add(found);
  }

  const onlyMarked = h("input", { type: "checkbox", onchange: () => busy(onlyMarked, show) });
  const download = () => h("a", { href: withQuery("api/review/pieces.zip", { ...query, only_marked: onlyMarked.checked }), download: true }).click();
  const askToExport = () =>
    ask("Export for labelling", "Download", download,
      h("p", "The pictures of the listed pieces, up to the newest 1,000, with their boxes in YOLO's layout. Each product and scale gets its own folder."));
  add(first);
  return [
    status().screens.includes("teach") && h("div.row.apart", h("label.row.check", onlyMarked, "Only marked pieces"), button("Export for labelling", askToExport, ".small")),
    h("div.listing", list, more),
  ];
}

const drawPiece = (piece, hasStations) =>
  h("button.piece", { type: "button", onclick: () => openPiece(piece.id) },
    h("span.row", badge(piece.verdict), piece.grade && h("b", piece.grade)),
    h("span.faint.when", `${piece.station_seq} · ${when(piece.time)}`),
    h("span.why", piece.reason && capital(inUnits(piece.reason))),
    h("span.faint.about", [piece.is_marked > 0 && (piece.is_reviewed ? "✓ reviewed" : "✎ marked"), hasStations && piece.station, counted(piece.defect_count, "defect"), size(piece), piece.lot && `lot ${piece.lot}`].filter(Boolean).join(" · ")));

const drawAlarms = ({ alarms, choices }) =>
  alarms.length > 0 &&
  card("Latest alarms", table(["When", "", "Alarm"], alarms.map((alarm) =>
    [when(alarm.time), alarm.active ? "Raised" : "Cleared", [choices.stations.length > 1 && h("b", `${alarm.station}: `), inUnits(alarm.message)]])));
