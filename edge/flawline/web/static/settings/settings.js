// Settings: one tab for each editor, and the undoing of the last change.

import { addressValues } from "../address.js";
import { get, post, withQuery } from "../api.js";
import { button, faint, field, fill, h, options, toast } from "../dom.js";
import { inUnits } from "../lengths.js";
import { status, whileRestarting } from "../status.js";
import { when } from "../words.js";
import { backupTab } from "./backup.js";
import { gradesTab } from "./grades.js";
import { partsTab } from "./parts.js";
import { productsTab } from "./products.js";
import { sectionsTab } from "./sections.js";

const SECTIONS = { broker: ["mqtt"], station: ["station", "units", "threads", "web", "store"] };
const isDevice = (key) => !Object.values(SECTIONS).flat().includes(key);
const TABS = {
  grades: ["Grades", gradesTab, true],
  parts: ["Parts", partsTab, true],
  products: ["Products", productsTab, true],
  devices: ["Gate and devices", (page) => sectionsTab(page, Object.keys(page.revisions).filter(isDevice).sort((a, b) => (b === "gate") - (a === "gate")))],
  broker: ["Broker", (page) => sectionsTab(page, SECTIONS.broker)],
  station: ["Station", (page) => sectionsTab(page, SECTIONS.station)],
  backup: ["Backup", backupTab],
};

export function settings(signal) {
  const addressed = addressValues();
  const tab = Object.hasOwn(TABS, addressed.tab ?? "") ? addressed.tab : "grades";
  const [, draw, isOfProduct] = TABS[tab];
  const [head, body] = [h("div.stack"), h("div.stack")];
  const address = (values) => withQuery("#settings", { tab, product: addressed.product, ...values });

  async function reload() {
    try {
      const found = await get("settings");
      const product = [addressed.product, status().product?.name, ...Object.keys(found.products)].find((name) => Object.hasOwn(found.products, name));
      const page = { ...found, product, reload, saved, address };
      const drawn = await draw(page);
      fill(head, drawNotes(page), isOfProduct && drawProductChoice(page, mayLeave));
      fill(body, drawn, faint(`The settings are in ${found.file}.`));
    } catch (error) {
      fill(head, h("div.note.reject.stack", error.message, h("div.row", button("Try again", reload, ".small"))));
      fill(body, tab === "backup" && backupTab());
    }
  }

  async function saved({ restarts }, text) {
    body.querySelector(".save-bar")?.remove();
    if (restarts) toast("The station is starting again.");
    await whileRestarting(signal);
    await reload();
    if (!head.querySelector(".note.reject")) toast(text);
  }

  const isUnsaved = () => body.querySelector(".save-bar:not([hidden])") != null;
  const mayLeave = () => !isUnsaved() || confirm("Leave without saving your change?");
  document.addEventListener("click", (event) => event.target.closest?.("a[href^='#']") && !mayLeave() && event.preventDefault(), { signal });
  addEventListener("beforeunload", (event) => isUnsaved() && event.preventDefault(), { signal });
  reload();
  const links = Object.entries(TABS).map(([name, [label]]) => h("a", { href: address({ tab: name }), "aria-current": name === tab && "page" }, label));
  return h("div.stack.settings", h("div.tabs", links), head, body);
}

function drawNotes({ notice, is_in_force, last_change: last, saved }) {
  const send = (path, values, text) => () => post(`settings/${path}`, values).then((answer) => saved(answer, text));
  return [
    notice && h("p.note.reject", inUnits(notice)),
    !is_in_force && h("div.note.uninspected.row.apart", "The station does not run with the settings shown here.", button("Use them now", send("read-again", {}, "The files are in force."), ".small")),
    last && h("div.note.row.apart.last-change", `Last change: ${last.what}, ${when(last.time)}`, button("Undo", send("undo", { number: last.number }, "Undone."), ".small")),
  ];
}

function drawProductChoice({ products, product, address }, mayLeave) {
  const onchange = ({ target }) => (mayLeave() ? (location.hash = address({ product: target.value })) : (target.value = product));
  const names = Object.keys(products).map((name) => [name, name === status().product?.name ? `${name} (running)` : name]);
  return names.length > 1 && field("Product", h("select", { name: "product", onchange }, options(names, product)));
}
