// A table of any length: only the rows in sight exist as elements.

import { element, keyName } from "./dom.js";

const ROW_HEIGHT = 22;
/** Columns that can be spared are left out until names have this many pixels. */
const NAME_WIDTH = 400;

/**
 * @template Row
 * @typedef {object} Column
 * @property {string} title
 * @property {number | string} width pixels, or a CSS grid track for the column of names
 * @property {number} [spare] it is left out of a narrow table, higher numbers first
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
  const sights = tables.map((table) => table.measure());
  pending.clear();
  tables.forEach((table, place) => table.make(sights[place]));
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
    /** Says why there are no rows. */
    this.whyEmpty = /** @type {() => import("./dom.js").Content} */ (() => "Nothing here.");
    /** Those that there is room for. */
    this.columns = /** @type {Column<Row>[]} */ ([]);
    this.width = 0;
    this.head = element("div", "row head");
    this.head.setAttribute("role", "row");
    this.body = element("div", "rows");
    this.element = element("div", "table", this.head, this.body);
    this.element.tabIndex = 0;
    this.element.setAttribute("role", "grid");
    this.element.setAttribute("aria-label", options.label);

    this.element.addEventListener("scroll", () => this.draw());
    this.element.addEventListener("keydown", (event) => this.onKey(event));
    this.body.addEventListener("mousedown", (event) => {
      const index = Math.floor(
        (event.clientY - this.body.getBoundingClientRect().top) / ROW_HEIGHT,
      );
      if (index >= this.rows.length || event.button) return;
      event.preventDefault();
      const row = this.rows[index];
      const onTwisty = /** @type {HTMLElement} */ (event.target).classList.contains("twisty");
      this.choose(index);
      this.element.focus();
      if (onTwisty) options.onKey?.(row, " ");
      else if (event.detail === 2) options.onOpen?.(row);
    });
    new ResizeObserver(() => this.draw()).observe(this.element);
  }

  /** @param {number} width */
  fitColumns(width) {
    let { columns } = this.options;
    const room = () => columns.reduce((left, each) => left - (Number(each.width) || 0), width);
    const spares = columns.filter(({ spare }) => spare);
    for (const column of spares.sort((a, b) => Number(b.spare) - Number(a.spare))) {
      if (room() < NAME_WIDTH) columns = columns.filter((other) => other !== column);
    }
    this.width = width;
    if (columns.length === this.columns.length) return;
    this.columns = columns;
    const tracks = columns.map((each) => (Number(each.width) ? `${each.width}px` : each.width));
    this.element.style.setProperty("--columns", tracks.join(" "));
    this.head.replaceChildren(...columns.map((column) => this.makeHeading(column)));
  }

  /** @param {Column<Row>} column */
  makeHeading({ title, numeric, sortKey }) {
    const cell = element("div", numeric ? "numeric" : "", title);
    cell.setAttribute("role", "columnheader");
    if (!sortKey || !this.options.onSort) return cell;
    const control = element("button", "", title);
    control.addEventListener("click", () => {
      this.options.onSort?.(this.order === title ? `-${title}` : title);
    });
    cell.replaceChildren(control);
    return cell;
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
    const { numeric, sortKey = () => 0 } = columns[find(this.order)];
    const falling = Boolean(numeric) !== this.order.startsWith("-");
    return rows.sort((a, b) => {
      const [first, second] = [sortKey(falling ? b : a), sortKey(falling ? a : b)];
      return Number(first > second) - Number(first < second);
    });
  }

  /**
   * A row that is newly selected comes into sight.
   * @param {Row[]} rows @param {number} selected its index, or -1
   */
  setRows(rows, selected = -1) {
    const moved = selected !== this.selected || rows[selected] !== this.rows[selected];
    this.rows = rows;
    this.selected = selected;
    this.element.setAttribute("aria-rowcount", String(rows.length));
    this.body.style.height = `${rows.length * ROW_HEIGHT}px`;
    this.body.style.paddingTop = "0";
    if (moved) this.reveal(selected, true);
    this.draw();
  }

  /**
   * Scrolls a row into sight, if it is not.
   * @param {number} index @param {boolean} centre
   */
  reveal(index, centre = false) {
    const { scrollTop, clientHeight } = this.element;
    const room = clientHeight - this.head.offsetHeight - ROW_HEIGHT;
    const top = index * ROW_HEIGHT;
    const nearest = Math.min(top, Math.max(scrollTop, top - room));
    this.element.scrollTop = centre && nearest !== scrollTop ? top - room / 2 : nearest;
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

  /** The width, the first row to make, and how many. */
  measure() {
    const { scrollTop, clientWidth, clientHeight } = this.element;
    return [
      clientWidth,
      Math.max(0, Math.floor(scrollTop / ROW_HEIGHT) - 2),
      Math.ceil(clientHeight / ROW_HEIGHT) + 4,
    ];
  }

  /** @param {number[]} measures */
  make([width, first, count]) {
    this.fitColumns(width);
    const reversed = this.order.startsWith("-");
    this.columns.forEach(({ title, numeric, sortKey }, place) => {
      const direction = Boolean(numeric) !== reversed ? "descending" : "ascending";
      const sorts = sortKey && title === this.order.slice(Number(reversed));
      this.head.children[place].setAttribute("aria-sort", sorts ? direction : "none");
    });
    const made = this.rows
      .slice(first, first + count)
      .map((row, i) => this.makeRow(row, first + i));
    this.body.style.paddingTop = `${made.length ? first * ROW_HEIGHT : 0}px`;
    this.body.replaceChildren(
      ...(this.rows.length ? made : [element("p", "empty", this.whyEmpty())]),
    );
  }

  /** @param {Row} row @param {number} index */
  makeRow(row, index) {
    const made = element(
      "div",
      "row",
      ...this.columns.map(({ cell, numeric }) => {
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
