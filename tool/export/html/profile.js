// The profile that export/html.c embeds, and its samples in a span of time and a thread.
//
// Tables are objects of parallel arrays, and times are in nanoseconds from the first sample.
//   names      functions as [name, file, line], files, threads, categories (tiers), notes, views
//   common     frames: a function in a category, at a line of a source and an offset in a listing;
//              and what lanes.js and events.js describe
//   each view  stacks: a frame, and how many rows back its caller is, or 0;
//              samples: ticks since the last, stack, weight, thread and activity; base: the same
//   sources    see source.js
//   listings   see disassembly.js
/* exported Profile */
/* global Forest, Weights, format, groupEvents, inSpan, ofThread, readBlock, readEvents, sumOfSquares, weigh */
"use strict";

const PROGRAM_ACTIVITY = 0;

class Profile {
  static async load() {
    const [names, common] = await Promise.all([readBlock("names"), readBlock("common")]);
    return new Profile({ ...names, ...common });
  }

  constructor(data) {
    Object.assign(this, data, { loaded: new Map(), events: readEvents(data) });
    this.functions = data.functions.map(([name, file, line]) => ({ name, file: data.files[file], line }));
    // Frames such as [gc] have the colour of their activity.
    for (const category of this.categories) {
      if (category.kind !== "jit" && this.activities.includes(category.name)) category.color = category.name;
    }
    // A sample's part is its activity or, if that is the program, its tier.
    this.parts = [...this.activities.map((name) => ({ name, color: name })), ...this.categories];
  }

  // Reads a block once, and gives a promise of what `make` made of it.
  once(name, make) {
    if (!this.loaded.has(name)) this.loaded.set(name, readBlock(name).then(make));
    return this.loaded.get(name);
  }

  view(name) {
    return this.once(name, (data) => new View(this, data));
  }

  amount(weight) {
    return this.event.isTime ? format.time(weight) : format.compact.format(weight);
  }

  // Where a function is, in full or in brief.
  place(index, brief = false) {
    const { file, line } = this.functions[index];
    return `${brief ? format.baseName(file) : file}${file && line ? `:${line}` : ""}`;
  }

  // A flag for each function whose name or place has all the words of a text, in either case.
  search(text) {
    const words = text.toLowerCase().split(/\s+/).filter(Boolean);
    if (words.length === 0) return null;
    this.searched ??= this.functions.map(({ name }, i) => `${name} ${this.place(i)}`.toLowerCase());
    return this.searched.map((known) => words.every((word) => known.includes(word)));
  }
}

// The program's frames, or all. Stacks have lines and addresses; calls merge them by function and tier.
class View {
  constructor(profile, data) {
    this.profile = profile;
    this.stacks = new Forest(Int32Array.from(data.stacks.back).map((back, i) => (back ? i - back : -1)));
    this.stacks.frame = this.stacks.reordered(data.stacks.frame);
    this.mergeCalls();
    this.samples = this.readSamples(data.samples);
    this.byThread = new Map([[null, this.samples]]);
    this.base = data.base && this.readSamples(data.base);
  }

  mergeCalls() {
    const { frames } = this.profile;
    const firsts = new Map();
    const alike = frames.function.map((index, frame) => {
      const key = `${index} ${frames.category[frame]}`;
      if (!firsts.has(key)) firsts.set(key, frame);
      return firsts.get(key);
    });
    const labels = this.stacks.frame.map((frame) => alike[frame]);
    const { forest: calls, into } = this.stacks.merged(labels);
    calls.function = new Int32Array(calls.size);
    calls.category = new Int32Array(calls.size);
    for (let stack = 0; stack < labels.length; stack++) {
      calls.function[into[stack]] = frames.function[labels[stack]];
      calls.category[into[stack]] = frames.category[labels[stack]];
    }
    Object.assign(this, { calls, callOfStack: into });
  }

  readSamples({ step, stack: stacks, weight, thread, activity }) {
    const { tick, activities } = this.profile;
    const stack = this.stacks.renumbered(stacks);
    const time = new Float64Array(stack.length);
    const part = new Int32Array(stack.length);
    for (let i = 0, now = 0; i < stack.length; i++) {
      now += step[i] * tick;
      time[i] = now;
      const tier = this.calls.category[this.callOfStack[stack[i]]];
      part[i] = activity[i] === PROGRAM_ACTIVITY ? activities.length + tier : activity[i];
    }
    return { time, stack, part, weight: new Float64Array(weight), thread: new Int32Array(thread) };
  }

  // A function's stacks, and its calls with those that they make. The last answer is kept.
  nodesOf(index) {
    if (this.nodes?.index === index) return this.nodes;
    const { stacks, calls, callOfStack } = this;
    this.nodes = { index, stacks: [], calls: [] };
    for (let stack = 0; stack < stacks.size; stack++) {
      if (calls.function[callOfStack[stack]] === index) this.nodes.stacks.push(stack);
    }
    for (let call = 0; call < calls.size; call++) {
      const isCallee = calls.parent[call] >= 0 && calls.function[calls.parent[call]] === index;
      if (isCallee || calls.function[call] === index) this.nodes.calls.push(call);
    }
    return this.nodes;
  }

  // The weight of each thread in a span. The last answer is kept.
  threadsIn(span) {
    if (this.threads?.span !== `${span}`) {
      const weights = weigh(inSpan(this.samples, span), "thread", this.profile.threads.length);
      this.threads = { span: `${span}`, weights };
    }
    return this.threads.weights;
  }

  // A null span or thread means all.
  slice(span, thread) {
    if (!this.byThread.has(thread)) this.byThread.set(thread, ofThread(this.samples, thread));
    return new Slice(this, this.byThread.get(thread), { span });
  }

  // All samples, with those of the base as `old`. Different events are compared by their shares.
  comparison() {
    const { event, baseEvent } = this.profile;
    const now = new Slice(this, this.samples, {});
    now.old = new Slice(this, this.base, {});
    now.sameUnit = event.isTime ? baseEvent.isTime : event.name === baseEvent.name;
    if (!now.sameUnit) now.old = new Slice(this, this.base, { scale: now.weight / now.old.weight });
    return now;
  }
}

class Slice {
  constructor(view, samples, { span, scale = 1 }) {
    Object.assign(this, { view, samples, span, old: null });
    const chosen = inSpan(samples, span);
    this.parts = weigh(chosen, "part", view.profile.parts.length, scale);
    this.stacks = new Weights(view.stacks, weigh(chosen, "stack", view.stacks.size, scale));
    this.calls = this.stacks.merged(view.calls, view.callOfStack);
    this.weight = this.calls.all;
    this.count = chosen.weight.length;
    // What a sample weighs, for the variance of a sum.
    this.period = (sumOfSquares(chosen.weight) * scale * scale) / this.weight;
  }

  setbacks() {
    this.groupedEvents ??= groupEvents(this.view.profile.events, this.span);
    return this.groupedEvents;
  }

  // Self and total for each function.
  functions() {
    const { profile, calls } = this.view;
    this.functionWeights ??= this.calls.tally(profile.functions.length, (call) => calls.function[call]);
    return this.functionWeights;
  }

  // The samples in which each function calls this one, or is called by it.
  neighbours(index, wantsCallers) {
    const { function: functions, parent } = this.view.calls;
    return this.calls.tally(this.view.profile.functions.length, (call) => {
      if (parent[call] < 0) return -1;
      if (wantsCallers) return functions[call] === index ? functions[parent[call]] : -1;
      return functions[parent[call]] === index ? functions[call] : -1;
    }, this.view.nodesOf(index).calls).total;
  }

  // For each of some functions, self and total in each category.
  tiers(indexes) {
    const { profile, calls } = this.view;
    const width = profile.categories.length;
    const rows = new Int32Array(profile.functions.length).fill(-1);
    for (const [row, index] of indexes.entries()) rows[index] = row;
    const { self, total } = this.calls.tally(indexes.length * width, (call) => {
      const row = rows[calls.function[call]];
      return row < 0 ? -1 : row * width + calls.category[call];
    });
    const part = (sums, row) => sums.subarray(row * width, (row + 1) * width);
    return indexes.map((_, row) => ({ self: part(self, row), total: part(total, row) }));
  }

  // The weight of the samples that have one of the flagged functions.
  within(flags) {
    const functions = this.view.calls.function;
    return this.calls.tally(1, (call) => (flags[functions[call]] ? 0 : -1)).total[0];
  }

  // Groups a function's frames by their keys, of which null leaves a frame out. Gives each group
  // that has samples as its key, one of its frames, self and total.
  groupFrames(index, keyOf) {
    const { profile, stacks } = this.view;
    const groups = new Map();
    const numbers = new Int32Array(profile.frames.function.length).fill(-1);
    profile.frames.function.forEach((owner, frame) => {
      const key = owner === index ? keyOf(frame) : null;
      if (key === null) return;
      if (!groups.has(key)) groups.set(key, { key, frame, number: groups.size });
      numbers[frame] = groups.get(key).number;
    });
    const nodes = this.view.nodesOf(index).stacks;
    const { self, total } = this.stacks.tally(groups.size, (stack) => numbers[stacks.frame[stack]], nodes);
    return [...groups.values()]
      .map(({ key, frame, number }) => ({ key, frame, self: self[number], total: total[number] }))
      .filter((group) => group.total > 0);
  }

  // "slower", "faster" or "noise", for weights in this slice and in the base. As in `jitscope diff`,
  // noise is up to two standard deviations of sampling.
  verdict(now, old) {
    if (Math.abs(now - old) <= 2 * Math.sqrt(now * this.period + old * this.old.period)) return "noise";
    return now > old ? "slower" : "faster";
  }
}
