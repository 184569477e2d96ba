// What changed since the baseline: a differential flame graph above the changes by function.

import { functionCell, moduleColumn } from "./cells.js";
import { Changes, sizeOf } from "./changes.js";
import { element, meter } from "./dom.js";
import { FlameGraph } from "./flame_graph.js";
import { legendItem } from "./flame_panel.js";
import { formatChange, formatCount, formatDuration, formatPlural } from "./format.js";
import { Memo } from "./model.js";
import { explainEmpty } from "./narrowing.js";
import { Table } from "./table.js";

/** @typedef {import("./tree.js").Branch} Branch */
/** @typedef {import("./changes.js").Change} Change */

/** @implements {Panel} */
export class DiffPanel {
  /** @param {import("./model.js").Model} model */
  constructor(model) {
    this.model = model;
    this.diff = /** @type {Diff} */ (model.report.diff);
    this.format = this.diff.unit === "nanoseconds" ? formatDuration : formatCount;
    this.compared = /** @type {Memo<Changes>} */ (new Memo());
    this.root = /** @type {Memo<Branch>} */ (new Memo());
    this.rows = /** @type {Memo<Change[]>} */ (new Memo());
    this.graph = new FlameGraph(model, {
      colour: ({ total, other }) =>
        model.palette.change((total - other) / Math.max(total, other, 1)),
      describe: (branch) => [model.nameOf(branch), this.describe(branch.other, branch.total)],
      whyEmpty: () => this.whyNoSamples(),
    });
    /** @type {Table<Change>} */
    this.table = new Table({
      label: "Changes by function",
      columns: this.columns(),
      onSelect: (row) => model.update({ function: row.function, pane: "changes" }),
      onOpen: (row) => model.showSource(row.function),
      onSort: (sort) => model.update({ diffSort: sort }),
      decorate: (row, made) => made.classList.toggle("noise", row.noise),
    });
    this.table.whyEmpty = () => {
      const hasRows = (/** @type {ViewState} */ state) =>
        this.found(new Changes(model, state), state.search).length > 0;
      return explainEmpty(model, "changes", hasRows, "No function changed.");
    };
    model.trackPane(this.graph.scroller, "");
    if (this.diff.hasStacks) model.trackPane(this.table.element, "changes");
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
    const isTime = this.format === formatDuration;
    const amount = isTime ? formatDuration(after) : formatPlural(after, this.diff.unit);
    const change = formatChange(Math.round(before), Math.round(after));
    return `${this.format(before)} → ${amount}: ${change}`;
  }

  /** @returns {import("./table.js").Column<Change>[]} */
  columns() {
    const { model, format } = this;
    const change = (/** @type {Change} */ row) => {
      const [sign, kind] = row.after < row.before ? ["−", "less"] : ["+", "more"];
      return meter(sign + format(sizeOf(row)), sizeOf(row) / this.changes.largest, kind);
    };
    /** @param {"before" | "after"} side */
    const amount = (side) => ({
      title: `Self ${side}`,
      width: 120,
      spare: side === "before" ? 2 : 1,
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
      { title: "Change", width: 130, numeric: true, sortKey: sizeOf, cell: change },
      {
        title: "",
        width: 90,
        numeric: true,
        cell: (row) => formatChange(row.before, row.after),
      },
      amount("before"),
      amount("after"),
      {
        title: "Function",
        width: "minmax(0, 1fr)",
        sortKey: (row) => model.report.functions[row.function].name,
        cell: name,
      },
      moduleColumn(model, (/** @type {Change} */ row) => row.function),
    ];
  }

  get changes() {
    const { state } = this.model;
    const compare = () => new Changes(this.model, state);
    return this.compared.get([`${state.states}`, state.focus], compare);
  }

  /** @param {Changes} changes @param {string} search */
  found({ rows }, search) {
    return rows.filter((row) => !search || this.model.matches?.[row.function]);
  }

  whyNoSamples() {
    if (this.changes.whole.before) return "Only the baseline has such stacks.";
    const hasRows = (/** @type {ViewState} */ state) => {
      const { before, after } = new Changes(this.model, state).whole;
      return before + after > 0;
    };
    return explainEmpty(this.model, "stacks", hasRows, "Both recordings are empty.");
  }

  render() {
    const { state, palette, matches } = this.model;
    const { changes } = this;
    const { before, after, noise } = changes.whole;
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
      ...(this.diff.hasStacks ? key : []),
      element("span", "hint", `This recording against ${this.diff.name}`),
    );
    const plant = () => this.model.tree(changes.after, changes.before);
    this.graph.show(this.root.get([changes, state.invert], plant), changes.after);
    const rows = this.rows.get([changes, state.diffSort, matches], () =>
      this.table.sorted(this.found(changes, state.search), state.diffSort, "Change"),
    );
    const id = this.isInTable ? state.function : this.selectedFunction();
    const selected = rows.findIndex((row) => row.function === id);
    this.table.setRows(rows, this.isInTable ? Math.max(0, selected) : selected);
  }

  /** Whether keys and actions go to the table, rather than the graph. */
  get isInTable() {
    return this.model.state.pane === "changes" || !this.diff.hasStacks;
  }

  selectedFunction() {
    const row = this.isInTable ? this.table.rows[this.table.selected] : this.graph.selected;
    return row?.function ?? 0;
  }

  focus() {
    (this.isInTable ? this.table.element : this.graph.scroller).focus();
  }
}
