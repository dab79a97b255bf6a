// All that is known of the selected node.

/** @import { Breakdown, Job, View } from "./types.js" */
import { kindOf } from "./card.js";
import { button, html, setChildren } from "./dom.js";
import { figuresOf } from "./figures.js";
import { bytes, count, eventTime } from "./format.js";
import { plot } from "./plot.js";

/**
 * @param {Job} job
 * @param {number} index
 * @param {(node: number) => void} goTo
 * @returns {View}
 */
export function details(job, index, goTo) {
  const node = job.nodes[index];
  const plots = Object.values(figuresOf(node)).map(plot);
  const tables = html("div");
  const inputs = node.inputs.map(({ from, transforms, isDeadLetters }) => {
    const link = button("link", job.nodes[from].title, () => goTo(from));
    const steps = html("ul", "plan", ...transforms.map((text) => html("li", "", text)));
    return html("div", "input", isDeadLetters ? "Bad messages of " : "From ", link, steps);
  });
  const isShared = node.meter !== null && job.nodes.some((it) => it !== node && it.meter === node.meter);
  const element = html(
    "div",
    "",
    html("header", "", html("h2", "", node.title), html("span", "note", kindOf(node))),
    html("ul", "plan", ...node.lines.map((line) => html("li", "", line))),
    ...inputs,
    html("p", "note", isShared ? "The job uses this name more than once. These figures are of all its uses." : ""),
    html("div", "plots", ...plots.map((each) => each.element)),
    tables,
  );
  return {
    element,
    update(moment) {
      for (const each of plots) {
        each.update(moment);
      }
      const breakdown = moment.now.meters[node.meter ?? -1];
      setChildren(tables, breakdown ? tablesOf(breakdown) : []);
    },
  };
}

/** @param {Breakdown} breakdown */
function tablesOf({ counts, splits = [], moreSplits, memory = 0, disk }) {
  const lowest = Math.min(...splits.map((split) => split.watermark ?? Infinity));
  const areApart = splits.some((split) => (split.watermark ?? lowest) > lowest);
  const ofSplits = splits.map(({ name, watermark, lag }) => [
    name,
    watermark === null ? "" : `${areApart && watermark === lowest ? "▼ " : ""}${eventTime(watermark)}`,
    lag === null ? "" : count(lag),
  ]);
  const ofCounts = counts.map(([name, value]) => [name, count(value)]);
  if (disk) {
    ofCounts.push(["state in memory", bytes(memory)], ["state on disk", bytes(disk)]);
  }
  return [
    ...table(["Split", areApart ? "Watermark (▼ lowest)" : "Watermark", "Lag"], ofSplits),
    ...(moreSplits ? [html("p", "note", `And ${count(moreSplits)} more, which are no further behind.`)] : []),
    ...table(["Counted", "In all"], ofCounts),
  ];
}

/**
 * Leaves out empty columns, and is none if there are no rows.
 * @param {string[]} headings
 * @param {string[][]} rows
 */
function table(headings, rows) {
  const isUsed = headings.map((_, column) => rows.some((cells) => cells[column] !== ""));
  /** @type {(tag: "th" | "td", cells: string[]) => HTMLElement} */
  const row = (tag, cells) => html("tr", "", ...cells.filter((_, at) => isUsed[at]).map((cell) => html(tag, "", cell)));
  return rows.length > 0 ? [html("table", "", row("th", headings), ...rows.map((cells) => row("td", cells)))] : [];
}
