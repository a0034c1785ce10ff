// Choosing the good pieces that a new surface is taught from.
// The list changes only when the operator asks, so no piece is taught that nobody has looked at.

import { get, repeat } from "../api.js";
import { busy, button, card, empty, field, fill, form, h, redraw, submit } from "../dom.js";
import { pictureOf } from "../piece_map.js";
import { status } from "../status.js";
import { counted } from "../words.js";

const [SHOWN_AT_FIRST, MOST_PIECES] = [48, 300];
const latestSeq = () => status().recent[0]?.seq ?? 0;
const storageKey = () => `good pieces of ${status().product.name}`;

/** The choice outlasts a reload, but not a store that has begun anew. */
function remembered() {
  const kept = JSON.parse(sessionStorage.getItem(storageKey()));
  return kept && kept.upTo <= latestSeq() ? kept : { after: null, upTo: latestSeq(), onlyClear: false, leftOut: [], name: "my surface" };
}

export function goodPiecesCard(progress, actions, signal) {
  const [tiles, count, hint, newer] = [h("div.tiles"), h("b"), h("p"), h("div.row")];
  const [key, chosen] = [storageKey(), remembered()];
  let pieces = [];
  const choose = (values) => sessionStorage.setItem(key, JSON.stringify(Object.assign(chosen, values)));
  const ticked = () => pieces.map((piece) => piece.id).filter((id) => !chosen.leftOut.includes(id));
  const unticked = () => pieces.map((piece) => piece.id).filter((id) => chosen.leftOut.includes(id));
  const areFlawed = h("input", { type: "checkbox", checked: chosen.areFlawed, onchange: () => choose({ areFlawed: areFlawed.checked }) });
  const flawed = h("label.row.check", { hidden: true }, areFlawed, "The unticked pieces are flawed: use them to set the threshold and test the model");

  function showCount() {
    fill(count, `${counted(ticked().length, "good piece")} chosen`);
    flawed.hidden = !unticked().length;
  }

  function tile({ id, seq, defect_count }) {
    const onchange = ({ target }) => showCount(choose({ leftOut: target.checked ? chosen.leftOut.filter((each) => each !== id) : [...chosen.leftOut, id] }));
    const box = h("input", { type: "checkbox", checked: !chosen.leftOut.includes(id), onchange, "aria-label": `Piece ${seq} is good` });
    const caption = h("span.row", box, seq, defect_count > 0 && h("span.faint", `${defect_count} found`));
    return h("label.tile", h("img", { src: pictureOf(id), alt: "", loading: "lazy" }), caption);
  }

  async function list(values) {
    if (values) choose(values);
    const isCollecting = chosen.after != null;
    pieces = await get("teach/pieces", { after: chosen.after, up_to: chosen.upTo, limit: isCollecting ? MOST_PIECES : SHOWN_AT_FIRST, only_clear: chosen.onlyClear });
    fill(tiles, pieces.length ? pieces.map(tile) : empty("No piece is listed yet.")).scrollTop = 0;
    fill(hint, `Run 10 to 300 good pieces, as varied as good ones get. ${isCollecting ? "Those since you started afresh" : "The latest"} are below: untick any that is not good.`);
    showCount();
    await countNewer();
  }

  async function countNewer() {
    const waiting = await get("teach/pieces", { after: chosen.upTo, limit: MOST_PIECES, only_clear: chosen.onlyClear });
    const label = `List ${counted(waiting.length, "newer piece")}`;
    newer.upTo = waiting[0]?.seq;
    redraw(newer, label, () => waiting.length > 0 && button(label, () => list({ upTo: newer.upTo }), ".small.primary"));
  }

  repeat(() => (tiles.firstChild ? countNewer() : list()), () => 1500, signal);
  const onlyClear = h("input", { type: "checkbox", checked: chosen.onlyClear, onchange: () => busy(onlyClear, () => list({ onlyClear: onlyClear.checked })) });
  const afresh = () => list({ after: latestSeq(), upTo: latestSeq(), leftOut: [] });
  const name = h("input", { name: "name", required: true, maxlength: 50, value: chosen.name, oninput: () => choose({ name: name.value }) });
  return card("Teach a new surface", hint,
    h("div.row.apart", h("label.row.check", onlyClear, "Only pieces with no defect found"), h("div.row", newer, button("Start afresh", afresh, ".small"))),
    tiles, flawed,
    form((values) => actions.send("training", { ...values, piece_ids: ticked(), flawed_ids: areFlawed.checked ? unticked() : [] }),
      h("div.row.apart.bottoms", count, h("div.row", field("Name of the surface", name), submit("Teach")))),
    progress);
}
