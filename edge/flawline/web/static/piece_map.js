// A piece from above, leading end at the left, with its defects and cuts.

import { h, svg } from "./dom.js";
import { bareLength, isInch, length } from "./lengths.js";
import { capital, classChip, colourOf, counted, number, percent, spoken } from "./words.js";

const MOST_SHAPES = 400;
export const pictureOf = (id, name = "overview") => `api/pieces/${encodeURIComponent(id)}/${name}.jpg`;

/** `boxes` are lists of class, left, start, right and end in mm. A very long piece is drawn wider than it is. */
export function strip(piece, boxes, hasPicture = true, picture = "overview") {
  const { length_mm: along, width_mm: width } = piece;
  const pad = Math.max(along, 4 * width) / 300; // so that the frame does not hide a small defect
  const shapes = boxes.slice(0, MOST_SHAPES).map(([label, left, start, right, end]) =>
    svg("rect", { x: start - pad, y: width - right - pad, width: end - start + 2 * pad, height: right - left + 2 * pad, rx: pad, stroke: colourOf(label) }));
  return h("div.strip", { style: `--shape:${along / Math.max(width, 0.001)}` },
    hasPicture && h("img", { src: pictureOf(piece.id, picture), alt: "" }),
    svg("svg.outlines", { viewBox: `0 0 ${along} ${width}`, preserveAspectRatio: "none" }, shapes));
}

/** Lengths stand in a list that wraps. Inside the bar, a short part's would be clipped into another number. */
export const cutList = ({ cuts }) =>
  cuts.length > 0 &&
  h("ol.cut-list", cuts.map((cut) => h("li", h("b", bareLength(cut.end_mm - cut.start_mm, 1), !isInch() && h("small", " mm")), h("span", cut.part))));

export const facesOf = (piece) => (piece.back ? ["front", "back"] : ["front"]);
export const isOn = (face) => (thing) => (thing.face ?? "front") === face;

/** The back lies under the front, as if seen through the board. */
function faceStrip(piece, face) {
  const boxes = piece.defects.filter(isOn(face)).map((defect) => [defect.class, defect.left_mm, defect.start_mm, defect.right_mm, defect.end_mm]);
  const drawn = strip(piece, boxes, piece.sections.some(isOn(face)), face === "back" ? "back" : "overview");
  if (piece.back) drawn.append(h("span.face-name", capital(face)));
  const deciding = piece.defects[piece.defect_index];
  if (deciding && isOn(face)(deciding)) drawn.append(h("span.pointer", { title: "The deciding defect", style: `left:${(100 * deciding.along_mm) / piece.length_mm}%;top:${100 - (100 * deciding.across_mm) / piece.width_mm}%` }));
  return drawn;
}

export function pieceMap(piece) {
  const strips = facesOf(piece).map((face) => faceStrip(piece, face));
  const deciding = piece.defects[piece.defect_index];
  const place = ([start, end]) => `left:${(100 * start) / piece.length_mm}%;width:${(100 * (end - start)) / piece.length_mm}%`;
  const hasCutList = piece.cut_yield != null;
  const bounds = [0, ...piece.cuts.flatMap((cut) => [cut.start_mm, cut.end_mm]), piece.length_mm];
  for (let at = 0; hasCutList && at < bounds.length; at += 2)
    for (const drawn of strips) drawn.querySelector("svg").before(h("i.waste", { style: place(bounds.slice(at, at + 2)) }));
  const cuts = piece.cuts.map((cut, index) =>
    h("span", { style: place([cut.start_mm, cut.end_mm]), title: `${cut.part}: ${length(cut.start_mm)} to ${length(cut.end_mm)}` }, h("b", index + 1)));
  const classes = Object.entries(piece.class_counts).map(([label, count]) => classChip(label, `${spoken(label)} × ${count}`));
  return h("div.stack",
    h("div.map", { style: strips[0].getAttribute("style") },
      h("div.row.apart.faint", h("span", "0 · leading end"), h("span", length(piece.length_mm))),
      strips,
      cuts.length > 0 && h("div.cuts", cuts)),
    cutList(piece),
    h("div.row.apart", h("div.row", deciding && h("span.chip", h("span.pointer"), "deciding"), classes), hasCutList && h("b", `${counted(cuts.length, "part")} · yield ${percent(piece.cut_yield)}`),
      piece.dirt?.mm2_per_m2 != null && h("b", `Dirt ${number(piece.dirt.mm2_per_m2, 1)} mm²/m²`)));
}
