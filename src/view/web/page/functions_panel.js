// Every function in a sortable table, beside the callers and callees of the selected one.

import { amountColumns, countWidth, functionCell, moduleColumn } from "./cells.js";
import { element } from "./dom.js";
import { formatCount } from "./format.js";
import { Memo } from "./model.js";
import { Relatives } from "./relatives.js";
import { Table } from "./table.js";

/** @typedef {import("./model.js").Model} Model */

/**
 * The rows are functions' ids.
 * @param {Model} model
 */
function columnsFor(model) {
  /** @param {string} title @param {"self" | "total"} kind */
  const amounts = (title, kind) => {
    const amount = (/** @type {number} */ id) => model.selection.byFunction()[kind][id];
    const [share, count] = amountColumns(model, title, amount);
    return [{ ...share, sortKey: amount }, count];
  };
  const calls = (/** @type {number} */ id) => model.selection.byFunction().calls[id];
  /** @type {import("./table.js").Column<number>[]} */
  const columns = amounts("Self", "self");
  if (model.report.hasStacks) columns.push(...amounts("Total", "total"));
  if (model.report.hasCalls) {
    columns.push({
      title: "Calls",
      width: "96px",
      numeric: true,
      sortKey: calls,
      cell: (id) => (calls(id) ? formatCount(calls(id)) : ""),
    });
  }
  columns.push(
    {
      title: "Function",
      width: `minmax(${countWidth(model)}, 3fr)`,
      sortKey: (id) => model.report.functions[id].name,
      cell: (id) => functionCell(model, id),
    },
    {
      ...moduleColumn(model, (/** @type {number} */ id) => id),
      sortKey: (id) => model.moduleOf(id),
    },
  );
  return columns;
}

/** @implements {Panel} */
export class FunctionsPanel {
  /** @param {Model} model */
  constructor(model) {
    this.model = model;
    this.shown = { order: new Memo(), rows: new Memo(), relatives: new Memo() };
    /** @type {Table<number>} */
    this.table = new Table({
      label: "Functions",
      columns: columnsFor(model),
      onSelect: (id) => model.update({ function: id }),
      onOpen: (id) => model.showSource(id),
      onSort: (sort) => model.update({ sort }),
    });
    this.table.emptyText = "No functions match.";
    this.relatives = [new Relatives(model, "Callers"), new Relatives(model, "Callees")];
    const side = element("div", "side", ...this.relatives.map((relatives) => relatives.element));
    this.element = element("div", "panel split", this.table.element, side);
  }

  render() {
    const { selection, matches, state, report } = this.model;
    /** @type {number[]} */
    const all = this.shown.order.get([selection, state.sort], () => {
      const { total } = selection.byFunction();
      const ids = [...report.functions.keys()].filter((id) => total[id]);
      return this.table.sorted(
        ids.sort((a, b) => total[b] - total[a]),
        state.sort,
        "Self",
      );
    });
    this.shown.rows.get([all, matches, state.function], () => {
      const rows = matches ? all.filter((id) => matches[id]) : all;
      this.table.setRows(rows, Math.max(0, rows.indexOf(state.function)));
      this.table.reveal(this.table.selected);
    });
    const id = this.selectedFunction();
    this.shown.relatives.get([selection, id], () =>
      this.relatives.forEach((each) => each.show(id)),
    );
    for (const { table } of [this, ...this.relatives]) table.draw();
  }

  selectedFunction() {
    return this.table.rows[this.table.selected] ?? 0;
  }

  focus() {
    this.table.element.focus();
  }
}
