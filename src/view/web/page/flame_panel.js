// The flame graph of the selection. Colour tells modules apart, or in a wall-clock recording
// working from waiting.

import { element, swatch } from "./dom.js";
import { FlameGraph } from "./flame_graph.js";
import { baseName, formatAmount, formatPercent } from "./format.js";
import { Memo } from "./model.js";
import { explainNoSamples } from "./narrowing.js";
import { OTHER_HUE } from "./palette.js";
import { BLOCKED } from "./selection.js";

/** @typedef {import("./tree.js").Branch} Branch */

/** @param {string} colour @param {string} label */
export function legendItem(colour, label) {
  return element("span", "", swatch(colour), label);
}

/** @implements {Panel} */
export class FlamePanel {
  /** @param {import("./model.js").Model} model */
  constructor(model) {
    this.model = model;
    this.byState = model.report.profile.samples.state.includes(BLOCKED);
    this.root = /** @type {Memo<Branch>} */ (new Memo());
    this.graph = new FlameGraph(model, {
      colour: (branch) => this.colour(branch),
      describe: (branch) => this.describe(branch),
      whyEmpty: () => explainNoSamples(model, model.report.unit),
    });
    this.legend = element("div", "legend");
    this.element = element("div", "panel column", this.legend, this.graph.element);
  }

  /** @param {Branch} branch */
  colour({ function: id, other, total }) {
    const { palette, report } = this.model;
    const plain = !this.byState || report.functions[id].marker || !total;
    return plain ? this.model.colourOf(id) : palette.activity(other / total);
  }

  /** @param {Branch} branch */
  describe(branch) {
    const { report, selection } = this.model;
    const { file, line } = report.functions[branch.function];
    const amount = (/** @type {number} */ count) =>
      `${formatPercent(count, selection.total)} · ${formatAmount(report, count)}`;
    const place = [
      this.model.moduleOf(branch.function),
      file ? baseName(report.files[file].path) + (line ? `:${line}` : "") : "",
      branch.function && branch.inlined ? "inlined" : "",
    ];
    return [
      this.model.nameOf(branch),
      `Total ${amount(branch.total)}`,
      branch.self ? `Self ${amount(branch.self)}` : "",
      this.byState ? `Blocked ${formatPercent(branch.other, branch.total)} of that time` : "",
      place.filter(Boolean).join(" · "),
    ].filter(Boolean);
  }

  legendItems() {
    const { palette, moduleRanking, hues, report } = this.model;
    if (this.byState) {
      return [
        legendItem(palette.activity(0), "running or runnable"),
        legendItem(palette.activity(1), "blocked"),
      ];
    }
    const named = moduleRanking.filter((id) => hues[id] !== OTHER_HUE && report.modules[id].name);
    const items = named
      .filter((id, place) => named.findIndex((n) => hues[n] === hues[id]) === place)
      .map((id) =>
        legendItem(
          palette.box(hues[id]),
          report.modules[id].kernel ? "kernel" : report.modules[id].name,
        ),
      );
    const others = moduleRanking.some((id) => hues[id] === OTHER_HUE);
    return others ? [...items, legendItem(palette.box(OTHER_HUE), "others")] : items;
  }

  render() {
    const { selection, state } = this.model;
    const hint = "Click zooms, a double click opens the source";
    this.legend.replaceChildren(...this.legendItems(), element("span", "hint", hint));
    this.graph.show(
      this.root.get([selection, state.invert], () =>
        this.model.tree(selection.weights, this.byState ? selection.blocked() : undefined),
      ),
      selection.weights,
    );
  }

  selectedFunction() {
    return this.graph.selected?.function ?? 0;
  }

  focus() {
    this.graph.scroller.focus();
  }
}
