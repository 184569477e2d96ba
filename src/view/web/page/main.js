// The frame of the page: its tabs, its controls and the keys that work everywhere.

import { AboutPanel } from "./about_panel.js";
import { CoveragePanel } from "./coverage_panel.js";
import { crashLines } from "./crash_banner.js";
import { CrashPanel } from "./crash_panel.js";
import { DiffPanel } from "./diff_panel.js";
import { button, byId, element, hideTooltip, isShortcut, pressed } from "./dom.js";
import { FlamePanel } from "./flame_panel.js";
import { FunctionsPanel } from "./functions_panel.js";
import { LatencyPanel } from "./latency_panel.js";
import { Memo, Model } from "./model.js";
import { unpackReport } from "./payload.js";
import { SelectionBar } from "./selection_bar.js";
import { SourcePanel } from "./source_panel.js";
import { Timeline } from "./timeline.js";
import { TreePanel } from "./tree_panel.js";
import { WaitsPanel } from "./waits_panel.js";

/**
 * The tabs that a report has something for; the first is the default. `whole` names what the
 * choices do not narrow, or only those in `ignored`.
 * @param {Report} report
 * @returns {{name: string, title: string, View: new (model: Model) => Panel, inverts?: boolean,
 *            whole?: string, ignored?: (keyof ViewState)[]}[]}
 */
function tabsFor({ crashes, diff, hasStacks, latency, mode }) {
  return [
    {
      name: "crash",
      title: "Crash",
      View: CrashPanel,
      whole: "The stack and the last calls",
      wanted: crashes.length > 0,
    },
    {
      name: "diff",
      title: "Diff",
      View: DiffPanel,
      inverts: hasStacks,
      whole: "The changes",
      ignored: /** @type {(keyof ViewState)[]} */ (["range", "threads", "callSet"]),
      wanted: Boolean(diff),
    },
    { name: "flame", title: "Flame graph", View: FlamePanel, inverts: true, wanted: hasStacks },
    { name: "tree", title: "Call tree", View: TreePanel, inverts: true, wanted: hasStacks },
    { name: "functions", title: "Functions", View: FunctionsPanel, wanted: true },
    { name: "waits", title: "Waits", View: WaitsPanel, wanted: mode === "wall" },
    { name: "latency", title: "Latency", View: LatencyPanel, wanted: latency.length > 0 },
    {
      name: "source",
      title: "Source",
      View: SourcePanel,
      whole: mode === "trace" ? "The counts of lines and instructions" : "",
      wanted: true,
    },
    {
      name: "coverage",
      title: "Coverage",
      View: CoveragePanel,
      whole: "The counts",
      wanted: mode === "trace",
    },
    { name: "about", title: "About", View: AboutPanel, whole: "The figures", wanted: true },
  ].filter(({ wanted }) => wanted);
}

class Page {
  /** @param {Report} report */
  constructor(report) {
    this.model = new Model(report, () => this.render());
    this.tabs = tabsFor(report);
    this.panels = /** @type {Memo<Panel>} */ (new Memo());
    /** The pane that was last drawn as the active one. */
    this.pane = "";
    this.timeline = new Timeline(this.model);
    this.selectionBar = new SelectionBar(this.model, byId("selection"));
    this.search = /** @type {HTMLInputElement} */ (byId("search"));
    this.help = /** @type {HTMLDialogElement} */ (byId("help"));

    document.title = `${report.title} – footfall`;
    byId("title").textContent = byId("title").title = report.title;
    byId("mode").textContent = { cpu: "CPU", wall: "Wall clock", trace: "Trace" }[report.mode];
    if (report.caveats.length) {
      const [first, ...rest] = report.caveats;
      const more = rest.length ? element("b", "", `and ${rest.length} more`) : "";
      const open = () => this.model.navigate({ tab: "about" });
      byId("caveats").append(
        button(element("span", "", `⚠ ${first}`), report.caveats.join("\n"), open),
      );
      byId("caveats").firstElementChild?.append(more);
    }
    byId("timeline").append(this.timeline.element);
    byId("tabs").append(
      ...this.tabs.map(({ name, title }, place) => {
        const tab = button(title, `Key: ${place + 1}`, () => this.model.navigate({ tab: name }));
        tab.setAttribute("role", "tab");
        return tab;
      }),
    );

    this.actions = this.makeActions();
    for (const control of document.querySelectorAll("[data-key]")) {
      control.addEventListener("click", this.actions[control.getAttribute("data-key") ?? ""]);
    }
    this.search.addEventListener("input", () => this.setSearch(this.search.value));
    addEventListener("keydown", (event) => this.onKey(event));
    this.render();
  }

  get tab() {
    return this.tabs.find(({ name }) => name === this.model.state.tab) ?? this.tabs[0];
  }

  /** @returns {Panel} */
  get panel() {
    const { tab } = this;
    return this.panels.get([tab], () => new tab.View(this.model));
  }

  /**
   * A search selects its heaviest match, which stays selected when the search ends.
   * @param {string} search
   */
  setSearch(search) {
    this.model.update({ search, function: search ? 0 : this.panel.selectedFunction() });
  }

  /** @param {(id: number) => void} action */
  onSelectedFunction(action) {
    return () => {
      const id = this.panel.selectedFunction();
      if (id) action(id);
    };
  }

  /**
   * By key.
   * @returns {Record<string, () => void>}
   */
  makeActions() {
    const { model } = this;
    return {
      ...Object.fromEntries(
        this.tabs.map(({ name }, i) => [i + 1, () => model.navigate({ tab: name })]),
      ),
      "/": () => this.search.select(),
      "?": () => (this.help.open ? this.help.close() : this.help.showModal()),
      c: this.onSelectedFunction((id) =>
        model.navigate({ tab: "functions", pane: "", function: id, search: "" }),
      ),
      d: () => model.update({ theme: model.palette.dark ? "light" : "dark" }),
      f: this.onSelectedFunction((id) =>
        model.navigate({ focus: id === model.state.focus ? 0 : id, function: id, pane: "" }),
      ),
      i: () => this.tab.inverts && model.navigate({ invert: !model.state.invert }),
      s: this.onSelectedFunction((id) => model.showSource(id)),
      t: () => this.timeline.element.focus(),
      z: () => model.navigate({ window: model.state.range }),
      Escape: () => this.undo(),
    };
  }

  /** Takes back one choice, the narrowest first. */
  undo() {
    const { search, zoom, focus, range } = this.model.state;
    if (search) this.model.navigate({ search: "", function: this.panel.selectedFunction() });
    else if (zoom.length) this.model.navigate({ zoom: [] });
    else if (focus) this.model.navigate({ focus: 0 });
    else if (range.length) this.model.navigate({ range: [] });
    else this.model.navigate({ window: [], threads: [], states: [], callSet: 0 });
    this.panel.focus();
  }

  /** @param {KeyboardEvent} event */
  onKey(event) {
    if (event.defaultPrevented || isShortcut(event) || (this.help.open && event.key !== "?"))
      return;
    if (event.target === this.search) {
      if (event.key === "Escape") this.setSearch("");
      else if (event.key !== "Enter" && event.key !== "ArrowDown") return;
      this.panel.focus();
    } else if (event.key in this.actions) {
      this.actions[event.key]();
    } else {
      return;
    }
    event.preventDefault();
  }

  render() {
    const { state, palette } = this.model;
    const { tab, panel } = this;
    const arriving = !panel.element.isConnected;
    if (arriving) byId("panels").replaceChildren(panel.element);
    hideTooltip();
    byId("crashes").replaceChildren(...crashLines(this.model));
    document.documentElement.dataset.theme = palette.dark ? "dark" : "light";
    if (this.search.value !== state.search) this.search.value = state.search;
    this.tabs.forEach((each, place) => {
      byId("tabs").children[place].setAttribute("aria-selected", String(each === tab));
    });
    pressed(byId("invert"), state.invert).hidden = !tab.inverts;
    const { whole = "", ignored = ["range", "threads", "states", "focus", "callSet"] } = tab;
    this.selectionBar.render(whole, ignored);
    this.timeline.render();
    panel.render();
    const { activeElement } = document;
    const changedPane = state.pane !== this.pane && panel.element.contains(activeElement);
    this.pane = state.pane;
    if (arriving || changedPane || activeElement === document.body) panel.focus();
    for (const control of byId("on-function").children) {
      control.toggleAttribute("disabled", !panel.selectedFunction());
    }
  }
}

async function start() {
  try {
    const report = await unpackReport(byId("report").textContent ?? "");
    byId("page").hidden = false;
    new Page(report);
    byId("loading").remove();
    performance.mark("ready");
  } catch (error) {
    byId("page").hidden = true;
    byId("loading").replaceChildren(
      element("b", "", "This report cannot be shown. "),
      `The file may be cut off, or the browser too old. (${error})`,
    );
  }
}

addEventListener("DOMContentLoaded", start);
