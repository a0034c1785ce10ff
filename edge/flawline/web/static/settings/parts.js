// A product's wanted parts: the cells of its spreadsheet, as a table.

import { get, upload, withQuery } from "../api.js";
import { ask, busy, button, empty, faint, field, fill, h, options } from "../dom.js";
import { MM_PER_INCH, forTyping, fromTyping, unitName } from "../lengths.js";
import { capital, spoken } from "../words.js";
import { editorForm } from "./review.js";
import { touch } from "./schema_form.js";

const MM_PER_UNIT = { mm: 1, cm: 10, m: 1000, in: MM_PER_INCH, inch: MM_PER_INCH, ft: 12 * MM_PER_INCH };
const OTHER_COLUMNS = ["name", "value", "quantity", "width", "other", "note"];

export async function partsTab(page) {
  const { revision, defects, ...found } = await get("settings/parts", { product: page.product });
  let sheet = found;
  const grid = h("div.scroll.parts");
  const titles = () => sheet.rows[sheet.heading];
  const changing = (work) => () => {
    work();
    draw();
    touch(grid);
  };

  function label(title, column) {
    const bare = column in sheet.units ? title.replace(/[\s_(]+(mm|cm|m|in|inch|inches|ft)\)?$/i, "") : title;
    return capital(bare === "other" ? "any other defect" : spoken(bare.padEnd(2)).trim()) + (column in sheet.units ? ` (${unitName()})` : "");
  }

  function cell(row, line, title, column) {
    const mmPerUnit = column in sheet.units && (MM_PER_UNIT[sheet.units[column]] ?? NaN);
    const value = mmPerUnit ? forTyping(row[column], mmPerUnit) : row[column];
    const input = h("input", { value, "aria-label": `${label(title, column)}, row ${line}`, autocapitalize: "none" });
    const widen = () => input.style.setProperty("--characters", Math.min(input.value.length, 24)); // a clipped number reads as another
    input.oninput = () => widen((row[column] = mmPerUnit === false ? input.value : fromTyping(input.value.trim(), mmPerUnit)));
    widen();
    return h("td", input);
  }

  function draw() {
    const rows = sheet.rows.slice(sheet.heading + 1);
    const drawRow = (row, at) =>
      h("tr", h("td.faint", at + 1), titles().map((title, column) => cell(row, at + 1, title, column)),
        h("td", button("Remove", changing(() => sheet.rows.splice(sheet.heading + 1 + at, 1)), ".small")));
    const head = h("thead", h("tr", h("th"), titles().map((title, column) => h("th", label(title, column))), h("th")));
    fill(grid, rows.length ? h("table", head, h("tbody", rows.map(drawRow))) : empty("No parts yet. With some, the station plans the cuts of each board."));
  }

  function addColumn() {
    const keys = titles().map((title) => title.toLowerCase().replaceAll(" ", "_"));
    const backs = [...defects, "other"].map((name) => `back_${name}`);
    const free = [...defects, ...OTHER_COLUMNS, ...backs].filter((name) => !keys.some((key) => key === name || key.replace(/_(mm|cm|in)$/, "") === name));
    const add = ({ column }) => changing(() => {
      if (defects.includes(column) || ["width", "other", ...backs].includes(column)) sheet.units[titles().length] = sheet.unit;
      titles().push(column);
    })();
    ask("Add a column", "Add", add, field("For", h("select", { name: "column" }, options(free.map((name) => [name, capital(spoken(name))])))));
  }

  const chooser = h("input", { type: "file", accept: ".csv,.tsv,.txt,.xlsx", hidden: true, oninput: (event) => event.stopPropagation() });
  const choose = button("Upload a spreadsheet", () => chooser.click());
  chooser.addEventListener("change", (event) => {
    event.stopPropagation();
    const [file] = chooser.files;
    busy(choose, async () => {
      const read = await upload(withQuery("settings/parts/read", { product: page.product, name: file.name.slice(0, 100) }), file).finally(() => (chooser.value = ""));
      changing(() => (sheet = read))();
    });
  });

  draw();
  const change = () => ({ product: page.product, revision, rows: sheet.rows.map((row) => Array.from(row, (text) => text ?? "")) });
  const where = (line) => (line > sheet.heading + 1 ? `Row ${line - sheet.heading - 1}: ` : "");
  return editorForm(page, { path: "settings/parts", change, where },
    h("section.card",
      h("h2", `Wanted parts of ${page.product}`),
      faint("Under a defect stands the largest that the part may have: a size, “any” or “none”. An empty quantity is no limit."),
      h("p.faint.narrow-only", "Swipe the table sideways for more columns."),
      grid,
      h("div.row", button("Add a part", changing(() => sheet.rows.push(titles().map(() => "")))), button("Add a column", addColumn), choose, chooser)));
}
