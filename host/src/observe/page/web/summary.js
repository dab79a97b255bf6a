// The parts about the whole job: its state, what holds it up, its totals and its warnings.

/** @import { Job, Now, View } from "./types.js" */
import { PROBLEMS } from "./card.js";
import { button, html, setChildren, setText } from "./dom.js";
import { figuresOfJob } from "./figures.js";
import { count, duration, timeOfDay } from "./format.js";
import { plot, spanOf } from "./plot.js";

/** @type {Record<Now["phase"], string>} */
const PHASES = {
  starting: "○ Starting",
  running: "● Running",
  recovering: "◆ Going back to a checkpoint",
  stuck: "▲ Stuck",
  stopping: "■ Stopping",
  failed: "▲ Failed",
};

/**
 * @param {Job} job
 * @returns {View}
 */
export function heading(job) {
  const [phase, facts] = [html("span"), html("span", "note")];
  phase.role = "status";
  const name = job.replica === null ? job.name : `${job.name}, replica ${job.replica}`;
  const metrics = html("a", "", "Metrics");
  metrics.href = "metrics";
  const about = html("span", "note about", `mqflow ${job.version} · `, metrics);
  return {
    element: html("header", "top", html("h1", "", name), phase, facts, about),
    update({ now, samples }) {
      document.title = `${PHASES[now.phase]} · ${name}`;
      phase.className = `phase ${now.phase}`;
      setText(phase, PHASES[now.phase]);
      const { millis = 0, checkpoints = 0 } = samples.at(-1) ?? {};
      const last = `last checkpoint ${duration(now.checkpointAge * 1000)} ago (${count(checkpoints)} in all)`;
      const parts = [`Up ${duration(millis - (millis % 1000))}`, checkpoints > 0 ? last : "no checkpoint yet"];
      setText(facts, [...parts, `plots show the last ${duration(spanOf(samples))}`].join(" · "));
    },
  };
}

/**
 * @param {Job} job
 * @param {(node: number) => void} goTo
 * @returns {View}
 */
export function problems(job, goTo) {
  const element = html("ul", "problems");
  let shown = "";
  return {
    element,
    update({ now }) {
      // Only their lengths change every second, and a link must keep the focus through that.
      const current = JSON.stringify(now.problems.map(({ kind, text, nodes }) => [kind, text, nodes]));
      if (current !== shown) {
        shown = current;
        const items = now.problems.map(({ kind, text, nodes }) => {
          const links = nodes.slice(0, 1).map((node) => button("link", job.nodes[node].title, () => goTo(node)));
          const cause = links.length > 0 ? text.replace(`table \`${links[0].textContent}\`: `, "") : text;
          const what = html("b", "", `▲ ${PROBLEMS[kind]}`, html("span", "length"), ": ", ...links);
          return html("li", "", what, html("span", "", cause));
        });
        element.replaceChildren(...items);
      }
      for (const [at, length] of element.querySelectorAll(".length").entries()) {
        const { seconds } = now.problems[at];
        setText(length, seconds ? ` for ${duration(seconds * 1000)}` : "");
      }
    },
  };
}

/**
 * @param {Job} job
 * @returns {View}
 */
export function totals(job) {
  const plots = figuresOfJob(job).map(plot);
  const element = html("section", "totals", ...plots.map((each) => each.element));
  element.ariaLabel = "The whole job";
  return {
    element,
    update(moment) {
      for (const each of plots) {
        each.update(moment);
      }
    },
  };
}

/** @returns {View} */
export function progress() {
  const element = html("div", "progress");
  return {
    element,
    update({ now }) {
      const bars = now.progress.map(({ text, share }) =>
        html("label", "", Object.assign(html("progress"), { value: share }), text),
      );
      setChildren(element, bars);
    },
  };
}

/** @returns {View} */
export function warnings() {
  const list = html("ul");
  return {
    element: html("section", "panel warnings", html("header", "", html("h2", "", "Recent warnings and errors")), list),
    update({ now }) {
      const items = now.warnings.map(({ at, isError, text, times }) => {
        const level = isError ? html("b", "error", "Error") : html("b", "warning", "Warning");
        const message = html("span", "", text, html("span", "note", times > 1 ? ` (${count(times)} times)` : ""));
        return html("li", "", html("time", "note", timeOfDay(at)), level, message);
      });
      setChildren(list, items.length > 0 ? items : [html("li", "note", "None.")]);
    },
  };
}
