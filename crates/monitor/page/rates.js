// Rates, from the counts of the last answers. Until there are two, a rate is NaN.

/** @import {Pipeline} from "./api.js" */

/** Outputs send once in a flush, so a rate is that of a few answers. */
const SPAN = 5;
const MAX_ANSWERS = 60 + SPAN;

/** @typedef {(pipeline: Pipeline) => number | undefined} Counter */

export class Rates {
  /** @type {Pipeline[]} */
  #answers = [];

  /** @param {Pipeline} pipeline */
  add(pipeline) {
    const last = this.#answers.at(-1);
    const isAnotherRun = last && (pipeline.uptime < last.uptime || pipeline.reloads !== last.reloads);
    this.#answers = isAnotherRun ? [pipeline] : [...this.#answers, pipeline].slice(-MAX_ANSWERS);
  }

  /** @param {Counter} counter */
  now(counter) {
    return this.#at(this.#answers.length - 1, counter);
  }

  /** @param {Counter} counter */
  history(counter) {
    return this.#answers
      .map((_, index) => this.#at(index, counter))
      .slice(1 - MAX_ANSWERS + SPAN)
      .slice(1);
  }

  /**
   * @param {string} id
   * @param {"came" | "left"} side
   */
  ofStage(id, side) {
    return this.now(({ stages }) => stages.find((stage) => stage.id === id)?.[side]);
  }

  /**
   * @param {string} from
   * @param {string} to
   */
  ofLink(from, to) {
    return this.now(({ stages }) => stages.find((stage) => stage.id === to)?.sources[from]);
  }

  /**
   * @param {number} index
   * @param {Counter} counter
   */
  #at(index, counter) {
    const [first, last] = [this.#answers[Math.max(0, index - SPAN)], this.#answers[index]];
    if (!first || !last || first === last) return Number.NaN;
    return Math.max(0, (counter(last) ?? 0) - (counter(first) ?? 0)) / (last.uptime - first.uptime);
  }
}
