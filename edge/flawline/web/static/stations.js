// Stations: how each one is, what it has made today, and where their set-ups differ.

import { get, post, repeat, withQuery } from "./api.js";
import { gradeShares } from "./charts.js";
import { button, card, empty, faint, fill, h, redraw, table } from "./dom.js";
import { inUnits, size } from "./lengths.js";
import { openPiece } from "./piece.js";
import { pictureOf } from "./piece_map.js";
import { conditionOf } from "./status.js";
import { capital, classChip, counted, figure, number, percent, spoken, when } from "./words.js";

const ABSENT = { offline: ["Offline", "reject"], silent: ["Silent", "reject"], unknown: ["No state yet", ""] };
const DIFFERENCES = { model_hash: "model", rules_hash: "rules", parts_hash: "parts", sensitivity: "sensitivity", firmware: "version" };
const BACKLOG_WORTH_TELLING = 20;

const conditionWords = ({ condition }) => ABSENT[condition] ?? conditionOf({ state: { state: condition } });
const needsAttention = (station) => conditionWords(station)[1] === "reject" || station.alarms.length + station.missing + station.unreadable > 0;

export function stations(signal) {
  const [head, cards, setUps] = [h("section.card"), h("div.stations"), h("div.stack")];
  const screen = h("div.stack", h("link", { rel: "stylesheet", href: "stations.css" }), head, cards, setUps);
  const known = new Map();

  async function load() {
    const found = await get("stations", { since: new Date(new Date().setHours(0, 0, 0, 0)).toISOString() }, signal);
    const all = found.stations.sort((a, b) => needsAttention(b) - needsAttention(a) || a.name.localeCompare(b.name, undefined, { numeric: true }));
    redraw(head, [found.is_current, all.map((each) => [each.totals, needsAttention(each)])], () => drawHead(found));
    cards.classList.toggle("stale", !found.is_current);
    const elements = all.map((station) => {
      if (!known.has(station.name)) known.set(station.name, stationCard(station.name, load));
      return known.get(station.name)(station, found.is_current);
    });
    if (elements.length !== cards.children.length || elements.some((each, at) => each !== cards.children[at])) fill(cards, elements);
    redraw(setUps, all.filter((station) => station.state).map(setUpOf), drawSetUps);
  }

  repeat(load, () => 2000, signal);
  return screen;
}

function drawHead({ stations: all, broker, is_current }) {
  if (!all.length) return empty(`No station has been heard on ${broker} yet. Give each one this broker, and let this login read flawline/#.`);
  const sum = (name) => all.reduce((total, station) => total + station.totals[name], 0);
  const troubled = all.filter(needsAttention).length;
  return h("div.figures",
    figure(number(all.length), all.length === 1 ? "station" : "stations"),
    figure(is_current ? number(troubled) : "?", "in need of attention", troubled > 0 && "reject"),
    figure(number(sum("pieces")), "pieces today"),
    figure(percent(sum("pieces") ? sum("passed") / sum("pieces") : null), "passed", "pass"),
    figure(number(sum("rejected")), "rejected", "reject"),
    figure(number(sum("uninspected")), "not inspected", "uninspected"));
}

/** Gives a function that brings the card up to date. Its parts are drawn apart, so that a press survives. */
function stationCard(name, reload) {
  const [pill, job, notes, today, defect] = [h("span"), h("p.faint"), h("div.stack"), h("div.stack"), h("div.stack")];
  const element = h("section.card.station", h("div.row.apart", h("h2", h("a", { href: withQuery("#history", { station: name }) }, name)), pill), job, notes, today, defect);
  const dismiss = () => post("stations/dismiss", { name }).then(reload);
  return (station, isCurrent) => {
    const [words, tone] = isCurrent ? conditionWords(station) : ["Not known", ""];
    pill.className = `badge ${tone}`;
    fill(pill, words);
    const { product, lot, supplier } = station.state ?? {};
    fill(job, [product, lot && `lot ${lot}`, supplier].filter(Boolean).join(" · "));
    redraw(notes, notesOf(station), (all) => drawNotes(all, dismiss));
    redraw(today, station.totals, drawToday);
    redraw(defect, [station.latest_defect, station.has_picture], drawDefect);
    return element;
  };
}

/** Each is a tone, a title, a text, and whether it can be dismissed. */
function notesOf({ condition, state, alarms, heard_ms, missing, gaps, unreadable, last_unreadable, differs }) {
  const isAbsent = condition in ABSENT;
  const listed = gaps.reduce((sum, [first, last]) => sum + last - first + 1, 0);
  const numbers = gaps.map(([first, last]) => (first === last ? first : `${first} to ${last}`)).join(", ") + (listed < missing ? " and earlier ones" : "");
  return [
    isAbsent && state && ["reject", "Last heard", `${when(heard_ms)}.`],
    ...(condition === "offline" ? [] : alarms).map(([code, text]) => ["reject", capital(spoken(code)), inUnits(text)]),
    missing > 0 && ["uninspected", `${counted(missing, "piece")} missing here`, `${numbers}. Look in the station's own History.`, true],
    unreadable > 0 && ["uninspected", counted(unreadable, "unreadable message"), `The last was ${last_unreadable}.`, true],
    !isAbsent && state.backlog >= BACKLOG_WORTH_TELLING && ["", "Catching up", `${counted(state.backlog, "record")} still on the station.`],
    differs.length > 0 && ["", "Set up differently", `${capital(differs.map((name) => DIFFERENCES[name]).join(", "))}.`],
  ].filter(Boolean);
}

const drawNotes = (notes, dismiss) => [
  notes.map(([tone, title, text]) => h(tone ? `p.note.${tone}` : "p.note", h("b", `${title}: `), text)),
  notes.some((note) => note[3]) && h("div.row", button("Dismiss", dismiss, ".small")),
];

function drawToday(totals) {
  if (!totals.pieces) return faint("No piece today.");
  return [
    h("div.figures",
      figure(number(totals.pieces), "pieces today"),
      figure(percent(totals.passed / totals.pieces), "passed", "pass"),
      figure(number(totals.uninspected), "not inspected", totals.uninspected > 0 && "uninspected"),
      totals.cut_yield != null && figure(percent(totals.cut_yield), "cut yield")),
    Object.keys(totals.grades).length > 0 && gradeShares(totals, []),
  ];
}

function drawDefect([latest, hasPicture]) {
  if (!latest) return null;
  const { piece_id, index, time, defect } = latest;
  return h("button.defect.latest", { type: "button", onclick: () => openPiece(piece_id) },
    hasPicture && h("img", { src: pictureOf(piece_id, `defects/${index}`), alt: "" }),
    h("div", faint(`Latest defect, ${when(time)}`), classChip(defect.class, `${capital(spoken(defect.subtype ?? defect.class))}, ${size(defect, 1)}`)));
}

function setUpOf({ name, state, differs }) {
  const short = (hash) => (state.model_hash ? (hash?.slice(0, 6) ?? "none") : "–");
  const values = { model_hash: `${state.model ?? ""} ${short(state.model_hash)}`, rules_hash: short(state.rules_hash), parts_hash: short(state.parts_hash),
    sensitivity: state.sensitivity == null ? "–" : number(state.sensitivity, 2), firmware: state.firmware };
  return [name, state.product ?? "–", Object.entries(values).map(([field, value]) => [value, differs.includes(field)])];
}

function drawSetUps(setUps) {
  const rows = [...setUps].sort((a, b) => a[1].localeCompare(b[1]) || a[0].localeCompare(b[0], undefined, { numeric: true }))
    .map(([name, product, cells]) => [name, product, ...cells.map(([value, differs]) => (differs ? h("b.badge.uninspected", value) : value))]);
  return rows.length > 0 && card("Set-ups", h("div.set-ups", table(["Station", "Product", ...Object.values(DIFFERENCES).map(capital)], rows)),
    faint("Marked: unlike most stations that run the same product, or for the version, most of all. Equal codes mean equal files."));
}
