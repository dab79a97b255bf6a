// The JSON that the Rust files of the folder above write. Nodes and meters are known by index.

export interface Job {
  run: number;
  name: string;
  replica: string | null;
  version: string;
  started: number;
  samplesKept: number;
  nodes: JobNode[];
}

export interface JobNode {
  stage: number;
  kind: "source" | "lookup" | "operator" | "union" | "sink" | "dead-letters";
  title: string;
  subtitle: string;
  lines: string[];
  inputs: Input[];
  meter: number | null;
}

export interface Input {
  from: number;
  transforms: string[];
  isDeadLetters: boolean;
}

export interface Live {
  now: Now;
  samples: Sample[];
}

export interface Now {
  run: number;
  phase: "starting" | "running" | "recovering" | "stuck" | "stopping" | "failed";
  stage: number;
  checkpointAge: number;
  problems: Problem[];
  progress: { text: string; share: number }[];
  warnings: Warning[];
  meters: (Breakdown | null)[];
}

export interface Problem {
  kind: "failure" | "stall" | "watermark";
  text: string;
  seconds: number | null;
  nodes: number[];
}

export interface Warning {
  at: number;
  isError: boolean;
  text: string;
  times: number;
}

export interface Breakdown {
  counts: [string, number][];
  splits?: { name: string; watermark: number | null; lag: number | null }[];
  moreSplits?: number;
  memory?: number;
  disk?: number;
}

export interface Sample {
  number: number;
  millis: number;
  checkpoints: number;
  checkpointMillis: number;
  warnings: number;
  readings: (Reading | null)[];
}

export type Field = "messages" | "bytes" | "lag" | "taken" | "given" | "late" | "keys" | "state" | "watermark";
export type Reading = Partial<Record<Field, number | null>>;

// What the scripts pass to each other.

export interface Moment {
  now: Now;
  samples: Sample[];
}

/** A part of the page that follows the job. */
export interface View {
  element: HTMLElement;
  update(moment: Moment): void;
}

export interface Figure {
  label: string;
  /** Its value at a sample, if it has one there. */
  at(samples: Sample[], index: number): number | null;
  show(value: number): string;
  /** Plotted from its lowest value, not from zero. */
  isTime?: boolean;
  /** It only grows, so its peak says nothing. */
  isTotal?: boolean;
}

export interface Point {
  x: number;
  y: number;
}

export interface Size {
  width: number;
  height: number;
}

/** A node, or a place where a long edge passes through a layer. */
export interface Slot {
  isNode: boolean;
  before: Slot[];
  after: Slot[];
  layer: number;
  /** First its place in the layer's order, and then its middle in pixels. */
  across: number;
}
