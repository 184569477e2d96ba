// Blocked time by what was waited for, each cause opening into the stacks that waited.

import { element } from "./dom.js";
import { Memo } from "./model.js";
import { explainNoSamples } from "./narrowing.js";
import { BLOCKED } from "./selection.js";
import { Branch, CallerTree, trunkOf } from "./tree.js";
import { TreeTable } from "./tree_table.js";

/** @implements {Panel} */
export class WaitsPanel {
  /** @param {import("./model.js").Model} model */
  constructor(model) {
    this.model = model;
    this.shown = new Memo();
    this.tree = new TreeTable(model, {
      label: "Waits",
      compact: true,
      onOpen: (id) => model.showSource(id),
    });
    const isBlocked = (/** @type {number} */ row) =>
      model.report.profile.samples.state[row] === BLOCKED;
    this.tree.table.whyEmpty = () =>
      explainNoSamples(model, "waits", "No thread was blocked.", isBlocked);
    this.element = element("div", "panel", this.tree.element);
  }

  render() {
    const { selection, matches } = this.model;
    this.shown.get([selection, matches], () => {
      const causes = this.causes();
      this.tree.show(
        causes,
        causes.slice(0, 4).flatMap((cause) => [cause, ...trunkOf(cause, 0.9).slice(0, 5)]),
      );
    });
    this.tree.render();
  }

  selectedFunction() {
    return this.tree.selectedFunction();
  }

  causes() {
    const {
      report,
      paths,
      selection: { counts },
      matchingPaths: found,
    } = this.model;
    const { samples } = report.profile;
    const tree = new CallerTree(report, paths, counts);
    const causes = report.causes.map((label) =>
      Object.assign(new Branch(tree, null, 0), { label: label || "cause not known" }),
    );
    for (let row = 0; row < counts.length; row++) {
      const node = paths.nodeOfStack[0][samples.stack[row]];
      if (counts[row] && samples.state[row] === BLOCKED && (!found || found[node])) {
        tree.add(causes[samples.cause[row]], this.outsideKernel(node), row);
      }
    }
    return causes.filter(({ total }) => total).sort((a, b) => b.total - a.total);
  }

  /**
   * The cause already says what the kernel did, so a wait starts at the code that asked for it.
   * @param {number} leaf
   */
  outsideKernel(leaf) {
    const {
      report: { functions, modules },
      paths,
    } = this.model;
    let node = leaf;
    while (node && modules[functions[paths.function[node]].module].kernel)
      node = paths.parent[node];
    return node || leaf;
  }

  focus() {
    this.tree.element.focus();
  }
}
