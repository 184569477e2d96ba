// Lines of source or of disassembly with their heat: shares of the samples, or for a trace exact
// counts, with the code that never ran darkened.

import { countWidth } from "./cells.js";
import { element, pane } from "./dom.js";
import { formatCount, formatPercent, formatPlural } from "./format.js";
import { Table } from "./table.js";

/**
 * @typedef {object} CodeLine
 * @property {string} place a line number or an address
 * @property {string} text
 * @property {number} line in the source that is shown, or 0
 * @property {number} self
 * @property {number} total
 * @property {number} [runs] only where a trace knows of code
 * @property {boolean} [undecided]
 * @property {string} [branches] in words
 * @property {boolean} [allWaysRan]
 * @property {number} [callee]
 */

export class CodeTable {
  /**
   * @param {import("./model.js").Model} model
   * @param {{label: string, placeTitle: string, placeWidth: string,
   *          onSelect: (row: CodeLine) => void, onOpen?: (row: CodeLine) => void}} options
   */
  constructor(model, { label, placeTitle, placeWidth, onSelect, onOpen }) {
    this.model = model;
    this.hottest = 0;
    /** The source line whose rows are marked as belonging to the other table's selection. */
    this.linked = 0;
    /** @param {string} title @param {"self" | "total"} kind */
    const share = (title, kind) => ({
      title,
      width: 66,
      numeric: true,
      cell: (/** @type {CodeLine} */ row) => {
        const cell = element(
          "span",
          "",
          row[kind] ? formatPercent(row[kind], model.selection.total) : "",
        );
        cell.title = formatPlural(row[kind], model.report.unit);
        return cell;
      },
    });
    const runs = {
      title: "Runs in all",
      width: countWidth(model),
      numeric: true,
      cell: (/** @type {CodeLine} */ row) =>
        row.undecided ? "?" : row.runs === undefined ? "" : formatCount(row.runs),
    };
    /** @type {Table<CodeLine>} */
    this.table = new Table({
      label,
      onSelect,
      onOpen,
      columns: [
        ...(model.report.mode === "trace"
          ? [runs]
          : [share("Total", "total"), share("Self", "self")]),
        {
          title: placeTitle,
          width: placeWidth,
          numeric: true,
          cell: (row) => element("span", "faint", row.place),
        },
        { title: "", width: "minmax(max-content, 1fr)", cell: (row) => this.textCell(row) },
      ],
      onKey: (_row, key) => this.onKey(key),
      decorate: (row, made) => {
        made.style.setProperty("--heat", String(Math.sqrt(heatOf(row) / (this.hottest || 1))));
        made.classList.toggle("not-run", row.runs === 0);
        made.classList.toggle("linked", row.line > 0 && row.line === this.linked);
      },
    });
    this.element = this.table.element;
    this.element.classList.add("code");
    this.title = element("div", "title");
    this.problem = element("p", "problem");
    this.pane = pane(this.title, this.problem, this.element);
  }

  /** @param {import("./dom.js").Content} title @param {string} [problem] */
  describe(title, problem = "") {
    this.title.replaceChildren(title);
    this.title.title = this.title.textContent ?? "";
    this.problem.textContent = problem;
  }

  /**
   * A path loses its start when it is too long.
   * @param {SourceFile} file
   */
  describeFile({ path, problem }) {
    this.describe(element("div", "path", element("bdi", "", path)), problem);
  }

  /** @param {CodeLine} row */
  textCell({ text, branches, allWaysRan, callee }) {
    const tag = branches ? element("span", allWaysRan ? "tag" : "tag one-way", branches) : "";
    return element(
      "span",
      "",
      element("span", callee ? "link" : "", text),
      element("span", "branches", tag),
    );
  }

  /** @param {CodeLine[]} rows @param {number} selected @param {number} linked a source line */
  show(rows, selected, linked = 0) {
    if (rows !== this.table.rows)
      this.hottest = rows.reduce((most, row) => Math.max(most, heatOf(row)), 0);
    this.linked = linked;
    this.table.setRows(rows, Math.min(Math.max(0, selected), rows.length - 1));
  }

  /**
   * ] and [ go to the next and the previous row that counts.
   * @param {string} key
   */
  onKey(key) {
    if (key !== "]" && key !== "[") return false;
    const { rows, selected } = this.table;
    const step = key === "]" ? 1 : -1;
    let next = selected + step;
    while (rows[next] && !heatOf(rows[next])) next += step;
    if (rows[next]) this.table.choose(next);
    return true;
  }
}

/** @param {CodeLine} row */
function heatOf(row) {
  return row.runs ?? row.total;
}

/**
 * Its index, or -1.
 * @param {CodeLine[]} rows @param {(row: CodeLine) => boolean} eligible
 */
export function hottestRow(rows, eligible) {
  let best = -1;
  rows.forEach((row, index) => {
    if (eligible(row) && (best < 0 || heatOf(row) > heatOf(rows[best]))) best = index;
  });
  return best;
}

/**
 * Without its text, a file still shows the lines that have counts.
 * @param {SourceFile} file @param {import("./heat.js").Sums} [sums] @returns {CodeLine[]}
 */
export function sourceLines({ text, runs = [], undecided = [] }, sums) {
  /** @type {Map<number, Partial<CodeLine>>} */
  const counted = new Map(undecided.map((line) => [line, { undecided: true }]));
  for (const [line, count, branches, allWaysRan] of runs) {
    counted.set(line, { runs: count, branches, allWaysRan });
  }
  const numbers =
    text?.map((_, index) => index + 1) ??
    [...(sums?.total ?? counted).keys()].sort((a, b) => a - b);
  return numbers.map((line) => ({
    line,
    place: String(line),
    text: text?.[line - 1] ?? "",
    self: sums?.self.get(line) ?? 0,
    total: sums?.total.get(line) ?? 0,
    ...counted.get(line),
  }));
}

/**
 * @param {Listing} listing @param {number} file the source beside it
 * @param {import("./heat.js").Sums} [sums] @returns {CodeLine[]}
 */
export function listingLines(listing, file, sums) {
  return listing.instructions.map(({ address, text, callee, runs, taken, places }, index) => ({
    place: address,
    text,
    callee,
    runs,
    line: places?.[0] === file ? places[1] : places?.[2] === file ? places[3] : 0,
    self: sums?.self.get(index) ?? 0,
    total: sums?.total.get(index) ?? 0,
    branches: runs && taken !== undefined ? `${formatPercent(taken, runs, 0)} taken` : "",
    allWaysRan: Boolean(taken) && taken !== runs,
  }));
}
