// A product's grades, with each rule as a sentence.

import { get } from "../api.js";
import { ask, button, faint, field, fill, h, options } from "../dom.js";
import { MM_PER_INCH } from "../lengths.js";
import { KINDS, kindOf, ruleInWords } from "../rule_words.js";
import { spoken } from "../words.js";
import { editorForm } from "./review.js";
import { schemaField, touch } from "./schema_form.js";

const LENGTHS = ["over", "largest", "sum", "from_edge", "from_end", "in_any", "shortest_clear", "ignore_below"];

export async function gradesTab(page) {
  const { schema, values, qualifiers, of_the_piece, classes, revision, shared_with } = await get("settings/rules", { product: page.product });
  const grades = structuredClone(values.grades);
  const mmPerUnit = (values.unit ?? "mm") === "mm" ? 1 : MM_PER_INCH;
  const list = h("div.stack");
  const names = () => ["all", ...Object.keys(others.read().groups ?? {}), ...classes];
  const hints = {
    words: (place) => ({ file: { label: "" }, "rule.defects": { label: "Defects" } })[place.join(".")],
    mmPerUnit: (place) => [...LENGTHS, ...of_the_piece].includes(place[1]) && mmPerUnit,
    omit: (place) => place.length === 2 && ["format", "unit", "grades"].includes(place[1]),
    choices: (place) => ({ defects: () => names(), groups: () => classes, ignore: () => [...Object.keys(values.groups ?? {}), ...classes] })[place[1]]?.(),
    names: (place) => (place[1].startsWith("ignore") ? ["all", ...Object.keys(values.groups ?? {}), ...classes] : null),
  };
  const others = schemaField(schema, schema, values, ["file"], hints);

  const changing = (work) => () => {
    work();
    draw();
    touch(list);
  };

  function editRule(grade, index) {
    const rule = grade.rules?.[index] ?? { defects: [] };
    const ruleSchema = schema.$defs.Rule;
    const limits = Object.keys(qualifiers);
    const kind = h("select", options(limits.map((key) => [key, KINDS[key]?.[0] ?? spoken(key)]), kindOf(rule)));
    const make = (key, isRequired) => schemaField(schema, ruleSchema.properties[key], rule[key] ?? (key === "defects" ? "all" : null), ["rule", key], hints, isRequired);
    const [defects, numbers] = [make("defects"), h("div.grid")];
    const isOfThePiece = () => of_the_piece.includes(kind.value);
    let fields;
    function drawNumbers() {
      const ofOtherKinds = [...limits, ...Object.values(qualifiers).flat(), "defects"];
      const choosers = Object.keys(ruleSchema.properties).filter((key) => !ofOtherKinds.includes(key));
      defects.element.hidden = isOfThePiece();
      const keys = [kind.value, ...qualifiers[kind.value], ...(isOfThePiece() ? [] : choosers)];
      fields = keys.map((key) => [key, make(key, key === kind.value)]);
      fill(numbers, fields.map(([, each]) => each.element));
    }
    function keep() {
      const chosen = isOfThePiece() ? undefined : defects.isTouched() ? defects.read() : rule.defects;
      if (!isOfThePiece() && (defects.isTouched() ? !chosen : chosen?.length === 0)) throw new Error("Tick the defects that the rule is about.");
      const entries = [["defects", chosen?.length === 1 ? chosen[0] : chosen], ...fields.map(([key, each]) => [key, each.read()])];
      changing(() => ((grade.rules ??= [])[index] = Object.fromEntries(entries.filter(([, value]) => value !== undefined))))();
    }
    kind.addEventListener("change", drawNumbers);
    drawNumbers();
    ask(`Rule of grade ${grade.name}`, "Done", keep, field("The rule limits", kind), numbers, defects.element);
  }

  function drawGrade(grade, at) {
    const name = h("input", { value: grade.name, required: true, maxlength: 80, oninput: () => (grade.name = name.value.trim()) });
    const verdict = h("select", { onchange: () => (grade.verdict = verdict.value) }, options([["pass", "Pass"], ["reject", "Reject"]], grade.verdict));
    const rule = (each, index) =>
      h("li", h("span", ruleInWords(each, mmPerUnit)),
        button("Edit", () => editRule(grade, index), ".small"), button("Remove", changing(() => grade.rules.splice(index, 1)), ".small"));
    return h("section.card.grade-card",
      h("div.grid.two", field("Grade", name), field("Verdict", verdict)),
      grade.rules?.length ? h("ol.rules", grade.rules.map(rule)) : faint("No rules: every piece that gets this far has this grade."),
      h("div.row",
        button("Add a rule", () => editRule(grade, grade.rules?.length ?? 0), ".small"),
        at > 0 && button("Move up", changing(() => grades.splice(at - 1, 2, grade, grades[at - 1])), ".small"),
        grades.length > 1 && button("Remove the grade", changing(() => grades.splice(at, 1)), ".small")));
  }

  /** Before a last grade that has no rules, and with the rules of the one above to start from. */
  function addGrade() {
    const at = grades.length - (grades.at(-1).rules?.length ? 0 : 1);
    grades.splice(at, 0, { name: `Grade ${grades.length + 1}`, rules: structuredClone(grades[at - 1]?.rules ?? [{ count: "0" }]) });
  }

  const draw = () => fill(list, grades.map(drawGrade));
  const explain = (text) =>
    text.replace(/^grades\.(\d+)(?:\.rules\.(\d+))?\S*?: /gm, (_, grade, rule) => `Grade ${grades[grade]?.name}${rule ? `, rule ${Number(rule) + 1}` : ""}: `);
  const change = () => ({ product: page.product, revision, values: { ...others.read(), grades } });
  draw();
  return editorForm(page, { path: "settings/rules", change, explain },
    h("p", `A piece of ${page.product} gets the first grade whose rules it all meets, and is rejected if there is none.`),
    shared_with.length > 0 && h("p.note.uninspected", `These grades also serve ${shared_with.join(", ")}.`),
    list,
    h("div.row", button("Add a grade", changing(addGrade))),
    h("details.card.others", h("summary", "Groups, and defects that do not count"), others.element));
}
