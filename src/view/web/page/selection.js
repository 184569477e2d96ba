// The samples that the view state chooses, summed by stack, by call path and by function.

/** @typedef {import("./call_paths.js").CallPaths} CallPaths */

export const BLOCKED = 2;

/** An amount for each call path: `self` where stacks end there, `total` with its callees. */
export class Weights {
  /** @param {CallPaths} paths @param {Float64Array} self */
  constructor(paths, self) {
    this.paths = paths;
    this.self = self;
    this.total = self.slice();
    const { total } = this;
    const { parent } = paths;
    for (let node = paths.count - 1; node > 0; node--) total[parent[node]] += total[node];
  }

  /** @param {Uint8Array} marks the nodes to keep */
  masked(marks) {
    const self = this.self.slice();
    for (let node = 0; node < self.length; node++) if (!marks[node]) self[node] = 0;
    return new Weights(this.paths, self);
  }

  /**
   * The total of some nodes together. What is below several of them counts once.
   * @param {number[]} nodes
   */
  union(nodes) {
    const { enter, leave } = this.paths;
    let [sum, covered] = [0, 0];
    for (const node of [...nodes].sort((a, b) => enter[a] - enter[b])) {
      if (enter[node] < covered) continue;
      sum += this.total[node];
      covered = leave[node];
    }
    return sum;
  }

  /**
   * A sample counts once toward a total, however often the function is on its stack.
   * @param {number} functionCount
   */
  byFunction(functionCount) {
    const { paths } = this;
    const [self, total] = [0, 1].map(() => new Float64Array(functionCount));
    for (let node = 1; node < paths.count; node++) {
      self[paths.function[node]] += this.self[node];
      if (paths.outermost[node]) total[paths.function[node]] += this.total[node];
    }
    return { self, total };
  }
}

/**
 * @param {CallPaths} paths @param {Uint32Array} nodeOfStack @param {Uint32Array} stacks
 * @param {Float64Array} amounts one for each of `stacks`
 */
export function weigh(paths, nodeOfStack, stacks, amounts) {
  const self = new Float64Array(paths.count);
  for (let row = 0; row < amounts.length; row++) self[nodeOfStack[stacks[row]]] += amounts[row];
  return new Weights(paths, self);
}

/**
 * How many of a row's samples lie before a time. They are spread evenly over its span.
 * @param {Profile["samples"]} samples @param {number} row @param {number} time
 */
function countBefore({ time: starts, span, count }, row, time) {
  if (time <= starts[row]) return 0;
  const step = Math.floor(span[row] / count[row]);
  return step ? Math.min(count[row], Math.ceil((time - starts[row]) / step)) : count[row];
}

/** @param {number} size @param {number[]} chosen none means all */
export function marksOf(size, chosen) {
  const marks = new Uint8Array(size).fill(chosen.length ? 0 : 1);
  for (const item of chosen) marks[item] = 1;
  return marks;
}

/**
 * A set of timed calls has its own instructions and calls for each row of samples.
 * @param {Report} report @param {number} callSet @param {1 | 2} column
 */
function columnOfSet({ profile, callSets }, callSet, column) {
  const amounts = new Float64Array(profile.samples.count.length);
  for (const row of callSets[callSet - 1].rows) amounts[row[0]] += row[column];
  return amounts;
}

/**
 * How many samples of each row the state chooses.
 * @param {Report} report @param {CallPaths} paths
 * @param {Pick<ViewState, "threads" | "states" | "focus" | "range"> & {callSet?: number}} state
 * @param {number} which 0 for the profile, 1 for the baseline
 */
export function chosenCounts(report, paths, state, which = 0) {
  const { samples } = (which && report.baseline) || report.profile;
  const threads = state.threads.length && marksOf(report.threads.length, state.threads);
  const states = marksOf(3, state.states);
  const focused = state.focus && paths.under(marksOf(report.functions.length, [state.focus]));
  const [from, to] = state.range;
  const spreads = to && report.mode === "wall";
  const nodes = paths.nodeOfStack[which];

  const inSet = !which && state.callSet ? columnOfSet(report, state.callSet, 1) : null;
  const counts = new Float64Array(samples.count.length);
  for (let row = 0; row < counts.length; row++) {
    if ((threads && !threads[samples.thread[row]]) || !states[samples.state[row]]) continue;
    if (focused && !focused[nodes[samples.stack[row]]]) continue;
    const within = !to || (samples.time[row] >= from && samples.time[row] < to);
    if (inSet) counts[row] = inSet[row];
    else if (spreads) counts[row] = countBefore(samples, row, to) - countBefore(samples, row, from);
    else if (within) counts[row] = samples.count[row];
  }
  return counts;
}

export class Selection {
  /** @param {Report} report @param {CallPaths} paths @param {ViewState} state */
  constructor(report, paths, state) {
    this.report = report;
    this.paths = paths;
    this.counts = chosenCounts(report, paths, state);
    const { callSet } = state;
    this.calls = callSet ? columnOfSet(report, callSet, 2) : report.profile.samples.calls;
    this.weights = this.weigh(this.counts);
    this.total = this.weights.total[0];
    /** @type {{self: Float64Array, total: Float64Array, calls: Float64Array} | undefined} */
    this.functionSums = undefined;
  }

  /** @param {Float64Array} amounts one for each row of samples */
  weigh(amounts) {
    return weigh(this.paths, this.paths.nodeOfStack[0], this.report.profile.samples.stack, amounts);
  }

  blocked() {
    const { state } = this.report.profile.samples;
    return this.weigh(this.counts.map((count, row) => (state[row] === BLOCKED ? count : 0)));
  }

  byFunction() {
    if (this.functionSums) return this.functionSums;
    const { weights, report } = this;
    const calls = new Float64Array(report.functions.length);
    const { samples, stacks, locations, frames } = report.profile;
    for (let row = 0; report.hasCalls && row < this.counts.length; row++) {
      if (!this.counts[row]) continue;
      let frame = locations.frame[stacks.location[samples.stack[row]]];
      while (frames.outer[frame]) frame = frames.outer[frame];
      calls[frames.function[frame]] += this.calls[row];
    }
    this.functionSums = { ...weights.byFunction(report.functions.length), calls };
    return this.functionSums;
  }
}
