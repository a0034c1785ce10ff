// The controls with which an operator corrects a piece, and finishes its review.

import { get } from "./api.js";
import { ask, button, field, h, options } from "./dom.js";
import { capital, spoken } from "./words.js";

const NEW_CLASS = "\n"; // no class can have this name

const endsReview = ({ kind, defect_index }) => defect_index == null && kind !== "miss";
export const isAllGood = (annotations) => annotations.some((each) => endsReview(each) && each.kind === "false_alarm");
const undoable = (selector, text, annotation, { remove }) => h(selector, h("span", text), button("Undo", () => remove(annotation), ".small"));

export function drawReview(piece, annotations, actions) {
  const ending = annotations.find(endsReview);
  if (ending) return undoable("div.row.apart.note.pass", isAllGood(annotations) ? "Reviewed: a good piece." : "Reviewed: its defects are as listed.", ending, actions);
  return h("div.row.apart.note",
    h("span", "Correct what is wrong, look the whole piece over, then finish. Only reviewed pieces are learnt from."),
    h("div.row",
      piece.defects.length > 0 && button("The whole piece is good", () => actions.finish("false_alarm"), ".small"),
      button("Finish the review", () => actions.finish("reviewed"), ".small.primary")));
}

export const drawMisses = (annotations, actions) =>
  annotations.filter(({ kind }) => kind === "miss").map((miss) =>
    undoable("div.row.apart.note", `Missed: ${spoken(miss.label ?? "defect")}${miss.note && ` (${miss.note})`}`, miss, actions));

export function defectButtons(defect_index, annotation, { add, remove }) {
  if (annotation) return h("div.row.verdicts", button("Undo", () => remove(annotation), ".small"));
  return h("div.row.verdicts",
    button("Confirm", () => add({ kind: "confirmed", defect_index }), ".small"),
    button("Rename", () => askForClass("What is it?", "Rename it", (values) => add({ kind: "renamed", defect_index, ...values })), ".small"),
    button("False alarm", () => add({ kind: "false_alarm", defect_index }), ".small"));
}

export const askForMiss = (box_mm, face, { add }) => askForClass("What was missed?", "Mark it", (values) => add({ kind: "miss", box_mm, face, ...values }));

/** Nothing is chosen beforehand, or a hurried operator would teach whichever class comes first. */
async function askForClass(title, action, work) {
  const classes = await get("review/classes");
  const name = h("input", { name: "added", maxlength: 50, pattern: ".*\\S.*", required: true, disabled: true });
  const naming = Object.assign(field("Name of the new kind", name), { hidden: true });
  const onchange = ({ target }) => {
    naming.hidden = name.disabled = target.selectedIndex !== target.length - 1;
    name.focus();
  };
  const plain = (text) => text.trim().toLowerCase().replace(/[\s_]+/g, "_");
  const choices = [["", "Choose…"], ...classes.map((label) => [label, capital(spoken(label))]), [NEW_CLASS, "A new kind…"]];
  const send = ({ label, added, note }) => work({ note, label: added ? (classes.find((known) => plain(known) === plain(added)) ?? plain(added)) : label });
  ask(title, action, send,
    field("Kind of defect", h("select", { name: "label", required: true, onchange }, options(choices))),
    naming,
    field("Note", h("input", { name: "note", maxlength: 2000 })));
}
