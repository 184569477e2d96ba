// Everything that decides what the page shows. It lives in the URL's fragment, so a link, a reload
// and the Back button all bring a view back.

/** @param {string} text @param {number} limit */
function parseNumbers(text, limit) {
  return text
    .split("_")
    .filter((part) => /^\d+$/.test(part))
    .map(Number)
    .filter((n) => n < limit);
}

/**
 * What makes no sense for this report is ignored.
 * @param {string} fragment @param {Report} report
 */
export function parseFragment(fragment, report) {
  const given = new URLSearchParams(fragment.replace(/^#/, ""));
  const text = (/** @type {string} */ key) => given.get(key) ?? "";
  const interval = (/** @type {string} */ key) => {
    const ends = parseNumbers(text(key), report.duration + 1);
    return report.hasTimes && ends.length === 2 && ends[0] < ends[1] ? ends : [];
  };
  /** @type {ViewState} */
  const state = {
    tab: text("tab"),
    theme: text("theme"),
    search: text("search"),
    sort: text("sort"),
    invert: text("invert") === "true",
    function: parseNumbers(text("function"), report.functions.length)[0] ?? 0,
    focus: parseNumbers(text("focus"), report.functions.length)[0] ?? 0,
    file: parseNumbers(text("file"), report.files.length)[0] ?? 0,
    range: interval("range"),
    window: interval("window"),
    threads: parseNumbers(text("threads"), report.threads.length),
    states: parseNumbers(text("states"), 3),
    zoom: parseNumbers(text("zoom"), report.functions.length),
  };
  return state;
}

/** @param {ViewState} state */
export function formatFragment(state) {
  const fragment = new URLSearchParams();
  for (const [key, value] of Object.entries(state)) {
    const text = Array.isArray(value) ? value.join("_") : String(value || "");
    if (text) fragment.set(key, text);
  }
  return `#${fragment}`;
}

/**
 * The list with an item added, or taken out if it was there.
 * @param {number[]} list @param {number} item
 */
export function toggled(list, item) {
  return list.includes(item) ? list.filter((other) => other !== item) : [...list, item];
}
