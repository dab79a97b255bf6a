// Figures as text.

const COMPACT = new Intl.NumberFormat("en", { notation: "compact", maximumSignificantDigits: 3 });
const WHOLE = new Intl.NumberFormat("en", { maximumFractionDigits: 0 });
/** A watermark beyond what a date can hold stands for the start or the end of time. */
export const LAST_DATE = 8.64e15;

/** @param {number} value */
export function count(value) {
  return value < 10_000 ? WHOLE.format(value) : COMPACT.format(value);
}

/** @param {number} value */
export function rate(value) {
  return `${value > 0 && value < 10 ? value.toFixed(1) : count(value)}/s`;
}

/** @param {number} value */
export function bytes(value) {
  const power = Math.min(4, Math.floor(Math.log2(Math.max(value, 1)) / 10));
  const amount = value / 1024 ** power;
  return `${amount.toFixed(power > 0 && amount < 100 ? 1 : 0)} ${["B", "KiB", "MiB", "GiB", "TiB"][power]}`;
}

/** @param {number} millis */
export function duration(millis) {
  const [seconds, minutes, hours] = [1000, 60_000, 3_600_000].map((unit) => Math.floor(millis / unit));
  if (millis < 1000) {
    return millis === 0 ? "0 s" : `${millis.toFixed(millis < 10 ? 1 : 0)} ms`;
  } else if (seconds < 120) {
    return `${Number((millis / 1000).toFixed(seconds < 10 ? 1 : 0))} s`;
  } else if (minutes < 120) {
    return `${minutes} min`;
  }
  return hours < 48 ? `${hours} h ${minutes % 60} min` : `${Math.floor(hours / 24)} days`;
}

/**
 * As in the log: a TIMESTAMP reads as it was written, and a TIMESTAMP_LTZ as in UTC.
 * @param {number} millis
 */
export function eventTime(millis) {
  if (Math.abs(millis) > LAST_DATE) {
    return millis < 0 ? "none yet" : "end of input";
  }
  return new Date(millis).toISOString().slice(0, -5).replace("T", " ");
}

/**
 * On the reader's own clock.
 * @param {number} millis
 */
export function timeOfDay(millis) {
  return new Date(millis).toLocaleTimeString("en-GB");
}
