// The report, the view state, and what follows from the two. Panels read from here, and change the
// state only through update().

import { CallPaths } from "./call_paths.js";
import { KERNEL_HUE, MODULE_HUES, OTHER_HUE, Palette } from "./palette.js";
import { Selection } from "./selection.js";
import { calleesOf, callersOf } from "./tree.js";
import { formatFragment, parseFragment } from "./view_state.js";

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
    this.onChange = onChange;
    this.paths = new CallPaths(report);
    this.state = parseFragment(location.hash, report);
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
    this.pendingSave = 0;
    addEventListener("hashchange", () => {
      clearTimeout(this.pendingSave);
      this.state = parseFragment(location.hash, report);
      onChange();
    });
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

  /**
   * Changes the view, as a step that the Back button undoes.
   * @param {Partial<ViewState>} changes
   */
  navigate(changes) {
    this.save();
    this.state = { ...this.state, ...changes };
    history.pushState(null, "", formatFragment(this.state));
    this.onChange();
  }

  /**
   * The same for changes that come in quick series, as from typing or dragging.
   * @param {Partial<ViewState>} changes
   */
  update(changes) {
    this.state = { ...this.state, ...changes };
    // Browsers refuse a page that rewrites its address many times a second.
    clearTimeout(this.pendingSave);
    this.pendingSave = setTimeout(() => this.save(), 100);
    this.onChange();
  }

  save() {
    clearTimeout(this.pendingSave);
    history.replaceState(null, "", formatFragment(this.state));
  }

  /** @param {number} id */
  showSource(id) {
    if (!id || this.report.functions[id].marker) return;
    this.navigate({ tab: "source", function: id, file: 0 });
  }

  get selection() {
    const { range, threads, states, focus } = this.state;
    return this.memos.selection.get(
      [range.join(), threads.join(), states.join(), focus],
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
      this.report.functions.forEach(({ name }, id) => (marks[id] = Number(id > 0 && test(name))));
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
      ? callersOf(this.report, 0, weights, other)
      : calleesOf(this.report, this.state.focus, weights, other);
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
