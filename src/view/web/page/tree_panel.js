// The call tree. A search keeps only the stacks that hold a match, and opens the way to one.

import { element } from "./dom.js";
import { Memo } from "./model.js";
import { TreeTable, heavyBranches } from "./tree_table.js";

/** @typedef {import("./tree.js").Branch} Branch */

/** @implements {Panel} */
export class TreePanel {
  /** @param {import("./model.js").Model} model */
  constructor(model) {
    this.model = model;
    this.shown = new Memo();
    this.tree = new TreeTable(model, {
      label: "Call tree",
      onSelect: (id) => model.update({ function: id }),
      onOpen: (id) => model.showSource(id),
    });
    this.tree.table.emptyText = "No stacks match.";
    this.element = element("div", "panel", this.tree.element);
  }

  render() {
    const { selection, matches, state } = this.model;
    this.shown.get([selection, matches, state.invert], () => this.plant());
    this.tree.table.draw();
  }

  plant() {
    const { selection, matches, matchingPaths, state } = this.model;
    const weights = matchingPaths ? selection.weights.masked(matchingPaths) : selection.weights;
    const root = this.model.tree(weights);
    const tops = root.function && root.total ? [root] : root.children;
    if (!matches) {
      this.tree.show(tops, state.invert ? [] : heavyBranches(tops, root.total / 5));
      return;
    }
    const way = [];
    let branch = tops[0];
    for (; branch && !matches[branch.function]; branch = branch.children[0]) way.push(branch);
    this.tree.show(tops, way, branch);
  }

  focus() {
    this.tree.element.focus();
  }
}
