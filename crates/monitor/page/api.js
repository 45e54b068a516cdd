// Skidway's own API, and the shapes of its answers.

/**
 * @typedef {Record<string, number>} Counts
 *
 * @typedef {object} Backlog
 * @property {number} memory_records
 * @property {number} memory_bytes
 * @property {number} disk_bytes
 * @property {number} oldest_age In seconds, as all ages are.
 * @property {{age: number, tries: number, reason: string | null} | null} failure
 *
 * @typedef {object} Stage
 * @property {string} id
 * @property {"input" | "processor" | "filter" | "consumer" | "output"} kind
 * @property {string} plugin
 * @property {string} name
 * @property {string | null} owner The input or output of a processor.
 * @property {number} came
 * @property {number} left
 * @property {number} retries
 * @property {Counts} sources Records by the stage that they came from.
 * @property {string[]} expected_sources The inputs, filters and outputs that should pass it records.
 * @property {Counts} dropped
 * @property {Counts} dead
 * @property {number | null} unread_bytes
 * @property {boolean} is_paused
 * @property {Backlog | null} backlog
 * @property {{age: number, is_error: boolean, message: string} | null} problem
 *
 * @typedef {object} Pipeline
 * @property {string} version
 * @property {string} host
 * @property {number} uptime
 * @property {boolean} is_trusted
 * @property {number} reloads
 * @property {string | null} reload_error
 * @property {{stage: string, reason: string}[]} stalls
 * @property {Counts} dropped
 * @property {Counts} dead
 * @property {Stage[]} stages
 *
 * @typedef {{time: string, record: object, metadata?: object, group?: object} | null} Shown Null if it is too large.
 *
 * @typedef {object} TapEvent
 * @property {string} seen
 * @property {string} tag
 * @property {string} verdict
 * @property {Shown} [before]
 * @property {Shown} [after]
 * @property {string} [reason]
 * @property {string} [new_tag]
 * @property {boolean} [is_guess]
 *
 * @typedef {object} Letter
 * @property {string} set_aside
 * @property {string} stage
 * @property {string} tag
 * @property {number} count
 * @property {{reason: string, record: Shown}[]} records
 *
 * @typedef {{stage: string, place: string, lines: {depth: number, key: string, value: string | null}[]}} Settings
 */

const TOKEN_KEY = "skidway-token";
const PATIENCE = 10_000;
const session = Math.random().toString(36).slice(2);

/** @param {string} token It is kept until the tab is closed. */
export function useToken(token) {
  sessionStorage.setItem(TOKEN_KEY, token.trim());
}

/**
 * An ID of 64 bits would lose its last digits as a number.
 * @param {string} _key
 * @param {unknown} value
 * @param {{source?: string}} [context]
 */
function keepDigits(_key, value, context) {
  const digits = context?.source ?? "";
  return typeof value === "number" && !Number.isSafeInteger(value) && /^-?\d+$/.test(digits) ? BigInt(digits) : value;
}

/**
 * @param {string} path
 * @param {Record<string, string>} [query]
 */
async function get(path, query = {}) {
  // A header takes bytes, one in each character.
  const token = String.fromCharCode(...new TextEncoder().encode(sessionStorage.getItem(TOKEN_KEY) ?? ""));
  const response = await fetch(`api/skidway/${path}?${new URLSearchParams(query)}`, {
    headers: token ? { Authorization: `Bearer ${token}` } : {},
    signal: AbortSignal.timeout(PATIENCE),
  });
  const answer = JSON.parse(await response.text(), keepDigits);
  if (!response.ok) throw new Error(answer.message);
  return answer;
}

/** @returns {Promise<Pipeline>} */
export const getPipeline = () => get("pipeline");

/** @returns {Promise<Settings[]>} */
export const getSettings = () => get("settings");

/**
 * @param {string | null} stage
 * @returns {Promise<{letters: Letter[], is_partial: boolean}>}
 */
export const getLetters = (stage) => get("dead-letters", stage ? { stage } : {});

/**
 * What has passed the stage since the last call. The tap closes by itself when the calls end.
 * @param {string} stage
 * @returns {Promise<{events: TapEvent[]}>}
 */
export const readTap = (stage) => get("tap", { session, stage: stage.replace(/[*?[]/g, "[$&]"), rate: "50" });
