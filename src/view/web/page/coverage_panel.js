// How much of each source file ran, beside the text of the selected one.

import { CodeTable, sourceLines } from "./code_table.js";
import { element, meter, pane } from "./dom.js";
import { baseName, formatCount, formatPercent, formatPlural } from "./format.js";
import { Memo, matcher } from "./model.js";
import { explainEmpty } from "./narrowing.js";
import { Table } from "./table.js";

/**
 * @param {string} title @param {(row: number) => string} pathOf
 * @returns {import("./table.js").Column<number>}
 */
function pathColumn(title, pathOf) {
  const cell = (/** @type {number} */ row) => {
    const path = pathOf(row);
    const name = baseName(path);
    const made = element(
      "span",
      "",
      name,
      " ",
      element("span", "faint", path.slice(0, -name.length)),
    );
    made.title = path;
    return made;
  };
  return { title, width: "minmax(0, 1fr)", sortKey: pathOf, cell };
}

/**
 * @param {string} title @param {(row: number) => Tally | undefined} tallyOf @param {number} [spare]
 * @returns {import("./table.js").Column<number>}
 */
function tallyColumn(title, tallyOf, spare) {
  const share = (/** @type {number} */ row) => {
    const [run, all] = tallyOf(row) ?? [0, 0];
    return all ? run / all : 0;
  };
  const cell = (/** @type {number} */ row) => {
    const [run, all] = tallyOf(row) ?? [0, 0];
    return all
      ? meter(`${run}/${all} · ${formatPercent(run, all, 0)}`, run / all, "covered")
      : "";
  };
  return { title, width: 138, spare, numeric: true, sortKey: share, cell };
}

/**
 * With its final slash.
 * @param {string[]} paths
 */
function commonFolder(paths) {
  let folder = (paths[0] ?? "").replace(/[^/]*$/, "");
  while (!paths.every((path) => path.startsWith(folder))) folder = folder.replace(/[^/]*\/$/, "");
  return folder;
}

/** @param {Report} report */
function moduleTable({ coveredModules: modules }) {
  const columns = [
    pathColumn("Binary", (row) => modules[row].path),
    tallyColumn("Functions", (row) => modules[row].functions),
    tallyColumn("Instructions", (row) => modules[row].instructions),
  ];
  const table = new Table({ label: "Coverage by binary", columns });
  table.setRows([...modules.keys()]);
  return table;
}

/** @implements {Panel} */
export class CoveragePanel {
  /** @param {import("./model.js").Model} model */
  constructor(model) {
    const { files } = model.report;
    this.model = model;
    this.covered = [...files.keys()].filter((id) => files[id].coverage);
    this.lines = /** @type {Memo<import("./code_table.js").CodeLine[]>} */ (new Memo());
    const prefix = commonFolder(this.covered.map((id) => files[id].path));
    /** @type {Table<number>} */
    this.table = new Table({
      label: "Coverage by file",
      columns: [
        pathColumn("File", (/** @type {number} */ id) => files[id].path.slice(prefix.length)),
        tallyColumn("Lines", (id) => files[id].coverage?.lines),
        tallyColumn("Functions", (id) => files[id].coverage?.functions, 2),
        tallyColumn("Branches", (id) => files[id].coverage?.branches, 1),
      ],
      onSelect: (file) => model.update({ file }),
      onOpen: () => this.source.element.focus(),
      onSort: (sort) => model.update({ fileSort: sort }),
    });
    this.table.whyEmpty = () =>
      explainEmpty(
        model,
        "files",
        ({ search }) => this.found(search).length > 0,
        "No source files. Coverage by file needs a program built with -g.",
      );
    this.source = new CodeTable(model, {
      label: "Source",
      placeTitle: "Line",
      placeWidth: "58px",
      onSelect: ({ line }) => model.update({ file: this.file, fileLine: line }),
    });
    this.source.table.whyEmpty = () => "No file is selected.";
    model.trackPane(this.table.element, "");
    model.trackPane(this.source.element, "source");
    const problems = model.report.coverageProblems.map((text) => element("p", "problem", text));
    const side = element("div", "side", ...problems, pane(this.summary(), this.table.element));
    if (model.report.coveredModules.length) {
      side.append(pane("Binaries without sources", moduleTable(model.report).element));
    }
    const source = this.covered.length ? this.source.pane : "";
    this.element = element("div", "panel split coverage", side, source);
  }

  summary() {
    const [run, all] = [0, 1].map((part) =>
      this.covered.reduce(
        (sum, id) => sum + (this.model.report.files[id].coverage?.lines[part] ?? 0),
        0,
      ),
    );
    const lines = `${formatCount(run)} of ${formatPlural(all, "lines")}`;
    return `${lines} ran in the whole recording: ${formatPercent(run, all)}`;
  }

  /** @param {string} search */
  found(search) {
    const test = matcher(search);
    return this.covered.filter((id) => test(this.model.report.files[id].path));
  }

  /** The one that is selected, or 0. */
  get file() {
    return this.table.rows[this.table.selected] ?? 0;
  }

  render() {
    const { state, report } = this.model;
    const rows = this.table.sorted(this.found(state.search), state.fileSort, "Lines");
    this.table.setRows(rows, Math.max(0, rows.indexOf(state.file)));
    const file = report.files[this.file];
    const lines = this.lines.get([file], () => sourceLines(file));
    const wanted = this.file === state.file && state.fileLine;
    this.source.describeFile(file);
    this.source.show(
      lines,
      lines.findIndex(({ line, runs }) => (wanted ? line === wanted : runs !== undefined)),
    );
  }

  selectedFunction() {
    return 0;
  }

  focus() {
    (this.model.state.pane === "source" ? this.source : this.table).element.focus();
  }
}
