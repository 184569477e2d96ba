// Draws a call tree as boxes, callers above callees, and lets the mouse and the keys move in it.

import { element, fitText, hideTooltip, keyName, prepareCanvas, showTooltip } from "./dom.js";
import { trunkOf } from "./tree.js";

/** @typedef {import("./tree.js").Branch} Branch */
/** @typedef {{branch: Branch, left: number, width: number}} Box */
/** @typedef {{depth: number, left: number, width: number}} Crumbs */

const ROW_HEIGHT = 19;
const NARROWEST = 0.75;

export class FlameGraph {
  /**
   * @param {import("./model.js").Model} model
   * @param {{colour: (branch: Branch) => string,
   *          describe: (branch: Branch) => string[],
   *          whyEmpty: () => import("./dom.js").Content}} style
   */
  constructor(model, style) {
    this.model = model;
    this.style = style;
    this.root = /** @type {Branch | undefined} */ (undefined);
    this.selected = /** @type {Branch | undefined} */ (undefined);
    this.zoomed = /** @type {Branch | undefined} */ (undefined);
    /** The boxes of each depth, from left to right. */
    this.rows = /** @type {Box[][]} */ ([]);
    /** Runs of callees that are each too narrow for a box. A gap would look like self time. */
    this.crumbs = /** @type {Crumbs[]} */ ([]);
    this.canvas = element("canvas");
    this.extent = element("div", "", this.canvas);
    this.scroller = element("div", "flame", this.extent);
    this.scroller.tabIndex = 0;
    this.scroller.setAttribute("role", "application");
    this.scroller.setAttribute("aria-label", "Flame graph. Arrows move, Enter zooms.");
    this.status = element("div", "status");
    this.status.setAttribute("aria-live", "polite");
    this.empty = element("p", "empty");
    this.element = element("div", "column", this.empty, this.scroller, this.status);

    this.scroller.addEventListener("scroll", () => this.draw());
    this.scroller.addEventListener("keydown", (event) => this.onKey(event));
    this.canvas.addEventListener("mousemove", (event) => this.onHover(event));
    this.canvas.addEventListener("mouseleave", hideTooltip);
    this.canvas.addEventListener("click", (event) => {
      const branch = this.branchAt(event);
      // The first click of the two has selected a box, and moved it by zooming.
      if (event.detail === 2) model.showSource(this.selected?.function ?? 0);
      else if (branch) this.zoomTo(branch);
    });
    new ResizeObserver(() => this.draw()).observe(this.scroller);
  }

  /** @param {Branch} root @param {import("./selection.js").Weights} weights its own */
  show(root, weights) {
    const zoomed = root.follow(this.model.state.zoom);
    const selected = this.model.selectedBranch(zoomed, weights);
    const before = { zoomed: this.zoomed, selected: this.selected };
    Object.assign(this, { root, zoomed, selected });
    this.empty.hidden = root.total > 0;
    this.empty.replaceChildren(root.total ? "" : this.style.whyEmpty());
    if (zoomed !== before.zoomed) this.skipTrunk(zoomed);
    if (selected !== before.selected && (selected !== zoomed || zoomed === before.zoomed))
      this.reveal(selected.depth);
    this.draw();
  }

  /**
   * Scrolls so that the first fork below a branch is in the upper part, if it would not be.
   * @param {Branch} branch
   */
  skipTrunk(branch) {
    const fork = trunkOf(branch, 0.9).pop() ?? branch;
    const top = Math.max(0, fork.depth * ROW_HEIGHT - Math.floor(this.scroller.clientHeight / 3));
    const { scrollTop } = this.scroller;
    const wanted = branch.parent
      ? Math.min(Math.max(top, scrollTop), (branch.depth - 1) * ROW_HEIGHT)
      : top;
    this.extent.style.height = `${wanted + this.scroller.clientHeight}px`;
    this.scroller.scrollTop = wanted - (wanted % ROW_HEIGHT);
  }

  /** @param {Branch} branch */
  zoomTo(branch) {
    this.model.navigate({ zoom: branch.path(), path: branch.path(), function: branch.function });
  }

  /**
   * Places the boxes down to some depth. The selected one has a box however narrow it is.
   * @param {Branch} zoomed @param {Branch} selected @param {number} depth
   */
  layOut(zoomed, selected, depth) {
    const way = new Set();
    for (let branch = selected; branch.parent; branch = branch.parent) way.add(branch);
    const width = this.scroller.clientWidth;
    this.rows = [];
    this.crumbs = [];
    for (let branch = /** @type {Branch | null} */ (zoomed); branch; branch = branch.parent) {
      this.rows[branch.depth] = [{ branch, left: 0, width }];
    }
    const scale = width / (zoomed.total || Infinity);
    while (this.rows.length <= depth) {
      const row = [];
      for (let { branch, left } of this.rows[this.rows.length - 1]) {
        let rest = 0;
        for (const child of branch.children) {
          if (child.total * scale < NARROWEST && !way.has(child)) {
            rest += child.total * scale;
          } else {
            row.push({ branch: child, left, width: child.total * scale });
            left += child.total * scale;
          }
        }
        if (rest >= NARROWEST) this.crumbs.push({ depth: branch.depth + 1, left, width: rest });
      }
      if (!row.length) break;
      this.rows.push(row);
    }
  }

  draw() {
    const { clientWidth, clientHeight, scrollTop } = this.scroller;
    if (!this.zoomed || !this.selected || !clientWidth) return;
    const first = Math.floor(scrollTop / ROW_HEIGHT);
    const last = Math.ceil((scrollTop + clientHeight) / ROW_HEIGHT);
    this.layOut(this.zoomed, this.selected, Math.max(last, this.selected.depth) + 8);
    const height = Math.max(scrollTop + clientHeight, (this.rows.length + 1) * ROW_HEIGHT);
    this.extent.style.height = `${height}px`;
    const context = prepareCanvas(this.canvas, clientWidth, clientHeight);
    context.translate(0, -scrollTop);
    context.fillStyle = this.model.palette.muted;
    for (const { depth, left, width } of this.crumbs) {
      context.fillRect(left, depth * ROW_HEIGHT, width, ROW_HEIGHT - 1);
    }
    for (const row of this.rows.slice(first, last))
      for (const box of row) this.drawBox(context, box);
    const [name, ...details] = this.style.describe(this.selected);
    this.status.replaceChildren(
      element("b", "", name),
      ...details.map((d) => element("span", "", d)),
    );
  }

  /** @param {CanvasRenderingContext2D} context @param {Box} box */
  drawBox(context, { branch, left, width }) {
    const { matches, palette } = this.model;
    const top = branch.depth * ROW_HEIGHT;
    const found = matches?.[branch.function];
    const quiet = matches ? !found : branch.depth < (this.zoomed?.depth ?? 0);
    const inner = width > 3 ? width - 1 : width;
    context.globalAlpha = quiet ? 0.35 : 1;
    context.fillStyle = this.style.colour(branch);
    context.fillRect(left, top, inner, ROW_HEIGHT - 1);
    context.globalAlpha = quiet ? 0.7 : 1;
    context.fillStyle = quiet ? palette.ink : palette.boxInk;
    context.strokeStyle = palette.ink;
    if (found) context.fillRect(left, top + ROW_HEIGHT - 3, inner, 2);
    if (width > 24) {
      const label = fitText(context, this.model.nameOf(branch), width - 8);
      context.fillText(label, left + 4, top + ROW_HEIGHT / 2);
    }
    if (branch === this.selected && branch.function) {
      context.lineWidth = 2;
      context.strokeRect(left + 1, top + 1, Math.max(1, inner - 2), ROW_HEIGHT - 3);
    }
  }

  /** @param {MouseEvent} event */
  branchAt({ offsetX, offsetY }) {
    const row = this.rows[Math.floor((offsetY + this.scroller.scrollTop) / ROW_HEIGHT)];
    return row?.find(({ left, width }) => offsetX >= left && offsetX < left + width)?.branch;
  }

  /** @param {MouseEvent} event */
  onHover(event) {
    const branch = this.branchAt(event);
    this.canvas.style.cursor = branch ? "pointer" : "";
    if (branch) showTooltip(event, ...this.style.describe(branch));
    else hideTooltip();
  }

  /** @param {number} depth */
  reveal(depth) {
    const { scrollTop, clientHeight } = this.scroller;
    const lowest = (depth + 4) * ROW_HEIGHT - clientHeight;
    const wanted = Math.max(0, Math.min((depth - 1) * ROW_HEIGHT, Math.max(scrollTop, lowest)));
    this.extent.style.height = `${wanted + clientHeight}px`;
    this.scroller.scrollTop = wanted;
  }

  /** @param {KeyboardEvent} event */
  onKey(event) {
    if (!this.selected) return;
    const { depth, parent } = this.selected;
    const row = this.rows[depth];
    const place = row.findIndex(({ branch }) => branch === this.selected);
    /** @type {Record<string, Branch | null | undefined>} */
    const moves = {
      ArrowUp: parent,
      ArrowDown: this.rows[depth + 1]?.find(({ branch }) => branch.parent === this.selected)
        ?.branch,
      ArrowLeft: row[place - 1]?.branch,
      ArrowRight: row[place + 1]?.branch,
      Home: this.root,
    };
    const key = keyName(event);
    if (key === "Enter") {
      this.zoomTo(this.selected);
    } else if (key === "Backspace") {
      if (this.zoomed?.parent) this.zoomTo(this.zoomed.parent);
    } else if (key in moves) {
      const branch = moves[key] ?? this.selected;
      this.model.update({ function: branch.function, path: branch.parent ? branch.path() : [0] });
    } else {
      return;
    }
    event.preventDefault();
  }
}
