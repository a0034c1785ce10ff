// Downloading a backup, and restoring one.

import { post, upload, withQuery } from "../api.js";
import { ask, busy, button, card, faint, h } from "../dom.js";
import { whileRestarting } from "../status.js";
import { counted, when } from "../words.js";

export function backupTab() {
  const link = h("a.button.primary", { href: "api/backup.zip", download: true }, "Download a backup");
  const onchange = ({ target }) => (link.href = withQuery("api/backup.zip", { pictures: target.checked }));
  return h("div.columns",
    card("Back up",
      h("p", "One file with the records, models, profiles, wood library and settings. Inspection goes on meanwhile."),
      h("label.row.check", h("input", { type: "checkbox", checked: true, onchange }), "With the pictures of pieces, which take most of the room"),
      h("div.row", link),
      faint("It holds the station's passwords, so keep it as you keep them.")),
    restoreCard("Restore"));
}

export function restoreCard(title) {
  const chooser = h("input", { type: "file", accept: ".zip", hidden: true });
  const choose = button("Choose a backup", () => chooser.click());
  const progress = h("progress", { hidden: true });
  chooser.onchange = () => busy(choose, async () => {
    const [file] = chooser.files;
    progress.hidden = false;
    try {
      confirmRestore(await upload(withQuery("restore/check", { file: file.name.slice(0, 100) }), file));
    } finally {
      progress.hidden = true;
      chooser.value = "";
    }
  });
  return card(title, h("p", "From this station or another. The file is checked first, and nothing changes until you say so."), h("div.row", choose, chooser), progress);
}

function confirmRestore({ station, made, pieces, has_pictures, has_settings }) {
  let isConfirmed = false;
  async function restore() {
    await post("restore/confirm");
    isConfirmed = true;
    await whileRestarting();
    location.hash = "";
    return "The backup is restored.";
  }
  const shown = ask("Restore this backup?", "Restore", restore,
    h("p", h("b", station ?? "A state folder"), `, ${when(made)}: ${counted(pieces, "piece")}${has_pictures ? "" : " without pictures"}, ${has_settings ? "with" : "without"} settings.`),
    h("p", "The station starts again with it. What it has now is set aside in its state folder; the page keeps its address and password."),
    faint("If the camera or lamp stands otherwise than it did, calibrate again."));
  shown.addEventListener("close", () => isConfirmed || post("restore/cancel").catch(() => {}));
}
