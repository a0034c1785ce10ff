// Specimens: finds what was saved, corrects it, and reports on a load.

import { addressValues, replaceValues } from "../address.js";
import { get, post, withQuery } from "../api.js";
import { ask, button, card, dialog, empty, faint, field, fill, h, options } from "../dom.js";
import { ZONE, capital, counted, number, when } from "../words.js";
import { draft } from "./draft.js";
import { TONES, likeness, photo, plain, showError, suggestions, text } from "./shared.js";

const OUTCOMES = ["disagrees", "cannot tell", "agrees", "named", "unknown", "voided"];
const TYPING_PAUSE_MS = 300;
const SEPARATOR = number(1.5, 1).includes(",") ? ";" : ",";
const photoAt = (specimen, at) => `api/specimens/${specimen.id}/photos/${at}.jpg`;
const badge = (outcome) => h(`span.badge${TONES[outcome] ?? ""}`, outcome);

/** A day's first moment in the browser's time zone. */
function startOf(day, daysLater = 0) {
  const date = new Date(`${day}T00:00`);
  date.setDate(date.getDate() + daysLater);
  return date.toJSON();
}

export function specimens(signal) {
  const chosen = addressValues();
  const [summary, list, more] = [h("div.row.apart"), h("div.stack.wood-rows"), button("Show more", () => load(list.children.length))];
  const lots = h("select", { name: "lot" }, options([["", "All"], ...(chosen.lot ? [[chosen.lot, chosen.lot]] : [])], chosen.lot));
  const filters = h("form.fields.search", { oninput: onChange, onsubmit: (event) => event.preventDefault() },
    field("Lot", lots),
    field("Outcome", h("select", { name: "outcome" }, options([["", "All"], ...OUTCOMES.map((each) => [each, capital(each)])], chosen.outcome))),
    field("From", text("from", chosen.from, { type: "date" })),
    field("To", text("to", chosen.to, { type: "date" })),
    field("Log, species, operator or note", text("name", chosen.name, { type: "search" })));
  let typing, asked = 0;

  const values = () => Object.fromEntries([...new FormData(filters)].map(([name, value]) => [name, value || null]));

  function onChange() {
    replaceValues({ ...addressValues(), ...values() });
    summary.inert = true; // its links are for the earlier filters
    clearTimeout(typing);
    typing = setTimeout(() => load().catch(showError(list)), TYPING_PAUSE_MS);
  }

  async function load(skip = 0) {
    const turn = (asked += 1);
    const { from, to, ...rest } = values();
    const search = { ...rest, since: from && startOf(from), until: to && startOf(to, 1), zone: ZONE };
    const found = await get("specimens", { ...search, skip });
    if (turn !== asked) return;
    const total = Object.values(found.outcomes).reduce((sum, count) => sum + count, 0);
    const rows = found.specimens.map((each) => drawRow(each, () => openSpecimen(each, () => load())));
    if (skip) list.append(...rows);
    else fill(list, total ? rows : empty(Object.values(values()).some(Boolean) ? "No specimen matches." : "No specimen is saved yet."));
    more.hidden = skip + rows.length >= total;
    fill(lots, options([["", "All"], ...[...new Set([...found.lots, rest.lot])].filter(Boolean).map((lot) => [lot, lot])], rest.lot));
    fill(summary, total > 0 && drawSummary(total, found.outcomes, search)).inert = false;
  }

  more.hidden = true;
  signal.addEventListener("abort", () => clearTimeout(typing));
  load().catch(showError(list));
  return card("Specimens", filters, summary, list, more);
}

function drawSummary(total, { disagrees, voided = 0 }, search) {
  return [
    h("div.row", h("b", counted(total - voided, "specimen")), disagrees > 0 && h("span.badge.reject", `Disagreeing: ${disagrees}`), voided > 0 && h("span.faint", `and ${voided} voided`)),
    h("div.row",
      h("a.button.primary", { href: withQuery("api/specimens/report.html", search), target: "_blank" }, search.lot ? "Load report" : "Report"),
      h("a.button", { href: withQuery("api/specimens/export.csv", { ...search, separator: SEPARATOR }) }, "CSV")),
  ];
}

function drawRow(specimen, onclick) {
  const { species, declared, outcome } = specimen;
  const facts = [when(specimen.time), specimen.lot, specimen.amendments.length > 0 && outcome !== "voided" && "corrected"];
  return h(`button.wood-row${["disagrees", "voided"].includes(outcome) ? `.${outcome}` : ""}`, { type: "button", onclick },
    specimen.photos.length > 0 && h("img", { src: photoAt(specimen, 0), alt: "", loading: "lazy" }),
    h("span", h("span.row.apart", h("b", specimen.specimen ?? "No name"), badge(outcome)),
      h("span.found", `${plain(species ?? "unknown")}${declared && outcome !== "agrees" ? `, declared as ${declared}` : ""}`),
      h("span.faint", facts.filter(Boolean).join(" · "))));
}

function openSpecimen(specimen, reload) {
  const { species, reason, declared, declaration, declaration_reason, voided } = specimen;
  const facts = { Saved: when(specimen.time), Lot: specimen.lot, Operator: specimen.operator, Note: specimen.note };
  const amend = (title, action, changes, ...fields) => () => {
    async function send({ by, reason, ...values }) {
      const amended = await post(`specimens/${specimen.id}`, { by, reason, ...changes(values) });
      shown.close();
      await reload();
      return amended.revision === specimen.revision ? "Nothing was changed." : `Recorded. The outcome is now: ${amended.outcome}.`;
    }
    ask(title, action, send, fields, field("Reason", text("reason", null, { required: true })), field("Your name", text("by", draft.operator)),
      faint("The record keeps what it said before, with this reason."));
  };
  const labels = { specimen: "Log", lot: "Lot", operator: "Operator", declared: "Declared species", note: "Note" };
  const corrections = (values) => Object.fromEntries(Object.keys(labels).map((name) => [name, values[name] ?? null]));
  const control = (name) => (name === "note" ? h("textarea", { name, maxlength: 2000, rows: 2 }, specimen.note) : text(name, specimen[name], { list: name === "declared" && "species" }));
  const correct = async () => {
    const names = suggestions("species", Object.keys((await get("identify")).names));
    amend("Correct the specimen", "Save the correction", corrections, names, Object.entries(labels).map(([name, label]) => field(label, control(name))))();
  };
  const shown = dialog(specimen.specimen ?? "Specimen", [
    voided && h("p.note.reject", h("b", "Void. "), "This record does not count."),
    h("div", h("h3", species ? `Looks like ${plain(species)}` : capital(reason ?? "unknown")),
      faint(specimen.candidates.map((each) => `${plain(each.species)} ${likeness(each.score)}`).join(", "))),
    declaration && h(`p.note${voided ? "" : TONES[declaration]}`, h("b", `Declared as ${declared}: ${declaration}. `), capital(declaration_reason ?? "")),
    h("div.photos", specimen.photos.map((_, at) => photo(photoAt(specimen, at), `Photo ${at + 1}`))),
    h("dl.facts", Object.entries(facts).map(([name, value]) => value && h("div", h("dt", name), h("dd", value)))),
    specimen.amendments.map(({ time, by, reason, changes }) => h("p.note", `${when(time)}${by ? `, ${by}` : ""}: ${changes.join("; ")}. Reason: ${reason}`)),
    h("div.row",
      h("a.button.primary", { href: `api/specimens/${specimen.id}/report.html`, target: "_blank" }, "Report"),
      !voided && button("Correct", correct),
      voided
        ? button("Undo the void", amend("Let this record count again?", "Let it count", () => ({ voided: false })))
        : button("Void", amend("Void this record?", "Void the record", () => ({ voided: true })))),
  ]);
}
