// One product's settings; and new, exported, imported and removed products.

import { post, upload, withQuery } from "../api.js";
import { ask, button, card, faint, field, h } from "../dom.js";
import { editorForm } from "./review.js";
import { schemaField } from "./schema_form.js";
import { explain } from "./sections.js";

export function productsTab(page) {
  const { product, schema } = page;
  const hints = {
    words: (place) => (place.length === 2 ? { label: "" } : null),
    choices: (place) => (place.length === 3 ? page.choices[place[2]] : null),
    // The tab Parts makes the list, and with it this section.
    omit: (place, values) => place.slice(2).join(".") === "cutting.parts" || (place.at(-1) === "cutting" && !values.cutting),
  };
  const fields = schemaField(schema, schema.properties.products.additionalProperties, page.values.products[product], ["products", product], hints);
  const changeTo = (value) => ({ changes: [{ place: ["products", product], value, revision: page.products[product] }] });
  const goTo = async (answer, name, text) => {
    await page.saved(answer, text);
    location.hash = page.address({ product: name });
  };

  const copy = () => ask("New product", "Add", async ({ name }) => void goTo(await post("settings/copy-product", { product, name }), name.trim(), `${name} is added.`),
    field("Name", h("input", { name: "name", required: true, maxlength: 80 })),
    faint(`It starts as a copy of ${product}, with grades and parts of its own. Switch to it on Live.`));
  const remove = () => ask(`Remove ${product}?`, "Remove", async () => void page.saved(await post("settings", { ...changeTo(null), save: true }), `${product} is removed.`),
    h("p", "Its records stay, and you can undo this. If it is running, the first of the others takes over."));

  async function send({ file, name, keep_profile }) {
    const answer = await upload(withQuery("product/import", { file: file.name.slice(0, 100), name, profile_of: keep_profile ? null : product }), file);
    goTo(answer, answer.name, `${answer.name} is imported.`);
  }
  const bring = () => ask("Import a product", "Import", send,
    field("Exported product", h("input", { name: "file", type: "file", accept: ".zip", required: true })),
    field("Name here (empty for its own)", h("input", { name: "name", maxlength: 80 })),
    h("label.row.check", h("input", { name: "keep_profile", type: "checkbox" }), "Keep its own camera profile"),
    faint(`Tick this only if it was made on this very camera, or sizes will be wrong. Otherwise it takes the profile of ${product}.`));

  return [
    h("div.row",
      button("New product", copy),
      h("a.button", { href: withQuery("api/product.zip", { product }), download: true }, "Export"),
      button("Import", bring),
      Object.keys(page.products).length > 1 && button("Remove", remove)),
    editorForm(page, { path: "settings", change: () => changeTo(fields.read()), explain }, card(product, fields.element)),
  ];
}
