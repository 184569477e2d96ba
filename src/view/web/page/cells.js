// Columns and cells that several tables share.

import { element, meter, swatch } from "./dom.js";
import { formatCount, formatPercent } from "./format.js";

/** @typedef {import("./model.js").Model} Model */

/**
 * Wide enough for the counts of this report.
 * @param {Model} model
 */
export function countWidth({ report }) {
  return 20 + 8 * Math.max(formatCount(report.count).length, report.unit.length - 1);
}

/**
 * An amount as a share of the selection with a bar, then as a count.
 * @template Row
 * @param {Model} model @param {string} title @param {(row: Row) => number} amount
 * @returns {import("./table.js").Column<Row>[]}
 */
export function amountColumns(model, title, amount) {
  const share = (/** @type {Row} */ row) => {
    const [part, whole] = [amount(row), model.selection.total];
    return part ? meter(formatPercent(part, whole), part / whole) : "";
  };
  const count = (/** @type {Row} */ row) =>
    element("span", "faint", amount(row) ? formatCount(amount(row)) : "");
  return [
    { title, width: 76, numeric: true, cell: share },
    { title: model.report.unit, width: countWidth(model), spare: 2, numeric: true, cell: count },
  ];
}

/**
 * A function's name, after the colour of its module.
 * @param {Model} model @param {number} id
 */
export function functionCell(model, id) {
  const { name, fullName, marker } = model.report.functions[id];
  const label = element(model.matches?.[id] ? "mark" : "span", marker ? "marker" : "", name);
  const cell = element("span", "", swatch(model.colourOf(id)), label);
  cell.title = fullName ?? name;
  return cell;
}

/**
 * @template Row
 * @param {Model} model @param {(row: Row) => number} functionOf
 * @returns {import("./table.js").Column<Row>}
 */
export function moduleColumn(model, functionOf) {
  const cell = (/** @type {Row} */ row) =>
    element("span", "faint", model.moduleOf(functionOf(row)));
  return { title: "Module", width: 150, spare: 3, cell };
}
