// The report, the view state, and what follows from the two. Panels read from here, and change the
// state only through navigate() and update().

import { CallPaths } from "./call_paths.js";
import { KERNEL_HUE, MODULE_HUES, OTHER_HUE, Palette } from "./palette.js";
import { Selection, marksOf } from "./selection.js";
import { callTree, heaviestCalleePath, heaviestCallerPath, invertedTree } from "./tree.js";
import { StateStore } from "./view_state.js";

/** @typedef {import("./selection.js").Weights} Weights */

/**
 * Remembers one result for as long as its inputs stay the same.
 * @template T
 */
export class Memo {
  constructor() {
    this.inputs = /** @type {unknown[] | undefined} */ (undefined);
    this.value = /** @type {T | undefined} */ (undefined);
  }

  /** @param {unknown[]} inputs @param {() => T} compute */
  get(inputs, compute) {
    if (!this.inputs?.every((input, i) => input === inputs[i])) {
      this.value = compute();
      this.inputs = inputs;
    }
    return /** @type {T} */ (this.value);
  }
}

/**
 * Text matches as it stands, or as a regular expression; capitals make it heed case.
 * @param {string} search @returns {(name: string) => boolean}
 */
export function matcher(search) {
  const flags = search === search.toLowerCase() ? "i" : "";
  const literal = search.replace(/[^\w\s]/g, "\\$&");
  let pattern = new RegExp(literal, flags);
  try {
    if (literal !== search) pattern = new RegExp(`${literal}|${search}`, flags);
  } catch {
    // Half-typed expressions and names such as operator[ are only text.
  }
  return (name) => pattern.test(name);
}

export class Model {
  /** @param {Report} report @param {() => void} onChange */
  constructor(report, onChange) {
    this.report = report;
    this.paths = new CallPaths(report);
    this.store = new StateStore(report, onChange);
    this.navigate = this.store.navigate.bind(this.store);
    this.update = this.store.update.bind(this.store);
    this.memos = {
      selection: /** @type {Memo<Selection>} */ (new Memo()),
      matches: /** @type {Memo<Uint8Array>} */ (new Memo()),
      matchingPaths: /** @type {Memo<Uint8Array>} */ (new Memo()),
      palette: /** @type {Memo<Palette>} */ (new Memo()),
    };
    this.moduleRanking = this.rankModules();
    this.hues = report.modules.map((module) => (module.kernel ? KERNEL_HUE : OTHER_HUE));
    this.moduleRanking
      .filter((module) => !report.modules[module].kernel)
      .slice(0, MODULE_HUES.length)
      .forEach((module, place) => (this.hues[module] = MODULE_HUES[place]));

    this.systemDark = matchMedia("(prefers-color-scheme: dark)");
    this.systemDark.addEventListener("change", onChange);
  }

  get state() {
    return this.store.state;
  }

  /** The modules that hold code, the busiest first, whatever is selected. */
  rankModules() {
    const {
      profile: { samples },
      functions,
      modules,
    } = this.report;
    const nodes = this.paths.nodeOfStack[0];
    const byFunction = new Float64Array(functions.length);
    for (let row = 0; row < samples.count.length; row++) {
      byFunction[this.paths.function[nodes[samples.stack[row]]]] += samples.count[row];
    }
    const sums = new Map();
    functions.forEach(({ module, marker }, id) => {
      if (id && !marker) sums.set(module, (sums.get(module) ?? 0) + byFunction[id]);
    });
    return [...modules.keys()]
      .filter((id) => sums.has(id))
      .sort((a, b) => sums.get(b) - sums.get(a));
  }

  /** @param {number} id @param {number} line by default its hottest */
  showSource(id, line = 0) {
    if (!id || this.report.functions[id].marker) return;
    const search = this.matches?.[id] ? this.state.search : "";
    this.navigate({ tab: "source", function: id, search, pane: "", line, instruction: 0 });
  }

  /**
   * Makes a part of a panel the one that actions go to, whenever it takes the keyboard.
   * @param {HTMLElement} part @param {string} pane
   */
  trackPane(part, pane) {
    part.addEventListener("focus", () => this.state.pane !== pane && this.update({ pane }));
  }

  get selection() {
    const { range, threads, states, focus, callSet } = this.state;
    return this.memos.selection.get(
      [range.join(), threads.join(), states.join(), focus, callSet],
      () => new Selection(this.report, this.paths, this.state),
    );
  }

  /** A mark for each function that the search finds; null without a search. */
  get matches() {
    const { search } = this.state;
    if (!search) return null;
    return this.memos.matches.get([search], () => {
      const test = matcher(search);
      const marks = new Uint8Array(this.report.functions.length);
      this.report.functions.forEach(({ name, fullName = name }, id) => {
        marks[id] = Number(id > 0 && (test(name) || test(fullName)));
      });
      return marks;
    });
  }

  /** A mark for each call path that holds a match; null without a search. */
  get matchingPaths() {
    const { matches } = this;
    return matches && this.memos.matchingPaths.get([matches], () => this.paths.under(matches));
  }

  get palette() {
    const dark = this.state.theme ? this.state.theme === "dark" : this.systemDark.matches;
    return this.memos.palette.get([dark], () => new Palette(dark));
  }

  /**
   * The call tree, turned and rooted as the state says.
   * @param {Weights} weights @param {Weights} [other]
   */
  tree(weights, other) {
    return this.state.invert
      ? invertedTree(this.report, weights, other)
      : callTree(this.report, this.state.focus, weights, other);
  }

  /**
   * The branch of such a tree that the state selects. That is the end of its path, or else the
   * heaviest place of the selected function or of a match of the search. Without one, `top`.
   * @param {import("./tree.js").Branch} top @param {Weights} weights
   */
  selectedBranch(top, weights) {
    const { state, report } = this;
    const exact = top.root.follow(state.path);
    const isInSight = exact.isWithin(top) || top.isWithin(exact);
    const isWhole = state.path.length && `${exact.path()}` === `${state.path.filter(Boolean)}`;
    if (isWhole && isInSight && exact.function === state.function) return exact;
    const wanted = state.function
      ? marksOf(report.functions.length, [state.function])
      : this.matches;
    if (!wanted || wanted[top.function]) return top;
    const find = state.invert ? heaviestCallerPath : heaviestCalleePath;
    const found = top.root.follow(find(weights, wanted, top.root.function));
    return wanted[found.function] && (found.isWithin(top) || top.isWithin(found)) ? found : top;
  }

  /**
   * By module, in a shade of the function's own.
   * @param {number} id
   */
  colourOf(id) {
    const { module, marker } = this.report.functions[id];
    if (!id || marker) return this.palette.plainBox;
    return this.palette.box(this.hues[module], (Math.imul(id, 0x9e3779b1) >>> 24) / 255);
  }

  /** @param {number} id */
  moduleOf(id) {
    return this.report.modules[this.report.functions[id].module].name;
  }

  /** @param {import("./tree.js").Branch} branch */
  nameOf(branch) {
    return branch.label || (branch.function ? this.report.functions[branch.function].name : "all");
  }
}
