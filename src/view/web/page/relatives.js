// The callers or the callees of one function: a tree where there are stacks, and for a trace of
// counts alone a list of how often each call was made.

import { countWidth, functionCell } from "./cells.js";
import { pane } from "./dom.js";
import { formatCount } from "./format.js";
import { Table } from "./table.js";
import { calleesOf, callersOf, trunkOf } from "./tree.js";
import { TreeTable } from "./tree_table.js";

export class Relatives {
  /** @param {import("./model.js").Model} model @param {"Callers" | "Callees"} label */
  constructor(model, label) {
    const onOpen = (/** @type {number} */ id) => model.navigate({ function: id, search: "" });
    const { report } = model;
    const upward = label === "Callers";
    if (report.calls) {
      const { calls } = report;
      const [own, other] = upward ? [1, 0] : [0, 1];
      /** @type {Table<number[]>} */
      const table = new Table({
        label,
        columns: [
          {
            title: "Calls",
            width: countWidth(model),
            numeric: true,
            cell: (call) => formatCount(call[2]),
          },
          {
            title: "Function",
            width: "minmax(0, 1fr)",
            cell: (call) => functionCell(model, call[other]),
          },
        ],
        onOpen: (call) => onOpen(call[other]),
      });
      this.table = table;
      this.show = (/** @type {number} */ id) =>
        table.setRows(
          calls.filter((call) => call[own] === id).sort((a, b) => b[2] - a[2]),
          0,
        );
    } else {
      const tree = new TreeTable(model, { label, compact: true, onOpen });
      const plant = upward ? callersOf : calleesOf;
      this.table = tree.table;
      this.show = (/** @type {number} */ id) => {
        const root = id ? plant(report, id, model.selection.weights) : undefined;
        tree.show(root?.children ?? [], root ? trunkOf(root, 0.9).slice(0, 8) : []);
      };
    }
    this.table.emptyText = "None were seen.";
    this.element = pane(label, this.table.element);
  }
}
