// Paints what a thread did over time. Colour is its state; where threads are only seen running,
// it is the module that they ran in. A strip below marks the search, or the selected function.

import { Memo } from "./model.js";
import { HUES } from "./palette.js";
import { marksOf } from "./selection.js";

const COLUMN_WIDTH = 2;
const STRIP_HEIGHT = 4;

/** @typedef {(thread: number) => Float32Array} Gauge */

/** @param {ArrayLike<number>} table @param {ArrayLike<number>} keys */
function lookUp(table, keys) {
  const values = new Uint8Array(keys.length);
  for (let i = 0; i < keys.length; i++) values[i] = table[keys[i]];
  return values;
}

export class Activity {
  /** @param {import("./model.js").Model} model @param {import("./tracks.js").Tracks} tracks */
  constructor(model, tracks) {
    const { report, paths, hues } = model;
    const { state, stack } = report.profile.samples;
    this.model = model;
    this.tracks = tracks;
    this.byState = report.mode === "wall";
    this.nodes = stack.map((id) => paths.nodeOfStack[0][id]);
    const kindOfFunction = report.functions.map(({ module }) => HUES.indexOf(hues[module]) + 1);
    const kindOfNode = lookUp(kindOfFunction, paths.function);
    /** As a gauge takes them. */
    this.kinds = this.byState ? lookUp([1, 2, 3], state) : lookUp(kindOfNode, this.nodes);
    this.all = /** @type {Memo<Gauge>} */ (new Memo());
    this.marked = /** @type {Memo<Gauge>} */ (new Memo());
  }

  colours() {
    const { palette, state } = this.model;
    if (!this.byState) return HUES.map((hue) => palette.solid(hue));
    const chosen = marksOf(3, state.states);
    return palette.states.map((colour, kind) => (chosen[kind] ? colour : palette.muted));
  }

  /**
   * @param {CanvasRenderingContext2D} context @param {number} thread @param {number[]} window
   * @param {{left: number, top: number, width: number, height: number}} area
   */
  draw(context, thread, window, { left, top, width, height }) {
    const { state, palette, report, paths } = this.model;
    const columns = Math.ceil(width / COLUMN_WIDTH);
    const colours = this.colours();
    const { kinds, nodes } = this;
    const amounts = this.all.get([`${window}`, columns], () =>
      this.tracks.gauge(window, columns, colours.length, kinds),
    )(thread);
    const wholes = this.tracks.wholes(thread, amounts, colours.length);
    const room = height - STRIP_HEIGHT - 1;
    const filled = new Float32Array(columns);
    colours.forEach((colour, kind) => {
      context.fillStyle = colour;
      for (let column = 0; column < columns; column++) {
        const part = (room * amounts[colours.length * column + kind]) / wholes[column];
        filled[column] += part;
        if (part)
          context.fillRect(
            left + column * COLUMN_WIDTH,
            top + room - filled[column],
            COLUMN_WIDTH,
            part,
          );
      }
    });

    const wanted = state.search || state.function;
    if (!wanted) return;
    const marked = this.marked.get([`${window}`, columns, wanted], () => {
      const marks =
        this.model.matchingPaths ?? paths.under(marksOf(report.functions.length, [state.function]));
      return this.tracks.gauge(window, columns, 1, lookUp(marks, nodes));
    })(thread);
    context.save();
    context.fillStyle = palette.ink;
    marked.forEach((amount, column) => {
      context.globalAlpha = 0.1 + (0.8 * amount) / wholes[column];
      if (amount)
        context.fillRect(left + column * COLUMN_WIDTH, top + room + 1, COLUMN_WIDTH, STRIP_HEIGHT);
    });
    context.restore();
  }
}
