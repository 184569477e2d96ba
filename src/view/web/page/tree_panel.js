// The call tree. A search keeps only the stacks that hold a match, and opens the way to one.

import { element } from "./dom.js";
import { Memo } from "./model.js";
import { explainNoSamples } from "./narrowing.js";
import { TreeTable, heavyBranches } from "./tree_table.js";

/** @typedef {import("./tree.js").Branch} Branch */

/** @implements {Panel} */
export class TreePanel {
  /** @param {import("./model.js").Model} model */
  constructor(model) {
    this.model = model;
    this.shown = new Memo();
    this.weights = model.selection.weights;
    this.tree = new TreeTable(model, {
      label: "Call tree",
      locate: () => this.selected(),
      onSelect: (row) => ({ function: row.function, path: row.parent ? row.path() : [0] }),
      onOpen: (id) => model.showSource(id),
    });
    this.tree.table.whyEmpty = () => explainNoSamples(model, "stacks");
    this.element = element("div", "panel", this.tree.element);
  }

  plant() {
    const { selection, matchingPaths, state } = this.model;
    this.weights = matchingPaths ? selection.weights.masked(matchingPaths) : selection.weights;
    const root = this.model.tree(this.weights);
    const tops = root.function && root.total ? [root] : root.children;
    const open = state.invert || matchingPaths ? [] : heavyBranches(tops, root.total / 5);
    this.tree.show(tops, open, state.invert ? "inverted" : "");
  }

  /** @returns {Branch} */
  selected() {
    const [first] = this.tree.tops;
    const branch = this.model.selectedBranch(first.root, this.weights);
    return branch.function ? branch : first;
  }

  render() {
    const { selection, matches, state } = this.model;
    this.shown.get([selection, matches, state.invert], () => this.plant());
    this.tree.render();
  }

  selectedFunction() {
    return this.tree.selectedFunction();
  }

  focus() {
    this.tree.element.focus();
  }
}
