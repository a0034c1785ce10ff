// Shows the part that the address names. Each part builds its elements and stops its work when `signal` aborts.

import { fill } from "./dom.js";
import { history } from "./history.js";
import { identify } from "./identify.js";
import { live } from "./live.js";
import { setUp } from "./set_up.js";
import { keepWatch } from "./status.js";
import { teach } from "./teach.js";

const PARTS = { "#live": live, "#history": history, "#set-up": setUp, "#teach": teach, "#identify": identify };
let shown = new AbortController();

function show() {
  const name = location.hash in PARTS ? location.hash : "#live";
  shown.abort();
  shown = new AbortController();
  for (const open of document.querySelectorAll("dialog")) open.close();
  for (const link of document.querySelectorAll("nav a")) link.ariaCurrent = link.hash === name ? "page" : null;
  fill(document.querySelector("main"), PARTS[name](shown.signal));
  scrollTo(0, 0);
}

await keepWatch();
addEventListener("hashchange", show);
show();
