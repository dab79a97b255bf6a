// The job's graph: a drawing for each step, which fits the window or scrolls.

/** @import { Input, Job, Point, View } from "./types.js" */
import { card } from "./card.js";
import { button, html, setText, svg } from "./dom.js";
import { layout } from "./layout.js";

const CARDS = { full: { width: 184, height: 112 }, compact: { width: 150, height: 56 } };
const MOST_FULL_CARDS = 12;
/** Text that is scaled down further is hard to read, so the graph scrolls instead. */
const LEAST_FITTED_SCALE = 0.75;
const ZOOM_STEP = 1.25;

/**
 * @param {Job} job
 * @param {(node: number) => void} onSelect
 * @returns {View & { mark(node: number): void, reveal(node: number): void }}
 */
export function graph(job, onSelect) {
  const cards = job.nodes.map(card);
  for (const [index, { element }] of cards.entries()) {
    element.addEventListener("click", () => onSelect(index));
  }
  const steps = [...new Set(job.nodes.map((node) => node.stage))].map((stage) => step(job, stage, cards));
  const viewport = html("div", "viewport", ...steps.flatMap(({ heading, canvas }) => [heading, canvas]));
  viewport.classList.toggle("compact", job.nodes.length > MOST_FULL_CARDS);
  let [scale, isFitted] = [1, true];

  /** @param {number} wanted */
  function zoom(wanted) {
    scale = Math.max(0.1, Math.min(2, wanted));
    viewport.style.setProperty("--scale", String(scale));
  }

  function fit() {
    // Whether there is a scroll bar must not matter, as that depends on the scale.
    const room = viewport.offsetWidth - 18;
    zoom(Math.max(LEAST_FITTED_SCALE, Math.min(1, ...steps.map((each) => room / each.arrange(room)))));
  }

  /** @type {(text: string, label: string, factor: number | null) => HTMLElement} */
  const control = (text, label, factor) => {
    const element = button("", text, () => {
      isFitted = factor === null;
      return factor === null ? fit() : zoom(scale * factor);
    });
    element.ariaLabel = label;
    return element;
  };
  const controls = [
    control("−", "Zoom out", 1 / ZOOM_STEP),
    control("+", "Zoom in", ZOOM_STEP),
    control("Fit", "Fit", null),
  ];
  const element = html("section", "panel graph", html("header", "", html("h2", "", "Graph"), ...controls), viewport);
  new ResizeObserver(() => isFitted && requestAnimationFrame(fit)).observe(element);

  return {
    element,
    update(moment) {
      for (const each of cards) {
        each.update(moment);
      }
      for (const { stage, heading } of steps) {
        const state = ["finished", "under way", "waiting"][Math.sign(stage - moment.now.stage) + 1];
        setText(heading, steps.length > 1 ? `Step ${stage + 1}: ${state}` : "");
      }
    },
    mark(node) {
      for (const [index, each] of cards.entries()) {
        each.element.ariaPressed = String(index === node);
      }
      for (const { from, to, line } of steps.flatMap((each) => each.edges)) {
        line.classList.toggle("marked", from === node || to === node);
      }
    },
    reveal(node) {
      if (isFitted) {
        fit();
      }
      const [box, frame] = [cards[node].element.getBoundingClientRect(), viewport.getBoundingClientRect()];
      viewport.scrollBy(
        box.x - frame.x - (frame.width - box.width) / 2,
        box.y - frame.y - (frame.height - box.height) / 2,
      );
    },
  };
}

/**
 * @param {Job} job
 * @param {number} stage
 * @param {View[]} cards Those of the whole job.
 */
function step(job, stage, cards) {
  const [first, nodes] = [
    job.nodes.findIndex((it) => it.stage === stage),
    job.nodes.filter((it) => it.stage === stage),
  ];
  const inputs = nodes.map((node) => node.inputs.map((input) => input.from - first));
  const size = job.nodes.length > MOST_FULL_CARDS ? CARDS.compact : CARDS.full;
  const [rightward, downward] = [false, true].map((isDownward) => layout(inputs, size, isDownward));
  const edges = nodes.flatMap((node, at) => node.inputs.map((input) => edge(input, first + at)));
  const own = cards.slice(first, first + nodes.length).map((each) => each.element);
  const head = {
    id: `arrow-${stage}`,
    viewBox: "0 0 8 8",
    refX: 8,
    refY: 4,
    orient: "auto",
    markerUnits: "userSpaceOnUse",
  };
  const arrow = svg("marker", { ...head, markerWidth: 8, markerHeight: 8 }, svg("path", { d: "M0 0 8 4 0 8Z" }));
  const lines = svg("svg", { class: "edges", "aria-hidden": "true" }, arrow, ...edges.map((each) => each.line));
  lines.setAttribute("marker-end", `url(#${head.id})`);
  const canvas = html("div", "canvas", lines, ...edges.map((each) => each.label), ...own);
  canvas.style.setProperty("--card-width", `${size.width}px`);
  canvas.style.setProperty("--card-height", `${size.height}px`);

  /**
   * Rightward, unless that is too wide and downward is narrower. Returns the width.
   * @param {number} room
   */
  function arrange(room) {
    const isTooWide = rightward.width * LEAST_FITTED_SCALE > room;
    const chosen = isTooWide && downward.width < rightward.width ? downward : rightward;
    Object.assign(canvas.style, { width: `${chosen.width}px`, height: `${chosen.height}px` });
    for (const [at, corner] of chosen.corners.entries()) {
      place(own[at], corner);
    }
    for (const [at, { path, label }] of chosen.edges.flat().entries()) {
      edges[at].line.setAttribute("d", path);
      place(edges[at].label, label);
    }
    return chosen.width;
  }
  return { stage, heading: html("h3"), canvas, edges, arrange };
}

/**
 * Its label is one word for what its transforms do.
 * @param {Input} input
 * @param {number} to
 */
function edge({ from, transforms, isDeadLetters }, to) {
  const words = transforms.map((text) => text.split(" ")[0].toLowerCase());
  const word = isDeadLetters ? "bad" : ["unnest", "filter"].find((it) => words.includes(it));
  const label = word ? html("span", "transforms", word) : html("span", "transforms minor", words[0] ? "map" : "");
  label.title = transforms.join("\n");
  return { from, to, label, line: svg("path", { class: isDeadLetters ? "edge dashed" : "edge" }) };
}

/**
 * @param {HTMLElement} element
 * @param {Point} point
 */
function place(element, { x, y }) {
  Object.assign(element.style, { left: `${x}px`, top: `${y}px` });
}
