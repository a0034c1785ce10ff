// Library: the species and their photos, where they are weak, and how to mend and share them.

import { get, post, upload, withQuery } from "../api.js";
import { ask, button, card, dialog, empty, faint, field, fill, h, options, toast } from "../dom.js";
import { counted } from "../words.js";
import { chooser, photo, plain, referenceAt, showError, suggestions, text, underSpecies } from "./shared.js";

export function library() {
  const [notes, list, removed] = [h("div.stack"), h("div.stack.wood-rows", h("progress")), h("div.stack")];

  async function load() {
    const known = await get("library");
    const names = known.species.map(({ name }) => name);
    const rows = known.species.map((each) => drawRow(each, () => openSpecies(each, names, load)));
    fill(list, known.problem && h("p.note.reject", known.problem),
      rows.length ? rows : empty("No species yet. Choose photos of a wood that you know under Identify, or import a colleague's library."));
    fill(removed, known.removed.length > 0 && card("Removed", known.removed.map(([name, photos]) => drawRemoved(name, photos, load))));
  }

  async function merge([file]) {
    const { added, known, refused, doubts } = await upload(withQuery("library/import", { name: file.name }), file);
    fill(notes, h(refused.length ? "p.note.reject" : "p.note", [`${counted(added.length, "photo")} added; ${known} already there.`, ...refused, ...doubts].join("\n")));
    await load();
  }

  load().catch(showError(list));
  const sharing = h("div.row", h("a.button", { href: "api/library/export.zip" }, "Export"), chooser("Import and merge", "", { accept: ".zip" }, merge));
  return h("div.stack", card("Library", sharing, notes, list), removed);
}

function adviceOf({ review }) {
  const odd = Object.values(review?.odd_photos ?? {});
  return [...(review?.advice ?? []), ...(odd.length ? [`Check its photos: ${odd.length} would be named as ${[...new Set(odd)].join(" or ")}.`] : [])].map(plain);
}

function drawRow(species, onclick) {
  return h("button.wood-row", { type: "button", onclick },
    h("img", { src: referenceAt(species.photos[0].id), alt: "", loading: "lazy" }),
    h("span", h("b", plain(species.name)),
      h("span.faint", [...species.other_names, counted(species.photos.length, "photo")].join(" · ")),
      adviceOf(species).map((sentence) => h("span.advice", sentence))));
}

function drawRemoved(name, photos, reload) {
  const restore = (what) => () => post("library/restore", { name: what }).then(reload);
  return h("div.stack",
    h("div.row.apart", h("b", plain(name)), photos.length > 1 && button(`Restore all ${photos.length}`, restore(name), ".small")),
    h("div.photos", photos.map((each) => h("figure", photo(referenceAt(each.id), each.name), button("Restore", restore(each.id), ".small")))));
}

function openSpecies(species, names, reload) {
  const { name, other_names, photos, review } = species;
  const others = names.filter((each) => each !== name);
  const done = (sentence) => reload(shown.close()).then(() => sentence);
  const remove = (what) => async () => {
    await post("library/remove", { name: what });
    toast(await done("Removed. It can be restored at the foot of the library."));
  };

  function askForNames() {
    const send = ({ new_name, others = "" }) =>
      post("library/names", { name, new_name, other_names: others.split("\n").filter((each) => each.trim()) }).then(() => done("The names are saved."));
    ask("Names", "Save the names", send,
      field("Name", text("new_name", name, { required: true })),
      field("Scientific and other common names, one on each line", h("textarea", { name: "others", rows: 4 }, other_names.join("\n"))),
      faint("Papers that give any of these names are checked against this species."));
  }

  function askToMerge() {
    const send = ({ into, keep_name }) => post("library/merge", { name, into, keep_name: Boolean(keep_name) }).then(() => done(`Merged into ${into}.`));
    ask(`Merge ${name}`, "Merge the two", send,
      field("Into", h("select", { name: "into", required: true }, options([["", "Choose a species"], ...others.map((each) => [each, each])]))),
      h("label.row.check", h("input", { type: "checkbox", name: "keep_name" }), `${name} is a true name of that wood: keep it`));
  }

  const askToMove = (photo_id) => () => {
    const send = (values) => underSpecies(values.species, (chosen) => post("library/move", { photo_id, ...chosen })).then(() => done("The photo is moved."));
    ask("Move the photo", "Move it", send, field("To the species", text("species", null, { list: "species", required: true, maxlength: 100 })), suggestions("species", others));
  };

  const figure = (each) =>
    h("figure", photo(referenceAt(each.id), each.name), button("Move", askToMove(each.id), ".small"), button("Remove", remove(each.id), ".small"),
      review?.odd_photos[each.id] && faint(`Looks like ${plain(review.odd_photos[each.id])}`));
  const shown = dialog(plain(name), [
    other_names.length > 0 && h("p", `Also called ${other_names.join(", ")}.`),
    adviceOf(species).map((sentence) => h("p.note.uninspected", sentence)),
    h("div.photos", photos.map(figure)),
    h("div.row", button("Names", askForNames), others.length > 0 && button("Merge", askToMerge), button("Remove the species", remove(name))),
  ]);
}
