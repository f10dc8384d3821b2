// Joins the parts of the page, and handles the controls that they share.
/* global Flame, FunctionTable, Listing, Profile, Timeline, byId, element, format, swatch */
"use strict";

class Page {
  constructor(profile) {
    Object.assign(this, { profile, range: null, thread: -1, inverted: false, matches: null });
    this.timeline = new Timeline(profile, (range) => {
      this.range = range;
      this.update();
    });
    this.flame = new Flame(profile, (frame) => {
      this.open(profile.frames.function[frame], profile.frames.category[frame]);
      byId("code").scrollIntoView({ block: "nearest" });
    });
    this.table = new FunctionTable(profile, (index) => this.open(index));
    this.listing = new Listing(profile);

    this.fillHeader();
    this.listen();
    this.timeline.draw();
    this.update();
    const hottest = this.table.rows.find((row) => this.listing.has(row.index)) ?? this.table.rows[0];
    if (hottest) this.open(hottest.index);
  }

  fillHeader() {
    const { title, event, samples, duration, threads } = this.profile;
    document.title = `${title} · jitscope`;
    byId("title").textContent = title;
    byId("summary").textContent =
      `${format.count(samples.time.length, "sample")} of ${event} in ${format.time(duration)}`;
    const menu = byId("thread");
    menu.add(new Option("All threads", -1));
    threads.forEach((name, i) => menu.add(new Option(name, i)));
    menu.hidden = threads.length < 2;
  }

  listen() {
    byId("thread").addEventListener("change", (event) => {
      this.thread = Number(event.target.value);
      this.timeline.showThread(this.thread);
      this.update();
    });
    byId("search").addEventListener("input", (event) => this.search(event.target.value));
    byId("clear-range").addEventListener("click", () => this.timeline.clearSelection());
    byId("reset-zoom").addEventListener("click", () => this.flame.zoomTo(this.flame.tree.root));
    byId("invert").addEventListener("click", () => this.invert());
    document.addEventListener("keydown", (event) => this.onKey(event));
    window.addEventListener("resize", () => this.redraw());
    matchMedia("(prefers-color-scheme: dark)").addEventListener("change", () => this.redraw());
    requestAnimationFrame(() => this.redraw()); // the page's scroll bar may have taken some width
  }

  onKey(event) {
    if (event.target.matches("input, select") || event.ctrlKey || event.metaKey || event.altKey) return;
    if (event.key === "/") byId("search").select();
    else if (event.key.toLowerCase() === "i") this.invert();
    else return;
    event.preventDefault();
  }

  redraw() {
    this.timeline.draw();
    this.flame.layOut();
    this.flame.draw();
  }

  // Counts again, for the chosen span of time and thread.
  update() {
    const [start, end] = this.range ?? [0, Infinity];
    this.slice = this.profile.slice(start, end, this.thread);
    byId("range").textContent = this.range
      ? `${format.time(start)} to ${format.time(end)} · ${format.count(this.slice.count, "sample")}`
      : "Drag to select a span";
    byId("clear-range").hidden = !this.range;
    this.flame.show(this.slice.tree(this.inverted), true);
    this.table.show(this.slice);
    this.fillLegend();
    this.countMatches();
  }

  fillLegend() {
    const items = this.slice.selfByCategory().map((count, i) => {
      const category = this.profile.categories[i];
      const share = element("span", "quiet", format.percent(count, this.slice.count));
      return element("li", "", swatch(category), `${category.name} `, share);
    });
    byId("legend").replaceChildren(...items);
  }

  invert() {
    this.inverted = !this.inverted;
    byId("invert").ariaPressed = this.inverted;
    this.flame.show(this.slice.tree(this.inverted), false);
  }

  search(text) {
    const wanted = text.toLowerCase();
    this.lowered ??= this.profile.functions.map((name) => name.toLowerCase());
    this.matches = wanted ? this.lowered.map((name) => name.includes(wanted)) : null;
    this.flame.matches = this.matches;
    this.flame.draw();
    this.table.matches = this.matches;
    this.table.refill();
    this.countMatches();
  }

  countMatches() {
    const count = this.matches && this.slice.countWithin(this.matches);
    byId("matches").textContent = this.matches
      ? `Found in ${format.count(count, "sample")} (${format.percent(count, this.slice.count)})`
      : "";
  }

  open(index, category) {
    this.table.mark(index);
    this.listing.show(index, category);
  }
}

window.page = new Page(new Profile(JSON.parse(byId("profile").textContent)));
