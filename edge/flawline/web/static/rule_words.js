// Grading rules in plain words.

import { MM_PER_INCH, length } from "./lengths.js";
import { capital, number, spoken } from "./words.js";

export const asList = (names) => (Array.isArray(names) ? names : (names ?? "").split(",").map((name) => name.trim()).filter(Boolean));
const isZero = (value) => !value || Number(value) === 0;

/** By the key that holds the limit: what the kind is called, and its sentence. */
export const KINDS = {
  largest: ["The largest allowed", (rule, say) => `${say.subject}: none larger than ${say.allowance(rule.largest)}`],
  count: ["How many are allowed", (rule, say) => `${say.subject}: ${isZero(rule.count) ? "none allowed" : `at most ${rule.count}${say.stretch}`}`],
  sum: ["Their sizes added up", (rule, say) => `${say.subject}: together at most ${say.allowance(rule.sum)}${say.stretch}`],
  from_edge: ["Distance from the edges", (rule, say) => `${say.subject}: at least ${say.length(rule.from_edge)} from an edge`],
  from_end: ["Distance from the ends", (rule, say) => `${say.subject}: at least ${say.length(rule.from_end)} from an end`],
  clear_percent: ["Share of the length that is clear", (rule, say) =>
    `at least ${rule.clear_percent}% of the length free of ${say.subject}${isZero(rule.shortest_clear) ? "" : `, in runs of ${say.length(rule.shortest_clear)} or more`}`],
  largest_mm2: ["The largest area", (rule, say) => `${say.subject}: none larger than ${rule.largest_mm2} mm²`],
  mm2_per_m2: ["Their area in each m²", (rule, say) => `${say.subject}: at most ${rule.mm2_per_m2} mm² in each m²`],
  count_per_m2: ["How many in each m²", (rule, say) => `${say.subject}: at most ${rule.count_per_m2} in each m²`],
  length_at_least: ["The piece's least length", (rule, say) => `at least ${say.length(rule.length_at_least)} long`],
  length_at_most: ["The piece's greatest length", (rule, say) => `at most ${say.length(rule.length_at_most)} long`],
  width_at_least: ["The piece's least width", (rule, say) => `at least ${say.length(rule.width_at_least)} wide`],
  width_at_most: ["The piece's greatest width", (rule, say) => `at most ${say.length(rule.width_at_most)} wide`],
  bow: ["The piece's bow", (rule, say) => `bow: at most ${say.allowance(rule.bow)}`],
};
const QUALIFIERS = ["defects", "over", "in_any", "plus_width_percent", "plus_length_percent", "shortest_clear"];
export const kindOf = (rule) => Object.keys(KINDS).find((key) => rule[key] != null);

/** `rule` has the keys of a rules file, whose lengths count in `mmPerUnit`. */
export function ruleInWords(rule, mmPerUnit) {
  const sayLength = (value) => (Number.isFinite(Number(value)) ? length(value * mmPerUnit, 1) : /\p{L}|['"]/u.test(value) ? value : value + (mmPerUnit === 1 ? " mm" : "″"));
  const names = asList(rule.defects);
  const share = (side) => !isZero(rule[`plus_${side}_percent`]) && `${number(Number(rule[`plus_${side}_percent`]), 2)}% of the ${side}`;
  const shares = ["width", "length"].map(share).filter(Boolean);
  const say = {
    length: sayLength,
    subject: (!names.length || names.includes("all") ? "any defect" : names.map(spoken).join(", ")) + (isZero(rule.over) ? "" : ` over ${sayLength(rule.over)}`),
    allowance: (value) => [...(isZero(value) && shares.length ? [] : [sayLength(value)]), ...shares].join(" plus "),
    stretch: rule.in_any ? ` in any ${sayLength(rule.in_any)}` : "",
  };
  const kind = kindOf(rule);
  const others = Object.keys(rule).filter((key) => key !== kind && !QUALIFIERS.includes(key) && rule[key] != null);
  return capital([KINDS[kind]?.[1](rule, say) ?? say.subject, ...others.map((key) => `${spoken(key)} ${rule[key]}`)].join("; "));
}

/** A record keeps its rule as `A.2: live_knot, largest 15`, and its reason shows the unit that the rules had. */
export function decidingRule({ rule, reason }, usualMmPerUnit = 1) {
  const [, grade, written] = rule.match(/^(.*)\.\d+: (.*)$/) ?? [];
  if (!written) return { "no defects": "No defect is allowed", "unnamed class": "A defect that the rules do not name rejects" }[rule] ?? capital(rule);
  const [defects, ...limits] = written.split(", ");
  const mmPerUnit = /\d mm(?!²)/.test(reason) ? 1 : /\d in\b/.test(reason) ? MM_PER_INCH : usualMmPerUnit;
  return `${ruleInWords({ defects: defects.split(" or "), ...Object.fromEntries(limits.map((limit) => limit.split(" "))) }, mmPerUnit)} (a rule of grade ${grade})`;
}
