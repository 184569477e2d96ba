// A call tree as a table whose rows open and close.

import { amountColumns, functionCell, moduleColumn } from "./cells.js";
import { element } from "./dom.js";
import { Table } from "./table.js";

/** @typedef {import("./tree.js").Branch} Branch */

const INDENT = 12;
/** Deep trees slide left so that the selected row is indented by no more than this many steps. */
const STEPS_SHOWN = 24;

export class TreeTable {
  /**
   * @param {import("./model.js").Model} model
   * @param {{label: string, compact?: boolean, onSelect?: (id: number) => void,
   *          onOpen: (id: number) => void}} options
   */
  constructor(model, { label, compact, onSelect, onOpen }) {
    this.model = model;
    this.tops = /** @type {Branch[]} */ ([]);
    this.open = /** @type {Set<Branch>} */ (new Set());
    const total = amountColumns(model, "Total", (/** @type {Branch} */ row) => row.total);
    const self = amountColumns(model, "Self", (/** @type {Branch} */ row) => row.self);
    const name = {
      title: "Function",
      width: "minmax(0, 1fr)",
      cell: (/** @type {Branch} */ row) => this.nameCell(row),
    };
    const module = moduleColumn(model, (/** @type {Branch} */ row) => row.function);
    /** @type {Table<Branch>} */
    this.table = new Table({
      label,
      columns: compact ? [...total, name] : [...total, ...self, name, module],
      onSelect: (row) => onSelect?.(row.function),
      onOpen: (row) => onOpen(row.function),
      onKey: (row, key) => this.onKey(row, key),
      decorate: (row, made) => {
        made.setAttribute("aria-level", String(row.depth - this.tops[0].depth + 1));
        if (row.children.length) made.setAttribute("aria-expanded", String(this.open.has(row)));
      },
    });
    this.element = this.table.element;
    this.element.setAttribute("role", "treegrid");
  }

  /** @param {Branch} row */
  nameCell(row) {
    const selected = this.table.rows[this.table.selected] ?? this.tops[0];
    const origin = Math.max(this.tops[0].depth, selected.depth - STEPS_SHOWN);
    const twisty = element(
      "span",
      "twisty",
      !row.children.length ? "" : this.open.has(row) ? "▾" : "▸",
    );
    twisty.style.marginLeft = `${Math.max(0, row.depth - origin) * INDENT}px`;
    const name = row.function ? functionCell(this.model, row.function) : this.model.nameOf(row);
    const inlined = row.function && row.inlined ? element("span", "tag", "inlined") : "";
    return element("span", "", twisty, name, inlined);
  }

  /** @param {Branch[]} tops @param {Branch[]} opened @param {Branch} [selected] */
  show(tops, opened = [], selected = tops[0]) {
    this.tops = tops;
    this.open = new Set(opened);
    this.refresh(selected);
    this.table.reveal(this.table.selected, true);
  }

  /** @param {Branch} selected */
  refresh(selected) {
    const rows = [];
    const pending = [...this.tops].reverse();
    for (let row; (row = pending.pop());) {
      rows.push(row);
      if (!this.open.has(row)) continue;
      for (let i = row.children.length - 1; i >= 0; i--) pending.push(row.children[i]);
    }
    this.table.setRows(rows, rows.indexOf(selected));
  }

  /** @param {Branch} row @param {string} key */
  onKey(row, key) {
    const isOpen = this.open.has(row);
    if (key === "ArrowRight" && isOpen) {
      this.table.choose(this.table.selected + 1);
    } else if (key === "ArrowLeft" && !isOpen) {
      const parent = this.table.rows.indexOf(/** @type {Branch} */ (row.parent));
      if (parent >= 0) this.table.choose(parent);
    } else if (["ArrowLeft", "ArrowRight", " "].includes(key)) {
      if (isOpen) this.open.delete(row);
      else if (row.children.length) this.open.add(row);
      this.refresh(row);
    } else if (key === "*") {
      for (const branch of heavyBranches([row], row.total / 100)) this.open.add(branch);
      this.refresh(row);
    } else {
      return false;
    }
    return true;
  }
}

/**
 * Those with callees, of at least some weight.
 * @param {Branch[]} tops @param {number} least
 */
export function heavyBranches(tops, least) {
  const found = [];
  const pending = [...tops];
  for (let branch; (branch = pending.pop());) {
    if (branch.total < least || !branch.children.length) continue;
    found.push(branch);
    for (const child of branch.children) pending.push(child);
  }
  return found;
}
