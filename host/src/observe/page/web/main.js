// Asks the process how the job is, every second, and keeps the page in step with it.

/** @import { Job, Live, Moment, Sample, View } from "./types.js" */
import { details } from "./details.js";
import { html, setText } from "./dom.js";
import { timeOfDay } from "./format.js";
import { graph } from "./graph.js";
import { heading, problems, progress, totals, warnings } from "./summary.js";

const INTERVAL = 1000;
const PATIENCE = 5000;

const root = /** @type {HTMLElement} */ (document.getElementById("job"));
const silence = /** @type {HTMLElement} */ (document.getElementById("silence"));

/**
 * Waits for an answer, however long, and says meanwhile that there is none.
 * @param {string} name
 * @returns {Promise<unknown>}
 */
async function ask(name) {
  const asked = Date.now();
  for (;;) {
    try {
      const response = await fetch(`page/${name}`, { signal: AbortSignal.timeout(PATIENCE) });
      const answer = await (response.ok ? response.json() : Promise.reject(response.status));
      silence.hidden = true;
      return answer;
    } catch {
      const text = `▲ The process has not answered since ${timeOfDay(asked)}. It has ended, or cannot be reached.`;
      setText(silence, `${text} The figures below are the last that it gave.`);
      silence.hidden = false;
      document.title = document.title.replace(/^[^·]*/, "▲ No answer ");
      await pause();
    }
  }
}

function pause() {
  return new Promise((resolve) => setTimeout(resolve, INTERVAL));
}

/**
 * Builds the page, and returns what brings it up to date.
 * @param {Job} job
 * @returns {(moment: Moment) => void}
 */
function show(job) {
  const [drawing, side] = [graph(job, select), html("aside", "panel details")];
  const [top, above, log] = [heading(job), [problems(job, goTo), progress(), totals(job)], warnings()];
  const columns = html("div", "columns", drawing.element, side, log.element);
  root.replaceChildren(top.element, html("main", "", ...above.map((view) => view.element), columns));
  /** @type {View | undefined} */
  let selected;
  /** @type {Moment} */
  let last;

  /** @param {number} node */
  function select(node) {
    selected = details(job, node, goTo);
    selected.update(last);
    side.replaceChildren(selected.element);
    drawing.mark(node);
  }

  /** @param {number} node */
  function goTo(node) {
    select(node);
    drawing.reveal(node);
  }

  return (moment) => {
    last = moment;
    for (const view of [top, ...above, drawing, log, selected]) {
      view?.update(moment);
    }
    if (!selected) {
      const [troubled] = moment.now.problems.flatMap((problem) => problem.nodes);
      goTo(troubled ?? job.nodes.findIndex((node) => node.stage === moment.now.stage));
    }
  };
}

/** Returns once another process answers at this address. */
async function follow() {
  const job = /** @type {Job} */ (await ask("job.json"));
  const update = show(job);
  /** @type {Sample[]} */
  let samples = [];
  for (;;) {
    const next = (samples.at(-1)?.number ?? -1) + 1;
    const { now, samples: fresh } = /** @type {Live} */ (await ask(`live.json?from=${next}`));
    if (now.run !== job.run) {
      return;
    }
    samples = [...samples, ...fresh].slice(-job.samplesKept);
    update({ now, samples });
    await pause();
  }
}

for (;;) {
  await follow();
}
