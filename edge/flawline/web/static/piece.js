// One piece in full: why it got its verdict, its pictures, and the operator's annotations.

import { addressValues, pushValues, replaceValues } from "./address.js";
import { get, post } from "./api.js";
import { button, dialog, empty, fact, faint, fill, h, svg, table, toast } from "./dom.js";
import { inUnits, length, size } from "./lengths.js";
import { askForMiss, defectButtons, drawMisses, drawReview, isAllGood } from "./marking.js";
import { facesOf, isOn, pictureOf, pieceMap } from "./piece_map.js";
import { decidingRule } from "./rule_words.js";
import { status } from "./status.js";
import { VERDICTS, capital, classChip, colourOf, number, spoken, when } from "./words.js";

const MOST_LISTED = 200;
const GATE = { passed: "let through", diverted: "diverted", diverted_late_verdict: "diverted: verdict came late", missed: "missed the piece" };

let shown = { id: null };
let reviewQueue = []; // pieces that open in turn as each is reviewed

/** The open piece is part of the address, so Back closes it, a reload keeps it, and it opens only once. */
export function openPiece(id, queue = []) {
  if (shown.id === id) return;
  reviewQueue = queue;
  pushValues({ ...addressValues(), piece: id });
  showAddressedPiece();
}

export async function showAddressedPiece() {
  const id = addressValues().piece ?? null;
  if (id === shown.id) return;
  const before = shown;
  const own = (shown = { id });
  before.element?.close();
  if (!id) return;
  const leave = () => {
    if (shown !== own) return;
    shown = { id: null };
    dispatchEvent(new Event("piececlosed"));
    if (history.state?.wasPushed) history.back();
    else replaceValues({ ...addressValues(), piece: null });
  };
  try {
    const piece = await get(`pieces/${encodeURIComponent(id)}`);
    if (shown === own) (own.element = showPiece(piece)).addEventListener("close", leave);
  } catch (error) {
    leave();
    toast(error.message, true);
  }
}

function showPiece(piece) {
  const path = `pieces/${encodeURIComponent(piece.id)}`;
  const [list, review, annotations] = [h("div.stack.defects"), h("div.stack"), { front: svg("g.annotations"), back: svg("g.annotations") }];
  const change = async (target, values) => {
    await post(target, values);
    showAnnotations((await get(path)).annotations);
  };
  const actions = {
    add: (annotation) => change(`${path}/annotations`, annotation),
    remove: (annotation) => change(`annotations/${annotation.id}/remove`),
    async finish(kind) {
      await actions.add({ kind });
      if (!reviewQueue.includes(piece.id)) return;
      const next = reviewQueue[reviewQueue.indexOf(piece.id) + 1];
      if (!next) return element.close();
      replaceValues({ ...addressValues(), piece: next });
      await showAddressedPiece();
    },
  };
  const face = drawFace(piece, annotations, actions);

  function showAnnotations(all) {
    for (const [side, group] of Object.entries(annotations))
      fill(group, all.filter(isOn(side)).filter((annotation) => annotation.box_mm).map((annotation) => svg("rect", rectangle(annotation.box_mm))));
    fill(review, piece.annotations && drawReview(piece, all, actions));
    fill(list, h("h3", "Defects"), drawMisses(all, actions), drawDefects(piece, all, actions, face));
  }

  showAnnotations(piece.annotations ?? []);
  // A mark's button turns into Undo, which the second half of a double click must not press.
  for (const part of [list, review]) part.addEventListener("click", (event) => event.detail > 1 && event.stopPropagation(), true);
  const element = dialog(`Piece ${piece.seq}`, [drawFacts(piece), pieceMap(piece), drawCuts(piece), review, h("div.columns", list, face)], ".wide");
  const scroller = face.querySelector(".face");
  const place = (piece.defects[piece.defect_index]?.along_mm ?? 0) / piece.length_mm;
  scroller?.scrollTo(0, place * scroller.scrollHeight - scroller.clientHeight / 3);
  return element;
}

function drawFacts(piece) {
  const verdict = VERDICTS[piece.verdict] + (piece.grade ? `, grade ${piece.grade}` : "");
  return [
    h(`p.note.${piece.verdict}`, h("b", `${verdict}. `), piece.reason && `${capital(inUnits(piece.reason))}.`),
    h("dl.facts",
      fact("Seen", when(piece.time)),
      status().screens.includes("stations") && fact("Station", piece.station),
      fact("Size", size(piece)),
      piece.bow_mm >= 1 && fact("Bow", length(piece.bow_mm)),
      piece.lot && fact("Lot", piece.lot),
      piece.supplier && fact("Supplier", piece.supplier),
      fact("Product", piece.product),
      fact("Model", piece.model),
      piece.gate && fact("Gate", GATE[piece.gate] ?? piece.gate),
      piece.rule && fact("Deciding rule", decidingRule(piece, status().product?.mm_per_rule_unit))),
  ];
}

function drawCuts({ cuts }) {
  const rows = cuts.map((cut) => [cut.part, length(cut.start_mm, 1), length(cut.end_mm, 1), number(cut.value, 2)]);
  return cuts.length > 0 && h("details", h("summary", "Cut list"), table(["Part", "From", "To", "Value"], rows));
}

function drawDefects(piece, annotations, actions, face) {
  if (!piece.defects.length) return empty("None was found.");
  const decides = (index) => index === piece.defect_index;
  const order = [...piece.defects.keys()].sort((a, b) => decides(b) - decides(a) || piece.defects[b].length_mm - piece.defects[a].length_mm);
  const rows = order.slice(0, MOST_LISTED).map((index) => {
    const defect = piece.defects[index];
    const annotation = annotations.find((each) => each.defect_index === index);
    const find = () => face.querySelector(`[data-index="${index}"]`)?.scrollIntoView({ block: "center", behavior: "smooth" });
    const label = annotation?.kind === "renamed" ? annotation.label : null;
    return h(annotation?.kind === "false_alarm" || isAllGood(annotations) ? "div.defect.struck" : "div.defect",
      (piece.sections.length > 0 || defect.has_picture === true) && h("img", { src: pictureOf(piece.id, `defects/${index}`), alt: "", loading: "lazy", onclick: find }),
      h("div",
        h("div.row", classChip(label ?? defect.class, capital(spoken(label ?? defect.subtype ?? defect.class))), label && h("span.faint", `was ${spoken(defect.class)}`),
          annotation?.kind === "confirmed" && h("span.badge.pass", "confirmed"), decides(index) && h("span.badge", "deciding")),
        faint(`${size(defect, 1)} · ${number(defect.area_mm2, defect.area_mm2 < 10 ? 2 : 0)} mm² · at ${length(defect.along_mm)}${defect.face ? ` · ${defect.face}` : ""}`)),
      piece.annotations && !isAllGood(annotations) && defectButtons(index, annotation, actions));
  });
  return [rows, order.length > MOST_LISTED && faint(`The ${MOST_LISTED} largest of ${number(order.length)} are listed.`)];
}

const rectangle = ([left, start, right, end]) => ({ x: left, y: start, width: right - left, height: end - start });

/** One face's stored pictures at full size, leading end at the top. Its units are millimetres; the back is mirrored into the front's frame. */
function drawSide(piece, side, annotations) {
  const transform = side === "back" ? `matrix(${-piece.width_mm / piece.back.width_mm} 0 0 ${piece.length_mm / piece.back.length_mm} ${piece.width_mm} 0)` : "";
  const pictures = piece.sections.map((section, index) =>
    isOn(side)(section) && svg("image", { href: pictureOf(piece.id, `sections/${index}`), x: section.left_mm, y: section.start_mm, width: section.width_mm, height: section.length_mm }));
  const outlines = piece.defects.map((defect, index) =>
    isOn(side)(defect) && svg("polygon", { points: piece.outlines[index].join(" "), stroke: colourOf(defect.class), "data-index": index }));
  const deciding = piece.defects[piece.defect_index];
  const margin = piece.width_mm / 40;
  const frame = deciding && isOn(side)(deciding) && rectangle([deciding.left_mm - margin, deciding.start_mm - margin, deciding.right_mm + margin, deciding.end_mm + margin]);
  const marks = svg("g.marks", outlines, frame && svg("g.deciding", svg("rect", frame), svg("rect", frame)));
  return svg("svg.outlines", { viewBox: `0 0 ${piece.width_mm} ${piece.length_mm}` }, svg("g", piece.sections.some(isOn(side)) ? { transform } : {}, pictures), marks, annotations);
}

function drawFace(piece, annotations, actions) {
  if (!piece.sections.length) return empty(piece.annotations ? "The pictures of this piece are not kept." : "Whole pictures stay on the station.");
  const sides = facesOf(piece).map((side) => drawSide(piece, side, annotations[side]));
  const onchange = ({ target }) => target.closest("dialog").classList.toggle("bare", !target.checked);
  const showing = h("label.row.check", h("input", { type: "checkbox", checked: true, onchange }), "Outlines");
  const hint = h("span.faint");
  const toggle = h("button.small", { type: "button", onclick: () => setMarking(toggle.ariaPressed !== "true") }, "Mark a missed defect");

  function setMarking(isOn) {
    toggle.ariaPressed = isOn;
    for (const side of sides) side.classList.toggle("marking", isOn);
    fill(hint, isOn && "Drag a box around it.");
  }

  facesOf(piece).forEach((side, index) =>
    onBoxDragged(sides[index], (box) => {
      setMarking(false);
      askForMiss(box, side, actions).catch((error) => toast(error.message, true));
    }));
  return h("div.stack", h("div.row.apart", h("h3", piece.back ? "Front, and back as seen through it" : "As inspected"), showing, hint, piece.annotations && toggle), h(piece.back ? "div.face.both" : "div.face", sides));
}

function onBoxDragged(face, finish) {
  const inMm = (event) => new DOMPoint(event.clientX, event.clientY).matrixTransform(face.getScreenCTM().inverse());
  const draft = svg("g.annotations");
  let first = null;
  const boxTo = ({ x, y }) => [Math.min(first.x, x), Math.min(first.y, y), Math.max(first.x, x), Math.max(first.y, y)];
  face.append(draft);
  face.addEventListener("pointerdown", (event) => {
    if (!face.classList.contains("marking")) return;
    first = inMm(event);
    face.setPointerCapture(event.pointerId);
  });
  face.addEventListener("pointermove", (event) => first && fill(draft, svg("rect", rectangle(boxTo(inMm(event))))));
  face.addEventListener("pointerup", (event) => {
    const box = first && boxTo(inMm(event));
    first = null;
    fill(draft);
    if (box && box[2] > box[0] && box[3] > box[1]) finish(box);
  });
}
