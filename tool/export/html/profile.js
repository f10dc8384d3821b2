// The profile that export/html.c embeds, and the counts and call trees of a part of it.
//
// Tables are objects of parallel arrays, and times are in microseconds from the start.
// A frame is a function in one category. A stack is a frame and its parent stack, which is an
// earlier row, or -1.
/* exported Profile */
/* global firstAtLeast */
"use strict";

class Profile {
  constructor(data) {
    Object.assign(this, data);
    for (const times of [this.samples.time, this.events.time]) {
      for (let i = 1; i < times.length; i++) times[i] += times[i - 1]; // stored as steps
    }
    this.linkStacks();
    this.markOutermost();
  }

  linkStacks() {
    const { parent } = this.stacks;
    this.firstRoot = -1;
    this.firstChild = new Int32Array(parent.length).fill(-1);
    this.nextSibling = new Int32Array(parent.length);
    parent.forEach((above, stack) => {
      this.nextSibling[stack] = above < 0 ? this.firstRoot : this.firstChild[above];
      if (above < 0) this.firstRoot = stack;
      else this.firstChild[above] = stack;
    });
  }

  // Marks the stacks whose function is not also among their callers, so recursion counts once.
  markOutermost() {
    const open = new Int32Array(this.functions.length);
    this.outermost = new Uint8Array(this.stacks.parent.length);
    let stack = this.firstRoot;
    while (stack >= 0) {
      this.outermost[stack] = open[this.functionOf(stack)]++ === 0;
      let next = this.firstChild[stack];
      for (; next < 0 && stack >= 0; stack = this.stacks.parent[stack]) {
        open[this.functionOf(stack)]--;
        next = this.nextSibling[stack];
      }
      stack = next;
    }
  }

  functionOf(stack) {
    return this.frames.function[this.stacks.frame[stack]];
  }

  categoryOf(stack) {
    return this.frames.category[this.stacks.frame[stack]];
  }

  // A thread of -1 means all of them.
  slice(start, end, thread) {
    return new Slice(this, start, end, thread);
  }
}

class Slice {
  constructor(profile, start, end, thread) {
    const { samples, stacks } = profile;
    this.profile = profile;
    this.count = 0;
    this.self = new Uint32Array(stacks.parent.length);
    const last = firstAtLeast(samples.time, end);
    for (let i = firstAtLeast(samples.time, start); i < last; i++) {
      if (thread >= 0 && samples.thread[i] !== thread) continue;
      this.self[samples.stack[i]]++;
      this.count++;
    }
    this.total = this.self.slice();
    for (let stack = this.total.length - 1; stack >= 0; stack--) {
      if (stacks.parent[stack] >= 0) this.total[stacks.parent[stack]] += this.total[stack];
    }
  }

  selfByCategory() {
    const counts = this.profile.categories.map(() => 0);
    this.self.forEach((count, stack) => {
      counts[this.profile.categoryOf(stack)] += count;
    });
    return counts;
  }

  // A row for each function that has samples. `tiers` is its self count, by category.
  functionRows() {
    const { profile } = this;
    const rows = profile.functions.map(() => null);
    this.total.forEach((total, stack) => {
      if (total === 0) return;
      const index = profile.functionOf(stack);
      rows[index] ??= { index, name: profile.functions[index], self: 0, total: 0, tiers: [] };
      const row = rows[index];
      const category = profile.categoryOf(stack);
      row.self += this.self[stack];
      row.tiers[category] = (row.tiers[category] ?? 0) + this.self[stack];
      if (profile.outermost[stack]) row.total += total;
    });
    return rows.filter(Boolean);
  }

  // How many samples have one of the flagged functions anywhere in their stack.
  countWithin(flagged) {
    const within = new Uint8Array(this.self.length);
    let count = 0;
    this.profile.stacks.parent.forEach((parent, stack) => {
      within[stack] = flagged[this.profile.functionOf(stack)] || (parent >= 0 && within[parent]);
      if (within[stack]) count += this.self[stack];
    });
    return count;
  }

  tree(inverted) {
    return inverted ? new CallerTree(this) : new CalleeTree(this);
  }
}

// Trees grow only where they are looked at, which keeps large profiles quick. A node's `start` is
// the number of samples to its left, and the root's frame is -1.
class Tree {
  constructor(slice) {
    this.slice = slice;
    this.root = { frame: -1, total: slice.count, start: 0, depth: 0, parent: null };
  }

  children(node) {
    if (node.children) return node.children;
    node.children = this.expand(node).sort((a, b) => b.total - a.total || a.frame - b.frame);
    let { start } = node;
    for (const child of node.children) {
      Object.assign(child, { start, depth: node.depth + 1, parent: node });
      start += child.total;
    }
    return node.children;
  }
}

class CalleeTree extends Tree {
  startsOutermost = true;

  expand(node) {
    const { profile, total } = this.slice;
    const children = [];
    let stack = node.parent ? profile.firstChild[node.stack] : profile.firstRoot;
    for (; stack >= 0; stack = profile.nextSibling[stack]) {
      if (total[stack]) children.push({ frame: profile.stacks.frame[stack], total: total[stack], stack });
    }
    return children;
  }
}

// A node holds the stacks that go on above it, each with its number of samples.
class CallerTree extends Tree {
  constructor(slice) {
    super(slice);
    this.root.stacks = slice.self.map((_, stack) => stack);
    this.root.counts = slice.self;
  }

  expand(node) {
    const { stacks } = this.slice.profile;
    const children = new Map();
    node.stacks.forEach((stack, i) => {
      const count = node.counts[i];
      if (count === 0) return;
      const frame = stacks.frame[stack];
      if (!children.has(frame)) children.set(frame, { frame, total: 0, stacks: [], counts: [] });
      const child = children.get(frame);
      child.total += count;
      if (stacks.parent[stack] < 0) return;
      child.stacks.push(stacks.parent[stack]);
      child.counts.push(count);
    });
    node.stacks = null;
    node.counts = null;
    return [...children.values()];
  }
}
