// Teach: correct the model, learn a surface from good pieces, and try a change on stored pieces before making it.

import { get, post, repeat } from "../api.js";
import { busy, button, card, faint, fill, h, redraw, table, toast } from "../dom.js";
import { order } from "../job.js";
import { status, watch } from "../status.js";
import { number } from "../words.js";
import { correctionsCard } from "./corrections.js";
import { goodPiecesCard } from "./good_pieces.js";
import { drawModels } from "./models.js";
import { drawReplay } from "./replay.js";

export function teach(signal) {
  const [adapted, taught, models, replay] = [h("div.stack"), h("div.stack"), h("div.stack"), h("section.card.replay", { hidden: true })];
  let isWorking = false;

  async function update() {
    const now = await get("teach");
    const { model, rules } = status().product;
    isWorking = now.training?.is_running || now.replay?.is_running;
    const [adapting, teaching] = now.training?.is_adapting ? [now.training, null] : [null, now.training];
    redraw(adapted, [adapting, model, now.models], () => [!adapting?.is_running && drawAdapting(now.can_adapt, actions), drawTraining(adapting, now.models, actions)]);
    redraw(taught, [teaching, model, now.models], () => drawTraining(teaching, now.models, actions));
    redraw(models, [now.models, now.can_roll_back, model, rules], () => drawModels(now, actions));
    replay.hidden = !now.replay;
    redraw(replay, now.replay, () => now.replay && drawReplay(now.replay, actions.use));
  }

  const actions = {
    update,
    send: (path, values) => post(`teach/${path}`, values).then(update),
    try: (change) => actions.send("replay", change).then(() => replay.scrollIntoView({ behavior: "smooth", block: "nearest" })),
    async use(change) {
      const { notes } = await order("teach/use", change);
      toast(["In use from the next piece on.", ...notes].join(" "));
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
    correctionsCard(adapted, signal),
    goodPiecesCard(taught, actions, signal),
    h("div.columns", sensitivityCard(actions, signal), card("Model", models)),
    replay);
}

function drawAdapting(canAdapt, actions) {
  const { model } = status().product;
  return canAdapt
    ? h("div.row", button("Adapt the model", () => actions.send("adapt"), ".primary"), h("span.faint", `Makes a new model from ${model} and the reviewed pieces. Nothing changes until you use it.`))
    : faint(`${model} cannot be adapted here; lumber and the detectors that you train can. Reviews still count in comparisons and data sets.`);
}

function drawTraining(training, models, actions) {
  if (!training) return null;
  if (training.is_running) {
    return [h("div.row.apart", h("span", `${training.doing ?? "Starting"}… Inspection goes on meanwhile.`), button("Cancel", () => actions.send("cancel"))), h("progress")];
  }
  if (training.error) return h("p.note.reject", training.error);
  const change = { model: training.model };
  const isInUse = training.model === status().product.model;
  return models.includes(training.model) && [
    h(`p.note.${{ worse: "reject", unclear: "uninspected" }[training.outcome] ?? "pass"}`, h("b", `Model ${training.model} is ${isInUse ? "in use" : "ready"}.\n`), training.summary),
    training.comparison?.length > 0 && table(["", "Before", "After"], training.comparison.map(([name, ...counts]) => [name, ...counts.map((count) => h("b", count))])),
    !isInUse && h("div.row", button("Use it now", () => actions.use(change), ".primary"), button("Compare it first", () => actions.try(change))),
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
