// What Identify, Specimens and Library have in common.

import { withQuery } from "../api.js";
import { busy, button, dialog, faint, fill, h, options } from "../dom.js";

export const TONES = { agrees: ".pass", disagrees: ".reject", "cannot tell": ".uninspected" };
export const referenceAt = (id) => `api/library/photos/${id}.jpg`;
export const likeness = (score) => Math.round(100 * score);
export const plain = (name) => name.replaceAll("_", " ");
export const text = (name, value, attributes) => h("input", { name, value, maxlength: 200, ...attributes });
export const suggestions = (id, names) => h("datalist", { id }, options(names.map((name) => [name, name])));

/** A photo that opens at its full size. */
export function photo(address, label) {
  const enlarge = () => {
    const whole = h("img", { src: withQuery(address, { full: true }), alt: label, onclick: () => whole.classList.toggle("whole") });
    dialog(label, [h("div.enlarged", whole), faint("Tap the photo to zoom in or out.")], ".wide");
  };
  return h("button.photo", { type: "button", "aria-label": `Enlarge ${label}`, onclick: enlarge }, h("img", { src: address, alt: "", loading: "lazy" }));
}

/** A button that hands the chosen files to `work`. */
export function chooser(label, style, attributes, work) {
  const onchange = () => busy(press, () => work([...input.files]).finally(() => (input.value = "")));
  const input = h("input", { type: "file", hidden: true, onchange, ...attributes });
  const press = h(`button${style}`, { type: "button", onclick: () => input.click() }, label);
  return [press, input];
}

/** Calls `send({species, is_new})`, and asks before it makes a species that is spelt almost like another. */
export async function underSpecies(species, send) {
  const answer = await send({ species });
  if (!answer.spelt_like) return answer;
  const chosen = await new Promise((resolve, reject) => {
    const choose = (values) => () => resolve(values, asking.close());
    const asking = dialog(`Did you mean ${answer.spelt_like}?`, [
      h("p", `The library has no ${species}. Two spellings of one wood would be taken for two species.`),
      button(`Use ${answer.spelt_like}`, choose({ species: answer.spelt_like }), ".primary"),
      button(`Make ${species} a new species`, choose({ species, is_new: true })),
    ]);
    asking.addEventListener("close", () => reject(new Error("Nothing was changed. Check the spelling.")));
  });
  return send(chosen);
}

export const showError = (element) => (error) => fill(element, h("p.note.reject", error.message));
