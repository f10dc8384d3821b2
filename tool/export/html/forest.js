// Call trees as flat arrays, and the weights of samples in them.
/* exported Forest, Weights, addInto */
"use strict";

// Nodes are numbered depth first, so those below a node are the ones from it to its `end`.
class Forest {
  // Each node's parent is an earlier one, or -1. `rank` gives the new number of each.
  constructor(parents) {
    const size = parents.length;
    const sizes = new Int32Array(size).fill(1);
    for (let i = size - 1; i >= 0; i--) if (parents[i] >= 0) sizes[parents[i]] += sizes[i];

    const [rank, parent, end] = [0, 0, 0].map(() => new Int32Array(size));
    const free = new Int32Array(size + 1); // the next number below no node, and below each
    for (let i = 0; i < size; i++) {
      const node = free[parents[i] + 1];
      free[parents[i] + 1] += sizes[i];
      free[i + 1] = node + 1;
      rank[i] = node;
      parent[node] = parents[i] < 0 ? -1 : rank[parents[i]];
      end[node] = node + sizes[i];
    }
    Object.assign(this, { size, rank, parent, end });
  }

  // Puts a column into the nodes' new order.
  reordered(column) {
    const result = new Int32Array(this.size);
    for (let i = 0; i < this.size; i++) result[this.rank[i]] = column[i];
    return result;
  }

  // Gives the new numbers of nodes.
  renumbered(nodes) {
    const result = new Int32Array(nodes.length);
    for (let i = 0; i < nodes.length; i++) result[i] = this.rank[nodes[i]];
    return result;
  }

  // Merges siblings with the same label. Gives the new forest, and where each node went.
  merged(labels) {
    const mask = 2 ** Math.ceil(Math.log2(2 * this.size + 1)) - 1;
    const slots = new Int32Array(mask + 1).fill(-1);
    const [into, parents, kept] = [0, 0, 0].map(() => new Int32Array(this.size));
    let count = 0;
    for (let i = 0; i < this.size; i++) {
      const parent = this.parent[i] < 0 ? -1 : into[this.parent[i]];
      const hash = Math.imul(Math.imul(parent, 0x9e3779b1) + labels[i], 0x85ebca6b);
      let at = (hash ^ (hash >>> 15)) & mask;
      while (slots[at] >= 0 && (parents[slots[at]] !== parent || kept[slots[at]] !== labels[i])) at = (at + 1) & mask;
      if (slots[at] < 0) {
        parents[count] = parent;
        kept[count] = labels[i];
        slots[at] = count++;
      }
      into[i] = slots[at];
    }
    const forest = new Forest(parents.subarray(0, count));
    return { forest, into: forest.renumbered(into) };
  }
}

// The long loops are functions of their own, with no rare branch. A browser drops a loop's compiled
// code on reaching anything in its function that has not run before.
function addToParents(total, parent) {
  for (let node = total.length - 1; node >= 0; node--) if (parent[node] >= 0) total[parent[node]] += total[node];
}

function addInto(sums, places, weights) {
  for (let i = 0; i < weights.length; i++) sums[places[i]] += weights[i];
}

// `self` is the weight of the samples that end in each node, and `total` adds those below it.
class Weights {
  constructor(forest, self) {
    const total = self.slice();
    addToParents(total, forest.parent);
    let all = 0;
    for (let root = 0; root < forest.size; root = forest.end[root]) all += total[root];
    Object.assign(this, { forest, self, total, all });
  }

  // Adds up the nodes by their keys, of which -1 leaves a node out. A sample counts once for a key,
  // however often its stack has it. `nodes`, in order, may list all that can have a key.
  tally(keyCount, keyOf, nodes = null) {
    const self = new Float64Array(keyCount);
    const total = new Float64Array(keyCount);
    const countedUntil = new Int32Array(keyCount);
    const { size, end } = this.forest;
    for (let i = 0, count = nodes?.length ?? size; i < count; i++) {
      const node = nodes ? nodes[i] : i;
      if (this.total[node] === 0) continue;
      const key = keyOf(node);
      if (key < 0) continue;
      self[key] += this.self[node];
      if (node < countedUntil[key]) continue;
      total[key] += this.total[node];
      countedUntil[key] = end[node];
    }
    return { self, total };
  }

  // The same samples in a forest that this one was merged into.
  merged(forest, into) {
    const self = new Float64Array(forest.size);
    addInto(self, into, this.self);
    return new Weights(forest, self);
  }

  // Only the samples whose last node passes the test.
  filtered(test) {
    return new Weights(this.forest, this.self.map((weight, node) => (weight > 0 && test(node) ? weight : 0)));
  }
}
