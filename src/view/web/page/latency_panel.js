// The histogram and the slowest calls of each timed function. Choosing a bar or a call narrows the
// other panels to it.

import { button, element, meter, pressed } from "./dom.js";
import { formatCount, formatDuration } from "./format.js";

/** @typedef {import("./dom.js").Content} Content */

/** @implements {Panel} */
export class LatencyPanel {
  /** @param {import("./model.js").Model} model */
  constructor(model) {
    this.model = model;
    this.choices = /** @type {Map<number, HTMLElement>} */ (new Map());
    this.element = element(
      "div",
      "panel latency",
      ...model.report.latency.map((timed) => this.describe(timed)),
      element(
        "p",
        "hint",
        "Choose a bar or a call to narrow the other panels to it. " +
          "Times leave out footfall's own pauses. What is left ran at traced speed.",
      ),
    );
  }

  /** @param {number} set @param {string} className @param {Content[]} cells */
  choice(set, className, ...cells) {
    const { model } = this;
    const toggle = () =>
      model.navigate({ callSet: model.state.callSet === set ? 0 : set, range: [] });
    const made = button("", set ? "Narrow the other panels to this" : "", toggle, className);
    made.replaceChildren(...cells.map((cell) => element("span", "", cell)));
    made.disabled = !set;
    if (set) this.choices.set(set, made);
    return made;
  }

  /** @param {TimedFunction} timed */
  describe(timed) {
    const most = Math.max(...timed.bars.map(({ calls }) => calls));
    const bars = timed.bars.map(({ range, calls, set }) =>
      this.choice(
        set,
        "latency-bar",
        range,
        formatCount(calls),
        meter("", calls ? Math.max(calls / most, 0.01) : 0),
      ),
    );
    const causes = timed.causes.map(({ time, text }) =>
      element("li", "", element("b", "", formatDuration(time)), ` ${text}`),
    );
    const slowest = timed.slowest.map(({ call, duration, instructions, values, set }) =>
      this.choice(
        set,
        "latency-call",
        `Call ${call}`,
        formatDuration(duration),
        `${formatCount(instructions)} instructions`,
        values,
      ),
    );
    return element(
      "section",
      "",
      element("h2", "", this.model.report.functions[timed.function].name),
      element("p", "", `${timed.summary}. ${timed.exceptions}`),
      ...bars,
      element("p", "", timed.comparison),
      element("ul", "", ...causes),
      element("p", "", "The slowest calls:"),
      ...slowest,
    );
  }

  render() {
    for (const [set, made] of this.choices) pressed(made, set === this.model.state.callSet);
  }

  selectedFunction() {
    return 0;
  }

  focus() {
    const [first] = this.choices.values();
    (this.choices.get(this.model.state.callSet) ?? first)?.focus();
  }
}
