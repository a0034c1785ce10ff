// What another model or sensitivity makes of the stored pieces, beside the present one.

import { button, faint, h, table } from "../dom.js";
import { openPiece } from "../piece.js";
import { strip } from "../piece_map.js";
import { badge, capital, counted, number } from "../words.js";

const SIDES = ["present", "other"];
const MOST_SHOWN = 12;

export function drawReplay({ change, pieces, total, known, is_running, error, notes }, use) {
  const name = change.model ?? `sensitivity ${number(change.sensitivity, 1)}`;
  const title = h("h2", `${capital(name)} on ${counted(total, "stored piece")}`);
  if (error) return [title, h("p.note.reject", error)];
  const totals = table(["", "Now", `With ${name}`], summary(pieces));
  if (is_running) return [title, h("progress", { max: total, value: pieces.length || null }), totals];
  const weight = ({ present, other }) =>
    4 * (present.verdict !== other.verdict) + 2 * (present.grade !== other.grade) + (present.defect_count !== other.defect_count);
  const changed = pieces.filter(weight).sort((a, b) => weight(b) - weight(a));
  return [
    h("div.row.apart", title, button(`Use ${name}`, () => use(change), ".primary")),
    notes.map((note) => h("p.note.uninspected", note)),
    totals,
    known.length > 0 && faint(`The model was taught from ${known.length} of these pieces, so they flatter it. Run fresh ones for a fair test.`),
    h("h3", changed.length ? `${counted(changed.length, "piece")} would differ` : "No piece would differ"),
    changed.slice(0, MOST_SHOWN).map((piece) => drawPair(piece, name)),
    changed.length > MOST_SHOWN && faint(`The ${MOST_SHOWN} that differ most are shown.`),
  ];
}

function summary(pieces) {
  const row = (label, cell) => [label, ...SIDES.map((side) => h("b", cell(pieces.map((piece) => piece[side]))))];
  const withVerdict = (verdict) => (results) => results.filter((result) => result.verdict === verdict).length;
  const marked = (label, key) => {
    const flags = (results) => results.flatMap((result) => result[key]);
    return pieces.some((piece) => piece.present[key].length) && row(label, (results) => `${flags(results).filter(Boolean).length} of ${flags(results).length}`);
  };
  return [
    row("Passed", withVerdict("pass")),
    row("Rejected", withVerdict("reject")),
    pieces.some((piece) => SIDES.some((side) => piece[side].verdict === "uninspected")) && row("Not inspected", withVerdict("uninspected")),
    row("Defects found", (results) => number(results.reduce((sum, result) => sum + result.defect_count, 0))),
    marked("Marked false alarms raised", "false_alarms_raised"),
    marked("Marked misses found", "misses_found"),
  ].filter(Boolean);
}

function drawPair(piece, name) {
  const side = (result, label) =>
    h("div.stack",
      h("div.row", badge(result.verdict), result.grade && h("b", result.grade), h("span.faint", `${label} · ${counted(result.defect_count, "defect")}`)),
      strip(piece, result.boxes));
  return h("div.columns.pair", { onclick: () => openPiece(piece.id) }, side(piece.present, `Piece ${piece.seq} now`), side(piece.other, `With ${name}`));
}
