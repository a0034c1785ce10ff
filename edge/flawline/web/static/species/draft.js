// The log in hand, and the lot and operator that stay between logs. They outlast a change of screen and a reload.

const KEY = "flawline-specimen";

function stored() {
  try {
    return JSON.parse(localStorage.getItem(KEY));
  } catch {
    return null; // the browser allows no storage
  }
}

export const draft = { photos: [], declared: "", lot: "", operator: "", ...stored() };

export function keep(values) {
  Object.assign(draft, values);
  try {
    localStorage.setItem(KEY, JSON.stringify(draft));
  } catch {
    // then it lasts until the reload
  }
}
