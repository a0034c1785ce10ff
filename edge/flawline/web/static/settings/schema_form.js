// Builds a form from a file's JSON Schema, so a new setting appears on the page by itself.
// A field is `{element, read}`. It reads as the file's own text until someone touches it, and as undefined when empty.

import { button, faint, fill, h, options } from "../dom.js";
import { forTyping, fromTyping, isInch, speedUnit, unitName } from "../lengths.js";
import { asList } from "../rule_words.js";
import { isSeldom, valueLabel, wordsFor } from "./labels.js";

const isTable = (value) => value?.constructor === Object;
const isOn = (value) => ["true", "yes", "on", "1"].includes(String(value).toLowerCase());
export const touch = (element) => element.dispatchEvent(new Event("change", { bubbles: true }));

/**
 * `place` is the list of keys that leads to the value. `hints` may have `omit(place)`, `choices(place)`, and
 * `mmPerUnit(place)` for a length whose key does not end in _mm.
 */
export function schemaField(root, schema, value, place, hints = {}, isRequired = false) {
  const field = build({ root, hints, place, isRequired }, schema, value ?? undefined);
  let isTouched = false;
  for (const name of ["input", "change"]) field.element.addEventListener(name, () => (isTouched = true));
  return { element: field.element, read: () => (isTouched ? field.read() : (value ?? undefined)), readAll: field.read, isTouched: () => isTouched };
}

function resolved(root, { $ref, ...own }) {
  return $ref ? { ...root.$defs[$ref.split("/").pop()], ...own } : own;
}

function build(context, written, value) {
  const { anyOf, ...own } = resolved(context.root, written);
  const kinds = anyOf?.filter((each) => each.type !== "null");
  const schema = kinds ? { ...(kinds.length === 1 ? resolved(context.root, kinds[0]) : { type: "string" }), ...own } : own;
  const words = context.hints.words?.(context.place) ?? wordsFor(context.place, schema);
  if (schema.discriminator || schema.properties) {
    const isOptional = anyOf && kinds.length < anyOf.length;
    const fields = (schema.discriminator ? oneOfSeveral : table)(context, schema, value);
    return isOptional ? optional(words, fields, value) : group(words, fields);
  }
  if (schema.type === "object") return group(words, named(context, schema, value));
  if (schema.prefixItems) return pair(words, schema, value);
  if (schema.type === "array") return list(context, words, schema, value);
  return schema.type === "boolean" ? toggle(words, schema, value) : scalar(context, words, schema, value);
}

const inner = (context, schema, value, key, isRequired, hints = context.hints) => schemaField(context.root, schema, value, [...context.place, key], hints, isRequired);
const labelled = ({ label, hint }, unit, control) => h("label.field", h("span", unit ? `${label} (${unit})` : label), control, hint && h("small.faint", hint));
const group = ({ label, hint }, { element, read }) => ({ element: h("fieldset", label && h("legend", label), hint && faint(hint), element), read });
const tick = (label, isChecked, value) => h("label.row.check", h("input", { type: "checkbox", checked: isChecked, value }), label);

/** Keys that are not shown are kept as they are. */
function table(context, schema, value, first = []) {
  const values = isTable(value) ? value : {};
  const isNeeded = (key) => schema.required?.includes(key);
  const keys = Object.keys(schema.properties).filter((key) => key !== schema.tag && !context.hints.omit?.([...context.place, key], values));
  const fields = Object.fromEntries(keys.map((key) => [key, inner(context, schema.properties[key], values[key], key, isNeeded(key))]));
  const rank = (key) => (fields[key].element.matches("fieldset") ? 2 : isNeeded(key) ? 0 : 1);
  const isTucked = (key) => isSeldom(key) && !isNeeded(key) && values[key] == null;
  const grid = (some, before = []) => h("div.grid", before, some.sort((a, b) => rank(a) - rank(b)).map((key) => fields[key].element));
  const tucked = keys.filter(isTucked);
  function read() {
    const all = { ...values, ...Object.fromEntries(keys.map((key) => [key, fields[key].read()])) };
    return Object.fromEntries(Object.entries(all).filter(([, each]) => each !== undefined));
  }
  const element = h("div.stack", grid(keys.filter((key) => !isTucked(key)), first), tucked.length > 0 && h("details", h("summary", "More"), grid(tucked)));
  return { element, read };
}

function optional({ label, hint }, { element, read }, value) {
  const toggled = tick(label, value !== undefined);
  const fieldset = h("fieldset", h("legend", toggled), hint && faint(hint), element);
  const follow = () => (fieldset.disabled = element.hidden = !toggled.control.checked); // disabled, its empty fields hinder no one
  toggled.addEventListener("change", follow);
  follow();
  return { element: fieldset, read: () => (toggled.control.checked ? read() : undefined) };
}

function oneOfSeveral(context, { discriminator: { propertyName: tag, mapping } }, value) {
  const select = h("select", options(Object.keys(mapping).map((kind) => [kind, valueLabel(kind)]), value?.[tag]));
  const element = h("div");
  let fields;
  function draw() {
    const schema = { ...resolved(context.root, { $ref: mapping[select.value] }), tag };
    const kept = Object.entries(value ?? {}).filter(([key]) => key in schema.properties);
    fields = table(context, schema, Object.fromEntries(kept), labelled(wordsFor([...context.place, tag]), null, select));
    fill(element, fields.element);
  }
  select.addEventListener("change", draw);
  draw();
  return { element, read: () => Object.assign({ [tag]: null }, fields.read(), { [tag]: select.value }) };
}

/** Rows that can be added and removed. `draw` gives a field for a row's value. */
function rows(values, draw, what) {
  const [element, fields] = [h("div.stack"), new Set()];
  function add(value) {
    const field = draw(value);
    const row = h("div.entry", field.element, button("Remove", () => (fields.delete(field), touch(row), row.remove()), ".small"));
    fields.add(field);
    element.append(row);
    return row;
  }
  values.forEach(add);
  return { element: h("div.stack", element, h("div.row", button(`Add ${what}`, () => touch(add()), ".small"))), read: () => [...fields].map((field) => field.read()) };
}

function named(context, schema, value) {
  const entries = isTable(value) ? Object.entries(value) : value == null ? [] : [["all", value]];
  const { unit } = wordsFor(context.place);
  const hints = { ...context.hints, words: (place) => (place.length === context.place.length + 1 ? { label: schema.additionalProperties.type ? "Value" : "", unit } : null) };
  const all = rows(entries, ([name, each] = []) => {
    const names = schema.propertyNames?.enum ?? context.hints.names?.(context.place);
    const key = names ? h("select", options([...new Set([name ?? names[0], ...names])].map((one) => [one, valueLabel(one)]), name)) : h("input", { value: name, required: true });
    const field = inner(context, schema.additionalProperties, each, name ?? "", true, hints);
    return { element: h("div.grid", labelled({ label: "Name" }, null, key), field.element), read: () => [key.value.trim(), each === undefined ? field.readAll() : field.read()] };
  }, "one");
  return { element: all.element, read: () => (all.read().length ? Object.fromEntries(all.read()) : undefined) };
}

function list(context, words, schema, value) {
  const items = resolved(context.root, schema.items ?? {});
  const names = items.enum ?? context.hints.choices?.(context.place);
  if (items.properties || items.discriminator) {
    const hints = { ...context.hints, words: (place) => (place.length === context.place.length + 1 ? { label: "" } : null) };
    const all = rows([value ?? schema.default ?? []].flat(), (each) => inner(context, items, each, "", true, hints), "one");
    return group(words, { element: all.element, read: () => (all.read().length ? all.read() : undefined) });
  }
  const chosen = names && isOn(value) ? names : value === "false" ? [] : asList(value);
  if (!names) {
    const input = h("input", { value: chosen.join(", "), placeholder: "with commas between" });
    return { element: labelled(words, words.unit, input), read: () => (input.value.trim() ? asList(input.value) : undefined) };
  }
  const ticks = [...new Set([...names, ...chosen])].map((name) => tick(valueLabel(name), chosen.includes(name), name));
  const ticked = () => ticks.filter(({ control }) => control.checked).map(({ control }) => control.value);
  return group(words, { element: h("div.ticks", ticks), read: () => (ticked().length ? ticked() : undefined) });
}

function pair(words, schema, value) {
  const inputs = schema.prefixItems.map((_, at) => h("input", { value: value?.[at], placeholder: schema.default?.[at], inputmode: "decimal" }));
  const read = () => (inputs.some((input) => input.value.trim()) ? inputs.map((input) => input.value.trim() || input.placeholder) : undefined);
  return { element: labelled(words, words.unit, h("span.pair-of", inputs)), read };
}

function toggle({ label }, schema, value) {
  const element = tick(label, isOn(value ?? schema.default));
  return { element, read: () => (value === undefined && element.control.checked === schema.default ? undefined : String(element.control.checked)) };
}

function scalar({ place, hints, isRequired }, words, schema, value) {
  const names = schema.enum?.map((name) => [String(name), valueLabel(name)]) ?? hints.choices?.(place)?.map((name) => [name, name]);
  const usual = schema.default == null ? "" : String(schema.default);
  if (names) {
    const blank = !isRequired && !usual ? [["", schema.enum ? "As usual" : "None"]] : [];
    const own = value !== undefined && !names.some(([name]) => name === value) ? [[value, value]] : [];
    const select = h("select", options([...blank, ...own, ...names], value ?? usual));
    return { element: labelled(words, null, select), read: () => (!select.value || (value === undefined && select.value === usual) ? undefined : select.value) };
  }
  const [unit, show, take] = conversion(place, hints) ?? [words.unit, (text) => text ?? "", (text) => text];
  const isSecret = schema.format === "password";
  const input = h("input", {
    value: show(value), placeholder: show(usual), required: isRequired, autocapitalize: "none", spellcheck: "false",
    type: isSecret && place.at(-1) !== "url" ? "password" : "text", autocomplete: isSecret ? "new-password" : "off",
    inputmode: ["number", "integer"].includes(schema.type) && unit !== "in" && !(schema.minimum < 0) && "decimal",
    onfocus: () => isSecret && input.select(),
  });
  const typed = () => (isSecret ? input.value : input.value.trim());
  const isDecimal = schema.type === "number" && /^-?\d+,\d{1,2}$/;
  return { element: labelled(words, unit, input), read: () => (typed() ? take(isDecimal && isDecimal.test(typed()) ? typed().replace(",", ".") : typed()) : undefined) };
}

/** For lengths and speeds: the unit, the way to the input and the way back. */
function conversion(place, hints) {
  const key = String(place.at(-1));
  const mmPerUnit = key.endsWith("_mm") ? 1 : hints.mmPerUnit?.(place);
  if (mmPerUnit) return [unitName(), (text) => forTyping(text, mmPerUnit), (text) => fromTyping(text, mmPerUnit)];
  if (!key.endsWith("_mm_s") || !isInch()) return null;
  const times = (factor) => (text) => (text && Number.isFinite(Number(text)) ? String(Number((text * factor).toFixed(2))) : (text ?? ""));
  return [speedUnit().name, times(1 / speedUnit().mmPerS), times(speedUnit().mmPerS)];
}
