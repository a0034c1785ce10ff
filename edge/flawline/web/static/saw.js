// Saw: the board that is next, its cuts, and how far the order has come.

import { get, post, repeat, withQuery } from "./api.js";
import { button, dialog, empty, faint, fill, h, redraw, toast } from "./dom.js";
import { bareLength, inUnits, isInch, size } from "./lengths.js";
import { pictureOf, pieceMap } from "./piece_map.js";
import { badge, capital, counted, number } from "./words.js";

const SEEN_AT_LEAST_MS = 400; // a bouncing pedal or a double tap must not settle two boards

export function saw(signal) {
  const [board, cuts, next, order, last] = [h("div.stack"), h(isInch() ? "div.saw-cuts.inch" : "div.saw-cuts"), h("section.card"), h("section.card"), h("span.faint")];
  const key = (label, name, work, style = "") => h(`button${style}`, { type: "button", onclick: work }, label, h("kbd", name));
  const done = key("Done", "Enter", () => settle("done"), ".primary");
  const skip = key("Skip", "S", () => settle("skipped"));
  const undo = key("Undo", "U", () => send("saw/undo", { id: queue.last_settled.id }));
  let queue = null;
  let shown = null; // the board whose cuts are on the screen, with `spoiled` and `at`
  let isSending = false;
  let hasTabbed = false; // Enter means done even where a tap has left the focus on another control
  let turn = 0; // an answer to an older question must not bring a settled board back

  async function show(answer) {
    const own = ++turn;
    const id = answer.first[0]?.id;
    const piece = id && id !== shown?.id ? await get(`pieces/${encodeURIComponent(id)}`).catch((error) => unreadable(error, answer.first[0])) : null;
    if (own !== turn) return;
    queue = answer;
    if (piece || !id) shown = piece && { ...piece, spoiled: new Set(), at: performance.now() };
    redraw(board, queue.first[0] ?? null, (first) => (first ? drawBoard(first, shown) : empty("No board waits. Each one that passes the camera appears here.")));
    drawCuts();
    redraw(next, [queue.first.slice(1), queue.waiting_count], drawNext);
    redraw(order, [queue.parts, queue.lot], drawOrder);
    fill(last, queue.last_settled && `Board ${queue.last_settled.seq} was ${queue.last_settled.outcome}.`);
    done.disabled = skip.disabled = !shown;
    undo.disabled = !queue.last_settled;
  }

  const drawCuts = () => redraw(cuts, [shown?.id, [...(shown?.spoiled ?? [])]], () => shown?.cuts.length > 0 && [
    h("div.saw-heads", h("span", "Tap a part that is spoiled"), ["From", "To", "Length"].map((title) => h("span", isInch() ? title : `${title}, mm`))),
    shown.cuts.map((cut, index) =>
      h("button", { type: "button", "aria-pressed": String(shown.spoiled.has(index)), onclick: () => spoil(index) },
        h("span", h("i", index + 1), cut.part, shown.spoiled.has(index) && h("em", " spoiled")),
        h("b", bareLength(cut.start_mm, 1)), h("b", bareLength(cut.end_mm, 1)), h("b.faint", bareLength(cut.end_mm - cut.start_mm, 1)))),
  ]);

  function spoil(index) {
    if (index < shown?.cuts.length && !shown.spoiled.delete(index)) shown.spoiled.add(index);
    drawCuts();
  }

  async function send(path, values) {
    if (isSending) return;
    isSending = true;
    turn++;
    try {
      await show(await post(path, values));
    } catch (error) {
      toast(error.message, true);
    }
    isSending = false;
  }

  function settle(outcome) {
    if (performance.now() - shown.at < SEEN_AT_LEAST_MS) return;
    send("saw/settle", { id: shown.id, outcome, spoiled: outcome === "done" ? [...shown.spoiled] : [] });
  }

  /** For an operator who is out of step with the queue, or opens it for the first time. */
  function catchUp(title, upTo, count) {
    const choice = (label, outcome) => button(label, () => send("saw/settle", { id: upTo.id, outcome, with_earlier: true }).then(() => box.close()));
    const box = dialog(title, h("div.stack", h("p", `What became of the ${counted(count, "board")} up to board ${upTo.seq}?`), choice("Cut as planned", "done"), choice("Not cut", "skipped")));
  }

  function drawNext([boards, count]) {
    const { first } = queue;
    const row = (each, index) =>
      h("button.saw-next", { type: "button", onclick: () => catchUp(`Go on with board ${each.seq}`, first[index], index + 1) },
        h("img", { src: pictureOf(each.id), alt: "", onerror: (event) => event.target.remove() }),
        h("b", each.seq), h("span", size(each)), each.verdict === "pass" ? h("span.faint", counted(each.parts.length, "part")) : badge(each.verdict));
    return [
      h("h2", `Behind it: ${counted(Math.max(count - 1, 0), "board")}`),
      boards.length > 0 && h("div.listing", boards.map(row)),
      count > 1 && h("div.row", printing("Print all tickets"), button("Empty the queue", () => catchUp("Empty the queue", queue.newest, queue.waiting_count), ".small")),
    ];
  }

  addEventListener("keydown", (event) => {
    if (event.ctrlKey || event.metaKey || event.altKey || document.querySelector("dialog[open]")) return;
    const isTabbedTo = hasTabbed && event.target.matches("a, button");
    hasTabbed ||= event.key === "Tab";
    const control = { enter: !isTabbedTo && done, " ": !isTabbedTo && done, s: skip, u: undo }[event.key.toLowerCase()];
    if (control) event.preventDefault();
    if (control && !event.repeat) control.click();
    else if (/^[1-9]$/.test(event.key) && !event.repeat) spoil(event.key - 1);
  }, { signal });
  addEventListener("pointerdown", () => (hasTabbed = false), { signal });

  repeat(async () => {
    const asked = turn;
    const answer = await get("saw", {}, AbortSignal.timeout(5000));
    if (asked === turn && !isSending) await show(answer);
  }, () => 700, signal);

  done.disabled = skip.disabled = undo.disabled = true;
  return h("div.saw",
    h("section.card.saw-board", board, cuts, h("div.saw-keys", done, skip, undo), last),
    h("div.stack", order, next));
}

/** A board whose record is damaged must not block the queue. */
function unreadable(error, first) {
  if ([0, 401, 503].includes(error.status)) throw error; // it is the station that is away
  return { ...first, cuts: [], trouble: error.message };
}

function printing(label, id) {
  return button(label, () => {
    const tab = open(withQuery("api/saw/tickets", { id }));
    tab?.addEventListener("load", () => tab.print());
  }, ".small");
}

function drawBoard(first, piece) {
  const notes = [
    piece.trouble,
    first.verdict !== "pass" && piece.reason && `${capital(inUnits(piece.reason))}.`,
    !piece.cuts.length ? "No cuts: put it aside." : !first.order_id && "Its parts do not count against the order.",
    first.verdict === "pass" && first.gate === "diverted_late_verdict" && "The gate diverted this board. Fetch it, or skip it.",
  ].filter(Boolean);
  return [
    h("div.row.apart",
      h("div.row", h("h1", `Board ${first.seq}`), badge(first.verdict), h("b", [first.grade && `Grade ${first.grade}`, size(first)].filter(Boolean).join(" · "))),
      printing("Print ticket", first.id)),
    !piece.trouble && pieceMap(piece),
    notes.length > 0 && h(`p.note.${first.verdict === "reject" ? "reject" : "uninspected"}`, notes.join(" ")),
  ];
}

function drawOrder([parts, lot]) {
  const row = ({ name, quantity, made, sawn }) => {
    const width = (count) => ({ style: `width:${(100 * count) / Math.max(quantity, made, 1)}%` });
    return h("div.saw-part",
      h("div.row.apart", h("span", name), h("span", h("b", number(sawn)), quantity == null ? " cut" : ` of ${number(quantity)}`, made > sawn && h("span.faint", ` + ${number(made - sawn)} planned`))),
      quantity != null && h("div.track", h("i.pass", width(sawn)), h("i.planned", width(made - sawn))));
  };
  const begunFirst = [...parts].sort((one, other) => (other.made > 0) - (one.made > 0));
  return [h("h2", lot ? `Order of lot ${lot}` : "Order"), parts.length ? h("div.listing", begunFirst.map(row)) : faint("The present product has no list of parts.")];
}
