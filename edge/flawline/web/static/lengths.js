// Lengths in the station's units. The station sends millimetres, and is the one to read what people type.

import { number } from "./words.js";

export const MM_PER_INCH = 25.4;
const MM_PER_FOOT = 304.8;
const IN_TEXT = /(?<![\d.])(?:(\d+(?:\.\d+)?) [x×] )?(\d+(?:\.\d+)?(?:e[+-]\d+)?) mm(\/s)?(?![\w²/])/g;
let units = "mm";

export const useUnits = (name = "mm") => (units = name);
export const isInch = () => units === "inch";

/** `18 1/8`, to the nearest 1/`denominator`. What would round to nothing is given in decimals. */
export function fraction(inches, denominator) {
  let steps = Math.round(inches * denominator);
  if (inches > 0 && inches < 1 / denominator) return inches.toLocaleString(undefined, { maximumSignificantDigits: 2 });
  const whole = Math.floor(steps / denominator);
  for (steps %= denominator; steps > 0 && steps % 2 === 0; steps /= 2) denominator /= 2;
  return [(whole || !steps) && String(whole), steps && `${steps}/${denominator}`].filter(Boolean).join(" ");
}

/** With no unit in mm. `digits` are those of mm; any makes inches finer too. */
export const bareLength = (mm, digits = 0) =>
  isInch() ? `${fraction(mm / MM_PER_INCH, digits ? 32 : 16)}″` : mm.toLocaleString(undefined, { maximumFractionDigits: digits, useGrouping: false });
export const length = (mm, digits = 0) => bareLength(mm, digits) + (isInch() ? "" : " mm");
export const size = (item, digits = 0) => `${bareLength(item.length_mm, digits)} × ${length(item.width_mm, digits)}`;

export const speedUnit = () => (isInch() ? { name: "ft/min", mmPerS: MM_PER_FOOT / 60 } : { name: "m/min", mmPerS: 1000 / 60 });
export const speed = (mmPerS) => `${number(mmPerS / speedUnit().mmPerS, 1)} ${speedUnit().name}`;

/** A running length, as a figure and its unit. */
export function distance(metres) {
  const value = isInch() ? (1000 * metres) / MM_PER_FOOT : metres;
  return [number(value, value < 100 ? 1 : 0), isInch() ? "feet" : "metres"];
}

/** A sentence of the station's, with its millimetres in the page's units. */
export function inUnits(text) {
  const values = new Set([...text.matchAll(IN_TEXT)].map((match) => Number(match[2])));
  // Fractions could make a defect read the same as the limit that it breaks.
  const isTooClose = new Set([...values].map((mm) => length(mm, 2))).size < values.size;
  const one = (mm) => (isTooClose ? `${number(mm / MM_PER_INCH, 3)}″` : length(mm, mm < 300 ? 1 : 0));
  return text.replace(IN_TEXT, (all, first, mm, perSecond) => {
    if (!isInch()) return all.replace(mm, Number(mm));
    return perSecond ? speed(Number(mm)) : `${first ? `${one(Number(first))} × ` : ""}${one(Number(mm))}`;
  });
}
