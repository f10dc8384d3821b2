// The flame graph, with its root at the top. Only the rows in view are drawn.
/* exported Flame */
/* global Layout, byId, cssValue, format, makeTree, onKeys, prepareCanvas, swatch, tooltip */
"use strict";

const FLAME_ROW = 18;
const FLAME_LABELLED = 30; // in pixels, as is the next
const FLAME_NOTICED = 4;
const FLAME_MOST_NAMES = 12; // in a tooltip

class Flame {
  constructor(profile, change) {
    Object.assign(this, { profile, change, box: byId("flame"), canvas: byId("flame-canvas") });
    this.box.addEventListener("scroll", () => this.draw());
    this.canvas.addEventListener("pointermove", (event) => this.onHover(event));
    this.canvas.addEventListener("pointerleave", () => tooltip.hide());
    // The first click may unfold calls, and then the second would meet another box.
    this.canvas.addEventListener("click", (event) => event.detail < 2 && this.onClick(this.boxAt(event)));
    this.canvas.addEventListener("dblclick", (event) => this.boxAt(event) && this.zoomTo(this.current.node));
    const beside = (step) => () => {
      const row = this.layout.rows[this.current.row];
      this.move(row[row.indexOf(this.current) + step]);
    };
    onKeys(this.box, {
      ArrowUp: () => this.move(this.current.above),
      ArrowDown: () => this.move(this.layout.rows[this.current.row + 1]?.find(({ above }) => above === this.current)),
      ArrowLeft: beside(-1),
      ArrowRight: beside(1),
      Enter: () => (this.current.folded ? this.unfold(this.current) : this.zoomTo(this.current.node)),
      Escape: () => this.resetZoom(),
    });
    byId("reset-zoom").addEventListener("click", () => {
      this.box.focus({ preventScroll: true }); // the button is about to be disabled
      this.resetZoom();
    });
    new ResizeObserver(() => this.tree && this.refit()).observe(this.box);
  }

  // `matches` is a flag for each function during a search, and else null.
  show(slice, state, selected, matches) {
    const { inverted, merged, zoom, invertedZoom } = state;
    const [path, across] = inverted ? [invertedZoom, zoom] : [zoom, invertedZoom];
    const shape = `${inverted} ${merged} ${merged === null ? across : ""}`;
    const isNew = slice !== this.slice || shape !== this.shape;
    const foldedBefore = !this.matches;
    Object.assign(this, { slice, shape, selected, matches, inverted, merged, across: merged === null ? across : [] });
    if (isNew) Object.assign(this, { tree: makeTree(slice, inverted, merged, this.across), unfolded: new Set() });

    const zoomed = this.tree.find(path);
    if (zoomed !== this.zoomed || foldedBefore !== !matches) {
      this.zoomed = zoomed;
      this.layOut(zoomed);
      this.revealCost();
    }
    byId("reset-zoom").disabled = path.length + across.length === 0;
    byId("flame-hint").textContent = this.hint(path);
    this.draw();
  }

  hint(path) {
    if (this.zoomed.depth < path.length) {
      return `No samples in ${format.shortened(this.profile.functions[path.at(-1)].name)} here; the zoom is kept`;
    }
    if (this.slice.old) return "Red is slower, blue is faster; widths are of both runs";
    return "Double-click to zoom";
  }

  zoomTo(node, options) {
    if (node) this.change({ [this.inverted ? "invertedZoom" : "zoom"]: this.tree.path(node) }, options);
  }

  resetZoom() {
    this.change({ zoom: [], invertedZoom: [] });
  }

  onClick(box) {
    if (box?.folded) this.unfold(box);
    else if (box) this.pick(box, false);
  }

  pick(box, replace) {
    this.current = box;
    if (box.node.parent && !box.folded) this.change({ function: box.node.function }, { replace });
    else this.draw();
  }

  move(box) {
    if (!box) return;
    const top = box.row * FLAME_ROW;
    this.box.scrollTop = Math.max(top + FLAME_ROW - this.box.clientHeight, Math.min(top, this.box.scrollTop));
    this.pick(box, true);
  }

  unfold({ folded }, current = folded[0]) {
    for (const node of folded) this.unfolded.add(node);
    this.layOut(current);
    this.draw();
  }

  // Start-up frames may fill the view, so this scrolls to the largest cost, below as many callers as fit.
  revealCost() {
    const top = this.inverted ? 0 : this.layout.costliestRow() + 3 - Math.floor(this.box.clientHeight / FLAME_ROW);
    this.box.scrollTop = Math.max(top, this.zoomed.depth - 2) * FLAME_ROW;
  }

  // Brings a function's widest box into view. If it has none that one would notice, the zoom may change.
  reveal(index, mayZoom) {
    const isWanted = (node) => node.function === index;
    const widest = this.layout.widest(({ node, folded }) => (folded ? folded.some(isWanted) : isWanted(node)));
    const hidden = mayZoom && !(widest?.width >= FLAME_NOTICED) && this.tree.locate(index);
    if (hidden) {
      const fits = (node) => (hidden.width / node.width) * this.layout.width >= FLAME_LABELLED;
      const chain = this.tree.chain(hidden);
      for (const node of chain) this.unfolded.add(node);
      this.layOut(this.zoomed);
      this.zoomTo(chain.find(fits) ?? hidden, { replace: true, reveal: "within" });
    } else if (widest) {
      this.current = widest;
      if (widest.folded) this.unfold(widest, widest.folded.find(isWanted));
      const top = this.current.row * FLAME_ROW;
      const { scrollTop, clientHeight } = this.box;
      if (top < scrollTop || top + FLAME_ROW > scrollTop + clientHeight) this.box.scrollTop = top - clientHeight / 2;
      this.draw();
    }
  }

  // Nothing is folded during a search, which would hide results.
  layOut(current) {
    this.layout = new Layout(this.tree, this.zoomed, this.box.clientWidth, this.matches ? null : this.unfolded);
    this.current = this.layout.boxOf(current);
    byId("flame-extent").style.height = `${this.layout.rows.length * FLAME_ROW}px`;
  }

  refit() {
    if (this.box.clientWidth !== this.layout.width) this.layOut(this.current.node);
    this.draw();
  }

  draw() {
    if (!this.tree) return;
    const { rows, width } = this.layout;
    const height = Math.min(this.box.clientHeight, rows.length * FLAME_ROW);
    const context = prepareCanvas(this.canvas, width, height);
    const colors = Object.fromEntries(["root", "text", "ink", "slower", "faster"].map((key) => [key, cssValue(key)]));
    colors.categories = this.profile.categories.map((category) => cssValue(category.color));
    const top = this.box.scrollTop;
    const end = Math.min(rows.length, Math.ceil((top + height) / FLAME_ROW));
    for (let depth = Math.max(0, Math.floor(top / FLAME_ROW)); depth < end; depth++) {
      for (const box of rows[depth]) this.drawBox(context, colors, box, depth * FLAME_ROW - top);
    }
    byId("flame-status").textContent = `${this.labelOf(this.current)} · ${this.figuresOf(this.current.node)}`;
  }

  drawBox(context, colors, box, y) {
    const { node, x, width, folded } = box;
    const faded = this.matches ? !this.matches[node.function] : node.depth < this.zoomed.depth;
    const area = { x, y, width: width > 3 ? width - 1 : width, height: FLAME_ROW - 1 };
    context.globalAlpha = faded ? 0.3 : 1;
    if (this.slice.old || !node.parent || folded) this.fillChange(context, colors, node, area);
    else this.fillTiers(context, colors, node, area);
    context.globalAlpha = faded ? 0.6 : 1;
    if (width > FLAME_LABELLED) {
      context.fillStyle = colors.ink;
      const label = this.fitted(context, format.unqualified(this.labelOf(box)), width - 8);
      context.fillText(label, x + 4, y + FLAME_ROW / 2 - 0.5);
    }
    if ((node.function === this.selected && !folded) || (box === this.current && node.parent)) {
      context.globalAlpha = 1;
      context.strokeStyle = colors.text;
      context.lineWidth = box === this.current ? 2 : 1;
      context.strokeRect(x + 0.5, y + 0.5, Math.max(0.5, area.width - 1), area.height - 1);
    }
  }

  // A box has the colour of its main tier, over a strip that shows the share of each.
  fillTiers(context, colors, node, { x, y, width, height }) {
    const tiers = this.tree.tiers(node);
    context.fillStyle = colors.categories[tiers[0][0]];
    context.fillRect(x, y, width, height);
    let right = x + width;
    for (const [category, weight] of tiers.slice(1)) {
      const size = (width * weight) / node.width;
      right -= size;
      context.fillStyle = colors.categories[category];
      context.fillRect(right, y + height - 3, size, 3);
    }
  }

  // A box is grey, and the more it changed, the more red or blue.
  fillChange(context, colors, node, { x, y, width, height }) {
    context.fillStyle = colors.root;
    context.fillRect(x, y, width, height);
    if (!this.slice.old) return;
    node.sides ??= ["now", "old"].map((side) => this.tree.sum(node, side));
    const [now, old] = node.sides;
    const verdict = this.slice.verdict(now, old);
    if (verdict === "noise") return;
    context.globalAlpha *= 0.2 + (0.55 * Math.abs(now - old)) / Math.max(now, old);
    context.fillStyle = colors[verdict];
    context.fillRect(x, y, width, height);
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
    const name = (index) => format.shortened(this.profile.functions[index].name);
    if (node.parent) return name(node.function);
    if (this.merged !== null) return `all with ${name(this.merged)}`;
    return this.across.length > 0 ? `all within ${name(this.across.at(-1))}` : "all";
  }

  labelOf({ node, folded }) {
    return folded ? `⋯ ${folded.length} calls` : this.nameOf(node);
  }

  figuresOf(node) {
    const { profile, slice, tree } = this;
    if (!slice.old) return `${profile.amount(node.width)} (${format.percent(node.width, slice.weight)})`;
    const [now, old] = ["now", "old"].map((side) => tree.sum(node, side));
    const change = format.signed(now - old, (size) => profile.amount(size));
    return `${profile.amount(old)} → ${profile.amount(now)} (${change}, ${slice.verdict(now, old)})`;
  }

  boxAt({ clientX, clientY }) {
    const { left, top } = this.canvas.getBoundingClientRect();
    const row = this.layout?.rows[Math.floor((clientY - top + this.box.scrollTop) / FLAME_ROW)] ?? [];
    return row.find(({ x, width }) => clientX - left >= x && clientX - left < x + width);
  }

  onHover(event) {
    const { node, folded } = this.boxAt(event) ?? {};
    if (folded) {
      const names = folded.slice(0, FLAME_MOST_NAMES).map((one) => this.nameOf(one));
      const rest = folded.length > names.length ? "…" : "";
      tooltip.show(event.clientX, event.clientY, ["Click to unfold", ...names, rest]);
      return;
    }
    if (!node?.parent) {
      tooltip.hide();
      return;
    }
    const tiers = this.slice.old ? [] : this.tree.tiers(node).map(([category, weight]) => {
      const { name, color } = this.profile.categories[category];
      return [swatch(color), `${format.percent(weight, node.width)} ${format.shortened(name)}`];
    });
    const place = format.shortened(this.profile.place(node.function));
    tooltip.show(event.clientX, event.clientY, [this.nameOf(node), place, this.figuresOf(node), ...tiers]);
  }
}
