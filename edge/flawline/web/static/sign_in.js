// The sign-in form, which stands in for every screen once the station refuses a request; and signing out.

import { get, post } from "./api.js";
import { busy, faint, field, form, h, submit } from "./dom.js";

/** Call it before any other request. A link may carry the first start's code, as `#code=…`. */
export async function watchSignIn() {
  addEventListener("signedout", showForm, { once: true });
  const code = new URLSearchParams(location.hash.slice(1)).get("code");
  if (code) {
    history.replaceState(null, "", location.pathname);
    await post("sign-in", { password: code }).catch(() => {});
  }
  const signOut = document.getElementById("sign-out");
  signOut.onclick = () => busy(signOut, () => post("sign-out").then(() => location.reload()));
  get("sign-in").then(({ has_password }) => (signOut.hidden = !has_password), () => {});
}

function showForm() {
  const password = h("input", { name: "password", type: "password", required: true, autocomplete: "current-password" });
  const next = new URLSearchParams(location.search).get("next");
  const send = (values) => post("sign-in", values).then(() => (next?.startsWith("api/") ? location.replace(next) : location.reload()));
  for (const open of document.querySelectorAll("dialog")) open.close();
  document.body.classList.add("signed-out");
  document.body.append(h("section.card.sign-in", h("h2", "Sign in"),
    form(send, field("Password", password), faint("On a new station, this is the code that it printed when it started."), submit("Sign in"))));
  password.focus();
}
