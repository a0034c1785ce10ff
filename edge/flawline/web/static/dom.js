// Builds elements. Text only ever enters the page as text nodes, so nothing that users type can become markup.

function build(element, classes, rest) {
  if (classes.length) element.setAttribute("class", classes.join(" "));
  const attributes = rest[0]?.constructor === Object ? rest.shift() : {};
  for (const [name, value] of Object.entries(attributes)) {
    if (name.startsWith("on")) element.addEventListener(name.slice(2), value);
    else if (value !== false && value != null) element.setAttribute(name, value === true ? "" : value);
  }
  return fill(element, rest);
}

/** `h("p.faint", {title: "..."}, "text", child)`; the attributes may be left out. */
export function h(selector, ...rest) {
  const [tag, ...classes] = selector.split(".");
  return build(document.createElement(tag), classes, rest);
}

export function svg(selector, ...rest) {
  const [tag, ...classes] = selector.split(".");
  return build(document.createElementNS("http://www.w3.org/2000/svg", tag), classes, rest);
}

/** Replaces an element's children. Lists are flattened, and what is false, null or undefined is left out. */
export function fill(element, ...children) {
  element.replaceChildren(...children.flat(Infinity).filter((child) => child != null && child !== false));
  return element;
}

const drawnFrom = new WeakMap();

/** Fills an element anew only when `data` has changed, so that focus and presses survive polling. */
export function redraw(element, data, draw) {
  const key = JSON.stringify(data);
  if (drawnFrom.get(element) !== key) fill(element, draw(data));
  drawnFrom.set(element, key);
}

export const card = (title, ...children) => h("section.card", h("h2", title), children);
export const field = (label, control) => h("label.field", h("span", label), control);
export const empty = (text) => h("p.empty", text);
export const fact = (name, value) => h("div", h("dt", name), h("dd", value));
export const faint = (text) => h("p.faint", text);

/** `choices` are pairs of value and label. */
export function options(choices, chosen) {
  return choices.map(([value, label]) => h("option", { value, selected: value === chosen }, label));
}

export function table(headings, rows) {
  const head = h("thead", h("tr", headings.map((heading) => h("th", heading))));
  return h("div.scroll", h("table", head, h("tbody", rows.map((cells) => h("tr", cells.map((cell) => h("td", cell)))))));
}

export function toast(text, isError = false) {
  document.querySelector(".toast")?.remove();
  const element = h(isError ? "p.toast.reject" : "p.toast", { role: "alert", onclick: () => element.remove() }, text);
  ([...document.querySelectorAll("dialog[open]")].pop() ?? document.body).append(element);
  setTimeout(() => element.remove(), isError ? 15000 : Math.max(4000, 80 * text.length));
}

/** Runs what a control asks for: it cannot be pressed twice meanwhile, and a refusal is shown. */
export async function busy(control, work) {
  control.disabled = control.ariaBusy = true;
  try {
    await work();
  } catch (error) {
    toast(error.message, true);
  } finally {
    control.disabled = control.ariaBusy = false;
  }
}

export function button(label, work, style = "") {
  const element = h(`button${style}`, { type: "button", onclick: () => busy(element, work) }, label);
  return element;
}

export const submit = (label) => h("button.primary", { type: "submit" }, label);
export const valuesOf = (form) => Object.fromEntries([...new FormData(form)].filter(([, value]) => value !== ""));

/** `work` gets the filled fields by name. */
export function form(work, ...children) {
  const onsubmit = (event) => {
    event.preventDefault();
    busy(element.querySelector("[type=submit]"), () => work(valuesOf(element)));
  };
  const element = h("form.stack", { onsubmit }, children);
  return element;
}

export function dialog(title, content, style = "") {
  const heading = h("div.row.apart", h("h2", title), button("Close", () => element.close(), ".small"));
  const element = h(`dialog${style}`, { onclose: () => element.remove() }, h("div.card", heading, content));
  const openedAt = performance.now();
  // The second half of a double click must not press whatever has appeared under it.
  element.addEventListener("click", (event) => event.detail > 1 && performance.now() - openedAt < 600 && event.stopPropagation(), true);
  document.body.append(element);
  element.showModal();
  element.querySelector("form input")?.focus();
  return element;
}

/** A dialog with a form. It closes once `work` has succeeded, and then shows the text that `work` returned. */
export function ask(title, action, work, ...children) {
  const finish = async (values) => {
    const text = await work(values);
    element.close();
    if (text) toast(text);
  };
  const element = dialog(title, form(finish, children, submit(action)));
  return element;
}
