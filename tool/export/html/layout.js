// Places the flame graph's boxes in rows.
//
// A box has a node, its `row`, `x` and `width` in pixels, and the box `above`. In a tall graph, a run
// of calls that nearly all samples pass straight through is one box, with the nodes that are `folded`.
/* exported Layout */
"use strict";

const LAYOUT_NARROWEST = 0.5; // in pixels
const LAYOUT_TALL = 20; // in rows
const FOLD_SHORTEST = 3;
const FOLD_LEAST_SHARE = 0.97; // of the samples at its start, that reach the end of a run

class Layout {
  // `unfolded` is the set of nodes that stay in view, or null for all.
  constructor(tree, zoomed, width, unfolded) {
    Object.assign(this, { tree, zoomed, width, unfolded: null });
    this.fill(unfolded ? LAYOUT_TALL : Infinity);
    if (!unfolded || this.rows.length <= zoomed.depth + LAYOUT_TALL) return;
    this.unfolded = unfolded;
    this.fill(Infinity);
  }

  fill(mostRows) {
    const { tree, zoomed } = this;
    const scale = this.width / zoomed.width;
    this.rows = [];
    for (const node of tree.chain(zoomed)) {
      this.rows.push([{ node, row: node.depth, x: 0, width: this.width, above: this.rows.at(-1)?.[0], folded: null }]);
    }
    while (this.rows.length <= zoomed.depth + mostRows) {
      const boxes = [];
      for (const above of this.rows.at(-1)) {
        const folded = this.unfolded && !above.folded && above.node.parent ? this.runBelow(above.node) : null;
        for (const node of folded ? [folded.at(-1)] : tree.children(above.node)) {
          const width = node.width * scale;
          if (width < LAYOUT_NARROWEST) break;
          boxes.push({ node, row: this.rows.length, x: (node.start - zoomed.start) * scale, width, above, folded });
        }
      }
      if (boxes.length === 0) break;
      this.rows.push(boxes);
    }
  }

  // The nodes to fold, or null. The last of the run is not among them, since that is where things happen.
  runBelow(first) {
    const run = [];
    const goesOn = (node) => node?.width >= FOLD_LEAST_SHARE * first.width && !this.unfolded.has(node);
    for (let [node] = this.tree.children(first); goesOn(node); [node] = this.tree.children(node)) run.push(node);
    return run.length > FOLD_SHORTEST ? run.slice(0, -1) : null;
  }

  // The widest box below the zoom that passes a test; of equal ones, the highest.
  widest(test) {
    let found = null;
    for (const row of this.rows.slice(this.zoomed.depth)) {
      for (const box of row) if (box.width > (found?.width ?? 0) && test(box)) found = box;
    }
    return found;
  }

  // The row of the box in which most samples end. If none stands out, that where the wide stacks break up.
  costliestRow() {
    let [row, most] = [-1, this.width / 20];
    for (const { node, width, row: place } of this.rows.slice(this.zoomed.depth).flat()) {
      if (width <= most) continue;
      const own = width * (1 - this.tree.children(node).reduce((sum, child) => sum + child.width, 0) / node.width);
      if (own > most) [row, most] = [place, own];
    }
    return row >= 0 ? row : this.rows.findLastIndex((boxes) => boxes.some(({ width }) => width > this.width / 5));
  }

  boxOf(node) {
    for (const row of this.rows) for (const box of row) if (box.node === node) return box;
    return this.rows[this.zoomed.depth][0];
  }
}
