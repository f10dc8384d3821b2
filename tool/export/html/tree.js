// The flame graph's trees. They grow only where they are looked at, which keeps large profiles quick.
//
// A node is a function at the end of a path of functions, in all its tiers. It has its `calls` in
// the view's forest, and `start`, the weight to its left. The root's function is -1.
/* exported makeTree */
/* global Weights */
"use strict";

class Tree {
  // `weights` has the Weights that are `now`, that are `old` (or null), and that give the `width`.
  // `merged` is the function to start from, or null.
  constructor(calls, weights, merged) {
    Object.assign(this, { calls, weights, merged });
    this.root = { function: -1, start: 0, depth: 0, parent: null, ...this.seed() };
    this.root.width = this.sum(this.root, "width");
  }

  // The calls of the merged function that are not below another of them.
  outermost() {
    const found = [];
    for (let call = 0; call < this.calls.size; call++) {
      if (this.calls.function[call] !== this.merged) continue;
      if (this.weights.width.total[call] > 0) found.push(call);
      call = this.calls.end[call] - 1;
    }
    return found;
  }

  children(node) {
    if (node.children) return node.children;
    const groups = new Map();
    this.expand(node, (call) => {
      const index = this.calls.function[call];
      let child = groups.get(index);
      if (!child) {
        child = { function: index, calls: [], origins: [], width: 0, start: 0, depth: node.depth + 1, parent: node };
        groups.set(index, child);
      }
      child.calls.push(call);
      return child;
    });
    node.children = [...groups.values()].sort((a, b) => b.width - a.width || a.function - b.function);
    let { start } = node;
    for (const child of node.children) {
      child.start = start;
      start += child.width;
    }
    return node.children;
  }

  sum(node, side) {
    const weights = this.column(side);
    return this.originsOf(node).reduce((sum, origin) => sum + weights[origin], 0);
  }

  // The node's [category, weight], the heaviest first.
  tiers(node) {
    if (node.tiers) return node.tiers;
    const [weights, origins, sums] = [this.column("width"), this.originsOf(node), []];
    node.calls.forEach((call, i) => {
      const category = this.calls.category[call];
      sums[category] = (sums[category] ?? 0) + weights[origins[i]];
    });
    node.tiers = Object.entries(sums).sort((a, b) => b[1] - a[1]);
    return node.tiers;
  }

  // Follows a path of functions as far as the tree has it.
  find(path) {
    let node = this.root;
    for (const index of path) {
      const child = this.children(node).find((other) => other.function === index);
      if (!child) break;
      node = child;
    }
    return node;
  }

  chain(node) {
    const nodes = [];
    for (let link = node; link; link = link.parent) nodes.push(link);
    return nodes.reverse();
  }

  path(node) {
    return this.chain(node).slice(1).map((link) => link.function);
  }

  // The call with most of a column, among those from `first` to `end` that pass a test; or -1.
  heaviest(column, first, end, test) {
    let best = -1;
    for (let call = first; call < end; call++) if (column[call] > (column[best] ?? 0) && test(call)) best = call;
    return best;
  }

  // A heavy node of a function, or null.
  locate(index) {
    const { size, function: functions } = this.calls;
    const call = this.heaviest(this.weights.width.total, 0, size, (other) => functions[other] === index);
    const node = call < 0 ? null : this.find(this.pathThrough(call));
    return node?.function === index ? node : null;
  }
}

// The functions from a call outwards.
function functionsAbove(calls, call) {
  const path = [];
  for (let link = call; link >= 0; link = calls.parent[link]) path.push(calls.function[link]);
  return path;
}

class CalleeTree extends Tree {
  seed() {
    if (this.merged !== null) return { calls: this.outermost() };
    const roots = [];
    for (let call = 0; call < this.calls.size; call = this.calls.end[call]) roots.push(call);
    return { calls: roots };
  }

  column(side) {
    return this.weights[side].total;
  }

  originsOf(node) {
    return node.calls;
  }

  expand(node, childFor) {
    const { end } = this.calls;
    const { total } = this.weights.width;
    for (const above of node.calls) {
      for (let call = node.parent ? above + 1 : above; call < end[above]; call = end[call]) {
        if (total[call] > 0) childFor(call).width += total[call];
      }
    }
  }

  pathThrough(call) {
    const path = functionsAbove(this.calls, call).reverse();
    return path.slice(Math.max(0, path.indexOf(this.merged)));
  }
}

// Beside each of its calls, a node has the `origin`: the inner call whose samples led there.
class CallerTree extends Tree {
  seed() {
    if (this.merged !== null) return { origins: this.outermost() };
    const origins = [];
    this.weights.width.self.forEach((weight, call) => weight > 0 && origins.push(call));
    return { origins };
  }

  column(side) {
    return this.merged === null ? this.weights[side].self : this.weights[side].total;
  }

  originsOf(node) {
    return node.origins;
  }

  expand(node, childFor) {
    const weights = this.column("width");
    for (let i = 0; i < node.origins.length; i++) {
      const origin = node.origins[i];
      const call = node.parent ? this.calls.parent[node.calls[i]] : origin;
      if (call < 0) continue;
      const child = childFor(call);
      child.origins.push(origin);
      child.width += weights[origin];
    }
  }

  pathThrough(call) {
    const { end, function: functions } = this.calls;
    const isOrigin = (other) => this.merged === null || functions[other] === this.merged;
    const path = functionsAbove(this.calls, this.heaviest(this.column("width"), call, end[call], isOrigin));
    return path.slice(0, path.length - functionsAbove(this.calls, call).length + 1);
  }
}

// Tests for whether the samples that end in a call lie below a zoomed node of either tree.
function startsWith(calls, path) {
  const matched = new Int32Array(calls.size); // how much of the path, or -1 after leaving it
  for (let call = 0; call < calls.size; call++) {
    const before = calls.parent[call] < 0 ? 0 : matched[calls.parent[call]];
    if (before === path.length) matched[call] = before;
    else matched[call] = calls.function[call] === path[before] ? before + 1 : -1;
  }
  return (call) => matched[call] === path.length;
}

function endsWith(calls, path) {
  return (last) => {
    let call = last;
    return path.every((index) => {
      const fits = calls.function[call] === index;
      call = calls.parent[call];
      return fits;
    });
  };
}

// `across` is the path that the tree of the other direction is zoomed to. Only its samples are shown.
function makeTree(slice, inverted, merged, across) {
  const { calls } = slice.view;
  const test = across.length > 0 && (inverted ? startsWith : endsWith)(calls, across);
  const [now, old] = [slice, slice.old].map((side) => side && (test ? side.calls.filtered(test) : side.calls));
  // In a comparison a box is as wide as both runs together, so that what is gone shows too.
  const width = old ? new Weights(calls, now.self.map((weight, call) => weight + old.self[call])) : now;
  return new (inverted ? CallerTree : CalleeTree)(calls, { now, old, width }, merged);
}
