// What changed since the baseline: a differential flame graph above the changes by function.

import { functionCell, moduleColumn } from "./cells.js";
import { element, meter } from "./dom.js";
import { FlameGraph } from "./flame_graph.js";
import { legendItem } from "./flame_panel.js";
import { formatChange, formatCount, formatDuration } from "./format.js";
import { Memo } from "./model.js";
import { marksOf, weigh } from "./selection.js";
import { Table } from "./table.js";

/** @typedef {import("./tree.js").Branch} Branch */

/** @implements {Panel} */
export class DiffPanel {
  /** @param {import("./model.js").Model} model */
  constructor(model) {
    this.model = model;
    this.diff = /** @type {Diff} */ (model.report.diff);
    this.format = this.diff.unit === "nanoseconds" ? formatDuration : formatCount;
    this.root = /** @type {Memo<Branch>} */ (new Memo());
    this.rows = /** @type {Memo<Change[]>} */ (new Memo());
    this.graph = new FlameGraph(model, {
      colour: ({ total, other }) =>
        model.palette.change((total - other) / Math.max(total, other, 1)),
      describe: (branch) => [model.nameOf(branch), this.describe(branch.other, branch.total)],
    });
    /** @type {Table<Change>} */
    this.table = new Table({
      label: "Changes by function",
      columns: this.columns(),
      onSelect: (row) => model.update({ function: row.function }),
      onOpen: (row) => model.showSource(row.function),
      onSort: (sort) => model.update({ sort }),
      decorate: (row, made) => made.classList.toggle("noise", row.noise),
    });
    this.table.emptyText = "No function changed.";
    this.legend = element("div", "legend");
    this.element = element(
      "div",
      "panel column diff",
      this.legend,
      this.diff.hasStacks ? this.graph.element : "",
      this.table.element,
    );
  }

  /** @param {number} before @param {number} after */
  describe(before, after) {
    const unit = this.format === formatCount ? ` ${this.diff.unit}` : "";
    const change = formatChange(Math.round(before), Math.round(after));
    return `${this.format(before)} → ${this.format(after)}${unit}: ${change}`;
  }

  /** @returns {import("./table.js").Column<Change>[]} */
  columns() {
    const { model, format } = this;
    const size = (/** @type {Change} */ row) => Math.abs(row.after - row.before);
    const largest = this.diff.changes.reduce((most, row) => Math.max(most, size(row)), 1);
    const change = (/** @type {Change} */ row) => {
      const [sign, kind] = row.after < row.before ? ["−", "less"] : ["+", "more"];
      return meter(sign + format(size(row)), size(row) / largest, kind);
    };
    /** @param {"before" | "after"} side */
    const amount = (side) => ({
      title: `Self ${side}`,
      width: "130px",
      numeric: true,
      sortKey: (/** @type {Change} */ row) => row[side],
      cell: (/** @type {Change} */ row) => format(row[side]),
    });
    const name = (/** @type {Change} */ { function: id, noise }) =>
      element(
        "span",
        "",
        functionCell(model, id),
        noise ? element("span", "tag", "within noise") : "",
      );
    return [
      { title: "Change", width: "150px", numeric: true, sortKey: size, cell: change },
      {
        title: "",
        width: "90px",
        numeric: true,
        cell: (row) => formatChange(row.before, row.after),
      },
      amount("before"),
      amount("after"),
      {
        title: "Function",
        width: "minmax(0, 3fr)",
        sortKey: (row) => model.report.functions[row.function].name,
        cell: name,
      },
      moduleColumn(model, (/** @type {Change} */ row) => row.function),
    ];
  }

  /** Both recordings whole, since a time or a thread of one means nothing in the other. */
  plant() {
    const { report, paths, state } = this.model;
    const focused = state.focus && paths.under(marksOf(report.functions.length, [state.focus]));
    const profiles = [report.profile, report.baseline ?? report.profile];
    const [after, before] = profiles.map(({ samples }, which) => {
      const amounts = samples.count.map((count) => count * this.diff.scales[which]);
      const weights = weigh(paths, paths.nodeOfStack[which], samples.stack, amounts);
      return focused ? weights.masked(focused) : weights;
    });
    return this.model.tree(after, before);
  }

  render() {
    const { state, palette, matches } = this.model;
    const { name, before, after, noise, changes, hasStacks } = this.diff;
    const key = ["less", "same", "more"].map((label, i) =>
      legendItem(palette.change(0.7 * (i - 1)), label),
    );
    this.legend.replaceChildren(
      element(
        "b",
        "",
        this.describe(before, after),
        noise ? element("span", "tag", "within noise") : "",
      ),
      ...(hasStacks ? key : []),
      element("span", "hint", `All of this recording against all of ${name}`),
    );
    this.graph.show(this.root.get([state.invert, state.focus], () => this.plant()));
    const rows = this.rows.get([state.sort, matches], () =>
      this.table.sorted(
        changes.filter((row) => !matches || matches[row.function]),
        state.sort,
        "Change",
      ),
    );
    this.table.setRows(
      rows,
      rows.findIndex((row) => row.function === state.function),
    );
  }

  focus() {
    (this.diff.hasStacks ? this.graph.scroller : this.table.element).focus();
  }
}
