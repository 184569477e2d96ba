// A track for each thread, coloured by state. Dragging chooses a time range, and clicking a name
// chooses threads, for every panel.

import { Activity } from "./activity.js";
import { element, fitText, hideTooltip, keyName, prepareCanvas, showTooltip } from "./dom.js";
import { formatAmount, formatDuration, formatPercent, formatPlural } from "./format.js";
import { Memo } from "./model.js";
import { STATE_NAMES } from "./palette.js";
import { ALL_THREADS, Tracks } from "./tracks.js";
import { toggled } from "./view_state.js";

const AXIS_HEIGHT = 20;
const LABEL_WIDTH = 220;

export class Timeline {
  /** @param {import("./model.js").Model} model */
  constructor(model) {
    this.model = model;
    this.tracks = new Tracks(model.report);
    this.activity = new Activity(model, this.tracks);
    const count = this.tracks.threads.length;
    this.trackHeight = !model.report.hasTimes ? 20 : count <= 2 ? 44 : count <= 5 ? 28 : 20;
    this.drawn = new Memo();
    /** The track that the keys act on, once they have been used. */
    this.cursor = -1;
    this.canvas = element("canvas");
    const extent = element("div", "", this.canvas);
    extent.style.height = `${AXIS_HEIGHT + count * this.trackHeight}px`;
    this.element = element("div", "timeline", extent);
    this.element.tabIndex = 0;
    this.element.setAttribute("role", "application");
    this.element.setAttribute("aria-label", "Timeline. Plus narrows the range and arrows move it.");

    this.element.addEventListener("scroll", () => this.render());
    this.element.addEventListener("keydown", (event) => this.onKey(event));
    this.canvas.addEventListener("pointerdown", (event) => this.onPress(event));
    this.canvas.addEventListener("mousemove", (event) => this.onHover(event));
    this.canvas.addEventListener("mouseleave", hideTooltip);
    new ResizeObserver(() => this.render()).observe(this.element);
  }

  /** The times at the left and right edges. */
  get window() {
    const { state, report } = this.model;
    return state.window.length ? state.window : [0, report.duration];
  }

  get plotWidth() {
    return Math.max(1, this.element.clientWidth - LABEL_WIDTH);
  }

  /** @param {number} time */
  xOf(time) {
    const [from, to] = this.window;
    return LABEL_WIDTH + Math.max(0, Math.min(1, (time - from) / (to - from))) * this.plotWidth;
  }

  /** @param {number} x */
  timeAt(x) {
    const [from, to] = this.window;
    const share = Math.max(0, Math.min(1, (x - LABEL_WIDTH) / this.plotWidth));
    return this.snapped(from + share * (to - from));
  }

  /**
   * A range is exact only if it cuts through no slice of a trace.
   * @param {number} time
   */
  snapped(time) {
    const { slice, duration } = this.model.report;
    return Math.min(duration, Math.round(time / (slice || 1)) * (slice || 1));
  }

  /** @param {MouseEvent} event @returns {number | undefined} */
  threadAt({ offsetY }) {
    if (offsetY < AXIS_HEIGHT) return undefined;
    const y = offsetY - AXIS_HEIGHT + this.element.scrollTop;
    return this.threadOf(Math.floor(y / this.trackHeight));
  }

  /** @param {number} track @returns {number | undefined} */
  threadOf(track) {
    const thread = this.tracks.threads[track];
    return thread === ALL_THREADS ? undefined : thread;
  }

  render() {
    const { clientWidth, clientHeight, scrollTop } = this.element;
    const { state, palette } = this.model;
    const inputs = [
      clientWidth,
      clientHeight,
      scrollTop,
      palette,
      this.cursor,
      state.range,
      state.window,
      state.threads,
      state.states,
      state.search || state.function,
    ];
    if (clientWidth) this.drawn.get(inputs, () => this.draw());
  }

  draw() {
    const { clientWidth, clientHeight, scrollTop } = this.element;
    const { state, palette, report } = this.model;
    const context = prepareCanvas(this.canvas, clientWidth, clientHeight);
    const first = Math.floor(scrollTop / this.trackHeight);
    const last = Math.min(this.tracks.threads.length, first + clientHeight / this.trackHeight + 1);
    for (let track = first; track < last; track++) {
      this.drawTrack(context, track, AXIS_HEIGHT + track * this.trackHeight - scrollTop);
    }
    context.clearRect(0, 0, clientWidth, AXIS_HEIGHT);
    context.fillStyle = palette.faintInk;
    context.fillText(formatPlural(this.tracks.threadCount, "threads"), 12, AXIS_HEIGHT / 2);
    if (report.hasTimes) this.drawAxis(context);
    else context.fillText(`Share of all ${report.unit}`, LABEL_WIDTH, AXIS_HEIGHT / 2);
    if (!state.range.length) return;
    const [left, right] = state.range.map((time) => this.xOf(time));
    context.fillStyle = palette.veil;
    context.fillRect(LABEL_WIDTH, AXIS_HEIGHT, left - LABEL_WIDTH, clientHeight);
    context.fillRect(right, AXIS_HEIGHT, clientWidth - right, clientHeight);
    context.strokeStyle = palette.accent;
    context.lineWidth = 2;
    context.strokeRect(left, AXIS_HEIGHT, right - left, clientHeight - AXIS_HEIGHT - 1);
  }

  /** @param {CanvasRenderingContext2D} context */
  drawAxis(context) {
    const [from, to] = this.window;
    const rough = Math.max(1, ((to - from) * 90) / this.plotWidth);
    const power = 10 ** Math.floor(Math.log10(rough));
    const step = power * ([1, 2, 5].find((factor) => factor * power >= rough) ?? 10);
    for (let tick = Math.ceil(from / step); tick * step < to; tick++) {
      const x = Math.round(this.xOf(tick * step));
      context.fillRect(x, 4, 1, AXIS_HEIGHT - 4);
      const label = formatDuration(tick * step, step);
      const fits = x + 5 + context.measureText(label).width < this.element.clientWidth;
      if (fits) context.fillText(label, x + 5, AXIS_HEIGHT / 2);
    }
  }

  /** @param {CanvasRenderingContext2D} context @param {number} track @param {number} top */
  drawTrack(context, track, top) {
    const { state, palette, report } = this.model;
    const thread = this.tracks.threads[track];
    const { name, tid, start, end } = report.threads[thread] ?? {
      name: "All threads",
      start: 0,
      end: 0,
    };
    const middle = top + this.trackHeight / 2;
    const chosen = state.threads.includes(thread);
    context.fillStyle = palette.rule;
    if (track === this.cursor) context.fillRect(0, top, LABEL_WIDTH, this.trackHeight);
    context.fillRect(0, top, LABEL_WIDTH, 1);
    context.fillStyle = palette.accent;
    if (chosen) context.fillRect(0, top, 4, this.trackHeight);
    context.globalAlpha = chosen || !state.threads.length ? 1 : 0.35;
    context.fillStyle = palette.ink;
    context.fillText(fitText(context, name || "thread", LABEL_WIDTH - 84), 12, middle);
    context.fillStyle = palette.faintInk;
    context.textAlign = "right";
    context.fillText(tid ? String(tid) : "", LABEL_WIDTH - 10, middle);
    context.textAlign = "left";

    if (report.hasTimes) {
      context.fillStyle = palette.muted;
      context.fillRect(
        this.xOf(start),
        top + this.trackHeight - 1,
        this.xOf(end) - this.xOf(start),
        1,
      );
      const area = {
        left: LABEL_WIDTH,
        top: top + 2,
        width: this.plotWidth,
        height: this.trackHeight - 3,
      };
      this.activity.draw(context, thread, this.window, area);
    } else {
      const width = ((this.plotWidth - 70) * this.tracks.counts[thread]) / this.tracks.total;
      context.fillText(
        formatPercent(this.tracks.counts[thread], this.tracks.total),
        LABEL_WIDTH + width + 6,
        middle,
      );
      context.fillStyle = palette.states[0];
      context.fillRect(LABEL_WIDTH, top + 3, width, this.trackHeight - 6);
    }
    context.globalAlpha = 1;
  }

  /** @param {PointerEvent} press */
  onPress(press) {
    const { model, canvas } = this;
    const thread = this.threadAt(press);
    if (press.button) return;
    if (press.offsetX < LABEL_WIDTH || !model.report.hasTimes) {
      const { threads } = model.state;
      const adds = press.ctrlKey || press.metaKey || press.shiftKey || `${threads}` === `${thread}`;
      model.navigate({
        threads: thread === undefined ? [] : adds ? toggled(threads, thread) : [thread],
      });
      return;
    }
    const anchor = press.offsetX;
    const drag = (/** @type {PointerEvent} */ { offsetX }) => {
      const range = [anchor, offsetX].map((x) => this.timeAt(x)).sort((a, b) => a - b);
      model.update({ range: Math.abs(offsetX - anchor) > 2 && range[0] < range[1] ? range : [] });
    };
    hideTooltip();
    model.navigate({ range: [] });
    canvas.setPointerCapture(press.pointerId);
    canvas.addEventListener("pointermove", drag);
    canvas.addEventListener(
      "lostpointercapture",
      () => canvas.removeEventListener("pointermove", drag),
      { once: true },
    );
  }

  /** @param {MouseEvent} event */
  onHover(event) {
    const { report } = this.model;
    const thread = this.threadAt(event);
    const onPlot = event.offsetX >= LABEL_WIDTH && report.hasTimes;
    this.canvas.style.cursor = onPlot ? "col-resize" : "pointer";
    if (thread === undefined || event.buttons) {
      hideTooltip();
      return;
    }
    const { name, tid, pid } = report.threads[thread];
    const time = this.timeAt(event.offsetX);
    showTooltip(
      event,
      name || "thread",
      ...(onPlot
        ? [
            `At ${formatDuration(time, (this.window[1] - this.window[0]) / 1000)}`,
            ...this.doing(thread, time),
          ]
        : [
            `Thread ${tid} of process ${pid}`,
            formatAmount(report, this.tracks.counts[thread]),
            "Click to show only this thread; Ctrl-click adds it",
          ]),
    );
  }

  /**
   * The state and the innermost frames of a thread.
   * @param {number} thread @param {number} time
   */
  doing(thread, time) {
    const { report, paths } = this.model;
    const { samples } = report.profile;
    const row = this.tracks.rowAt(thread, time, (this.window[1] - this.window[0]) / this.plotWidth);
    if (row < 0 || report.slice) return [];
    const cause = samples.cause[row] ? `: ${report.causes[samples.cause[row]]}` : "";
    const lines = report.mode === "wall" ? [STATE_NAMES[samples.state[row]] + cause] : [];
    let node = paths.nodeOfStack[0][samples.stack[row]];
    for (let shown = 0; node && shown < 8; node = paths.parent[node], shown++) {
      lines.push((shown ? "← " : "") + report.functions[paths.function[node]].name);
    }
    return lines;
  }

  /** @param {KeyboardEvent} event */
  onKey(event) {
    const { state, report } = this.model;
    const key = keyName(event);
    const [from, to] = state.range.length ? state.range : this.window;
    const quarter = Math.ceil((to - from) / 4);
    const [back, on] = [Math.min(quarter, from), Math.min(quarter, report.duration - to)];
    /** @type {Record<string, number[]>} */
    const ranges = {
      ArrowLeft: [from - back, to - back],
      ArrowRight: [from + on, to + on],
      "+": [from + quarter, to - quarter],
      "-": [Math.max(0, from - 2 * quarter), Math.min(report.duration, to + 2 * quarter)],
    };
    if (key in ranges && report.hasTimes) {
      const range = ranges[key].map((time) => this.snapped(time));
      if (range[0] < range[1]) this.model.update({ range });
    } else if (key === "ArrowUp" || key === "ArrowDown") {
      const wanted = this.cursor + (key === "ArrowUp" ? -1 : 1);
      this.cursor = Math.max(0, Math.min(this.tracks.threads.length - 1, wanted));
      this.element.scrollTop =
        (this.cursor + 0.5) * this.trackHeight - this.element.clientHeight / 2;
      this.render();
    } else if ((key === " " || key === "Enter") && this.cursor >= 0) {
      const thread = this.threadOf(this.cursor);
      this.model.navigate({ threads: thread === undefined ? [] : toggled(state.threads, thread) });
    } else {
      return;
    }
    event.preventDefault();
  }
}
