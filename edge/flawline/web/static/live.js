// Live: what the camera sees, and what became of the last piece.

import { get } from "./api.js";
import { button, empty, fill, h, redraw, svg, table } from "./dom.js";
import { jobCard, order } from "./job.js";
import { inUnits, length, size, speed } from "./lengths.js";
import { openPiece } from "./piece.js";
import { cutList, pieceMap } from "./piece_map.js";
import { conditionOf, status, watch } from "./status.js";
import { VERDICTS, capital, classChip, colourOf, figure, number, percent, when } from "./words.js";

const SHOWN_AT_LEAST_MS = 1000;
const RECORD_PATIENCE_MS = 600;
const FROZEN_AFTER_S = 3;
const NOT_INSPECTING = ["paused", "camera_fault", "drift"];
const NOT_INSPECTED = "Pieces that come by now are not inspected.";
const NEXT_RUN = {
  back: ["Turn it over", "", "Run its back, with the same end leading. If you take it away instead, press New board."],
  unknown: ["Front or back?", "uninspected", "The order is in doubt. Press New board, then run a front."],
};

export function live(signal) {
  const verdict = h("section.verdict");
  const map = h("section.card.map-card");
  const [view, caption, legend] = [h("div.view"), h("span.caption"), h("div.row.legend")];
  const camera = h("section.camera", view, caption, legend);
  const [counts, belt, recent] = [h("div.figures"), h("div.belt"), h("div.recent")];
  const parts = h("details.card.wanted", { hidden: true }, h("summary", "Wanted parts in this lot"), h("div"));
  const shown = { piece: null, at: -Infinity };
  let isLoading = false;
  let behindSince = null;

  function show(piece, drawn) {
    Object.assign(shown, { piece, at: piece ? performance.now() : -Infinity });
    behindSince = null;
    const closer = piece?.seq && h("button.small", { onclick: () => openPiece(piece.id) }, "Look closer");
    fill(map, h("div.row.apart", h("h2", "Last piece"), closer), drawn);
    showVerdict();
  }

  function showVerdict(isCutOff = false) {
    const trouble = isCutOff ? ["No contact", "", "The station may be inspecting, or may not."] : whyNoVerdict(status(), shown.piece);
    verdict.className = `verdict ${trouble ? trouble[1] : shown.piece.verdict}`;
    map.classList.toggle("outdated", Boolean(trouble && shown.piece));
    redraw(verdict, [trouble, shown.piece?.id, shown.piece?.seq], () => (trouble ? drawTrouble(trouble, shown.piece) : drawVerdict(shown.piece)));
  }

  async function showRecord(id) {
    const before = shown.piece?.id;
    isLoading = true;
    try {
      const piece = await get(`pieces/${encodeURIComponent(id)}`, {}, AbortSignal.timeout(3000));
      const drawn = pieceMap(piece);
      await drawn.querySelector("img")?.decode().catch(() => {});
      if ([id, before].includes(shown.piece?.id)) show(piece, drawn); // a later verdict may be up by now
    } catch {
      // The verdict is shown without its record.
    }
    isLoading = false;
  }

  /** The map comes from the store, but the verdict never waits long for it. */
  function followPieces({ latest, recent: stored }) {
    if (!latest) return shown.piece && show(null, empty("Its map appears here."));
    const isNew = latest.id !== shown.piece?.id;
    if (isNew && performance.now() - shown.at < SHOWN_AT_LEAST_MS) return;
    if (isNew) behindSince ??= performance.now();
    if ((isNew || !shown.piece.seq) && !isLoading && stored.some(({ id }) => id === latest.id)) showRecord(latest.id);
    const isOverdue = isNew && (!shown.piece || performance.now() - behindSince > RECORD_PATIENCE_MS);
    if (isOverdue) show(latest, [empty(isLoading ? "Its picture is coming." : "Its record and picture are not stored yet."), cutList(latest)]);
  }

  show(null, empty("Its map appears here."));
  addEventListener("cutoff", () => showVerdict(true), { signal });
  watch((now) => {
    const { state, picture, picture_age_s: ageS } = now;
    if (picture) showPicture(view, legend, picture);
    const isFrozen = ageS == null || ageS >= FROZEN_AFTER_S || state.state === "camera_fault" || now.is_calibrating || now.has_ended;
    camera.classList.toggle("outdated", isFrozen);
    redraw(caption, !isFrozen ? "On the belt now" : ageS == null ? "No picture has come" : `Not live: last picture${ago(ageS)}`, (text) => text);
    followPieces(now);
    showVerdict();
    redraw(counts, [state.passed, state.rejected, state.uninspected], drawCounts);
    redraw(belt, [isFrozen ? null : state.belt_mm_s, state.belt_limit_mm_s], drawBelt);
    redraw(recent, now.judged, (pieces) => pieces.map(drawRecent));
    parts.hidden = !now.parts.length;
    redraw(parts.lastChild, now.parts, drawParts);
  }, signal, true);

  const tally = h("section.card.tally", h("h2", "Since the station started"), counts, recent, belt);
  return h("div.live", verdict, camera, map, tally, jobCard(signal), parts);
}

const ago = (seconds) => (seconds < FROZEN_AFTER_S ? "" : seconds < 120 ? `, ${seconds} s ago` : `, ${number(seconds / 60)} min ago`);

/** A headline, a tone and a sentence, where the last verdict could be taken for that of a board that was not judged. */
function whyNoVerdict(now, piece) {
  const { state, latest } = now;
  if (NOT_INSPECTING.includes(state.state)) return [...conditionOf(now), NOT_INSPECTED];
  if (now.is_paused || now.is_calibrating) return ["Paused", "uninspected", NOT_INSPECTED];
  if (state.state === "disk_trouble" && !piece?.seq) return [...conditionOf(now), "Pieces are not being recorded."];
  if (now.has_ended) return ["Ended", "", "The recording has ended. Its pieces are in History."];
  if (NEXT_RUN[now.next_run]) return NEXT_RUN[now.next_run];
  if (!piece) return ["Waiting", "", now.recent.length ? "No piece has come since the start." : "No piece has come yet. Run one past the camera."];
  return latest && !latest.is_current ? ["Waiting", "", "Belt may have gone by unseen since the last piece."] : null;
}

const about = (piece) => [piece.seq && `Piece ${piece.seq}`, when(piece.time), size(piece)].filter(Boolean).join(" · ");

function drawTrouble(trouble, piece) {
  const [headline, , sentence] = trouble;
  const newBoard = Object.values(NEXT_RUN).includes(trouble) && button("New board", () => order("trigger"), ".primary");
  const last = piece && `Last judged: ${VERDICTS[piece.verdict].toLowerCase()}${piece.grade ? `, grade ${piece.grade}` : ""} · ${about(piece)}`;
  return [h("div.row.apart", h("b.long", headline), newBoard), h("p", sentence), last && h("small", last)];
}

const drawVerdict = (piece) => [
  h("div.row.apart", h("b", VERDICTS[piece.verdict]), piece.grade && h("span.grade", h("small", "Grade"), piece.grade)),
  h("p", capital(inUnits(piece.reason ?? (piece.defect_count ? "Within every limit." : "No defect found.")))),
  h("small", about(piece)),
];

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

function drawBelt([mmPerS, limit]) {
  const share = limit ? Math.abs(mmPerS) / limit : 0;
  const tone = share > 1 ? "reject" : share > 0.85 ? "uninspected" : "pass";
  return [
    h("div.row.apart", h("span", "Belt ", h("b", mmPerS == null ? "not known" : speed(mmPerS))), h("span.faint", limit ? `limit ${speed(limit)}` : "limit not known yet")),
    h(`div.meter.${tone}`, h("i", { style: `width:${Math.min(100 * share, 100)}%` })),
  ];
}

function drawRecent({ id, verdict, grade }) {
  const title = `${VERDICTS[verdict]}${grade ? `, grade ${grade}` : ""}`;
  const letter = grade ? [...grade][0] : { pass: "✓", reject: "✕", uninspected: "?" }[verdict];
  return h(`button.${verdict}`, { title, "aria-label": title, onclick: () => openPiece(id) }, letter);
}

function drawParts(parts) {
  const rows = parts.map((part) => [part.name, length(part.length_mm, 1), number(part.made), part.quantity ?? "no limit"]);
  return table(["Part", "Length", "Planned", "Wanted"], rows);
}
