// The guide of a new station: camera, material, units and calibration. Live takes over once it runs.

import { get, post } from "./api.js";
import { button, card, faint, fill, form, h, submit } from "./dom.js";
import { calibration, startCard } from "./set_up.js";
import { restoreCard } from "./settings/backup.js";
import { schemaField } from "./settings/schema_form.js";
import { refresh } from "./status.js";

const STEPS = ["Camera", "Material", "Units", "Calibrate", "Run a board"];
const DIRECTIONS = ["up", "right", "down", "left"];

const choice = (name, value, isChecked, label, about) =>
  h("label.choice", h("input", { type: "radio", name, value, checked: isChecked, required: true }), h("span", h("b", label), about && faint(about)));

export function firstStart(signal) {
  const steps = h("ol.steps.guide");
  let known = null;
  let step = 0;
  const { element, reload, drawAgain } = calibration((session, act) => known && draw(session, act), signal);

  function goTo(index) {
    step = index;
    fill(steps, STEPS.map((title, at) => h(at < step ? "li.done" : "li", { "aria-current": at === step && "step" }, title)));
    drawAgain();
  }

  async function answer(values, next) {
    try {
      await post("first-start", values);
    } finally {
      known = await get("first-start");
    }
    await refresh(); // the next step is drawn in the units that the status names
    await reload();
    goTo(next);
  }

  const back = () => button("Back", () => goTo(step - 1));

  function draw(session, act) {
    if (step === 0) return [cameraCard(known, (camera) => answer({ camera }, 0), () => goTo(1), () => answer({}, 0)), restoreCard("Or bring back a backup")];
    if (step === 3) return startCard(session.scene, session.belt_mm_s, act, back());
    const [title, name, choices] = step === 1
      ? ["What will it inspect?", "material", Object.entries(known.materials).map(([key, { label, about }]) => [key, label, about])]
      : ["How do you measure?", "units", [["mm", "Millimetres"], ["inch", "Inches, with fractions", "Such as 18 1/8″."]]];
    return card(title, form((values) => answer(values, step + 1),
      choices.map(([key, ...words], at) => choice(name, key, known[name] ? key === known[name] : at === 0, ...words)),
      h("div.row", submit("Next"), back())));
  }

  get("first-start").then((found) => {
    known = found;
    const open = [found.camera, found.material, found.units].indexOf(null);
    goTo(open < 0 ? 3 : open);
  });
  return h("div.stack", steps, element);
}

function cameraCard({ cameras, camera, schema }, choose, next, lookAgain) {
  const isChosen = ({ settings }) => camera != null && Object.entries(settings).every(([key, value]) => JSON.stringify(camera[key]) === JSON.stringify(value));
  const found = cameras.find(isChosen);
  const other = schemaField(schema, schema.properties.camera, camera && !found ? camera : { kind: "rtsp" }, ["camera"]);
  const turn = () => choose({ ...found.settings, belt_moves: DIRECTIONS[(DIRECTIONS.indexOf(camera.belt_moves ?? "up") + 1) % 4] });
  const pick = (each) => {
    const element = button(each.name, () => choose(each.settings));
    element.ariaPressed = each === found;
    return element;
  };
  return card("Choose the camera",
    cameras.length ? h("div.stack", cameras.map(pick)) : h("p.note.uninspected", "No camera is plugged in, or it was not recognised. Check its cable."),
    found && h("div.row.apart", "Run the belt. In the picture, things must move upwards.", button("Turn the picture", turn)),
    h("details", { open: camera != null && !found }, h("summary", "A network camera, a folder or other settings"),
      form(() => choose(other.read()), other.element, h("div.row", h("button", { type: "submit" }, "Use this camera")))),
    h("div.row", camera != null && button("Next", next, ".primary"), button("Look again", lookAgain)));
}
