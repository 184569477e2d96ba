// Everything that decides what the page shows. It lives in the URL's fragment, so a link, a reload
// and the Back button all bring a view back. Panels keep none of their own.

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
 * @param {string} fragment @param {Report} report @returns {ViewState}
 */
function parseFragment(fragment, report) {
  const given = new URLSearchParams(fragment.replace(/^#/, ""));
  const text = (/** @type {string} */ key) => given.get(key) ?? "";
  const list = (/** @type {string} */ key, limit = 2 ** 32) => parseNumbers(text(key), limit);
  const number = (/** @type {string} */ key, limit = 2 ** 32) => list(key, limit)[0] ?? 0;
  const interval = (/** @type {string} */ key) => {
    const ends = list(key, report.duration + 1);
    return report.hasTimes && ends.length === 2 && ends[0] < ends[1] ? ends : [];
  };
  return {
    tab: text("tab"),
    pane: text("pane"),
    theme: text("theme"),
    search: text("search"),
    sort: text("sort"),
    diffSort: text("diffSort"),
    fileSort: text("fileSort"),
    invert: text("invert") === "true",
    focus: number("focus", report.functions.length),
    range: interval("range"),
    window: interval("window"),
    threads: list("threads", report.threads.length),
    states: list("states", 3),
    zoom: list("zoom", report.functions.length),
    opened: list("opened"),
    closed: list("closed"),
    function: number("function", report.functions.length),
    path: list("path"),
    relative: list("relative"),
    line: number("line"),
    instruction: number("instruction"),
    file: number("file", report.files.length),
    fileLine: number("fileLine"),
    site: number("site"),
    crash: number("crash", report.crashes.length),
    frame: number("frame"),
    call: number("call"),
    callSet: number("callSet", report.callSets.length + 1),
  };
}

/** @param {ViewState} state */
function formatFragment(state) {
  const fragment = new URLSearchParams();
  for (const [key, value] of Object.entries(state)) {
    const text = Array.isArray(value) ? value.join("_") : String(value || "");
    if (text) fragment.set(key, text);
  }
  return `#${fragment}`;
}

/**
 * What loses its meaning when a part of the state changes.
 * @type {[keyof ViewState, Partial<ViewState>][]}
 */
const DEPENDENTS = [
  ["tab", { pane: "" }],
  ["invert", { zoom: [], path: [] }],
  ["focus", { zoom: [], path: [] }],
  ["function", { path: [], relative: [], line: 0, instruction: 0 }],
  ["range", { callSet: 0 }],
  ["path", { site: 0 }],
  ["file", { fileLine: 0 }],
  ["crash", { frame: 0, call: 0 }],
];

/** Browsers refuse a page that rewrites its address more than about 100 times in 10 seconds. */
const WRITE_PERIOD = 10000;
const PROMPT_WRITES = 50;

export class StateStore {
  /** @param {Report} report @param {() => void} onChange */
  constructor(report, onChange) {
    this.onChange = onChange;
    this.state = parseFragment(location.hash, report);
    this.recentWrites = /** @type {number[]} */ ([]);
    this.pendingSave = 0;
    addEventListener("hashchange", ({ newURL }) => {
      clearTimeout(this.pendingSave);
      // A save that was put off may have overwritten the address since it changed.
      if (location.href !== newURL) history.replaceState(null, "", newURL);
      this.state = parseFragment(location.hash, report);
      onChange();
    });
  }

  /** @param {Partial<ViewState>} changes @returns {ViewState} */
  with(changes) {
    const resets = DEPENDENTS.filter(([key]) => key in changes && changes[key] !== this.state[key]);
    return Object.assign({}, this.state, ...resets.map(([, reset]) => reset), changes);
  }

  /**
   * Changes the view, as a step that the Back button undoes.
   * @param {Partial<ViewState>} changes
   */
  navigate(changes) {
    if (this.pendingSave) this.save();
    const before = formatFragment(this.state);
    this.state = this.with(changes);
    const after = formatFragment(this.state);
    if (after !== before) history.pushState(null, "", after);
    this.onChange();
  }

  /**
   * The same for changes that come in quick series, as from typing or dragging.
   * @param {Partial<ViewState>} changes
   */
  update(changes) {
    this.state = this.with(changes);
    this.recentWrites = this.recentWrites.filter((time) => performance.now() - time < WRITE_PERIOD);
    clearTimeout(this.pendingSave);
    if (this.recentWrites.length < PROMPT_WRITES) this.save();
    else this.pendingSave = setTimeout(() => this.save(), WRITE_PERIOD / PROMPT_WRITES);
    this.onChange();
  }

  save() {
    clearTimeout(this.pendingSave);
    this.pendingSave = 0;
    this.recentWrites.push(performance.now());
    history.replaceState(null, "", formatFragment(this.state));
  }
}

/**
 * The list with an item added, or taken out if it was there.
 * @param {number[]} list @param {number} item
 */
export function toggled(list, item) {
  return list.includes(item) ? list.filter((other) => other !== item) : [...list, item];
}
