// A call tree as a table whose rows open and close. Which are open, and which is selected, is in
// the view state.

import { amountColumns, functionCell, moduleColumn } from "./cells.js";
import { element } from "./dom.js";
import { Table } from "./table.js";

/** @typedef {import("./tree.js").Branch} Branch */

const INDENT = 12;
/** Deep trees slide left so that the selected row is indented by no more than this share. */
const INDENT_SHARE = 0.2;

/** @param {number} hash @param {number} number */
function mix(hash, number) {
  return (Math.imul(hash ^ (hash >>> 15), 0x9e3779b1) + number + 1) >>> 0;
}

/** @param {string} text */
function hashText(text) {
  return [...text].reduce((hash, letter) => mix(hash, letter.charCodeAt(0)), 0);
}

/**
 * Tells a row from its siblings.
 * @param {Branch} row
 */
function idOf(row) {
  return row.label ? hashText(row.label) : row.function;
}

export class TreeTable {
  /**
   * By default a selected row makes its function the page's selected one. `locate` gives the row
   * that the state selects, and `onSelect` gets the ids from a top down to a row.
   * @param {import("./model.js").Model} model
   * @param {{label: string, compact?: boolean, onOpen: (id: number) => void,
   *          more?: import("./table.js").Column<Branch>[], isFaint?: (row: Branch) => boolean,
   *          locate?: () => Branch | undefined,
   *          onSelect?: (row: Branch, path: number[]) => Partial<ViewState>}} options
   */
  constructor(model, { label, compact, more = [], isFaint, onOpen, locate, onSelect }) {
    this.model = model;
    this.locate = locate ?? (() => this.follow(model.state.path) ?? this.tops[0]);
    this.selecting = onSelect ?? ((row, path) => ({ function: row.function, path }));
    this.tops = /** @type {Branch[]} */ ([]);
    this.openByDefault = /** @type {Set<Branch>} */ (new Set());
    /** Stands for a row in the state, whichever tree it is in. */
    this.keys = /** @type {Map<Branch, number>} */ (new Map());
    this.seed = 0;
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
      columns: compact ? [...total, name, ...more] : [...total, ...self, name, module],
      onSelect: (row) => this.change(row),
      onOpen: (row) => onOpen(row.function),
      onKey: (row, key) => this.onKey(row, key),
      decorate: (row, made) => {
        made.classList.toggle("faint", Boolean(isFaint?.(row)));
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
    const steps = Math.floor((INDENT_SHARE * this.table.width) / INDENT);
    const origin = Math.max(this.tops[0].depth, selected.depth - steps);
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

  /**
   * Takes another tree, which render() then draws.
   * @param {Branch[]} tops @param {Branch[]} openByDefault
   * @param {string} name tells this tree from others that the table can show
   */
  show(tops, openByDefault = [], name = "") {
    this.tops = tops;
    this.openByDefault = new Set(openByDefault);
    this.keys.clear();
    this.seed = hashText(this.table.options.label + name);
  }

  /**
   * From a top down to a row.
   * @param {Branch} row
   */
  wayTo(row) {
    const way = [row];
    for (; row.parent && row.depth > this.tops[0].depth; row = row.parent) way.push(row.parent);
    return way.reverse();
  }

  /** @param {number[]} path @returns {Branch | undefined} */
  follow(path) {
    let row;
    for (const id of path) {
      /** @type {Branch[]} */
      const rows = row?.children ?? this.tops;
      row = rows.find((each) => idOf(each) === id);
      if (!row) break;
    }
    return row;
  }

  /**
   * A row's parent is asked about before the row.
   * @param {Branch} row
   */
  keyOf(row) {
    const key = mix((row.parent && this.keys.get(row.parent)) ?? this.seed, idOf(row));
    this.keys.set(row, key);
    return key;
  }

  render() {
    const [opened, closed] = [new Set(this.model.state.opened), new Set(this.model.state.closed)];
    const selected = this.tops.length ? this.locate() : undefined;
    const ancestors = new Set(selected && this.wayTo(selected).slice(0, -1));
    const rows = [];
    const pending = [...this.tops].reverse();
    this.open.clear();
    for (let row; (row = pending.pop());) {
      rows.push(row);
      const key = this.keyOf(row);
      const isOpen = opened.has(key) || (this.openByDefault.has(row) && !closed.has(key));
      if (!isOpen && !ancestors.has(row)) continue;
      this.open.add(row);
      for (let i = row.children.length - 1; i >= 0; i--) pending.push(row.children[i]);
    }
    this.table.setRows(rows, selected ? rows.indexOf(selected) : -1);
  }

  selectedFunction() {
    return this.table.rows[this.table.selected]?.function ?? 0;
  }

  /**
   * Selects a row, and opens or closes some. Those that are open only to show the selected row
   * stay open when the selection moves on.
   * @param {Branch} selected @param {Branch[]} opening @param {Branch[]} closing
   */
  change(selected, opening = [], closing = []) {
    const [opened, closed] = [new Set(this.model.state.opened), new Set(this.model.state.closed)];
    for (const row of [...this.open, ...opening, ...closing]) {
      const [key, isOpen] = [this.keyOf(row), !closing.includes(row)];
      opened.delete(key);
      closed.delete(key);
      if (isOpen !== this.openByDefault.has(row)) (isOpen ? opened : closed).add(key);
    }
    const selection = this.selecting(selected, this.wayTo(selected).map(idOf));
    this.model.update({ ...selection, opened: [...opened], closed: [...closed] });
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
      if (isOpen) this.change(row, [], [row]);
      else if (row.children.length) this.change(row, [row]);
    } else if (key === "*") {
      this.change(row, heavyBranches([row], row.total / 100));
    } else {
      return false;
    }
    return true;
  }
}

/**
 * Those with callees, of at least some weight; each after its parent.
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
