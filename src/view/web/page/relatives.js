// The callers or the callees of one function: a tree where there are stacks, and for a trace of
// counts alone a list of how often each call was made.

import { countWidth, functionCell } from "./cells.js";
import { pane } from "./dom.js";
import { formatCount } from "./format.js";
import { Memo } from "./model.js";
import { Table } from "./table.js";
import { relativesOf, trunkOf } from "./tree.js";
import { TreeTable } from "./tree_table.js";

/** @typedef {{function: number, count: number}} Calls */

export class Relatives {
  /** @param {import("./model.js").Model} model @param {"Callers" | "Callees"} label */
  constructor(model, label) {
    this.model = model;
    this.label = label;
    this.upward = label === "Callers";
    /** The function whose relatives they are. */
    this.id = 0;
    this.shown = new Memo();
    this.view = model.report.calls ? this.makeList(model.report.calls) : this.makeTree();
    this.table = this.view.table;
    this.table.whyEmpty = () => (this.id ? "None were seen." : "No function is selected.");
    model.trackPane(this.table.element, label);
    this.element = pane(label, this.table.element);
  }

  get isActive() {
    return this.model.state.pane === this.label;
  }

  /** @param {number[]} relative @returns {Partial<ViewState>} */
  selecting(relative) {
    return { pane: this.label, function: this.id, relative };
  }

  /** @param {number} id */
  open(id) {
    this.model.navigate({ function: id, search: "", pane: "" });
  }

  /** @param {NonNullable<Report["calls"]>} calls */
  makeList(calls) {
    const { model } = this;
    const [own, other] = this.upward ? [1, 0] : [0, 1];
    /** @type {Table<Calls>} */
    const table = new Table({
      label: this.label,
      columns: [
        {
          title: "Calls",
          width: countWidth(model),
          numeric: true,
          cell: (row) => formatCount(row.count),
        },
        {
          title: "Function",
          width: "minmax(0, 1fr)",
          cell: (row) => functionCell(model, row.function),
        },
      ],
      onSelect: (row) => model.update(this.selecting([row.function])),
      onOpen: (row) => this.open(row.function),
    });
    const render = () => {
      /** @type {Calls[]} */
      const rows = this.shown.get([this.id], () =>
        calls
          .filter((call) => call[own] === this.id)
          .map((call) => ({ function: call[other], count: call[2] }))
          .sort((a, b) => b.count - a.count),
      );
      const selected = rows.findIndex((row) => row.function === model.state.relative[0]);
      table.setRows(rows, this.isActive ? Math.max(0, selected) : -1);
    };
    return { table, render };
  }

  makeTree() {
    const { model } = this;
    /** @type {TreeTable} */
    const tree = new TreeTable(model, {
      label: this.label,
      compact: true,
      locate: () =>
        this.isActive ? (tree.follow(model.state.relative) ?? tree.tops[0]) : undefined,
      onSelect: (_row, path) => this.selecting(path),
      onOpen: (id) => this.open(id),
    });
    const render = () => {
      const { report, selection } = model;
      this.shown.get([this.id, selection], () => {
        const root = relativesOf(report, this.id, selection.weights, this.upward);
        tree.show(root.children, trunkOf(root, 0.9, 8), String(this.id));
      });
      tree.render();
    };
    return { table: tree.table, render };
  }

  /** @param {number} id */
  render(id) {
    this.id = id;
    this.view.render();
  }

  selectedFunction() {
    return this.table.rows[this.table.selected]?.function ?? 0;
  }
}
