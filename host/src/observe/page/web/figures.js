// What is plotted for the job and for each kind of node, and how it comes from the samples.

/** @import { Field, Figure, Job, JobNode, Sample } from "./types.js" */
import { bytes, count, duration, eventTime, rate } from "./format.js";

/** Windows give their rows in bursts, so a rate is the mean over this many samples. */
const RATE_SAMPLES = 10;

/** @typedef {(sample: Sample) => number | null} Measure */

/**
 * Of those meters that have the field.
 * @param {(number | null)[]} meters
 * @param {Field} field
 * @returns {Measure}
 */
function sum(meters, field) {
  return (sample) => {
    const values = meters.flatMap((meter) => sample.readings[meter ?? -1]?.[field] ?? []);
    return values.length > 0 ? values.reduce((total, value) => total + value) : null;
  };
}

/**
 * @param {string} label
 * @param {Measure} measure
 * @param {Figure["show"]} show
 * @returns {Figure}
 */
function level(label, measure, show = count) {
  return { label, show, at: (samples, index) => measure(samples[index]) };
}

/**
 * @param {string} label
 * @param {Measure} measure
 * @returns {Figure}
 */
function soFar(label, measure) {
  return { ...level(label, measure), isTotal: true };
}

/**
 * @param {string} label
 * @param {Measure} measure
 * @param {Figure["show"]} show
 * @returns {Figure}
 */
function perSecond(label, measure, show = rate) {
  return {
    label,
    show,
    at(samples, index) {
      const [earlier, later] = [samples[Math.max(0, index - RATE_SAMPLES)], samples[index]];
      const total = measure(later);
      if (total === null || earlier === later) {
        return null;
      }
      return ((total - (measure(earlier) ?? 0)) * 1000) / (later.millis - earlier.millis);
    },
  };
}

/**
 * @param {Figure} figure
 * @param {Sample[]} samples
 */
export function latest(figure, samples) {
  return samples.length > 0 ? figure.at(samples, samples.length - 1) : null;
}

/** @param {JobNode} node */
export function figuresOf(node) {
  /** @param {Field} field */
  const own = (field) => sum([node.meter], field);
  const isOperator = node.kind === "operator";
  const verb = { source: "Read", lookup: "Fetched", operator: "Rows out" }[String(node.kind)] ?? "Written";
  const passed = own(isOperator ? "given" : "messages");
  return {
    taken: perSecond("Rows in", own("taken")),
    rate: perSecond(verb, passed),
    lag: level("Lag in messages", own("lag")),
    watermark: { ...level("Watermark", own("watermark"), eventTime), isTime: true },
    state: level("State", own("state"), bytes),
    keys: level("Keys", own("keys")),
    late: soFar("Late rows dropped", own("late")),
    bytes: perSecond("Bytes", own("bytes"), (value) => `${bytes(value)}/s`),
    total: soFar(`${verb} in all`, passed),
  };
}

/**
 * @param {Job} job
 * @returns {Figure[]}
 */
export function figuresOfJob(job) {
  /** @param {JobNode["kind"]} kind */
  const meters = (kind) => [...new Set(job.nodes.filter((node) => node.kind === kind).map((node) => node.meter))];
  const [sources, operators] = [meters("source"), meters("operator")];
  return [
    perSecond("Read", sum(sources, "messages")),
    perSecond("Written", sum(meters("sink"), "messages")),
    level("Lag in messages", sum(sources, "lag")),
    level("State", sum(operators, "state"), bytes),
    soFar("Late rows dropped", sum(operators, "late")),
    soFar("Dead letters", sum(meters("dead-letters"), "messages")),
    level("Checkpoint took", (sample) => (sample.checkpoints > 0 ? sample.checkpointMillis : null), duration),
    soFar("Warnings", (sample) => sample.warnings),
  ];
}
