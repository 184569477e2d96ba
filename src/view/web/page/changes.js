// A recording against its baseline, under the choices that mean the same in both: a time or a
// thread of one is nothing in the other.

import { chosenCounts, weigh } from "./selection.js";

/** @typedef {{function: number, before: number, after: number, noise: boolean}} Change */

/** As in analysis/diff/diff.c, to whose results a test holds these. */
const NOISE_DEVIATIONS = 3;

export class Changes {
  /** @param {import("./model.js").Model} model @param {ViewState} state */
  constructor({ report, paths }, { states, focus }) {
    const { scales, exact } = /** @type {Diff} */ (report.diff);
    const profiles = [report.profile, /** @type {Profile} */ (report.baseline)];
    const sides = profiles.map(({ samples }, which) => {
      const counts = chosenCounts(report, paths, { states, focus, threads: [], range: [] }, which);
      const values = samples.compared.map((each, row) => (counts[row] ? each * scales[which] : 0));
      return [values, counts].map((amounts) =>
        weigh(paths, paths.nodeOfStack[which], samples.stack, amounts),
      );
    });
    this.after = sides[0][0];
    this.before = sides[1][0];

    /** Counts of samples are Poisson, so n samples of weight w have a variance of n w². */
    const compare = (/** @type {number} */ id, /** @type {number[][]} */ amounts) => {
      const [[after], [before]] = amounts.map((side) => side.map(Math.round));
      const variance = amounts.reduce((sum, [value, n]) => sum + (n && value ** 2 / n), 0);
      const noise = !exact && Math.abs(after - before) <= NOISE_DEVIATIONS * Math.sqrt(variance);
      return { function: id, before, after, noise };
    };
    this.whole = compare(0, sides.map((side) => side.map(({ total }) => total[0])));
    const selves = sides.map((side) =>
      side.map((weights) => weights.byFunction(report.functions.length).self),
    );
    /** @type {Change[]} the functions whose own amount changed */
    this.rows = report.functions
      .map((_, id) => compare(id, selves.map((side) => side.map((self) => self[id]))))
      .filter(({ before, after }) => before !== after);
    this.largest = this.rows.reduce((most, row) => Math.max(most, sizeOf(row)), 1);
  }
}

/** @param {Change} change */
export function sizeOf({ before, after }) {
  return Math.abs(after - before);
}
