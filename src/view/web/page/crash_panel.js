// Where a process crashed and the calls that led there, beside the source of the selected one.

import { functionCell, moduleColumn } from "./cells.js";
import { CodeTable, sourceLines } from "./code_table.js";
import { element, pane } from "./dom.js";
import { formatPlace, formatPlural } from "./format.js";
import { Heat } from "./heat.js";
import { Memo } from "./model.js";
import { Table } from "./table.js";

const INDENT = 12;
const DEEPEST_INDENT = 16;

/** @implements {Panel} */
export class CrashPanel {
  /** @param {import("./model.js").Model} model */
  constructor(model) {
    const { report } = model;
    this.model = model;
    this.lines = /** @type {Memo<import("./code_table.js").CodeLine[]>} */ (new Memo());
    /** The least depth among the last calls. */
    this.margin = 0;
    /** @type {Table<CrashFrame>} */
    this.stack = new Table({
      label: "Stack",
      columns: [
        { title: "Function", width: "minmax(0, 1fr)", cell: (row) => this.frameCell(row) },
        { title: "Line", width: 170, cell: (row) => formatPlace(report, row.file, row.line) },
        moduleColumn(model, (/** @type {CrashFrame} */ row) => row.function),
      ],
      onSelect: () => model.update({ frame: this.stack.selected + 1, pane: "" }),
      onOpen: (row) => model.showSource(row.function, row.line),
    });
    this.stack.whyEmpty = () => "The stack is not known. A recording with --trace --last has it.";
    /** @type {Table<LastCall>} */
    this.calls = new Table({
      label: "Last calls",
      columns: [
        { title: "Function", width: "minmax(0, 1fr)", cell: (row) => this.callCell(row) },
        moduleColumn(model, (/** @type {LastCall} */ row) => row.function),
      ],
      onSelect: () => model.update({ call: this.calls.selected + 1, pane: "calls" }),
      onOpen: (row) => model.showSource(row.function),
    });
    this.calls.whyEmpty = () =>
      "The order of calls is not in this recording. Record with --trace --last to see it.";
    this.source = new CodeTable(model, {
      label: "Source",
      placeTitle: "Line",
      placeWidth: "58px",
      onSelect: () => {},
    });
    this.source.table.whyEmpty = () => "There is no source text for this place.";
    model.trackPane(this.stack.element, "");
    model.trackPane(this.calls.element, "calls");
    this.stackTitle = element("span");
    this.callsTitle = element("span");
    const lists = [
      pane(this.stackTitle, this.stack.element),
      pane(this.callsTitle, this.calls.element),
    ];
    const side = element("div", "side", ...lists);
    this.element = element("div", "panel split", side, this.source.pane);
  }

  /** @param {CrashFrame} frame */
  frameCell(frame) {
    const tag = frame.inlined ? element("span", "tag", "inlined") : "";
    return element("span", "", functionCell(this.model, frame.function), tag);
  }

  /** @param {LastCall} call */
  callCell(call) {
    const name = functionCell(this.model, call.function);
    const depth = call.depth - this.margin;
    name.style.marginLeft = `${Math.min(depth, DEEPEST_INDENT) * INDENT}px`;
    const deep = depth > DEEPEST_INDENT ? element("span", "tag", `depth ${call.depth}`) : "";
    const open = call.open ? element("span", "tag one-way", "did not return") : "";
    const times = call.times > 1 ? element("span", "tag", `${call.times} times`) : "";
    return element("span", "", name, deep, times, open);
  }

  render() {
    const { report, state, selection } = this.model;
    const { stack, culprit, cut, lastCalls } = report.crashes[state.crash];
    this.margin = Math.min(...lastCalls.map(({ depth }) => depth));
    this.stackTitle.textContent = `Stack, innermost first${cut ? " (it had more callers)" : ""}`;
    const callCount = lastCalls.reduce((sum, { times }) => sum + times, 0);
    this.callsTitle.textContent = callCount
      ? `Last ${formatPlural(callCount, "calls")} of the thread, in order`
      : "Last calls";
    this.stack.setRows(stack, stack[state.frame - 1] ? state.frame - 1 : culprit);
    this.calls.setRows(lastCalls, (lastCalls[state.call - 1] ? state.call : lastCalls.length) - 1);

    const place =
      this.active === this.calls
        ? report.functions[this.selectedFunction()]
        : stack[this.stack.selected];
    const { file = 0, line = 0 } = place ?? {};
    const sampled = file && report.mode !== "trace";
    const lines = this.lines.get([file, selection], () =>
      sourceLines(report.files[file], sampled ? new Heat(selection).byLine(file) : undefined),
    );
    this.source.describeFile(report.files[file]);
    this.source.show(
      report.files[file].text ? lines : [],
      lines.findIndex((row) => row.line === line),
      line,
    );
  }

  /** The table that keys and actions go to. */
  get active() {
    return this.model.state.pane === "calls" ? this.calls : this.stack;
  }

  selectedFunction() {
    const { rows, selected } = this.active;
    return rows[selected]?.function ?? 0;
  }

  focus() {
    this.active.element.focus();
  }
}
