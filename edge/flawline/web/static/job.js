// The lot and the product that the station works on, and the controls that change them.

import { post } from "./api.js";
import { ask, button, fact, faint, field, h, options, redraw } from "./dom.js";
import { refresh, watch } from "./status.js";

/** Sends an order, and shows its effect at once. */
export async function order(path, values) {
  const answer = await post(path, values);
  await refresh();
  return answer;
}

export function jobCard(signal) {
  const element = h("section.card.job");
  const show = ({ state, is_paused, product, products }) =>
    redraw(element, [state.lot, state.supplier, is_paused, product, products], () => [
      h("dl.facts",
        fact("Product", product.name),
        fact("Lot", state.lot ?? "none"),
        state.supplier && fact("Supplier", state.supplier),
        fact("Model", product.model),
        fact("Rules", h("a", { href: "#settings?tab=grades" }, product.rules ?? "any defect rejects"))),
      h("div.row",
        product.is_triggered && button("Inspect now", () => order("trigger"), ".primary"),
        product.is_turned_over && button("New board", () => order("trigger"), ".primary"),
        button("Start a lot", () => askForLot(state, product)),
        button("Switch product", () => askForProduct(product, products)),
        is_paused ? button("Resume", () => order("resume"), ".primary") : button("Pause", () => order("pause"))),
    ]);
  watch(show, signal);
  return element;
}

function askForLot(state, product) {
  const start = (values) => order("lot", values).then(() => `Lot ${values.name} has started.`);
  ask("Start a lot", "Start", start,
    field("Lot name or number", h("input", { name: "name", required: true, maxlength: 100 })),
    field("Supplier", h("input", { name: "supplier", maxlength: 100, value: state.supplier })),
    product.has_cutting && faint("The wanted quantities of the cut list count from zero again."));
}

function askForProduct(product, products) {
  const change = (values) => order("product", values).then(() => `The next piece is inspected as ${values.name}.`);
  ask("Switch product", "Switch", change,
    field("Product", h("select", { name: "name" }, options(products.map((name) => [name, name]), product.name))),
    faint("Each product has its own camera profile, model and rules. Choose the present one to read its files again."));
}
