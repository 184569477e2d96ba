// A table of any length: only the rows in sight exist as elements.

import { element, keyName } from "./dom.js";

const ROW_HEIGHT = 22;

/**
 * @template Row
 * @typedef {object} Column
 * @property {string} title
 * @property {string} width a CSS grid track
 * @property {(row: Row) => import("./dom.js").Content} cell
 * @property {boolean} [numeric]
 * @property {(row: Row) => number | string} [sortKey]
 */

/**
 * @template Row
 * @typedef {object} TableOptions
 * @property {string} label
 * @property {Column<Row>[]} columns
 * @property {(row: Row) => void} [onSelect]
 * @property {(row: Row) => void} [onOpen] Enter, or a double click
 * @property {(row: Row, key: string) => boolean} [onKey] true if the key was used
 * @property {(order: string) => void} [onSort]
 * @property {(row: Row, made: HTMLElement) => void} [decorate]
 */

/** @type {Set<Table<any>>} */
const pending = new Set();

/** All are measured before any changes, since measuring after a change lays the page out again. */
function drawPending() {
  const tables = [...pending];
  const sights = tables.map((table) => table.rowsInSight());
  pending.clear();
  tables.forEach((table, place) => table.makeRows(sights[place]));
}

/** @template Row */
export class Table {
  /** @param {TableOptions<Row>} options */
  constructor(options) {
    this.options = options;
    this.rows = /** @type {Row[]} */ ([]);
    this.selected = -1;
    /** A column's title, after a minus if the order is the reverse of the usual. */
    this.order = "";
    this.emptyText = "Nothing here.";
    this.head = element("div", "row head");
    this.head.setAttribute("role", "row");
    this.body = element("div", "rows");
    this.element = element("div", "table", this.head, this.body);
    this.element.tabIndex = 0;
    this.element.setAttribute("role", "grid");
    this.element.setAttribute("aria-label", options.label);
    this.setColumns(options.columns);

    this.element.addEventListener("scroll", () => this.draw());
    this.element.addEventListener("keydown", (event) => this.onKey(event));
    this.body.addEventListener("mousedown", (event) => {
      const index = Math.floor(
        (event.clientY - this.body.getBoundingClientRect().top) / ROW_HEIGHT,
      );
      if (index >= this.rows.length || event.button) return;
      event.preventDefault();
      this.element.focus();
      const row = this.rows[index];
      const onTwisty = /** @type {HTMLElement} */ (event.target).classList.contains("twisty");
      this.choose(index);
      if (onTwisty) options.onKey?.(row, " ");
      else if (event.detail === 2) options.onOpen?.(row);
    });
    new ResizeObserver(() => this.draw()).observe(this.element);
  }

  /** @param {Column<Row>[]} columns */
  setColumns(columns) {
    this.options.columns = columns;
    this.element.style.setProperty("--columns", columns.map(({ width }) => width).join(" "));
    this.head.replaceChildren(
      ...columns.map(({ title, numeric, sortKey }) => {
        const cell = element("div", numeric ? "numeric" : "", title);
        cell.setAttribute("role", "columnheader");
        if (!sortKey) return cell;
        const control = element("button", "", title);
        control.addEventListener("click", () => {
          this.options.onSort?.(this.order === title ? `-${title}` : title);
        });
        cell.replaceChildren(control);
        return cell;
      }),
    );
  }

  /**
   * Sorts rows in place: numbers falling and text rising, unless reversed.
   * @param {Row[]} rows @param {string} order @param {string} fallback for an unknown order
   */
  sorted(rows, order, fallback) {
    const { columns } = this.options;
    const find = (/** @type {string} */ wanted) =>
      columns.findIndex(({ title, sortKey }) => sortKey && title === wanted.replace(/^-/, ""));
    this.order = find(order) < 0 ? fallback : order;
    const place = find(this.order);
    const { numeric, sortKey = () => 0 } = columns[place];
    const falling = Boolean(numeric) !== this.order.startsWith("-");
    [...this.head.children].forEach((cell, i) => {
      cell.setAttribute("aria-sort", i !== place ? "none" : falling ? "descending" : "ascending");
    });
    return rows.sort((a, b) => {
      const [first, second] = [sortKey(falling ? b : a), sortKey(falling ? a : b)];
      return Number(first > second) - Number(first < second);
    });
  }

  /** @param {Row[]} rows @param {number} selected its index, or -1 */
  setRows(rows, selected = -1) {
    this.rows = rows;
    this.selected = selected;
    this.element.setAttribute("aria-rowcount", String(rows.length));
    this.body.style.height = `${rows.length * ROW_HEIGHT}px`;
    this.body.style.paddingTop = "0";
    this.draw();
  }

  /**
   * Scrolls a row into sight.
   * @param {number} index @param {boolean} centre
   */
  reveal(index, centre = false) {
    const room = this.element.clientHeight - this.head.offsetHeight - ROW_HEIGHT;
    const top = index * ROW_HEIGHT;
    this.element.scrollTop = centre
      ? top - room / 2
      : Math.min(top, Math.max(this.element.scrollTop, top - room));
    this.draw();
  }

  /**
   * Selects a row as the user does.
   * @param {number} index
   */
  choose(index) {
    if (!this.rows.length) return;
    this.selected = Math.max(0, Math.min(this.rows.length - 1, index));
    this.reveal(this.selected);
    this.options.onSelect?.(this.rows[this.selected]);
  }

  /** @param {KeyboardEvent} event */
  onKey(event) {
    if (event.target !== this.element) return;
    const page = Math.floor(this.element.clientHeight / ROW_HEIGHT) - 2;
    /** @type {Record<string, number>} */
    const moves = {
      ArrowDown: 1,
      ArrowUp: -1,
      PageDown: page,
      PageUp: -page,
      Home: -Infinity,
      End: Infinity,
    };
    const key = keyName(event);
    const row = this.rows[this.selected];
    if (key in moves) this.choose(this.selected + moves[key]);
    else if (row === undefined) return;
    else if (key === "Enter") this.options.onOpen?.(row);
    else if (!this.options.onKey?.(row, key)) return;
    event.preventDefault();
  }

  /** Several changes in one go make the rows only once. */
  draw() {
    if (!pending.size) queueMicrotask(drawPending);
    pending.add(this);
  }

  /** The first row to make, and how many. */
  rowsInSight() {
    const { scrollTop, clientHeight } = this.element;
    return [
      Math.max(0, Math.floor(scrollTop / ROW_HEIGHT) - 2),
      Math.ceil(clientHeight / ROW_HEIGHT) + 4,
    ];
  }

  /** @param {number[]} inSight */
  makeRows([first, count]) {
    const made = this.rows
      .slice(first, first + count)
      .map((row, i) => this.makeRow(row, first + i));
    this.body.style.paddingTop = `${made.length ? first * ROW_HEIGHT : 0}px`;
    this.body.replaceChildren(
      ...(this.rows.length ? made : [element("p", "empty", this.emptyText)]),
    );
  }

  /** @param {Row} row @param {number} index */
  makeRow(row, index) {
    const made = element(
      "div",
      "row",
      ...this.options.columns.map(({ cell, numeric }) => {
        const box = element("div", numeric ? "numeric" : "", cell(row));
        box.setAttribute("role", "gridcell");
        return box;
      }),
    );
    made.setAttribute("role", "row");
    made.setAttribute("aria-rowindex", String(index + 1));
    made.setAttribute("aria-selected", String(index === this.selected));
    this.options.decorate?.(row, made);
    return made;
  }
}
