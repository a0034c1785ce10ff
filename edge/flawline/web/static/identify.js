// Identify: photos of one specimen's end grain, the closest species beside them, and the library behind it.

import { get, post, upload, withQuery } from "./api.js";
import { ask, busy, button, card, dialog, empty, faint, field, fill, h, options, table, toast } from "./dom.js";
import { status } from "./status.js";
import { capital, counted, number, when } from "./words.js";

const SCREENING = "This is screening, not proof. Likeness runs from 0 to 100 and is not a probability.";
const TONES = { agrees: "pass", disagrees: "reject", "cannot tell": "uninspected" };
const photoAt = (id) => `api/identify/photos/${id}.jpg`;
const referenceAt = (id) => `api/identify/references/${id}.jpg`;
let photos = [];
let operator;

export function identify() {
  const [tray, result, library, specimens] = [h("div.photos"), h("section.card", { hidden: true }), h("div.stack"), h("div")];
  const declared = h("input", { list: "species", maxlength: 100, onchange: () => busy(declared, answer) });
  const names = h("datalist", { id: "species" });
  const limits = h("p.faint");
  const question = () => ({ photo_ids: photos.map((photo) => photo.id), declared: declared.value.trim() || null });
  let known = { species: [] };
  let asked = 0;

  async function load() {
    known = await get("identify");
    fill(names, options(known.species.map(([name]) => [name, name])));
    fill(limits, `Clean-cut end grain, in focus, all of one specimen. Up to ${known.limits.photos} photos of ${known.limits.megabytes} MB each.`);
    fill(library, drawLibrary(known.species, load));
    fill(specimens, drawSpecimens(known.specimens));
    await answer();
  }

  async function answer() {
    const turn = (asked += 1);
    fill(tray, photos.map((photo) => h("figure", h("img", { src: photoAt(photo.id), alt: photo.name }), button("Remove", () => keep(photos.filter((each) => each !== photo)), ".small"))));
    result.hidden = !photos.length;
    if (!photos.length) return;
    const enrol = button("Add to the library", () => askToEnrol(question(), enrolled), known.species.length ? "" : ".primary");
    if (!known.species.length) return fill(result, h("h2", "The library is empty"), h("p", "If you know what wood this is, add it."), h("div.row", enrol));
    fill(result, h("h2", "Comparing…"), h("progress"));
    const drawn = await post("identify/answer", question()).then(
      (found) => [drawAnswer(found), h("div.row", button("Save the specimen", () => askToSave(question(), saved), ".primary"), enrol)],
      (error) => h("p.note.reject", error.message));
    if (turn === asked) fill(result, drawn);
  }

  const keep = (kept) => answer((photos = kept));
  const saved = () => load((photos = []), (declared.value = ""));
  const enrolled = () => load((photos = []));

  async function add(files) {
    for (const file of files) {
      try {
        if (photos.length >= known.limits.photos) throw new Error(`A specimen has up to ${known.limits.photos} photos.`);
        if (file?.size > known.limits.megabytes * 1e6) throw new Error(`${file.name} is over the limit of ${known.limits.megabytes} MB.`);
        photos.push(await (file ? upload(withQuery("identify/photos", { name: file.name }), file) : post("identify/photos/take")));
      } catch (error) {
        toast(error.message, true);
      }
    }
    await answer();
  }

  function chooser(label, style, attributes) {
    const onchange = () => busy(press, () => add([...input.files]).finally(() => (input.value = "")));
    const input = h("input", { type: "file", accept: "image/*,.heic,.heif", hidden: true, onchange, ...attributes });
    const press = h(`button${style}`, { type: "button", onclick: () => input.click() }, label);
    return [press, input];
  }

  load().catch((error) => fill(library, h("p.note.reject", error.message)));
  return h("div.stack",
    card("What wood is this?", limits,
      h("div.row.apart.bottoms",
        h("div.row",
          matchMedia("(pointer: coarse)").matches && chooser("Take a photo", ".primary", { capture: "environment" }),
          chooser("Choose photos", ".primary", { multiple: true }),
          button("Use the station's camera", () => add([null])),
          button("Clear", () => keep([]))),
        field("Declared species, if any", declared)),
      names, tray),
    result,
    h("div.columns", card("Library", library), card("Saved specimens", specimens)));
}

function drawAnswer({ species, headline, reason, candidates, faults, threshold, declared, declaration, declaration_reason }) {
  const shown = photos[Math.max(faults.indexOf(null), 0)];
  const likeness = (score) => number(100 * score);
  return [
    h("div", h("h2.headline", capital(headline)), reason && h("p", capital(reason))),
    declaration && h(`p.note.${TONES[declaration]}`, h("b", `Declared as ${declared}: ${declaration}. `), declaration_reason && capital(declaration_reason)),
    photos.length > 1 && faults.map((fault, at) => fault && h("p.note.uninspected", `${photos[at].name} was left out: ${fault}`)),
    h("div.candidates",
      h("figure", h("img", { src: photoAt(shown.id), alt: "" }), h("figcaption", h("b", "Your photo"))),
      candidates.map((candidate) =>
        h(candidate.species === species ? "figure.named" : "figure",
          h("img", { src: referenceAt(candidate.id), alt: "" }),
          h("figcaption", h("b", candidate.species), h("span.faint", `likeness ${likeness(candidate.score)}`)),
          h(candidate.score >= threshold ? "div.meter.pass" : "div.meter.uninspected", h("i", { style: `width:${100 * candidate.score}%` }))))),
    faint(`${SCREENING} A name needs ${likeness(threshold)}.`),
  ];
}

function askToEnrol({ photo_ids }, done) {
  async function enrol({ species }) {
    const { added, known, refused, doubts } = await post("identify/enrol", { photo_ids, species });
    if (!added.length && !known) throw new Error(refused.join("\n"));
    await done();
    return [`${counted(added.length, "photo")} added to ${species}.`, ...refused, ...doubts].join("\n");
  }
  ask("Add to the library", "Add", enrol,
    field("Species", h("input", { name: "species", list: "species", required: true, maxlength: 100 })),
    faint("Add only wood whose species you are sure of."));
}

function askToSave(question, done) {
  async function save(details) {
    await post("identify/specimens", { ...question, ...details });
    operator = details.operator;
    await done();
    return "The specimen is saved.";
  }
  const text = (label, name, value) => field(label, h("input", { name, value, maxlength: 200 }));
  ask("Save the specimen", "Save", save,
    text("Log or load", "name"), text("Lot", "lot", status().state.lot), text("Operator", "operator", operator),
    field("Note", h("textarea", { name: "note", maxlength: 2000, rows: 3 })));
}

function drawLibrary(species, reload) {
  if (!species.length) return empty("No species yet. Choose photos of a wood that you know, and add them.");
  const row = ([name, its]) =>
    h("div.defect", h("img", { src: referenceAt(its[0].id), alt: "", loading: "lazy" }),
      h("div", h("b", name), faint(counted(its.length, "photo"))),
      button("Photos", () => openSpecies(name, its, reload), ".small"));
  return h("div.stack.defects", species.map(row));
}

function openSpecies(name, its, reload) {
  const remove = (what, title) => async () => {
    const confirmed = () => post("identify/remove", { name: what }).then(() => reload(shown.close())).then(() => "Removed.");
    ask(title, "Remove", confirmed, h("p", "This cannot be undone."));
  };
  const figures = its.map((photo) =>
    h("figure", h("img", { src: referenceAt(photo.id), alt: photo.name, loading: "lazy" }), button("Remove", remove(photo.id, "Remove this photo?"), ".small")));
  const shown = dialog(name, [h("div.photos", figures), button("Remove the species", remove(name, `Remove ${name} and its photos?`))]);
}

function drawSpecimens(saved) {
  if (!saved.length) return empty("None yet.");
  const report = (folder) => folder && h("a", { href: `api/identify/specimens/${encodeURIComponent(folder)}`, target: "_blank" }, "Report");
  return table(["When", "Specimen", "Found", ""], saved.map((each) => [when(each.time), each.specimen, each.species ?? "unknown", report(each.folder)]));
}
