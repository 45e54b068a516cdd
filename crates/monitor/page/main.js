// Asks for the pipeline once a second, while the page is in view.

import { getPipeline, useToken } from "./api.js";
import { byId, fill } from "./dom.js";
import { Graph } from "./graph.js";
import { Inspector } from "./inspector.js";
import { Rates } from "./rates.js";
import { showHealth, showSummary } from "./summary.js";

const PERIOD = 1000;

const rates = new Rates();
const inspector = new Inspector(show);
const graph = new Graph((id) => select(id === selected() ? null : id), show);
/** @type {import("./api.js").Pipeline | undefined} */
let pipeline;

/** The address holds the stage, so that it can be passed on. */
function selected() {
  return new URLSearchParams(location.hash.slice(1)).get("stage");
}

/** @param {string | null} stage */
function select(stage) {
  location.hash = stage ? String(new URLSearchParams({ stage })) : "";
}

async function show() {
  if (!pipeline) return;
  showSummary(pipeline, rates);
  graph.show(pipeline, rates, selected());
  await inspector.show(pipeline);
}

async function poll() {
  if (!document.hidden) {
    const answer = await getPipeline().catch(() => null);
    document.body.classList.toggle("stale", !answer);
    if (answer) {
      pipeline = answer;
      rates.add(answer);
      await show();
    } else {
      showHealth("bad", "Skidway doesn’t answer");
    }
  }
  setTimeout(poll, PERIOD);
}

addEventListener("hashchange", () => {
  inspector.select(selected());
  show();
});
byId("close").addEventListener("click", () => select(null));
byId("unlock").addEventListener("submit", async (event) => {
  event.preventDefault();
  useToken(/** @type {HTMLInputElement} */ (byId("token")).value);
  pipeline = await getPipeline();
  fill(byId("refusal"), !pipeline.is_trusted && "That is not the token.");
  show();
});
inspector.select(selected());
poll();
