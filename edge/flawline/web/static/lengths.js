// Lengths in the station's units. The station sends millimetres, and is the one to read what people type.

import { number } from "./words.js";

export const MM_PER_INCH = 25.4;
const MM_PER_FOOT = 304.8;
const IN_TEXT = /(?<![\d.])(?:(\d+(?:\.\d+)?) [x×] )?(\d+(?:\.\d+)?(?:e[+-]\d+)?) mm(\/s)?(?![\w²/])/g;
let units = "mm";

export const useUnits = (name = "mm") => (units = name);
export const isInch = () => units === "inch";

/** `18 1/8`, to the nearest 1/`denominator`. What would round to nothing is given in decimals. */
function fraction(inches, denominator) {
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

const isPlainNumber = (text) => /^\s*\d*\.?\d+\s*$/.test(text);
export const unitName = () => (isInch() ? "in" : "mm");

/** A file's value, whose bare numbers count in `mmPerUnit`, for an input in the page's units. */
export function forTyping(value, mmPerUnit = 1) {
  const text = String(value ?? "");
  if (!text.trim() || /\p{L}|['"′″]/u.test(text) || mmPerUnit === (isInch() ? MM_PER_INCH : 1)) return text;
  if (!isPlainNumber(text)) return `${text} ${{ 1: "mm", 10: "cm", 1000: "m", [MM_PER_INCH]: "in", [MM_PER_FOOT]: "ft" }[mmPerUnit]}`;
  const amount = (Number(text) * mmPerUnit) / (isInch() ? MM_PER_INCH : 1);
  const isOnTheTape = isInch() && Math.abs(amount * 64 - Math.round(amount * 64)) < 0.02;
  return isOnTheTape ? fraction(Math.round(amount * 64) / 64, 64) : String(Number(amount.toFixed(isInch() ? 3 : 2)));
}

/** The way back: what was typed, with the page's unit after it wherever the file would take it for another. */
export function fromTyping(text, mmPerUnit = 1) {
  const isUnderstood = !text || /\p{L}|['"′″]/u.test(text) || (mmPerUnit === (isInch() ? MM_PER_INCH : 1) && (isInch() || isPlainNumber(text)));
  return isUnderstood ? text : `${text} ${unitName()}`;
}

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
