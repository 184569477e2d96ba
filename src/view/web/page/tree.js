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
    /** @type {Branch} */
    this.root = parent ? parent.root : this;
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

  /** @param {Branch} top */
  isWithin(top) {
    let branch = /** @type {Branch} */ (this);
    while (branch.parent && branch.depth > top.depth) branch = branch.parent;
    return branch === top;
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
        if (this.weights.total[node] || this.other?.total[node])
          this.add(this.childFor(branch, children, node), node);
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
 * The callers or the callees of every call of one function, recursive calls included. A sample
 * counts once in a branch, but with recursion it can be in several.
 */
class RelativesTree extends Tree {
  /** @param {Report} report @param {Weights} weights @param {boolean} upward */
  constructor(report, weights, upward) {
    super(report, weights.paths);
    this.weights = weights;
    this.upward = upward;
  }

  /** @param {Branch} branch @param {Branch[]} children */
  step(branch, children) {
    const { parent, firstChild, nextSibling, inlined } = this.paths;
    const add = (/** @type {number} */ node, /** @type {number} */ row) => {
      const child = this.childFor(branch, children, node);
      child.nodes.push(node);
      child.rows.push(row);
      if (!inlined[node]) child.inlined = false;
    };
    branch.nodes.forEach((from, place) => {
      if (this.upward && parent[from]) add(parent[from], branch.rows[place]);
      for (let node = this.upward ? 0 : firstChild[from]; node; node = nextSibling[node])
        if (this.weights.total[node]) add(node, node);
    });
    for (const child of children) child.total = this.weights.union(child.rows);
  }
}

/** @param {Report} report @param {number} id @param {Weights} weights @param {boolean} upward */
export function relativesOf(report, id, weights, upward) {
  const root = new Branch(new RelativesTree(report, weights, upward), null, id);
  for (let node = 1; node < weights.paths.count; node++) {
    if (weights.paths.function[node] === id && weights.total[node]) root.nodes.push(node);
  }
  root.rows = root.nodes;
  root.total = weights.union(root.nodes);
  return root;
}

/**
 * What runs below the outermost calls of a function, or the whole tree for function 0. Paths that
 * only `other` has are in it too.
 * @param {Report} report @param {number} id @param {Weights} weights @param {Weights} [other]
 */
export function callTree(report, id, weights, other) {
  const { paths } = weights;
  const tree = new CalleeTree(report, weights, other);
  const root = new Branch(tree, null, id);
  if (!id) tree.add(root, 0);
  for (let node = 1; id && node < paths.count; node++) {
    const isEntry = paths.function[node] === id && paths.outermost[node];
    if (isEntry && (weights.total[node] || other?.total[node])) tree.add(root, node);
  }
  return root;
}

/**
 * From where stacks end to their callers.
 * @param {Report} report @param {Weights} weights @param {Weights} [other]
 */
export function invertedTree(report, { paths, self }, other) {
  const tree = new CallerTree(report, paths, self, other?.self);
  const root = new Branch(tree, null, 0);
  root.inlined = false;
  for (let node = 0; node < paths.count; node++)
    if (self[node] || other?.self[node]) tree.add(root, node, node);
  return root;
}

/**
 * The functions from the heaviest of some nodes out to the root.
 * @param {Weights["paths"]} paths @param {Float64Array} amounts
 * @param {(node: number) => unknown} eligible
 */
function heaviestStack(paths, amounts, eligible) {
  let best = 0;
  for (let node = 1; node < paths.count; node++) {
    if (amounts[node] > (best && amounts[best]) && eligible(node)) best = node;
  }
  const stack = [];
  for (let node = best; node; node = paths.parent[node]) stack.push(paths.function[node]);
  return stack;
}

/**
 * In a call tree, the way to the heaviest call of a wanted function.
 * @param {Weights} weights @param {Uint8Array} wanted @param {number} root its function, or 0
 */
export function heaviestCalleePath({ paths, total }, wanted, root) {
  const inTree = root && paths.under(wanted.map((_, id) => Number(id === root)));
  const eligible = (/** @type {number} */ node) =>
    wanted[paths.function[node]] && (!inTree || inTree[node]);
  const path = heaviestStack(paths, total, eligible).reverse();
  return path.slice(path.indexOf(root) + 1);
}

/**
 * Likewise in an inverted tree, where its own samples come first.
 * @param {Weights} weights @param {Uint8Array} wanted
 */
export function heaviestCallerPath({ paths, self }, wanted) {
  const own = heaviestStack(paths, self, (node) => wanted[paths.function[node]]);
  const below = paths.under(wanted);
  const path = own.length ? own : heaviestStack(paths, self, (node) => below[node]);
  return path.slice(0, path.findIndex((id) => wanted[id]) + 1);
}

/**
 * The heaviest branches below one, for as long as each holds some share of it.
 * @param {Branch} top @param {number} share
 */
export function trunkOf(top, share, limit = Infinity) {
  const trunk = [];
  let branch = top.children[0];
  for (; trunk.length < limit && branch?.total > share * top.total; branch = branch.children[0])
    trunk.push(branch);
  return trunk;
}
