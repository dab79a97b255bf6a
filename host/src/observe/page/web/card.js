// A node of the graph, with the figures that matter most for its kind.

/** @import { Figure, JobNode, Problem, Sample, View } from "./types.js" */
import { html, setText } from "./dom.js";
import { figuresOf, latest } from "./figures.js";
import { curve } from "./plot.js";

/** @type {Record<Problem["kind"], string>} */
export const PROBLEMS = { failure: "Failed", stall: "Stalled", watermark: "Watermark stuck" };

/** @param {JobNode} node */
export function kindOf(node) {
  return [node.kind.replace("-", " "), node.subtitle].filter(Boolean).join(" · ");
}

/**
 * @param {JobNode} node
 * @param {number} index
 * @returns {View}
 */
export function card(node, index) {
  const figures = figuresOf(node);
  const isLookup = node.kind === "lookup";
  const [flag, rate, drawing] = [
    html("span", "flag"),
    html("b", "rate"),
    curve(isLookup ? figures.total : figures.rate),
  ];
  const [amounts, time] = [html("span", "amounts"), html("span", "time")];
  const kind = html("span", "kind", node.kind === "operator" ? node.subtitle : kindOf(node));
  const flow = html("span", "flow", rate, drawing.element);
  const element = html("button", `card ${node.kind}`, flag, kind, html("b", "name", node.title), flow, amounts, time);
  element.title = `${node.title}\n${kindOf(node)}`;
  return {
    element,
    update({ now, samples }) {
      const problem = now.problems.find((it) => it.nodes.includes(index));
      element.classList.toggle("troubled", problem !== undefined);
      setText(flag, problem ? `▲ ${PROBLEMS[problem.kind]}` : "");
      // Another step may be using the same table, and its figures are not this node's.
      element.classList.toggle("resting", node.stage !== now.stage);
      drawing.draw(samples);
      if (isLookup) {
        // Rows pass a lookup uncounted, and its rate of fetching would be taken for theirs.
        setText(rate, worded(figures.total, samples, "#"));
        setText(amounts, "rows fetched");
        return;
      }
      setText(rate, worded(figures.rate, samples, "#"));
      const late = latest(figures.late, samples) ? worded(figures.late, samples, "# late") : "";
      const held = worded(figures.state, samples, "state #") || worded(figures.lag, samples, "lag #");
      setText(amounts, [held || worded(figures.total, samples, "# in all"), late].filter(Boolean).join(" · "));
      setText(time, worded(figures.watermark, samples, "watermark #").replace(/\S+-\d\d /, ""));
    },
  };
}

/**
 * @param {Figure} figure
 * @param {Sample[]} samples
 * @param {string} wording With `#` for the value.
 */
function worded(figure, samples, wording) {
  const value = latest(figure, samples);
  return value === null ? "" : wording.replace("#", figure.show(value));
}
