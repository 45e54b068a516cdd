// Records, dead letters and settings as cards.

import { element } from "./dom.js";
import * as format from "./format.js";

/** @import {Letter, Settings, Shown, TapEvent} from "./api.js" */

const MAX_ROWS = 200;
const MAX_CHARACTERS = 2000;
/** Of a value that a filter has left alone, so that what it has changed stays in view. */
const MAX_UNCHANGED = 100;
const TIME = "(time)";

/**
 * Each value by its path, written as in JSON so that a type, a blank or a line break shows.
 * @param {Shown | undefined} shown
 */
function flatten(shown) {
  /** @type {Map<string, string>} */
  const fields = new Map();
  /** @type {(path: string, value: unknown) => void} */
  const add = (path, value) => {
    const entries = typeof value === "object" && value ? Object.entries(value) : [];
    for (const [key, inner] of entries) {
      const isPlain = !Array.isArray(value) && /^[^.[\]\s]+$/.test(key);
      add(isPlain ? (path ? `${path}.${key}` : key) : `${path}[${Array.isArray(value) ? key : quote(key)}]`, inner);
    }
    if (path && !entries.length) fields.set(path, typeof value === "bigint" ? String(value) : quote(value));
  };
  if (shown) {
    add("", shown.record);
    for (const part of /** @type {const} */ (["metadata", "group", "time"])) {
      if (shown[part]) add(`(${part})`, shown[part]);
    }
  }
  return fields;
}

/**
 * Writes out the characters that would be invisible, or reverse the text after them.
 * @param {string} text
 */
function visible(text) {
  const escaped = (/** @type {string} */ mark) => `\\u${mark.charCodeAt(0).toString(16).padStart(4, "0")}`;
  return text.replace(/(?![\n\t])[\p{Bidi_Control}\p{Cc}]/gu, escaped);
}

/** @param {unknown} value */
const quote = (value) => JSON.stringify(value);

/**
 * @param {string} className
 * @param {string} [text]
 * @param {number} [most]
 */
function cell(className, text = "", most = MAX_CHARACTERS) {
  return element("td", className, visible(text.length > most ? `${text.slice(0, most)}…` : text));
}

/**
 * One record, or two side by side with their differences marked.
 * @param {Shown[]} records
 */
function table(...records) {
  if (records.includes(null)) return element("p", "quiet", "The record is too large to show.");
  const [before, after] = records.map(flatten);
  const paths = [...new Set([...before.keys(), ...(after?.keys() ?? [])])].filter(
    (path) => path !== TIME || before.get(path) !== after?.get(path),
  );
  const isTime = (/** @type {string} */ path) => Number(path === TIME);
  const rows = paths
    .sort((a, b) => isTime(a) - isTime(b))
    .map((path) => {
      const [old, now] = [before.get(path), after?.get(path)];
      const sides = after && old !== now ? [cell(old ? "old" : "", old), cell(now ? "new" : "", now)] : null;
      const values = sides ?? records.map(() => cell("", old, after ? MAX_UNCHANGED : MAX_CHARACTERS));
      return element("tr", after && !sides ? "same" : "", cell("path", path), ...values);
    });
  const titles = after && element("tr", "", ...["Field", "Before", "After"].map((title) => element("th", "", title)));
  const rest = rows.length > MAX_ROWS && element("tr", "", cell("path", `and ${rows.length - MAX_ROWS} more`));
  return element("table", "", titles, ...rows.slice(0, MAX_ROWS), rest);
}

/**
 * @param {string} verdict
 * @param {string} about
 * @param {string} time
 */
function heading(verdict, about, time) {
  const parts = [element("span", `verdict ${verdict}`, verdict), element("span", "about", visible(about))];
  return element("div", "about-record", ...parts, element("time", "quiet", format.clock(time)));
}

/** @param {TapEvent} event */
export function eventCard({ verdict, tag, new_tag, seen, before, after, reason, is_guess }) {
  const sides = verdict === "changed" ? [before, after] : [after === undefined ? before : after];
  return element(
    "article",
    "record",
    heading(verdict, new_tag ? `${tag} → ${new_tag}` : tag, seen),
    reason && element("p", "reason", visible(reason)),
    is_guess && element("p", "quiet", "The filter wrote its records anew, so these two are paired by their content."),
    table(...sides.map((side) => side ?? null)),
  );
}

/** @param {Letter} letter */
export function letterCard({ stage, tag, set_aside, count, records }) {
  const parts = records.flatMap(({ reason, record }, index) => [
    reason !== records[index - 1]?.reason && element("p", "reason", visible(reason)),
    table(record),
  ]);
  const rest = count > records.length && element("p", "quiet", `And ${format.count(count - records.length)} more.`);
  return element("article", "record", heading("rejected", `${stage} · ${tag}`, set_aside), ...parts, rest);
}

/** @param {Settings} settings */
export function settingsCard({ stage, place, lines }) {
  const rows = lines.map(({ depth, key, value }) =>
    element("tr", "", cell("path", "  ".repeat(depth) + key), cell("", value ?? "")),
  );
  const title = element("div", "about-record", element("span", "about", stage), element("span", "quiet", place));
  return element("article", "record", title, element("table", "", ...rows));
}
