// The top of the page: health, and the totals.

import { byId, element, shape, update } from "./dom.js";
import * as format from "./format.js";

/** @import {Pipeline, Stage} from "./api.js" */
/** @import {Counter, Rates} from "./rates.js" */

/**
 * @param {string} tone
 * @param {string} text
 */
export function showHealth(tone, text) {
  byId("health").className = tone;
  update(byId("health"), text);
}

/** @param {number[]} values */
function sparkline(values) {
  const most = Math.max(1, ...values) * 1.15;
  const line = values.map((value, at) => `${(at * 100) / (values.length - 1)},${30 - (value / most) * 29}`).join(" ");
  return shape(
    "svg",
    { viewBox: "0 0 100 30", preserveAspectRatio: "none", "aria-hidden": "true" },
    values.length > 1 && shape("polygon", { points: `0,30 ${line} 100,30` }),
    values.length > 1 && shape("polyline", { points: line }),
  );
}

/**
 * @param {string} title
 * @param {string} value
 * @param {string} note
 * @param {string} [tone]
 */
function tile(title, value, note, tone = "") {
  const parts = [element("h2", "", title), element("strong", "", value), element("span", "quiet", note)];
  return element("div", `tile card ${tone}`, ...parts);
}

/**
 * Fluentd's `null` has no queue, and delivers what comes.
 * @param {Stage} stage
 * @param {"input" | "output"} side
 */
function share({ kind, plugin, came, left }, side) {
  if (side === "output" && kind === "consumer" && plugin === "null") return came;
  return kind === side ? left : 0;
}

/**
 * @param {string} title
 * @param {"input" | "output"} kind
 * @param {Pipeline} pipeline
 * @param {Rates} rates
 */
function flowTile(title, kind, pipeline, rates) {
  /** @type {Counter} */
  const counter = ({ stages }) => format.sum(stages.map((stage) => share(stage, kind)));
  const made = tile(title, `${format.rate(rates.now(counter))}/s`, format.counted(counter(pipeline) ?? 0, "record"));
  made.append(sparkline(rates.history(counter)));
  return made;
}

/**
 * @param {Pipeline} pipeline
 * @param {Rates} rates
 */
export function showSummary(pipeline, rates) {
  const { host, version, uptime, reloads, reload_error, stalls, stages, dropped, dead } = pipeline;
  const backlogs = stages.flatMap((stage) => stage.backlog ?? []);
  const failing = backlogs.filter((backlog) => backlog.failure).length;
  if (stalls.length) showHealth("bad", "Stalled");
  else if (failing) showHealth("warn", failing > 1 ? `${failing} outputs are failing` : "An output is failing");
  else showHealth("good", "Healthy");

  document.title = `${host} · Skidway`;
  const reloaded = reloads ? ` · ${format.counted(reloads, "reload")}` : "";
  update(byId("process"), `${host} · version ${version} · up ${format.duration(uptime)}${reloaded}`);
  update(
    byId("alerts"),
    ...stalls.map(({ stage, reason }) => element("p", "notice bad", `${stage} has stalled: ${format.reason(reason)}.`)),
    reload_error !== null && element("p", "notice warn", `The last reload failed.\n${reload_error}`.trim()),
  );

  const held = format.sum(backlogs.map((backlog) => backlog.memory_bytes + backlog.disk_bytes));
  const oldest = format.duration(Math.max(1, ...backlogs.map((backlog) => backlog.oldest_age)));
  const waiting = held ? `waiting for up to ${oldest}` : "all is delivered";
  const letters = format.total(dead);
  update(
    byId("tiles"),
    flowTile("Received", "input", pipeline, rates),
    flowTile("Delivered", "output", pipeline, rates),
    tile("Backlog", format.bytes(held), waiting, failing ? "bad" : ""),
    tile("Dropped", format.count(format.total(dropped)), format.reasons(dropped) || "none"),
    tile("Dead letters", format.count(letters), format.reasons(dead) || "none in this run", letters ? "warn" : ""),
  );
}
