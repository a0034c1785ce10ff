// The pieces that are worth a review, and what has been reviewed so far.

import { get, repeat } from "../api.js";
import { button, card, empty, faint, h, redraw } from "../dom.js";
import { openPiece } from "../piece.js";
import { pictureOf } from "../piece_map.js";
import { counted } from "../words.js";

const MARKS = { false_alarm: "false alarm", miss: "missed defect", renamed: "renamed defect", confirmed: "confirmed defect" };

export function correctionsCard(adapting, signal) {
  const [tiles, counts] = [h("div.tiles.queue"), h("div.stack")];
  let queue = [];
  const tile = (id, index) =>
    h("button.tile", { type: "button", "aria-label": `Review piece ${index + 1} of the queue`, onclick: () => openPiece(id, queue.slice(index)) }, h("img", { src: pictureOf(id), alt: "" }));

  async function update() {
    const { queue: now, ...done } = await get("review");
    if (!tiles.matches(":hover") || !queue.length || document.querySelector("dialog")) queue = now;
    redraw(tiles, queue, () => (queue.length ? queue.map(tile) : empty("No piece is waiting for review.")));
    redraw(counts, done, drawCounts);
  }

  repeat(update, () => 3000, signal);
  addEventListener("piececlosed", () => update((queue = [])).catch(() => {}), { signal });
  return card("Learn from corrections",
    h("div.row.apart", h("p", "The model is least sure of these pieces. Any other can be opened in ", h("a", { href: "#history" }, "History"), "."),
      button("Review them", () => queue.length && openPiece(queue[0], queue))),
    tiles, counts, adapting);
}

function drawCounts({ reviewed, begun, marks }) {
  const made = Object.entries(MARKS).filter(([kind]) => marks[kind]).map(([kind, noun]) => counted(marks[kind], noun));
  return [
    h("div.row.apart",
      h("p", h("b", `${counted(reviewed, "piece")} reviewed`), made.length > 0 && `. Marked: ${made.join(", ")}.`),
      reviewed > 0 && h("a.button", { href: "api/teach/data-set.zip", download: true }, "Download as a data set")),
    begun > 0 && faint(`${counted(begun, "marked piece")} will count once the review is finished, and ${begun > 1 ? "lead" : "leads"} the queue.`),
  ];
}
