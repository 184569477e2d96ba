// Call trees that grow only where someone looks. A branch stands for a set of call paths; its
// children come from moving each of them one step, toward callees or toward callers, and grouping
// them by function. So inverting or focusing a tree of millions of paths costs only what is shown.

/** @typedef {import("./selection.js").Weights} Weights */

export class Branch {
  /** @param {Tree} tree @param {Branch | null} parent @param {number} id its function, or 0 */
  constructor(tree, parent, id) {
    this.tree = tree;
    this.parent = parent;
    this.function = id;
    /** @type {number} */
    this.depth = parent ? parent.depth + 1 : 0;
    this.total = 0;
    this.self = 0;
    /** The total in the tree's second set of weights. */
    this.other = 0;
    this.inlined = true;
    /** For a branch that is no function. */
    this.label = "";
    /** The call paths, each as its node and, toward callers, the row that holds its weight. */
    this.nodes = /** @type {number[]} */ ([]);
    this.rows = /** @type {number[]} */ ([]);
    /** @type {Branch[] | undefined} */
    this.grown = undefined;
  }

  /** The heaviest first. */
  get children() {
    if (!this.grown) {
      this.grown = this.tree.grow(this);
      this.nodes = this.rows = [];
    }
    return this.grown;
  }

  /** The functions on the way here, the root aside. */
  path() {
    const path = [];
    for (let branch = /** @type {Branch} */ (this); branch.parent; branch = branch.parent) {
      path.push(branch.function);
    }
    return path.reverse();
  }

  /**
   * Follows a path as far as it exists.
   * @param {number[]} path
   */
  follow(path) {
    let branch = /** @type {Branch} */ (this);
    for (const id of path) {
      const child = branch.children.find((candidate) => candidate.function === id);
      if (!child) break;
      branch = child;
    }
    return branch;
  }
}

class Tree {
  /** @param {Report} report @param {import("./call_paths.js").CallPaths} paths */
  constructor(report, paths) {
    this.functions = report.functions;
    this.paths = paths;
    /** One more than the place of each function among the children that are being made. */
    this.places = new Uint32Array(report.functions.length);
  }

  /** @param {Branch} branch @param {Branch[]} children @param {number} node */
  childFor(branch, children, node) {
    const id = this.paths.function[node];
    if (!this.places[id]) this.places[id] = children.push(new Branch(this, branch, id));
    return children[this.places[id] - 1];
  }

  /** @param {Branch} branch */
  grow(branch) {
    /** @type {Branch[]} */
    const children = [];
    this.step(branch, children);
    for (const child of children) this.places[child.function] = 0;
    const name = (/** @type {Branch} */ child) => this.functions[child.function].name;
    return children.sort((a, b) => b.total - a.total || (name(a) < name(b) ? -1 : 1));
  }

  /** @abstract @param {Branch} _branch @param {Branch[]} _children */
  step(_branch, _children) {}
}

class CalleeTree extends Tree {
  /** @param {Report} report @param {Weights} weights @param {Weights} [other] */
  constructor(report, weights, other) {
    super(report, weights.paths);
    this.weights = weights;
    this.other = other;
  }

  /** @param {Branch} branch @param {number} node */
  add(branch, node) {
    branch.nodes.push(node);
    branch.total += this.weights.total[node];
    branch.self += this.weights.self[node];
    if (this.other) branch.other += this.other.total[node];
    if (!this.paths.inlined[node]) branch.inlined = false;
  }

  /** @param {Branch} branch @param {Branch[]} children */
  step(branch, children) {
    const { firstChild, nextSibling } = this.paths;
    for (const parent of branch.nodes) {
      for (let node = firstChild[parent]; node; node = nextSibling[node]) {
        if (this.weights.total[node]) this.add(this.childFor(branch, children, node), node);
      }
    }
  }
}

export class CallerTree extends Tree {
  /**
   * @param {Report} report @param {import("./call_paths.js").CallPaths} paths
   * @param {Float64Array} amounts by row @param {Float64Array} [others] likewise
   */
  constructor(report, paths, amounts, others) {
    super(report, paths);
    this.amounts = amounts;
    this.others = others;
  }

  /** @param {Branch} branch @param {number} next the node of its child @param {number} row */
  add(branch, next, row) {
    branch.total += this.amounts[row];
    if (this.others) branch.other += this.others[row];
    if (!next) return;
    branch.nodes.push(next);
    branch.rows.push(row);
  }

  /** @param {Branch} branch @param {Branch[]} children */
  step(branch, children) {
    const { nodes, rows } = branch;
    for (let i = 0; i < nodes.length; i++) {
      const child = this.childFor(branch, children, nodes[i]);
      this.add(child, this.paths.parent[nodes[i]], rows[i]);
      if (!this.paths.inlined[nodes[i]]) child.inlined = false;
    }
    if (!branch.parent && !branch.function) for (const child of children) child.self = child.total;
  }
}

/**
 * Calls `visit` with the outermost nodes of a function.
 * @param {Weights} weights @param {number} id @param {(node: number) => void} visit
 */
function forEachEntry({ paths, total }, id, visit) {
  for (let node = 1; node < paths.count; node++) {
    if (paths.function[node] === id && paths.outermost[node] && total[node]) visit(node);
  }
}

/**
 * What a function calls, or the whole tree for function 0.
 * @param {Report} report @param {number} id @param {Weights} weights @param {Weights} [other]
 */
export function calleesOf(report, id, weights, other) {
  const tree = new CalleeTree(report, weights, other);
  const root = new Branch(tree, null, id);
  if (id) forEachEntry(weights, id, (node) => tree.add(root, node));
  else tree.add(root, 0);
  return root;
}

/**
 * What calls a function, or the whole inverted tree for function 0.
 * @param {Report} report @param {number} id @param {Weights} weights @param {Weights} [other]
 */
export function callersOf(report, id, weights, other) {
  const { paths, self } = weights;
  const kind = id ? "total" : "self";
  const tree = new CallerTree(report, paths, weights[kind], other?.[kind]);
  const root = new Branch(tree, null, id);
  root.inlined = false;
  if (id) forEachEntry(weights, id, (node) => tree.add(root, paths.parent[node], node));
  else for (let node = 0; node < paths.count; node++) if (self[node]) tree.add(root, node, node);
  return root;
}

/**
 * The heaviest branches below one, for as long as each holds some share of it.
 * @param {Branch} top @param {number} share
 */
export function trunkOf(top, share) {
  const trunk = [];
  for (let branch = top.children[0]; branch?.total > share * top.total; branch = branch.children[0])
    trunk.push(branch);
  return trunk;
}
