// The line that says what is selected, with a button to undo each part of the choice.

import { button, element, pressed, swatch } from "./dom.js";
import { formatAmount, formatDuration, formatPercent } from "./format.js";
import { Memo } from "./model.js";
import { STATE_NAMES } from "./palette.js";
import { toggled } from "./view_state.js";

/** @typedef {import("./model.js").Model} Model */

export class SelectionBar {
  /** @param {Model} model @param {HTMLElement} container */
  constructor(model, container) {
    this.model = model;
    this.element = container;
    this.shown = new Memo();
  }

  /** @param {string} whole what the panel shows of all the recording, whatever is chosen */
  render(whole = "") {
    const { selection, matches, palette, state, report } = this.model;
    this.shown.get([selection, matches, palette, state.window, whole], () => {
      const narrowed = state.range.length || state.threads.length || state.states.length;
      const place = [...this.element.children].indexOf(
        /** @type {Element} */ (document.activeElement),
      );
      this.element.replaceChildren(
        element("b", "", formatAmount(report, selection.total)),
        ...this.stateButtons(),
        ...this.chips(),
        whole && narrowed
          ? element("span", "hint found", `${whole} below are of the whole recording`)
          : this.searchResult(),
      );
      /** @type {HTMLElement | undefined} */ (this.element.children[place])?.focus();
    });
  }

  stateButtons() {
    const { report, state, palette } = this.model;
    return report.mode !== "wall"
      ? []
      : STATE_NAMES.map((name, kind) =>
          pressed(
            button(
              element("span", "", swatch(palette.states[kind]), name),
              `Only ${name} time`,
              () => this.model.navigate({ states: toggled(state.states, kind) }),
            ),
            state.states.includes(kind),
          ),
        );
  }

  chips() {
    const { model } = this;
    const { range, window, threads, focus } = model.state;
    /** @param {string} label @param {Partial<Model["state"]>} undo */
    const chip = (label, undo) =>
      button(element("span", "", label), `Remove: ${label}`, () => model.navigate(undo), "chip");
    const interval = (/** @type {number[]} */ [from, to]) =>
      [from, to].map((time) => formatDuration(time, (to - from) / 100)).join(" – ");
    const chips = [];
    if (window.length) chips.push(chip(`Timeline ${interval(window)}`, { window: [] }));
    if (range.length) chips.push(chip(interval(range), { range: [] }));
    if (range.length && `${range}` !== `${window}`) {
      chips.push(
        button("Zoom in", "Stretch the timeline to this range (z)", () =>
          model.navigate({ window: range }),
        ),
      );
    }
    if (threads.length) {
      const { name, tid } = model.report.threads[threads[0]];
      chips.push(
        chip(threads.length > 1 ? `${threads.length} threads` : `${name} ${tid}`, { threads: [] }),
      );
    }
    if (focus)
      chips.push(chip(`Focus: ${model.report.functions[focus].name}`, { focus: 0, zoom: [] }));
    return chips;
  }

  searchResult() {
    const { matchingPaths: marks, selection, report, state } = this.model;
    if (!marks) {
      const idle = report.hasTimes && !state.range.length;
      return element("span", "hint", idle ? "Drag on the timeline to choose a time range" : "");
    }
    const { self } = selection.weights;
    let found = 0;
    for (let node = 0; node < marks.length; node++) if (marks[node]) found += self[node];
    return element(
      "span",
      "hint found",
      `Matches are in ${formatPercent(found, selection.total)} of them`,
    );
  }
}
