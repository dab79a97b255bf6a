// A figure over the last minutes.

/** @import { Figure, Sample, View } from "./types.js" */
import { html, setText, svg } from "./dom.js";
import { latest } from "./figures.js";
import { duration, LAST_DATE } from "./format.js";

/** Of the drawing, which is stretched to fit. */
const SIDE = 1000;
const SHORTEST_SPAN = 30_000;

/**
 * The time that every plot covers.
 * @param {Sample[]} samples
 */
export function spanOf(samples) {
  return Math.max(SHORTEST_SPAN, (samples.at(-1)?.millis ?? 0) - (samples[0]?.millis ?? 0));
}

/** @param {Figure} figure */
export function curve(figure) {
  const [area, line] = [svg("path", { class: "area" }), svg("path", { class: "line" })];
  const box = { viewBox: `0 0 ${SIDE} ${SIDE}`, preserveAspectRatio: "none" };
  return {
    element: svg("svg", { class: "curve", "aria-hidden": "true", ...box }, area, line),
    /** @param {Sample[]} samples */
    draw(samples) {
      const [end, span] = [samples.at(-1)?.millis ?? 0, spanOf(samples)];
      const points = samples.flatMap(({ millis }, index) => {
        const value = figure.at(samples, index);
        return value === null || Math.abs(value) > LAST_DATE ? [] : [{ age: end - millis, value }];
      });
      const values = points.map((point) => point.value);
      const [low, high] = [figure.isTime ? Math.min(...values) : 0, Math.max(...values)];
      const xs = points.map(({ age }) => Math.round(SIDE * (1 - age / span)));
      const ys = values.map((value) => Math.round(SIDE * (1 - (value - low) / (high - low || 1))));
      const path = xs.map((x, at) => `${at === 0 ? "M" : "L"}${x} ${ys[at]}`).join("");
      line.setAttribute("d", path);
      area.setAttribute("d", path && `${path}V${SIDE}H${xs[0]}Z`);
      return { points, span, low, high };
    },
  };
}

/**
 * A curve with its label, its value now or under the pointer, and its range. Hidden while it has no value.
 * @param {Figure} figure
 * @returns {View}
 */
export function plot(figure) {
  const [value, range, drawing] = [html("b", "value"), html("span", "range"), curve(figure)];
  const caption = html("figcaption", "", html("span", "label", figure.label), value);
  const element = html("figure", "plot", caption, drawing.element, range);
  /** @type {Sample[]} */
  let samples = [];
  /** @type {number | null} */
  let pointed = null;

  function draw() {
    const [current, { points, span, low, high }] = [latest(figure, samples), drawing.draw(samples)];
    element.hidden = current === null && points.length === 0;
    const age = span * (1 - (pointed ?? 1));
    const point = pointed === null ? undefined : points.find((it) => it.age <= age);
    const shown = point?.value ?? current;
    setText(value, shown === null ? "–" : figure.show(shown));
    if (point) {
      setText(range, `${duration(point.age)} ago`);
    } else if (points.length > 0 && figure.isTotal) {
      setText(range, `rose by ${figure.show(high - points[0].value)}`);
    } else if (points.length > 0) {
      setText(range, figure.isTime ? `moved by ${duration(high - low)}` : `peak ${figure.show(high)}`);
    }
  }

  element.addEventListener("pointermove", (event) => {
    const { left, width } = drawing.element.getBoundingClientRect();
    pointed = Math.min(1, (event.clientX - left) / width);
    draw();
  });
  element.addEventListener("pointerleave", () => {
    pointed = null;
    draw();
  });
  return {
    element,
    update(moment) {
      samples = moment.samples;
      draw();
    },
  };
}
