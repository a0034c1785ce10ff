// The address after the #: a screen's name and its values, as in `#history?lot=7`.

import { withQuery } from "./api.js";

export const addressedScreen = () => location.hash.slice(1).split("?")[0];
export const addressValues = () => Object.fromEntries(new URLSearchParams(location.hash.split("?").slice(1).join("?")));
export const addressWith = (values) => withQuery(`#${addressedScreen()}`, values);

/** Changes the values without showing the screen anew. */
export function replaceValues(values) {
  history.replaceState(history.state, "", addressWith(values));
  dispatchEvent(new Event("valueschange"));
}

/** The same, as a step that Back undoes. */
export function pushValues(values) {
  history.pushState({ wasPushed: true }, "", addressWith(values));
}
