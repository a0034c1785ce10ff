// Asks the station how it is, and shows that in the head of every screen.

import { get, repeat, sleep } from "./api.js";
import { h, redraw } from "./dom.js";
import { inUnits, useUnits } from "./lengths.js";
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
    if (error.status === 401) await new Promise(() => {}); // signing in loads the page anew
    const [title, tone] = error.status === 503 ? ["Starting", "uninspected"] : ["No contact", "reject"];
    showHead(title, tone, [[title, `${error.message} What you see is out of date.`]], true);
    dispatchEvent(new Event("cutoff"));
    throw error;
  }
  const { state, station, product, picture, units } = newest;
  useUnits(units);
  showHead(...conditionOf(newest), state ? alarmsOf(newest) : (newest.notices ?? []), false);
  redraw(document.getElementById("station"), station, (name) => name);
  document.title = `${station} · flawline`;
  [...(product?.classes ?? [])].reverse().forEach(colourOf);
  if (asking && picture) asking.seen = picture.number;
  for (const watcher of [...watchers]) if (watchers.has(watcher)) watcher.show(newest);
}

/** Resolves once a station that is starting answers again. */
export async function whileRestarting(signal) {
  while (!signal?.aborted && !(await refresh().then(() => true, () => false))) await sleep(500);
}

/** A few words and a tone. */
export const conditionOf = ({ state, has_ended }) => (has_ended ? ["Recording ended", ""] : (CONDITIONS[state?.state] ?? ["", ""]));

function alarmsOf({ state, is_paused, is_calibrating }) {
  const alarms = Object.entries(state.alarms).map(([code, text]) => [capital(spoken(code)), inUnits(text)]);
  if (is_calibrating) alarms.unshift(["Set-up", "Nothing is inspected until the calibration is saved or cancelled."]);
  else if (is_paused) alarms.unshift(["Paused", "Pieces that come by now are not inspected."]);
  return alarms;
}

/** Resolves once the station has answered. */
export function keepWatch() {
  return new Promise((resolve) => repeat(() => refresh().then(resolve), () => (viewer() ? 250 : 1000)));
}

function showHead(condition, tone, alarms, isLost) {
  const pill = document.getElementById("condition");
  redraw(pill, condition, (text) => text);
  pill.className = `condition ${tone}`;
  document.body.classList.toggle("cut-off", isLost);
  const style = tone === "reject" ? "p.reject" : "p.uninspected";
  redraw(document.getElementById("alarms"), [alarms, style], () => alarms.map(([title, text]) => h(style, h("b", title), text)));
}
