// The line that says what is selected, with a button to undo each part of the choice.

import { button, element, pressed, swatch } from "./dom.js";
import { formatAmount, formatInterval, formatPercent } from "./format.js";
import { Memo } from "./model.js";
import { chip, narrowings } from "./narrowing.js";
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

  /**
   * @param {string} whole what the panel shows of all the recording
   * @param {(keyof ViewState)[]} ignored the choices that do not narrow it
   */
  render(whole, ignored) {
    const { selection, matches, palette, state, report } = this.model;
    this.shown.get([selection, matches, palette, state.window, whole], () => {
      const unheeded = narrowings(this.model).filter(({ key }) => ignored.includes(key));
      const labels = unheeded.map(({ label }) => label).join("; ");
      const place = [...this.element.children].indexOf(
        /** @type {Element} */ (document.activeElement),
      );
      this.element.replaceChildren(
        element("b", "", formatAmount(report, selection.total)),
        ...this.stateButtons(),
        ...this.chips(),
        whole && labels
          ? element("span", "hint found", `${whole} below are not narrowed by ${labels}`)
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
    const { range, window } = model.state;
    const chips = narrowings(model)
      .filter(({ key }) => key !== "states" && key !== "search")
      .map((narrowing) => chip(model, narrowing));
    if (window.length) {
      const label = `Timeline: ${formatInterval(window)}`;
      chips.push(chip(model, { label, undo: { window: [] } }));
    }
    if (range.length && `${range}` !== `${window}`) {
      const zoom = () => model.navigate({ window: range });
      chips.push(button("Zoom in", "Stretch the timeline to this range (z)", zoom));
    }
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
