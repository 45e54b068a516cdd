// Numbers and reasons for people.

/** @import {Counts} from "./api.js" */

const COMPACT = new Intl.NumberFormat("en", { notation: "compact", maximumSignificantDigits: 3 });

/** @type {Record<string, string>} */
const REASONS = {
  dead_letters_full: "no room among the dead letters",
  dead_letters_unwritable: "the dead letters can’t be written",
  disk_buffer_full: "its disk buffer is full",
  filtered: "filtered out",
  no_output: "no output takes the tag",
  no_progress: "it delivers nothing",
  not_started: "a reload could not start it",
  stuck: "it is stuck on one batch",
};

/** @param {number} value */
export const count = (value) => (value < 10_000 ? Math.round(value).toLocaleString("en") : COMPACT.format(value));

/** @type {(value: number, one: string, many?: string) => string} */
export const counted = (value, one, many = `${one}s`) => `${count(value)} ${value === 1 ? one : many}`;

/** @param {number} value */
export function rate(value) {
  if (Number.isNaN(value)) return "–";
  return value > 0 && value < 9.95 ? value.toFixed(1) : count(value);
}

/** @param {number} value */
export function bytes(value) {
  const power = Math.min(4, Math.floor(Math.log2(Math.max(1, value)) / 10));
  const scaled = value / 1024 ** power;
  return `${scaled.toFixed(power > 0 && scaled < 100 ? 1 : 0)} ${["B", "KiB", "MiB", "GiB", "TiB"][power]}`;
}

/** @param {number} seconds */
export function duration(seconds) {
  if (seconds < 100) return `${Math.round(seconds)} s`;
  if (seconds < 6000) return `${Math.round(seconds / 60)} min`;
  return seconds < 172_800 ? `${Math.round(seconds / 3600)} h` : `${Math.round(seconds / 86_400)} days`;
}

/** @param {string} time In RFC 3339. */
export function clock(time) {
  const date = new Date(time);
  const isToday = date.toDateString() === new Date().toDateString();
  return isToday ? date.toLocaleTimeString("en-GB") : date.toLocaleString("sv");
}

/** @param {string} name */
export const reason = (name) => REASONS[name] ?? name.replaceAll("_", " ");

/** @param {number[]} values */
export const sum = (values) => values.reduce((all, value) => all + value, 0);

/** @param {Counts} counts */
export const total = (counts) => sum(Object.values(counts));

/** @param {Counts} counts */
export function reasons(counts) {
  const all = Object.entries(counts).sort(([, a], [, b]) => b - a);
  return all.map(([name, value]) => (all.length > 1 ? `${count(value)} ${reason(name)}` : reason(name))).join(", ");
}
