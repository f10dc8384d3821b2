// A function's instructions, with the samples of each, as lines for a pane of code.
//
// A listing is one compilation, with the name of its owner and its address. Its rows are:
//   [SOURCE, text, file, line, name of the inlined function?]
//   [IR, text]
//   [INSTRUCTION, text, bytes from the last instruction, target?]
//   [] where rows were left out
/* exported Disassembly */
/* global firstAtLeast, format */
"use strict";

const ROW = { SOURCE: 0, IR: 1, INSTRUCTION: 2 };

class Disassembly {
  static load(profile) {
    return profile.once("listings", ({ listings }) => new Disassembly(profile, listings));
  }

  constructor(profile, listings) {
    Object.assign(this, { profile, listings, heading: "Offset" });
  }

  // The compilations that hold the function, its own or another's. The hottest of each tier come first.
  choices(slice, index) {
    const { frames, categories, functions } = this.profile;
    const groups = slice.groupFrames(index, (frame) => (frames.listing[frame] < 0 ? null : frames.listing[frame]));
    const seen = new Set();
    const choices = groups.sort((a, b) => b.self - a.self || b.total - a.total).map(({ key, frame, total }) => {
      const { owner, address } = this.listings[key];
      const { name } = categories[frames.category[frame]];
      const where = owner === functions[index].name ? `at ${address}` : `in ${format.shortened(owner)}`;
      const isFirst = !seen.has(name);
      seen.add(name);
      return { value: key, isFirst, label: `${name} ${where} · ${this.profile.amount(total)}` };
    });
    return choices.sort((a, b) => b.isFirst - a.isFirst);
  }

  lines(slice, index, choice) {
    const listing = this.listings[choice];
    if (!listing) {
      const text = "The page has only the hottest machine code, and none of this function. Try jitscope annotate.";
      return [{ kind: "note", text }];
    }
    const lines = listingLines(listing);
    const instructions = lines.filter((line) => "offset" in line);
    const offsets = instructions.map((line) => line.offset);
    const { frames } = this.profile;
    const rowAfter = (frame) => firstAtLeast(offsets, frames.offset[frame] + 1);
    const rowOf = (frame) => (frames.listing[frame] === choice ? rowAfter(frame) : null);
    for (const { key, self, total } of slice.groupFrames(index, rowOf)) {
      Object.assign(instructions[key - 1] ?? {}, { self, total });
    }
    return listing.problem ? [{ kind: "note", text: listing.problem }, ...lines] : lines;
  }
}

function listingLines({ rows }) {
  let offset = 0;
  return rows.map(([type, text, ...rest]) => {
    if (type === ROW.SOURCE) {
      const [file, line, inlined] = rest;
      const suffix = inlined ? `   (inlined ${inlined})` : "";
      return { kind: "source", text: `${file}:${line}  ${text.trim()}${suffix}` };
    }
    if (type !== ROW.INSTRUCTION) return { kind: "note", text: type === ROW.IR ? text : "…" };
    const [step, target] = rest;
    offset += step;
    return { offset, place: `+0x${offset.toString(16)}`, text: target ? `  ${text}  → ${target}` : `  ${text}` };
  });
}
