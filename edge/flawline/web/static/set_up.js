// Set-up: leads through the calibration of camera and lamp, beside a live picture.

import { get, post, repeat } from "./api.js";
import { button, card, fact, faint, field, fill, form, h, options, redraw, submit, toast } from "./dom.js";
import { forTyping, inUnits, isInch, length, size, speed, speedUnit } from "./lengths.js";
import { refresh, status } from "./status.js";
import { percent, when } from "./words.js";

const SCENES = [
  ["belt", "Separate pieces on a belt"],
  ["web", "Strip or sheet that fills the view"],
  ["backlit", "Sheet lit from behind"],
];

export function setUp(signal) {
  const atRest = ({ profile }, act) => [profileCard(profile), startCard(profile.scene, status().state.belt_mm_s, act), profilesCard(act)];
  return calibration(atRest, signal).element;
}

/** The camera's picture beside the steps, or beside what `drawAtRest` gives while no calibration runs. */
export function calibration(drawAtRest, signal) {
  const image = h("img", { alt: "What the camera sees" });
  const [sharpness, caption] = [h("div.sharpness"), h("span.caption")];
  const [guide, note] = [h("div.stack"), h("div.stack")];
  let changes = 0; // odd while a press is being worked on; a poll that overlaps one tells of no settled state
  let last = null;
  let redraws = 0;

  function show({ outcome, doubt, ...session }) {
    last = session;
    const sure = () => act("measure", { answer: guide.querySelector("[name=answer]").value, is_sure: true });
    redraw(note, [outcome, doubt], () => [
      outcome && h(outcome.ok ? "p.note.pass" : "p.note.reject", inUnits(outcome.text)),
      doubt && h("div.note.uninspected.stack", inUnits(doubt), h("div.row", button("It is right: go on", sure, ".small"))),
    ]);
    redraw(guide, [session, redraws], () => (session.steps ? drawSteps(session, note, act) : [note, drawAtRest(session, act)]));
  }

  async function act(path, values) {
    changes += 1;
    const session = await post(`set-up/${path}`, values).finally(() => (changes += 1));
    await (session ? show(session) : reload());
    await refresh().catch(() => {}); // a new station is starting
  }

  /** After a change by other means. Left to the next poll, it would redraw a form that is being filled in. */
  async function reload() {
    changes += 2;
    show((await get("set-up")).session);
  }

  repeat(async () => {
    const before = changes;
    const { session, preview } = await get("set-up");
    if (before === changes && changes % 2 === 0) show(session);
    if (preview?.source) image.src = preview.source;
    else image.removeAttribute("src");
    redraw(caption, preview?.error ?? (preview ? null : "No live picture"), (text) => text);
    redraw(sharpness, preview?.sharpness ?? null, drawSharpness);
  }, () => 300, signal);

  const element = h("div.set-up", h("section.camera", h("div.view", image), caption, sharpness), guide);
  return { element, reload, drawAgain: () => last && show(last, (redraws += 1)) };
}

function drawSharpness(share) {
  const tone = share < 0.3 ? "reject" : "pass";
  return share != null && [`Sharpness ${percent(share)}`, h(`div.meter.${tone}`, h("i", { style: `width:${100 * share}%` }))];
}

const viewOf = ({ size_px: [across, along], mm_per_px: scale }) => size({ length_mm: across * scale, width_mm: along * scale });

const profileCard = (profile) =>
  card("Camera profile in use",
    h("dl.facts",
      fact("Name", profile.name),
      fact("One pixel", length(profile.mm_per_px, 4)),
      fact("View", viewOf(profile)),
      profile.max_speed_mm_s && fact("Sharp up to", speed(profile.max_speed_mm_s))),
    status().products.length > 1 && faint(`A calibration serves ${status().product.name} alone. If the camera or lamp has moved, switch to each other product and calibrate it too, or pick this profile for it.`));

function profilesCard(act) {
  const element = h("section.card.profiles", { hidden: true });
  const use = ({ id, name }) => act("use", { id }).then(() => toast(`Profile ${name} is in use from the next piece on.`));
  const line = (profile) =>
    h("div.row.apart",
      h("div", h("b", profile.name), faint([profile.made && when(profile.made), `view ${viewOf(profile)}`].filter(Boolean).join(" · "))),
      profile.is_in_use ? h("span.badge.pass", "in use") : button("Use this one", () => use(profile), ".small"));
  get("set-up/profiles").then((profiles) => {
    element.hidden = profiles.length < 2;
    fill(element, h("h2", "Profiles"), faint("An earlier one fits only if camera, lens and lamp are as they were then."), profiles.map(line));
  }, () => {});
  return element;
}

export function startCard(scene, beltMmS, act, ...others) {
  const { name, mmPerS } = speedUnit();
  const now = Math.abs(beltMmS ?? 0) / mmPerS;
  return card("Calibrate",
    h("p", "Do this at first, and when the camera, lens or lamp has moved or changed. You need a steel rule, a white card and the ",
      h("a", { href: "api/set-up/target.pdf" }, "printed target"), "."),
    form((values) => act("start", { scene: values.scene, belt_mm_s: values.speed && values.speed * mmPerS }),
      field("What the camera sees", h("select", { name: "scene" }, options(SCENES, scene))),
      field(`Fastest belt speed in ${name} (empty if pieces lie still)`,
        h("input", { name: "speed", type: "number", min: 0.1, max: 3000, step: "any", value: now >= 0.5 && now.toFixed(1) })),
      status().state && faint("Nothing is inspected until you save or cancel."),
      h("div.row", submit("Start calibration"), others)));
}

function drawSteps({ steps, index, known_answer }, note, act) {
  const step = steps[index];
  const others = [
    index > 0 && button("Back", () => act("back")),
    step?.optional && button("Skip", () => act("skip")),
    button("Cancel", () => act("cancel")),
  ];
  const save = (values) => act("save", values).then(() => toast("The new profile is in use."));
  const question = step?.question && field(isInch() ? step.question.replace("in mm", "in inches, such as 5 29/32") : step.question,
    h("input", { name: "answer", inputmode: !isInch() && "decimal", required: true, value: forTyping(known_answer) }));
  const name = field("Name of the profile", h("input", { name: "name", required: true, maxlength: 60, value: status().product?.name ?? "first" }));
  return h("section.card",
    h("ol.steps", steps.map(({ title }, at) => h(at < index ? "li.done" : "li", { "aria-current": at === index && "step" }, title))),
    note,
    h("h2", step ? `Step ${index + 1} of ${steps.length}: ${step.title}` : "All steps are done"),
    step
      ? form((values) => act("measure", values), h("p", step.instruction), question, h("div.row", submit("Measure"), others))
      : form(save, name, h("div.row", submit("Save and use"), others)));
}
