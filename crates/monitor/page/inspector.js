// The side panel: one stage, or the whole pipeline, with its records, dead letters and settings.

import { getLetters, getSettings, readTap } from "./api.js";
import { byId, element, fill, update } from "./dom.js";
import * as format from "./format.js";
import { eventCard, letterCard, settingsCard } from "./records.js";

/** @import {Pipeline, Stage, TapEvent} from "./api.js" */
/** @typedef {(typeof TABS)[number]} Tab */

const TABS = /** @type {const} */ (["records", "letters", "settings"]);
const MAX_CARDS = 30;
const CARDS_AT_ONCE = 4;
/** Dead letters are counted just before they are written, so they are read again a few times. */
const LETTER_READS = 3;

/** @param {Stage} stage */
function facts({ kind, came, left, retries, dropped, dead, unread_bytes, backlog }) {
  /** @type {[string, string | false | null][]} */
  const all = [
    [kind === "input" ? "Received" : "Came in", format.count(came)],
    [kind === "output" ? "Delivered" : "Went on", kind !== "input" && format.count(left)],
    ["Unread", unread_bytes !== null && format.bytes(unread_bytes)],
    ["In memory", backlog && format.bytes(backlog.memory_bytes)],
    ["On disk", backlog && format.bytes(backlog.disk_bytes)],
    ["Oldest", backlog && format.duration(backlog.oldest_age)],
    ["Retries", retries > 0 && format.count(retries)],
  ];
  for (const [name, count] of Object.entries(dropped))
    all.push([`Dropped (${format.reason(name)})`, format.count(count)]);
  for (const [name, count] of Object.entries(dead))
    all.push([`Dead letters (${format.reason(name)})`, format.count(count)]);
  return all.map(([name, value]) => value && element("div", "", element("dt", "", name), element("dd", "", value)));
}

/**
 * @param {Stage} stage
 * @param {string} prefix
 */
function trouble({ backlog, problem }, prefix) {
  if (backlog?.failure) {
    const { age, tries, reason } = backlog.failure;
    const story = `${prefix}Failing for ${format.duration(age)}, ${format.counted(tries, "try", "tries")}.`;
    return element("p", "notice bad", element("b", "", story), reason && ` ${reason}`);
  }
  if (!problem) return null;
  const story = `${prefix}Last ${problem.is_error ? "error" : "warning"}, ${format.duration(problem.age)} ago:`;
  return element("p", "notice warn", element("b", "", story), ` ${problem.message}`);
}

/**
 * One of each verdict and tag: that is slow enough to read, and a rare drop still shows.
 * @param {TapEvent[]} events
 */
function choose(events) {
  const kinds = new Map(events.map((event) => [`${event.verdict} ${event.tag}`, event]));
  const isPlain = (/** @type {TapEvent} */ event) => Number(event.verdict === "unchanged");
  const all = events.length > CARDS_AT_ONCE ? [...kinds.values()].sort((a, b) => isPlain(b) - isPlain(a)) : events;
  return all.slice(-CARDS_AT_ONCE);
}

/** @param {string} text */
const hint = (text) => element("p", "hint", text);

export class Inspector {
  #panel = byId("panel");
  /** @type {string | null} */
  #id = null;
  /** @type {Tab} */
  #tab = "letters";
  #isPaused = false;
  /** Changes with what the panel is for, so that a late answer is known as one. */
  #turn = 0;
  #letters = { count: -1, reads: 0 };

  /** @param {() => void} refresh */
  constructor(refresh) {
    for (const tab of TABS) {
      byId(`tab-${tab}`).addEventListener("click", () => {
        this.#open(tab);
        refresh();
      });
    }
    byId("pause").addEventListener("click", () => this.#pause(!this.#isPaused));
  }

  /** @param {string | null} id */
  select(id) {
    this.#id = id;
    this.#open(id ? "records" : "letters");
  }

  /** @param {Tab} tab */
  #open(tab) {
    this.#tab = tab;
    this.#turn++;
    this.#letters = { count: -1, reads: 0 };
    this.#pause(false);
    for (const each of TABS) byId(`tab-${each}`).ariaPressed = String(each === tab);
    fill(this.#panel, tab === "records" && hint("Waiting for records to pass this stage…"));
  }

  /** @param {boolean} isPaused */
  #pause(isPaused) {
    this.#isPaused = isPaused;
    fill(byId("pause"), isPaused ? "Resume" : "Pause");
  }

  /** @param {Pipeline} pipeline */
  async show(pipeline) {
    const { stages, is_trusted } = pipeline;
    const stage = stages.find(({ id }) => id === this.#id);
    if (this.#id && !stage) this.select(null);
    update(byId("title"), stage?.name ?? "Whole pipeline");
    update(byId("subtitle"), stage?.id);
    update(byId("facts"), ...(stage ? facts(stage) : []));
    const failing = stages.filter(({ backlog }) => backlog?.failure);
    update(byId("problem"), ...(stage ? [trouble(stage, "")] : failing.map((it) => trouble(it, `${it.name}: `))));
    byId("close").hidden = byId("tab-records").hidden = !stage;
    byId("pause").hidden = !is_trusted || this.#tab !== "records";
    byId("unlock").hidden = is_trusted;
    this.#panel.hidden = !is_trusted;
    const turn = this.#turn;
    /** @param {Error} error */
    const complain = (error) => () => update(this.#panel, element("p", "notice bad", error.message));
    const draw = is_trusted && (await this.#load(format.total((stage ?? pipeline).dead)).catch(complain));
    if (draw && turn === this.#turn) draw();
  }

  /**
   * @param {number} deadCount
   * @returns {Promise<(() => void) | null>} What shows the answer.
   */
  async #load(deadCount) {
    const [id, panel] = [this.#id, this.#panel];
    if (this.#tab === "settings") {
      const cards = (await getSettings()).filter(({ stage }) => !id || stage === id).map(settingsCard);
      return () => update(panel, ...cards, hint("A value is hidden unless its key is known to hold no secret."));
    }
    if (this.#tab === "letters") {
      if (this.#letters.count !== deadCount) this.#letters = { count: deadCount, reads: 0 };
      if (panel.scrollTop > 0 || this.#letters.reads++ >= LETTER_READS) return null;
      const { letters, is_partial } = await getLetters(id);
      const cards = letters.map(letterCard);
      const more = "These are the latest. “skidway dead-letters” lists, replays and purges them all.";
      const mayHaveSome = is_partial || deadCount > 0;
      const none = mayHaveSome ? "None of the latest is from here; see “skidway dead-letters”." : "No dead letters.";
      return () => update(panel, ...cards, hint(cards.length ? more : none));
    }
    // Scrolling down to read holds the list still.
    if (!id || this.#isPaused || panel.scrollTop > 0) return null;
    const cards = choose((await readTap(id)).events)
      .map(eventCard)
      .reverse();
    const all = () => [...cards, ...panel.querySelectorAll(".record")].slice(0, MAX_CARDS);
    return cards.length && !this.#isPaused ? () => fill(panel, ...all()) : null;
  }
}
