// Lays the stages out in rows, from the inputs down to the outputs. A link that passes a row gets a lane in it.

/** @import {Stage} from "./api.js" */

/**
 * @typedef {{from: string, to: string, isExpected: boolean}} Link
 * @typedef {{x: number, y: number, width: number, above: Slot[], below: Slot[]}} Slot A stage or a lane, by its centre.
 * @typedef {Link & {slots: Slot[], goesUp: boolean}} Route Its slots go from the top down.
 */

export const BOX = { width: 176, height: 66 };
const ROW = BOX.height + 54;
const GAP = 16;
const LANE = 36;
const MARGIN = 14;
const SWEEPS = 6;

/**
 * The ways that records have taken, and those between a plugin and its processors. Where none has come or left yet,
 * the ways that the config leads one to expect.
 * @param {Stage[]} stages
 */
function findLinks(stages) {
  const ids = new Set(stages.map((stage) => stage.id));
  /** @type {Map<string, Link>} */
  const links = new Map();
  /** @type {(from: string | undefined, to: string, isExpected: boolean) => void} */
  const add = (from, to, isExpected) => {
    if (from && from !== to && ids.has(from)) links.set(`${from}\n${to}`, { from, to, isExpected });
  };
  /** @type {Map<string, string[]>} Each plugin with its processors. */
  const chains = new Map();
  for (const { id, kind } of stages) {
    const own = stages.filter((stage) => stage.owner === id).map((stage) => stage.id);
    const chain = kind === "input" ? [id, ...own] : [...own, id];
    chains.set(id, chain);
    for (const [index, to] of chain.entries()) add(chain[index - 1], to, true);
  }
  const givers = new Set(stages.flatMap((stage) => Object.keys(stage.sources)));
  for (const { id, came, expected_sources } of stages) {
    for (const source of expected_sources) {
      const from = chains.get(source)?.at(-1) ?? source;
      if (!came || !givers.has(from)) add(from, chains.get(id)?.[0] ?? id, true);
    }
  }
  for (const { id, sources } of stages) for (const from of Object.keys(sources)) add(from, id, false);
  return [...links.values()];
}

/**
 * Leaves out each link that would close a cycle, as that of a filter which retags may. Those that follow the order of
 * the config are the last to be left out.
 * @param {Stage[]} stages
 * @param {Link[]} links
 * @returns {Map<string, string[]>} The stages after each.
 */
function withoutCycles(stages, links) {
  const places = new Map(stages.map((stage, place) => [stage.id, place]));
  /** @type {Map<string, string[]>} */
  const next = new Map(stages.map((stage) => [stage.id, []]));
  /** @param {Link} link */
  const goesBack = (link) => Number((places.get(link.from) ?? 0) > (places.get(link.to) ?? 0));
  for (const { from, to } of links.toSorted((a, b) => goesBack(a) - goesBack(b))) {
    const reached = new Set([to]);
    for (const id of reached) for (const later of next.get(id) ?? []) reached.add(later);
    if (!reached.has(from)) next.get(from)?.push(to);
  }
  return next;
}

/**
 * @param {Stage[]} stages
 * @param {Link[]} links
 */
function findRows(stages, links) {
  const next = withoutCycles(stages, links);
  const rows = new Map(stages.map((stage) => [stage.id, stage.kind === "input" ? 0 : 1]));
  /** @type {(id: string) => void} */
  const pushDown = (id) => {
    const below = (rows.get(id) ?? 0) + 1;
    for (const later of next.get(id) ?? []) {
      if ((rows.get(later) ?? 0) >= below) continue;
      rows.set(later, below);
      pushDown(later);
    }
  };
  for (const { id } of stages) pushDown(id);
  const ends = stages.filter(({ id, kind }) => kind === "output" && !next.get(id)?.length);
  const last = Math.max(...stages.map((stage) => (rows.get(stage.id) ?? 0) + (ends.includes(stage) ? 0 : 1)));
  for (const { id } of ends) rows.set(id, last);
  return rows;
}

/**
 * Moves each slot of a row as near to its neighbours in the next as the others let it.
 * @param {Slot[]} row
 * @param {"above" | "below"} side
 */
function align(row, side) {
  for (const slot of row) {
    if (slot[side].length) slot.x = slot[side].reduce((all, other) => all + other.x, 0) / slot[side].length;
  }
  row.sort((a, b) => a.x - b.x);
  // Slots that would overlap form a block, which stands where they want to on average.
  /** @type {{slots: Slot[], width: number, left: number}[]} */
  const blocks = [];
  for (const slot of row) {
    let block = { slots: [slot], width: slot.width + GAP, left: slot.x - slot.width / 2 };
    for (let last = blocks.at(-1); last && last.left + last.width > block.left; last = blocks.at(-1)) {
      const slots = [...last.slots, ...block.slots];
      const left = (last.left * last.slots.length + (block.left - last.width) * block.slots.length) / slots.length;
      block = { slots, width: last.width + block.width, left };
      blocks.pop();
    }
    blocks.push(block);
  }
  for (let { slots, left } of blocks) {
    for (const slot of slots) {
      slot.x = left + slot.width / 2;
      left += slot.width + GAP;
    }
  }
}

/** @param {Stage[]} stages */
export function layOut(stages) {
  const links = findLinks(stages);
  const rowOf = findRows(stages, links);
  /** @type {Slot[][]} */
  const rows = Array.from({ length: Math.max(0, ...rowOf.values()) + 1 }, () => []);
  /** @type {(row: number, width: number) => Slot} */
  const addSlot = (row, width) => {
    const slot = { x: 0, y: MARGIN + BOX.height / 2 + row * ROW, width, above: [], below: [] };
    rows[row].push(slot);
    return slot;
  };
  const boxes = new Map([...rowOf].map(([id, row]) => [id, addSlot(row, BOX.width)]));
  /** @type {Route[]} */
  const routes = links.map((link) => {
    const [from, to] = [link.from, link.to].map((id) => ({ row: rowOf.get(id) ?? 0, slots: boxes.get(id) ?? [] }));
    const [top, bottom] = from.row > to.row ? [to, from] : [from, to];
    const lanes = Array.from({ length: bottom.row - top.row - 1 }, (_, index) => addSlot(top.row + index + 1, LANE));
    const slots = [top.slots, lanes, bottom.slots].flat();
    for (const [index, slot] of slots.slice(1).entries()) {
      slot.above.push(slots[index]);
      slots[index].below.push(slot);
    }
    return { ...link, slots, goesUp: top === to };
  });
  for (let sweep = 0; sweep < SWEEPS; sweep++) {
    for (const row of rows) align(row, "above");
    for (const row of rows.toReversed()) align(row, "below");
  }
  for (const row of rows) align(row, "above");
  const all = rows.flat();
  const left = Math.min(...all.map((slot) => slot.x - slot.width / 2)) - MARGIN;
  for (const slot of all) slot.x = Math.round(slot.x - left);
  const width = Math.max(0, ...all.map((slot) => slot.x + slot.width / 2)) + MARGIN;
  return { boxes, routes, width, height: (rows.length - 1) * ROW + BOX.height + 2 * MARGIN };
}
