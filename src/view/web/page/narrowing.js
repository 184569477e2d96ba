// The choices that narrow what the panels show: what each is called, how it is undone, and which of
// them are to blame when a panel is empty.

import { button, element } from "./dom.js";
import { formatInterval, formatPlural } from "./format.js";
import { STATE_NAMES } from "./palette.js";
import { chosenCounts } from "./selection.js";

/** @typedef {import("./model.js").Model} Model */
/** @typedef {{key: keyof ViewState, label: string, undo: Partial<ViewState>}} Narrowing */

/**
 * Those in force, the widest first.
 * @param {Model} model @returns {Narrowing[]}
 */
export function narrowings(model) {
  const { range, threads, states, focus, search, callSet } = model.state;
  /** @type {Narrowing[]} */
  const found = [];
  if (states.length) {
    const label = `State: ${states.map((kind) => STATE_NAMES[kind]).join(", ")}`;
    found.push({ key: "states", label, undo: { states: [] } });
  }
  if (threads.length) {
    const { name, tid } = model.report.threads[threads[0]];
    const one = `Thread: ${name} ${tid}`;
    const label = threads.length > 1 ? formatPlural(threads.length, "threads") : one;
    found.push({ key: "threads", label, undo: { threads: [] } });
  }
  if (range.length)
    found.push({ key: "range", label: `Time: ${formatInterval(range)}`, undo: { range: [] } });
  if (callSet) {
    const { label } = model.report.callSets[callSet - 1];
    found.push({ key: "callSet", label, undo: { callSet: 0 } });
  }
  if (focus) {
    const label = `Focus: ${model.report.functions[focus].name}`;
    found.push({ key: "focus", label, undo: { focus: 0 } });
  }
  if (search) found.push({ key: "search", label: `Search: ${search}`, undo: { search: "" } });
  return found;
}

/**
 * A button that takes a choice back.
 * @param {Model} model @param {Omit<Narrowing, "key">} narrowing
 */
export function chip(model, { label, undo }) {
  const remove = () => model.navigate(undo);
  return button(element("span", "", label), `Remove: ${label}`, remove, "chip");
}

/**
 * Names the fewest choices that leave nothing, each as a button that undoes it.
 * @param {Model} model @param {string} rows what the panel lists, as in "functions"
 * @param {(state: ViewState) => boolean} hasRows
 * @param {string} otherwise the reason where no choice is to blame
 */
export function explainEmpty(model, rows, hasRows, otherwise) {
  let { state } = model;
  const blamed = narrowings(model).filter(({ undo }) => {
    const wider = { ...state, ...undo };
    if (hasRows(wider)) return true;
    state = wider;
    return false;
  });
  const filtered = "The filters on the command line chose what is in this report.";
  if (!blamed.length) return model.report.filtered ? `${otherwise} ${filtered}` : otherwise;
  const [choices, them] =
    blamed.length > 1 ? ["These choices together leave", "one"] : ["This choice leaves", "it"];
  return element(
    "span",
    "reasons",
    `${choices} no ${rows}. Click to remove ${them}:`,
    ...blamed.map((narrowing) => chip(model, narrowing)),
  );
}

/**
 * The same for a panel that shows the chosen samples which hold a match of the search.
 * @param {Model} model @param {string} rows @param {string} [otherwise]
 * @param {(row: number) => boolean} [shows] whether the panel takes a row of samples
 */
export function explainNoSamples(model, rows, otherwise, shows = () => true) {
  const { report, paths, matchingPaths } = model;
  const { stack } = report.profile.samples;
  const found = (/** @type {number} */ row) => matchingPaths?.[paths.nodeOfStack[0][stack[row]]];
  const hasRows = (/** @type {ViewState} */ state) =>
    chosenCounts(report, paths, state).some(
      (count, row) => count && (!state.search || found(row)) && shows(row),
    );
  return explainEmpty(model, rows, hasRows, otherwise ?? `No ${report.unit} were recorded.`);
}
