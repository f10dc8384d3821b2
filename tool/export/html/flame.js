// The flame graph, with its root at the top. Only the rows in view are drawn.
/* exported Flame */
/* global byId, cssValue, format, prepareCanvas, swatch, tooltip */
"use strict";

const FLAME_ROW = 20;
const FLAME_NARROWEST = 0.5; // in pixels

class Flame {
  // onOpen gets a frame whose code should be shown.
  constructor(profile, onOpen) {
    Object.assign(this, { profile, onOpen, box: byId("flame"), canvas: byId("flame-canvas") });
    this.matches = null; // during a search, a flag for each function
    this.box.addEventListener("scroll", () => this.draw());
    this.box.addEventListener("keydown", (event) => this.onKey(event));
    this.canvas.addEventListener("pointermove", (event) => this.onHover(event));
    this.canvas.addEventListener("pointerleave", () => tooltip.hide());
    this.canvas.addEventListener("click", (event) => {
      // The first click of a double one has already moved the frame.
      if (event.detail > 1) this.open(this.current);
      else this.zoomTo(this.nodeAt(event) ?? this.zoomed);
    });
  }

  // With keepZoom, it stays on the same chain of calls as far as the new tree has it.
  show(tree, keepZoom) {
    const chain = keepZoom ? this.chainTo(this.zoomed).slice(1) : [];
    let node = tree.root;
    for (const { frame } of chain) {
      const child = tree.children(node).find((other) => other.frame === frame);
      if (!child) break;
      node = child;
    }
    this.tree = tree;
    this.zoomTo(node);
    if (this.tree.startsOutermost) this.revealWork();
  }

  // A runtime's start-up frames may fill the view, so this scrolls to the end of the wide stacks.
  revealWork() {
    const deepest = this.rows.findLastIndex((row) => row.some(({ width }) => width > this.width / 10));
    this.box.scrollTop = (deepest + 3) * FLAME_ROW - this.box.clientHeight;
    this.draw();
  }

  chainTo(node) {
    const chain = [];
    for (let link = node; link; link = link.parent) chain.push(link);
    return chain.reverse();
  }

  zoomTo(node) {
    this.zoomed = node;
    byId("reset-zoom").disabled = !node.parent;
    this.layOut();
    this.select(node);
  }

  // Finds the boxes of each row, from left to right.
  layOut() {
    this.width = this.box.clientWidth;
    const scale = this.width / this.zoomed.total;
    this.rows = this.chainTo(this.zoomed).map((node) => [{ node, x: 0, width: this.width }]);
    for (;;) {
      const row = [];
      for (const { node: parent } of this.rows.at(-1)) {
        for (const node of this.tree.children(parent)) {
          const width = node.total * scale;
          if (width < FLAME_NARROWEST) break;
          row.push({ node, x: (node.start - this.zoomed.start) * scale, width });
        }
      }
      if (row.length === 0) break;
      this.rows.push(row);
    }
    byId("flame-extent").style.height = `${this.rows.length * FLAME_ROW}px`;
    if (this.box.clientWidth < this.width) this.layOut(); // a scroll bar appeared
  }

  draw() {
    const height = Math.min(this.box.clientHeight, this.rows.length * FLAME_ROW);
    const context = prepareCanvas(this.canvas, this.width, height);
    const colors = {
      categories: this.profile.categories.map((category) => cssValue(category.color)),
      root: cssValue("root"),
      text: cssValue("frame-text"),
      outline: cssValue("text"),
    };
    const top = this.box.scrollTop;
    const end = Math.min(this.rows.length, Math.ceil((top + height) / FLAME_ROW));
    for (let depth = Math.max(0, Math.floor(top / FLAME_ROW)); depth < end; depth++) {
      for (const box of this.rows[depth]) this.drawBox(context, colors, box, depth * FLAME_ROW - top);
    }
  }

  drawBox(context, colors, { node, x, width }, y) {
    const { frames } = this.profile;
    const faded = this.matches ? !this.matches[frames.function[node.frame]] : node.depth < this.zoomed.depth;
    const shown = width > 3 ? width - 1 : width;
    context.globalAlpha = faded ? 0.25 : 1;
    context.fillStyle = node.parent ? colors.categories[frames.category[node.frame]] : colors.root;
    context.fillRect(x, y, shown, FLAME_ROW - 1);
    context.globalAlpha = faded ? 0.6 : 1;
    if (width > 36) {
      context.fillStyle = colors.text;
      context.fillText(this.fitted(context, this.nameOf(node), width - 10), x + 5, y + FLAME_ROW / 2);
    }
    if (node === this.current && node.parent) {
      context.globalAlpha = 1;
      context.strokeStyle = colors.outline;
      context.lineWidth = 2;
      context.strokeRect(x + 1, y + 1, Math.max(1, shown - 2), FLAME_ROW - 3);
    }
  }

  fitted(context, text, maxWidth) {
    let length = Math.min(text.length, Math.floor(maxWidth / 3));
    for (;;) {
      const cut = length < text.length ? `${text.slice(0, length)}…` : text;
      const { width } = context.measureText(cut);
      if (width <= maxWidth || length <= 0) return cut;
      length = Math.min(length - 1, Math.floor((length * maxWidth) / width));
    }
  }

  nameOf(node) {
    return node.parent ? this.profile.functions[this.profile.frames.function[node.frame]] : "all";
  }

  categoryOf(node) {
    return this.profile.categories[this.profile.frames.category[node.frame]];
  }

  shareOf(node) {
    return `${format.count(node.total, "sample")} (${format.percent(node.total, this.tree.root.total)})`;
  }

  select(node) {
    this.current = node;
    const tier = node.parent ? [this.categoryOf(node).name] : [];
    const parts = [format.shortened(this.nameOf(node)), ...tier, this.shareOf(node)];
    byId("flame-status").textContent = parts.join(" · ");
    const top = node.depth * FLAME_ROW;
    const lowest = top + FLAME_ROW - this.box.clientHeight;
    this.box.scrollTop = Math.max(lowest, Math.min(top, this.box.scrollTop));
    this.draw();
  }

  open(node) {
    if (node.parent) this.onOpen(node.frame);
  }

  nodeAt({ offsetX, offsetY }) {
    const row = this.rows[Math.floor((offsetY + this.box.scrollTop) / FLAME_ROW)] ?? [];
    return row.find(({ x, width }) => offsetX >= x && offsetX < x + width)?.node;
  }

  onHover(event) {
    const node = this.nodeAt(event);
    if (!node?.parent) {
      tooltip.hide();
      return;
    }
    const category = this.categoryOf(node);
    const lines = [format.shortened(this.nameOf(node)), [swatch(category), `${category.name} · ${this.shareOf(node)}`]];
    const place = this.profile.frames.place[node.frame];
    tooltip.show(event.clientX, event.clientY, place ? [...lines, format.shortened(place)] : lines);
  }

  onKey(event) {
    if (event.ctrlKey || event.metaKey || event.altKey) return;
    const node = this.current;
    const row = this.rows[node.depth] ?? [];
    const place = row.findIndex((box) => box.node === node);
    const below = this.rows[node.depth + 1]?.find((box) => box.node.parent === node);
    const action = {
      ArrowUp: () => this.select(node.parent ?? node),
      ArrowDown: () => this.select(below?.node ?? node),
      ArrowLeft: () => this.select(row[place - 1]?.node ?? node),
      ArrowRight: () => this.select(row[place + 1]?.node ?? node),
      Enter: () => this.zoomTo(node),
      Escape: () => this.zoomTo(this.tree.root),
      o: () => this.open(node),
      O: () => this.open(node),
    }[event.key];
    if (!action) return;
    event.preventDefault();
    action();
  }
}
