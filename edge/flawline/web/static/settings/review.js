// The way of every change: the station checks it and shows its effect, and only then is it saved.

import { post } from "../api.js";
import { button, dialog, faint, fill, form, h, submit, table } from "../dom.js";
import { inUnits } from "../lengths.js";
import { badge, capital, counted, number, percent } from "../words.js";

const MOST_SHOWN = 8;
const TONES = { ok: "pass", failed: "reject", mind: "uninspected", skipped: "uninspected" };

/** The page shows no file, so a file's name and line would only puzzle. `where` puts the line in its own terms. */
const plainly = (message, where) => inUnits(message.replace(/^\/.*?\.(?:ya?ml|csv|xlsx):(?:(\d+):)? ?/gm, (_, line) => where(Number(line))));

/**
 * A form whose button sends `change()` to `path`. `page` has `saved(answer, text)` and `reload()`.
 * `explain` may reword a refusal, and `where` its line.
 */
export function editorForm(page, { path, change, where = () => "", explain = (text) => text }, ...children) {
  const problem = h("div.stack");
  const refuse = (error) => {
    fill(problem, h("div.note.reject.stack", { role: "alert" }, explain(plainly(error.message, where)), error.status === 409 && h("div.row", button("Load it again", page.reload, ".small"))));
    problem.scrollIntoView({ block: "center" });
  };

  async function review() {
    if (bar.hidden) return; // Enter in a field, with nothing changed
    fill(problem);
    const values = change();
    const preview = await post(path, values).catch(refuse);
    if (!preview) return;
    const save = async () => {
      const answer = await post(path, { ...values, save: true }).catch(refuse);
      shown.close();
      if (answer) await page.saved(answer, "Saved.");
    };
    const shown = dialog("Review the change", [drawPreview(preview), preview.files.length > 0 && h("div.row", button("Save", save, ".primary"))], ".review");
  }

  const bar = h("div.save-bar", { hidden: true }, h("span", "Not saved yet"), button("Discard", page.reload), submit("Review and save"));
  const element = form(review, children, problem, bar);
  for (const name of ["input", "change"]) element.addEventListener(name, () => (bar.hidden = false));
  return element;
}

function drawPreview({ files, regraded, advice, restarts }) {
  if (!files.length) return h("p", "Nothing has changed.");
  return [
    advice.map(({ subject, status, text }) => h(`p.note.${TONES[status]}`, h("b", `${subject}. `), inUnits(text))),
    regraded.map(drawRegraded),
    h("p", restarts ? "Saving starts the station again. For some seconds nothing is inspected or sorted, so stop the belt." : "It takes effect from the next piece on."),
    faint(`Written to ${files.join(" and ")}. You can undo it.`),
  ];
}

function drawRegraded({ product, pieces }) {
  if (!pieces.length) return faint(`No piece of ${product} is stored yet to try it on.`);
  const row = (label, cell) => [label, ...["now", "then"].map((side) => h("b", cell(pieces.map((piece) => piece[side]))))];
  const count = (label, test) => row(label, (all) => number(all.filter(test).length));
  const sum = (all, key) => all.reduce((total, each) => total + each[key], 0);
  const grades = [...new Set(pieces.flatMap(({ now, then }) => [now.grade, then.grade]))].filter(Boolean).sort();
  const hasCuts = pieces.some(({ now, then }) => now.cut_yield != null || then.cut_yield != null);
  const changed = pieces.filter(({ now, then }) => now.verdict !== then.verdict || now.grade !== then.grade);
  const result = ({ verdict, grade }) => [badge(verdict), grade && h("b", grade)];
  return [
    h("h3", `On the last ${counted(pieces.length, "piece")} of ${product}`),
    table(["", "Now", "After"], [
      count("Passed", (each) => each.verdict === "pass"),
      count("Rejected", (each) => each.verdict === "reject"),
      ...grades.map((grade) => count(`Grade ${grade}`, (each) => each.grade === grade)),
      ...(hasCuts ? [row("Parts", (all) => number(sum(all, "parts"))), row("Their value", (all) => number(sum(all, "value"), 2)), row("Mean cut yield", (all) => percent(sum(all, "cut_yield") / all.length))] : []),
    ]),
    hasCuts && faint("Each board is cut as if it were the first of its lot."),
    h("h3", changed.length ? `${counted(changed.length, "piece")} would be graded otherwise` : "No piece would be graded otherwise"),
    changed.slice(0, MOST_SHOWN).map(({ seq, now, then }) =>
      h("div", h("div.row", `Piece ${seq}`, result(now), "→", result(then)), then.reason && faint(capital(inUnits(then.reason))))),
  ];
}
