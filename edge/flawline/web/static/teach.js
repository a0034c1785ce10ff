// Teach: learn a surface from good pieces, correct the model, and try a change on stored pieces before making it.

import { get, post, repeat } from "./api.js";
import { busy, button, card, empty, faint, field, fill, form, h, options, redraw, submit, toast } from "./dom.js";
import { order } from "./job.js";
import { pictureOf } from "./piece_map.js";
import { status, watch } from "./status.js";
import { drawReplay, unnamedNote } from "./replay.js";
import { counted, number } from "./words.js";

const SHOWN_AT_FIRST = 48;
const STILL_MS = 4000;
const chosen = { after: null, onlyClear: false, leftOut: new Set() };

export function teach(signal) {
  const [progress, models, marks, replay] = [h("div.stack"), h("div.stack"), h("div.stack"), h("section.card.replay", { hidden: true })];
  let isWorking = false;

  async function update() {
    const now = await get("teach");
    const { model } = status().product;
    isWorking = now.training?.is_running || now.replay?.is_running;
    redraw(progress, [now.training, model], () => drawTraining(now.training, model, actions));
    redraw(models, [now.models, now.can_roll_back, model, status().product.rules], () => drawModels(now, model, actions));
    redraw(marks, [now.false_alarms, now.misses], drawMarks);
    replay.hidden = !now.replay;
    redraw(replay, now.replay, () => now.replay && drawReplay(now.replay, actions.use));
  }

  const actions = {
    send: (path, values) => post(`teach/${path}`, values).then(update),
    try: (change) => actions.send("replay", change).then(() => replay.scrollIntoView({ behavior: "smooth", block: "nearest" })),
    async use(change) {
      const { unnamed_classes } = await order("teach/use", change);
      toast(`In use from the next piece on. ${unnamed_classes.length ? unnamedNote(unnamed_classes) : ""}`);
      await update();
    },
    async rollBack() {
      await order("teach/roll-back");
      toast(`Back to ${status().product.model}.`);
      await update();
    },
  };

  repeat(update, () => (isWorking ? 400 : 1000), signal);
  return h("div.stack",
    trainingCard(progress, actions, signal),
    h("div.columns", sensitivityCard(actions, signal), card("Model", models), card("Corrections", marks)),
    replay);
}

function trainingCard(progress, actions, signal) {
  const [tiles, count, hint] = [h("div.tiles"), h("b"), h("p")];
  let pieces = [];
  let drawn = new Map();
  let touchedAt = -Infinity;
  const ticked = () => pieces.map((piece) => piece.id).filter((id) => !chosen.leftOut.has(id));
  const showCount = () => fill(count, `${counted(ticked().length, "good piece")} chosen`);

  function tile({ id, seq, defect_count }) {
    const onchange = ({ target }) => showCount(chosen.leftOut[target.checked ? "delete" : "add"](id));
    const box = h("input", { type: "checkbox", checked: !chosen.leftOut.has(id), onchange, "aria-label": `Piece ${seq} is good` });
    const caption = h("span.row", box, seq, defect_count > 0 && h("span.faint", `${defect_count} found`));
    return h("label.tile", h("img", { src: pictureOf(id), alt: "", loading: "lazy" }), caption);
  }

  async function update() {
    const isCollecting = chosen.after != null;
    pieces = await get("teach/pieces", { after: chosen.after, limit: isCollecting ? 300 : SHOWN_AT_FIRST, only_clear: chosen.onlyClear });
    drawn = new Map(pieces.map((piece) => [piece.id, drawn.get(piece.id) ?? tile(piece)]));
    redraw(tiles, [...drawn.keys()], () => (pieces.length ? [...drawn.values()] : empty("Pieces appear here as they come by.")));
    redraw(hint, isCollecting, () =>
      `Run 10 to 300 good pieces, as varied as good ones get. ${isCollecting ? "All since you started afresh" : "The latest"} are below: untick any that is not good.`);
    showCount();
  }

  // The list stands still while someone works in it, or a tick would land on the wrong piece.
  for (const name of ["pointermove", "pointerdown", "scroll"]) tiles.addEventListener(name, () => (touchedAt = performance.now()));
  repeat(() => performance.now() - touchedAt > STILL_MS && update(), () => 1500, signal);
  const afresh = () => update((chosen.after = status().recent[0]?.seq ?? 0));
  const onlyClear = h("input", { type: "checkbox", checked: chosen.onlyClear, onchange: () => busy(onlyClear, () => update((chosen.onlyClear = onlyClear.checked))) });
  const name = h("input", { name: "name", required: true, maxlength: 50, value: "my surface" });
  return card("Teach a new surface", hint,
    h("div.row.apart", h("label.row.check", onlyClear, "Only pieces with no defect found"), button("Start afresh", afresh, ".small")),
    tiles,
    form((values) => actions.send("training", { ...values, piece_ids: ticked() }),
      h("div.row.apart.bottoms", count, h("div.row", field("Name of the surface", name), submit("Teach")))),
    progress);
}

function drawTraining(training, modelInUse, actions) {
  if (!training) return null;
  if (training.is_running) {
    return [h("div.row.apart", h("span", `${training.doing ?? "Starting"}… Inspection goes on meanwhile.`), button("Cancel", () => actions.send("cancel"))), h("progress")];
  }
  if (training.error) return h("p.note.reject", training.error);
  const change = { model: training.model };
  return [
    h("p.note.pass", h("b", `Model ${training.model} is ${training.model === modelInUse ? "in use" : "ready"}.\n`), training.summary),
    training.model !== modelInUse && h("div.row", button("Use it now", () => actions.use(change), ".primary"), button("Compare it first", () => actions.try(change))),
  ];
}

function sensitivityCard(actions, signal) {
  const reading = h("b");
  const words = (value) => (value ? `${value > 0 ? "+" : ""}${number(value, 1)}` : "as trained");
  const slider = h("input", {
    type: "range", min: -1, max: 1, step: 0.1, "aria-label": "Sensitivity",
    oninput: () => fill(reading, words(slider.valueAsNumber)),
    onchange: () => busy(reading, () => actions.try({ sensitivity: slider.valueAsNumber })),
  });
  const inUse = h("p.faint");
  watch(({ product }) => redraw(inUse, [product.name, product.model, product.sensitivity], () => {
    slider.value = product.sensitivity;
    fill(reading, words(product.sensitivity));
    return `In use: ${words(product.sensitivity)}. Move the slider to see the effect on stored pieces; nothing changes until you say so.`;
  }), signal);
  return card("Sensitivity", h("div", slider, h("div.row.apart", h("span.faint", "Fewer alarms"), reading, h("span.faint", "Fewer misses"))), inUse);
}

function drawModels({ models, can_roll_back }, model, actions) {
  const others = models.filter((name) => name !== model).map((name) => [name, name]);
  return [
    h("p", "In use: ", h("b", model), !status().product.rules && ", with no grading rules: any defect rejects."),
    form(actions.try,
      field("Another model", h("select", { name: "model", required: true }, options(others))),
      h("div.row", h("button", { type: "submit" }, "Compare on stored pieces"), can_roll_back && button("Roll back", actions.rollBack))),
  ];
}

function drawMarks([falseAlarms, misses]) {
  return [
    h("p", h("b", counted(falseAlarms, "false alarm")), " and ", h("b", counted(misses, "missed defect")), " marked."),
    faint(["Open a piece in ", h("a", { href: "#history" }, "History"), " to mark it. Marked pieces are kept, and count in comparisons."]),
    falseAlarms + misses > 0 && h("div.row", h("a.button", { href: "api/teach/data-set.zip", download: true }, "Download as a data set")),
  ];
}
