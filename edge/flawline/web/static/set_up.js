// Set-up: leads through the calibration of camera and lamp, beside a live picture.

import { get, post, repeat } from "./api.js";
import { button, card, faint, field, form, h, options, redraw, submit, toast } from "./dom.js";
import { fact } from "./job.js";
import { refresh, status } from "./status.js";
import { number, percent } from "./words.js";

const SCENES = [
  ["belt", "Separate pieces on a belt"],
  ["web", "Strip or sheet that fills the view"],
  ["backlit", "Sheet lit from behind"],
];

export function setUp(signal) {
  const image = h("img", { alt: "What the camera sees" });
  const sharpness = h("div.sharpness");
  const [guide, note] = [h("div.stack"), h("div.stack")];
  let changes = 0; // odd while a press is being worked on; a poll that overlaps one tells of no settled state

  function show({ outcome, ...session }) {
    redraw(note, outcome, () => outcome && h(outcome.ok ? "p.note.pass" : "p.note.reject", outcome.text));
    redraw(guide, session, () => (session.steps ? drawSteps(session, note, act) : drawStart(session, note, act)));
  }

  async function act(path, values) {
    changes += 1;
    show(await post(`set-up/${path}`, values).finally(() => (changes += 1)));
    await refresh();
  }

  repeat(async () => {
    const before = changes;
    const { session, preview } = await get("set-up");
    if (before === changes && changes % 2 === 0) show(session);
    if (preview) image.src = preview.source;
    redraw(sharpness, preview?.sharpness ?? null, drawSharpness);
  }, () => 300, signal);

  return h("div.set-up", h("section.camera", h("div.view", image), sharpness), guide);
}

function drawSharpness(share) {
  const tone = share < 0.3 ? "reject" : "pass";
  return share != null && [`Sharpness ${percent(share)}`, h(`div.meter.${tone}`, h("i", { style: `width:${100 * share}%` }))];
}

function drawStart({ profile }, note, act) {
  const speed = Math.abs(status().state.belt_mm_s) * 0.06;
  return [
    note,
    card("Camera profile in use",
      h("dl.facts",
        fact("Name", profile.name),
        fact("Scale", `${number(profile.mm_per_px, 4)} mm per pixel`),
        fact("View", `${profile.size_px.map((px) => number(px * profile.mm_per_px)).join(" × ")} mm`),
        profile.max_speed_mm_s && fact("Sharp up to", `${number(profile.max_speed_mm_s * 0.06, 1)} m/min`))),
    card("Calibrate",
      h("p", "Do this when the camera, lens or lamp has moved or changed. You need a steel rule, a white card and the ",
        h("a", { href: "api/set-up/target.pdf" }, "printed target"), "."),
      form((values) => act("start", values),
        field("What the camera sees", h("select", { name: "scene" }, options(SCENES, profile.scene))),
        field("Fastest belt speed in m/min (empty if pieces lie still)",
          h("input", { name: "belt_m_min", type: "number", min: 0.1, max: 3000, step: "any", value: speed >= 0.5 && speed.toFixed(1) })),
        faint("Nothing is inspected until you save or cancel."),
        submit("Start calibration"))),
  ];
}

function drawSteps({ steps, index, known_answer }, note, act) {
  const step = steps[index];
  const others = [
    index > 0 && button("Back", () => act("back")),
    step?.optional && button("Skip", () => act("skip")),
    button("Cancel", () => act("cancel")),
  ];
  const save = (values) => act("save", values).then(() => toast("The new profile is in use."));
  const question = step?.question && field(step.question, h("input", { name: "answer", type: "number", step: "any", required: true, value: known_answer }));
  const name = field("Name of the profile", h("input", { name: "name", required: true, maxlength: 60, value: status().product.name }));
  return h("section.card",
    h("ol.steps", steps.map(({ title }, at) => h(at < index ? "li.done" : "li", { "aria-current": at === index && "step" }, title))),
    note,
    h("h2", step ? `Step ${index + 1} of ${steps.length}: ${step.title}` : "All steps are done"),
    step
      ? form((values) => act("measure", values), h("p", step.instruction), question, h("div.row", submit("Measure"), others))
      : form(save, name, h("div.row", submit("Save and use"), others)));
}
