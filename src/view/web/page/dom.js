// Builds elements. Strings only ever become text nodes, so no name can turn into markup.

/** @typedef {Node | string} Content */

/**
 * @template {keyof HTMLElementTagNameMap} Tag
 * @param {Tag} tag @param {string} className @param {Content[]} children
 */
export function element(tag, className = "", ...children) {
  const made = document.createElement(tag);
  if (className) made.className = className;
  made.append(...children);
  return made;
}

/** @param {Content} label @param {string} hint @param {() => void} action */
export function button(label, hint, action, className = "") {
  const made = element("button", className, label);
  made.title = hint;
  made.addEventListener("click", action);
  return made;
}

/**
 * A button that shows whether it is on.
 * @param {HTMLElement} made @param {boolean} on
 */
export function pressed(made, on) {
  made.setAttribute("aria-pressed", String(on));
  return made;
}

/** @param {string} colour */
export function swatch(colour) {
  const made = element("span", "swatch");
  made.style.background = colour;
  return made;
}

/**
 * Text in front of a bar.
 * @param {string} text @param {number} share from 0 to 1
 */
export function meter(text, share, className = "") {
  const made = element("span", `meter ${className}`, text);
  made.style.setProperty("--share", `${(100 * Math.min(share, 1)).toFixed(1)}%`);
  return made;
}

/**
 * A titled part of a panel.
 * @param {Content} title @param {Content[]} body
 */
export function pane(title, ...body) {
  return element("section", "pane", element("h2", "", title), ...body);
}

/** @param {string} id */
export function byId(id) {
  return /** @type {HTMLElement} */ (document.getElementById(id));
}

/**
 * Sizes and clears a canvas, and gives a context that draws in CSS pixels.
 * @param {HTMLCanvasElement} canvas @param {number} width @param {number} height
 */
export function prepareCanvas(canvas, width, height) {
  canvas.width = Math.round(width * devicePixelRatio);
  canvas.height = Math.round(height * devicePixelRatio);
  canvas.style.width = `${width}px`;
  canvas.style.height = `${height}px`;
  const context = /** @type {CanvasRenderingContext2D} */ (canvas.getContext("2d"));
  context.scale(devicePixelRatio, devicePixelRatio);
  context.font = `12px ${getComputedStyle(document.body).fontFamily}`;
  context.textBaseline = "middle";
  return context;
}

/**
 * As much of a text as fits, with an ellipsis if it was cut.
 * @param {CanvasRenderingContext2D} context @param {string} text @param {number} width
 */
export function fitText(context, text, width) {
  let kept = text.slice(0, Math.floor(width / 3));
  let measured = context.measureText(kept).width;
  if (kept === text && measured <= width) return text;
  while (kept && measured > width - 10) {
    kept = kept.slice(0, Math.min(kept.length - 1, (kept.length * (width - 10)) / measured));
    measured = context.measureText(kept).width;
  }
  return kept.length > 1 ? `${kept.replace(/[\ud800-\udbff]$/, "")}…` : "";
}

/** @param {MouseEvent} event @param {Content[]} lines */
export function showTooltip(event, ...lines) {
  const tooltip = byId("tooltip");
  tooltip.replaceChildren(...lines.map((line) => element("div", "", line)));
  tooltip.hidden = false;
  const below = event.clientY + 18;
  const fits = below + tooltip.offsetHeight < innerHeight;
  const left = Math.max(0, Math.min(event.clientX + 12, innerWidth - tooltip.offsetWidth - 8));
  const top = fits ? below : event.clientY - tooltip.offsetHeight - 8;
  tooltip.style.transform = `translate(${left}px, ${top}px)`;
}

export function hideTooltip() {
  byId("tooltip").hidden = true;
}

/**
 * Whether a key belongs to the browser rather than to the page.
 * @param {KeyboardEvent} event
 */
export function isShortcut(event) {
  return event.ctrlKey || event.metaKey || event.altKey;
}

/**
 * The key's name, with vi's keys as arrows.
 * @param {KeyboardEvent} event
 */
export function keyName(event) {
  /** @type {Record<string, string>} */
  const vi = { h: "ArrowLeft", j: "ArrowDown", k: "ArrowUp", l: "ArrowRight", g: "Home", G: "End" };
  return isShortcut(event) ? "" : (vi[event.key] ?? event.key);
}
