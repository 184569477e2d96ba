// What is known of one cause of waiting: the lines that waited, and who is to blame.

import { functionCell } from "./cells.js";
import { element, pane } from "./dom.js";
import { formatDuration, formatPercent, formatPlace } from "./format.js";
import { Table } from "./table.js";

/** @typedef {{count: number, threads: Set<number>}} Waited */
/** @typedef {Waited & {frame: number}} Site */

/**
 * @template Row
 * @param {Report} report @param {(row: Row) => Waited | undefined} waitedOf
 * @returns {import("./table.js").Column<Row>[]}
 */
export function waitedColumns({ nanosecondsEach }, waitedOf) {
  /** @param {string} title @param {(waited: Waited) => string} text */
  const column = (title, text) => {
    const cell = (/** @type {Row} */ row) => {
      const waited = waitedOf(row);
      return waited ? text(waited) : "";
    };
    return { title, width: 70, numeric: true, cell };
  };
  return [
    column("Time", ({ count }) => formatDuration(count * nanosecondsEach)),
    column("Threads", ({ threads }) => String(threads.size)),
  ];
}

export class WaitDetails {
  /** @param {import("./model.js").Model} model */
  constructor(model) {
    const { report } = model;
    const { frames } = report.profile;
    this.model = model;
    /** @type {Table<Site>} */
    this.table = new Table({
      label: "Waiting lines",
      columns: [
        ...waitedColumns(report, (/** @type {Site} */ site) => site),
        {
          title: "Function",
          width: "minmax(0, 1fr)",
          cell: ({ frame }) => {
            const place = formatPlace(report, frames.file[frame], frames.line[frame]);
            const host = report.functions[frames.function[frames.outer[frame]]].name;
            const where = element("span", "faint", host ? `${place}, inlined in ${host}` : place);
            return element("span", "", functionCell(model, frames.function[frame]), " ", where);
          },
        },
      ],
      onSelect: () => model.update({ site: this.table.selected, pane: "sites" }),
      onOpen: (site) => this.open(site),
    });
    model.trackPane(this.table.element, "sites");
    this.notes = element("div", "notes");
    this.element = element(
      "div",
      "side",
      pane("Where it waits", this.table.element),
      pane("Who is to blame, in the whole recording", this.notes),
    );
  }

  /** @param {Site} site */
  open({ frame }) {
    const { frames } = this.model.report.profile;
    this.model.showSource(frames.function[frame], frames.line[frame]);
  }

  /** @param {Site[]} sites @param {BlamedCause} [blamed] */
  render(sites, blamed) {
    const { report, state } = this.model;
    this.table.setRows(sites, sites[state.site] ? state.site : 0);
    const notes = (blamed?.notes ?? []).map(({ share, text }) =>
      element("p", "", element("b", "", `${formatPercent(share, 100, 0)} `), text),
    );
    const chains = (report.blame?.chains ?? []).map(({ time_ns, idle, text }) =>
      element("p", idle ? "faint" : "", element("b", "", `${formatDuration(time_ns)} `), text),
    );
    const unknown = "No holder or waker is known. Record with --wakers to see who ends each wait.";
    this.notes.replaceChildren(
      ...(notes.length ? notes : [element("p", "faint", unknown)]),
      ...(chains.length ? [element("h2", "", "Chains of waits"), ...chains] : []),
    );
  }

  selectedFunction() {
    const site = this.table.rows[this.table.selected];
    return site ? this.model.report.profile.frames.function[site.frame] : 0;
  }
}
