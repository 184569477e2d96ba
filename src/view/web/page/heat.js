// The selection's samples on each source line and each instruction.

/** @typedef {{self: Map<number, number>, total: Map<number, number>}} Sums */

/** A function that has less of its samples in its own lines is shown at its heaviest call. */
const STRAY_SHARE = 0.01;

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
    const { listings, functions, profile } = this.report;
    const { frames, locations, stacks } = profile;
    const [selves, totals] = [this.self, this.total].map((amounts) => {
      const sums = new Float64Array(locations.frame.length);
      amounts.forEach((amount, stack) => (sums[stacks.location[stack]] += amount));
      return sums;
    });
    const [ownLines, allLines, hosts] = [new Map(), new Map(), new Map()];
    /** One frame stands for all of a line. */
    const frameOfLine = new Map();
    totals.forEach((total, location) => {
      const chain = total ? this.framesAt(location) : [];
      const frame = chain.find((each) => frames.function[each] === id);
      if (!frame) return;
      addTo(hosts, frames.function[chain[chain.length - 1]], total);
      if (!frames.file[frame] || !frames.line[frame]) return;
      const line = `${frames.file[frame]}:${frames.line[frame]}`;
      if (!frameOfLine.has(line)) frameOfLine.set(line, frame);
      addTo(allLines, frameOfLine.get(line), total);
      if (frame === chain[0]) addTo(ownLines, frameOfLine.get(line), selves[location]);
    });
    const works = sumOf(ownLines) > STRAY_SHARE * sumOf(allLines);
    const frame = heaviestKey(works ? ownLines : allLines);
    const host = heaviestKey(hosts) ?? id;
    const listing = listings.find((each) => each.function === host);
    const sampled = frame && { file: frames.file[frame], line: frames.line[frame] };
    const { file, line } = sampled || functions[id];
    if (this.report.mode !== "trace") return { file, line, listing };
    return { file, line: this.mostRunLine(id, file, listing) ?? line, listing };
  }

  /**
   * A trace's stacks do not tell the lines of a function apart, but its counts do.
   * @param {number} id @param {number} file @param {Listing} [listing]
   */
  mostRunLine(id, file, listing) {
    const { functions, files } = this.report;
    const lines = new Map();
    if (listing?.function === id) {
      for (const { places, runs = 0 } of listing.instructions)
        if (places?.[2] === file) addTo(lines, places[3], runs);
    } else if (functions[id].file === file) {
      const first = functions[id].line;
      const end = functions
        .filter((other) => other.file === file && other.line > first)
        .reduce((least, { line }) => Math.min(least, line), Infinity);
      for (const [line, runs] of files[file].runs ?? [])
        if (line >= first && line < end) addTo(lines, line, runs);
    }
    lines.delete(0);
    return heaviestKey(lines);
  }
}

/** @param {Map<number, number>} sums */
function sumOf(sums) {
  return [...sums.values()].reduce((sum, each) => sum + each, 0);
}

/** @param {Map<number, number>} sums */
function heaviestKey(sums) {
  let best;
  for (const entry of sums) if (!best || entry[1] > best[1]) best = entry;
  return best?.[0];
}
