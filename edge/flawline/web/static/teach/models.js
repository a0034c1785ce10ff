// The station's models: compare, roll back, download, upload and remove.

import { post, upload, withQuery } from "../api.js";
import { ask, busy, button, field, form, h, options, toast } from "../dom.js";
import { status } from "../status.js";

export function drawModels({ models, removable, can_roll_back }, actions) {
  const { model: inUse, rules } = status().product;
  const address = (model) => withQuery("api/models/model.zip", { model });
  const others = models.filter((name) => name !== inUse).map((name) => [name, name]);
  const menu = h("select", { name: "model", required: true, onchange: offer }, options(others));
  const download = h("a.button", { download: true }, "Download");
  const remove = button("Remove", () => askToRemove(menu.value, actions));
  const file = h("input", { type: "file", accept: ".zip", hidden: true, "aria-label": "A model's .zip file", onchange: () => busy(choose, send) });
  const choose = button("Upload a model", () => file.click());

  function offer() {
    download.href = address(menu.value);
    remove.hidden = !removable.includes(menu.value);
  }

  async function send() {
    const [chosen] = file.files;
    const { model } = await upload(withQuery("models/upload", { file: chosen.name.slice(-100) }), chosen).finally(() => (file.value = ""));
    toast(`${model} is now among the models.`);
    await actions.update();
  }

  offer();
  return [
    h("p", "In use: ", h("b", inUse), " (", h("a", { href: address(inUse), download: true }, "download"), ")", !rules && ", with no grading rules: any defect rejects."),
    form(actions.try, field("Another model", menu), h("div.row", h("button", { type: "submit" }, "Compare on stored pieces"), download, remove)),
    h("div.row", can_roll_back && button("Roll back", actions.rollBack), choose, file),
  ];
}

function askToRemove(model, actions) {
  const remove = () => post("models/remove", { model }).then(actions.update).then(() => `${model} is removed.`);
  ask(`Remove ${model}?`, "Remove it", remove, h("p", "It is deleted from the station for good. Records keep its name."));
}
