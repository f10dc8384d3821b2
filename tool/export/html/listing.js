// The source and disassembly of one function. Their samples are those of the whole recording.
//
// A listing is one piece of machine code, and a link is [frame, listing]. A listing's rows are:
//   [SOURCE, text, file, line, name of the inlined function?]
//   [IR, text, file, line]
//   [INSTRUCTION, text, file, line, offset, own samples, samples in callees, target?]
//   [] where rows were left out
// Its source is sorted rows of [file, line, text].
/* exported Listing */
/* global byId, element, format */
"use strict";

const ROW = { SOURCE: 0, IR: 1, INSTRUCTION: 2 };

class Listing {
  constructor(profile) {
    Object.assign(this, { profile, box: byId("listing"), versions: [], wantsSource: false });
    this.byFunction = new Map();
    for (const [frame, listing] of profile.links) {
      const index = profile.frames.function[frame];
      if (!this.byFunction.has(index)) this.byFunction.set(index, new Set());
      this.byFunction.get(index).add(profile.listings[listing]);
    }
    byId("version").addEventListener("change", () => this.fill());
    byId("show-source").addEventListener("click", () => this.showSource(true));
    byId("show-disassembly").addEventListener("click", () => this.showSource(false));
  }

  has(index) {
    return this.byFunction.has(index);
  }

  // Shows the function's hottest code, in the given category if there is any.
  show(index, category) {
    const { frames, functions, categories } = this.profile;
    this.versions = [...(this.byFunction.get(index) ?? [])];
    byId("code-heading").textContent = format.shortened(functions[index]);
    const options = this.versions.map(({ frame, address, total }) => {
      const owner = frames.function[frame];
      const where = owner === index ? `at ${address}` : `in ${format.shortened(functions[owner])}`;
      return new Option(`${categories[frames.category[frame]].name} ${where} · ${format.count(total, "sample")}`);
    });
    const menu = byId("version");
    menu.replaceChildren(...options);
    menu.hidden = options.length === 0;
    menu.selectedIndex = Math.max(0, this.versions.findIndex(({ frame }) => frames.category[frame] === category));
    this.fill();
  }

  showSource(wanted) {
    this.wantsSource = wanted;
    this.fill();
  }

  fill() {
    const listing = this.versions[byId("version").selectedIndex];
    byId("show-source").ariaPressed = this.wantsSource;
    byId("show-disassembly").ariaPressed = !this.wantsSource;
    if (!listing) {
      const advice = "This page holds the code of the hottest functions only. For this one, use jitscope annotate.";
      this.box.replaceChildren(element("p", "", advice));
      return;
    }
    const lines = this.wantsSource ? sourceLines(listing) : disassemblyLines(listing);
    const problem = this.wantsSource ? lines.length === 0 && "This code has no line table." : listing.problem;
    this.box.replaceChildren(problem ? element("p", "", problem) : "");
    if (lines.length > 0) this.fillTable(lines);
  }

  fillTable(lines) {
    const heatOf = ({ self = 0, called = 0 }) => self + called;
    const hottest = lines.reduce((a, b) => (heatOf(b) > heatOf(a) ? b : a));
    const count = (number) => element("td", "number", number ? format.whole.format(number) : "");
    const rows = lines.map((line) => {
      const place = element("td", "place", line.place ?? "");
      const text = element("td", "text", line.text);
      const row = element("tr", line.kind, count(line.self), count(line.called), place, text);
      const heat = heatOf(line) / heatOf(hottest);
      if (heat > 0) row.style.background = `rgb(var(--heat) / ${0.06 + 0.34 * heat})`;
      return row;
    });
    const headings = [
      element("th", "number", "Self"),
      element("th", "number", "Callees"),
      element("th", "place", this.wantsSource ? "Line" : "Address"),
      element("th"),
    ];
    const body = element("tbody");
    for (const row of rows) body.append(row);
    this.box.append(element("table", "", element("thead", "", element("tr", "", ...headings)), body));
    this.box.scrollTop = rows[lines.indexOf(hottest)].offsetTop - this.box.clientHeight / 3;
  }
}

function disassemblyLines({ rows, files, address }) {
  return rows.map(([type, text, file, line, ...rest]) => {
    if (type === ROW.SOURCE) {
      const inlined = rest[0] ? `   (inlined ${rest[0]})` : "";
      const place = `${(files[file] ?? "").split("/").at(-1).slice(-24)}:${line}`;
      return { kind: "source", place, text: `${text.trim()}${inlined}` };
    }
    if (type === ROW.IR) return { kind: "ir", text };
    if (type !== ROW.INSTRUCTION) return { kind: "ir", text: "…" };
    const [offset, self, called, target] = rest;
    const place = (BigInt(address) + BigInt(offset)).toString(16);
    return { place, self, called, text: target ? `  ${text}  → ${target}` : `  ${text}` };
  });
}

// The source lines, file by file. Lines that cannot be read are shown only if they have samples.
function sourceLines({ rows, files, source }) {
  const byFile = files.map(() => new Map());
  for (const [file, number, text] of source) byFile[file].set(number, { place: number, text, self: 0, called: 0 });
  for (const [type, , file, number, , self, called] of rows) {
    const line = type === ROW.INSTRUCTION && byFile[file]?.get(number);
    if (!line) continue;
    line.self += self;
    line.called += called;
  }
  return byFile.flatMap((found, file) => {
    const lines = [...found.values()];
    if (!lines.some(({ text }) => text)) {
      const sampled = lines.filter(({ self, called }) => self + called > 0);
      return [{ kind: "file", text: `${files[file]} (its text was not found)` }, ...sampled];
    }
    // Lines past the end of the file come as empty ones.
    lines.length = lines.findLastIndex(({ text, self, called }) => text || self + called > 0) + 1;
    const gap = { kind: "ir", text: "…" };
    const spaced = lines.flatMap((line, i) => (i > 0 && line.place > lines[i - 1].place + 1 ? [gap, line] : [line]));
    return [{ kind: "file", text: files[file] }, ...spaced];
  });
}
