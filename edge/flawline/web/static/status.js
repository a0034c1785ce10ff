// Asks the station how it is, and shows that in the head of every part.

import { get, post, repeat } from "./api.js";
import { field, fill, form, h, redraw, submit } from "./dom.js";
import { capital, colourOf, spoken } from "./words.js";

const CONDITIONS = {
  running: ["Inspecting", "pass"],
  idle: ["Waiting for pieces", ""],
  paused: ["Paused", "uninspected"],
  camera_fault: ["Camera fault", "reject"],
  drift: ["Light or focus changed", "reject"],
  overload: ["Belt too fast", "reject"],
  blind: ["Pieces go uninspected", "reject"],
  disk_trouble: ["Disk trouble", "reject"],
};
const PATIENCE_MS = 5000;
const watchers = new Set();
let newest = null;

/** Calls `show` with each status until `signal` aborts. The status holds the live picture while a watcher wants it. */
export function watch(show, signal, wantsPicture = false) {
  const watcher = { show, wantsPicture, seen: null };
  watchers.add(watcher);
  signal.addEventListener("abort", () => watchers.delete(watcher));
  if (newest) show(newest);
}

export const status = () => newest;
const viewer = () => [...watchers].find((watcher) => watcher.wantsPicture);

export async function refresh() {
  const asking = viewer();
  try {
    newest = await get("status", asking && { picture: true, seen: asking.seen }, AbortSignal.timeout(PATIENCE_MS));
  } catch (error) {
    if (error.status === 401) await signIn();
    else showHead("No contact", "reject", [["No contact", `${error.message} What you see is out of date.`]], true);
    throw error;
  }
  const { state, station, product, picture } = newest;
  const alarms = Object.entries(state.alarms).map(([code, text]) => [capital(spoken(code)), text]);
  if (newest.is_calibrating) alarms.unshift(["Set-up", "Nothing is inspected until the calibration is saved or cancelled."]);
  else if (state.state === "paused") alarms.unshift(["Paused", "Pieces that come by now are not inspected."]);
  showHead(...CONDITIONS[state.state], alarms, false);
  redraw(document.getElementById("station"), station, (name) => name);
  document.title = `${station} · flawline`;
  [...product.classes].reverse().forEach(colourOf);
  if (asking && picture) asking.seen = picture.number;
  for (const watcher of watchers) watcher.show(newest);
}

/** Resolves once the station has answered. */
export function keepWatch() {
  return new Promise((resolve) => repeat(() => refresh().then(resolve), () => (viewer() ? 250 : 1000)));
}

function showHead(condition, tone, alarms, isCutOff) {
  const pill = document.getElementById("condition");
  redraw(pill, condition, (text) => text);
  pill.className = `condition ${tone}`;
  document.body.classList.toggle("cut-off", isCutOff);
  const style = tone === "reject" ? "p.reject" : "p.uninspected";
  redraw(document.getElementById("alarms"), [alarms, style], () => alarms.map(([title, text]) => h(style, h("b", title), text)));
}

/** Never resolves: signing in loads the page anew. */
function signIn() {
  const password = h("input", { name: "password", type: "password", required: true, autocomplete: "current-password" });
  const send = (values) => post("sign-in", values).then(() => location.reload());
  document.body.classList.remove("cut-off");
  fill(document.querySelector("main"), h("section.card.sign-in", h("h2", "Sign in"), form(send, field("Password", password), submit("Sign in"))));
  password.focus();
  return new Promise(() => {});
}
