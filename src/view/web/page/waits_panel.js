// Blocked time by what was waited for, each cause opening into the stacks that waited.

import { element } from "./dom.js";
import { Memo } from "./model.js";
import { explainNoSamples } from "./narrowing.js";
import { BLOCKED } from "./selection.js";
import { Branch, CallerTree, trunkOf } from "./tree.js";
import { TreeTable } from "./tree_table.js";
import { WaitDetails, waitedColumns } from "./wait_details.js";

/**
 * @typedef {import("./wait_details.js").Site} Site
 * @typedef {import("./wait_details.js").Waited & {sites: Map<number, Site>, rank: number}} Cause
 */

/** @implements {Panel} */
export class WaitsPanel {
  /** @param {import("./model.js").Model} model */
  constructor(model) {
    this.model = model;
    this.shown = new Memo();
    this.causes = /** @type {Map<Branch, Cause>} */ (new Map());
    /** In the order of `waits`: what others wait for comes first, and idle threads last. */
    this.blamed = model.report.blame?.causes ?? [];
    this.details = new WaitDetails(model);
    this.tree = new TreeTable(model, {
      label: "Waits",
      compact: true,
      more: waitedColumns(model.report, (/** @type {Branch} */ row) => this.causes.get(row)),
      isFaint: (row) => Boolean(this.blameOf(row)?.idle),
      onOpen: (id) => this.open(id),
    });
    model.trackPane(this.tree.element, "");
    const isBlocked = (/** @type {number} */ row) =>
      model.report.profile.samples.state[row] === BLOCKED;
    this.tree.table.whyEmpty = () =>
      explainNoSamples(model, "waits", "No thread was blocked.", isBlocked);
    this.element = element("div", "panel split functions", this.tree.element, this.details.element);
  }

  /** @param {Branch} [row] */
  blameOf(row) {
    return this.blamed[(row && this.causes.get(row.root)?.rank) ?? -1];
  }

  /**
   * At the line that waited for the selected cause, rather than for another.
   * @param {number} id a function, or 0 for the cause itself
   */
  open(id) {
    const { frames } = this.model.report.profile;
    const site = this.details.table.rows.find(({ frame }) => !id || frames.function[frame] === id);
    if (site) this.details.open(site);
    else this.model.showSource(id);
  }

  render() {
    const { selection, matches } = this.model;
    this.shown.get([selection, matches], () => {
      this.causes = this.sumCauses();
      const ranked = [...this.causes].sort(([, a], [, b]) => a.rank - b.rank).map(([top]) => top);
      const busy = ranked.filter((top) => !this.blameOf(top)?.idle).slice(0, 4);
      this.tree.show(
        ranked,
        busy.flatMap((top) => [top, ...trunkOf(top, 0.9).slice(0, 5)]),
      );
    });
    this.tree.render();
    const row = this.tree.table.rows[this.tree.table.selected];
    const sites = [...(this.causes.get(row?.root)?.sites.values() ?? [])];
    this.details.render(
      sites.sort((a, b) => b.count - a.count),
      this.blameOf(row),
    );
  }

  sumCauses() {
    const { report, paths, selection, matchingPaths: found } = this.model;
    const { samples, frames } = report.profile;
    const { counts } = selection;
    const tree = new CallerTree(report, paths, counts);
    const ranks = new Map(this.blamed.map(({ cause }, rank) => [cause ?? "", rank]));
    const all = report.causes.map((label) => {
      const top = Object.assign(new Branch(tree, null, 0), { label: label || "cause not known" });
      const rank = ranks.get(label) ?? this.blamed.length;
      const cause = { count: 0, threads: new Set(), sites: new Map(), rank };
      return /** @type {[Branch, Cause]} */ ([top, cause]);
    });
    for (let row = 0; row < counts.length; row++) {
      const node = paths.nodeOfStack[0][samples.stack[row]];
      if (!counts[row] || samples.state[row] !== BLOCKED || (found && !found[node])) continue;
      const [top, cause] = all[samples.cause[row]];
      const frame = samples.site[row];
      tree.add(top, this.innermost(node, frames.function[frame]), row);
      const site = cause.sites.get(frame) ?? { frame, count: 0, threads: new Set() };
      if (frame) cause.sites.set(frame, site);
      for (const waited of [cause, site]) {
        waited.count += counts[row];
        waited.threads.add(samples.thread[row]);
      }
    }
    return new Map(all.filter(([top]) => top.total));
  }

  /**
   * The cause already says what the kernel and the libraries did, so a wait starts at the function
   * that asked for it.
   * @param {number} leaf @param {number} id
   */
  innermost(leaf, id) {
    const { paths } = this.model;
    let node = leaf;
    while (node && paths.function[node] !== id) node = paths.parent[node];
    return node || leaf;
  }

  /** The part that keys and actions go to. */
  get active() {
    return this.model.state.pane === "sites" ? this.details : this.tree;
  }

  selectedFunction() {
    return this.active.selectedFunction() || this.details.selectedFunction();
  }

  focus() {
    this.active.table.element.focus();
  }
}
