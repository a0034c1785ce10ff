// Shows the screen that the address names, of those that the status offers.

import { addressValues, addressWith, addressedScreen } from "./address.js";
import { fill, h, redraw, svg } from "./dom.js";
import { showAddressedPiece } from "./piece.js";
import { SCREENS } from "./screens.js";
import { watchSignIn } from "./sign_in.js";
import { keepWatch, status, watch } from "./status.js";

const lastAddresses = {};
let running = new AbortController();
let shown = null;

const screenAddress = () => addressWith({ ...addressValues(), piece: null });
const wanted = () => JSON.stringify([screenAddress(), status().screens, status().units]);

/** A screen's tab leads back to it as it was left. */
function remember() {
  const { screens } = status();
  const name = addressedScreen();
  lastAddresses[name] = screenAddress();
  shown = wanted();
  const link = (each) =>
    h("a", { href: lastAddresses[each] ?? `#${each}`, "aria-current": each === name && "page" },
      svg("svg", { viewBox: "0 0 24 24" }, svg("path", { d: SCREENS[each].icon })), SCREENS[each].label);
  redraw(document.querySelector("nav"), [screens, name, lastAddresses], () => screens.length > 1 && screens.map(link));
}

async function show() {
  if (shown === wanted()) return;
  if (!status().screens.includes(addressedScreen())) history.replaceState(null, "", `#${status().screens[0]}`);
  remember();
  running.abort();
  const { signal } = (running = new AbortController());
  for (const open of document.querySelectorAll("dialog")) open.close();
  const main = fill(document.querySelector("main"));
  const build = await SCREENS[addressedScreen()].load();
  if (signal.aborted) return;
  fill(main, build(signal));
  scrollTo(0, 0);
}

const follow = () => show().then(showAddressedPiece);

await watchSignIn();
addEventListener("signedout", () => running.abort());
await keepWatch();
await Promise.all(status().screens.map((name) => SCREENS[name].load())); // a module that fails to load once stays failed
addEventListener("hashchange", follow);
addEventListener("valueschange", remember);
await follow();
watch(show, new AbortController().signal);
