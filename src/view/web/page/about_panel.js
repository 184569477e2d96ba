// How the recording was made, and all that it lacks.

import { element } from "./dom.js";

/** @implements {Panel} */
export class AboutPanel {
  /** @param {import("./model.js").Model} model */
  constructor({ report }) {
    const caveats = report.caveats.map((caveat) => element("li", "", caveat));
    this.element = element(
      "div",
      "panel about",
      element("h2", "", "What is missing"),
      caveats.length ? element("ul", "", ...caveats) : "Nothing was lost or cut.",
      element("h2", "", "The recording"),
      report.filtered ? "This report holds only the part of it that filters chose." : "",
      element("pre", "", report.about),
    );
    this.element.tabIndex = 0;
  }

  render() {}

  selectedFunction() {
    return 0;
  }

  focus() {
    this.element.focus();
  }
}
