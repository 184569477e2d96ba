// Zoom and search for the flame graph. Each frame is a nested <svg>, which clips its own label.
"use strict";

/**
 * @typedef {object} Frame
 * @property {SVGSVGElement} element
 * @property {string} name
 * @property {number} left Where it starts, as a percentage of the whole.
 * @property {number} width
 * @property {number} y
 */

/** @param {string} id */
function byId(id) {
    return /** @type {Element} */ (document.getElementById(id));
}

/**
 * @param {Element} element
 * @param {string} name
 */
function numberOf(element, name) {
    return parseFloat(element.getAttribute(name) ?? "0");
}

/** @type {Frame[]} In depth-first order. */
const boxes = Array.from(byId("frames").querySelectorAll("svg"), (element) => ({
    element,
    name: element.querySelector("text")?.textContent ?? "",
    left: numberOf(element, "x"),
    width: numberOf(element, "width"),
    y: numberOf(element, "y"),
}));

/** @param {Frame} focus */
function zoom(focus) {
    const scale = 100 / focus.width;
    const middle = focus.left + focus.width / 2;
    for (const frame of boxes) {
        const isCaller = frame.y > focus.y;
        const centre = frame.left + frame.width / 2;
        const shown = isCaller
            ? frame.left <= middle && middle <= frame.left + frame.width
            : focus.left <= centre && centre <= focus.left + focus.width;
        frame.element.classList.toggle("hidden", !shown);
        frame.element.classList.toggle("caller", isCaller);
        frame.element.setAttribute("x", `${isCaller ? 0 : (frame.left - focus.left) * scale}%`);
        frame.element.setAttribute("width", `${isCaller ? 100 : frame.width * scale}%`);
    }
    byId("reset").classList.toggle("hidden", focus === boxes[0]);
}

/**
 * Text that is no regular expression is looked for as it is.
 * @param {string} text
 * @returns {(name: string) => boolean}
 */
function matcher(text) {
    try {
        const pattern = new RegExp(text, "i");
        return (name) => name.includes(text) || pattern.test(name);
    } catch {
        return (name) => name.includes(text);
    }
}

/** @param {string} text */
function search(text) {
    const matches = matcher(text);
    let share = 0;
    let countedUpTo = 0;
    for (const frame of boxes) {
        const found = text !== "" && frame !== boxes[0] && matches(frame.name);
        frame.element.classList.toggle("found", found);
        if (found && frame.left + frame.width / 2 > countedUpTo) {
            share += frame.width;
            countedUpTo = frame.left + frame.width;
        }
    }
    byId("matched").textContent = text ? `Matched: ${share.toFixed(1)}%` : "";
}

function askAndSearch() {
    search(window.prompt("Search for a function (a regular expression)") ?? "");
}

for (const frame of boxes) {
    frame.element.addEventListener("click", () => zoom(frame));
    frame.element.addEventListener("mouseover", () => {
        byId("details").textContent = frame.element.querySelector("title")?.textContent ?? "";
    });
}
byId("reset").addEventListener("click", () => zoom(boxes[0]));
byId("search").addEventListener("click", askAndSearch);
window.addEventListener("keydown", (event) => {
    if (event.key === "/" || (event.key === "f" && (event.ctrlKey || event.metaKey))) {
        event.preventDefault();
        askAndSearch();
    } else if (event.key === "Escape" && boxes.length) {
        search("");
        zoom(boxes[0]);
    }
});
search(new URLSearchParams(window.location.search).get("s") ?? "");
