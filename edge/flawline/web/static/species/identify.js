// Identify: photos of one log's end grain, and the closest species beside them.

import { addressValues } from "../address.js";
import { get, post, upload, withQuery } from "../api.js";
import { ask, button, card, faint, field, fill, h } from "../dom.js";
import { status } from "../status.js";
import { capital, counted } from "../words.js";
import { draft, keep } from "./draft.js";
import { library } from "./library.js";
import { TONES, chooser, likeness, photo, plain, referenceAt, showError, suggestions, text, underSpecies } from "./shared.js";
import { specimens } from "./specimens.js";

const TYPING_PAUSE_MS = 400;
const PHOTO_FILES = "image/*,.heic,.heif";
const heldAt = (id) => `api/identify/photos/${id}.jpg`;

/** A station has one tab for all three screens. */
export function identify(signal) {
  if (status().screens.includes("specimens")) return compare(signal);
  const views = { compare: ["Compare", compare], specimens: ["Specimens", specimens], library: ["Library", library] };
  const shown = Object.keys(views).find((name) => name === addressValues().view) ?? "compare";
  const link = ([view, [label]]) => h("a.button", { href: withQuery("#identify", { view }), "aria-current": view === shown && "page" }, label);
  return h("div.stack", h("div.row.views", Object.entries(views).map(link)), views[shown][1](signal));
}

function compare(signal) {
  const [guide, sources, tray, problems] = [h("p.faint"), h("div.row"), h("div.photos"), h("div.stack")];
  const [names, result] = [h("div", { hidden: true }), h("section.card", { hidden: true })];
  const declared = text(null, draft.declared, { list: "species", maxlength: 100, oninput: onTyping });
  // These buttons are made once: one that is drawn anew under a finger loses the tap.
  const save = button("Save specimen", async () => askToSave(await current(), next), ".primary");
  const enrol = button("Add to library", () => askToEnrol(next));
  const actions = h("div.row.actions", { hidden: true }, save, enrol, button("Clear for next log", next));
  let known, typing, asking;

  async function load() {
    known = await get("identify");
    keep({ photos: draft.photos.length ? await post("identify/photos/held", { photos: draft.photos }) : [] });
    fill(names, suggestions("species", Object.keys(known.names)));
    fill(guide, `Clean-cut end grain, in focus. Up to ${known.limits.photos} photos of one log, ${known.limits.megabytes} MB each.`);
    draw();
  }

  function draw() {
    const some = draft.photos.length > 0;
    const style = some ? "" : ".primary";
    fill(sources,
      matchMedia("(pointer: coarse)").matches && chooser(some ? "Take another of this log" : "Take a photo", style, { accept: PHOTO_FILES, capture: "environment" }, add),
      chooser(some ? "Choose more of this log" : "Choose photos", style, { accept: PHOTO_FILES, multiple: true }, add),
      known.has_camera && button(some ? "Rig's camera, same log" : "Use the rig's camera", () => add([null])));
    const without = (gone) => () => drop([gone]).then(draw);
    fill(tray, draft.photos.map((each) => h("figure", photo(heldAt(each.id), each.name), button("Remove", without(each), ".small"))));
    result.hidden = actions.hidden = !some;
    save.hidden = !Object.keys(known.names).length;
    asking = null;
    if (save.hidden) fill(result, h("h2", "The library is empty"), h("p", "If you know what wood this is, add it."));
    else if (some) {
      fill(result, h("h2", "Comparing…"), h("progress"));
      current().catch(() => {}).finally(() => result.scrollIntoView({ block: "nearest" }));
    }
  }

  /** The answer for the photos and the declared species as they are now. It is on the screen when this resolves. */
  function current() {
    clearTimeout(typing);
    if (asking) return asking;
    const { photos } = draft;
    const mine = (asking = post("identify/answer", { photos, declared: draft.declared.trim() || null }));
    const show = (content) => mine === asking && fill(result, content).classList.remove("stale");
    mine.then(
      (answer) => show(drawAnswer(answer, photos)),
      (error) => {
        show([h("p.note.reject", error.message), button("Try again", load)]);
        if (mine === asking) asking = null;
      });
    return mine;
  }

  function onTyping() {
    keep({ declared: declared.value });
    if (actions.hidden || save.hidden) return;
    asking = null;
    result.classList.add("stale");
    clearTimeout(typing);
    typing = setTimeout(current, TYPING_PAUSE_MS);
  }

  async function add(files) {
    const refusals = [];
    for (const file of files) {
      try {
        if (draft.photos.length >= known.limits.photos) throw new Error(`${file?.name ?? "Camera"}: a log has up to ${known.limits.photos} photos.`);
        if (file?.size > known.limits.megabytes * 1e6) throw new Error(`${file.name}: over the limit of ${known.limits.megabytes} MB.`);
        const held = await (file ? upload(withQuery("identify/photos", { name: file.name }), file) : post("identify/photos/take"));
        keep({ photos: [...draft.photos, held] });
      } catch (error) {
        refusals.push(!file || error.message.includes(file.name) ? error.message : `${file.name}: ${error.message}`);
      }
    }
    fill(problems, refusals.length > 0 && h("p.note.reject", { role: "alert" }, refusals.join("\n")));
    draw();
  }

  async function drop(photos) {
    keep({ photos: draft.photos.filter((each) => !photos.includes(each)) });
    if (photos.length) await post("identify/photos/drop", { photos }).catch(() => {}); // newer ones push them out anyway
  }

  async function next() {
    keep({ declared: (declared.value = "") });
    result.hidden = actions.hidden = true;
    fill(problems);
    await drop(draft.photos);
    await load().catch(showError(problems));
    scrollTo(0, 0);
  }

  signal.addEventListener("abort", () => clearTimeout(typing));
  load().catch(showError(problems));
  return h("div.stack", card("What wood is this?", guide, field("Declared species, if any", declared), sources, problems, names, tray), result, actions);
}

function drawVerdict({ headline, reason, declared, declaration, declaration_reason }) {
  return [
    h("div", h("h2.headline", capital(plain(headline))), reason && h("p", capital(reason.replace(/^unknown: /, "")))),
    declaration && h(`p.note${TONES[declaration]}`, h("b", `Declared as ${declared}: ${declaration}. `), declaration_reason !== reason && capital(declaration_reason)),
  ];
}

function drawAnswer(answer, photos) {
  const { species, candidates, faults, threshold, agree_threshold } = answer;
  const shown = photos[Math.max(faults.indexOf(null), 0)];
  const candidate = (each) =>
    h(each.species === species ? "figure.named" : "figure",
      photo(referenceAt(each.id), plain(each.species)),
      h("figcaption", h("b", plain(each.species)), h("span.faint", `likeness ${likeness(each.score)}`)),
      h(each.score >= threshold ? "div.meter.pass" : "div.meter.uninspected", h("i", { style: `width:${100 * each.score}%` })));
  return [
    drawVerdict(answer),
    photos.length > 1 && faults.map((fault, at) => fault && h("p.note.uninspected", `${photos[at].name} was left out: ${fault}`)),
    h("div.candidates", h("figure", photo(heldAt(shown.id), "Your photo"), h("figcaption", h("b", "Your photo"))), candidates.map(candidate)),
    faint(`This is screening, not proof. Likeness runs from 0 to 100 and is not a probability. A name needs ${likeness(threshold)}, and “agrees” ${likeness(agree_threshold)}.`),
  ];
}

function askToEnrol(done) {
  const { photos } = draft;
  async function enrol(values) {
    const { species, added, known, refused, doubts } = await underSpecies(values.species, (chosen) => post("library/enrol", { photos, ...chosen }));
    if (!added.length && !known) throw new Error(refused.join("\n"));
    await done();
    return [`${counted(added.length, "photo")} added to ${species}.`, ...refused, ...doubts].join("\n");
  }
  ask("Add to the library", "Add", enrol,
    field("Species", text("species", null, { list: "species", required: true, maxlength: 100 })),
    faint("Add only wood whose species you are sure of."));
}

function askToSave(answer, done) {
  async function save(details) {
    const saved = await post("specimens", { answer_id: answer.id, ...details });
    keep({ lot: details.lot ?? "", operator: details.operator ?? "" });
    await done();
    return `Saved: ${saved.specimen ?? "the specimen"}${saved.lot ? `, in lot ${saved.lot}` : ""}.`;
  }
  ask("Save the specimen", "Save", save,
    drawVerdict(answer),
    field("Log", text("name")),
    h("div.fields", field("Lot", text("lot", draft.lot || status().state?.lot)), field("Operator", text("operator", draft.operator))),
    field("Note", h("textarea", { name: "note", maxlength: 2000, rows: 2 })));
}
