// Live: what the camera sees, and what became of the last piece.

import { get } from "./api.js";
import { empty, fill, h, redraw, svg, table } from "./dom.js";
import { jobCard } from "./job.js";
import { size } from "./lengths.js";
import { openPiece } from "./piece.js";
import { pieceMap } from "./piece_map.js";
import { watch } from "./status.js";
import { VERDICTS, capital, classChip, colourOf, figure, number, percent, when } from "./words.js";

const SHOWN_AT_LEAST_MS = 1000;

export function live(signal) {
  const verdict = h("section.verdict", h("b", "Waiting"), h("p", "No piece has come yet."));
  const map = h("section.card.map-card", h("h2", "Last piece"), empty("Its map appears here."));
  const view = h("div.view");
  const legend = h("div.row.legend");
  const counts = h("div.figures");
  const belt = h("div.belt");
  const recent = h("div.recent");
  const parts = h("details.card.wanted", { hidden: true }, h("summary", "Wanted parts in this lot"), h("div"));
  let shownId = null;
  let shownAt = -Infinity;

  async function showPiece(id) {
    [shownId, shownAt] = [id, performance.now()];
    const piece = await get(`pieces/${encodeURIComponent(id)}`).catch(() => (shownId = null));
    if (!piece || shownId !== id) return;
    const drawn = pieceMap(piece);
    await drawn.querySelector("img")?.decode().catch(() => {});
    if (shownId !== id) return;
    showVerdict(verdict, piece);
    fill(map, h("div.row.apart", h("h2", "Last piece"), h("button.small", { onclick: () => openPiece(id) }, "Look closer")), drawn);
  }

  watch((status) => {
    const { state, picture } = status;
    if (picture) showPicture(view, legend, picture);
    const newest = status.recent[0]?.id ?? null;
    if (newest && newest !== shownId && performance.now() - shownAt > SHOWN_AT_LEAST_MS) showPiece(newest);
    redraw(counts, [state.passed, state.rejected, state.uninspected], drawCounts);
    redraw(belt, [state.belt_mm_s, state.belt_limit_mm_s], drawBelt);
    redraw(recent, status.recent, (pieces) => pieces.map(drawRecent));
    parts.hidden = !status.parts.length;
    redraw(parts.lastChild, status.parts, drawParts);
  }, signal, true);

  const tally = h("section.card.tally", h("h2", "Since the station started"), counts, recent, belt);
  return h("div.live", verdict, h("section.camera", view, h("span.caption", "On the belt now"), legend), map, tally, jobCard(signal), parts);
}

function showVerdict(element, piece) {
  element.className = `verdict ${piece.verdict}`;
  fill(element,
    h("div.row.apart", h("b", VERDICTS[piece.verdict]), piece.grade && h("span.grade", h("small", "Grade"), piece.grade)),
    h("p", capital(piece.reason ?? (piece.defect_count ? "Within every limit." : "No defect found."))),
    h("small", `Piece ${piece.seq} · ${when(piece.time)} · ${size(piece)}`));
}

function showPicture(view, legend, { width, height, source, outlines }) {
  const image = view.querySelector("img") ?? h("img", { alt: "What the camera sees" });
  const shapes = outlines.map((outline) => svg("polygon", { points: outline.points.join(" "), stroke: colourOf(outline.class) }));
  image.onload = () => fill(view, image, svg("svg.outlines", { viewBox: `0 0 ${width} ${height}` }, shapes));
  image.src = source;
  redraw(legend, [...new Set(outlines.map((outline) => outline.class))].sort(), (labels) => labels.map((label) => classChip(label)));
}

function drawCounts([passed, rejected, uninspected]) {
  const total = passed + rejected + uninspected;
  return [
    figure(number(passed), "passed", "pass"),
    figure(number(rejected), "rejected", "reject"),
    figure(number(uninspected), "not inspected", "uninspected"),
    figure(percent(total ? passed / total : null), "pass rate"),
  ];
}

function drawBelt([speed, limit]) {
  const share = limit ? Math.abs(speed) / limit : 0;
  const tone = share > 1 ? "reject" : share > 0.85 ? "uninspected" : "pass";
  const perMinute = (mmPerS) => `${number(mmPerS * 0.06, 1)} m/min`;
  return [
    h("div.row.apart", h("span", "Belt ", h("b", perMinute(speed))), h("span.faint", limit ? `limit ${perMinute(limit)}` : "limit not known yet")),
    h(`div.meter.${tone}`, h("i", { style: `width:${Math.min(100 * share, 100)}%` })),
  ];
}

function drawRecent({ id, seq, verdict, grade }) {
  const title = `Piece ${seq}: ${VERDICTS[verdict]}`;
  const letter = grade ? [...grade][0] : { pass: "✓", reject: "✕", uninspected: "?" }[verdict];
  return h(`button.${verdict}`, { title, "aria-label": title, onclick: () => openPiece(id) }, letter);
}

function drawParts(parts) {
  const rows = parts.map((part) => [part.name, `${number(part.length_mm, 1)} mm`, number(part.made), part.quantity ?? "no limit"]);
  return table(["Part", "Length", "Planned", "Wanted"], rows);
}
