// Colours for the canvases. They are tints of the Okabe-Ito set, and every scale runs between blue
// and orange, so they stay apart under the common kinds of colour blindness.

/** @typedef {[red: number, green: number, blue: number]} Rgb */

export const STATE_NAMES = ["running", "runnable", "blocked"];

/** @type {Rgb} */ const ORANGE = [230, 159, 0];
/** @type {Rgb} */ const SKY = [86, 180, 233];
/** @type {Rgb} */ const GREEN = [0, 158, 115];
/** @type {Rgb} */ const YELLOW = [240, 228, 66];
/** @type {Rgb} */ const BLUE = [0, 114, 178];
/** @type {Rgb} */ const VERMILION = [213, 94, 0];
/** @type {Rgb} */ const PURPLE = [204, 121, 167];
/** @type {Rgb} */ const GREY = [150, 155, 163];

/** The busiest modules get these, the kernel gets purple, and the rest grey. */
export const MODULE_HUES = [ORANGE, SKY, GREEN, YELLOW, BLUE];
export const KERNEL_HUE = PURPLE;
export const OTHER_HUE = GREY;
export const HUES = [...MODULE_HUES, KERNEL_HUE, OTHER_HUE];

/** @param {Rgb} from @param {Rgb} to @param {number} share @returns {Rgb} */
function mix(from, to, share) {
  const part = (/** @type {number} */ i) => Math.round(from[i] + (to[i] - from[i]) * share);
  return [part(0), part(1), part(2)];
}

/** @param {Rgb} colour */
function css(colour) {
  return `rgb(${colour.join()})`;
}

export class Palette {
  /** @param {boolean} dark */
  constructor(dark) {
    this.dark = dark;
    /** @type {Rgb} */
    this.paper = dark ? [24, 26, 31] : [255, 255, 255];
    /** Boxes are light in both themes, since dark tints of these hues are hard to tell apart. */
    this.boxPaper = mix(this.paper, [255, 255, 255], 0.75);
    this.boxInk = "#16181d";
    this.ink = dark ? "#f2f3f5" : "#16181d";
    this.faintInk = dark ? "#9ba1ad" : "#5f6672";
    this.rule = dark ? "#343842" : "#dfe2e7";
    this.veil = dark ? "rgba(24,26,31,0.7)" : "rgba(255,255,255,0.7)";
    this.accent = dark ? "#6cb8f0" : "#0067b0";
    this.muted = this.tint(GREY, 0.22);
    this.plainBox = css(mix(this.boxPaper, GREY, dark ? 0.7 : 0.22));
    this.states = [css(ORANGE), dark ? "#dba3c3" : "#a8487f", this.tint(SKY, 0.5)];
  }

  /** @param {Rgb} hue @param {number} strength from 0, the background, to 1 */
  tint(hue, strength) {
    return css(mix(this.paper, hue, strength));
  }

  /**
   * A colour that text can be read on.
   * @param {Rgb} hue @param {number} variation from 0 to 1
   */
  box(hue, variation = 0.5) {
    return css(mix(this.boxPaper, hue, (this.dark ? 0.62 : 0.48) + 0.14 * variation));
  }

  /**
   * For marks without text.
   * @param {Rgb} hue
   */
  solid(hue) {
    return this.tint(hue, 0.85);
  }

  /** @param {number} blocked the share of the time, from 0 to 1 */
  activity(blocked) {
    return this.box(mix(ORANGE, SKY, blocked));
  }

  /** @param {number} change from -1, gone, to 1, new */
  change(change) {
    const strength = Math.sqrt(Math.abs(change));
    const hue = mix(GREY, change > 0 ? VERMILION : SKY, strength);
    return css(mix(this.boxPaper, hue, 0.25 + 0.5 * strength));
  }
}
