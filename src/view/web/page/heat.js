// The selection's samples on each source line and each instruction.

/** @typedef {{self: Map<number, number>, total: Map<number, number>}} Sums */

/** @param {Map<number, number>} sums @param {number} key @param {number} amount */
function addTo(sums, key, amount) {
  if (amount) sums.set(key, (sums.get(key) ?? 0) + amount);
}

export class Heat {
  /** @param {import("./selection.js").Selection} selection */
  constructor({ report, counts }) {
    const { stacks, samples } = report.profile;
    this.report = report;
    this.self = new Float64Array(stacks.caller.length);
    for (let row = 0; row < counts.length; row++) this.self[samples.stack[row]] += counts[row];
    this.total = this.self.slice();
    for (let stack = this.total.length - 1; stack > 0; stack--) {
      this.total[stacks.caller[stack]] += this.total[stack];
    }
  }

  /**
   * Sums by the keys that each location has, the first being its own and the rest those of calls
   * that were inlined. A sample counts once toward a key, however deep a recursion is.
   * @param {(number[] | undefined)[]} keysOf by location @returns {Sums}
   */
  sum(keysOf) {
    const { caller, location } = this.report.profile.stacks;
    const sums = { self: new Map(), total: new Map() };
    /** The nearest caller that has keys. */
    const above = new Uint32Array(caller.length);
    for (let stack = 1; stack < caller.length; stack++) {
      if (!this.total[stack]) continue;
      above[stack] = keysOf[location[caller[stack]]] ? caller[stack] : above[caller[stack]];
      const keys = keysOf[location[stack]];
      if (!keys) continue;
      addTo(sums.self, keys[0], this.self[stack]);
      keys.forEach((key, place) => {
        let outer = above[stack];
        while (outer && !keysOf[location[outer]]?.includes(key)) outer = above[outer];
        if (!outer && keys.indexOf(key) === place) addTo(sums.total, key, this.total[stack]);
      });
    }
    return sums;
  }

  /**
   * The frames of a location, innermost first.
   * @param {number} location
   */
  framesAt(location) {
    const { frames, locations } = this.report.profile;
    const chain = [];
    for (let frame = locations.frame[location]; frame; frame = frames.outer[frame])
      chain.push(frame);
    return chain;
  }

  /** @param {number} file */
  byLine(file) {
    const { frames, locations } = this.report.profile;
    const sums = this.sum(
      Array.from(locations.frame, (_, location) => {
        const lines = this.framesAt(location).map((f) =>
          frames.file[f] === file ? frames.line[f] : 0,
        );
        return lines.some(Boolean) ? lines : undefined;
      }),
    );
    sums.self.delete(0);
    sums.total.delete(0);
    return sums;
  }

  /**
   * The keys are places in the listing.
   * @param {Listing} listing
   */
  byInstruction({ first, instructions }) {
    return this.sum(
      Array.from(this.report.profile.locations.instruction, (number) =>
        number >= first && number < first + instructions.length ? [number - first] : undefined,
      ),
    );
  }

  /**
   * Where a function spends most: a line of it, and the listing that holds its code, which is
   * another function's if it was inlined.
   * @param {number} id
   */
  hottest(id) {
    const {
      listings,
      functions,
      profile: { frames, locations, stacks },
    } = this.report;
    const weights = new Float64Array(locations.frame.length);
    for (let stack = 1; stack < this.total.length; stack++) {
      weights[stacks.location[stack]] += this.total[stack];
    }
    const [byFrame, byHost] = [new Map(), new Map()];
    weights.forEach((weight, location) => {
      const chain = weight ? this.framesAt(location) : [];
      const own = chain.find((frame) => frames.function[frame] === id);
      if (!own) return;
      if (frames.file[own]) addTo(byFrame, own, weight);
      addTo(byHost, frames.function[chain[chain.length - 1]], weight);
    });
    const frame = heaviestKey(byFrame);
    const host = heaviestKey(byHost) ?? id;
    const declared = functions[id];
    const exact = frame && (this.report.mode !== "trace" || !declared.file);
    return {
      file: exact ? frames.file[frame] : declared.file,
      line: exact ? frames.line[frame] : declared.line,
      listing: listings.find((listing) => listing.function === host),
    };
  }
}

/** @param {Map<number, number>} sums */
export function heaviestKey(sums) {
  let best;
  for (const entry of sums) if (!best || entry[1] > best[1]) best = entry;
  return best?.[0];
}
