// Every function in a sortable table, beside the callers and callees of the selected one.

import { amountColumns, countWidth, functionCell, moduleColumn } from "./cells.js";
import { element } from "./dom.js";
import { formatCount } from "./format.js";
import { Memo } from "./model.js";
import { explainNoSamples } from "./narrowing.js";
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
      width: countWidth(model),
      spare: 1,
      numeric: true,
      sortKey: calls,
      cell: (id) => (calls(id) ? formatCount(calls(id)) : ""),
    });
  }
  columns.push(
    {
      title: "Function",
      width: "minmax(0, 1fr)",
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
    this.shown = { order: new Memo(), rows: new Memo() };
    /** @type {Table<number>} */
    this.table = new Table({
      label: "Functions",
      columns: columnsFor(model),
      onSelect: (id) => model.update({ function: id }),
      onOpen: (id) => model.showSource(id),
      onSort: (sort) => model.update({ sort }),
    });
    this.table.whyEmpty = () => explainNoSamples(model, "functions");
    model.trackPane(this.table.element, "");
    this.relatives = [new Relatives(model, "Callers"), new Relatives(model, "Callees")];
    const side = element("div", "side", ...this.relatives.map((relatives) => relatives.element));
    this.element = element("div", "panel split functions", this.table.element, side);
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
    /** @type {number[]} */
    const rows = this.shown.rows.get([all, matches], () => all.filter((id) => matches?.[id] ?? 1));
    this.table.setRows(rows, Math.max(0, rows.indexOf(state.function)));
    for (const relatives of this.relatives) relatives.render(rows[this.table.selected] ?? 0);
  }

  /** The table that keys and actions go to. */
  get active() {
    return this.relatives.find(({ isActive }) => isActive);
  }

  selectedFunction() {
    return this.active?.selectedFunction() || (this.table.rows[this.table.selected] ?? 0);
  }

  focus() {
    (this.active ?? this).table.element.focus();
  }
}
