// Joins the parts of the page. Each asks for a change of the state, and all then show the new one.
/* global Address, CallList, CodePanel, Disassembly, Flame, FunctionTable, Overview, Profile, SourceCode, Timeline,
   byId */
"use strict";

class Page {
  constructor(profile) {
    const change = (changes, options) => this.change(changes, options);
    Object.assign(this, { profile, address: new Address(profile), pending: 0, queue: Promise.resolve() });
    this.overview = new Overview(profile, change);
    this.timeline = new Timeline(profile, change);
    this.table = new FunctionTable(profile, change);
    this.flame = new Flame(profile, change);
    this.calls = ["callers", "callees"].map((id) => new CallList(profile, change, id));
    this.code = new CodePanel(profile, change);
    byId("all-frames").hidden = profile.views.length < 2;
    byId("compare").hidden = !profile.baseEvent;
    this.makeSwitches();
    this.listen();
    this.follow();
  }

  // Each button says whether it is pressed in a state, and what pressing it changes.
  makeSwitches() {
    const flag = (name) => [(state) => state[name], (state) => ({ [name]: !state[name] })];
    const either = (name, on, off) => [(state) => state[name] === on, (s) => ({ [name]: s[name] === on ? off : on })];
    const code = (kind) => [(state) => state.code === kind, () => ({ code: kind, left: null, right: null })];
    this.switches = Object.entries({
      "compare": either("alone", false, true),
      "all-frames": [(state) => state.frames === "all", (state) => this.otherFrames(state)],
      "invert": flag("inverted"),
      "merge": [(state) => state.merged !== null, (state) => this.otherRoot(state)],
      "expand-flame": either("expand", "flame", ""),
      "expand-code": either("expand", "code", ""),
      "show-source": code("source"),
      "show-disassembly": code("disassembly"),
      "side-by-side": flag("both"),
    });
    for (const [id, [, press]] of this.switches) {
      byId(id).addEventListener("click", () => this.change(press(this.state)));
    }
  }

  // A path of one view or root means nothing in another.
  otherFrames({ frames }) {
    return { frames: frames === "all" ? "program" : "all", zoom: [], invertedZoom: [] };
  }

  otherRoot({ merged }) {
    return { merged: merged === null ? this.selected : null, zoom: [], invertedZoom: [] };
  }

  listen() {
    const search = byId("search");
    search.addEventListener("input", () => {
      this.change({ search: search.value }, { replace: this.state.search !== "" });
    });
    search.addEventListener("keydown", ({ key, shiftKey }) => key === "Enter" && this.cycle(shiftKey ? -1 : 1));
    byId("previous").addEventListener("click", () => this.cycle(-1));
    byId("next").addEventListener("click", () => this.cycle(1));
    document.addEventListener("keydown", (event) => this.onKey(event));
    window.addEventListener("popstate", () => this.follow());
    matchMedia("(prefers-color-scheme: dark)").addEventListener("change", () => {
      this.timeline.draw();
      this.flame.draw();
    });
  }

  onKey(event) {
    if (event.target.matches("input, select") || event.ctrlKey || event.metaKey || event.altKey) return;
    const target = byId({ "/": "search", a: "all-frames", i: "invert", m: "merge" }[event.key.toLowerCase()]);
    if (!target || target.hidden) return;
    event.preventDefault();
    if (target.select) target.select();
    else target.click();
  }

  cycle(step) {
    this.enqueue(() => this.table.cycle(step));
  }

  follow() {
    this.state = this.address.parse(location.hash);
    this.enqueue(() => this.render(this.state.function === null ? null : "within"));
  }

  // `reveal` brings the selected function into view: "within" the zoom, or "anywhere".
  change(changes, { replace = false, reveal = null } = {}) {
    const panes = "function" in changes && changes.function !== this.selected ? { left: null, right: null } : {};
    // Through its text, so that a reload shows exactly the same.
    this.state = this.address.parse(this.address.format({ ...this.state, ...panes, ...changes }));
    this.address.store(this.state, replace);
    this.enqueue(() => this.render(reveal));
  }

  // Work may wait for a block to be unpacked, and later work waits for it.
  enqueue(work) {
    this.pending++;
    document.body.ariaBusy = true;
    this.queue = this.queue.then(work).catch(showFailure).finally(() => {
      document.body.ariaBusy = --this.pending > 0;
    });
  }

  async render(reveal) {
    const { state, profile } = this;
    const view = await profile.view(state.frames);
    this.showControls(state);
    this.count(view, state);
    this.table.arrange(this.slice, state.sort, this.matches);
    const selected = state.function ?? this.firstChoice;
    const isOther = selected !== this.selected;
    this.selected = selected;
    this.table.show(selected);
    this.flame.show(this.slice, state, selected, this.matches);
    for (const list of this.calls) list.show(this.slice, selected);
    if (reveal || (isOther && state.function !== null)) this.table.reveal();
    if (reveal) this.flame.reveal(selected, reveal === "anywhere");

    const code = await (state.code === "source" ? SourceCode : Disassembly).load(profile);
    this.code.show(code, this.slice, selected, state);
  }

  showControls(state) {
    for (const [id, [isPressed]] of this.switches) byId(id).ariaPressed = isPressed(state);
    byId("panels").dataset.expand = state.expand;
    if (byId("search").value !== this.state.search) byId("search").value = this.state.search;
    for (const id of ["previous", "next"]) byId(id).disabled = state.search.trim() === "";
  }

  // Counts again what the state has changed.
  count(view, state) {
    if (state.search !== this.searched) {
      this.searched = state.search;
      this.matches = this.profile.search(state.search);
    }
    const compares = Boolean(view.base) && !state.alone;
    const choice = `${state.frames} ${compares} ${state.span} ${state.thread}`;
    if (choice !== this.choice) {
      this.choice = choice;
      this.slice = compares ? view.comparison() : view.slice(state.span, state.thread);
      this.overview.show(this.slice, state);
      this.firstChoice = this.costliest();
    }
    this.timeline.show(this.slice, state);
  }

  // The function with most time of its own, or the greatest change. One of the program's is preferred.
  costliest() {
    const { frames, categories, functions } = this.profile;
    if (!this.isProgram) {
      this.isProgram = new Uint8Array(functions.length);
      frames.function.forEach((index, i) => {
        const { kind, name } = categories[frames.category[i]];
        this.isProgram[index] |= (kind === "jit" || name === "waiting") && frames.source[i] >= 0;
      });
    }
    const old = this.slice.old?.functions().self;
    const sizes = this.slice.functions().self.map((weight, i) => Math.abs(weight - (old?.[i] ?? 0)));
    const ranks = sizes.map((size, i) => (size > 0 && this.isProgram[i] ? size + 2 * this.slice.weight : size));
    return ranks.reduce((best, rank, i) => (rank > ranks[best] ? i : best), this.selected ?? 0);
  }
}

function showFailure(error) {
  byId("failure").hidden = false;
  byId("failure").textContent =
    `The profile cannot be shown: ${error.message}. The file may be cut short, or the browser too old.`;
  console.error(error);
}

async function start() {
  window.page = new Page(await Profile.load());
}

// The data follows the scripts, so that a file that was cut short can still say so.
document.addEventListener("DOMContentLoaded", () => start().catch(showFailure));
