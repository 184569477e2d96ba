// A function's source beside its disassembly. Selecting in one finds the same place in the other.

import { amountColumns, functionCell } from "./cells.js";
import { CodeTable, hottestRow, listingLines, sourceLines } from "./code_table.js";
import { element, pane } from "./dom.js";
import { Heat } from "./heat.js";
import { Memo } from "./model.js";
import { explainNoSamples } from "./narrowing.js";
import { Table } from "./table.js";

/** @typedef {import("./code_table.js").CodeLine} CodeLine */
/** @typedef {{lines: CodeLine[], instructions: CodeLine[], hottestLine: number}} Code */

/** @implements {Panel} */
export class SourcePanel {
  /** @param {import("./model.js").Model} model */
  constructor(model) {
    this.model = model;
    /** The function that is shown. */
    this.id = 0;
    this.heat = /** @type {Memo<Heat>} */ (new Memo());
    this.ids = /** @type {Memo<number[]>} */ (new Memo());
    this.code = /** @type {Memo<Code>} */ (new Memo());
    const self = (/** @type {number} */ id) => model.selection.byFunction().self[id];
    /** @type {Table<number>} */
    this.list = new Table({
      label: "Functions",
      columns: [
        { ...amountColumns(model, "Self", self)[0], width: 66 },
        { title: "Function", width: "minmax(0, 1fr)", cell: (id) => functionCell(model, id) },
      ],
      onSelect: (id) => model.update({ function: id }),
      onOpen: () => model.update({ pane: "" }),
    });
    this.list.whyEmpty = () => explainNoSamples(model, "functions");
    /** @type {CodeTable} */
    this.source = new CodeTable(model, {
      label: "Source",
      placeTitle: "Line",
      placeWidth: "58px",
      onSelect: ({ line }) => model.update({ function: this.id, line, instruction: 0 }),
      onOpen: () => model.update({ pane: "disassembly" }),
    });
    this.source.table.whyEmpty = () => "No lines have counts.";
    /** @type {CodeTable} */
    this.disassembly = new CodeTable(model, {
      label: "Disassembly",
      placeTitle: "Address",
      placeWidth: "var(--address-width)",
      onSelect: ({ line }) =>
        model.update({
          function: this.id,
          line: line || model.state.line,
          instruction: this.disassembly.table.selected + 1,
        }),
      onOpen: ({ callee }) => model.showSource(callee ?? 0),
    });
    model.trackPane(this.list.element, "functions");
    model.trackPane(this.source.element, "");
    model.trackPane(this.disassembly.element, "disassembly");
    this.element = element(
      "div",
      "panel split source",
      pane("Functions", this.list.element),
      element("div", "side", this.source.pane, this.disassembly.pane),
    );
  }

  render() {
    const { selection, matches, state, report } = this.model;
    const ids = this.ids.get([selection, matches], () => {
      const { self, total } = selection.byFunction();
      return [...report.functions.keys()]
        .filter((id) => total[id] && !report.functions[id].marker && (!matches || matches[id]))
        .sort((a, b) => self[b] - self[a] || total[b] - total[a]);
    });
    const isCode = state.function && !report.functions[state.function].marker;
    const id = (this.id = isCode ? state.function : (ids[0] ?? 0));
    this.list.setRows(ids, ids.indexOf(id));

    const { lines, instructions, hottestLine } = this.code.get([selection, id], () => this.load());
    const line = (isCode && state.line) || hottestLine;
    const ofLine = hottestRow(instructions, (row) => line > 0 && row.line === line);
    const chosen = isCode && state.instruction ? state.instruction - 1 : ofLine;
    const shown = lines.findIndex((row) => row.line === line);
    this.source.show(lines, shown, line);
    this.disassembly.show(
      instructions,
      chosen < 0 ? hottestRow(instructions, () => true) : chosen,
      line,
    );
  }

  /** @returns {Code} */
  load() {
    const { id } = this;
    const { selection, report } = this.model;
    const heat = this.heat.get([selection], () => new Heat(selection));
    const sampled = report.mode !== "trace";
    const { file, line, listing } = heat.hottest(id);

    this.source.pane.hidden = !file;
    this.source.pane.classList.toggle("narrow", !report.files[file].text);
    this.source.describeFile(report.files[file]);
    const lines = sourceLines(report.files[file], sampled && file ? heat.byLine(file) : undefined);

    const host = listing?.function ?? id;
    const inlined = host === id ? "" : `${report.functions[id].name} is inlined into `;
    const remark = file || !id ? "" : " (no source lines)";
    this.disassembly.describe(inlined + report.functions[host].name + remark, listing?.problem);
    this.disassembly.table.whyEmpty = () => this.whyNoInstructions(listing);
    const instructions = listing
      ? listingLines(listing, file, sampled ? heat.byInstruction(listing) : undefined)
      : [];
    const digits = instructions[instructions.length - 1]?.place.length ?? 0;
    this.element.style.setProperty("--address-width", `${Math.max(digits, 8) + 3}ch`);
    return { lines, instructions, hottestLine: line };
  }

  /** @param {Listing} [listing] */
  whyNoInstructions(listing) {
    if (!this.id) return "No function is selected.";
    if (listing) return "Its code could not be read.";
    return this.model.report.listings.length
      ? "The report holds the disassembly of the busiest functions only."
      : "The recording has no addresses.";
  }

  selectedFunction() {
    return this.id;
  }

  focus() {
    const { pane: active } = this.model.state;
    const inSource = active !== "disassembly" && !this.source.pane.hidden;
    const code = inSource ? this.source : this.disassembly;
    (active === "functions" ? this.list : code).element.focus();
  }
}
