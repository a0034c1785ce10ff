// A piece from above, leading end at the left, with its defects and cuts.

import { h, svg } from "./dom.js";
import { classChip, colourOf, counted, number, percent, spoken } from "./words.js";

const MOST_SHAPES = 400;
export const pictureOf = (id, name = "overview") => `api/pieces/${encodeURIComponent(id)}/${name}.jpg`;

/** `boxes` are lists of class, left, start, right and end in mm. A very long piece is drawn wider than it is. */
export function strip(piece, boxes, hasPicture = true) {
  const { length_mm: length, width_mm: width } = piece;
  const pad = Math.max(length, 4 * width) / 300; // so that the frame does not hide a small defect
  const shapes = boxes.slice(0, MOST_SHAPES).map(([label, left, start, right, end]) =>
    svg("rect", { x: start - pad, y: width - right - pad, width: end - start + 2 * pad, height: right - left + 2 * pad, rx: pad, stroke: colourOf(label) }));
  return h("div.strip", { style: `--shape:${length / Math.max(width, 0.001)}` },
    hasPicture && h("img", { src: pictureOf(piece.id), alt: "" }),
    svg("svg.outlines", { viewBox: `0 0 ${length} ${width}`, preserveAspectRatio: "none" }, shapes));
}

export function pieceMap(piece) {
  const boxes = piece.defects.map((defect) => [defect.class, defect.left_mm, defect.start_mm, defect.right_mm, defect.end_mm]);
  const drawn = strip(piece, boxes, piece.sections.length > 0);
  const place = ([start, end]) => `left:${(100 * start) / piece.length_mm}%;width:${(100 * (end - start)) / piece.length_mm}%`;
  const hasCutList = piece.cut_yield != null;
  const bounds = [0, ...piece.cuts.flatMap((cut) => [cut.start_mm, cut.end_mm]), piece.length_mm];
  for (let at = 0; hasCutList && at < bounds.length; at += 2) drawn.lastChild.before(h("i.waste", { style: place(bounds.slice(at, at + 2)) }));
  const cuts = piece.cuts.map((cut) =>
    h("span", { style: place([cut.start_mm, cut.end_mm]), title: `${cut.part}: ${number(cut.start_mm)} to ${number(cut.end_mm)} mm` },
      h("b", number(cut.end_mm - cut.start_mm)), cut.part));
  const classes = Object.entries(piece.class_counts).map(([label, count]) => classChip(label, `${spoken(label)} × ${count}`));
  return h("div.stack",
    h("div.map", { style: drawn.getAttribute("style") },
      h("div.row.apart.faint", h("span", "0 · leading end"), h("span", `${number(piece.length_mm)} mm`)),
      drawn,
      cuts.length > 0 && h("div.cuts", cuts)),
    h("div.row.apart", h("div.row", classes), hasCutList && h("b", `${counted(cuts.length, "part")} · yield ${percent(piece.cut_yield)}`),
      piece.dirt?.mm2_per_m2 != null && h("b", `Dirt ${number(piece.dirt.mm2_per_m2, 1)} mm²/m²`)));
}
