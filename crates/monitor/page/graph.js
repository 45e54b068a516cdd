// The pipeline as a graph.

import { byId, element, fill, shape, update } from "./dom.js";
import * as format from "./format.js";
import { BOX, layOut } from "./layout.js";

/** @import {Pipeline, Stage} from "./api.js" */
/** @import {Route, Slot} from "./layout.js" */
/** @import {Rates} from "./rates.js" */

/** A larger graph scrolls unless it is asked to fit, as its text would be too small. */
const MIN_ZOOM = 0.65;
/** The distance between the ends of two links at one box. */
const PORT_GAP = 18;
/** So many of a long name's last characters always show, as they tell it from its like. */
const NAME_END = 6;

/**
 * Fluentd's servers are inputs, but no part of the flow.
 * @param {Stage} stage
 */
const isServer = ({ kind, plugin, came }) => kind === "input" && !came && /^(monitor_agent|prometheus)/.test(plugin);

/** @param {string} name */
function nameOf(name) {
  const characters = [...name];
  const parts = [characters.slice(0, -NAME_END), characters.slice(-NAME_END)];
  return element("span", "name", ...parts.map((part) => element("span", "", part.join(""))));
}

/**
 * What most needs saying of a stage, and how bad that is.
 * @param {Stage} stage
 * @param {Pipeline} pipeline
 * @returns {[string, string]}
 */
function condition({ id, kind, came, backlog, dead, dropped, unread_bytes, is_paused }, pipeline) {
  const held = backlog && format.bytes(backlog.memory_bytes + backlog.disk_bytes);
  if (pipeline.stalls.some((stall) => stall.stage === id)) return ["bad", held ? `stalled · ${held} held` : "stuck"];
  if (backlog?.failure) return ["bad", `failing · ${held} held`];
  if (is_paused) return ["warn", "waiting for outputs"];
  if (format.total(dead)) return ["warn", format.counted(format.total(dead), "dead letter")];
  if (unread_bytes && unread_bytes > 1 << 20) return ["warn", `${format.bytes(unread_bytes)} behind`];
  if (!came) return ["idle", "no records yet"];
  if (backlog) return ["", held === "0 B" ? "nothing waiting" : `${held} waiting`];
  if (format.total(dropped)) return ["", `${format.count(format.total(dropped))} dropped`];
  return ["", `${format.count(came)} ${kind === "input" ? "received" : "seen"}`];
}

/**
 * Where a link meets a slot: the links of a box lie side by side, in the order of where they lead.
 * @param {Route} route
 * @param {number} index
 * @param {1 | -1} step Down or up.
 * @param {Route[]} routes
 */
function port(route, index, step, routes) {
  const slot = route.slots[index];
  /** @type {(other: Route) => Slot | undefined} */
  const neighbour = ({ slots }) => (slots.includes(slot) ? slots[slots.indexOf(slot) + step] : undefined);
  const all = routes.filter(neighbour).sort((a, b) => (neighbour(a)?.x ?? 0) - (neighbour(b)?.x ?? 0));
  const gap = Math.min(PORT_GAP, slot.width / all.length);
  return { x: slot.x + (all.indexOf(route) - (all.length - 1) / 2) * gap, y: slot.y + (step * BOX.height) / 2 };
}

/**
 * @param {Route} route
 * @param {Route[]} routes
 * @param {number} rate
 */
function drawLink(route, routes, rate) {
  const spans = route.slots.slice(1).map((_, at) => [port(route, at, 1, routes), port(route, at + 1, -1, routes)]);
  const curves = spans.map(([from, to]) => {
    const middle = (from.y + to.y) / 2;
    return `${from.x},${from.y} C${from.x},${middle} ${to.x},${middle} ${to.x},${to.y}`;
  });
  const [from, to] = spans[spans.length - 1];
  const [tip, back] = route.goesUp ? [spans[0][0], 7] : [to, -7];
  const lane = route.slots.length > 2 ? route.slots[route.slots.length >> 1] : null;
  const middle = lane ?? { x: (from.x + to.x) / 2, y: (from.y + to.y) / 2 - 2 };
  // A link and the one back run side by side.
  const isPaired = routes.some((other) => other.from === route.to && other.to === route.from);
  const label = { x: middle.x, y: middle.y + (isPaired ? back * 1.2 : 0) };
  return shape(
    "g",
    { class: `link ${rate > 0 ? "live" : ""} ${route.isExpected ? "expected" : ""}` },
    shape("path", { d: `M${curves.join(" L")}`, "stroke-width": (1.2 + Math.log10(1 + rate) / 2.5).toFixed(1) }),
    shape("polygon", { points: `${tip.x},${tip.y} ${tip.x - 4.5},${tip.y + back} ${tip.x + 4.5},${tip.y + back}` }),
    rate > 0 && shape("text", { x: label.x, y: label.y }, format.rate(rate)),
  );
}

export class Graph {
  #root = byId("graph");
  #links = shape("svg", { "aria-hidden": "true" });
  /** @type {Map<string, HTMLButtonElement>} Kept from one answer to the next, so that focus and clicks survive. */
  #boxes = new Map();
  #select;
  #fits = false;
  /** Whether the view has been brought to the middle of the graph at this zoom. */
  #isCentred = false;

  /**
   * @param {(id: string) => void} select
   * @param {() => void} refresh
   */
  constructor(select, refresh) {
    this.#select = select;
    byId("fit").addEventListener("click", () => {
      [this.#fits, this.#isCentred] = [!this.#fits, false];
      refresh();
    });
    this.#root.append(this.#links);
  }

  /**
   * @param {Pipeline} pipeline
   * @param {Rates} rates
   * @param {string | null} selected
   */
  show(pipeline, rates, selected) {
    const stages = pipeline.stages.filter((stage) => !isServer(stage));
    const { boxes, routes, width, height } = layOut(stages);
    this.#resize(width, height);
    fill(this.#links, ...routes.map((route) => drawLink(route, routes, rates.ofLink(route.from, route.to) || 0)));
    for (const [id, box] of this.#boxes) {
      if (!boxes.has(id) && this.#boxes.delete(id)) box.remove();
    }
    for (const stage of stages) {
      const box = this.#boxes.get(stage.id) ?? this.#addBox(stage.id);
      const { x = 0, y = 0 } = boxes.get(stage.id) ?? {};
      const [tone, note] = condition(stage, pipeline);
      const rate = rates.ofStage(stage.id, stage.kind === "consumer" ? "came" : "left");
      const kind = stage.kind === "consumer" ? "output" : stage.kind;
      const isNamed = !stage.name.startsWith(`${stage.plugin}.`);
      box.className = `stage ${stage.kind} ${tone}`;
      box.ariaPressed = String(stage.id === selected);
      Object.assign(box.style, { left: `${x - BOX.width / 2}px`, top: `${y - BOX.height / 2}px` });
      update(
        box,
        element("span", "kind", isNamed ? `${kind} · ${stage.plugin}` : kind),
        element("span", "rate", format.rate(rate), element("small", "", "/s")),
        nameOf(stage.name),
        element("span", "note", note),
      );
    }
  }

  /**
   * @param {number} width
   * @param {number} height
   */
  #resize(width, height) {
    const viewport = byId("viewport");
    const usual = Math.min(1, Math.max(MIN_ZOOM, viewport.clientWidth / width));
    const whole = Math.min(usual, viewport.offsetWidth / width, viewport.offsetHeight / height);
    const zoom = this.#fits ? whole * 0.99 : usual;
    Object.assign(this.#root.style, { width: `${width}px`, height: `${height}px`, zoom });
    byId("fit").hidden = !this.#fits && whole > usual * 0.98;
    update(byId("fit"), this.#fits ? "Zoom in" : "Show all");
    if (!this.#isCentred) viewport.scrollLeft = (viewport.scrollWidth - viewport.clientWidth) / 2;
    this.#isCentred = true;
  }

  /** @param {string} id */
  #addBox(id) {
    const box = element("button", "");
    box.title = id;
    Object.assign(box.style, { width: `${BOX.width}px`, height: `${BOX.height}px` });
    box.addEventListener("click", () => this.#select(id));
    this.#boxes.set(id, box);
    this.#root.append(box);
    return box;
  }
}
