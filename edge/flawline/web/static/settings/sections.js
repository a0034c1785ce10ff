// Sections of the station file, such as the gate and the broker.

import { h } from "../dom.js";
import { wordsFor } from "./labels.js";
import { editorForm } from "./review.js";
import { schemaField } from "./schema_form.js";

/** `gate.distance_mm: …` becomes the label that the field has. */
export const explain = (text) =>
  text.replace(/^((?:[^.:\n]+\.)*[a-z_0-9]+): /gm, (_, path) => `${wordsFor(path.split(".")).label}: `);

export function sectionsTab(page, keys) {
  const hints = { omit: (place) => place.join(".") === "web.enabled" };
  const fields = keys.map((key) => [key, schemaField(page.schema, page.schema.properties[key], page.values[key], [key], hints)]);
  const change = () => ({
    changes: fields.filter(([, field]) => field.isTouched()).map(([key, field]) => ({ place: [key], value: field.read() ?? null, revision: page.revisions[key] })),
  });
  const [groups, loose] = [true, false].map((isGroup) => fields.map(([, field]) => field.element).filter((element) => element.matches("fieldset") === isGroup));
  return editorForm(page, { path: "settings", change, explain }, loose.length > 0 && h("section.card", h("div.grid", loose)), groups.map((group) => h("section.card", group)));
}
