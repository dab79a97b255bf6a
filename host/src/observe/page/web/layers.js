// Sorts a graph's nodes into layers, and orders each layer so that few edges cross.

/** @import { Slot } from "./types.js" */

const SWEEPS = 12;

/**
 * @param {number[][]} inputs For each node, those that feed it. They come before it.
 * @returns {{ layers: Slot[][], nodes: Slot[], routes: Slot[][][] }} A route for each input of each node.
 */
export function layered(inputs) {
  const nodes = depths(inputs).map((layer) => slot(layer, true));
  const routes = inputs.map((own, to) => own.map((from) => route(nodes[from], nodes[to])));
  /** @type {Slot[][]} */
  const layers = [];
  for (const each of connectedInTurn(nodes)) {
    layers[each.layer] ??= [];
    each.across = layers[each.layer].push(each) - 1;
  }
  return { layers: untangled(layers), nodes, routes };
}

/**
 * @param {number} layer
 * @param {boolean} isNode
 * @returns {Slot}
 */
function slot(layer, isNode) {
  return { isNode, layer, before: [], after: [], across: 0 };
}

/**
 * A node follows its last input. A source waits until just before it is needed, which shortens edges.
 * @param {number[][]} inputs
 */
function depths(inputs) {
  /** @type {number[]} */
  const earliest = [];
  const needed = inputs.map(() => Infinity);
  for (const own of inputs) {
    const depth = Math.max(-1, ...own.map((from) => earliest[from])) + 1;
    earliest.push(depth);
    for (const from of own) {
      needed[from] = Math.min(needed[from], depth);
    }
  }
  return earliest.map((depth, node) => (depth === 0 && needed[node] < Infinity ? needed[node] - 1 : depth));
}

/**
 * @param {Slot} from
 * @param {Slot} to
 */
function route(from, to) {
  const between = Array.from({ length: to.layer - from.layer - 1 }, (_, at) => slot(from.layer + 1 + at, false));
  const slots = [from, ...between, to];
  for (let at = 1; at < slots.length; at++) {
    slots[at - 1].after.push(slots[at]);
    slots[at].before.push(slots[at - 1]);
  }
  return slots;
}

/**
 * Depth first, so that a tree starts with no crossing, and unconnected parts stay apart.
 * @param {Slot[]} nodes
 */
function connectedInTurn(nodes) {
  /** @type {Set<Slot>} */
  const seen = new Set();
  const pending = [...nodes].reverse();
  for (let next = pending.pop(); next; next = pending.pop()) {
    if (!seen.has(next)) {
      seen.add(next);
      pending.push(...[...next.after, ...next.before].reverse());
    }
  }
  return seen;
}

/**
 * The mean place of some slots.
 * @param {Slot[]} slots
 * @param {number} otherwise
 */
export function middleOf(slots, otherwise) {
  return slots.length > 0 ? slots.reduce((total, each) => total + each.across, 0) / slots.length : otherwise;
}

/**
 * Sorts each layer by where its neighbours are, back and forth, and keeps the best order met.
 * @param {Slot[][]} layers
 */
function untangled(layers) {
  let best = { count: crossings(layers), layers: layers.map((layer) => [...layer]) };
  for (let sweep = 0; sweep < SWEEPS && best.count > 0; sweep++) {
    const isForward = sweep % 2 === 0;
    for (const layer of isForward ? layers : [...layers].reverse()) {
      for (const each of layer) {
        each.across = middleOf(isForward ? each.before : each.after, each.across);
      }
      layer.sort((a, b) => a.across - b.across);
      for (const [place, each] of layer.entries()) {
        each.across = place;
      }
    }
    const count = crossings(layers);
    if (count < best.count) {
      best = { count, layers: layers.map((layer) => [...layer]) };
    }
  }
  return best.layers;
}

/** @param {Slot[][]} layers */
function crossings(layers) {
  let count = 0;
  for (const layer of layers) {
    const ends = layer.flatMap((each) => each.after.map((next) => next.across).sort((a, b) => a - b));
    for (const [at, end] of ends.entries()) {
      count += ends.slice(0, at).filter((earlier) => earlier > end).length;
    }
  }
  return count;
}
