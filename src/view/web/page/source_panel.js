// A function's source beside its disassembly. Selecting in one finds the same place in the other.

import { amountColumns, functionCell } from "./cells.js";
import { CodeTable, hottestRow, listingLines, sourceLines } from "./code_table.js";
import { element, pane } from "./dom.js";
import { Heat } from "./heat.js";
import { Memo } from "./model.js";
import { Table } from "./table.js";

/** @implements {Panel} */
export class SourcePanel {
  /** @param {import("./model.js").Model} model */
  constructor(model) {
    this.model = model;
    this.heat = /** @type {Memo<Heat>} */ (new Memo());
    this.shown = { list: new Memo(), code: new Memo() };
    const self = (/** @type {number} */ id) => model.selection.byFunction().self[id];
    /** @type {Table<number>} */
    this.list = new Table({
      label: "Functions",
      columns: [
        { ...amountColumns(model, "Self", self)[0], width: "62px" },
        { title: "Function", width: "minmax(0, 1fr)", cell: (id) => functionCell(model, id) },
      ],
      onSelect: (id) => model.update({ function: id }),
      onOpen: () => this.focus(),
    });
    /** @type {CodeTable} */
    this.source = new CodeTable(model, {
      label: "Source",
      placeTitle: "Line",
      placeWidth: "58px",
      onSelect: ({ line }) => this.disassembly.showLine(line),
      onOpen: () => this.disassembly.element.focus(),
    });
    /** @type {CodeTable} */
    this.disassembly = new CodeTable(model, {
      label: "Disassembly",
      placeTitle: "Address",
      placeWidth: "var(--address-width)",
      onSelect: ({ line }) => {
        this.disassembly.showLinked(line);
        this.source.showLine(line);
      },
      onOpen: ({ callee }) => model.showSource(callee ?? 0),
    });
    this.element = element(
      "div",
      "panel split source",
      pane("Functions", this.list.element),
      this.source.pane,
      this.disassembly.pane,
    );
  }

  render() {
    const { selection, matches, state, report } = this.model;
    /** @type {number[]} */
    const ids = this.shown.list.get([selection, matches], () => {
      const { self, total } = selection.byFunction();
      return [...report.functions.keys()]
        .filter((id) => total[id] && !report.functions[id].marker && (!matches || matches[id]))
        .sort((a, b) => self[b] - self[a] || total[b] - total[a]);
    });
    const id = state.function || (ids[0] ?? 0);
    this.list.setRows(ids, ids.indexOf(id));
    this.shown.code.get([selection, id], () => {
      this.list.reveal(this.list.selected);
      this.showFunction(id);
    });
    this.source.table.draw();
    this.disassembly.table.draw();
  }

  /** @param {number} id */
  showFunction(id) {
    const { selection, report } = this.model;
    const heat = this.heat.get([selection], () => new Heat(selection));
    const sampled = report.mode !== "trace";
    const { file, line, listing } = heat.hottest(id);

    this.source.pane.hidden = !file;
    this.source.pane.classList.toggle("narrow", !report.files[file].text);
    this.source.describeFile(report.files[file]);
    const lines = sourceLines(report.files[file], sampled && file ? heat.byLine(file) : undefined);
    this.source.show(
      lines,
      lines.findIndex((row) => row.line === line),
      "No lines have counts.",
    );

    const host = listing?.function ?? id;
    const inlined = host === id ? "" : `${report.functions[id].name} is inlined into `;
    const remark = file ? "" : " (no source lines)";
    this.disassembly.describe(inlined + report.functions[host].name + remark, listing?.problem);
    const rows = listing
      ? listingLines(listing, file, sampled ? heat.byInstruction(listing) : undefined)
      : [];
    const digits = rows[rows.length - 1]?.place.length ?? 0;
    this.element.style.setProperty("--address-width", `${Math.max(digits, 8) + 3}ch`);
    this.disassembly.show(
      rows,
      hottestRow(rows, () => true),
      report.listings.length
        ? "The report holds the disassembly of the busiest functions only."
        : "The recording has no addresses.",
    );
    if (file && sampled) this.disassembly.showLine(line);
  }

  selectedFunction() {
    return this.list.rows[this.list.selected] ?? this.model.state.function;
  }

  focus() {
    (this.source.pane.hidden ? this.disassembly : this.source).element.focus();
  }
}
