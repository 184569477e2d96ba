// The crashes, above everything else on the page.

import { button, element, pressed } from "./dom.js";
import { formatPlural } from "./format.js";

/**
 * A line for each, which leads to its panel.
 * @param {import("./model.js").Model} model @returns {HTMLElement[]}
 */
export function crashLines({ report, state, navigate }) {
  const { crashes, crashCount, diff } = report;
  const lines = crashes.map(({ summary }, crash) =>
    pressed(
      button(summary, summary, () => navigate({ tab: "crash", crash })),
      crashes.length > 1 && crash === state.crash,
    ),
  );
  const rest = crashCount - crashes.length;
  return [
    ...lines,
    ...(rest ? [element("p", "", `and ${formatPlural(rest, "more crashes")}`)] : []),
    ...(diff?.crashes ?? []).map((summary) => element("p", "", `${diff?.name}: ${summary}`)),
  ];
}
