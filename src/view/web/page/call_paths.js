// Every chain of functions in the report, as a tree in flat arrays. Node 0 is the root, and a
// parent comes before its children. It is built once; selections only put weights on it.

export class CallPaths {
  /** @param {Report} report */
  constructor(report) {
    const profiles = report.baseline ? [report.profile, report.baseline] : [report.profile];
    const chains = profiles.map(locationChains);
    let limit = 1;
    profiles.forEach(({ stacks }, which) => {
      const starts = chains[which].starts;
      for (const location of stacks.location) limit += starts[location + 1] - starts[location];
    });
    this.count = 1;
    this.parent = new Uint32Array(limit);
    this.function = new Uint32Array(limit);
    this.firstChild = new Uint32Array(limit);
    this.nextSibling = new Uint32Array(limit);
    /** Whether the function was inlined wherever it was seen here. */
    this.inlined = new Uint8Array(limit);

    const index = new Uint32Array(2 ** Math.ceil(Math.log2(1.5 * limit + 1)));
    /** The node of each stack, in the profile and in the baseline. */
    this.nodeOfStack = profiles.map((profile, which) => this.add(profile, chains[which], index));
    /** Whether no caller of a node is the same function: totals count only these. */
    this.outermost = new Uint8Array(this.count);
    /** A node's place in a depth-first walk, and that of the first node after all its callees. */
    this.enter = new Uint32Array(this.count);
    this.leave = new Uint32Array(this.count);
    this.walk(report.functions.length);
  }

  /** @param {Profile} profile @param {Chains} chains @param {Uint32Array} index */
  add({ stacks }, { starts, functions }, index) {
    const nodes = new Uint32Array(stacks.caller.length);
    for (let stack = 1; stack < nodes.length; stack++) {
      const location = stacks.location[stack];
      let node = nodes[stacks.caller[stack]];
      for (let link = starts[location]; link < starts[location + 1]; link++) {
        node = this.child(node, functions[link], link > starts[location], index);
      }
      nodes[stack] = node;
    }
    return nodes;
  }

  /**
   * Finds or adds a child. Most nodes have just one, so a first child stays out of the index.
   * @param {number} parent @param {number} id @param {boolean} inlined @param {Uint32Array} index
   */
  child(parent, id, inlined, index) {
    const first = this.firstChild[parent];
    let node = first;
    let slot = 0;
    if (first && this.function[first] !== id) {
      const mask = index.length - 1;
      const hash = Math.imul(parent, 0x9e3779b1) + Math.imul(id, 0x85ebca6b);
      for (slot = (hash ^ (hash >>> 15)) & mask; (node = index[slot]); slot = (slot + 1) & mask) {
        if (this.parent[node] === parent && this.function[node] === id) break;
      }
    }
    if (node) {
      if (!inlined) this.inlined[node] = 0;
      return node;
    }
    node = this.count++;
    this.parent[node] = parent;
    this.function[node] = id;
    this.inlined[node] = Number(inlined);
    if (first) {
      index[slot] = node;
      this.nextSibling[node] = this.nextSibling[first];
      this.nextSibling[first] = node;
    } else {
      this.firstChild[parent] = node;
    }
    return node;
  }

  /** @param {number} functionCount */
  walk(functionCount) {
    const open = new Uint32Array(functionCount);
    let place = 1;
    for (let node = this.firstChild[0]; node;) {
      this.outermost[node] = Number(open[this.function[node]]++ === 0);
      this.enter[node] = place++;
      let next = this.firstChild[node];
      for (; !next && node; node = this.parent[node]) {
        open[this.function[node]]--;
        this.leave[node] = place;
        next = this.nextSibling[node];
      }
      node = next;
    }
  }

  /**
   * Marks each node that is, or is called from, a chosen function.
   * @param {Uint8Array} chosen
   */
  under(chosen) {
    const marks = new Uint8Array(this.count);
    for (let node = 1; node < this.count; node++) {
      marks[node] = marks[this.parent[node]] | chosen[this.function[node]];
    }
    return marks;
  }
}

/** @typedef {{starts: Uint32Array, functions: number[]}} Chains */

/**
 * The functions at each location, outermost first.
 * @param {Profile} profile @returns {Chains}
 */
function locationChains({ locations, frames }) {
  const starts = new Uint32Array(locations.frame.length + 1);
  /** @type {number[]} */
  const functions = [];
  /** @type {number[]} */
  const chain = [];
  locations.frame.forEach((innermost, location) => {
    for (let frame = innermost; frame; frame = frames.outer[frame]) {
      chain.push(frames.function[frame]);
    }
    while (chain.length) functions.push(chain.pop() ?? 0);
    starts[location + 1] = functions.length;
  });
  return { starts, functions };
}
