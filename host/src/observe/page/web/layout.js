// Gives the nodes of a layered graph their places in pixels, and its edges their paths.

/** @import { Point, Size, Slot } from "./types.js" */
import { layered, middleOf } from "./layers.js";

const MARGIN = 16;
const NODE_GAP = 14;
const EDGE_GAP = 12;
/** Between layers, which leaves room for an edge's label. */
const LAYER_GAP = { rightward: 62, downward: 46 };
const SWEEPS = 9;

/**
 * @param {number[][]} inputs For each node, those that feed it. They come before it.
 * @param {Size} card
 * @param {boolean} isDownward
 */
export function layout(inputs, card, isDownward) {
  const { layers, nodes, routes } = layered(inputs);
  const [length, breadth] = isDownward ? [card.height, card.width] : [card.width, card.height];
  const gap = isDownward ? LAYER_GAP.downward : LAYER_GAP.rightward;
  /** @param {Slot} slot */
  const room = (slot) => (slot.isNode ? breadth + NODE_GAP : EDGE_GAP);
  for (const slot of layers.flat()) {
    slot.across = 0;
  }
  for (let sweep = 0; sweep < SWEEPS; sweep++) {
    const isForward = sweep % 2 === 0;
    for (const layer of isForward ? layers : [...layers].reverse()) {
      spread(layer, room, (slot) => middleOf(isForward ? slot.before : slot.after, slot.across));
    }
  }
  const least = Math.min(...layers.map(([first]) => first.across - room(first) / 2));
  const most = Math.max(...layers.flat().map((slot) => slot.across + room(slot) / 2));

  /** @type {(along: number, across: number) => Point} */
  const point = (along, across) => (isDownward ? { x: across, y: along } : { x: along, y: across });
  /** @type {(slot: Slot, along: number, across?: number) => Point} */
  const beside = (slot, along, across = 0) =>
    point(MARGIN + slot.layer * (length + gap) + along, Math.round(MARGIN + slot.across - least + across));

  /** @type {(route: Slot[], offset: number) => string} */
  const path = (route, offset) => {
    const steps = route.slice(1).map((slot, at) => {
      const shift = slot.isNode ? offset : 0;
      const bend = [beside(route[at], length + gap / 2), beside(slot, -gap / 2, shift), beside(slot, -8, shift)];
      return `C${bend.map(pair).join(" ")}L${pair(beside(slot, slot.isNode ? 0 : length, shift))}`;
    });
    return `M${pair(beside(route[0], length))}${steps.join("")}`;
  };

  const edges = routes.map((own) => {
    // Edges reach a node side by side, in the order in which they come.
    const arriving = [...own].sort((a, b) => a[a.length - 2].across - b[b.length - 2].across);
    const pitch = Math.min(isDownward ? 56 : 22, breadth / own.length);
    return own.map((route) => {
      const offset = (arriving.indexOf(route) - (own.length - 1) / 2) * pitch;
      const [from, to] = route.slice(-2);
      const aside = isDownward ? 0 : Math.max(-6, Math.min(6, (from.across - to.across - offset) / 3));
      return { path: path(route, offset), label: beside(to, isDownward ? -19 : -gap / 2 - 3, offset + aside) };
    });
  });
  const size = point(layers.length * (length + gap) - gap + 2 * MARGIN, most - least + 2 * MARGIN);
  return { width: size.x, height: size.y, corners: nodes.map((slot) => beside(slot, 0, -breadth / 2)), edges };
}

/** @param {Point} point */
function pair({ x, y }) {
  return `${x},${y}`;
}

/**
 * Puts a layer's slots as near to where they want to be as their order and their room allow:
 * those that would overlap move as one block, to the mean of their wishes.
 * @param {Slot[]} layer
 * @param {(slot: Slot) => number} room
 * @param {(slot: Slot) => number} wanted
 */
function spread(layer, room, wanted) {
  /** @type {{ shift: number, size: number }[]} */
  const blocks = [];
  let packed = 0;
  for (const slot of layer) {
    const middle = packed + room(slot) / 2;
    let block = { shift: wanted(slot) - middle, size: 1 };
    for (let last = blocks.at(-1); last && last.shift > block.shift; last = blocks.at(-1)) {
      const size = last.size + block.size;
      block = { shift: (last.shift * last.size + block.shift * block.size) / size, size };
      blocks.pop();
    }
    blocks.push(block);
    slot.across = middle;
    packed += room(slot);
  }
  const shifts = blocks.flatMap(({ shift, size }) => Array.from({ length: size }, () => shift));
  for (const [at, slot] of layer.entries()) {
    slot.across += shifts[at];
  }
}
